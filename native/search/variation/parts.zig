//! Pieces of the formulas found so far, for new expressions to build on. Laws often repeat
//! a subexpression, and approximations usually hold it long before the law is found.
const std = @import("std");
const program = @import("../../expression/program.zig");
const rules = @import("../rules.zig");

pub const Part = []const program.Token;

const max_cost = 10;

/// Copies of the small subexpressions, once for each time that they occur.
pub fn collect(arena: std.mem.Allocator, formulas: program.List) ![]const Part {
    var parts: std.ArrayList(Part) = .empty;
    for (0..formulas.count) |i| {
        const tokens = try arena.dupe(program.Token, formulas.get(i));
        for (tokens, 0..) |token, end| {
            // A multiple of a part adds nothing to it.
            if (token.op == .scale or token.op == .neg) continue;
            const part = tokens[program.start(tokens, end) .. end + 1];
            if (part.len >= 3 and rules.cost(part) <= max_cost) try parts.append(arena, part);
        }
    }
    return parts.items;
}

test "parts are the subexpressions of three tokens or more, without their scales" {
    // sin(2 x0 x1) + x0
    var tokens = [_]program.Token{
        .{ .op = .variable },          .{ .op = .variable, .index = 1 }, .{ .op = .mul },
        .{ .op = .scale, .value = 2 }, .{ .op = .sin },                  .{ .op = .variable },
        .{ .op = .add },
    };
    var ends = [_]usize{tokens.len};
    var arena = std.heap.ArenaAllocator.init(std.testing.allocator);
    defer arena.deinit();
    const formulas: program.List = .{ .tokens = &tokens, .ends = &ends, .count = 1, .capacity = tokens.len };
    const parts = try collect(arena.allocator(), formulas);
    try std.testing.expectEqualDeep(&[_]Part{ tokens[0..3], tokens[0..5], tokens[0..7] }, parts);
}
