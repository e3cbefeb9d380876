//! Panels: a few hundred rows of a wide matrix, packed for the multiplication kernel.
//!
//! A panel is a run of strips, each a few vectors wide and stored row after row. In an `i32`
//! panel a lane holds one column of two rows as a pair of `i16`, the form that the integer
//! multiply-add instructions take.
const std = @import("std");
const cpu = @import("builtin").cpu;
const simd = @import("../math/simd.zig");
const Matrix = @import("../matrix.zig").Matrix;

/// Integer panels hold multiples of `1 / resolution` within ±1. As a power of two, it scales exactly.
pub const resolution = 2048;
/// The most rows whose integer products cannot overflow an `i32`, in whole groups of eight.
pub const max_rows = 504;

comptime {
    std.debug.assert(max_rows * resolution * resolution <= std.math.maxInt(i32));
}

pub fn Panel(comptime T: type) type {
    return struct {
        const Self = @This();
        const V = simd.Vector(T);

        pub const lanes = simd.lanes(T);
        pub const rows_per_step = if (T == i32) 2 else 1;
        /// The register tile is `tile_columns` by `strip_vectors` vectors.
        pub const tile_columns = if (simd.bytes == 64) 8 else 4;
        pub const strip_vectors = switch (simd.bytes) {
            64 => if (T == i32) 2 else 3,
            32 => if (T == i32) 2 else 3,
            else => if (cpu.arch == .x86_64) 2 else if (T == i32) 3 else 4,
        };
        pub const strip_columns = strip_vectors * lanes;
        pub const Step = [strip_vectors]V;

        storage: []Step,
        /// The steps that each strip has room for.
        max_steps: usize,
        /// Set once `multiply.prepare` has run, on processors where Winograd's identity pays.
        corrections: ?[]Step = null,
        columns: usize,
        rows: usize = 0,

        pub fn init(arena: std.mem.Allocator, columns: usize) !Self {
            return initSized(arena, columns, max_rows);
        }

        pub fn initSized(arena: std.mem.Allocator, columns: usize, most_rows: usize) !Self {
            const max_steps = most_rows / rows_per_step;
            // Writers fill two vectors at a time, so one may lie past the last column.
            const strips = @divCeil(columns + 2 * lanes, strip_columns);
            const storage = try arena.alloc(Step, strips * max_steps);
            @memset(storage, @splat(@splat(0)));
            return .{ .storage = storage, .max_steps = max_steps, .columns = columns };
        }

        /// The panel from the strip at `column` on.
        pub fn from(panel: Self, column: usize) Self {
            const storage = panel.storage[column / strip_columns * panel.max_steps ..];
            return .{
                .storage = storage,
                .max_steps = panel.max_steps,
                .columns = panel.columns - column,
                .rows = panel.rows,
            };
        }

        /// The steps in use of the strip that holds `column`.
        pub inline fn strip(panel: Self, column: usize) []Step {
            return panel.storage[column / strip_columns * panel.max_steps ..][0..@divCeil(panel.rows, rows_per_step)];
        }

        /// The vector that begins at `column`.
        pub inline fn vector(panel: Self, step: usize, column: usize) *V {
            return &panel.storage[column / strip_columns * panel.max_steps + step][column % strip_columns / lanes];
        }

        /// The numbers that the vector at `column` stands for in `row`.
        pub inline fn values(panel: Self, comptime F: type, row: usize, column: usize) @Vector(lanes, F) {
            const stored = panel.vector(row / rows_per_step, column).*;
            if (T == f64) return @floatCast(stored);
            const level = (if (row % 2 == 0) stored << @splat(16) else stored) >> @splat(16);
            const unit = @as(@Vector(lanes, F), @splat(1.0 / @as(F, resolution)));
            return @as(@Vector(lanes, F), @floatFromInt(level)) * unit;
        }
    };
}

/// Packs the rows of `matrix`, each times its factor.
pub fn pack(panel: *Panel(f64), matrix: Matrix(f64), factors: []const f64) void {
    std.debug.assert(matrix.rows <= panel.max_steps and matrix.columns == panel.columns);
    const lanes = Panel(f64).lanes;
    panel.rows = matrix.rows;
    for (0..panel.columns) |column| for (factors[0..matrix.rows], 0..) |factor, row| {
        @as(*[lanes]f64, @ptrCast(panel.vector(row, column)))[column % lanes] = factor * matrix.at(row, column).*;
    };
}

/// Copies the strip at `column` of an integer panel to a floating-point panel.
pub fn widen(wide: *Panel(f64), narrow: Panel(i32), column: usize) void {
    const half = Panel(f64).lanes;
    wide.rows = narrow.rows;
    wide.columns = @min(Panel(i32).strip_columns, narrow.columns - column);
    for (0..@divCeil(narrow.rows, 2)) |step| inline for (0..Panel(i32).strip_vectors) |v| inline for (0..2) |parity| {
        const values = narrow.values(f64, 2 * step + parity, column + 2 * half * v);
        inline for (0..2) |h| {
            wide.vector(2 * step + parity, (2 * v + h) * half).* = std.simd.extract(values, h * half, half);
        }
    };
}
