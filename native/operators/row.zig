//! What a row of `table.zig` can say about an operator. Every default is safe: it claims nothing.
const std = @import("std");
const simd = @import("../math/simd.zig");
const inf = std.math.inf(f64);

pub const Row = struct {
    /// The token's name in Zig, in Python and in saved files. A function is also written this way.
    name: [:0]const u8,
    kind: Kind = .function,
    /// The operands that it takes from the stack.
    arity: u2 = 1,
    /// Whether the token's own number is one more operand, the last.
    holds_number: bool = false,
    /// A namespace of:
    /// - `value(operands...)`, on any vector of floats;
    /// - `slope(Point)`, the derivative by the first operand;
    /// - `inverse(Point)`, if there is one: the operand that gives `y`, on the branch where `x` lies;
    /// - `slopeAtInverse(Point)`, if `y` gives it more accurately than `slope` at that operand does;
    /// - `second`, with two operands: a namespace of the last three, for the second.
    math: type,
    /// A single instruction, which a call would cost more than.
    is_cheap: bool = false,

    parity: enum { even, odd, neither } = .neither,
    /// Where the first operand gives a number; the ends may give an infinite one.
    domain: Interval = .{},
    /// What holds every result. The algebra takes a result that cannot be negative to be positive.
    range: Interval = .{},
    /// How the result moves as the operand rises. A valley falls until zero; a wave has the period 2π.
    trend: enum { rising, falling, valley, wave, unknown } = .unknown,
    /// Scaling the operand only scales or shifts the result, so the search does not try it.
    is_scale_free: bool = false,

    /// Whether a search has it by default.
    is_usual: bool = true,
    /// Which of a caller's own functions it stands for.
    own_slot: ?usize = null,
    /// How often the search draws it, when it wants any function of one operand.
    draws: Draws = .{},
    /// How often a closed-form fit is made through its inverse.
    wraps: Draws = .{},
    /// How to make it nearly the identity near zero: `stand_in(x + before) + after`.
    bend: struct { before: f64 = 0, after: f64 = 0, stand_in: ?[]const u8 = null } = .{},

    /// What users call it, if that is not `name`. Only for infix operators.
    symbol: ?[]const u8 = null,
    /// Python for a callable, given `np` and `scipy.special`. By default, NumPy's function of the same name.
    numpy: ?[]const u8 = null,
    /// What `sympify` makes a callable of, such as `Lambda(x, log(1 + x))`. By default, `name`.
    sympy: ?[]const u8 = null,
    /// Other spellings that users may give.
    aliases: []const []const u8 = &.{},
    /// Values of the token's number that have names of their own, and can be allowed one by one.
    shorthands: []const Shorthand = &.{},

    pub fn text(comptime row: Row) []const u8 {
        return row.symbol orelse row.name;
    }
};

pub const Kind = enum {
    /// Written as a call. The algebra needs to know nothing but its row.
    function,
    /// Written between its operands. The algebra has rules for it.
    infix,
    /// Numbers, variables and signs, which no user can forbid. The algebra has rules for it.
    notation,
};

/// Closed at both ends.
pub const Interval = struct {
    low: f64 = -inf,
    high: f64 = inf,

    pub fn contains(interval: Interval, x: f64) bool {
        return interval.low <= x and x <= interval.high;
    }
};

pub const Draws = struct {
    weight: usize = 0,
    /// Its place in the lottery, which seeded results depend on. Rows without one follow in table order.
    place: usize = std.math.maxInt(usize),
};

pub const Shorthand = struct { name: []const u8, value: f64 };

/// Four registers, so that a function's long chains of dependent steps overlap.
pub fn Group(comptime T: type) type {
    return @Vector(4 * simd.lanes(T), T);
}

/// Where a slope or an inverse is wanted.
pub const Point = struct {
    /// The operand in question.
    x: Group(f64),
    /// The other operand, or the token's number.
    other: Group(f64),
    /// The result.
    y: Group(f64),
};
