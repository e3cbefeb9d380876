//! Closed-form fits: replaces a subexpression by a sparse sum, product or ratio of dictionary
//! entries that follows its desired values. At the root, these are the search's seeds.
const std = @import("std");
const operators = @import("../../operators/operators.zig");
const simd = @import("../../math/simd.zig");
const dictionaries = @import("dictionary.zig");
const program = @import("../../expression/program.zig");
const sparse_fitting = @import("sparse_fitter.zig");
const breeding = @import("../breeding_context.zig");
const rows = @import("../rows.zig");
const Desire = @import("invert.zig").Desire;
const BreedingContext = breeding.BreedingContext;
const Program = program.Program;
const Token = program.Token;
const Column = dictionaries.Column;

pub const Form = enum { sum, product, ratio };

pub fn regrow(
    context: *BreedingContext,
    sparse: *sparse_fitting.SparseFitter,
    formula: *Program,
    site: usize,
) breeding.Error!void {
    const form = context.random.weighted(Form, &.{ .{ .sum, 5 }, .{ .product, 4 }, .{ .ratio, 1 } });
    var desire: Desire = undefined;
    try desire.at(context, formula.tokens(), site);
    var wrapper: Program = .{};
    if (form != .ratio) try drawWrapper(context, &desire, form, &wrapper);
    var i = wrapper.len;
    while (i > 0) : (i -= 1) try desire.through(wrapper.buffer[i - 1]);
    var fresh: Program = .{};
    const random = &context.random;
    const steps = if (form == .product) random.pick(usize, &.{ 0, 1, 1, 1, 1, 2, 2, 3 }) else 1 + random.below(7);
    try grow(context, sparse, &desire, form, steps, &fresh);
    try fresh.append(wrapper.tokens());
    try formula.replace(site, fresh.tokens());
}

/// The power law of all the columns that best fits the target.
pub fn powerLaw(context: *BreedingContext, sparse: *sparse_fitting.SparseFitter, out: *Program) breeding.Error!void {
    var desire: Desire = undefined;
    try desire.at(context, &.{.{ .op = .constant }}, 0);
    try grow(context, sparse, &desire, .product, 0, out);
}

/// An outer function, so that the fit is linear in 1/y, y², log y and the like.
fn drawWrapper(context: *BreedingContext, desire: *Desire, form: Form, out: *Program) breeding.Error!void {
    if (context.random.chance(if (form == .sum) 0.45 else 0.85)) return;
    if (form == .sum and context.random.chance(0.7)) {
        try out.pushValue(.power, context.random.pick(f64, &.{ -1, -1, -1, 0.5, 0.5, 0.5, -0.5, 2, -2 }));
    } else {
        const op = context.random.weighted(program.Op, operators.lottery("wraps"));
        if (!context.operators.allow(.{ .op = op })) return error.NotApplicable;
        try out.push(op);
    }
    if (rows.Profile.of(&desire.values[0]).sign() < 0) try out.push(.neg);
}

/// A column of the pursuit: an entry that is added above or below the line, or a factor.
const Part = struct { role: enum { above, below, factor }, tokens: []const Token };

fn grow(
    context: *BreedingContext,
    sparse: *sparse_fitting.SparseFitter,
    desire: *Desire,
    form: Form,
    steps: usize,
    out: *Program,
) breeding.Error!void {
    const pursuit = &sparse.pursuit;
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

    var part_buffer: [sparse_fitting.max_power_law + 8]Part = undefined;
    var parts: std.ArrayList(Part) = .initBuffer(&part_buffer);
    var variables: [sparse_fitting.max_power_law]Token = undefined;
    if (form == .product) for (sparse_fitting.powerLawVariables(context, &variables)) |*variable| {
        parts.appendAssumeCapacity(.{ .role = .factor, .tokens = variable[0..1] });
        sparse.include(context, sparse.factors, variable[0..1], &linear.factors);
    };
    // Most looks through a dictionary are short and cheap.
    const reach = context.random.logUniform(0.01, 1);
    for (0..steps) |step| {
        if (!(pursuit.loss() > 1e-22 * initial_loss)) break;
        const role: @FieldType(Part, "role") = switch (form) {
            .sum => .above,
            .product => if (context.random.chance(0.75)) .factor else .above,
            .ratio => if (context.random.chance(0.5)) .above else .below,
        };
        const dictionary = if (role == .factor) sparse.factors else sparse.terms;
        const multiplier = if (role == .below) &weighted else &linear.factors;
        const share = if (form == .ratio) reach / 16 else reach;
        const match = sparse.suggest(context, dictionary, multiplier, share) orelse break;
        if (step > 0 and match.remainder > 1) break;
        const entry = dictionary.entries[match.entry];
        parts.appendAssumeCapacity(.{ .role = role, .tokens = entry });
        if (role == .below) {
            includeCentred(context, sparse, entry, multiplier);
        } else sparse.include(context, dictionary, entry, multiplier);
    }
    try assemble(context, form, parts.items, &pursuit.coefficients(), out);
    if (form == .product) try out.pushValue(.scale, matchingScale(context, desire, out.tokens()));
}

/// Centring rules out the empty solution Q = -1.
fn includeCentred(
    context: *BreedingContext,
    sparse: *sparse_fitting.SparseFitter,
    entry: []const Token,
    multiplier: *Column,
) void {
    var centred: Program = .{};
    centred.set(entry);
    centred.pushValue(.shift, -context.profile(entry, entry.len - 1).mean) catch {};
    sparse.include(context, sparse.terms, centred.tokens(), multiplier);
}

fn assemble(
    context: *BreedingContext,
    form: Form,
    parts: []const Part,
    coefficients: []const f64,
    out: *Program,
) breeding.Error!void {
    try out.pushValue(.constant, if (form == .product) 0 else coefficients[0]);
    for (parts, coefficients[1..][0..parts.len]) |part, coefficient| if (part.role == .above) {
        try out.append(part.tokens);
        try out.append(&.{ .{ .op = .scale, .value = coefficient }, .{ .op = .add } });
    };
    if (form == .sum) return;
    try if (form == .product) out.push(.exp) else out.pushValue(.constant, 1);
    for (parts, coefficients[1..][0..parts.len]) |part, coefficient| switch (part.role) {
        .above => {},
        .factor => try sparse_fitting.multiplyByPower(context, out, part.tokens, coefficient),
        .below => {
            try out.append(part.tokens);
            try out.pushValue(.shift, -context.profile(part.tokens, part.tokens.len - 1).mean);
            try out.append(&.{ .{ .op = .scale, .value = coefficient }, .{ .op = .sub } });
        },
    };
    if (form == .ratio) try out.push(.div);
}

/// The multiple of `tokens`, sign included, that is nearest to the desired values.
fn matchingScale(context: *BreedingContext, desire: *Desire, tokens: []const Token) f64 {
    var cross: f64 = 0;
    var squares: f64 = 0;
    for (0..desire.batches) |b| {
        const values = simd.constElements(f64, context.fitter.tape.forward(tokens, context.probe.columns(b)));
        const desired = simd.constElements(f64, &desire.values[b]);
        for (values, desired, simd.constElements(f64, &desire.factors[b])) |value, wanted, factor| {
            if (!std.math.isFinite(wanted * factor)) continue;
            cross += (factor * value) * (factor * wanted);
            squares += (factor * value) * (factor * value);
        }
    }
    return cross / squares;
}
