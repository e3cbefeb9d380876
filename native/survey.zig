//! What the first pass needs from every row: the columns' ranges, and a seeded hash.
const std = @import("std");
const simd = @import("math/simd.zig");
const Matrix = @import("matrix.zig").Matrix;

/// Each column's minimum and maximum, as the two rows of `out`; both are NaN if it holds one.
pub fn ranges(x: Matrix(f64), out: Matrix(f64)) void {
    const V = simd.Vector(f64);
    const inf = std.math.inf(f64);
    for (0..x.columns) |j| {
        out.at(0, j).* = inf;
        out.at(1, j).* = -inf;
    }
    var batch: [256 / simd.lanes(f64)]V = undefined;
    var start: usize = 0;
    while (start < x.rows) : (start += 256) for (0..x.columns) |j| {
        x.gather(start, j, simd.elements(f64, &batch));
        var low: V = @splat(out.at(0, j).*);
        var high: V = @splat(out.at(1, j).*);
        var broken = low != low;
        for (batch) |value| {
            low = simd.select(value < low, value, low);
            high = simd.select(value > high, value, high);
            broken |= value != value;
        }
        const has_nan = @reduce(.Or, broken);
        out.at(0, j).* = if (has_nan) std.math.nan(f64) else @reduce(.Min, low);
        out.at(1, j).* = if (has_nan) std.math.nan(f64) else @reduce(.Max, high);
    };
}

/// Replaces each value by its hash. For one seed, no two values share a hash.
pub fn hash(seed: u64, values: Matrix(u64)) void {
    var keys = std.Random.SplitMix64.init(seed);
    const key = keys.next();
    for (0..values.rows) |row| {
        var generator = std.Random.SplitMix64.init(key +% values.at(row, 0).* *% 0x9e37_79b9_7f4a_7c15);
        values.at(row, 0).* = generator.next();
    }
}

/// Text `i` runs from `ends[i]` to `ends[i + 1]` of `bytes`, as in Arrow.
pub fn hashTexts(ends: Matrix(u64), bytes: Matrix(u8), out: Matrix(u64)) !void {
    if (bytes.columns != 1 or (bytes.rows > 1 and bytes.row_stride != 1)) return error.InvalidArgument;
    for (0..out.rows) |row| {
        const start, const end = .{ ends.at(row, 0).*, ends.at(row + 1, 0).* };
        if (start > end or end > bytes.rows) return error.InvalidArgument;
        const text: []const u8 = if (start == end) "" else bytes.from(@intCast(start), 0)[0..@intCast(end - start)];
        out.at(row, 0).* = std.hash.XxHash3.hash(0, text);
    }
}
