//! What a subexpression would have to equal for its formula to fit the data exactly.
const std = @import("std");
const program = @import("../../expression/program.zig");
const breeding = @import("../breeding_context.zig");
const flat = @import("../rows.zig").flat;
const Batch = @import("../../expression/tape.zig").Batch;
const Column = @import("dictionary.zig").Column;
const Edge = @import("../../expression/batch.zig").Edge;

pub const Desire = struct {
    values: Column,
    /// What an error in `values` costs in weighted error of the whole formula. Its sign means nothing.
    factors: Column,
    batches: usize,

    pub fn at(
        desire: *Desire,
        context: *breeding.BreedingContext,
        tokens: []const program.Token,
        site: usize,
    ) breeding.Error!void {
        std.debug.assert(site < tokens.len);
        const tape = &context.fitter.tape;
        desire.batches = context.probe.targets.len;
        for (0..desire.batches) |b| {
            desire.values[b] = context.probe.targets[b];
            desire.factors[b] = context.probe.factors[b];
            _ = tape.forward(tokens, context.probe.columns(b));
            var node = tokens.len - 1;
            while (node != site) {
                const is_right = site > tape.lefts[node];
                const left: usize = tape.lefts[node];
                const child, const sibling = if (is_right) .{ node - 1, left } else .{ left, node - 1 };
                const edge: Edge = .{
                    .token = tokens[node],
                    .operand = tape.values[child],
                    .sibling = tape.values[sibling],
                };
                try undo(edge, is_right, &desire.values[b], &desire.factors[b]);
                node = child;
            }
        }
    }

    /// Becomes the desire of the operand of the unary `token`.
    pub fn through(desire: *Desire, token: program.Token) breeding.Error!void {
        std.debug.assert(token.arity() == 1);
        const positive: Batch = @splat(@splat(1));
        const edge: Edge = .{ .token = token, .operand = &positive, .sibling = &positive };
        for (0..desire.batches) |b| try undo(edge, false, &desire.values[b], &desire.factors[b]);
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

fn undo(edge: Edge, is_right: bool, values: *Batch, factors: *Batch) breeding.Error!void {
    const result = if (is_right) edge.undo(true, values, factors) else edge.undo(false, values, factors);
    return result catch error.NotApplicable;
}
