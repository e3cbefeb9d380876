//! The dictionaries and the pursuit that closed-form fits work with.
const std = @import("std");
const dictionaries = @import("dictionary.zig");
const program = @import("../../expression/program.zig");
const pursuits = @import("pursuit.zig");
const breeding = @import("../breeding_context.zig");
const Dictionary = dictionaries.Dictionary;
const BreedingContext = breeding.BreedingContext;

/// With more columns than this, a power law over a random few of them is fitted instead.
pub const max_power_law = 10;

pub const SparseFitter = struct {
    terms: Dictionary,
    factors: Dictionary,
    pursuit: pursuits.Pursuit,

    /// One of the entries that would best join the pursuit, from the first `reach` share of the dictionary.
    pub fn suggest(
        sparse: *SparseFitter,
        context: *BreedingContext,
        dictionary: Dictionary,
        multiplier: *dictionaries.Column,
        reach: f64,
    ) ?pursuits.Match {
        if (dictionary.count == 0) return null;
        var best: [4]pursuits.Match = undefined;
        const count: f64 = @floatFromInt(dictionary.count);
        sparse.pursuit.rank(dictionary, @intFromFloat(64 + count * reach), multiplier, &best);
        const runner_up = context.random.pick(pursuits.Match, &best);
        const is_close = runner_up.remainder < 2 * best[0].remainder;
        const match = if (is_close and context.random.chance(0.6)) runner_up else best[0];
        return if (match.remainder < 2) match else null;
    }

    /// Adds an expression to the pursuit, in the form that `dictionary` holds its entries.
    pub fn include(
        sparse: *SparseFitter,
        context: *BreedingContext,
        dictionary: Dictionary,
        tokens: []const program.Token,
        multiplier: *dictionaries.Column,
    ) void {
        var column: dictionaries.Column = undefined;
        dictionary.evaluate(context, tokens, &column);
        sparse.pursuit.add(&column, multiplier);
    }
};

/// Distinct columns for a power law, each as a one-token program.
pub fn powerLawVariables(context: *BreedingContext, out: *[max_power_law]program.Token) []const program.Token {
    var count: usize = 0;
    const is_narrow = context.probe.dimension <= max_power_law;
    for (0..if (is_narrow) context.variables.len else max_power_law) |i| {
        const index = if (is_narrow) context.variables[i] else context.variable();
        for (out[0..count]) |token| {
            if (token.index == index) break;
        } else {
            out[count] = .{ .op = .variable, .index = index };
            count += 1;
        }
    }
    return out[0..count];
}

/// Multiplies the end of `out` by `base^exponent`. A base that changes sign gets a whole exponent.
pub fn multiplyByPower(
    context: *BreedingContext,
    out: *program.Program,
    base: []const program.Token,
    exponent: f64,
) breeding.Error!void {
    const sign = context.profile(base, base.len - 1).sign();
    try out.append(base);
    if (sign < 0) try out.push(.neg);
    try out.pushValue(.power, if (sign == 0) @round(exponent) else exponent);
    try out.push(.mul);
}
