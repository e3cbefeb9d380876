//! Random changes to a formula's tree.
const std = @import("std");
const program = @import("../expression/program.zig");
const grammar = @import("grammar.zig");
const guides = @import("guide.zig");
const workshop = @import("workshop.zig");
const Workshop = workshop.Workshop;
const Program = program.Program;
const Error = workshop.Error;

const Edit = enum { multiply, add, shift, scale, raise, bend, wrap, mutate_token, unwrap, prune, borrow, jolt, round, expand, factorize };

pub fn edit(shop: *Workshop, formula: *Program, site: usize, donor: []const program.Token) Error!void {
    const dice = &shop.dice;
    const range = shop.profile(formula.tokens(), site);
    var tail: Program = .{};
    switch (dice.weighted(Edit, &.{
        .{ .multiply, 14 }, .{ .add, 6 },  .{ .shift, 8 },  .{ .scale, 4 },  .{ .raise, 8 },
        .{ .bend, 6 },      .{ .wrap, 6 }, .{ .prune, 12 }, .{ .unwrap, 5 }, .{ .mutate_token, 10 },
        .{ .borrow, 10 },   .{ .jolt, 3 }, .{ .round, 4 },  .{ .expand, 2 }, .{ .factorize, 2 },
    })) {
        .multiply => {
            try grammar.monomial(shop, &tail, 2);
            const magnitude = shop.profile(tail.tokens(), tail.len - 1).magnitude();
            const op: program.Op = if (dice.chance(0.6)) .mul else .div;
            if (dice.chance(0.6)) try tail.pushValue(.scale, 1 / magnitude);
            try tail.push(op);
        },
        .add => {
            try grammar.monomial(shop, &tail, 2);
            const magnitude = shop.profile(tail.tokens(), tail.len - 1).magnitude();
            if (dice.chance(0.5)) try tail.pushValue(.scale, 0.1 * range.magnitude() / magnitude);
            try tail.push(if (dice.chance(0.5)) .add else .sub);
        },
        .shift => try tail.pushValue(.shift, dice.sign() * range.magnitude() * dice.logUniform(0.003, 1)),
        .scale => try tail.pushValue(.scale, dice.logUniform(0.8, 1.25)),
        .raise => {
            const exponent = dice.pick(f64, &.{ 2, 0.5, -1, 1.001, 1.001, 1.001 });
            if (range.sign() < 0) try tail.push(.neg);
            try tail.pushValue(.power, exponent);
            try tail.pushValue(.scale, (if (range.sign() < 0) -range.magnitude() else range.magnitude()) / std.math.pow(f64, range.magnitude(), exponent));
        },
        .bend => {
            // Nearly the identity at first, so that tuning can find how much to bend.
            const op = try shop.function();
            const gain = dice.sign() * dice.logUniform(0.2, 1) / @max(range.high, -range.low);
            try tail.pushValue(.scale, gain);
            if (op == .log) try tail.pushValue(.shift, 1);
            try tail.push(if (op == .cos) .sin else op);
            if (op == .exp) try tail.pushValue(.shift, -1);
            try tail.pushValue(.scale, 1 / gain);
        },
        .wrap => {
            tail.set(formula.buffer[program.start(formula.tokens(), site) .. site + 1]);
            try grammar.applyFunction(shop, &tail, try shop.function());
            return formula.replace(site, tail.tokens());
        },
        .mutate_token => return mutateToken(shop, &formula.buffer[site]),
        .unwrap => {
            const op = formula.buffer[site].op;
            if (op.arity() != 1) return error.NotApplicable;
            return formula.splice(site, site + 1, &.{});
        },
        .prune => return prune(shop, formula, site),
        .borrow => {
            const end = dice.below(donor.len);
            try tail.append(donor[program.start(donor, end) .. end + 1]);
            if (dice.chance(0.5)) return formula.replace(site, tail.tokens());
            try tail.push(dice.pick(program.Op, &.{ .add, .sub, .mul, .div }));
        },
        .jolt => for (formula.buffer[0..formula.len]) |*token| {
            if (token.isTunable() and dice.chance(0.5)) token.value *= dice.logUniform(0.3, 3) * (if (dice.chance(0.2)) @as(f64, -1) else 1);
        },
        .round => for (formula.buffer[0..formula.len]) |*token| {
            if (token.op == .power and token.isTunable()) token.value = if (dice.chance(0.7)) @round(token.value) else @round(2 * token.value) / 2;
        },
        .expand => return shop.normalize(formula, .expanded),
        .factorize => return shop.normalize(formula, .factorized),
    }
    try formula.insertAfter(site, tail.tokens());
}

fn mutateToken(shop: *Workshop, token: *program.Token) Error!void {
    switch (token.op) {
        .variable => token.index = shop.variable(),
        .add, .sub, .mul, .div => token.op = shop.dice.pick(program.Op, &.{ .add, .sub, .mul, .div }),
        .power => token.value = @round(2 * token.value) / 2 + shop.dice.pick(f64, &.{ -1, 1, -0.5, 0.5 }),
        .scale, .shift => token.value = shop.dice.sign(),
        else => token.op = if (token.op.isFunction()) try shop.function() else return error.NotApplicable,
    }
}

/// Replaces a subexpression by nothing if it is added, and otherwise by its mean.
fn prune(shop: *Workshop, formula: *Program, site: usize) Error!void {
    if (site + 1 == formula.len) return error.NotApplicable;
    const parent = formula.buffer[site + 1].op;
    const is_added = (parent == .add or parent == .sub) and shop.dice.chance(0.6);
    try formula.replace(site, &.{.{ .op = .constant, .value = if (is_added) 0 else shop.profile(formula.tokens(), site).mean }});
}

/// Frees exponents, so that tuning and tidying can move many of them at once: those that
/// the formula has, and at `site` one for every positive column.
pub fn relax(shop: *Workshop, formula: *Program, site: usize) Error!void {
    if (shop.dice.chance(0.5)) for (formula.buffer[0..formula.len], 0..) |*token, i| {
        if (token.op == .power and shop.profile(formula.tokens(), i - 1).sign() > 0) token.value += 1e-7 * shop.dice.unit();
    };
    var buffer: [guides.max_power_law]program.Token = undefined;
    const variables = guides.powerLawVariables(shop, &buffer);
    const later = site + shop.dice.below(formula.len - site);
    const sites = [_]usize{ if (shop.dice.chance(0.5)) formula.len - 1 else later, site };
    for (sites[@intFromBool(shop.dice.chance(0.4))..]) |end| {
        var tail: Program = .{};
        for (variables) |variable| if (shop.positive[variable.index]) {
            try guides.multiplyByPower(shop, &tail, &.{variable}, 1e-7 * shop.dice.unit());
        };
        try tail.pushValue(.scale, 1.0001);
        try formula.insertAfter(end, tail.tokens());
    }
}
