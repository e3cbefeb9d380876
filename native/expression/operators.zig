//! What each token computes, on one batch of rows. No operator is protected.
const std = @import("std");
const simd = @import("../math/simd.zig");
const elementary = @import("../math/elementary.zig");
const program = @import("program.zig");

pub const batch_rows = 64;

pub fn Batch(comptime T: type) type {
    return [batch_rows / simd.lanes(T)]simd.Vector(T);
}

/// `out = token(a, b)`. `out` may be `a`; operands that the token lacks are not read.
pub inline fn apply(comptime T: type, token: program.Token, out: *Batch(T), a: *const Batch(T), b: *const Batch(T)) void {
    const value: simd.Vector(T) = @splat(@floatCast(token.value));
    switch (token.op) {
        .power => power(T, token.value, out, a),
        .pow => raise(T, out, a, b),
        inline .exp, .log, .sin, .cos, .tanh, .asin, .acos, .atan => |op| map(T, op, out, a),
        inline .constant, .add, .sub, .mul, .div, .scale, .shift, .neg, .abs => |op| inline for (out, a, b) |*result, *x, *y| {
            result.* = switch (op) {
                .constant => value,
                .add => x.* + y.*,
                .sub => x.* - y.*,
                .mul => x.* * y.*,
                .div => x.* / y.*,
                .scale => x.* * value,
                .shift => x.* + value,
                .neg => -x.*,
                .abs => @abs(x.*),
                else => comptime unreachable,
            };
        },
        .variable, _ => unreachable,
    }
}

/// Four registers at a time, so that the functions' long chains of dependent steps overlap.
fn Groups(comptime T: type) type {
    return [batch_rows / (4 * simd.lanes(T))]@Vector(4 * simd.lanes(T), T);
}

inline fn grouped(comptime T: type, batch: *const Batch(T)) *align(@alignOf(Batch(T))) Groups(T) {
    return @ptrCast(@constCast(batch));
}

pub noinline fn map(comptime T: type, comptime op: program.Op, out: *Batch(T), a: *const Batch(T)) void {
    @setEvalBranchQuota(100_000);
    for (grouped(T, out), grouped(T, a)) |*result, *x| result.* = @field(elementary, @tagName(op))(x.*);
}

noinline fn raise(comptime T: type, out: *Batch(T), a: *const Batch(T), b: *const Batch(T)) void {
    for (grouped(T, out), grouped(T, a), grouped(T, b)) |*result, *x, *y| result.* = elementary.pow(x.*, y.*);
}

fn power(comptime T: type, exponent: f64, out: *Batch(T), a: *const Batch(T)) void {
    const one: simd.Vector(T) = @splat(1);
    if (exponent == 2) {
        inline for (out, a) |*result, x| result.* = x * x;
    } else if (exponent == 0.5) {
        inline for (out, a) |*result, x| result.* = @sqrt(x);
    } else if (program.isPlainExponent(exponent)) {
        const halves: u32 = @intFromFloat(@abs(2 * exponent));
        for (out, a) |*result, x| {
            var product = if (halves % 2 == 1) @sqrt(x) else one;
            for (0..halves / 2) |_| product *= x;
            result.* = if (exponent < 0) one / product else product;
        }
    } else {
        raise(T, out, a, &@splat(@splat(@floatCast(exponent))));
    }
}

/// `op(x)` for one number, by the same arithmetic as for a batch.
pub fn scalar(token: program.Token, x: f64, y: f64) f64 {
    var batch: Batch(f64) = @splat(@splat(x));
    apply(f64, token, &batch, &batch, &@splat(@splat(y)));
    return batch[0][0];
}

test "special values follow IEEE" {
    const inf = std.math.inf(f64);
    const cases = [_]struct { program.Op, f64, f64, f64 }{
        .{ .log, 0, 0, -inf },                 .{ .log, inf, 0, inf }, .{ .exp, 1000, 0, inf }, .{ .exp, -inf, 0, 0 },
        .{ .tanh, -inf, 0, -1 },               .{ .pow, -2, 1, -2 },   .{ .pow, 0, 0, 1 },      .{ .pow, 0, -1.5, inf },
        .{ .atan, inf, 0, std.math.pi / 2.0 },
    };
    for (cases) |case| try std.testing.expectEqual(case[3], scalar(.{ .op = case[0] }, case[1], case[2]));
    for ([_]program.Op{ .log, .asin, .acos, .pow }) |op| try std.testing.expect(std.math.isNan(scalar(.{ .op = op }, -2, 0.5)));
}
