//! Runs a token's row of the operator table on one batch of rows: forwards, for slopes, and backwards.
const std = @import("std");
const simd = @import("../math/simd.zig");
const operators = @import("../operators/operators.zig");
const table = @import("../operators/table.zig");
const program = @import("program.zig");
const Group = @import("../operators/row.zig").Group;
const Point = @import("../operators/row.zig").Point;
const Op = operators.Op;
const Token = program.Token;

pub const batch_rows = 64;

pub fn Batch(comptime T: type) type {
    return [batch_rows / simd.lanes(T)]simd.Vector(T);
}

fn Groups(comptime T: type) type {
    return [batch_rows / @typeInfo(Group(T)).vector.len]Group(T);
}

inline fn grouped(comptime T: type, batch: *const Batch(T)) *align(@alignOf(Batch(T))) Groups(T) {
    return @ptrCast(@constCast(batch));
}

/// `out = token(a, b)`. `out` may be `a`; operands that the token lacks are not read.
pub inline fn apply(comptime T: type, token: Token, out: *Batch(T), a: *const Batch(T), b: *const Batch(T)) void {
    @setEvalBranchQuota(100_000);
    const number: simd.Vector(T) = @splat(@floatCast(token.value));
    switch (token.op) {
        // A variable's values are a column, which callers point to.
        .variable, _ => unreachable,
        .power => power(T, token.value, out, a),
        inline else => |op| if (comptime operators.row(op).is_cheap) {
            inline for (out, a, b) |*result, *x, *y| result.* = valueOf(op, x, y, number);
        } else map(T, op, out, a, b),
    }
}

inline fn valueOf(comptime op: Op, a: anytype, b: anytype, number: anytype) @TypeOf(a.*) {
    const row = comptime operators.row(op);
    return switch (row.arity) {
        0 => row.math.value(number),
        1 => if (row.holds_number) row.math.value(a.*, number) else row.math.value(a.*),
        else => row.math.value(a.*, b.*),
    };
}

noinline fn map(comptime T: type, comptime op: Op, out: *Batch(T), a: *const Batch(T), b: *const Batch(T)) void {
    @setEvalBranchQuota(100_000);
    for (grouped(T, out), grouped(T, a), grouped(T, b)) |*result, *x, *y| result.* = valueOf(op, x, y, {});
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
        map(T, .pow, out, a, &@splat(@splat(@floatCast(exponent))));
    }
}

/// `token(x, y)` for one number, by the same arithmetic as for a batch.
pub fn scalar(token: Token, x: f64, y: f64) f64 {
    var batch: Batch(f64) = @splat(@splat(x));
    apply(f64, token, &batch, &batch, &@splat(@splat(y)));
    return batch[0][0];
}

/// A token as one of its operands sees it.
pub const Edge = struct {
    token: Token,
    operand: *const Batch(f64),
    /// The other operand. It is not read if there is none.
    sibling: *const Batch(f64),

    inline fn point(edge: Edge, comptime op: Op, group: usize, y: Group(f64)) Point {
        const is_binary = comptime operators.row(op).arity == 2;
        const other: Group(f64) = if (is_binary) grouped(f64, edge.sibling)[group] else @splat(edge.token.value);
        return .{ .x = grouped(f64, edge.operand)[group], .other = other, .y = y };
    }

    /// The chain rule: `out` is `above` times the slope, by the operand, of the token's `results`.
    pub inline fn chain(
        edge: Edge,
        comptime is_second: bool,
        results: *const Batch(f64),
        above: *const Batch(f64),
        out: *Batch(f64),
    ) void {
        @setEvalBranchQuota(1_000_000);
        switch (edge.token.op) {
            _ => unreachable,
            inline else => |op| {
                if (comptime !hasOperand(op, is_second)) unreachable;
                for (grouped(f64, out), grouped(f64, above), grouped(f64, results), 0..) |*product, *factor, *y, g| {
                    product.* = factor.* * operators.Calculus(op, is_second).slope(edge.point(op, g, y.*));
                }
            },
        }
    }

    /// Turns `values` of the token into those of the operand, and multiplies `factors` by the slope there.
    /// Where an inverse has two branches, it takes the one on which the operand is now.
    pub fn undo(edge: Edge, comptime is_second: bool, values: *Batch(f64), factors: *Batch(f64)) error{NoInverse}!void {
        @setEvalBranchQuota(1_000_000);
        switch (edge.token.op) {
            _ => unreachable,
            .power => edge.undoPower(values, factors),
            inline else => |op| {
                if (comptime !hasOperand(op, is_second)) unreachable;
                const Calculus = operators.Calculus(op, is_second);
                if (!@hasDecl(Calculus, "inverse")) return error.NoInverse;
                const slope = if (@hasDecl(Calculus, "slopeAtInverse")) Calculus.slopeAtInverse else Calculus.slope;
                for (grouped(f64, values), grouped(f64, factors), 0..) |*value, *factor, g| {
                    var at = edge.point(op, g, value.*);
                    at.x = Calculus.inverse(at);
                    value.* = at.x;
                    factor.* *= slope(at);
                }
            },
        }
    }

    /// The slope is right in magnitude only.
    fn undoPower(edge: Edge, values: *Batch(f64), factors: *Batch(f64)) void {
        const V = simd.Vector(f64);
        const exponent = edge.token.value;
        const is_odd = @mod(exponent, 2) == 1;
        var roots = values.*;
        if (is_odd) for (&roots) |*root| {
            root.* = @abs(root.*);
        };
        power(f64, 1 / exponent, &roots, &roots);
        for (values, factors, roots, edge.operand) |*value, *factor, root, now| {
            factor.* *= simd.splat(V, exponent) * value.* / root;
            value.* = simd.select((if (is_odd) value.* else now) < simd.splat(V, 0), -root, root);
        }
    }
};

fn hasOperand(comptime op: Op, comptime is_second: bool) bool {
    return operators.row(op).arity > @intFromBool(is_second);
}

/// The derivative of a power by its exponent, times `above`.
pub fn chainExponent(
    base: *const Batch(f64),
    results: *const Batch(f64),
    above: *const Batch(f64),
    out: *Batch(f64),
) void {
    @setEvalBranchQuota(100_000);
    const bases = grouped(f64, base);
    for (grouped(f64, out), bases, grouped(f64, above), grouped(f64, results)) |*product, *x, *factor, *y| {
        product.* = table.logMagnitude(x.*) * (factor.* * y.*);
    }
}

test "special values follow IEEE" {
    const inf = std.math.inf(f64);
    const cases = [_]struct { Op, f64, f64, f64 }{
        .{ .log, 0, 0, -inf },
        .{ .log, inf, 0, inf },
        .{ .exp, 1000, 0, inf },
        .{ .exp, -inf, 0, 0 },
        .{ .tanh, -inf, 0, -1 },
        .{ .pow, -2, 1, -2 },
        .{ .pow, 0, 0, 1 },
        .{ .pow, 0, -1.5, inf },
        .{ .atan, inf, 0, std.math.pi / 2.0 },
    };
    for (cases) |case| try std.testing.expectEqual(case[3], scalar(.{ .op = case[0] }, case[1], case[2]));
    for ([_]Op{ .log, .asin, .acos, .pow }) |op| {
        try std.testing.expect(std.math.isNan(scalar(.{ .op = op }, -2, 0.5)));
    }
}
