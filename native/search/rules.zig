//! What the user allows a formula to contain, and what a formula costs.
const std = @import("std");
const program = @import("../expression/program.zig");
const Op = program.Op;
const Token = program.Token;

pub const Operators = packed struct(u32) {
    add: bool,
    sub: bool,
    mul: bool,
    div: bool,
    pow: bool,
    sqrt: bool,
    square: bool,
    cube: bool,
    abs: bool,
    exp: bool,
    log: bool,
    sin: bool,
    cos: bool,
    tanh: bool,
    asin: bool,
    acos: bool,
    atan: bool,
    _: u15 = 0,

    pub fn allow(operators: Operators, token: Token) bool {
        return switch (token.op) {
            .constant, .variable, .scale, .shift, .neg, _ => true,
            // Coefficients have signs, so a sum and a difference are one thing.
            .add, .sub => operators.add or operators.sub,
            .power => operators.allowExponent(token.value),
            inline else => |op| @field(operators, @tagName(op)),
        };
    }

    fn allowExponent(operators: Operators, exponent: f64) bool {
        // A higher power is a step function in disguise.
        if (operators.pow) return @abs(exponent) <= 50;
        if (!program.isPlainExponent(exponent) or (exponent < 0 and !operators.div)) return false;
        if (@floor(exponent) != exponent and !operators.sqrt) return false;
        const degree = @abs(exponent);
        return degree <= 1 or operators.mul or (degree == 2 and operators.square) or (degree == 3 and operators.cube);
    }

    pub fn allowAll(operators: Operators, tokens: []const Token) bool {
        for (tokens) |token| if (!operators.allow(token)) return false;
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
        .power => token.value != 2 and token.value != 3 and token.value != 0.5,
        else => false,
    });
    return sum;
}

/// A hash of everything but the tunable numbers' magnitudes.
pub fn structure(tokens: []const Token) u64 {
    var hash: u64 = 0;
    for (tokens) |token| {
        const value: u64 = if (token.isTunable()) @intFromBool(token.value < 0) else @bitCast(token.value);
        hash = std.hash.int(hash +% @backingInt(token.op) +% (@as(u64, token.index) << 8) +% std.math.rotl(u64, value, 40));
    }
    return hash;
}
