//! Draws the small expressions that formulas are built from. Simple ones come up most often.
const std = @import("std");
const program = @import("../expression/program.zig");
const workshop = @import("workshop.zig");
const Workshop = workshop.Workshop;
const Program = program.Program;
const Error = workshop.Error;

/// Something to add to a formula.
pub fn term(shop: *Workshop, out: *Program) Error!void {
    const Kind = enum { monomial, call, bracket, two_calls };
    switch (shop.dice.weighted(Kind, &.{ .{ .monomial, 50 }, .{ .call, 30 }, .{ .bracket, 17 }, .{ .two_calls, 3 } })) {
        .monomial => return monomial(shop, out, 5),
        .call => try call(shop, out),
        .bracket => {
            try if (shop.dice.chance(0.5)) difference(shop, out) else binomial(shop, out, 2);
            try out.pushValue(.power, shop.dice.pick(f64, &.{ -1, -1, -1, 2, 2, 0.5, -2, -0.5 }));
        },
        .two_calls => {
            try call(shop, out);
            try call(shop, out);
            return out.push(.mul);
        },
    }
    if (shop.dice.chance(0.4)) return;
    try monomial(shop, out, 3);
    try out.push(.mul);
}

/// Something to multiply a formula by, raised to a power.
pub fn factor(shop: *Workshop, out: *Program) Error!void {
    const Kind = enum { variable, binomial, difference, trinomial, call, one_plus_call };
    switch (shop.dice.weighted(Kind, &.{ .{ .variable, 3 }, .{ .binomial, 35 }, .{ .difference, 10 }, .{ .trinomial, 12 }, .{ .call, 25 }, .{ .one_plus_call, 15 } })) {
        .variable => try out.pushVariable(shop.variable()),
        .binomial => try binomial(shop, out, 4),
        .difference => try difference(shop, out),
        .trinomial => {
            const exponent = shop.dice.pick(f64, &.{ 1, 2, 2, -1 });
            for (0..3) |i| {
                try if (shop.dice.chance(0.8)) out.pushVariable(shop.variable()) else monomial(shop, out, 2);
                try out.pushValue(.power, exponent);
                if (i > 0) try out.push(if (shop.dice.chance(0.8)) .add else .sub);
            }
        },
        .call => try call(shop, out),
        .one_plus_call => {
            try call(shop, out);
            if (shop.dice.chance(0.4)) {
                try monomial(shop, out, 2);
                try out.push(.mul);
            }
            try out.pushValue(.shift, shop.dice.sign());
        },
    }
}

/// A product of up to `most` powers of variables, in column order, or one built on a known part.
pub fn monomial(shop: *Workshop, out: *Program, most: usize) Error!void {
    if (shop.parts.len > 0 and shop.dice.chance(0.3)) return reusePart(shop, out, most);
    var indices: [8]u32 = undefined;
    var count: usize = 1;
    while (count < most and shop.dice.chance(0.62)) count += 1;
    for (indices[0..count]) |*index| index.* = shop.variable();
    std.sort.insertion(u32, indices[0..count], {}, std.sort.asc(u32));
    for (indices[0..count], 0..) |index, i| {
        const exponent = shop.dice.weighted(f64, &.{ .{ 1, 56 }, .{ -1, 22 }, .{ 2, 13 }, .{ -2, 4 }, .{ 0.5, 2 }, .{ 3, 2 }, .{ 4, 1 } });
        try out.pushVariable(index);
        if (exponent != 1) try out.pushValue(.power, exponent);
        if (i > 0) try out.push(.mul);
    }
    if (count > 1 and shop.dice.chance(0.08)) try out.pushValue(.power, shop.dice.pick(f64, &.{ 2, 2, 0.5 }));
}

fn reusePart(shop: *Workshop, out: *Program, most: usize) Error!void {
    try out.append(shop.dice.pick([]const program.Token, shop.parts));
    const exponent = shop.dice.weighted(f64, &.{ .{ 1, 7 }, .{ -1, 2 }, .{ 2, 1 } });
    if (exponent != 1) try out.pushValue(.power, exponent);
    if (most < 2 or shop.dice.chance(0.7)) return;
    try out.pushVariable(shop.variable());
    try out.push(if (shop.dice.chance(0.6)) .mul else .div);
}

/// `1 ± c m`: any sum of two monomials, but for a monomial factor.
fn binomial(shop: *Workshop, out: *Program, most: usize) Error!void {
    try monomial(shop, out, most);
    const magnitude = shop.profile(out.tokens(), out.len - 1).magnitude();
    if (shop.dice.chance(0.35) or magnitude < 0.01 or magnitude > 100) try rescale(shop, out, magnitude, 0.2, 4);
    try out.pushValue(.shift, shop.dice.sign());
}

/// Two variables' sum or difference, or a variable's distance from a point in its range.
fn difference(shop: *Workshop, out: *Program) Error!void {
    try out.pushVariable(shop.variable());
    if (shop.dice.chance(0.25)) {
        const range = shop.profile(out.tokens(), out.len - 1);
        return out.pushValue(.shift, -range.low - (range.high - range.low) * shop.dice.unit());
    }
    try out.pushVariable(shop.variable());
    try out.push(if (shop.dice.chance(0.65)) .sub else .add);
}

fn call(shop: *Workshop, out: *Program) Error!void {
    const op = try shop.function();
    if (op == .log and shop.dice.chance(0.5)) {
        try binomial(shop, out, 2);
    } else if (shop.dice.chance(0.25)) {
        try difference(shop, out);
        if (op == .exp and shop.dice.chance(0.5)) try out.pushValue(.power, 2);
        if (shop.dice.chance(0.25)) {
            try monomial(shop, out, 1);
            try out.push(.mul);
        }
    } else try monomial(shop, out, 4);
    try applyFunction(shop, out, op);
    if ((op == .sin or op == .cos) and shop.dice.chance(0.1)) try out.pushValue(.power, 2);
}

/// Applies `op` to the end of `out`, scaled as it is or so that the function visibly bends.
pub fn applyFunction(shop: *Workshop, out: *Program, op: program.Op) Error!void {
    if (op != .log and op != .abs) {
        const range = shop.profile(out.tokens(), out.len - 1);
        const is_wave = op == .sin or op == .cos;
        const extent = if (is_wave) range.deviation else range.magnitude();
        if (shop.dice.chance(0.6) and extent > 0.05 and extent < 12) {
            if (shop.dice.chance(0.25)) try out.pushValue(.scale, shop.dice.pick(f64, &.{ 0.5, 0.5, 2, std.math.pi }));
        } else try rescale(shop, out, extent, 0.3, if (is_wave) 8 else 3);
        if (op == .exp and shop.dice.chance(0.65)) try out.push(.neg);
    }
    try out.push(op);
}

fn rescale(shop: *Workshop, out: *Program, extent: f64, low: f64, high: f64) Error!void {
    if (!(extent > 0 and std.math.isFinite(extent))) return error.NotApplicable;
    // A coarse grid, so that near twins are recognised as the same draw.
    try out.pushValue(.scale, @exp2(@round(3 * @log2(shop.dice.logUniform(low, high) / extent)) / 3));
}
