//! Stack programs: an expression as its tokens in postfix order.
const std = @import("std");
const operators = @import("../operators/operators.zig");

pub const Op = operators.Op;

pub const Token = extern struct {
    op: Op,
    /// The column of a `variable`. On a token that holds a number, anything but 0 pins that number.
    index: u32 = 0,
    value: f64 = 0,

    /// A switch, which merges with the evaluator's own. `operators.get` would slow it by a fifth.
    pub inline fn arity(token: Token) u2 {
        return switch (token.op) {
            _ => 1,
            inline else => |op| comptime operators.row(op).arity,
        };
    }

    /// Whether fitting may move the value. A whole or half exponent is structure, and stays.
    pub fn isTunable(token: Token) bool {
        if (token.index != 0) return false;
        return if (token.op == .power) !isPlainExponent(token.value) else operators.get(token.op, "holds_number");
    }
};

/// Up to here, a whole or half power is computed by multiplying.
pub const max_plain_exponent = 16;

pub fn isPlainExponent(exponent: f64) bool {
    return @abs(exponent) <= max_plain_exponent and @floor(2 * exponent) == 2 * exponent;
}

/// The stack depth that `tokens` need, if they form exactly one expression over `columns`.
pub fn depth(tokens: []const Token, columns: usize) error{InvalidProgram}!usize {
    var height: usize = 0;
    var highest: usize = 0;
    for (tokens) |token| {
        if (!operators.isKnown(token.op)) return error.InvalidProgram;
        if (token.op == .variable and token.index >= columns) return error.InvalidProgram;
        if (height < token.arity()) return error.InvalidProgram;
        height = height + 1 - token.arity();
        highest = @max(highest, height);
    }
    return if (height == 1) highest else error.InvalidProgram;
}

/// Where the subexpression that ends at `end` begins.
pub fn start(tokens: []const Token, end: usize) usize {
    std.debug.assert(end < tokens.len);
    var position = end;
    var missing: usize = tokens[end].arity();
    while (missing > 0) {
        position -= 1;
        missing = missing + tokens[position].arity() - 1;
    }
    return position;
}

/// Several programs, end to end.
pub const List = extern struct {
    tokens: ?[*]Token,
    /// One past each program's last token.
    ends: ?[*]usize,
    count: usize,
    /// How many tokens the buffer holds.
    capacity: usize,
    /// How many more programs follow. Each defines one of the caller's own functions, of the variable 0.
    own_count: usize = 0,

    pub fn get(list: List, index: usize) []Token {
        std.debug.assert(index < list.count + list.own_count);
        return list.tokens.?[if (index == 0) 0 else list.ends.?[index - 1]..list.ends.?[index]];
    }

    /// The deepest stack that any of the programs needs, if all are valid.
    pub fn validate(list: List, columns: usize) error{InvalidProgram}!usize {
        if (list.own_count > operators.rows.len or list.count > 1 << 40) return error.InvalidProgram;
        if (list.count + list.own_count > 0 and (list.tokens == null or list.ends == null)) return error.InvalidProgram;
        var deepest: usize = 0;
        var previous: usize = 0;
        for (0..list.count + list.own_count) |index| {
            const end = list.ends.?[index];
            if (end <= previous or end > list.capacity) return error.InvalidProgram;
            const is_own = index >= list.count;
            deepest = @max(deepest, try depth(list.get(index), if (is_own) 1 else columns));
            if (is_own and end - previous > Program.capacity) return error.InvalidProgram;
            for (list.get(index)) |token| if (operators.get(token.op, "own_slot")) |slot| {
                if (is_own or slot >= list.own_count) return error.InvalidProgram;
            };
            previous = end;
        }
        return deepest;
    }
};

/// A program under construction, with room for whatever the search builds.
pub const Program = struct {
    pub const capacity = 128;
    pub const Error = error{TooLarge};

    len: usize = 0,
    buffer: [capacity]Token = undefined,

    pub fn tokens(program: *const Program) []const Token {
        return program.buffer[0..program.len];
    }

    pub fn set(program: *Program, source: []const Token) void {
        std.debug.assert(source.len <= capacity);
        @memcpy(program.buffer[0..source.len], source);
        program.len = source.len;
    }

    pub fn append(program: *Program, source: []const Token) Error!void {
        if (program.len + source.len > capacity) return error.TooLarge;
        @memcpy(program.buffer[program.len..][0..source.len], source);
        program.len += source.len;
    }

    pub fn push(program: *Program, op: Op) Error!void {
        return program.pushValue(op, 0);
    }

    pub fn pushValue(program: *Program, op: Op, value: f64) Error!void {
        return program.append(&.{.{ .op = op, .value = value }});
    }

    pub fn pushVariable(program: *Program, index: usize) Error!void {
        return program.append(&.{.{ .op = .variable, .index = @intCast(index) }});
    }

    /// Puts `source` in place of the tokens from `from` up to `to`.
    pub fn splice(program: *Program, from: usize, to: usize, source: []const Token) Error!void {
        std.debug.assert(from <= to and to <= program.len);
        const len = program.len + source.len - (to - from);
        if (len > capacity) return error.TooLarge;
        @memmove(program.buffer[from + source.len .. len], program.buffer[to..program.len]);
        @memcpy(program.buffer[from..][0..source.len], source);
        program.len = len;
    }

    /// Applies `source` to the subexpression that ends at `end`.
    pub fn insertAfter(program: *Program, end: usize, source: []const Token) Error!void {
        return program.splice(end + 1, end + 1, source);
    }

    pub fn replace(program: *Program, end: usize, source: []const Token) Error!void {
        return program.splice(start(program.tokens(), end), end + 1, source);
    }
};

test "depth accepts one whole expression and nothing else" {
    const x: Token = .{ .op = .variable };
    try std.testing.expectEqual(2, try depth(&.{ x, x, .{ .op = .add }, .{ .op = .sin } }, 1));
    const broken = [_][]const Token{
        &.{},
        &.{ x, x },
        &.{ x, .{ .op = .add } },
        &.{.{ .op = .variable, .index = 1 }},
        &.{ x, .{ .op = @fromBackingInt(operators.rows.len) } },
    };
    for (broken) |tokens| try std.testing.expectError(error.InvalidProgram, depth(tokens, 1));
}
