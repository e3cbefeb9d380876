//! Every operator, one row each; `row.zig` explains the fields. No operator is protected.
//!
//! A row's position is its code, which feeds the search's hashes, so new rows go after the others.
const std = @import("std");
const simd = @import("../math/simd.zig");
const elementary = @import("../math/elementary.zig");
const schema = @import("row.zig");
const Point = schema.Point;
const V = schema.Group(f64);

const pi = std.math.pi;
const zero: V = @splat(0);
const one: V = @splat(1);
const within_one: schema.Interval = .{ .low = -1, .high = 1 };

pub const rows = [_]schema.Row{
    .{
        .name = "constant",
        .kind = .notation,
        .arity = 0,
        .holds_number = true,
        .is_cheap = true,
        .math = struct {
            pub inline fn value(x: anytype) @TypeOf(x) {
                return x;
            }
        },
    },
    .{ .name = "variable", .kind = .notation, .arity = 0, .math = struct {} },
    .{
        .name = "add",
        .kind = .infix,
        .arity = 2,
        .is_cheap = true,
        .symbol = "+",
        .aliases = &.{"add"},
        .math = Sum,
    },
    .{
        .name = "sub",
        .kind = .infix,
        .arity = 2,
        .is_cheap = true,
        .symbol = "-",
        .aliases = &.{"sub"},
        .math = struct {
            pub inline fn value(a: anytype, b: @TypeOf(a)) @TypeOf(a) {
                return a - b;
            }
            pub inline fn slope(_: Point) V {
                return one;
            }
            pub inline fn inverse(at: Point) V {
                return at.y + at.other;
            }
            pub const second = struct {
                pub inline fn slope(_: Point) V {
                    return -one;
                }
                pub inline fn inverse(at: Point) V {
                    return at.other - at.y;
                }
            };
        },
    },
    .{
        .name = "mul",
        .kind = .infix,
        .arity = 2,
        .is_cheap = true,
        .symbol = "*",
        .aliases = &.{"mul"},
        .math = Product,
    },
    .{
        .name = "div",
        .kind = .infix,
        .arity = 2,
        .is_cheap = true,
        .symbol = "/",
        .aliases = &.{"div"},
        .math = struct {
            pub inline fn value(a: anytype, b: @TypeOf(a)) @TypeOf(a) {
                return a / b;
            }
            pub inline fn slope(at: Point) V {
                return one / at.other;
            }
            pub inline fn inverse(at: Point) V {
                return at.y * at.other;
            }
            pub const second = struct {
                pub inline fn slope(at: Point) V {
                    return -at.y / at.x;
                }
                pub inline fn inverse(at: Point) V {
                    return at.other / at.y;
                }
                pub inline fn slopeAtInverse(at: Point) V {
                    return -(at.y * at.y / at.other);
                }
            };
        },
    },
    .{
        .name = "pow",
        .kind = .infix,
        .arity = 2,
        .aliases = &.{ "**", "^" },
        .math = struct {
            pub const value = elementary.pow;
            pub const slope = slopeByBase;
            pub const second = struct {
                pub inline fn slope(at: Point) V {
                    return at.y * logMagnitude(at.other);
                }
            };
        },
    },
    .{
        .name = "scale",
        .kind = .notation,
        .holds_number = true,
        .is_cheap = true,
        .math = Product,
    },
    .{
        .name = "shift",
        .kind = .notation,
        .holds_number = true,
        .is_cheap = true,
        .math = Sum,
    },
    .{
        .name = "power",
        .kind = .notation,
        .holds_number = true,
        .shorthands = &.{
            .{ .name = "sqrt", .value = 0.5 },
            .{ .name = "square", .value = 2 },
            .{ .name = "cube", .value = 3 },
        },
        // Its values and its inverse take another path for each exponent: see `expression/batch.zig`.
        .math = struct {
            pub inline fn slope(at: Point) V {
                return if (at.other[0] == 2) at.x + at.x else slopeByBase(at);
            }
        },
    },
    .{
        .name = "neg",
        .kind = .notation,
        .is_cheap = true,
        .parity = .odd,
        .trend = .falling,
        .math = struct {
            pub inline fn value(x: anytype) @TypeOf(x) {
                return -x;
            }
            pub inline fn slope(_: Point) V {
                return -one;
            }
            pub inline fn inverse(at: Point) V {
                return -at.y;
            }
        },
    },
    .{
        .name = "abs",
        .is_cheap = true,
        .parity = .even,
        .range = .{ .low = 0 },
        .trend = .valley,
        .is_scale_free = true,
        .draws = .{ .weight = 2, .place = 8 },
        .sympy = "Abs",
        .math = struct {
            pub inline fn value(x: anytype) @TypeOf(x) {
                return @abs(x);
            }
            pub inline fn slope(at: Point) V {
                return simd.select(at.x < zero, -one, one);
            }
            pub inline fn inverse(at: Point) V {
                return simd.select(at.x < zero, -at.y, at.y);
            }
        },
    },
    .{
        .name = "exp",
        .range = .{ .low = 0 },
        .trend = .rising,
        .draws = .{ .weight = 10, .place = 2 },
        .wraps = .{ .weight = 3, .place = 0 },
        .bend = .{ .after = -1 },
        .math = struct {
            pub const value = elementary.exp;
            pub inline fn slope(at: Point) V {
                return at.y;
            }
            pub inline fn inverse(at: Point) V {
                return elementary.log(at.y);
            }
        },
    },
    .{
        .name = "log",
        .domain = .{ .low = 0 },
        .trend = .rising,
        .is_scale_free = true,
        .draws = .{ .weight = 7, .place = 3 },
        .wraps = .{ .weight = 2, .place = 1 },
        .bend = .{ .before = 1 },
        .aliases = &.{"ln"},
        .math = struct {
            pub const value = elementary.log;
            pub inline fn slope(at: Point) V {
                return one / at.x;
            }
            pub inline fn inverse(at: Point) V {
                return elementary.exp(at.y);
            }
        },
    },
    .{
        .name = "sin",
        .parity = .odd,
        .range = within_one,
        .trend = .wave,
        .draws = .{ .weight = 10, .place = 0 },
        .math = struct {
            pub const value = elementary.sin;
            pub inline fn slope(at: Point) V {
                return elementary.cos(at.x);
            }
        },
    },
    .{
        .name = "cos",
        .parity = .even,
        .range = within_one,
        .trend = .wave,
        .draws = .{ .weight = 10, .place = 1 },
        .bend = .{ .stand_in = "sin" },
        .math = struct {
            pub const value = elementary.cos;
            pub inline fn slope(at: Point) V {
                return -elementary.sin(at.x);
            }
        },
    },
    .{
        .name = "tanh",
        .parity = .odd,
        .range = within_one,
        .trend = .rising,
        .draws = .{ .weight = 4, .place = 4 },
        .wraps = .{ .weight = 1, .place = 5 },
        .math = struct {
            pub const value = elementary.tanh;
            pub inline fn slope(at: Point) V {
                return one - at.y * at.y;
            }
            pub inline fn inverse(at: Point) V {
                return elementary.log((one + at.y) / (one - at.y)) / (one + one);
            }
        },
    },
    .{
        .name = "asin",
        .parity = .odd,
        .domain = within_one,
        .range = .{ .low = -pi / 2.0, .high = pi / 2.0 },
        .trend = .rising,
        .draws = .{ .weight = 1, .place = 6 },
        .wraps = .{ .weight = 1, .place = 2 },
        .numpy = "np.arcsin",
        .aliases = &.{"arcsin"},
        .math = struct {
            pub const value = elementary.asin;
            pub inline fn slope(at: Point) V {
                return one / @sqrt(one - at.x * at.x);
            }
            pub inline fn inverse(at: Point) V {
                return elementary.sin(at.y);
            }
        },
    },
    .{
        .name = "acos",
        .domain = within_one,
        .range = .{ .low = 0, .high = pi },
        .trend = .falling,
        .draws = .{ .weight = 1, .place = 7 },
        .wraps = .{ .weight = 1, .place = 3 },
        .numpy = "np.arccos",
        .aliases = &.{"arccos"},
        .math = struct {
            pub const value = elementary.acos;
            pub inline fn slope(at: Point) V {
                return -one / @sqrt(one - at.x * at.x);
            }
            pub inline fn inverse(at: Point) V {
                return elementary.cos(at.y);
            }
        },
    },
    .{
        .name = "atan",
        .parity = .odd,
        .range = .{ .low = -pi / 2.0, .high = pi / 2.0 },
        .trend = .rising,
        .draws = .{ .weight = 2, .place = 5 },
        .wraps = .{ .weight = 1, .place = 4 },
        .numpy = "np.arctan",
        .aliases = &.{"arctan"},
        .math = struct {
            pub const value = elementary.atan;
            pub inline fn slope(at: Point) V {
                return one / (one + at.x * at.x);
            }
            pub inline fn inverse(at: Point) V {
                return elementary.sin(at.y) / elementary.cos(at.y);
            }
            pub inline fn slopeAtInverse(at: Point) V {
                return elementary.cos(at.y) * elementary.cos(at.y);
            }
        },
    },
    .{
        .name = "min",
        .arity = 2,
        .numpy = "np.minimum",
        .sympy = "Min",
        .aliases = &.{"minimum"},
        .is_usual = false,
        .math = Extreme(false),
    },
    .{
        .name = "max",
        .arity = 2,
        .numpy = "np.maximum",
        .sympy = "Max",
        .aliases = &.{"maximum"},
        .is_usual = false,
        .math = Extreme(true),
    },
    .{
        .name = "sign",
        .parity = .odd,
        .range = within_one,
        .trend = .rising,
        .is_scale_free = true,
        .draws = .{ .weight = 6 },
        .is_usual = false,
        .math = struct {
            pub inline fn value(x: anytype) @TypeOf(x) {
                return jump(x, -1, 0);
            }
            pub inline fn slope(_: Point) V {
                return zero;
            }
        },
    },
    .{
        .name = "step",
        .range = .{ .low = 0, .high = 1 },
        .trend = .rising,
        .is_scale_free = true,
        .numpy = "(lambda x: np.heaviside(x, 1))",
        .sympy = "Lambda(x, Heaviside(x, 1))",
        .aliases = &.{ "heaviside", "Heaviside" },
        .draws = .{ .weight = 6 },
        .is_usual = false,
        .math = struct {
            pub inline fn value(x: anytype) @TypeOf(x) {
                return jump(x, 0, 1);
            }
            pub inline fn slope(_: Point) V {
                return zero;
            }
        },
    },
    .{
        .name = "erf",
        .parity = .odd,
        .range = within_one,
        .trend = .rising,
        .numpy = "scipy.special.erf",
        .draws = .{ .weight = 6 },
        .is_usual = false,
        .math = struct {
            pub const value = elementary.erf;
            pub inline fn slope(at: Point) V {
                return elementary.exp(-at.x * at.x) * @as(V, @splat(std.math.two_sqrtpi));
            }
        },
    },
    .{
        .name = "sinh",
        .parity = .odd,
        .trend = .rising,
        .draws = .{ .weight = 6 },
        .is_usual = false,
        .math = struct {
            pub const value = elementary.sinh;
            pub inline fn slope(at: Point) V {
                return elementary.cosh(at.x);
            }
        },
    },
    .{
        .name = "cosh",
        .parity = .even,
        .range = .{ .low = 1 },
        .trend = .valley,
        .draws = .{ .weight = 6 },
        .is_usual = false,
        .math = struct {
            pub const value = elementary.cosh;
            pub inline fn slope(at: Point) V {
                return elementary.sinh(at.x);
            }
        },
    },
    .{
        .name = "log1p",
        .domain = .{ .low = -1 },
        .trend = .rising,
        .sympy = "Lambda(x, log(1 + x))",
        .draws = .{ .weight = 6 },
        .is_usual = false,
        .math = struct {
            pub const value = elementary.log1p;
            pub inline fn slope(at: Point) V {
                return one / (one + at.x);
            }
            pub inline fn inverse(at: Point) V {
                return elementary.exp(at.y) - one;
            }
        },
    },
    .{
        .name = "logistic",
        .range = .{ .low = 0, .high = 1 },
        .trend = .rising,
        .bend = .{ .after = -0.5 },
        .numpy = "scipy.special.expit",
        .sympy = "Lambda(x, 1/(1 + exp(-x)))",
        .aliases = &.{ "sigmoid", "expit" },
        .draws = .{ .weight = 6 },
        .is_usual = false,
        .math = struct {
            pub const value = elementary.logistic;
            pub inline fn slope(at: Point) V {
                return at.y * (one - at.y);
            }
            pub inline fn inverse(at: Point) V {
                return elementary.log(at.y / (one - at.y));
            }
        },
    },
} ++ own_rows;

/// Slots for functions that a caller defines by a formula, which `expression/tape.zig` runs in their place.
const own_rows = slots: {
    var slots: [8]schema.Row = undefined;
    for (&slots, 0..) |*slot, k| slot.* = .{
        .name = std.fmt.comptimePrint("own{d}", .{k}),
        .own_slot = k,
        .draws = .{ .weight = 20 },
        .is_usual = false,
        .math = struct {
            pub inline fn value(x: anytype) @TypeOf(x) {
                return @splat(std.math.nan(simd.Element(@TypeOf(x))));
            }
            pub inline fn slope(at: Point) V {
                return at.y;
            }
        },
    };
    break :slots slots;
};

/// The larger or the smaller operand, or NaN if either is.
fn Extreme(comptime is_max: bool) type {
    return struct {
        pub inline fn value(a: anytype, b: @TypeOf(a)) @TypeOf(a) {
            return simd.select((if (is_max) a >= b else a <= b) | (a != a), a, b);
        }
        pub inline fn slope(at: Point) V {
            return simd.select(at.y == at.x, one, zero);
        }
        pub const second = struct {
            pub inline fn slope(at: Point) V {
                return simd.select(at.y == at.other, zero, one);
            }
        };
    };
}

/// 1 above zero.
inline fn jump(x: anytype, comptime below: f64, comptime at_zero: f64) @TypeOf(x) {
    const X = @TypeOf(x);
    const rest = simd.select(x == simd.splat(X, 0), simd.splat(X, at_zero), x);
    const lower = simd.select(x < simd.splat(X, 0), simd.splat(X, below), rest);
    return simd.select(x > simd.splat(X, 0), simd.splat(X, 1), lower);
}

const Sum = struct {
    pub inline fn value(a: anytype, b: @TypeOf(a)) @TypeOf(a) {
        return a + b;
    }
    pub inline fn slope(_: Point) V {
        return one;
    }
    pub inline fn inverse(at: Point) V {
        return at.y - at.other;
    }
    pub const second = @This();
};

const Product = struct {
    pub inline fn value(a: anytype, b: @TypeOf(a)) @TypeOf(a) {
        return a * b;
    }
    pub inline fn slope(at: Point) V {
        return at.other;
    }
    pub inline fn inverse(at: Point) V {
        return at.y / at.other;
    }
    pub const second = @This();
};

inline fn slopeByBase(at: Point) V {
    return simd.select(at.x == zero, zero, at.other * at.y / at.x);
}

/// `log|x|`, and 0 at 0, where it only ever multiplies a power of that zero.
pub inline fn logMagnitude(x: V) V {
    return elementary.log(simd.select(x == zero, one, @abs(x)));
}
