//! The exact Gaussian process of a few hundred neighbours: its dual weights, and the slopes of its likelihood.
const std = @import("std");
const simd = @import("../math/simd.zig");
const strips = @import("../math/strips.zig");
const matern = @import("matern.zig");
const Matrix = @import("../matrix.zig").Matrix;

const Line = strips.Line;
/// The cost of each row grows with the square of this.
pub const max_rows = 544;

/// A row's noise variance is `noise` over its weight.
pub const Data = struct {
    metric: matern.Metric,
    noise: f32,
    points: Matrix(f32),
    y: Matrix(f64),
    weights: Matrix(f64),
};

pub const Process = struct {
    cloud: matern.Cloud,
    factor: strips.Square,
    duals: []Line,
    noises: []f32,

    pub fn init(arena: std.mem.Allocator, dimension: usize) !Process {
        return .{
            .cloud = try .init(arena, max_rows, dimension),
            .factor = try .init(arena, max_rows),
            .duals = try arena.alloc(Line, max_rows / strips.width),
            .noises = try arena.alloc(f32, max_rows),
        };
    }

    pub fn fit(process: *Process, data: Data, rows: []const u32) void {
        std.debug.assert(rows.len > 0 and rows.len <= max_rows);
        const least = data.metric.leastNoise();
        process.cloud.load(data.points, rows);
        @memset(process.duals, @splat(0));
        for (rows, 0..) |row, k| {
            process.noises[k] = @floatCast(@min(@max(data.noise / data.weights.at(row, 0).*, least), 1e9));
            strips.scalars(process.duals)[k] = @floatCast(data.y.at(row, 0).*);
        }
        data.metric.fill(process.cloud, process.noises, &process.factor);
        process.factor.factor(least);
        process.factor.solve(process.duals);
    }
};

/// Each row of `batches` lists neighbours, and may end in repeats of its first. The slopes of their negative log
/// likelihood, ½ tr(Q dK) with Q = K⁻¹ - K⁻¹y yᵀK⁻¹, are added to `out`: a row for each kernel, by
/// the logarithms of its inverse lengths and its amplitude. A last column gets the slope by the log of the noise's
/// deviation, and then the nats that the process gains on white noise of variance 1.
pub fn addSlopes(arena: std.mem.Allocator, data: Data, batches: Matrix(u32), out: Matrix(f64)) !void {
    const dimension = data.points.columns;
    var process: Process = try .init(arena, dimension);
    var inverse: strips.Square = try .init(arena, max_rows);
    const sums = try arena.alloc([matern.kernels]Line, dimension + 1);
    var members: [max_rows]u32 = undefined;
    for (0..batches.rows) |batch| {
        var len: usize = 0;
        while (len < batches.columns and (len == 0 or batches.at(batch, len).* != members[0])) : (len += 1) {
            members[len] = batches.at(batch, len).*;
            if (members[len] >= data.points.rows) return error.InvalidArgument;
        }
        process.fit(data, members[0..len]);
        process.factor.invertFactor(&inverse);
        @memset(sums, @splat(@splat(0)));
        out.at(0, dimension + 1).* += addPairs(data.metric, process, inverse, sums);
        for (sums, 0..) |pair, j| for (pair, 0..) |sum, k| {
            out.at(k, j).* += simd.total(sum) * if (j < dimension) -data.metric.scales[j][k] else 2;
        };
        for (members[0..len], 0..) |row, k| {
            const y, const weight = .{ data.y.at(row, 0).*, @max(data.weights.at(row, 0).*, 1e-9) };
            const surprise = y * strips.scalars(process.duals)[k] / 2 - @log(process.factor.reciprocals[k]);
            out.at(1, dimension + 1).* += (y * y * weight - @log(weight)) / 2 - surprise;
        }
    }
}

/// Adds, over the pairs, Q times each kernel's decay and squared gaps, and then Q times its value. Returns tr(Q noise).
fn addPairs(metric: matern.Metric, process: Process, inverse: strips.Square, sums: [][matern.kernels]Line) f32 {
    const cloud, const duals = .{ process.cloud, strips.scalars(process.duals) };
    var trace: f32 = 0;
    for (0..inverse.count) |index| for (0..(index + 1) * strips.width / strips.tile) |tile| {
        const first = index * strips.width;
        const lines = inverse.products(tile * strips.tile, inverse.strip(index), first, inverse.count * strips.width);
        for (lines, tile * strips.tile..) |line, row| {
            var q = simd.fma(simd.splat(Line, -duals[row]), process.duals[index], line);
            if (row >= first) {
                if (row < cloud.len) trace += @as([strips.width]f32, q)[row - first] * process.noises[row];
                // A block on the diagonal holds each pair twice.
                q *= @splat(0.5);
            }
            var pulls = metric.squares(cloud.point(row), cloud, index);
            inline for (&pulls, &sums[cloud.dimension], 0..) |*pull, *sum, k| {
                const value, const decay = metric.curve(k, pull.*);
                sum.* = simd.fma(q, value, sum.*);
                pull.* = q * decay;
            }
            for (cloud.point(row), sums[0..cloud.dimension], 0..) |coordinate, *pair, j| {
                const gap = cloud.line(index, j) - simd.splat(Line, coordinate);
                inline for (pair, pulls) |*sum, pull| sum.* = simd.fma(gap * gap, pull, sum.*);
            }
        }
    };
    return trace;
}
