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
