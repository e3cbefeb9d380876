//! Guided mutation. To first order, attaching `g` at a node changes the formula by the
//! node's adjoint times `g`, so one sweep of a library finds the `g` that helps the most.
const libraries = @import("library.zig");
const program = @import("../expression/program.zig");
const guides = @import("guide.zig");
const workshop = @import("workshop.zig");
const Places = @import("fitter.zig").Places;
const Workshop = workshop.Workshop;
const Program = program.Program;

const Attachment = enum {
    /// `n + c g`
    term,
    /// `n (1 + c g)^p` or `n exp(c g)`
    modulation,
    /// `n g^c`
    factor,
};

pub fn graft(shop: *Workshop, guide: *guides.Guide, formula: *Program, site: usize) workshop.Error!void {
    const attachment = shop.dice.weighted(Attachment, &.{ .{ .term, 4 }, .{ .modulation, 3 }, .{ .factor, 3 } });
    var multiplier: libraries.Column = undefined;
    linearize(shop, guide, formula.tokens(), site, attachment != .term, &multiplier);
    guide.pursuit.add(&multiplier, null);

    var tail: Program = .{};
    var buffer: [guides.max_power_law]program.Token = undefined;
    if (attachment != .term and shop.dice.chance(0.5)) for (guides.powerLawVariables(shop, &buffer)) |variable| {
        if (!shop.positive[variable.index]) continue;
        guide.include(shop, guide.factors, &.{variable}, &multiplier);
        try guides.multiplyByPower(shop, &tail, &.{variable}, 1e-7 * shop.dice.unit());
    };

    const library = if (attachment == .factor) guide.factors else guide.terms;
    const match = guide.suggest(shop, library, &multiplier, guides.drawReach(shop)) orelse return error.NotApplicable;
    const entry = library.entries[match.entry];
    guide.include(shop, library, entry, &multiplier);
    const coefficient = guide.pursuit.coefficients()[guide.pursuit.count - 1];
    const range = shop.profile(entry, entry.len - 1);
    // New numbers start near their neutral values: the refit's first step is the one just solved.
    const faint = 1e-3 * coefficient;
    switch (attachment) {
        .term => {
            try tail.append(entry);
            try tail.append(&.{ .{ .op = .scale, .value = faint }, .{ .op = .add } });
            if (shop.dice.chance(0.6)) try tail.pushValue(.shift, -faint * range.mean);
        },
        .modulation => {
            const exponent = shop.dice.pick(f64, &.{ 1, 1, -1, -1, -1, 0.5, -0.5, 0, 0 });
            try tail.append(entry);
            try tail.pushValue(.scale, if (exponent == 0) faint else faint / exponent);
            try if (exponent == 0) tail.push(.exp) else tail.append(&.{ .{ .op = .shift, .value = 1 }, .{ .op = .power, .value = exponent } });
            try tail.append(&.{ .{ .op = .mul }, .{ .op = .scale, .value = 1.0001 } });
        },
        .factor => {
            try guides.multiplyByPower(shop, &tail, entry, if (range.sign() == 0) coefficient else faint);
            try tail.pushValue(.scale, 1.0001);
        },
    }
    try formula.insertAfter(site, tail.tokens());
}

/// Starts the pursuit from the formula's residual, with every present number free to adjust.
fn linearize(shop: *Workshop, guide: *guides.Guide, tokens: []const program.Token, site: usize, is_relative: bool, multiplier: *libraries.Column) void {
    const fitter = &shop.fitter;
    const pursuit = &guide.pursuit;
    const places = Places.tunable(tokens);
    const count = @min(places.len, 16);
    var residual: libraries.Column = undefined;
    var columns: [16]libraries.Column = undefined;
    for (0..shop.probe.targets.len) |b| {
        fitter.differentiate(tokens, shop.probe, b, places.all()[0..count], &residual[b]);
        for (columns[0..count], fitter.jacobian[0..count]) |*column, *derivative| column[b] = derivative.*;
        fitter.tape.backward(tokens, &shop.probe.factors[b], fitter.tape.ancestry(tokens, &.{@intCast(site)}));
        for (&multiplier[b], fitter.tape.adjoints[site], fitter.tape.values[site]) |*out, adjoint, value| {
            out.* = if (is_relative) adjoint * value else adjoint;
        }
    }
    pursuit.begin(&residual, shop.probe.targets.len);
    for (columns[0..count]) |*column| pursuit.add(column, null);
}
