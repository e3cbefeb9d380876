//! One population evolving on one probe. Each offspring is normalised, tuned and tidied, then
//! laid back on its cubes, so what it learned is inherited.
const std = @import("std");
const program = @import("../expression/program.zig");
const edits = @import("variation/edits.zig");
const fitters = @import("tuning/fitter.zig");
const genomes = @import("genome/genome.zig");
const sparse_fitting = @import("closed_form/sparse_fitter.zig");
const dictionaries = @import("closed_form/dictionary.zig");
const parts = @import("variation/parts.zig");
const populations = @import("population.zig");
const regrowth = @import("closed_form/regrow.zig");
const rules = @import("rules.zig");
const breeding = @import("breeding_context.zig");
const refine = @import("genome/tree_search.zig").refine;
const tidy = @import("tuning/tidy.zig").tidy;
const hazards = @import("hazards.zig");
const HallOfFame = @import("hall_of_fame.zig").HallOfFame;
const Rows = @import("rows.zig").Rows;
const Matrix = @import("../matrix.zig").Matrix;
const Units = @import("units.zig").Units;
const Program = program.Program;

pub const Settings = extern struct {
    seed: u64,
    /// Losses below this are rounding error.
    loss_floor: f64,
    population: u32,
    turns: u32,
    max_size: u32,
    /// The entries in each dictionary.
    library_size: u32,
    /// What a hazard adds to a formula's cost in the hall of fame, and a pole in the population.
    hazard_cost: u32,
    pole_cost: u32,
    operators: rules.Operators,
    techniques: rules.Techniques,
    /// What each constant that must carry a unit adds to a formula's cost.
    breach_cost: u32 = 0,
    units: ?*const Matrix(f64) = null,
};

const Variation = enum { seed, cross, mutate, refine, edit, regrow, relax };

pub const Island = struct {
    settings: Settings,
    rows: Rows,
    lookout: hazards.Lookout,
    units: ?Units,
    context: breeding.BreedingContext,
    sparse: sparse_fitting.SparseFitter,
    population: populations.Population,
    hall: HallOfFame,
    /// The offspring in hand. Cells off its path are left from its parent.
    child: genomes.Genome,
    /// Structures tried lately, by hash, with the number of tries in the low bits.
    tried: [1 << 14]u64,
    offspring: u64,

    /// `known` formulas, which other islands have judged, are the records to beat and a source of parts.
    pub fn init(
        island: *Island,
        arena: std.mem.Allocator,
        settings: Settings,
        rows: Rows,
        probe: Rows,
        outposts: Rows,
        variables: []const u32,
        known: program.List,
    ) !void {
        std.debug.assert(probe.dimension == rows.dimension and probe.count <= dictionaries.max_rows);
        std.debug.assert(settings.population > 0 and variables.len > 0);
        const positive = try arena.alloc(bool, rows.dimension);
        @memset(positive, true);
        for (rows.inputs, 0..) |batch, i| for (batch) |values| {
            positive[i % rows.dimension] &= @reduce(.Min, values) > 0;
        };
        island.settings = settings;
        island.rows = rows;
        island.lookout = .{ .outposts = outposts };
        island.units = if (settings.units == null) null else try .init(arena, settings.units);
        if (island.units) |units| if (units.columns.len != rows.dimension) return error.InvalidArgument;
        island.offspring = 0;
        island.tried = @splat(0);
        island.hall.clear();
        const context = &island.context;
        context.random = .init(settings.seed);
        context.fitter.floor = settings.loss_floor;
        context.fitter.tape.own = try .init(arena, known);
        context.operators = settings.operators;
        context.probe = probe;
        context.positive = positive;
        context.variables = variables;
        context.parts = if (settings.techniques.parts) try parts.collect(arena, known) else &.{};
        island.sparse.terms = try .init(arena, context, .terms, settings.library_size);
        island.sparse.factors = try .init(arena, context, .factors, settings.library_size);
        island.population = .{
            .members = try arena.alloc(populations.Member, settings.population),
            .genomes = try arena.alloc(genomes.Genome, settings.population),
            .has_niches = settings.techniques.niches,
        };
        for (&island.child.walks) |*walk| walk.randomize(context, settings.turns);
        var mean = [_]program.Token{.{ .op = .constant }};
        const loss = context.fitter.polish(&mean, rows, fitters.worst);
        island.hall.offer(&mean, loss, island.costOf(&mean));
        for (0..known.count) |i| island.remember(known.get(i));
    }

    fn costOf(island: *const Island, tokens: []const program.Token) usize {
        const breaches: usize = if (island.units) |units| units.breaches(tokens) else 0;
        return rules.cost(tokens) + breaches * island.settings.breach_cost;
    }

    fn remember(island: *Island, tokens: []const program.Token) void {
        if (!island.isAllowed(tokens)) return;
        const fitter = &island.context.fitter;
        const loss = fitter.loss(tokens, island.rows);
        var cost = island.costOf(tokens) + hazards.restrictions(tokens);
        if (!(loss < island.hall.record(cost))) return;
        cost += fitter.touchiness(tokens, island.rows);
        if (island.lookout.findsHazard(&fitter.tape, tokens, island.rows)) cost += island.settings.hazard_cost;
        island.hall.offer(tokens, loss, cost);
    }

    /// Takes a formula as a candidate, for the hall and for the population.
    pub fn welcome(island: *Island, tokens: []const program.Token) void {
        var formula: Program = .{};
        formula.set(tokens);
        island.context.normalize(&formula, .kept) catch return;
        var copy = formula;
        if (breeding.openScales(&copy, copy.len - 1)) island.judge(&copy) else |_| {}
        island.develop(&formula, fitters.worst) catch {};
    }

    pub fn advance(island: *Island, count: usize) void {
        for (0..count) |_| {
            island.breed() catch {};
            island.offspring += 1;
        }
        var formula: Program = .{};
        const population = &island.population;
        for (population.members[0..population.count], 0..) |*member, i| if (member.rank <= 1 and !member.is_judged) {
            member.is_judged = true;
            population.genomes[i].express(&formula) catch continue;
            island.context.normalize(&formula, .kept) catch continue;
            const record = island.hall.record(member.cost + hazards.restrictions(formula.tokens()));
            if (island.context.fitter.loss(formula.tokens(), island.rows) < 4 * record) island.judge(&formula);
        };
    }

    fn drawVariation(island: *Island) Variation {
        const techniques = island.settings.techniques;
        if (island.population.count == 0 or island.offspring < island.settings.population) return .seed;
        for (0..100) |_| {
            const variation = island.context.random.weighted(Variation, &.{
                .{ .seed, 4 },  .{ .cross, 6 },   .{ .mutate, 12 }, .{ .refine, 1 },
                .{ .edit, 35 }, .{ .regrow, 20 }, .{ .relax, 5 },
            });
            if (switch (variation) {
                .seed => true,
                .cross, .mutate => techniques.cube_operators,
                .refine => techniques.tree_search,
                .edit => techniques.edits,
                .regrow => techniques.regrowth,
                .relax => techniques.relaxation,
            }) return variation;
        }
        return .seed;
    }

    fn breed(island: *Island) breeding.Error!void {
        const context = &island.context;
        const variation = island.drawVariation();
        var formula: Program = .{};
        if (variation == .seed) {
            try island.seed(&formula);
            return island.develop(&formula, fitters.worst);
        }
        const parent = island.population.tournament(&context.random);
        const parent_loss = island.population.members[parent].loss;
        island.child = island.population.genomes[parent];
        switch (variation) {
            .cross, .mutate, .refine => try island.varyCubes(variation, &formula, parent_loss),
            else => try island.varyTree(variation, &formula),
        }
        try island.develop(&formula, parent_loss);
    }

    fn seed(island: *Island, formula: *Program) breeding.Error!void {
        const context = &island.context;
        if (island.settings.techniques.regrowth and (island.offspring == 0 or context.random.chance(0.7))) {
            if (island.offspring == 0) return regrowth.powerLaw(context, &island.sparse, formula);
            try formula.push(.constant);
            return regrowth.regrow(context, &island.sparse, formula, 0);
        }
        island.child.walks[0].randomize(context, island.settings.turns);
        island.child.count = 1;
        island.child.offset = 1;
        try island.child.express(formula);
    }

    fn varyCubes(island: *Island, variation: Variation, formula: *Program, parent_loss: f64) breeding.Error!void {
        const context = &island.context;
        const child = &island.child;
        const index = context.random.below(child.count);
        switch (variation) {
            .cross => {
                const mate = island.population.mate(child, &context.random);
                child.walks[index].cross(&mate.walks[context.random.below(mate.count)], &context.random);
            },
            .mutate => child.walks[index].mutate(context, island.settings.turns),
            else => try refine(context, &island.sparse, child, index, island.settings.turns),
        }
        // Most of these offspring are poor: a scale and an offset are enough to tell.
        if (child.offset == 0) child.offset = std.math.floatMin(f32);
        try child.express(formula);
        try breeding.openScales(formula, formula.len - 1);
        if (!(context.fitter.project(formula.buffer[0..formula.len], context.probe) < 4 * parent_loss)) {
            return error.NotApplicable;
        }
    }

    fn varyTree(island: *Island, variation: Variation, formula: *Program) breeding.Error!void {
        const context = &island.context;
        try island.child.express(formula);
        try context.normalize(formula, .kept);
        switch (variation) {
            .edit => {
                var donor: Program = .{};
                try island.population.mate(&island.child, &context.random).express(&donor);
                try edits.edit(context, formula, island.site(formula), donor.tokens());
                if (context.random.chance(0.3)) try edits.edit(context, formula, island.site(formula), donor.tokens());
            },
            .regrow => try regrowth.regrow(context, &island.sparse, formula, island.site(formula)),
            else => try edits.relax(context, formula, island.site(formula)),
        }
    }

    /// Mostly an inner node: half of all nodes are leaves, where a change does little.
    fn site(island: *Island, formula: *const Program) usize {
        const random = &island.context.random;
        if (random.chance(0.75)) for (0..3) |_| {
            const node = random.below(formula.len);
            if (formula.buffer[node].arity() > 0) return node;
        };
        return if (random.chance(0.15)) formula.len - 1 else random.below(formula.len);
    }

    /// Tunes and tidies an offspring on the probe, and adds it to the population if it deserves it.
    fn develop(island: *Island, formula: *Program, parent_loss: f64) breeding.Error!void {
        const context = &island.context;
        try context.normalize(formula, .kept);
        try breeding.openScales(formula, formula.len - 1);
        if (island.isStale(formula.tokens())) return;
        const goal = @max(parent_loss, 3 * island.population.record(island.costOf(formula.tokens())));
        var loss = context.fitter.polish(formula.buffer[0..formula.len], context.probe, goal);
        if (!(loss < @min(goal, 1))) return;
        if (island.settings.techniques.tidying) {
            const least = 2 * rules.nats_per_cost / @as(f64, @floatFromInt(context.probe.count));
            loss = tidy(context, formula, context.probe, loss, context.random.logUniform(least, least + 0.2));
        }
        try context.normalize(formula, .kept);
        if (!island.isAllowed(formula.tokens())) return;
        var member: populations.Member = .{
            .loss = loss,
            .log_loss = @log(loss),
            .cost = island.costOf(formula.tokens()),
        };
        var slot = island.population.vacancy(member) orelse return;
        const is_wary = island.settings.pole_cost > 0;
        if (is_wary and island.lookout.findsPole(&context.fitter.tape, formula.tokens(), context.probe)) {
            member.cost += island.settings.pole_cost;
            slot = island.population.vacancy(member) orelse return;
        }
        try island.child.encode(formula.tokens(), island.settings.turns, &context.random);
        if (island.child.count > 0) island.population.place(slot, member, &island.child);
    }

    fn isAllowed(island: *const Island, tokens: []const program.Token) bool {
        return island.settings.operators.allowAll(tokens) and rules.size(tokens) <= island.settings.max_size;
    }

    /// A structure gets a few tries, as tuning from another start may end elsewhere.
    fn isStale(island: *Island, tokens: []const program.Token) bool {
        const hash = rules.structure(tokens) << 2;
        const entry = &island.tried[hash >> 50];
        if (entry.* >> 2 << 2 != hash) entry.* = hash;
        if (entry.* & 3 == 2) return true;
        entry.* += 1;
        return false;
    }

    /// Refits a formula on all rows, and offers it to the hall in its shortest form.
    fn judge(island: *Island, formula: *Program) void {
        const context = &island.context;
        const restrictions = hazards.restrictions(formula.tokens());
        var loss = context.fitter.polish(formula.buffer[0..formula.len], island.rows, fitters.worst);
        if (!(loss < 2 * island.hall.record(island.costOf(formula.tokens()) + restrictions))) return;
        const parsimony = 2 * rules.nats_per_cost / @as(f64, @floatFromInt(island.rows.count));
        if (island.settings.techniques.tidying) loss = tidy(context, formula, island.rows, loss, parsimony);
        for ([_]breeding.Arrangement{ .kept, .expanded, .factorized, .cleared }) |arrangement| {
            context.normalize(formula, arrangement) catch return;
            island.remember(formula.tokens());
        }
    }
};
