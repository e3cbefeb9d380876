//! One sweep over rows for a sum of waves: its values, and the slopes of its squared error. Linear in the features.
const std = @import("std");
const simd = @import("../math/simd.zig");
const elementary = @import("../math/elementary.zig");
const features = @import("features.zig");
const Matrix = @import("../matrix.zig").Matrix;

const group_rows = simd.registers / 4;
/// Sums in single precision are handed on after so many rows, before they lose digits.
const run_rows = 128 * group_rows;

pub const Sweep = struct {
    frequencies: Matrix(f64),
    /// Each column is a weight for each feature. The first is the model's.
    probes: Matrix(f64),
    x: Matrix(f64),
    weights: ?Matrix(f64),
    /// Each probe's sum of waves is taken from its column, so the first becomes the residuals.
    values: Matrix(f64),
    /// Gets half the downhill slopes, for each pair: by its two weights and, if there is room, by its frequencies.
    pulls: Matrix(f64),
};

pub fn sweep(comptime F: type, arena: std.mem.Allocator, job: Sweep) !void {
    var state: State(F) = try .init(arena, job);
    var start: usize = 0;
    while (start < job.x.rows) : (start += group_rows) {
        state.forward(start);
        var pulls: [group_rows]F = @splat(0);
        for (0..job.probes.columns) |probe| for (state.sums(probe), start..) |sum, row| {
            if (row < job.x.rows) job.values.at(row, probe).* -= sum;
        };
        for (start..@min(start + group_rows, job.x.rows)) |row| {
            const weight = if (job.weights) |given| given.at(row, 0).* else 1;
            pulls[row - start] = @floatCast(weight * job.values.at(row, 0).*);
        }
        state.backward(pulls);
        if ((start + group_rows) % run_rows == 0 or start + group_rows >= job.x.rows) state.flush();
    }
}

fn State(comptime F: type) type {
    return struct {
        const Self = @This();
        const V = simd.Vector(F);
        const lanes = simd.lanes(F);

        job: Sweep,
        frequencies: []V,
        /// For each probe and block of pairs: the cosines' weights, and the sines'.
        probes: [][2]V,
        waves: [][group_rows][2]V,
        inputs: [][group_rows]F,
        pulls: []V,

        fn init(arena: std.mem.Allocator, job: Sweep) !Self {
            const blocks = @divCeil(job.frequencies.rows, lanes);
            const probes = try arena.alloc([2]V, job.probes.columns * blocks);
            @memset(probes, @splat(@splat(0)));
            for (0..job.probes.columns) |probe| for (0..job.probes.rows) |feature| {
                const block: *[lanes]F = @ptrCast(&probes[probe * blocks + feature / 2 / lanes][feature % 2]);
                block[feature / 2 % lanes] = @floatCast(job.probes.at(feature, probe).*);
            };
            const pulls = try arena.alloc(V, blocks * job.pulls.columns);
            @memset(pulls, @splat(0));
            return .{
                .job = job,
                .frequencies = try features.pack(F, arena, job.frequencies),
                .probes = probes,
                .waves = try arena.alloc([group_rows][2]V, blocks),
                .inputs = try arena.alloc([group_rows]F, job.x.columns),
                .pulls = pulls,
            };
        }

        fn forward(self: Self, start: usize) void {
            @setEvalBranchQuota(100_000);
            const x = self.job.x;
            for (self.inputs, 0..) |*values, j| for (values, start..) |*value, row| {
                const given = x.at(@min(row, x.rows - 1), j).*;
                value.* = @floatCast(@min(@max(given, -features.max_input), features.max_input));
            };
            for (self.waves, 0..) |*waves, block| {
                var phases: [group_rows]V = @splat(@splat(0));
                for (self.frequencies[block * x.columns ..][0..x.columns], self.inputs) |frequency, *values| {
                    inline for (&phases, values) |*phase, value| {
                        phase.* = simd.fma(simd.splat(V, value), frequency, phase.*);
                    }
                }
                inline for (waves, phases) |*wave, phase| {
                    const turns = features.resolved(phase);
                    wave.* = .{ elementary.cosTurns(turns), elementary.sinTurns(turns) };
                }
            }
        }

        fn sums(self: Self, probe: usize) [group_rows]F {
            var partial: [group_rows][2]V = @splat(@splat(@splat(0)));
            for (self.waves, self.probes[probe * self.waves.len ..][0..self.waves.len]) |*waves, weights| {
                inline for (&partial, waves) |*pair, wave| inline for (pair, wave, weights) |*sum, value, weight| {
                    sum.* = simd.fma(value, weight, sum.*);
                };
            }
            var totals: [group_rows]F = undefined;
            inline for (&totals, partial) |*total, pair| total.* = simd.total(pair[0] + pair[1]);
            return totals;
        }

        fn backward(self: Self, pulls: [group_rows]F) void {
            const width = self.job.pulls.columns;
            for (self.waves, self.probes[0..self.waves.len], 0..) |*waves, weights, block| {
                const out = self.pulls[block * width ..][0..width];
                inline for (out[0..2], 0..) |*sum, k| {
                    var total = sum.*;
                    inline for (waves, pulls) |wave, pull| total = simd.fma(wave[k], simd.splat(V, pull), total);
                    sum.* = total;
                }
                if (width == 2) continue;
                var turned: [group_rows]V = undefined;
                inline for (&turned, waves, pulls) |*slope, wave, pull| {
                    slope.* = simd.fma(weights[1], wave[0], -weights[0] * wave[1]) * simd.splat(V, std.math.tau * pull);
                }
                for (out[2..], self.inputs) |*sum, *values| {
                    var total = sum.*;
                    inline for (turned, values) |slope, value| total = simd.fma(slope, simd.splat(V, value), total);
                    sum.* = total;
                }
            }
        }

        fn flush(self: Self) void {
            const out, const sums_so_far = .{ self.job.pulls, simd.elements(F, self.pulls) };
            for (0..out.rows) |pair| for (0..out.columns) |j| {
                out.at(pair, j).* += sums_so_far[(pair / lanes * out.columns + j) * lanes + pair % lanes];
            };
            @memset(self.pulls, @splat(0));
        }
    };
}
