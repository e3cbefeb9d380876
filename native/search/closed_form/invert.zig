//! What a subexpression would have to equal for its formula to fit the data exactly.
const std = @import("std");
const simd = @import("../../math/simd.zig");
const elementary = @import("../../math/elementary.zig");
const operators = @import("../../expression/operators.zig");
const program = @import("../../expression/program.zig");
const breeding = @import("../breeding_context.zig");
const flat = @import("../rows.zig").flat;
const Batch = @import("../../expression/tape.zig").Batch;
const Column = @import("dictionary.zig").Column;
const V = simd.Vector(f64);

pub const Desire = struct {
    values: Column,
    /// What an error in `values` costs in weighted error of the whole formula.
    factors: Column,
    batches: usize,

    pub fn at(desire: *Desire, context: *breeding.BreedingContext, tokens: []const program.Token, site: usize) breeding.Error!void {
        const tape = &context.fitter.tape;
        desire.batches = context.probe.targets.len;
        for (0..desire.batches) |b| {
            desire.values[b] = context.probe.targets[b];
            desire.factors[b] = context.probe.factors[b];
            _ = tape.forward(tokens, context.probe.columns(b));
            var node = tokens.len - 1;
            while (node != site) {
                const is_right = site > tape.lefts[node];
                const child, const sibling = if (is_right) .{ node - 1, tape.lefts[node] } else .{ tape.lefts[node], node - 1 };
                try undo(tokens[node], is_right, tape.values[child], tape.values[sibling], &desire.values[b], &desire.factors[b]);
                node = child;
            }
        }
    }

    /// Becomes the desire of the operand of the unary `token`.
    pub fn through(desire: *Desire, token: program.Token) breeding.Error!void {
        const positive: Batch = @splat(@splat(1));
        for (0..desire.batches) |b| try undo(token, false, &positive, &positive, &desire.values[b], &desire.factors[b]);
    }

    /// Drops the rows that have no answer, and keeps any one row from deciding the fit.
    pub fn settle(desire: *Desire) breeding.Error!void {
        const values = flat(desire.values[0..desire.batches]);
        const factors = flat(desire.factors[0..desire.batches]);
        var lost: usize = 0;
        var sum: f64 = 0;
        for (values, factors) |*value, *factor| {
            if (!std.math.isFinite(value.* * factor.*)) value.*, factor.*, lost = .{ 0, 0, lost + 1 };
            sum += @sqrt(@abs(factor.*));
        }
        if (lost > values.len / 5 or !(sum > 0)) return error.NotApplicable;
        const typical = sum / @as(f64, @floatFromInt(values.len));
        for (factors) |*factor| factor.* = @min(@abs(factor.*) / (typical * typical), 30);
    }
};

/// Where an inverse has two branches, it takes the one on which the operand is now.
fn undo(token: program.Token, is_right: bool, operand: *const Batch, sibling: *const Batch, values: *Batch, factors: *Batch) breeding.Error!void {
    const one: V = @splat(1);
    const zero: V = @splat(0);
    const number: V = @splat(token.value);
    const outer = values.*;
    const is_odd = @mod(token.value, 2) == 1;
    switch (token.op) {
        .exp => operators.map(f64, .log, values, values),
        .log => operators.map(f64, .exp, values, values),
        .asin => operators.map(f64, .sin, values, values),
        .acos => operators.map(f64, .cos, values, values),
        .power => {
            if (is_odd) for (values) |*value| {
                value.* = @abs(value.*);
            };
            operators.apply(f64, .{ .op = .power, .value = 1 / token.value }, values, values, values);
        },
        .sin, .cos, .pow => return error.NotApplicable,
        else => {},
    }
    for (values, factors, outer, operand, sibling) |*value, *factor, t, now, other| {
        const inner, const slope = switch (token.op) {
            .add => .{ t - other, one },
            .sub => .{ if (is_right) other - t else t + other, one },
            .shift => .{ t - number, one },
            .neg => .{ -t, one },
            .scale => .{ t / number, number },
            .mul => .{ t / other, other },
            .div => if (is_right) .{ other / t, t * t / other } else .{ t * other, one / other },
            .abs => .{ simd.select(now < zero, -t, t), one },
            .power => .{ simd.select((if (is_odd) t else now) < zero, -value.*, value.*), number * t / value.* },
            .exp => .{ value.*, t },
            .log => .{ value.*, one / value.* },
            .asin, .acos => .{ value.*, one / @sqrt(one - value.* * value.*) },
            .tanh => .{ elementary.log((one + t) / (one - t)) / (one + one), one - t * t },
            .atan => .{ elementary.sin(t) / elementary.cos(t), elementary.cos(t) * elementary.cos(t) },
            else => unreachable,
        };
        value.* = inner;
        factor.* *= slope;
    }
}
