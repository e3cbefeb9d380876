//! The patches' covariance: two Matérn-3/2 kernels, added, in single precision.
const std = @import("std");
const simd = @import("../math/simd.zig");
const elementary = @import("../math/elementary.zig");
const strips = @import("../math/strips.zig");
const Matrix = @import("../matrix.zig").Matrix;

const Line = strips.Line;
/// Each kernel has its own length scales.
pub const kernels = 2;
/// A kernel is level from this distance on, at 4e-8. Smaller values would end as slow subnormal numbers.
const reach = 20;
/// Of the kernels' variance. With less noise, single precision could not factor a covariance.
pub const least_noise = 1e-4;
/// The noise of the points that pad a matrix to whole strips. It leaves them no say.
const deafening = 1e10;

pub const Metric = struct {
    /// For each coordinate and kernel, one over the squared length scale.
    scales: [][kernels]f32,
    variances: [kernels]f32,

    /// A row of `given` is one kernel's scales, then its variance.
    pub fn init(arena: std.mem.Allocator, given: Matrix(f64)) !Metric {
        const all = try arena.alloc([kernels]f32, given.columns);
        for (all, 0..) |*entry, j| for (entry, 0..) |*value, k| {
            value.* = @floatCast(given.at(k, j).*);
        };
        return .{ .scales = all[0 .. all.len - 1], .variances = all[all.len - 1] };
    }

    /// From `point` to a line of others, of which `others.line(index, j)` gives coordinate `j`.
    pub inline fn squares(metric: Metric, point: []const f32, others: anytype, index: usize) [kernels]Line {
        var sums: [kernels]Line = @splat(@splat(0));
        for (point, metric.scales, 0..) |coordinate, scale, j| {
            const gap = others.line(index, j) - simd.splat(Line, coordinate);
            inline for (&sums, scale) |*sum, weight| sum.* = simd.fma(gap * gap, simd.splat(Line, weight), sum.*);
        }
        return sums;
    }

    /// One kernel's value, and its value over one plus the distance.
    pub inline fn curve(metric: Metric, comptime k: usize, square: Line) [2]Line {
        const limit = simd.splat(Line, reach * reach);
        const distance = @sqrt(simd.select(square < limit, square, limit));
        const decay = elementary.moderateExp(-distance) * simd.splat(Line, metric.variances[k]);
        return .{ simd.fma(distance, decay, decay), decay };
    }

    pub inline fn values(metric: Metric, point: []const f32, others: anytype, index: usize) Line {
        const sums = metric.squares(point, others, index);
        return metric.curve(0, sums[0])[0] + metric.curve(1, sums[1])[0];
    }

    /// `weights` has a line for each line of `others`.
    pub fn weightedSum(metric: Metric, point: []const f32, others: Cloud, weights: []const Line) f32 {
        var sum: Line = @splat(0);
        for (weights[0..others.lines()], 0..) |line, index| {
            sum = simd.fma(metric.values(point, others, index), line, sum);
        }
        return simd.total(sum);
    }

    pub fn leastNoise(metric: Metric) f32 {
        return least_noise * (metric.variances[0] + metric.variances[1]);
    }

    /// The covariance of the cloud's points, with each one's noise.
    pub fn fill(metric: Metric, cloud: Cloud, noises: []const f32, out: *strips.Square) void {
        out.count = cloud.lines();
        for (0..out.count) |index| for (out.strip(index)[0 .. (index + 1) * strips.width], 0..) |*line, row| {
            line.* = metric.values(cloud.point(row), cloud, index);
        };
        for (0..out.count * strips.width) |row| out.at(row, row).* += if (row < cloud.len) noises[row] else deafening;
    }
};

/// Points, held both one by one and in lines. The last line is padded with copies of the first point.
pub const Cloud = struct {
    by_point: []f32,
    by_line: []Line,
    dimension: usize,
    len: usize = 0,

    pub fn init(arena: std.mem.Allocator, most: usize, dimension: usize) !Cloud {
        const count = @divCeil(most, strips.width);
        return .{
            .by_point = try arena.alloc(f32, count * strips.width * dimension),
            .by_line = try arena.alloc(Line, count * dimension),
            .dimension = dimension,
        };
    }

    pub inline fn lines(cloud: Cloud) usize {
        return @divCeil(cloud.len, strips.width);
    }

    pub inline fn point(cloud: Cloud, row: usize) []f32 {
        return cloud.by_point[row * cloud.dimension ..][0..cloud.dimension];
    }

    pub inline fn line(cloud: Cloud, index: usize, j: usize) Line {
        return cloud.by_line[index * cloud.dimension + j];
    }

    pub fn load(cloud: *Cloud, points: Matrix(f32), rows: []const u32) void {
        for (0..cloud.dimension) |j| for (rows, 0..) |row, k| {
            cloud.point(k)[j] = points.at(row, j).*;
        };
        cloud.seal(rows.len);
    }

    /// Takes the first `len` points as they were written.
    pub fn seal(cloud: *Cloud, len: usize) void {
        cloud.len = len;
        for (len..cloud.lines() * strips.width) |row| @memcpy(cloud.point(row), cloud.point(0));
        for (0..cloud.lines() * strips.width) |row| for (cloud.point(row), 0..) |value, j| {
            const first = (row / strips.width * cloud.dimension + j) * strips.width;
            strips.scalars(cloud.by_line)[first + row % strips.width] = value;
        };
    }
};
