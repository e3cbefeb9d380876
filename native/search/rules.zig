//! What the user allows a formula to contain, and what a formula costs.
const std = @import("std");
const operators = @import("../operators/operators.zig");
const program = @import("../expression/program.zig");
const Token = program.Token;

/// One bit for each of `operators.choices`.
pub const Operators = packed struct(u64) {
    bits: u64,

    /// Those that a search has by default.
    pub const usual: Operators = without_unusual: {
        var bits: u64 = std.math.maxInt(u64);
        for (operators.rows) |row| if (!row.is_usual) {
            bits ^= bit(row.text());
        };
        break :without_unusual .{ .bits = bits };
    };

    fn bit(comptime name: []const u8) u64 {
        @setEvalBranchQuota(100_000);
        for (operators.choices, 0..) |choice, i| if (std.mem.eql(u8, choice, name)) return 1 << i;
        @compileError("no such operator: " ++ name);
    }

    fn has(allowed: Operators, comptime name: []const u8) bool {
        return allowed.bits & (comptime bit(name)) != 0;
    }

    pub fn allow(allowed: Operators, token: Token) bool {
        return switch (token.op) {
            _ => unreachable,
            // Coefficients have signs, so a sum and a difference are one thing.
            .add, .sub => allowed.has("+") or allowed.has("-"),
            .power => allowed.allowExponent(token.value),
            inline else => |op| {
                const row = comptime operators.row(op);
                return row.kind == .notation or allowed.has(row.text());
            },
        };
    }

    fn allowExponent(allowed: Operators, exponent: f64) bool {
        // A higher power is a step function in disguise.
        if (allowed.has("pow")) return @abs(exponent) <= 50;
        if (!program.isPlainExponent(exponent) or (exponent < 0 and !allowed.has("/"))) return false;
        if (@floor(exponent) != exponent and !allowed.has("sqrt")) return false;
        const degree = @abs(exponent);
        if (degree <= 1 or allowed.has("*")) return true;
        return (degree == 2 and allowed.has("square")) or (degree == 3 and allowed.has("cube"));
    }

    pub fn allowAll(allowed: Operators, tokens: []const Token) bool {
        for (tokens) |token| if (!allowed.allow(token)) return false;
        return true;
    }
};

/// The parts of the search that can be switched off, to measure what each is worth.
pub const Techniques = packed struct(u32) {
    cube_operators: bool,
    tree_search: bool,
    edits: bool,
    regrowth: bool,
    relaxation: bool,
    tidying: bool,
    niches: bool,
    parts: bool,
    _: u24 = 0,
};

/// The nats that one unit of cost adds to a formula's description.
pub const nats_per_cost = 2.3;

/// The length of a formula's description, in units of one variable. Real numbers are dear.
pub fn cost(tokens: []const Token) usize {
    var sum: usize = 0;
    for (tokens) |token| sum += switch (token.op) {
        .neg => 0,
        .variable, .add, .sub, .mul, .div => 1,
        .constant => 2,
        .scale, .shift => if (@abs(token.value) == 1) 2 else 3,
        .power => if (token.isTunable()) 5 else if (@abs(token.value) <= 2 and @abs(token.value) != 1.5) 1 else 2,
        else => 2,
    };
    return sum;
}

/// The number of operators, variables and constants. A square, cube or root is one operator.
pub fn size(tokens: []const Token) usize {
    var sum = tokens.len;
    for (tokens) |token| sum += @intFromBool(switch (token.op) {
        .scale, .shift => true,
        .power => !hasShorthand(token.value),
        else => false,
    });
    return sum;
}

fn hasShorthand(exponent: f64) bool {
    for (comptime operators.row(.power).shorthands) |shorthand| if (shorthand.value == exponent) return true;
    return false;
}

/// A hash of everything but the tunable numbers' magnitudes.
pub fn structure(tokens: []const Token) u64 {
    var hash: u64 = 0;
    for (tokens) |token| {
        const value: u64 = if (token.isTunable()) @intFromBool(token.value < 0) else @bitCast(token.value);
        const column = @as(u64, token.index) << 8;
        hash = std.hash.int(hash +% @backingInt(token.op) +% column +% std.math.rotl(u64, value, 40));
    }
    return hash;
}
