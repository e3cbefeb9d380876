//! The cube-walk genome. A cube's 27 cells each hold a token; a walk from the corner reads
//! the cells that it visits as a stack program. A formula is a sum of scaled walks.
const std = @import("std");
const program = @import("../../expression/program.zig");
const breeding = @import("../breeding_context.zig");
const Random = @import("../random.zig").Random;
const BreedingContext = breeding.BreedingContext;
const Program = program.Program;
const Token = program.Token;

pub const cell_count = 27;
pub const max_turns = 63;
pub const max_walks = 8;
/// Forward or back along each of three axes.
pub const move_count = 6;

fn step(cell: usize, move: u8) usize {
    std.debug.assert(cell < cell_count and move < move_count);
    const stride = ([_]usize{ 1, 3, 9 })[move / 2];
    const coordinate = cell / stride % 3;
    return cell - coordinate * stride + (coordinate + 1 + move % 2) % 3 * stride;
}

pub const Walk = struct {
    cells: [cell_count]Token,
    moves: [max_turns]u8,
    turns: usize,
    scale: f64,

    pub fn randomize(walk: *Walk, context: *BreedingContext, turns: usize) void {
        std.debug.assert(turns <= max_turns);
        for (&walk.cells) |*cell| cell.* = randomToken(context);
        walk.cells[0] = .{ .op = .variable, .index = context.variable() };
        for (&walk.moves) |*move| move.* = @intCast(context.random.below(move_count));
        walk.turns = context.random.below(turns + 1);
        walk.scale = 1;
    }

    /// Appends the walk's program. An operator that lacks operands is passed over, and the
    /// result is whatever ends on top of the stack.
    pub fn read(walk: *const Walk, out: *Program) breeding.Error!void {
        var visited: Program = .{};
        var cell: usize = 0;
        var height: usize = 0;
        for (0..walk.turns + 1) |turn| {
            const token = walk.cells[cell];
            if (turn < walk.turns) cell = step(cell, walk.moves[turn]);
            if (height < token.arity()) continue;
            height = height + 1 - token.arity();
            try visited.append(&.{token});
        }
        if (height == 0) return error.NotApplicable;
        try out.append(visited.tokens()[program.start(visited.tokens(), visited.len - 1)..]);
    }

    /// Lays `tokens` along a path that visits each cell once. The other cells keep their tokens.
    fn write(walk: *Walk, tokens: []const Token, random: *Random) void {
        std.debug.assert(tokens.len > 0 and tokens.len <= cell_count);
        if (!walk.isSelfAvoiding(tokens.len - 1)) {
            const first_axis = random.below(3);
            const direction = random.below(2);
            for (walk.moves[0 .. cell_count - 1], 1..) |*move, turn| {
                const axis = first_axis + @as(usize, @intFromBool(turn % 3 == 0)) + @intFromBool(turn % 9 == 0);
                move.* = @intCast(axis % 3 * 2 + direction);
            }
        }
        walk.turns = tokens.len - 1;
        var cell: usize = 0;
        for (tokens, walk.moves[0..tokens.len]) |token, move| {
            walk.cells[cell] = token;
            cell = step(cell, move);
        }
    }

    fn isSelfAvoiding(walk: *const Walk, turns: usize) bool {
        var visited: u32 = 1;
        var cell: usize = 0;
        for (walk.moves[0..turns]) |move| {
            cell = step(cell, move);
            visited |= @as(u32, 1) << @intCast(cell);
        }
        return @popCount(visited) == turns + 1;
    }

    /// Changes one cell on the path, one move, or the length.
    pub fn mutate(walk: *Walk, context: *BreedingContext, turns: usize) void {
        const turn = context.random.below(walk.turns + 1);
        switch (context.random.below(4)) {
            0 => walk.moves[@min(turn, max_turns - 1)] = @intCast(context.random.below(move_count)),
            1 => walk.turns = @min(turns, (walk.turns + context.random.below(7)) -| 2),
            else => {
                var cell: usize = 0;
                for (walk.moves[0..turn]) |move| cell = step(cell, move);
                walk.cells[cell] = randomToken(context);
            },
        }
    }

    /// Uniform crossover: each cell comes from either parent.
    pub fn cross(walk: *Walk, other: *const Walk, random: *Random) void {
        for (&walk.cells, other.cells) |*cell, theirs| if (random.chance(0.5)) {
            cell.* = theirs;
        };
    }

    /// The number of turns at which two walks are not on the same cell with the same token.
    pub fn distance(walk: *const Walk, other: *const Walk) usize {
        var differences = @max(walk.turns, other.turns) - @min(walk.turns, other.turns);
        var ours: usize = 0;
        var theirs: usize = 0;
        for (0..@min(walk.turns, other.turns)) |turn| {
            const own, const others = .{ walk.cells[ours], other.cells[theirs] };
            differences += @intFromBool(ours != theirs or own.op != others.op or own.index != others.index);
            ours = step(ours, walk.moves[turn]);
            theirs = step(theirs, other.moves[turn]);
        }
        return differences;
    }
};

fn randomToken(context: *BreedingContext) Token {
    const random = &context.random;
    const variable: Token = .{ .op = .variable, .index = context.variable() };
    const Kind = enum { variable, constant, infix, power, function };
    const token: Token = switch (random.weighted(Kind, &.{
        .{ .variable, 8 }, .{ .constant, 1 }, .{ .infix, 7 }, .{ .power, 2 }, .{ .function, 2 },
    })) {
        .variable => variable,
        .constant => .{ .op = .constant, .value = random.sign() * random.logUniform(0.2, 5) },
        .infix => .{ .op = random.weighted(program.Op, &.{
            .{ .add, 2 }, .{ .sub, 2 }, .{ .mul, 4 }, .{ .div, 3 }, .{ .pow, 1 },
        }) },
        .power => .{ .op = .power, .value = random.pick(f64, &.{ 2, 2, 0.5, 3 }) },
        .function => .{ .op = context.function() catch return variable },
    };
    return if (context.operators.allow(token)) token else variable;
}

pub const Genome = struct {
    walks: [max_walks]Walk,
    count: usize,
    offset: f64,

    pub fn express(genome: *const Genome, out: *Program) breeding.Error!void {
        out.len = 0;
        if (genome.count == 0) return out.pushValue(.constant, genome.offset);
        for (genome.walks[0..genome.count], 0..) |*walk, i| {
            try walk.read(out);
            if (walk.scale != 1) try out.pushValue(.scale, walk.scale);
            if (i > 0) try out.push(.add);
        }
        if (genome.offset != 0) try out.pushValue(.shift, genome.offset);
    }

    /// Makes the genome express `tokens`, with one walk for each top-level term.
    pub fn encode(genome: *Genome, tokens: []const Token, turns: usize, random: *Random) breeding.Error!void {
        genome.count = 0;
        genome.offset = 0;
        try genome.addTerms(tokens, 1, @min(turns + 1, cell_count), random);
    }

    fn addTerms(
        genome: *Genome,
        tokens: []const Token,
        scale: f64,
        longest: usize,
        random: *Random,
    ) breeding.Error!void {
        const top = tokens[tokens.len - 1];
        const operands = tokens[0 .. tokens.len - 1];
        switch (top.op) {
            .constant => genome.offset += scale * top.value,
            .shift => {
                genome.offset += scale * top.value;
                try genome.addTerms(operands, scale, longest, random);
            },
            .neg => try genome.addTerms(operands, -scale, longest, random),
            .scale => try genome.addTerms(operands, scale * top.value, longest, random),
            .add, .sub => {
                const middle = program.start(operands, operands.len - 1);
                try genome.addTerms(operands[0..middle], scale, longest, random);
                try genome.addTerms(operands[middle..], if (top.op == .add) scale else -scale, longest, random);
            },
            else => {
                if (genome.count == max_walks or tokens.len > longest) return error.TooLarge;
                genome.walks[genome.count].write(tokens, random);
                genome.walks[genome.count].scale = scale;
                genome.count += 1;
            },
        }
    }
};

test "any program of up to 27 tokens can be laid on a cube and read back" {
    var random = Random.init(3);
    var walk: Walk = .{ .cells = @splat(.{ .op = .abs }), .moves = undefined, .turns = 0, .scale = 1 };
    for (0..200) |_| {
        for (&walk.moves) |*move| move.* = @intCast(random.below(move_count));
        var tokens: Program = .{};
        try tokens.pushVariable(0);
        for (0..random.below(cell_count)) |i| try tokens.pushValue(.shift, @floatFromInt(i));
        walk.write(tokens.tokens(), &random);
        var read: Program = .{};
        try walk.read(&read);
        try std.testing.expectEqualDeep(tokens.tokens(), read.tokens());
    }
}
