//! What breeding an offspring draws on: random numbers, the probe rows, what is allowed, and scratch space.
const std = @import("std");
const lottery = @import("../operators/operators.zig").lottery;
const algebra = @import("../expression/algebra.zig");
const rewriting = @import("../expression/rewrite.zig");
const program = @import("../expression/program.zig");
const rules = @import("rules.zig");
const Random = @import("random.zig").Random;
const Fitter = @import("tuning/fitter.zig").Fitter;
const Part = @import("variation/parts.zig").Part;
const Rows = @import("rows.zig").Rows;
const Profile = @import("rows.zig").Profile;

/// An operator fails when its result would not fit, or when it does not apply to its parent.
pub const Error = algebra.Error || error{NotApplicable};

pub const Arrangement = rewriting.Arrangement;

pub const BreedingContext = struct {
    random: Random,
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

    pub fn variable(context: *BreedingContext) u32 {
        return context.random.pick(u32, context.variables);
    }

    /// One of the allowed functions.
    pub fn function(context: *BreedingContext) Error!program.Op {
        var total: usize = 0;
        inline for (comptime lottery("draws")) |entry| total += context.chances(entry);
        var ticket = context.random.below(total);
        inline for (comptime lottery("draws")) |entry| {
            if (ticket < context.chances(entry)) return entry[0];
            ticket -= context.chances(entry);
        }
        return error.NotApplicable;
    }

    inline fn chances(context: *BreedingContext, entry: struct { program.Op, usize }) usize {
        return if (context.operators.allow(.{ .op = entry[0] })) entry[1] else 0;
    }

    /// The profile of the subexpression that ends at `end`.
    pub fn profile(context: *BreedingContext, tokens: []const program.Token, end: usize) Profile {
        const subexpression = tokens[program.start(tokens, end) .. end + 1];
        return .of(context.fitter.tape.forward(subexpression, context.probe.columns(0)));
    }

    /// Rewrites `formula` in normal form.
    pub fn normalize(context: *BreedingContext, formula: *program.Program, arrangement: Arrangement) Error!void {
        var arena = std.heap.FixedBufferAllocator.init(&context.scratch);
        try rewriting.rewrite(arena.allocator(), formula, context.positive, arrangement);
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
