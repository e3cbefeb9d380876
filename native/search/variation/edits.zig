//! Random changes to a formula's tree.
const std = @import("std");
const operators = @import("../../operators/operators.zig");
const program = @import("../../expression/program.zig");
const grammar = @import("grammar.zig");
const sparse_fitting = @import("../closed_form/sparse_fitter.zig");
const breeding = @import("../breeding_context.zig");
const BreedingContext = breeding.BreedingContext;
const Program = program.Program;
const Error = breeding.Error;

const Edit = enum {
    multiply,
    add,
    shift,
    scale,
    raise,
    bend,
    wrap,
    mutate_token,
    unwrap,
    prune,
    borrow,
    jolt,
    round,
    expand,
    factorize,
};

pub fn edit(context: *BreedingContext, formula: *Program, site: usize, donor: []const program.Token) Error!void {
    const random = &context.random;
    const range = context.profile(formula.tokens(), site);
    var tail: Program = .{};
    switch (random.weighted(Edit, &.{
        .{ .multiply, 14 }, .{ .add, 6 },  .{ .shift, 8 },  .{ .scale, 4 },  .{ .raise, 8 },
        .{ .bend, 6 },      .{ .wrap, 6 }, .{ .prune, 12 }, .{ .unwrap, 5 }, .{ .mutate_token, 10 },
        .{ .borrow, 10 },   .{ .jolt, 3 }, .{ .round, 4 },  .{ .expand, 2 }, .{ .factorize, 2 },
    })) {
        .multiply => {
            try grammar.monomial(context, &tail, 2);
            const magnitude = context.profile(tail.tokens(), tail.len - 1).magnitude();
            const op: program.Op = if (random.chance(0.6)) .mul else .div;
            if (random.chance(0.6)) try tail.pushValue(.scale, 1 / magnitude);
            try tail.push(op);
        },
        .add => {
            try grammar.monomial(context, &tail, 2);
            const magnitude = context.profile(tail.tokens(), tail.len - 1).magnitude();
            if (random.chance(0.5)) try tail.pushValue(.scale, 0.1 * range.magnitude() / magnitude);
            try tail.push(if (random.chance(0.5)) .add else .sub);
        },
        .shift => try tail.pushValue(.shift, random.sign() * range.magnitude() * random.logUniform(0.003, 1)),
        .scale => try tail.pushValue(.scale, random.logUniform(0.8, 1.25)),
        .raise => {
            const exponent = random.pick(f64, &.{ 2, 0.5, -1, 1.001, 1.001, 1.001 });
            if (range.sign() < 0) try tail.push(.neg);
            try tail.pushValue(.power, exponent);
            const signed = if (range.sign() < 0) -range.magnitude() else range.magnitude();
            try tail.pushValue(.scale, signed / std.math.pow(f64, range.magnitude(), exponent));
        },
        .bend => {
            // Nearly the identity at first, so that tuning can find how much to bend.
            const op = try context.function();
            const gain = random.sign() * random.logUniform(0.2, 1) / @max(range.high, -range.low);
            try tail.pushValue(.scale, gain);
            try pushNearIdentity(&tail, op);
            try tail.pushValue(.scale, 1 / gain);
        },
        .wrap => {
            tail.set(formula.buffer[program.start(formula.tokens(), site) .. site + 1]);
            if (grammar.drawExtreme(context)) |op| {
                try grammar.applyExtreme(context, &tail, op);
            } else try grammar.applyFunction(context, &tail, try context.function());
            return formula.replace(site, tail.tokens());
        },
        .mutate_token => return mutateToken(context, &formula.buffer[site]),
        .unwrap => {
            if (formula.buffer[site].arity() != 1) return error.NotApplicable;
            return formula.splice(site, site + 1, &.{});
        },
        .prune => return prune(context, formula, site),
        .borrow => {
            const end = random.below(donor.len);
            try tail.append(donor[program.start(donor, end) .. end + 1]);
            if (random.chance(0.5)) return formula.replace(site, tail.tokens());
            try tail.push(random.pick(program.Op, &.{ .add, .sub, .mul, .div }));
        },
        .jolt => for (formula.buffer[0..formula.len]) |*token| {
            if (token.isTunable() and random.chance(0.5)) {
                token.value *= random.logUniform(0.3, 3) * (if (random.chance(0.2)) @as(f64, -1) else 1);
            }
        },
        .round => for (formula.buffer[0..formula.len]) |*token| {
            if (token.op == .power and token.isTunable()) {
                token.value = if (random.chance(0.7)) @round(token.value) else @round(2 * token.value) / 2;
            }
        },
        .expand => return context.normalize(formula, .expanded),
        .factorize => return context.normalize(formula, .factorized),
    }
    try formula.insertAfter(site, tail.tokens());
}

fn pushNearIdentity(out: *Program, function: program.Op) Error!void {
    switch (function) {
        _ => unreachable,
        inline else => |op| {
            const bend = comptime operators.row(op).bend;
            if (bend.before != 0) try out.pushValue(.shift, bend.before);
            try out.push(if (bend.stand_in) |name| @field(program.Op, name) else op);
            if (bend.after != 0) try out.pushValue(.shift, bend.after);
        },
    }
}

fn mutateToken(context: *BreedingContext, token: *program.Token) Error!void {
    switch (token.op) {
        .variable => token.index = context.variable(),
        .add, .sub, .mul, .div => token.op = context.random.pick(program.Op, &.{ .add, .sub, .mul, .div }),
        .power => token.value = @round(2 * token.value) / 2 + context.random.pick(f64, &.{ -1, 1, -0.5, 0.5 }),
        .scale, .shift => token.value = context.random.sign(),
        else => {
            if (!operators.isUnaryFunction(token.op)) return error.NotApplicable;
            token.op = try context.function();
        },
    }
}

/// Replaces a subexpression by nothing if it is added, and otherwise by its mean.
fn prune(context: *BreedingContext, formula: *Program, site: usize) Error!void {
    if (site + 1 == formula.len) return error.NotApplicable;
    const parent = formula.buffer[site + 1].op;
    const is_added = (parent == .add or parent == .sub) and context.random.chance(0.6);
    const stand_in = if (is_added) 0 else context.profile(formula.tokens(), site).mean;
    try formula.replace(site, &.{.{ .op = .constant, .value = stand_in }});
}

/// Frees exponents, so that tuning and tidying can move many of them at once: those that
/// the formula has, and at `site` one for every positive column.
pub fn relax(context: *BreedingContext, formula: *Program, site: usize) Error!void {
    if (context.random.chance(0.5)) for (formula.buffer[0..formula.len], 0..) |*token, i| {
        if (token.op == .power and context.profile(formula.tokens(), i - 1).sign() > 0) {
            token.value += 1e-7 * context.random.unit();
        }
    };
    var buffer: [sparse_fitting.max_power_law]program.Token = undefined;
    const variables = sparse_fitting.powerLawVariables(context, &buffer);
    const later = site + context.random.below(formula.len - site);
    const sites = [_]usize{ if (context.random.chance(0.5)) formula.len - 1 else later, site };
    for (sites[@intFromBool(context.random.chance(0.4))..]) |end| {
        var tail: Program = .{};
        for (variables) |variable| if (context.positive[variable.index]) {
            try sparse_fitting.multiplyByPower(context, &tail, &.{variable}, 1e-7 * context.random.unit());
        };
        try tail.pushValue(.scale, 1.0001);
        try formula.insertAfter(end, tail.tokens());
    }
}
