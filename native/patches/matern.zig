//! Sums of Matérn-3/2 kernels around centres, in single precision, and the tree that picks a row's centres.
const std = @import("std");
const simd = @import("../math/simd.zig");
const elementary = @import("../math/elementary.zig");
const matrices = @import("../matrix.zig");
const Matrix = matrices.Matrix;

const V = simd.Vector(f32);
const lanes = simd.lanes(f32);
/// Each kernel has its own length scales.
pub const kernels = 2;
/// Any kernel is 0 here, and no sum of such squares overflows.
const far = 1e12;

/// One point's kernel values with a run of centres.
const Kernel = struct {
    /// For each column and kernel, one over the squared length scale; and then the kernels' variances.
    scales: [][kernels]f32,
    point: []f32,

    fn init(arena: std.mem.Allocator, metric: Matrix(f64)) !Kernel {
        const scales = try arena.alloc([kernels]f32, metric.columns);
        for (scales, 0..) |*scale, j| for (scale, 0..) |*value, k| {
            value.* = @floatCast(metric.at(k, j).*);
        };
        return .{ .scales = scales, .point = try arena.alloc(f32, metric.columns - 1) };
    }

    fn moveTo(kernel: Kernel, points: Matrix(f32), row: usize) void {
        for (kernel.point, 0..) |*value, j| value.* = @min(@max(points.at(row, j).*, -far), far);
    }

    inline fn values(kernel: Kernel, centres: Matrix(f32), start: usize) V {
        var squares: [kernels]V = @splat(@splat(0));
        for (kernel.point, kernel.scales[0..kernel.point.len], 0..) |coordinate, scale, j| {
            const gap = load(centres, start, j) - simd.splat(V, coordinate);
            inline for (&squares, scale) |*sum, weight| sum.* = simd.fma(gap * gap, simd.splat(V, weight), sum.*);
        }
        var total: V = @splat(0);
        inline for (squares, kernel.scales[kernel.point.len]) |square, variance| {
            // Further out, the value would be subnormal, and slow.
            const distance = @min(@sqrt(square), simd.splat(V, 60));
            total = simd.fma((distance + simd.splat(V, 1)) * elementary.exp(-distance), simd.splat(V, variance), total);
        }
        return total;
    }
};

inline fn load(centres: Matrix(f32), start: usize, column: usize) V {
    var values: [lanes]f32 = undefined;
    centres.gather(start, column, &values);
    return values;
}

/// `out` has a row for each centre, and a column for each point.
pub fn covariance(
    arena: std.mem.Allocator,
    metric: Matrix(f64),
    points: Matrix(f32),
    centres: Matrix(f32),
    out: Matrix(f64),
) !void {
    const kernel: Kernel = try .init(arena, metric);
    for (0..points.rows) |row| {
        kernel.moveTo(points, row);
        var start: usize = 0;
        while (start < centres.rows) : (start += lanes) {
            const wide: [lanes]f64 = @as(@Vector(lanes, f64), @floatCast(kernel.values(centres, start)));
            out.scatter(start, row, &wide);
        }
    }
}

/// The last column of `centres` holds their weights.
pub fn sums(
    arena: std.mem.Allocator,
    metric: Matrix(f64),
    tree: Matrix(f64),
    points: Matrix(f32),
    centres: Matrix(f32),
    out: Matrix(f64),
) !void {
    const kernel: Kernel = try .init(arena, metric);
    for (0..points.rows) |row| {
        kernel.moveTo(points, row);
        var start, const end = try leafOf(tree, kernel.point, centres.rows);
        var total: @Vector(lanes, f64) = @splat(0);
        while (start < end) : (start += lanes) {
            const is_own = std.simd.iota(u32, lanes) < @as(@Vector(lanes, u32), @splat(@min(end - start, lanes)));
            const weights = simd.select(is_own, load(centres, start, kernel.point.len), simd.splat(V, 0));
            total += @floatCast(kernel.values(centres, start) * weights);
        }
        out.at(row, 0).* = simd.total(total);
    }
}

/// A node is a column, a cut, and the later nodes at or below it and above it. A leaf has the column -1, and
/// then the start and the end of its centres.
fn leafOf(tree: Matrix(f64), point: []const f32, centres: usize) matrices.Error![2]usize {
    var node: usize = 0;
    while (node < tree.rows) {
        if (tree.at(node, 0).* == -1) {
            return .{ try index(tree.at(node, 2).*, centres + 1), try index(tree.at(node, 3).*, centres + 1) };
        }
        const is_below = point[try index(tree.at(node, 0).*, point.len)] <= tree.at(node, 1).*;
        const next = try index(tree.at(node, if (is_below) 2 else 3).*, tree.rows);
        if (next <= node) break;
        node = next;
    }
    return error.InvalidArgument;
}

fn index(value: f64, count: usize) matrices.Error!usize {
    return if (value >= 0 and value < @as(f64, @floatFromInt(count))) @intFromFloat(value) else error.InvalidArgument;
}
