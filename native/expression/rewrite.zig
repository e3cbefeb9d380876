//! Puts a program in normal form.
const std = @import("std");
const algebra = @import("algebra.zig");
const emit = @import("emit.zig");
const factorize = @import("factorize.zig").factorize;
const Program = @import("program.zig").Program;

/// What becomes of brackets. `cleared` also takes divisors out of them, where they may then cancel.
pub const Arrangement = enum { kept, expanded, factorized, cleared };

/// `positive` tells which columns are so on every row. After an error, `formula` is not to be used.
pub fn rewrite(
    arena: std.mem.Allocator,
    formula: *Program,
    positive: []const bool,
    arrangement: Arrangement,
) algebra.Error!void {
    const rules: algebra.Algebra = .{
        .arena = arena,
        .positive = positive,
        .expands = arrangement == .expanded or arrangement == .cleared,
        .clears = arrangement == .cleared,
    };
    var sum = try rules.read(formula.tokens());
    if (arrangement == .factorized or arrangement == .cleared) sum = try factorize(rules, sum);
    formula.len = 0;
    try emit.sum(formula, sum);
}
