//! A patch: the Gaussian process of a leaf's rows, projected on kernels around the midpoints of near pairs.
//!
//! A centre's coordinates are bytes, which count steps across its patch's box.
const std = @import("std");
const simd = @import("../math/simd.zig");
const strips = @import("../math/strips.zig");
const matern = @import("matern.zig");
const processes = @import("process.zig");
const matrices = @import("../matrix.zig");
const Matrix = matrices.Matrix;

const Line = strips.Line;
const max_rows = processes.max_rows;
const steps = std.math.maxInt(u8);

pub const Layer = struct {
    /// Where each patch's centres end.
    ends: Matrix(u32),
    /// For each patch, its least coordinates and then its steps.
    boxes: Matrix(f32),
    centres: Matrix(u8),
    weights: Matrix(f32),

    fn start(layer: Layer, patch: usize) usize {
        return if (patch == 0) 0 else layer.ends.at(patch - 1, 0).*;
    }

    /// A layer is far larger than the cache, and each point needs another part of it.
    fn fetch(layer: Layer, patch: usize) void {
        if (patch >= layer.ends.rows or layer.boxes.columns == 0) return;
        @prefetch(layer.boxes.from(patch, 0), .{});
        var first = layer.start(patch);
        while (first < @min(layer.ends.at(patch, 0).*, layer.centres.rows)) : (first += std.atomic.cache_line / 2) {
            for (0..layer.centres.columns) |j| @prefetch(layer.centres.from(first, j), .{ .locality = 2 });
            @prefetch(layer.weights.from(first, 0), .{ .locality = 2 });
        }
    }

    pub inline fn line(layer: Layer, first: usize, j: usize) Line {
        var bytes: [strips.width]u8 = undefined;
        layer.centres.gather(first, j, &bytes);
        return @floatFromInt(@as(@Vector(strips.width, u8), bytes));
    }
};

/// `patches` has each point's patch.
pub fn sum(
    arena: std.mem.Allocator,
    metric: matern.Metric,
    layer: Layer,
    patches: Matrix(u32),
    points: Matrix(f32),
    out: Matrix(f64),
) !void {
    const point = try arena.alloc(f32, points.columns);
    var boxed = metric;
    boxed.scales = try arena.alloc([matern.kernels]f32, points.columns);
    for (0..points.rows) |row| {
        const patch = patches.at(row, 0).*;
        if (patch >= layer.ends.rows or layer.ends.at(patch, 0).* > layer.centres.rows) return error.InvalidArgument;
        if (row + 1 < points.rows) layer.fetch(patches.at(row + 1, 0).*);
        for (point, boxed.scales, metric.scales, 0..) |*coordinate, *own, scales, j| {
            const step = layer.boxes.at(patch, point.len + j).*;
            coordinate.* = (points.at(row, j).* - layer.boxes.at(patch, j).*) / step;
            for (own, scales) |*value, scale| value.* = scale * step * step;
        }
        var total: Line = @splat(0);
        var first = layer.start(patch);
        const end = layer.ends.at(patch, 0).*;
        while (first < end) : (first += strips.width) {
            var weights: [strips.width]f32 = undefined;
            layer.weights.gather(first, 0, &weights);
            const is_own = std.simd.iota(usize, strips.width) < @as(@Vector(strips.width, usize), @splat(end - first));
            const own = simd.select(is_own, @as(Line, weights), simd.splat(Line, 0));
            total = simd.fma(boxed.values(point, layer, first), own, total);
        }
        out.at(row, 0).* = simd.total(total);
    }
}

pub const Fitter = struct {
    data: processes.Data,
    /// The share of a patch's rows that may get a centre.
    share: f64,
    out: Layer,
    process: processes.Process,
    centres: matern.Cloud,
    weights: []Line,
    /// The kernel of each centre with the process's rows.
    crossed: []Line,
    training: std.ArrayList(u32) = .empty,

    pub fn init(arena: std.mem.Allocator, data: processes.Data, share: f64, out: Layer) !Fitter {
        return .{
            .data = data,
            .share = share,
            .out = out,
            .process = try .init(arena, data.points.columns),
            .centres = try .init(arena, max_rows, data.points.columns),
            .weights = try arena.alloc(Line, max_rows / strips.width),
            .crossed = try arena.alloc(Line, max_rows * max_rows / strips.width),
        };
    }

    /// Fits the next patch to those of `rows` that have weight, and writes its values on all of them.
    pub fn fit(fitter: *Fitter, arena: std.mem.Allocator, patch: usize, rows: []const u32, values: Matrix(f64)) !void {
        fitter.training.clearRetainingCapacity();
        for (rows) |row| if (fitter.data.weights.at(row, 0).* > 0) try fitter.training.append(arena, row);
        for (0..2 * fitter.centres.dimension) |j| fitter.out.boxes.at(patch, j).* = 1;
        fitter.centres.len, fitter.process.cloud.len = .{ 0, 0 };
        @memset(fitter.weights, @splat(0));
        const training = fitter.training.items;
        if (training.len > 1) {
            if (training.len <= max_rows) fitter.project(patch, training) else fitter.regress(patch, training);
            fitter.process.factor.factor(fitter.data.metric.leastNoise());
            fitter.process.factor.solve(fitter.weights);
        }
        const first, const cloud = .{ fitter.out.start(patch), &fitter.process.cloud };
        const weights = strips.scalars(fitter.weights);
        @memset(weights[fitter.centres.len..], 0);
        for (weights[0..fitter.centres.len], first..) |weight, centre| fitter.out.weights.at(centre, 0).* = weight;
        fitter.out.ends.at(patch, 0).* = @intCast(first + fitter.centres.len);
        // The process's rows still have their kernels.
        const known = training[0..cloud.len];
        var sums: [max_rows / strips.width]Line = @splat(@splat(0));
        for (weights[0..fitter.centres.len], 0..) |weight, centre| {
            for (sums[0..cloud.lines()], fitter.kernelsOf(centre)) |*total, line| {
                total.* = simd.fma(line, simd.splat(Line, weight), total.*);
            }
        }
        var next: usize = 0;
        for (rows) |row| if (next < known.len and row == known[next]) {
            values.at(row, 0).* = strips.scalars(&sums)[next];
            next += 1;
        } else {
            for (cloud.point(0), 0..) |*coordinate, j| coordinate.* = fitter.data.points.at(row, j).*;
            values.at(row, 0).* = fitter.data.metric.weightedSum(cloud.point(0), fitter.centres, fitter.weights);
        };
    }

    fn kernelsOf(fitter: Fitter, centre: usize) []Line {
        return fitter.crossed[centre * fitter.process.cloud.lines() ..][0..fitter.process.cloud.lines()];
    }

    fn project(fitter: *Fitter, patch: usize, rows: []const u32) void {
        const metric, const process = .{ fitter.data.metric, &fitter.process };
        process.fit(fitter.data, rows);
        fitter.placeCentres(patch, rows.len);
        for (strips.scalars(fitter.weights)[0..fitter.centres.len], 0..) |*value, centre| {
            var total: Line = @splat(0);
            for (fitter.kernelsOf(centre), 0..) |*line, index| {
                line.* = metric.values(fitter.centres.point(centre), process.cloud, index);
                total = simd.fma(line.*, process.duals[index], total);
            }
            value.* = simd.total(total);
        }
        @memset(process.noises, metric.leastNoise());
        metric.fill(fitter.centres, process.noises, &process.factor);
    }

    /// With rows too many for an exact process, the weights are those of a ridge.
    fn regress(fitter: *Fitter, patch: usize, rows: []const u32) void {
        const data, const process = .{ fitter.data, &fitter.process };
        process.cloud.load(data.points, rows[0..max_rows]);
        @memset(process.duals, @splat(0));
        fitter.placeCentres(patch, rows.len);
        process.cloud.len = 0;
        @memset(process.noises, data.metric.leastNoise());
        data.metric.fill(fitter.centres, process.noises, &process.factor);
        const count, const point = .{ fitter.centres.lines(), process.cloud.point(0) };
        if (count == 0) return;
        const features: strips.Square = .{ .storage = fitter.crossed, .reciprocals = &.{}, .count = count };
        var runs = std.mem.window(u32, rows, count * strips.width, count * strips.width);
        while (runs.next()) |run| {
            for (run, 0..) |row, k| {
                for (point, 0..) |*coordinate, j| coordinate.* = data.points.at(row, j).*;
                const root: f32 = @floatCast(@sqrt(data.weights.at(row, 0).* / data.noise));
                const scale: Line = @splat(root);
                const pull: Line = @splat(@floatCast(root * data.y.at(row, 0).*));
                for (fitter.weights[0..count], 0..) |*total, index| {
                    features.strip(index)[k] = data.metric.values(point, fitter.centres, index) * scale;
                    total.* = simd.fma(features.strip(index)[k], pull, total.*);
                }
            }
            process.factor.addProducts(features, run.len);
        }
        for (0..count * strips.width) |k| process.factor.at(k, k).* *= 1 + matern.least_noise;
    }

    /// Between a row and its nearest, so that the model holds no row. Those that pull hardest come first.
    fn placeCentres(fitter: *Fitter, patch: usize, rows: usize) void {
        const cloud, const first = .{ fitter.process.cloud, fitter.out.start(patch) };
        const wanted: usize = @intFromFloat(@min(fitter.share * @as(f64, @floatFromInt(rows)), max_rows));
        const most = @min(wanted, fitter.out.centres.rows - first);
        var ranked: [max_rows]u64 = undefined;
        for (ranked[0..cloud.len], strips.scalars(fitter.process.duals)[0..cloud.len], 0..) |*key, dual, row| {
            key.* = @as(u64, ~@as(u32, @bitCast(@abs(dual)))) << 32 | row;
        }
        std.mem.sortUnstable(u64, ranked[0..cloud.len], {}, std.sort.asc(u64));
        var partners: [max_rows]u32 = @splat(max_rows);
        var count: usize = 0;
        for (ranked[0..cloud.len]) |key| {
            if (count == most) break;
            const row: u32 = @truncate(key);
            partners[row] = nearest(fitter.data.metric, cloud, row);
            if (partners[partners[row]] == row) continue;
            for (fitter.centres.point(count), cloud.point(row), cloud.point(partners[row])) |*centre, own, other| {
                centre.* = (own + other) / 2;
            }
            count += 1;
        }
        for (0..cloud.dimension) |j| fitter.round(patch, count, j);
        fitter.centres.seal(count);
    }

    fn round(fitter: *Fitter, patch: usize, count: usize, j: usize) void {
        if (count == 0) return;
        var low, var high = .{ fitter.centres.point(0)[j], fitter.centres.point(0)[j] };
        for (0..count) |k| {
            low = @min(low, fitter.centres.point(k)[j]);
            high = @max(high, fitter.centres.point(k)[j]);
        }
        const step = if (high - low > 1e-9) (high - low) / steps else 1;
        fitter.out.boxes.at(patch, j).* = low;
        fitter.out.boxes.at(patch, fitter.centres.dimension + j).* = step;
        for (0..count, fitter.out.start(patch)..) |k, centre| {
            const level = std.math.lossyCast(u8, (fitter.centres.point(k)[j] - low) / step + 0.5);
            fitter.out.centres.at(centre, j).* = level;
            fitter.centres.point(k)[j] = low + step * @as(f32, @floatFromInt(level));
        }
    }
};

/// The nearest point that lies elsewhere, or else `row` itself.
fn nearest(metric: matern.Metric, cloud: matern.Cloud, row: u32) u32 {
    const Places = @Vector(strips.width, u32);
    var least = simd.splat(Line, std.math.inf(f32));
    var places: Places = @splat(row);
    for (0..cloud.lines()) |index| {
        const squares = metric.squares(cloud.point(row), cloud, index);
        const mean = squares[0] + squares[1] * simd.splat(Line, metric.variances[1] / metric.variances[0]);
        const own = std.simd.iota(u32, strips.width) + @as(Places, @splat(@intCast(index * strips.width)));
        const is_real = own < @as(Places, @splat(@intCast(cloud.len)));
        const is_nearer = is_real & (mean < least) & (mean > simd.splat(Line, 0));
        least, places = .{ simd.select(is_nearer, mean, least), simd.select(is_nearer, own, places) };
    }
    const is_least = least == simd.splat(Line, @reduce(.Min, least));
    return @reduce(.Min, simd.select(is_least, places, @as(Places, @splat(max_rows))));
}
