//! Holds what each row of the table claims to the values that it computes.
const std = @import("std");
const batches = @import("../expression/batch.zig");
const operators = @import("operators.zig");
const Token = @import("../expression/program.zig").Token;
const Batch = batches.Batch(f64);
const expect = std.testing.expect;

/// None is zero, one or equal to one of `others`, where a function may have a kink or a jump.
const samples = [_]f64{ -7.3, -2.1, -1.2, -0.93, -0.41, -0.02, 0.03, 0.37, 0.88, 1.1, 2.6, 6.9 };
const others = [_]f64{ -2, -0.6, 0.5, 1.7, 2, 3 };

/// An operator as a function of one operand, with the other one, or its number, held still.
const Section = struct {
    op: operators.Op,
    is_second: bool,
    other: f64,

    fn token(section: Section) Token {
        return .{ .op = section.op, .value = section.other };
    }

    fn at(section: Section, x: f64) f64 {
        if (section.is_second) return batches.scalar(section.token(), section.other, x);
        return batches.scalar(section.token(), x, section.other);
    }

    fn slope(section: Section, x: f64) f64 {
        const edge: batches.Edge = .{ .token = section.token(), .operand = &all(x), .sibling = &all(section.other) };
        var out: Batch = undefined;
        switch (section.is_second) {
            inline else => |is_second| edge.chain(is_second, &all(section.at(x)), &all(1), &out),
        }
        return out[0][0];
    }

    /// The operand that gives `y` on the branch of `now`, and the slope there.
    fn undo(section: Section, y: f64, now: f64) error{NoInverse}![2]f64 {
        const edge: batches.Edge = .{ .token = section.token(), .operand = &all(now), .sibling = &all(section.other) };
        var values = all(y);
        var factors = all(1);
        switch (section.is_second) {
            inline else => |is_second| try edge.undo(is_second, &values, &factors),
        }
        return .{ values[0][0], factors[0][0] };
    }
};

fn all(x: f64) Batch {
    return @splat(@splat(x));
}

fn expectNear(expected: f64, actual: f64, tolerance: f64) !void {
    try std.testing.expectApproxEqAbs(expected, actual, tolerance * (1 + @abs(expected)));
}

/// Runs `check` on every operand of every operator, at every sample.
fn everywhere(comptime check: fn (Section, f64) anyerror!void) !void {
    for (operators.all) |op| for (0..operators.get(op, "arity")) |operand| for (others) |other| for (samples) |x| {
        if (operators.isOwn(op)) continue;
        errdefer std.debug.print("operand {d} of {t} at {d}, beside {d}\n", .{ operand, op, x, other });
        try check(.{ .op = op, .is_second = operand == 1, .other = other }, x);
    };
}

fn checkSlope(section: Section, x: f64) !void {
    const step = 1e-6;
    const difference = (section.at(x + step) - section.at(x - step)) / (2 * step);
    if (std.math.isFinite(difference)) try expectNear(difference, section.slope(x), 1e-6);
}

test "slopes agree with central differences" {
    try everywhere(checkSlope);
}

fn checkInverse(section: Section, x: f64) !void {
    if (!std.math.isFinite(section.at(x))) return;
    // The present operand may only choose the branch, so it is given wrong.
    const operand, const slope = section.undo(section.at(x), 1.5 * x) catch return;
    try expectNear(x, operand, 1e-9);
    try expectNear(@abs(section.slope(x)), @abs(slope), 1e-9);
}

test "inverses lead back to the operand, and give the slope there" {
    try everywhere(checkInverse);
}

fn checkParity(section: Section, x: f64) !void {
    if (section.is_second or std.math.isNan(section.at(x))) return;
    switch (operators.get(section.op, "parity")) {
        .even => try expectNear(section.at(x), section.at(-x), 1e-15),
        .odd => try expectNear(-section.at(x), section.at(-x), 1e-15),
        .neither => {},
    }
}

test "parities hold" {
    try everywhere(checkParity);
}

fn checkDomainAndRange(section: Section, x: f64) !void {
    const y = section.at(x);
    if (!std.math.isNan(y)) try expect(operators.get(section.op, "range").contains(y));
    // Which bases a power accepts depends on its exponent.
    if (section.is_second or section.op == .pow or section.op == .power) return;
    const domain = operators.get(section.op, "domain");
    try std.testing.expectEqual(domain.contains(x), !std.math.isNan(y));
    for ([_]f64{ domain.low, domain.high }, [_]f64{ -1e-9, 1e-9 }) |end, outwards| if (std.math.isFinite(end)) {
        try expect(!std.math.isNan(section.at(end)) and std.math.isNan(section.at(end + outwards)));
    };
}

test "an operator gives a number exactly on its domain, and within its range" {
    try everywhere(checkDomainAndRange);
}

fn checkTrend(section: Section, x: f64) !void {
    if (section.is_second or std.math.isNan(section.at(x))) return;
    if (operators.get(section.op, "trend") == .wave) try expectNear(section.at(x), section.at(x + std.math.tau), 1e-12);
    for (samples) |later| if (later > x and !std.math.isNan(section.at(later))) {
        const rise = section.at(later) - section.at(x);
        switch (operators.get(section.op, "trend")) {
            .rising => try expect(rise >= 0),
            .falling => try expect(rise <= 0),
            .valley => try expect(if (later <= 0) rise <= 0 else x < 0 or rise >= 0),
            .wave, .unknown => {},
        }
    };
}

test "trends hold" {
    try everywhere(checkTrend);
}
