//! Monte Carlo tree search (UCT) for a better path through one walk's cube.
const std = @import("std");
const genomes = @import("genome.zig");
const sparse_fitting = @import("../closed_form/sparse_fitter.zig");
const breeding = @import("../breeding_context.zig");
const Column = @import("../closed_form/dictionary.zig").Column;
const Program = @import("../../expression/program.zig").Program;

const playouts = 40;

const Node = struct {
    /// Zero where the move has not been tried.
    children: [genomes.move_count]u8 = @splat(0),
    visits: f64 = 0,
    reward: f64 = 0,
};

/// Keeps a random prefix of walk `index`, and finds the rest that best completes the other walks.
pub fn refine(
    context: *breeding.BreedingContext,
    sparse: *sparse_fitting.SparseFitter,
    genome: *genomes.Genome,
    index: usize,
    max_turns: usize,
) breeding.Error!void {
    std.debug.assert(index < genome.count);
    const batches = context.probe.targets.len;
    var factors: Column = undefined;
    var target: Column = undefined;
    @memcpy(factors[0..batches], context.probe.factors);
    for (0..batches) |b| for (&target[b], context.probe.targets[b], factors[b]) |*out, value, factor| {
        out.* = value * factor;
    };
    sparse.pursuit.begin(&target, batches);
    sparse.pursuit.add(&factors, null);
    for (genome.walks[0..genome.count], 0..) |*other, i| if (i != index) try include(context, sparse, other, &factors);
    const baseline = sparse.pursuit.loss();

    var trial = genome.walks[index];
    const prefix = context.random.below(trial.turns + 1);
    var nodes: [playouts + 1]Node = @splat(.{});
    var best: f64 = 0;
    for (1..playouts + 1) |fresh| {
        var trail: [genomes.max_turns + 1]u8 = undefined;
        trail[0] = 0;
        var depth: usize = 0;
        while (prefix + depth < max_turns and trail[depth] != fresh) : (depth += 1) {
            const node = &nodes[trail[depth]];
            const move = choose(&nodes, node, context.random.below(genomes.move_count));
            if (node.children[move] == 0) node.children[move] = @intCast(fresh);
            trial.moves[prefix + depth] = move;
            trail[depth + 1] = node.children[move];
        }
        trial.turns = @min(max_turns, prefix + depth + context.random.below(6));
        for (trial.moves[prefix + depth .. trial.turns]) |*move| {
            move.* = @intCast(context.random.below(genomes.move_count));
        }

        include(context, sparse, &trial, &factors) catch continue;
        const reward = @max(1 - sparse.pursuit.loss() / baseline, 0);
        sparse.pursuit.undo();
        if (reward > best) best, genome.walks[index] = .{ reward, trial };
        for (trail[0 .. depth + 1]) |visited| {
            nodes[visited].visits += 1;
            nodes[visited].reward += reward;
        }
    }
}

fn include(
    context: *breeding.BreedingContext,
    sparse: *sparse_fitting.SparseFitter,
    walk: *const genomes.Walk,
    factors: *Column,
) breeding.Error!void {
    var tokens: Program = .{};
    try walk.read(&tokens);
    sparse.include(context, sparse.terms, tokens.tokens(), factors);
}

/// An untried move if there is one, else the one with the highest upper confidence bound.
fn choose(nodes: []const Node, parent: *const Node, first: usize) u8 {
    var best: u8 = 0;
    var best_bound: f64 = -1;
    for (0..genomes.move_count) |offset| {
        const move: u8 = @intCast((first + offset) % genomes.move_count);
        if (parent.children[move] == 0) return move;
        const child = nodes[parent.children[move]];
        const bound = child.reward / child.visits + @sqrt(0.5 * @log(parent.visits) / child.visits);
        if (bound > best_bound) best, best_bound = .{ move, bound };
    }
    return best;
}
