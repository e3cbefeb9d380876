//! Draws the small expressions that formulas are built from. Simple ones come up most often.
const std = @import("std");
const operators = @import("../../operators/operators.zig");
const program = @import("../../expression/program.zig");
const breeding = @import("../breeding_context.zig");
const BreedingContext = breeding.BreedingContext;
const Program = program.Program;
const Error = breeding.Error;

/// Something to add to a formula.
pub fn term(context: *BreedingContext, out: *Program) Error!void {
    const Kind = enum { monomial, call, bracket, two_calls };
    switch (context.random.weighted(Kind, &.{
        .{ .monomial, 50 }, .{ .call, 30 }, .{ .bracket, 17 }, .{ .two_calls, 3 },
    })) {
        .monomial => return monomial(context, out, 5),
        .call => try call(context, out),
        .bracket => {
            try if (context.random.chance(0.5)) difference(context, out) else binomial(context, out, 2);
            try out.pushValue(.power, context.random.pick(f64, &.{ -1, -1, -1, 2, 2, 0.5, -2, -0.5 }));
        },
        .two_calls => {
            try call(context, out);
            try call(context, out);
            return out.push(.mul);
        },
    }
    if (context.random.chance(0.4)) return;
    try monomial(context, out, 3);
    try out.push(.mul);
}

/// Something to multiply a formula by, raised to a power.
pub fn factor(context: *BreedingContext, out: *Program) Error!void {
    const Kind = enum { variable, binomial, difference, trinomial, call, one_plus_call };
    switch (context.random.weighted(Kind, &.{
        .{ .variable, 3 },   .{ .binomial, 35 }, .{ .difference, 10 },
        .{ .trinomial, 12 }, .{ .call, 25 },     .{ .one_plus_call, 15 },
    })) {
        .variable => try out.pushVariable(context.variable()),
        .binomial => try binomial(context, out, 4),
        .difference => try difference(context, out),
        .trinomial => {
            const exponent = context.random.pick(f64, &.{ 1, 2, 2, -1 });
            for (0..3) |i| {
                try if (context.random.chance(0.8)) out.pushVariable(context.variable()) else monomial(context, out, 2);
                try out.pushValue(.power, exponent);
                if (i > 0) try out.push(if (context.random.chance(0.8)) .add else .sub);
            }
        },
        .call => try call(context, out),
        .one_plus_call => {
            try call(context, out);
            if (context.random.chance(0.4)) {
                try monomial(context, out, 2);
                try out.push(.mul);
            }
            try out.pushValue(.shift, context.random.sign());
        },
    }
}

/// A product of up to `most` powers of variables, in column order, or one built on a known part.
pub fn monomial(context: *BreedingContext, out: *Program, most: usize) Error!void {
    if (context.parts.len > 0 and context.random.chance(0.3)) return reusePart(context, out, most);
    var indices: [8]u32 = undefined;
    var count: usize = 1;
    while (count < most and context.random.chance(0.62)) count += 1;
    for (indices[0..count]) |*index| index.* = context.variable();
    std.sort.insertion(u32, indices[0..count], {}, std.sort.asc(u32));
    for (indices[0..count], 0..) |index, i| {
        const exponent = context.random.weighted(f64, &.{
            .{ 1, 56 }, .{ -1, 22 }, .{ 2, 13 }, .{ -2, 4 }, .{ 0.5, 2 }, .{ 3, 2 }, .{ 4, 1 },
        });
        try out.pushVariable(index);
        if (exponent != 1) try out.pushValue(.power, exponent);
        if (i > 0) try out.push(.mul);
    }
    if (count > 1 and context.random.chance(0.08)) try out.pushValue(.power, context.random.pick(f64, &.{ 2, 2, 0.5 }));
}

fn reusePart(context: *BreedingContext, out: *Program, most: usize) Error!void {
    try out.append(context.random.pick([]const program.Token, context.parts));
    const exponent = context.random.weighted(f64, &.{ .{ 1, 7 }, .{ -1, 2 }, .{ 2, 1 } });
    if (exponent != 1) try out.pushValue(.power, exponent);
    if (most < 2 or context.random.chance(0.7)) return;
    try out.pushVariable(context.variable());
    try out.push(if (context.random.chance(0.6)) .mul else .div);
}

/// `1 ± c m`: any sum of two monomials, but for a monomial factor.
fn binomial(context: *BreedingContext, out: *Program, most: usize) Error!void {
    try monomial(context, out, most);
    const magnitude = context.profile(out.tokens(), out.len - 1).magnitude();
    if (context.random.chance(0.35) or magnitude < 0.01 or magnitude > 100) {
        try rescale(context, out, magnitude, 0.2, 4);
    }
    try out.pushValue(.shift, context.random.sign());
}

/// Two variables' sum or difference, or a variable's distance from a point in its range.
fn difference(context: *BreedingContext, out: *Program) Error!void {
    try out.pushVariable(context.variable());
    if (context.random.chance(0.25)) {
        const range = context.profile(out.tokens(), out.len - 1);
        return out.pushValue(.shift, -range.low - (range.high - range.low) * context.random.unit());
    }
    try out.pushVariable(context.variable());
    try out.push(if (context.random.chance(0.65)) .sub else .add);
}

fn call(context: *BreedingContext, out: *Program) Error!void {
    if (drawExtreme(context)) |op| {
        try monomial(context, out, 2);
        return applyExtreme(context, out, op);
    }
    const op = try context.function();
    if (op == .log and context.random.chance(0.5)) {
        try binomial(context, out, 2);
    } else if (context.random.chance(0.25)) {
        try difference(context, out);
        if (op == .exp and context.random.chance(0.5)) try out.pushValue(.power, 2);
        if (context.random.chance(0.25)) {
            try monomial(context, out, 1);
            try out.push(.mul);
        }
    } else try monomial(context, out, 4);
    try applyFunction(context, out, op);
    if (operators.get(op, "trend") == .wave and context.random.chance(0.1)) try out.pushValue(.power, 2);
}

/// Now and then `min` or `max`, if it is allowed.
pub fn drawExtreme(context: *BreedingContext) ?program.Op {
    for ([_]program.Op{ .min, .max }) |op| {
        if (context.operators.allow(.{ .op = op }) and context.random.chance(0.25)) return op;
    }
    return null;
}

/// Sets the end of `out` against a level in its range, or against a monomial of its size.
pub fn applyExtreme(context: *BreedingContext, out: *Program, op: program.Op) Error!void {
    const range = context.profile(out.tokens(), out.len - 1);
    if (context.random.chance(0.5)) {
        try out.pushValue(.constant, range.mean + range.deviation * (2 * context.random.unit() - 1));
    } else {
        try monomial(context, out, 2);
        const other = context.profile(out.tokens(), out.len - 1).magnitude();
        if (context.random.chance(0.6)) try rescale(context, out, other / range.magnitude(), 0.7, 1.4);
    }
    try out.push(op);
}

/// Applies `op` to the end of `out`, scaled as it is or so that the function visibly bends.
pub fn applyFunction(context: *BreedingContext, out: *Program, op: program.Op) Error!void {
    if (op == .sign or op == .step) {
        const range = context.profile(out.tokens(), out.len - 1);
        const edge = range.mean + range.deviation * (3 * context.random.unit() - 1.5);
        if (range.sign() != 0) try out.pushValue(.shift, -edge);
    } else if (!operators.get(op, "is_scale_free")) {
        const range = context.profile(out.tokens(), out.len - 1);
        const is_wave = operators.get(op, "trend") == .wave;
        const extent = if (is_wave) range.deviation else range.magnitude();
        if (context.random.chance(0.6) and extent > 0.05 and extent < 12) {
            if (context.random.chance(0.25)) {
                try out.pushValue(.scale, context.random.pick(f64, &.{ 0.5, 0.5, 2, std.math.pi }));
            }
        } else try rescale(context, out, extent, 0.3, if (is_wave) 8 else 3);
        if (op == .exp and context.random.chance(0.65)) try out.push(.neg);
    }
    try out.push(op);
}

fn rescale(context: *BreedingContext, out: *Program, extent: f64, low: f64, high: f64) Error!void {
    if (!(extent > 0 and std.math.isFinite(extent))) return error.NotApplicable;
    // A coarse grid, so that near twins are recognised as the same draw.
    try out.pushValue(.scale, @exp2(@round(3 * @log2(context.random.logUniform(low, high) / extent)) / 3));
}
