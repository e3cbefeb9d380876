//! Reverse-mode derivatives of a program, on one batch of rows.
const std = @import("std");
const operators = @import("../operators/operators.zig");
const simd = @import("../math/simd.zig");
const batches = @import("batch.zig");
const program = @import("program.zig");
const Matrix = @import("../matrix.zig").Matrix;
const Token = program.Token;

pub const Batch = batches.Batch(f64);
const capacity = program.Program.capacity;
pub const Positions = std.StaticBitSet(capacity);

/// A caller's own functions, and a tape to run them on.
pub const Own = struct {
    bodies: []const []const Token = &.{},
    tape: ?*Tape = null,

    /// Copies them from a valid list.
    pub fn init(arena: std.mem.Allocator, list: program.List) !Own {
        if (list.own_count == 0) return .{};
        const bodies = try arena.alloc([]const Token, list.own_count);
        for (bodies, list.count..) |*body, index| body.* = try arena.dupe(Token, list.get(index));
        return .{ .bodies = bodies, .tape = try Tape.create(arena, .{}) };
    }

    /// The body that `token` calls, after a run on `operand`.
    fn run(own: Own, token: Token, operand: *const Batch) ?[]const Token {
        const slot = operators.get(token.op, "own_slot") orelse return null;
        if (slot >= own.bodies.len) return null;
        _ = own.tape.?.forward(own.bodies[slot], @as(*const [1]Batch, operand));
        return own.bodies[slot];
    }
};

pub const Tape = struct {
    own: Own,
    /// Each token's value, after `forward`.
    values: [capacity]*const Batch,
    /// The derivative of the seeded result by each wanted token's value, after `backward`.
    adjoints: [capacity]*const Batch,
    /// The position of each binary token's first operand; its second is just before it.
    lefts: [capacity]u8,
    value_slots: [capacity]Batch,
    adjoint_slots: [capacity]Batch,

    pub fn create(arena: std.mem.Allocator, own: Own) !*Tape {
        const tape = try arena.create(Tape);
        tape.own = own;
        return tape;
    }

    pub fn forward(tape: *Tape, tokens: []const Token, columns: []const Batch) *const Batch {
        std.debug.assert(tokens.len > 0 and tokens.len <= capacity);
        var stack: [capacity]u8 = undefined;
        var height: usize = 0;
        for (tokens, 0..) |token, i| {
            const arity = token.arity();
            height -= arity;
            if (token.op == .variable) {
                tape.values[i] = &columns[token.index];
            } else {
                const out = &tape.value_slots[i];
                if (arity > 0) tape.lefts[i] = stack[height];
                const a = if (arity > 0) tape.values[stack[height]] else out;
                batches.apply(f64, token, out, a, if (arity > 1) tape.values[i - 1] else a);
                if (tape.own.tape) |inner| if (tape.own.run(token, a)) |body| {
                    out.* = inner.values[body.len - 1].*;
                };
                tape.values[i] = out;
            }
            stack[height] = @intCast(i);
            height += 1;
        }
        std.debug.assert(height == 1);
        return tape.values[tokens.len - 1];
    }

    /// `targets` and every token above them. Needs a `forward` of the same structure.
    pub fn ancestry(tape: *const Tape, tokens: []const Token, targets: []const u8) Positions {
        var wanted: Positions = .empty;
        for (targets) |target| wanted.set(target);
        for (tokens, 0..) |token, i| {
            if (token.arity() > 0 and (wanted.isSet(i - 1) or wanted.isSet(tape.lefts[i]))) wanted.set(i);
        }
        return wanted;
    }

    pub fn backward(tape: *Tape, tokens: []const Token, seed: *const Batch, wanted: Positions) void {
        var i = tokens.len - 1;
        tape.adjoints[i] = seed;
        while (i > 0) : (i -= 1) {
            const arity = tokens[i].arity();
            if (arity > 0 and wanted.isSet(tape.lefts[i])) tape.propagate(tokens[i], i, false);
            if (arity > 1 and wanted.isSet(i - 1)) tape.propagate(tokens[i], i, true);
        }
    }

    fn propagate(tape: *Tape, token: Token, i: usize, comptime to_right: bool) void {
        const child = if (to_right) i - 1 else tape.lefts[i];
        const above = tape.adjoints[i];
        // A slope of one needs no copy.
        if (token.op == .add or token.op == .shift or (token.op == .sub and !to_right)) {
            tape.adjoints[child] = above;
            return;
        }
        const sibling = if (to_right) tape.lefts[i] else i - 1;
        const edge: batches.Edge = .{ .token = token, .operand = tape.values[child], .sibling = tape.values[sibling] };
        edge.chain(to_right, tape.values[i], above, &tape.adjoint_slots[child]);
        if (tape.own.tape) |inner| if (tape.own.run(token, tape.values[child])) |body| {
            inner.byVariables(body, above, 0, tape.adjoint_slots[child..][0..1]);
        };
        tape.adjoints[child] = &tape.adjoint_slots[child];
    }

    /// After a `forward`: the derivatives of the seeded result by each variable from `first` on.
    pub fn byVariables(tape: *Tape, tokens: []const Token, seed: *const Batch, first: usize, out: []Batch) void {
        var buffer: [capacity]u8 = undefined;
        var places: std.ArrayList(u8) = .initBuffer(&buffer);
        for (tokens, 0..) |token, i| {
            if (token.op == .variable and token.index >= first) places.appendAssumeCapacity(@intCast(i));
        }
        tape.backward(tokens, seed, tape.ancestry(tokens, places.items));
        @memset(out, @splat(@splat(0)));
        for (places.items) |place| for (&out[tokens[place].index - first], tape.adjoints[place]) |*sum, slope| {
            // As 0 times infinity, at the edge of a domain, where the result does not move.
            sum.* += simd.select(slope - slope == slope - slope, slope, simd.splat(@TypeOf(slope), 0));
        };
    }

    /// The derivative of the seeded result by the number that token `i` holds.
    pub fn byConstant(tape: *const Tape, tokens: []const Token, i: usize, out: *Batch) void {
        std.debug.assert(operators.get(tokens[i].op, "holds_number"));
        const adjoint = tape.adjoints[i];
        switch (tokens[i].op) {
            .scale => for (out, adjoint, tape.values[i - 1]) |*result, above, operand| {
                result.* = above * operand;
            },
            .power => batches.chainExponent(tape.values[i - 1], tape.values[i], adjoint, out),
            else => out.* = adjoint.*,
        }
    }
};

/// Writes a program's values, then its derivative by each tunable number, as the columns of `out`.
pub fn differentiate(arena: std.mem.Allocator, list: program.List, x: Matrix(f64), out: Matrix(f64)) !void {
    const tokens = list.get(0);
    if (tokens.len > capacity) return error.InvalidProgram;
    var buffer: [capacity]u8 = undefined;
    var places: std.ArrayList(u8) = .initBuffer(&buffer);
    for (tokens, 0..) |token, i| if (token.isTunable()) places.appendAssumeCapacity(@intCast(i));
    if (out.rows != x.rows or out.columns != 1 + places.items.len) return error.InvalidArgument;
    const tape = try Tape.create(arena, try .init(arena, list));
    const columns = try arena.alloc(Batch, x.columns);
    const ones: Batch = @splat(@splat(1));
    var start: usize = 0;
    while (start < x.rows) : (start += batches.batch_rows) {
        for (tokens) |token| {
            if (token.op == .variable) x.gather(start, token.index, simd.elements(f64, &columns[token.index]));
        }
        out.scatter(start, 0, simd.constElements(f64, tape.forward(tokens, columns)));
        tape.backward(tokens, &ones, tape.ancestry(tokens, places.items));
        for (places.items, 1..) |place, column| {
            var derivative: Batch = undefined;
            tape.byConstant(tokens, place, &derivative);
            out.scatter(start, column, simd.elements(f64, &derivative));
        }
    }
}

test "derivatives agree with central differences for every operator" {
    const tape = try Tape.create(std.testing.allocator, .{});
    defer std.testing.allocator.destroy(tape);
    const columns = [_]Batch{@splat(@splat(0.7))};
    for (operators.all) |op| {
        const arity = operators.get(op, "arity");
        if (arity == 0 or operators.isOwn(op)) continue;
        var built: program.Program = .{};
        try built.append(&.{ .{ .op = .variable }, .{ .op = .scale, .value = 0.9 } });
        if (arity == 2) try built.pushValue(.constant, 1.3);
        try built.pushValue(op, 1.7);
        if (!operators.get(op, "domain").contains(0.7 * 0.9)) continue;
        for (built.buffer[0..built.len], 0..) |*token, i| if (token.isTunable()) {
            var sides: [2]f64 = undefined;
            for (&sides, [_]f64{ 1e-6, -2e-6 }) |*side, step| {
                token.value += step;
                side.* = tape.forward(built.tokens(), &columns)[0][0];
            }
            tape.backward(built.tokens(), &@splat(@splat(1)), tape.ancestry(built.tokens(), &.{@intCast(i)}));
            var derivative: Batch = undefined;
            tape.byConstant(built.tokens(), i, &derivative);
            try std.testing.expectApproxEqAbs((sides[0] - sides[1]) / 2e-6, derivative[0][0], 1e-5);
        };
    }
}
