//! Removes the numbers that the data does not need: a coefficient becomes 0 or ±1, an
//! exponent whole or half, and two nearly equal numbers become one.
//!
//! The curvature of the loss predicts the price of each such constraint, with the other
//! numbers free to compensate. The cheap ones are imposed together, then checked by a refit.
const std = @import("std");
const cholesky = @import("../../math/cholesky.zig");
const program = @import("../../expression/program.zig");
const rules = @import("../rules.zig");
const Places = @import("fitter.zig").Places;
const Rows = @import("../rows.zig").Rows;
const BreedingContext = @import("../breeding_context.zig").BreedingContext;
const Program = program.Program;

/// Accepts a rise of `parsimony` in the log of the loss for each unit of cost saved.
pub fn tidy(context: *BreedingContext, formula: *Program, rows: Rows, initial_loss: f64, parsimony: f64) f64 {
    var loss = initial_loss;
    var trial: Program = .{};
    var most: usize = cholesky.max_order;
    var banned: std.StaticBitSet(cholesky.max_order) = .empty;
    for (0..8) |_| {
        trial.set(formula.tokens());
        var plan: Plan = undefined;
        if (!plan.begin(context, &trial, rows, banned)) break;
        while (plan.count < most) plan.impose(plan.cheapest(parsimony) orelse break);
        if (plan.count == 0) break;
        plan.write();
        if (refit(context, &trial, rows, loss, rules.cost(formula.tokens()), parsimony)) |new_loss| {
            formula.set(trial.tokens());
            loss = new_loss;
            banned = .empty;
        } else if (plan.count > 1) {
            most = plan.count / 2;
        } else {
            banned.set(plan.imposed[0].index);
        }
    }
    return loss;
}

/// The new loss, if the trial is worth its saving.
fn refit(context: *BreedingContext, trial: *Program, rows: Rows, loss: f64, cost: usize, parsimony: f64) ?f64 {
    context.normalize(trial, .kept) catch return null;
    const new_cost = rules.cost(trial.tokens());
    if (new_cost >= cost) return null;
    const allowed = loss * @exp(parsimony * @as(f64, @floatFromInt(cost - new_cost)));
    const new_loss = context.fitter.polish(trial.buffer[0..trial.len], rows, allowed);
    return if (new_loss < allowed) new_loss else null;
}

/// `values[index] = target`, or with a partner, `target * values[partner]`.
const Constraint = struct { index: usize, target: f64, partner: ?usize = null };

const Plan = struct {
    formula: *Program,
    places: Places,
    values: cholesky.Column,
    /// The inverse of `J^T J`, given the constraints so far.
    covariance: cholesky.Square,
    curvature: cholesky.Column,
    loss: f64,
    settled: std.StaticBitSet(cholesky.max_order),
    imposed: [cholesky.max_order]Constraint,
    count: usize,
    /// For each token, the top of the sum or product that it is a part of.
    families: [Program.capacity]u8,

    fn begin(
        plan: *Plan,
        context: *BreedingContext,
        formula: *Program,
        rows: Rows,
        banned: std.StaticBitSet(cholesky.max_order),
    ) bool {
        const tokens = formula.tokens();
        plan.formula = formula;
        plan.places = .tunable(tokens);
        plan.settled = banned;
        plan.count = 0;
        if (plan.places.len == 0) return false;
        plan.loss = context.fitter.linearize(tokens, rows, plan.places.all());
        var factor: cholesky.Factor = undefined;
        factor.compute(&context.fitter.gram, plan.places.len, 1e-13);
        factor.invert(&plan.covariance);
        for (plan.places.all(), 0..) |place, k| {
            plan.values[k] = tokens[place].value;
            plan.curvature[k] = context.fitter.gram[k][k];
        }
        var i = tokens.len - 1;
        plan.families[i] = @intCast(i);
        while (i > 0) : (i -= 1) if (tokens[i].arity() > 0) {
            for ([_]usize{ i - 1, context.fitter.tape.lefts[i] }) |child| {
                const is_kin = family(tokens[child]) == family(tokens[i]);
                plan.families[child] = if (is_kin) plan.families[i] else @intCast(child);
            }
        };
        return std.math.isFinite(plan.loss);
    }

    fn family(token: program.Token) enum { sum, product, other } {
        return switch (token.op) {
            .add, .sub, .neg, .shift, .scale => .sum,
            .mul, .div, .power => .product,
            else => .other,
        };
    }

    const Choice = struct { constraint: ?Constraint = null, share: f64 = 1 };

    /// The constraint that uses the least of the rise in loss that its saving allows.
    fn cheapest(plan: *const Plan, parsimony: f64) ?Constraint {
        const tokens = plan.formula.tokens();
        var choice: Choice = .{};
        for (plan.places.all(), 0..) |place, k| if (!plan.settled.isSet(k)) {
            const value = plan.values[k];
            const op = tokens[place].op;
            const operand = tokens[program.start(tokens, place)..place];
            const removal: f64 = if (op == .shift) 3 else @floatFromInt(@min(4 + rules.cost(operand), 12));
            plan.consider(&choice, .{ .index = k, .target = 0 }, removal * parsimony);
            if (op == .power) {
                plan.consider(&choice, .{ .index = k, .target = @round(value) }, 4 * parsimony);
                plan.consider(&choice, .{ .index = k, .target = @floor(value) + 0.5 }, 2 * parsimony);
            } else if (op == .scale) {
                plan.consider(&choice, .{ .index = k, .target = std.math.sign(value) }, 3 * parsimony);
            }
            for (plan.places.all()[0..k], 0..) |other, j| if (plan.families[other] == plan.families[place]) {
                const sign = std.math.sign(value * plan.values[j]);
                plan.consider(&choice, .{ .index = k, .target = sign, .partner = j }, 2 * parsimony);
            };
        };
        return choice.constraint;
    }

    fn consider(plan: *const Plan, choice: *Choice, constraint: Constraint, allowance: f64) void {
        const share = plan.price(constraint) / (plan.loss * allowance * (1 + allowance / 2)) + 1e-6 / allowance;
        if (share < choice.share) choice.* = .{ .constraint = constraint, .share = share };
    }

    fn gap(plan: *const Plan, constraint: Constraint) f64 {
        return constraint.target * (if (constraint.partner) |j| plan.values[j] else 1) - plan.values[constraint.index];
    }

    /// The covariance of number `k` with the constrained quantity.
    fn coupling(plan: *const Plan, constraint: Constraint, k: usize) f64 {
        const tied = if (constraint.partner) |j| constraint.target * plan.covariance[k][j] else 0;
        return plan.covariance[k][constraint.index] - tied;
    }

    fn variance(plan: *const Plan, constraint: Constraint) f64 {
        const tied = if (constraint.partner) |j| constraint.target * plan.coupling(constraint, j) else 0;
        return plan.coupling(constraint, constraint.index) - tied;
    }

    fn price(plan: *const Plan, constraint: Constraint) f64 {
        const spread = plan.variance(constraint);
        // A number that has no effect, or that the others can replace entirely, is free to remove.
        const curvature = plan.curvature[constraint.index];
        if (constraint.partner == null and (curvature == 0 or spread * curvature > 1e11)) return 0;
        return if (spread > 0) plan.gap(constraint) * plan.gap(constraint) / spread else std.math.inf(f64);
    }

    fn impose(plan: *Plan, constraint: Constraint) void {
        std.debug.assert(!plan.settled.isSet(constraint.index));
        std.debug.assert(constraint.partner == null or constraint.partner.? < constraint.index);
        const spread = plan.variance(constraint);
        const pull = plan.gap(constraint) / spread;
        plan.loss += plan.price(constraint);
        var couplings: cholesky.Column = undefined;
        for (0..plan.places.len) |k| couplings[k] = plan.coupling(constraint, k);
        if (spread > 0) for (0..plan.places.len) |k| {
            plan.values[k] += couplings[k] * pull;
            for (0..plan.places.len) |j| plan.covariance[k][j] -= couplings[k] * couplings[j] / spread;
        };
        plan.settled.set(constraint.index);
        plan.imposed[plan.count] = constraint;
        plan.count += 1;
    }

    /// Stores the numbers, with each constraint met to the last bit. Partners come first.
    fn write(plan: *Plan) void {
        for (plan.places.all(), 0..) |place, k| {
            for (plan.imposed[0..plan.count]) |constraint| if (constraint.index == k) {
                plan.values[k] = constraint.target * if (constraint.partner) |j| plan.values[j] else 1;
            };
            plan.formula.buffer[place].value = plan.values[k];
        }
    }
};
