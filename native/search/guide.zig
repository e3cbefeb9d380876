//! The libraries and the pursuit that closed-form fits work with.
const std = @import("std");
const libraries = @import("library.zig");
const program = @import("../expression/program.zig");
const pursuits = @import("pursuit.zig");
const workshop = @import("workshop.zig");
const Library = libraries.Library;
const Workshop = workshop.Workshop;

/// With more columns than this, a power law over a random few of them is fitted instead.
pub const max_power_law = 10;

pub const Guide = struct {
    terms: Library,
    factors: Library,
    pursuit: pursuits.Pursuit,

    /// One of the entries that would best join the pursuit, from the first `reach` share of the library.
    pub fn suggest(guide: *Guide, shop: *Workshop, library: Library, multiplier: *libraries.Column, reach: f64) ?pursuits.Match {
        if (library.count == 0) return null;
        var best: [4]pursuits.Match = undefined;
        const count: f64 = @floatFromInt(library.count);
        guide.pursuit.rank(library, @intFromFloat(64 + count * reach), multiplier, &best);
        const runner_up = shop.dice.pick(pursuits.Match, &best);
        const match = if (runner_up.remainder < 2 * best[0].remainder and shop.dice.chance(0.6)) runner_up else best[0];
        return if (match.remainder < 2) match else null;
    }

    /// Adds an expression to the pursuit, in the form that `library` holds its entries.
    pub fn include(guide: *Guide, shop: *Workshop, library: Library, tokens: []const program.Token, multiplier: *libraries.Column) void {
        var column: libraries.Column = undefined;
        library.evaluate(shop, tokens, &column);
        guide.pursuit.add(&column, multiplier);
    }
};

/// Distinct columns for a power law, each as a one-token program.
pub fn powerLawVariables(shop: *Workshop, out: *[max_power_law]program.Token) []const program.Token {
    var count: usize = 0;
    const is_narrow = shop.probe.dimension <= max_power_law;
    for (0..if (is_narrow) shop.variables.len else max_power_law) |i| {
        const index = if (is_narrow) shop.variables[i] else shop.variable();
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
pub fn multiplyByPower(shop: *Workshop, out: *program.Program, base: []const program.Token, exponent: f64) workshop.Error!void {
    const sign = shop.profile(base, base.len - 1).sign();
    try out.append(base);
    if (sign < 0) try out.push(.neg);
    try out.pushValue(.power, if (sign == 0) @round(exponent) else exponent);
    try out.push(.mul);
}
