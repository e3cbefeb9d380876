//! Builds Fourier features straight into a panel: the cosine, then the sine, of each phase.
const std = @import("std");
const simd = @import("../math/simd.zig");
const elementary = @import("../math/elementary.zig");
const panels = @import("../gram/panel.zig");
const Matrix = @import("../matrix.zig").Matrix;

/// Inputs are clamped here. A phase that far out has lost its fraction anyway.
pub const max_input = 1e9;

/// For each block of as many frequencies as a vector has lanes, one vector for each input.
pub fn pack(comptime F: type, arena: std.mem.Allocator, frequencies: Matrix(f64)) ![]simd.Vector(F) {
    const lanes = simd.lanes(F);
    const vectors = try arena.alloc(simd.Vector(F), @divCeil(frequencies.rows, lanes) * frequencies.columns);
    @memset(vectors, @splat(0));
    for (0..frequencies.rows) |pair| for (0..frequencies.columns) |j| {
        const block: *[lanes]F = @ptrCast(&vectors[pair / lanes * frequencies.columns + j]);
        block[pair % lanes] = @floatCast(frequencies.at(pair, j).*);
    };
    return vectors;
}

/// In single precision, a phase too large to have a fraction becomes a whole turn.
pub inline fn resolved(phase: anytype) @TypeOf(phase) {
    const bound: @TypeOf(phase) = @splat(0x1p21);
    return if (simd.Element(@TypeOf(phase)) == f64) phase else simd.select(@abs(phase) < bound, phase, bound);
}

/// `T` is the panel's type: `f64`, or `i32` for rounded features, whose phases need only `f32`.
pub fn Features(comptime T: type) type {
    return struct {
        const Self = @This();
        const F = if (T == i32) f32 else f64;
        const V = simd.Vector(F);
        const lanes = simd.lanes(F);
        const row_group = simd.registers / 4;

        panel: panels.Panel(T),
        frequencies: []V,
        /// For each group of rows and each input, that group's values.
        inputs: [][row_group]F,
        dimension: usize,

        /// `frequencies` has a row for each pair of features, in turns per unit of input.
        pub fn init(arena: std.mem.Allocator, frequencies: Matrix(f64)) !Self {
            const dimension = frequencies.columns;
            return .{
                .panel = try .init(arena, 2 * frequencies.rows),
                .frequencies = try pack(F, arena, frequencies),
                .inputs = try arena.alloc([row_group]F, panels.max_rows / row_group * dimension),
                .dimension = dimension,
            };
        }

        /// Fills the panel with the features of `x`. `factors` scales each row, and is zero past the last.
        pub fn build(self: *Self, x: Matrix(f64), factors: *const [panels.max_rows]f64) void {
            std.debug.assert(x.rows <= panels.max_rows and x.columns == self.dimension);
            const groups = @divCeil(x.rows, row_group);
            self.panel.rows = x.rows;
            for (0..groups * row_group) |row| for (0..self.dimension) |j| {
                const value = if (row < x.rows) x.at(row, j).* else 0;
                const clamped = @min(@max(value, -max_input), max_input);
                self.inputs[row / row_group * self.dimension + j][row % row_group] = @floatCast(clamped);
            };
            for (0..@divCeil(self.panel.columns, 2 * lanes)) |block| for (0..groups) |group| {
                var phases: [row_group]V = @splat(@splat(0));
                const frequencies = self.frequencies[block * self.dimension ..][0..self.dimension];
                const inputs = self.inputs[group * self.dimension ..][0..self.dimension];
                for (frequencies, inputs) |frequency, *values| {
                    inline for (&phases, values) |*phase, value| {
                        phase.* = simd.fma(@as(V, @splat(value)), frequency, phase.*);
                    }
                }
                self.store(phases, factors[group * row_group ..][0..row_group], group * row_group, 2 * lanes * block);
            };
        }

        inline fn store(
            self: *Self,
            phases: [row_group]V,
            factors: *const [row_group]f64,
            row: usize,
            column: usize,
        ) void {
            @setEvalBranchQuota(100_000);
            const per_step = panels.Panel(T).rows_per_step;
            inline for (0..row_group / per_step) |step| {
                var waves = wavesOf(phases[per_step * step], factors[per_step * step]);
                if (T == i32) {
                    const second = wavesOf(phases[2 * step + 1], factors[2 * step + 1]);
                    inline for (&waves, second) |*low, high| {
                        low.* = low.* & simd.splat(simd.Vector(T), 0xffff) | high << @splat(16);
                    }
                }
                const woven = std.simd.interlace(waves);
                inline for (0..2) |half| {
                    const part = std.simd.extract(woven, half * lanes, lanes);
                    self.panel.vector(row / per_step + step, column + half * lanes).* = part;
                }
            }
        }

        /// For `i32`, each lane's low 16 bits hold the rounded level.
        inline fn wavesOf(phase: V, factor: f64) [2]simd.Vector(T) {
            if (T == f64) {
                const amplitude = @as(V, @splat(factor));
                return .{ elementary.cosTurns(phase) * amplitude, elementary.sinTurns(phase) * amplitude };
            }
            const turns = resolved(phase);
            const scale: V = @splat(@floatCast(factor * panels.resolution));
            return .{
                @bitCast(simd.fma(elementary.cosTurns(turns), scale, simd.rounder(V))),
                @bitCast(simd.fma(elementary.sinTurns(turns), scale, simd.rounder(V))),
            };
        }
    };
}

/// The square roots of `weights`, which must lie in [0, 1], for the rows of one panel.
pub fn rowFactors(weights: ?Matrix(f64), start: usize, rows: usize) ![panels.max_rows]f64 {
    var factors: [panels.max_rows]f64 = @splat(0);
    for (factors[0..rows], start..) |*factor, row| {
        const weight = if (weights) |given| given.at(row, 0).* else 1;
        if (!(weight >= 0 and weight <= 1)) return error.InvalidArgument;
        factor.* = @sqrt(weight);
    }
    return factors;
}

/// Writes out the features of `x`, exactly as a Gram matrix sees them. Rounded ones fit `f32`.
pub fn write(
    comptime F: type,
    arena: std.mem.Allocator,
    frequencies: Matrix(f64),
    x: Matrix(f64),
    weights: ?Matrix(f64),
    out: Matrix(F),
) !void {
    const T = if (F == f32) i32 else f64;
    const lanes = simd.lanes(T);
    var features = try Features(T).init(arena, frequencies);
    var start: usize = 0;
    while (start < x.rows) : (start += panels.max_rows) {
        const part = x.slice(start, panels.max_rows);
        features.build(part, &try rowFactors(weights, start, part.rows));
        for (0..part.rows) |row| for (0..@divCeil(out.columns, lanes)) |v| {
            const values: [lanes]F = features.panel.values(F, row, v * lanes);
            const target = out.from(start + row, v * lanes);
            const left = out.columns - v * lanes;
            if (left >= lanes) target[0..lanes].* = values else @memcpy(target, values[0..left]);
        };
    }
}
