//! The Gram matrix of [Fourier features | dense columns], without ever holding the features.
const std = @import("std");
const panels = @import("../gram/panel.zig");
const products = @import("../gram/multiply.zig");
const features_module = @import("features.zig");
const Matrix = @import("../matrix.zig").Matrix;

/// Adds to the lower triangle of `gram`. With `T == i32`, every sum uses the same rounded
/// features, and the Fourier block is exact, so that no order of summation changes it.
pub fn accumulate(
    comptime T: type,
    arena: std.mem.Allocator,
    frequencies: Matrix(f64),
    x: Matrix(f64),
    dense: Matrix(f64),
    weights: ?Matrix(f64),
    gram: Matrix(f64),
) !void {
    const width = 2 * frequencies.rows;
    var features = try features_module.Features(T).init(arena, frequencies);
    var dense_panel = try panels.Panel(f64).init(arena, dense.columns);
    var widened = try panels.Panel(f64).init(arena, panels.Panel(i32).strip_columns);
    const strips = width / panels.Panel(T).strip_columns + 1;
    const uses_winograd = T == i32 and products.prefersAdditions();
    const corrections = if (uses_winograd) try arena.alloc(panels.Panel(T).Step, strips) else null;
    var start: usize = 0;
    while (start < x.rows) : (start += panels.max_rows) {
        const part = x.slice(start, panels.max_rows);
        const factors = try features_module.rowFactors(weights, start, part.rows);
        features.build(part, &factors);
        if (T == i32) if (corrections) |room| products.prepare(&features.panel, room);
        panels.pack(&dense_panel, dense.slice(start, part.rows), &factors);
        products.multiply(T, features.panel, features.panel, window(gram, 0, 0), .lower);
        products.multiply(f64, dense_panel, dense_panel, window(gram, width, width), .lower);
        if (T == f64) {
            products.multiply(f64, dense_panel, features.panel, window(gram, width, 0), .full);
        } else for (0..@divCeil(width, panels.Panel(T).strip_columns)) |strip| {
            const column = strip * panels.Panel(T).strip_columns;
            panels.widen(&widened, features.panel, column);
            products.multiply(f64, dense_panel, widened, window(gram, width, column), .full);
        }
    }
}

fn window(gram: Matrix(f64), row: usize, column: usize) products.Target {
    return .{ .origin = gram.from(row, column), .stride = gram.row_stride };
}

test "both kernels agree with plain loops, across panel and tile edges" {
    const rows, const pairs, const extra = .{ 1011, 53, 3 };
    const width = 2 * pairs + extra;
    var arena = std.heap.ArenaAllocator.init(std.testing.allocator);
    defer arena.deinit();
    var prng = std.Random.DefaultPrng.init(2);
    const numbers = try arena.allocator().alloc(f64, rows * extra + pairs * extra);
    for (numbers) |*number| number.* = prng.random().floatNorm(f64);
    const x = Matrix(f64).dense(numbers[0 .. rows * extra], extra);
    const frequencies = Matrix(f64).dense(numbers[rows * extra ..], extra);
    inline for (.{ .{ i32, f32, 3e-4 }, .{ f64, f64, 1e-13 } }) |case| {
        const gram = Matrix(f64).dense(try arena.allocator().alloc(f64, width * width), width);
        @memset(gram.data.?[0 .. width * width], 0);
        try accumulate(case[0], arena.allocator(), frequencies, x, x, null, gram);
        const features = Matrix(case[1]).dense(try arena.allocator().alloc(case[1], rows * 2 * pairs), 2 * pairs);
        try features_module.write(case[1], arena.allocator(), frequencies, x, null, features);
        var turns: f64 = 0;
        for (0..extra) |j| turns += x.at(rows - 1, j).* * frequencies.at(pairs - 1, j).*;
        try std.testing.expectApproxEqAbs(@sin(std.math.tau * turns), features.at(rows - 1, 2 * pairs - 1).*, case[2]);
        for (0..width) |i| for (0..width) |j| {
            var expected: f64 = 0;
            if (j <= i) for (0..rows) |row| {
                const a: f64 = if (i < 2 * pairs) features.at(row, i).* else x.at(row, i - 2 * pairs).*;
                expected += a * if (j < 2 * pairs) features.at(row, j).* else x.at(row, j - 2 * pairs).*;
            };
            try std.testing.expectApproxEqAbs(expected, gram.at(i, j).*, 1e-10);
        };
    }
}
