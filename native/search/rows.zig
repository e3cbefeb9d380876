//! The search's copy of the data, laid out in batches, with weights that make a sum of
//! squared residuals the normalised mean squared error.
const std = @import("std");
const simd = @import("../math/simd.zig");
const Matrix = @import("../matrix.zig").Matrix;
const batch_rows = @import("../expression/batch.zig").batch_rows;
const Batch = @import("../expression/tape.zig").Batch;

pub const Rows = struct {
    count: usize,
    dimension: usize,
    /// For each batch, every column.
    inputs: []Batch,
    targets: []Batch,
    /// Square roots of the weights, and zero in the padding of the last batch.
    factors: []Batch,

    pub fn init(arena: std.mem.Allocator, x: Matrix(f64), y: Matrix(f64), weights: ?Matrix(f64)) !Rows {
        const batches = @divCeil(x.rows, batch_rows);
        const rows: Rows = .{
            .count = x.rows,
            .dimension = x.columns,
            .inputs = try arena.alloc(Batch, batches * x.columns),
            .targets = try arena.alloc(Batch, batches),
            .factors = try arena.alloc(Batch, batches),
        };
        for (0..batches) |b| for (0..x.columns) |j| {
            x.gather(b * batch_rows, j, simd.elements(f64, &rows.inputs[b * x.columns + j]));
        };
        for (rows.targets, 0..) |*batch, b| y.gather(b * batch_rows, 0, simd.elements(f64, batch));
        for (flat(rows.factors), 0..) |*factor, row| {
            factor.* = if (row >= x.rows) 0 else if (weights) |given| @sqrt(given.at(row, 0).*) else 1;
        }
        return rows;
    }

    /// Scales the weights so that predicting the mean has a loss of one.
    pub fn normalize(rows: Rows) void {
        const spread = moments(flat(rows.targets), flat(rows.factors));
        const norm = @sqrt(spread.weight) * spread.deviation;
        if (norm > 0) for (flat(rows.factors)) |*factor| {
            factor.* /= norm;
        };
    }

    pub fn columns(rows: Rows, batch: usize) []const Batch {
        return rows.inputs[batch * rows.dimension ..][0..rows.dimension];
    }
};

pub fn flat(batches: []Batch) []f64 {
    return @as([*]f64, @ptrCast(batches.ptr))[0 .. batches.len * batch_rows];
}

pub const Moments = struct { weight: f64, mean: f64, deviation: f64 };

fn moments(values: []const f64, factors: []const f64) Moments {
    var weight: f64 = 0;
    var sum: f64 = 0;
    for (values, factors) |value, factor| {
        weight += factor * factor;
        sum += factor * factor * value;
    }
    var squares: f64 = 0;
    for (values, factors) |value, factor| squares += factor * factor * (value - sum / weight) * (value - sum / weight);
    return .{ .weight = weight, .mean = sum / weight, .deviation = @sqrt(squares / weight) };
}

/// A rough picture of an expression, from its values on one batch.
pub const Profile = struct {
    mean: f64,
    deviation: f64,
    low: f64,
    high: f64,

    pub fn of(batch: *const Batch) Profile {
        const V = simd.Vector(f64);
        var sum: V = @splat(0);
        var low = batch[0];
        var high = batch[0];
        for (batch) |value| {
            sum += value;
            low = simd.select(value < low, value, low);
            high = simd.select(value > high, value, high);
        }
        const mean = simd.total(sum) / batch_rows;
        var squares: V = @splat(0);
        for (batch) |value| squares += (value - simd.splat(V, mean)) * (value - simd.splat(V, mean));
        return .{
            .mean = mean,
            .deviation = @sqrt(simd.total(squares) / batch_rows),
            .low = @reduce(.Min, low),
            .high = @reduce(.Max, high),
        };
    }

    /// The root mean square.
    pub fn magnitude(profile: Profile) f64 {
        return @sqrt(profile.mean * profile.mean + profile.deviation * profile.deviation);
    }

    /// 1 or -1 if the expression keeps that sign, else 0.
    pub fn sign(profile: Profile) f64 {
        return if (profile.low > 0) 1 else if (profile.high < 0) -1 else 0;
    }
};
