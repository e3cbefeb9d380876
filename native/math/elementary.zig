//! Elementary functions on vectors of `f32` or `f64`, with IEEE results for special values.
//! The tests at the end hold each one to its error in ULPs.
const std = @import("std");
const simd = @import("simd.zig");
const polynomial = @import("polynomial.zig");
const fma = simd.fma;
const select = simd.select;
const splat = simd.splat;
const horner = polynomial.horner;
const pi = std.math.pi;

fn byPrecision(comptime V: type, comptime single: anytype, comptime double: @TypeOf(single)) @TypeOf(single) {
    return if (simd.Element(V) == f32) single else double;
}

/// `value` as `count` summands, all but the last so short that small multiples are exact.
fn split(comptime V: type, comptime value: f128, comptime count: usize) [count]V {
    const kept_bits = byPrecision(V, 11, 30);
    var parts: [count]V = undefined;
    var rest = value;
    var unit: f128 = 1;
    for (parts[0 .. count - 1]) |*part| {
        unit /= 1 << kept_bits;
        const head = @floor(rest / unit) * unit;
        part.* = @splat(@floatCast(head));
        rest -= head;
    }
    parts[count - 1] = @splat(@floatCast(rest));
    return parts;
}

inline fn mantissaShift(
    comptime V: type,
) @Vector(@typeInfo(V).vector.len, std.math.Log2Int(@Int(.unsigned, @bitSizeOf(simd.Element(V))))) {
    return @splat(std.math.floatMantissaBits(simd.Element(V)));
}

inline fn copySign(magnitude: anytype, sign: @TypeOf(magnitude)) @TypeOf(magnitude) {
    const Bits = simd.Bits(@TypeOf(sign));
    const sign_bit = @as(Bits, @bitCast(sign)) & splat(Bits, std.math.minInt(simd.Element(Bits)));
    return @bitCast(@as(Bits, @bitCast(magnitude)) | sign_bit);
}

/// `2^n` for an integer `n` within the normal range.
inline fn powerOfTwo(n: anytype) @TypeOf(n) {
    const V = @TypeOf(n);
    const biased = n + (simd.rounder(V) + splat(V, std.math.floatExponentMax(simd.Element(V))));
    return @bitCast(@as(simd.Bits(V), @bitCast(biased)) << mantissaShift(V));
}

fn expTerm(k: usize) f128 {
    return polynomial.taylorTerm(1, k + 2);
}

/// `n` and `p` such that `e^x = 2^n (1 + p)`.
inline fn reduceExp(x: anytype) [2]@TypeOf(x) {
    const V = @TypeOf(x);
    const ln2 = comptime split(V, std.math.ln2, 2);
    const n = simd.nearest(x * splat(V, std.math.log2e));
    const r = fma(-n, ln2[1], fma(-n, ln2[0], x));
    const tail = horner(polynomial.economize(expTerm, -0.3466, 0.3466, byPrecision(V, 5, 11)), r);
    return .{ n, fma(r * r, tail, r) };
}

pub inline fn exp(x: anytype) @TypeOf(x) {
    const V = @TypeOf(x);
    const limit = splat(V, comptime byPrecision(V, 110, 750));
    const n, const p = reduceExp(select(@abs(x) > limit, copySign(limit, x), x));
    // Two factors, so that the ends of the range overflow and underflow as they should.
    const half = simd.nearest(n * splat(V, 0.5));
    const first = powerOfTwo(half);
    return fma(first, p, first) * powerOfTwo(n - half);
}

/// For arguments whose results are normal numbers.
pub inline fn moderateExp(x: anytype) @TypeOf(x) {
    const n, const p = reduceExp(x);
    return fma(powerOfTwo(n), p, powerOfTwo(n));
}

pub inline fn tanh(x: anytype) @TypeOf(x) {
    const V = @TypeOf(x);
    const saturated = splat(V, 20);
    const n, const p = reduceExp(splat(V, 2) * select(@abs(x) > saturated, saturated, @abs(x)));
    const scale = powerOfTwo(n);
    const expm1 = fma(scale, p, scale - splat(V, 1));
    return copySign(expm1 / (expm1 + splat(V, 2)), x);
}

/// Half of `e^|x|`, and `e^|x| - 1` with all its digits where that is small.
inline fn growth(x: anytype) [2]@TypeOf(x) {
    const V = @TypeOf(x);
    const n, const p = reduceExp(select(@abs(x) > splat(V, 20), splat(V, 20), @abs(x)));
    const root = exp(@abs(x) * splat(V, 0.5));
    return .{ root * splat(V, 0.5) * root, fma(powerOfTwo(n), p, powerOfTwo(n) - splat(V, 1)) };
}

pub inline fn sinh(x: anytype) @TypeOf(x) {
    const V = @TypeOf(x);
    const half, const expm1 = growth(x);
    const near = (expm1 + expm1 / (expm1 + splat(V, 1))) * splat(V, 0.5);
    return copySign(select(@abs(x) > splat(V, 20), half, near), x);
}

pub inline fn cosh(x: anytype) @TypeOf(x) {
    const half = growth(x)[0];
    return half + splat(@TypeOf(x), 0.25) / half;
}

pub inline fn logistic(x: anytype) @TypeOf(x) {
    const one, const small = .{ splat(@TypeOf(x), 1), exp(-@abs(x)) };
    return select(x > one - one, one, small) / (one + small);
}

pub inline fn log1p(x: anytype) @TypeOf(x) {
    const one = splat(@TypeOf(x), 1);
    const sum = one + x;
    // What rounding took from the sum goes back in, to first order.
    const lost = (x - (sum - one)) / sum;
    return log(sum) + select(lost == lost, lost, one - one);
}

/// Near zero by its series. Beyond, from the complement, whose integral Laplace's continued fraction gives.
pub inline fn erf(x: anytype) @TypeOf(x) {
    @setEvalBranchQuota(100_000);
    const V = @TypeOf(x);
    const t = select(@abs(x) > splat(V, 7), splat(V, 7), @abs(x));
    const bell = exp(-t * t) * splat(V, std.math.two_sqrtpi / 2.0);
    // No term of this series cancels another.
    var series = splat(V, 1);
    var k: usize = byPrecision(V, 26, 46);
    while (k > 0) : (k -= 1) {
        series = fma(series, t * t * splat(V, 2 / @as(simd.Element(V), @floatFromInt(2 * k + 1))), splat(V, 1));
    }
    var above, var below = .{ t, splat(V, 1) };
    k = byPrecision(V, 4, 20);
    while (k > 0) : (k -= 1) {
        const earlier = above;
        above = fma(t, above, below * splat(V, @as(simd.Element(V), @floatFromInt(k)) / 2));
        below = earlier;
    }
    return copySign(select(t > splat(V, 2.8), splat(V, 1) - bell * below / above, (t + t) * bell * series), x);
}

fn logTerm(k: usize) f128 {
    return 2 / @as(f128, @floatFromInt(2 * k + 3));
}

pub inline fn log(x: anytype) @TypeOf(x) {
    const V = @TypeOf(x);
    const T = simd.Element(V);
    const Bits = simd.Bits(V);
    const ln2 = comptime split(V, std.math.ln2, 2);
    const subnormal = x < splat(V, std.math.floatMin(T));
    const bits: Bits = @bitCast(select(subnormal, x * splat(V, 0x1p60), x));
    // x = 2^e m, with m between sqrt(1/2) and sqrt(2).
    const exponent = (bits -% @as(Bits, @bitCast(splat(V, std.math.sqrt1_2)))) >> mantissaShift(V);
    const f = @as(V, @bitCast(bits -% (exponent << mantissaShift(V)))) - splat(V, 1);
    const shifted: V = @bitCast(@as(Bits, @bitCast(simd.rounder(V))) +% exponent);
    const e = shifted - select(subnormal, simd.rounder(V) + splat(V, 60), simd.rounder(V));
    const s = f / (f + splat(V, 2));
    const z = s * s;
    const tail = z * horner(polynomial.economize(logTerm, 0, 0.02944, byPrecision(V, 3, 7)), z);
    const result = fma(e, ln2[0], fma(e, ln2[1], fma(s, tail - f, f)));
    const infinity = splat(V, std.math.inf(T));
    const outside = select(x == splat(V, 0), -infinity, splat(V, std.math.nan(T)));
    return select(x > splat(V, 0), select(x == infinity, x, result), outside);
}

pub inline fn pow(x: anytype, y: @TypeOf(x)) @TypeOf(x) {
    const V = @TypeOf(x);
    const one = splat(V, 1);
    const magnitude = select(@abs(x) == one, one, exp(y * log(@abs(x))));
    const negative = x < splat(V, 0);
    var result = magnitude;
    if (@reduce(.Or, negative)) {
        const half = y * splat(V, 0.5);
        const signed = select(@floor(half) == half, magnitude, -magnitude);
        const nan = @as(V, @splat(std.math.nan(simd.Element(V))));
        result = select(negative, select(@floor(y) == y, signed, nan), magnitude);
    }
    return select(y == splat(V, 0), one, result);
}

fn sinTerm(k: usize) f128 {
    return -polynomial.alternating(k) * polynomial.taylorTerm(1, 2 * k + 3);
}

/// Sine or cosine as ±sin(r), where r = x - q π/2 lies within ±π/2.
inline fn wave(comptime is_cosine: bool, x: anytype) @TypeOf(x) {
    const V = @TypeOf(x);
    const Bits = simd.Bits(V);
    const shifted = fma(x, splat(V, 1.0 / pi), splat(V, if (is_cosine) 0.5 else 0)) + simd.rounder(V);
    const q = fma(shifted - simd.rounder(V), splat(V, 2), splat(V, if (is_cosine) -1 else 0));
    var r = x;
    inline for (comptime split(V, pi / 2.0, byPrecision(V, 4, 3))) |part| r = fma(-q, part, r);
    const z = r * r;
    const value = fma(r * z, horner(polynomial.economize(sinTerm, 0, 2.4675, byPrecision(V, 5, 8)), z), r);
    const flip = @as(Bits, @bitCast(shifted)) << @splat(@bitSizeOf(simd.Element(V)) - 1);
    const result: V = @bitCast(@as(Bits, @bitCast(value)) ^ flip);
    const far = @abs(x) > splat(V, comptime byPrecision(V, 4e3, 4e6));
    return if (@reduce(.Or, far)) select(far, farWave(is_cosine, x), result) else result;
}

noinline fn farWave(comptime is_cosine: bool, x: anytype) @TypeOf(x) {
    @branchHint(.cold);
    return if (is_cosine) @cos(x) else @sin(x);
}

pub inline fn sin(x: anytype) @TypeOf(x) {
    return wave(false, x);
}

pub inline fn cos(x: anytype) @TypeOf(x) {
    return wave(true, x);
}

fn atanTerm(k: usize) f128 {
    return -polynomial.alternating(k) / @as(f128, @floatFromInt(2 * k + 3));
}

/// `atan(rise / run)` for non-negative arguments, with one division.
inline fn angle(rise: anytype, run: @TypeOf(rise)) @TypeOf(rise) {
    const V = @TypeOf(rise);
    const steep = rise > run * splat(V, std.math.sqrt2 + 1.0);
    const middle = rise > run * splat(V, std.math.sqrt2 - 1.0);
    const numerator = select(steep, -run, select(middle, rise - run, rise));
    const t = numerator / select(steep, rise, select(middle, rise + run, run));
    const base = select(steep, splat(V, pi / 2.0), select(middle, splat(V, pi / 4.0), splat(V, 0)));
    const z = t * t;
    return base + fma(t * z, horner(polynomial.economize(atanTerm, 0, 0.1716, byPrecision(V, 5, 11)), z), t);
}

pub inline fn atan(x: anytype) @TypeOf(x) {
    return copySign(angle(@abs(x), @splat(1)), x);
}

inline fn otherLeg(x: anytype) @TypeOf(x) {
    const one = splat(@TypeOf(x), 1);
    return @sqrt((one - x) * (one + x));
}

pub inline fn asin(x: anytype) @TypeOf(x) {
    return copySign(angle(@abs(x), otherLeg(x)), x);
}

pub inline fn acos(x: anytype) @TypeOf(x) {
    const V = @TypeOf(x);
    const acute = angle(otherLeg(x), @abs(x));
    return select(x < splat(V, 0), splat(V, pi) - acute, acute);
}

fn cosTurnTerm(k: usize) f128 {
    return polynomial.alternating(k) * polynomial.taylorTerm(2 * pi, 2 * k);
}

fn sinTurnTerm(k: usize) f128 {
    return polynomial.alternating(k) * polynomial.taylorTerm(2 * pi, 2 * k + 1);
}

/// The fraction of a turn within ±1/2. Past 2^22 turns in `f32`, or 2^51 in `f64`, it is
/// only roughly in range, so callers bound their phases.
inline fn fraction(turns: anytype) @TypeOf(turns) {
    return turns - simd.nearest(turns);
}

/// `cos(2π turns)`, accurate in absolute terms, which is all that a Fourier feature needs.
pub inline fn cosTurns(turns: anytype) @TypeOf(turns) {
    const t = fraction(turns);
    return horner(polynomial.economize(cosTurnTerm, 0, 0.25, byPrecision(@TypeOf(t), 6, 11)), t * t);
}

pub inline fn sinTurns(turns: anytype) @TypeOf(turns) {
    const t = fraction(turns);
    return t * horner(polynomial.economize(sinTurnTerm, 0, 0.25, byPrecision(@TypeOf(t), 6, 11)), t * t);
}

/// The largest error of `function` on [low, high], in ULPs, against `reference` in `f64`.
/// The standard library's own error, up to one ULP in `f64`, counts against us.
fn worstUlps(comptime T: type, comptime function: anytype, comptime reference: fn (f64) f64, low: f64, high: f64) f64 {
    var prng = std.Random.DefaultPrng.init(1);
    var worst: f64 = 0;
    for (0..20_000) |_| {
        const shrink = if (low < 0 and prng.random().boolean()) @exp(-20 * prng.random().float(f64)) else 1;
        const x: T = @floatCast(shrink * (low + (high - low) * prng.random().float(f64)));
        const expected = reference(x);
        const rounded: T = @floatCast(@abs(expected));
        const ulp = std.math.nextAfter(T, rounded, std.math.inf(T)) - rounded;
        const ulps = @abs(function(splat(simd.Vector(T), x))[0] - expected) / ulp;
        worst = if (std.math.isNan(ulps)) std.math.inf(f64) else @max(worst, ulps);
    }
    return worst;
}

test "each function is within its error in ULPs" {
    const cases = .{
        .{ "exp", -87.0, 88.0, 2 },   .{ "log", 1e-3, 3.0, 2 },     .{ "log", 1.0, 1e30, 2 },
        .{ "sin", -100.0, 100.0, 3 }, .{ "cos", -100.0, 100.0, 3 }, .{ "sin", -1e7, 1e7, 3 },
        .{ "tanh", -25.0, 25.0, 4 },  .{ "atan", -30.0, 30.0, 3 },  .{ "asin", -1.0, 1.0, 4 },
        .{ "acos", -1.0, 1.0, 4 },    .{ "sinh", -80.0, 80.0, 5 },  .{ "cosh", -80.0, 80.0, 5 },
        .{ "log1p", -0.99, 9.0, 3 },
    };
    inline for (cases) |case| inline for (.{ f32, f64 }) |T| {
        const reference = struct {
            fn call(x: f64) f64 {
                return if (comptime std.mem.eql(u8, case[0], "log")) @log(x) else @field(std.math, case[0])(x);
            }
        }.call;
        const ulps = worstUlps(T, @field(@This(), case[0]), reference, case[1], case[2]);
        if (ulps > case[3]) std.debug.print("{s} in {any}: {d} ULPs\n", .{ case[0], T, ulps });
        try std.testing.expect(ulps <= case[3]);
    };
}

test "turns give the cosine and sine to 3e-6 in f32 and 4e-15 in f64" {
    inline for (.{ .{ f32, 3e-6 }, .{ f64, 4e-15 } }) |case| for (0..4097) |step| {
        const fractional = @as(f64, @floatFromInt(step)) / 4096 - 0.5;
        const turns = splat(simd.Vector(case[0]), @floatCast(fractional + 7));
        try std.testing.expectApproxEqAbs(@cos(2 * pi * fractional), cosTurns(turns)[0], case[1]);
        try std.testing.expectApproxEqAbs(@sin(2 * pi * fractional), sinTurns(turns)[0], case[1]);
    };
}
