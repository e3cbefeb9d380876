//! What every operator of the search works with.
const std = @import("std");
const algebra = @import("../expression/algebra.zig");
const emit = @import("../expression/emit.zig");
const factorize = @import("../expression/factorize.zig").factorize;
const program = @import("../expression/program.zig");
const rules = @import("rules.zig");
const Dice = @import("dice.zig").Dice;
const Fitter = @import("fitter.zig").Fitter;
const Part = @import("parts.zig").Part;
const Rows = @import("rows.zig").Rows;
const Profile = @import("rows.zig").Profile;

/// An operator fails when its result would not fit, or when it does not apply to its parent.
pub const Error = algebra.Error || error{NotApplicable};

pub const Arrangement = enum { kept, expanded, factorized };

pub const Workshop = struct {
    dice: Dice,
    fitter: Fitter,
    operators: rules.Operators,
    /// The few rows on which candidates compete.
    probe: Rows,
    /// Which columns are positive on all rows, not only on the probe.
    positive: []const bool,
    /// The columns that vary, each repeated in proportion to how promising it is.
    variables: []const u32,
    parts: []const Part,
    scratch: [1 << 17]u8,

    pub fn variable(shop: *Workshop) u32 {
        return shop.dice.pick(u32, shop.variables);
    }

    /// One of the allowed functions.
    pub fn function(shop: *Workshop) Error!program.Op {
        for (0..8) |_| {
            const op = shop.dice.weighted(program.Op, &.{
                .{ .sin, 10 }, .{ .cos, 10 }, .{ .exp, 10 }, .{ .log, 7 }, .{ .tanh, 4 },
                .{ .atan, 2 }, .{ .asin, 1 }, .{ .acos, 1 }, .{ .abs, 2 },
            });
            if (shop.operators.allow(.{ .op = op })) return op;
        }
        return error.NotApplicable;
    }

    /// The profile of the subexpression that ends at `end`.
    pub fn profile(shop: *Workshop, tokens: []const program.Token, end: usize) Profile {
        return .of(shop.fitter.tape.forward(tokens[program.start(tokens, end) .. end + 1], shop.probe.columns(0)));
    }

    /// Rewrites `formula` in normal form.
    pub fn normalize(shop: *Workshop, formula: *program.Program, arrangement: Arrangement) Error!void {
        var arena = std.heap.FixedBufferAllocator.init(&shop.scratch);
        const rewriter: algebra.Algebra = .{ .arena = arena.allocator(), .positive = shop.positive, .expands = arrangement == .expanded };
        var sum = try rewriter.read(formula.tokens());
        if (arrangement == .factorized) sum = try factorize(rewriter, sum);
        formula.len = 0;
        try emit.sum(formula, sum);
    }
};

/// Gives each top-level term under `end` a scale of its own to fit.
pub fn openScales(formula: *program.Program, end: usize) Error!void {
    switch (formula.buffer[end].op) {
        .scale, .constant => {},
        .shift, .neg => try openScales(formula, end - 1),
        .add, .sub => {
            const left = program.start(formula.tokens(), end - 1) - 1;
            try openScales(formula, end - 1);
            try openScales(formula, left);
        },
        else => try formula.insertAfter(end, &.{.{ .op = .scale, .value = 1 }}),
    }
}
