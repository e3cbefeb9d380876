//! Writes a normal form as a short program. Equal coefficients and exponents are written
//! once, so they stay equal when the program's numbers are tuned.
const std = @import("std");
const algebra = @import("algebra.zig");
const Program = @import("program.zig").Program;
const Error = Program.Error;

const max_parts = 64;
const Done = std.StaticBitSet(max_parts);

pub fn sum(out: *Program, expression: algebra.Sum) Error!void {
    const terms = expression.terms;
    if (terms.len > max_parts or !std.math.isFinite(expression.offset)) return error.TooLarge;
    if (terms.len == 0) return out.pushValue(.constant, expression.offset);
    var done: Done = .empty;
    var offset = expression.offset;
    // Positive terms lead, so that the others can be subtracted.
    for ([_]bool{ true, false }) |wants_positive| for (terms, 0..) |leader, i| {
        if (done.isSet(i) or (leader.coefficient > 0) != wants_positive) continue;
        if (!std.math.isFinite(leader.coefficient)) return error.TooLarge;
        const is_first = done.count() == 0;
        const magnitude = @abs(leader.coefficient);
        try product(out, leader.factors);
        done.set(i);
        for (terms, 0..) |term, j| if (!done.isSet(j) and magnitude != 1 and @abs(term.coefficient) == magnitude) {
            try product(out, term.factors);
            try out.push(if (term.coefficient == leader.coefficient) .add else .sub);
            done.set(j);
        };
        if (magnitude != 1 and @abs(offset) == magnitude) {
            try out.pushValue(.shift, offset / leader.coefficient);
            offset = 0;
        }
        if (magnitude != 1) try out.pushValue(.scale, if (is_first) leader.coefficient else magnitude);
        if (!is_first) try out.push(if (wants_positive) .add else .sub);
        if (is_first and leader.coefficient == -1) try out.push(.neg);
    };
    if (offset != 0) try out.pushValue(.shift, offset);
}

fn product(out: *Program, factors: []const algebra.Factor) Error!void {
    if (factors.len > max_parts) return error.TooLarge;
    var done: Done = .empty;
    for ([_]bool{ true, false }) |wants_positive| for (factors, 0..) |leader, i| {
        if (done.isSet(i) or (leader.exponent > 0) != wants_positive) continue;
        if (!std.math.isFinite(leader.exponent)) return error.TooLarge;
        const is_first = done.count() == 0;
        const magnitude = @abs(leader.exponent);
        try atom(out, leader.atom);
        done.set(i);
        const is_fractional = @floor(magnitude) != magnitude;
        for (factors, 0..) |factor, j| if (!done.isSet(j) and is_fractional and @abs(factor.exponent) == magnitude) {
            try atom(out, factor.atom);
            try out.push(if (factor.exponent == leader.exponent) .mul else .div);
            done.set(j);
        };
        const exponent = if (is_first) leader.exponent else magnitude;
        if (exponent != 1) try out.pushValue(.power, exponent);
        if (!is_first) try out.push(if (wants_positive) .mul else .div);
    };
}

fn atom(out: *Program, node: *const algebra.Atom) Error!void {
    if (node.op == .variable) return out.pushVariable(node.index);
    try sum(out, node.argument);
    if (node.hasSecond()) try sum(out, node.second);
    if (node.op != .add) try out.push(node.op);
}

test "the normal form cancels, merges and ties" {
    const Token = @import("program.zig").Token;
    const x: Token = .{ .op = .variable };
    const y: Token = .{ .op = .variable, .index = 1 };
    const triple: Token = .{ .op = .scale, .value = 3 };
    const cases = [_][2][]const Token{
        .{ &.{ x, y, .{ .op = .add }, y, .{ .op = .sub } }, &.{x} },
        .{
            &.{ x, y, .{ .op = .mul }, x, .{ .op = .mul }, y, .{ .op = .div } },
            &.{ x, .{ .op = .power, .value = 2 } },
        },
        .{ &.{ y, triple, x, triple, .{ .op = .add } }, &.{ x, y, .{ .op = .add }, triple } },
        .{ &.{ x, .{ .op = .exp }, .{ .op = .log }, .{ .op = .abs } }, &.{x} },
        .{
            &.{ y, .{ .op = .neg }, .{ .op = .shift, .value = std.math.pi / 2.0 }, .{ .op = .sin } },
            &.{ y, .{ .op = .cos } },
        },
        // `y` may be negative, so this is |y| and must stay.
        .{
            &.{ y, .{ .op = .power, .value = 2 }, .{ .op = .power, .value = 0.5 } },
            &.{ y, .{ .op = .power, .value = 2 }, .{ .op = .power, .value = 0.5 } },
        },
    };
    var arena = std.heap.ArenaAllocator.init(std.testing.allocator);
    defer arena.deinit();
    const rules: algebra.Algebra = .{ .arena = arena.allocator(), .positive = &.{ true, false } };
    for (cases) |case| {
        var out: Program = .{};
        try sum(&out, try rules.read(case[0]));
        try std.testing.expectEqualDeep(case[1], out.tokens());
    }
}
