//! Polynomial approximations, derived from power series at compile time.
const simd = @import("simd.zig");

const series_terms = 40;

/// The `count` coefficients that best follow `sum(term(k) * x^k)` on [low, high].
/// Chebyshev economisation: each surplus power is traded for lower ones at the least error.
pub fn economize(
    comptime term: fn (usize) f128,
    comptime low: f128,
    comptime high: f128,
    comptime count: usize,
) [count]f64 {
    @setEvalBranchQuota(100_000);
    var monic: [series_terms][series_terms]f128 = @splat(@splat(0));
    const centre = (low + high) / 2;
    const quarter = (high - low) / 4;
    monic[0][0] = 1;
    for (1..series_terms) |n| for (0..n + 1) |k| {
        const raised = if (k > 0) monic[n - 1][k - 1] else 0;
        const older = if (n > 1) monic[n - 2][k] * quarter * quarter * (if (n == 2) 2 else 1) else 0;
        monic[n][k] = raised - centre * monic[n - 1][k] - older;
    };
    var series: [series_terms]f128 = undefined;
    for (&series, 0..) |*coefficient, k| coefficient.* = term(k);
    var degree = series_terms - 1;
    while (degree >= count) : (degree -= 1) {
        for (0..degree) |k| series[k] -= series[degree] * monic[degree][k];
    }
    var result: [count]f64 = undefined;
    for (&result, series[0..count]) |*rounded, exact| rounded.* = @floatCast(exact);
    return result;
}

/// `base^n / n!`
pub fn taylorTerm(base: f128, n: usize) f128 {
    var result: f128 = 1;
    for (1..n + 1) |k| result *= base / @as(f128, @floatFromInt(k));
    return result;
}

pub fn alternating(k: usize) f128 {
    return if (k % 2 == 0) 1 else -1;
}

pub inline fn horner(comptime coefficients: anytype, x: anytype) @TypeOf(x) {
    var sum: @TypeOf(x) = @splat(@floatCast(coefficients[coefficients.len - 1]));
    inline for (2..coefficients.len + 1) |k| {
        sum = simd.fma(sum, x, @splat(@floatCast(coefficients[coefficients.len - k])));
    }
    return sum;
}
