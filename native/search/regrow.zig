//! Closed-form fits: replaces a subexpression by a sparse sum, product or ratio of library
//! entries that follows its desired values. At the root, these are the search's seeds.
const std = @import("std");
const simd = @import("../math/simd.zig");
const libraries = @import("library.zig");
const program = @import("../expression/program.zig");
const guides = @import("guide.zig");
const workshop = @import("workshop.zig");
const rows = @import("rows.zig");
const Desire = @import("invert.zig").Desire;
const Workshop = workshop.Workshop;
const Program = program.Program;
const Token = program.Token;
const Column = libraries.Column;

pub const Form = enum { sum, product, ratio };

pub fn regrow(shop: *Workshop, guide: *guides.Guide, formula: *Program, site: usize) workshop.Error!void {
    const form = shop.dice.weighted(Form, &.{ .{ .sum, 5 }, .{ .product, 4 }, .{ .ratio, 1 } });
    var desire: Desire = undefined;
    try desire.at(shop, formula.tokens(), site);
    var wrapper: Program = .{};
    if (form != .ratio) try drawWrapper(shop, &desire, form, &wrapper);
    var i = wrapper.len;
    while (i > 0) : (i -= 1) try desire.through(wrapper.buffer[i - 1]);
    var fresh: Program = .{};
    try grow(shop, guide, &desire, form, if (form == .product) shop.dice.pick(usize, &.{ 0, 1, 1, 1, 1, 2, 2, 3 }) else 1 + shop.dice.below(7), &fresh);
    try fresh.append(wrapper.tokens());
    try formula.replace(site, fresh.tokens());
}

/// The power law of all the columns that best fits the target.
pub fn powerLaw(shop: *Workshop, guide: *guides.Guide, out: *Program) workshop.Error!void {
    var desire: Desire = undefined;
    try desire.at(shop, &.{.{ .op = .constant }}, 0);
    try grow(shop, guide, &desire, .product, 0, out);
}

/// An outer function, so that the fit is linear in 1/y, y², log y and the like.
fn drawWrapper(shop: *Workshop, desire: *Desire, form: Form, out: *Program) workshop.Error!void {
    if (shop.dice.chance(if (form == .sum) 0.45 else 0.85)) return;
    if (form == .sum and shop.dice.chance(0.7)) {
        try out.pushValue(.power, shop.dice.pick(f64, &.{ -1, -1, -1, 0.5, 0.5, 0.5, -0.5, 2, -2 }));
    } else {
        const op = shop.dice.pick(program.Op, &.{ .exp, .exp, .exp, .log, .log, .asin, .acos, .atan, .tanh });
        if (!shop.operators.allow(.{ .op = op })) return error.NotApplicable;
        try out.push(op);
    }
    if (rows.Profile.of(&desire.values[0]).sign() < 0) try out.push(.neg);
}

/// A column of the pursuit: an entry that is added above or below the line, or a factor.
const Part = struct { role: enum { above, below, factor }, tokens: []const Token };

fn grow(shop: *Workshop, guide: *guides.Guide, desire: *Desire, form: Form, steps: usize, out: *Program) workshop.Error!void {
    const pursuit = &guide.pursuit;
    var linear = desire.*;
    if (form == .product) {
        for (rows.flat(linear.values[0..linear.batches])) |*value| value.* = @abs(value.*);
        try linear.through(.{ .op = .exp });
    }
    try linear.settle();
    // y = P / (1 + Q) is linear in P and Q when written y = P - y Q.
    var weighted: Column = undefined;
    for (0..linear.batches) |b| for (&weighted[b], linear.values[b], linear.factors[b]) |*product, value, factor| {
        product.* = value * factor;
    };
    pursuit.begin(&weighted, linear.batches);
    pursuit.add(&linear.factors, null);
    const initial_loss = pursuit.loss();

    var part_buffer: [guides.max_power_law + 8]Part = undefined;
    var parts: std.ArrayList(Part) = .initBuffer(&part_buffer);
    var variables: [guides.max_power_law]Token = undefined;
    if (form == .product) for (guides.powerLawVariables(shop, &variables)) |*variable| {
        parts.appendAssumeCapacity(.{ .role = .factor, .tokens = variable[0..1] });
        guide.include(shop, guide.factors, variable[0..1], &linear.factors);
    };
    // Most looks through a library are short and cheap.
    const reach = shop.dice.logUniform(0.01, 1);
    for (0..steps) |step| {
        if (!(pursuit.loss() > 1e-22 * initial_loss)) break;
        const role: @FieldType(Part, "role") = switch (form) {
            .sum => .above,
            .product => if (shop.dice.chance(0.75)) .factor else .above,
            .ratio => if (shop.dice.chance(0.5)) .above else .below,
        };
        const library = if (role == .factor) guide.factors else guide.terms;
        const multiplier = if (role == .below) &weighted else &linear.factors;
        const match = guide.suggest(shop, library, multiplier, if (form == .ratio) reach / 16 else reach) orelse break;
        if (step > 0 and match.remainder > 1) break;
        const entry = library.entries[match.entry];
        parts.appendAssumeCapacity(.{ .role = role, .tokens = entry });
        if (role == .below) includeCentred(shop, guide, entry, multiplier) else guide.include(shop, library, entry, multiplier);
    }
    try assemble(shop, form, parts.items, &pursuit.coefficients(), out);
    if (form == .product) try out.pushValue(.scale, matchingScale(shop, desire, out.tokens()));
}

/// Centring rules out the empty solution Q = -1.
fn includeCentred(shop: *Workshop, guide: *guides.Guide, entry: []const Token, multiplier: *Column) void {
    var centred: Program = .{};
    centred.set(entry);
    centred.pushValue(.shift, -shop.profile(entry, entry.len - 1).mean) catch {};
    guide.include(shop, guide.terms, centred.tokens(), multiplier);
}

fn assemble(shop: *Workshop, form: Form, parts: []const Part, coefficients: []const f64, out: *Program) workshop.Error!void {
    try out.pushValue(.constant, if (form == .product) 0 else coefficients[0]);
    for (parts, coefficients[1..][0..parts.len]) |part, coefficient| if (part.role == .above) {
        try out.append(part.tokens);
        try out.append(&.{ .{ .op = .scale, .value = coefficient }, .{ .op = .add } });
    };
    if (form == .sum) return;
    try if (form == .product) out.push(.exp) else out.pushValue(.constant, 1);
    for (parts, coefficients[1..][0..parts.len]) |part, coefficient| switch (part.role) {
        .above => {},
        .factor => try guides.multiplyByPower(shop, out, part.tokens, coefficient),
        .below => {
            try out.append(part.tokens);
            try out.pushValue(.shift, -shop.profile(part.tokens, part.tokens.len - 1).mean);
            try out.append(&.{ .{ .op = .scale, .value = coefficient }, .{ .op = .sub } });
        },
    };
    if (form == .ratio) try out.push(.div);
}

/// The multiple of `tokens`, sign included, that is nearest to the desired values.
fn matchingScale(shop: *Workshop, desire: *Desire, tokens: []const Token) f64 {
    var cross: f64 = 0;
    var squares: f64 = 0;
    for (0..desire.batches) |b| {
        const values = simd.constElements(f64, shop.fitter.tape.forward(tokens, shop.probe.columns(b)));
        for (values, simd.constElements(f64, &desire.values[b]), simd.constElements(f64, &desire.factors[b])) |value, wanted, factor| {
            if (!std.math.isFinite(wanted * factor)) continue;
            cross += (factor * value) * (factor * wanted);
            squares += (factor * value) * (factor * value);
        }
    }
    return cross / squares;
}
