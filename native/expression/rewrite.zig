//! Puts a program in normal form.
const std = @import("std");
const algebra = @import("algebra.zig");
const emit = @import("emit.zig");
const factorize = @import("factorize.zig").factorize;
const Program = @import("program.zig").Program;

/// What becomes of brackets.
pub const Arrangement = enum { kept, expanded, factorized };

/// `positive` tells which columns are so on every row. After an error, `formula` is not to be used.
pub fn rewrite(
    arena: std.mem.Allocator,
    formula: *Program,
    positive: []const bool,
    arrangement: Arrangement,
) algebra.Error!void {
    const rules: algebra.Algebra = .{ .arena = arena, .positive = positive, .expands = arrangement == .expanded };
    var sum = try rules.read(formula.tokens());
    if (arrangement == .factorized) sum = try factorize(rules, sum);
    formula.len = 0;
    try emit.sum(formula, sum);
}
