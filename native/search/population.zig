//! The population. A member's rank is the number of others that are both cheaper and better,
//! and the worst rank dies first, so the best few of every size stay alive.
const std = @import("std");
const Random = @import("random.zig").Random;
const Genome = @import("genome/genome.zig").Genome;

pub const Member = struct {
    loss: f64,
    log_loss: f64,
    cost: usize,
    rank: usize = 0,
    /// Whether the hall of fame has seen it.
    is_judged: bool = false,
};

pub const Population = struct {
    members: []Member,
    genomes: []Genome,
    count: usize = 0,
    /// Without niches, members are ranked by loss alone.
    has_niches: bool,

    fn dominates(population: Population, a: Member, b: Member) bool {
        return a.loss < b.loss and (a.cost <= b.cost or !population.has_niches);
    }

    /// The lowest loss among members that cost no more than `cost`.
    pub fn record(population: Population, cost: usize) f64 {
        var lowest: f64 = 1;
        for (population.members[0..population.count]) |member| if (member.cost <= cost) {
            lowest = @min(lowest, member.loss);
        };
        return lowest;
    }

    /// The slot that a newcomer would take, if it deserves one.
    pub fn vacancy(population: Population, newcomer: Member) ?usize {
        var rank: usize = 0;
        var weakest: usize = 0;
        for (population.members[0..population.count], 0..) |member, i| {
            // An equal loss means the same function in another form.
            if (@abs(member.log_loss - newcomer.log_loss) < 2e-3) return if (newcomer.cost < member.cost) i else null;
            rank += @intFromBool(population.dominates(member, newcomer));
            if (member.rank > population.members[weakest].rank) weakest = i;
        }
        if (population.count < population.members.len) return population.count;
        return if (rank <= population.members[weakest].rank) weakest else null;
    }

    pub fn place(population: *Population, slot: usize, newcomer: Member, genome: *const Genome) void {
        std.debug.assert(slot <= population.count and slot < population.members.len);
        std.debug.assert(genome.count > 0);
        var rank: usize = 0;
        for (population.members[0..population.count], 0..) |*member, i| if (i != slot) {
            member.rank += @intFromBool(population.dominates(newcomer, member.*));
            if (slot < population.count) {
                member.rank -= @intFromBool(population.dominates(population.members[slot], member.*));
            }
            rank += @intFromBool(population.dominates(member.*, newcomer));
        };
        population.members[slot] = newcomer;
        population.members[slot].rank = rank;
        population.genomes[slot] = genome.*;
        population.count = @max(population.count, slot + 1);
    }

    /// Each tournament draws its own price for size, so every part of the front gets to breed.
    pub fn tournament(population: Population, random: *Random) usize {
        std.debug.assert(population.count > 0);
        const parsimony = random.logUniform(0.03, 0.5);
        var winner: usize = 0;
        var best = std.math.inf(f64);
        for (0..4) |_| {
            const entrant = random.below(population.count);
            const member = population.members[entrant];
            const score = member.log_loss + parsimony * @as(f64, @floatFromInt(member.cost));
            if (score < best) winner, best = .{ entrant, score };
        }
        return winner;
    }

    /// A second parent whose path differs from the first's, if a few tournaments find one.
    pub fn mate(population: Population, first: *const Genome, random: *Random) *const Genome {
        for (0..3) |_| {
            const other = &population.genomes[population.tournament(random)];
            if (first.walks[0].distance(&other.walks[0]) > 2) return other;
        }
        return &population.genomes[random.below(population.count)];
    }
};
