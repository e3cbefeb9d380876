//! Reverse-mode derivatives of a program, on one batch of rows.
const std = @import("std");
const simd = @import("../math/simd.zig");
const operators = @import("operators.zig");
const program = @import("program.zig");
const Matrix = @import("../matrix.zig").Matrix;
const Token = program.Token;

pub const Batch = operators.Batch(f64);
const V = simd.Vector(f64);
const capacity = program.Program.capacity;
pub const Positions = std.StaticBitSet(capacity);

pub const Tape = struct {
    /// Each token's value, after `forward`.
    values: [capacity]*const Batch,
    /// The derivative of the seeded result by each wanted token's value, after `backward`.
    adjoints: [capacity]*const Batch,
    /// The position of each binary token's first operand; its second is just before it.
    lefts: [capacity]u8,
    value_slots: [capacity]Batch,
    adjoint_slots: [capacity]Batch,

    pub fn forward(tape: *Tape, tokens: []const Token, columns: []const Batch) *const Batch {
        var stack: [capacity]u8 = undefined;
        var height: usize = 0;
        for (tokens, 0..) |token, i| {
            const arity = token.op.arity();
            height -= arity;
            if (token.op == .variable) {
                tape.values[i] = &columns[token.index];
            } else {
                const out = &tape.value_slots[i];
                if (arity > 0) tape.lefts[i] = stack[height];
                const a = if (arity > 0) tape.values[stack[height]] else out;
                operators.apply(f64, token, out, a, if (arity > 1) tape.values[i - 1] else a);
                tape.values[i] = out;
            }
            stack[height] = @intCast(i);
            height += 1;
        }
        return tape.values[tokens.len - 1];
    }

    /// `targets` and every token above them. Needs a `forward` of the same structure.
    pub fn ancestry(tape: *const Tape, tokens: []const Token, targets: []const u8) Positions {
        var wanted: Positions = .empty;
        for (targets) |target| wanted.set(target);
        for (tokens, 0..) |token, i| {
            if (token.op.arity() > 0 and (wanted.isSet(i - 1) or wanted.isSet(tape.lefts[i]))) wanted.set(i);
        }
        return wanted;
    }

    pub fn backward(tape: *Tape, tokens: []const Token, seed: *const Batch, wanted: Positions) void {
        var i = tokens.len - 1;
        tape.adjoints[i] = seed;
        while (i > 0) : (i -= 1) {
            const arity = tokens[i].op.arity();
            if (arity > 0 and wanted.isSet(tape.lefts[i])) tape.propagate(tokens[i], i, false);
            if (arity > 1 and wanted.isSet(i - 1)) tape.propagate(tokens[i], i, true);
        }
    }

    fn propagate(tape: *Tape, token: Token, i: usize, comptime to_right: bool) void {
        const child = if (to_right) i - 1 else tape.lefts[i];
        const above = tape.adjoints[i];
        if (token.op == .add or token.op == .shift or (token.op == .sub and !to_right)) {
            tape.adjoints[child] = above;
            return;
        }
        const out = &tape.adjoint_slots[child];
        const left = tape.values[tape.lefts[i]];
        switch (token.op) {
            .sin => operators.map(f64, .cos, out, left),
            .cos => operators.map(f64, .sin, out, left),
            .pow => if (to_right) logMagnitude(out, left),
            else => {},
        }
        const one: V = @splat(1);
        const zero: V = @splat(0);
        const value: V = @splat(token.value);
        switch (token.op) {
            .constant, .variable, .add, .shift, _ => unreachable,
            inline else => |op| for (out, above, left, tape.values[i - 1], tape.values[i]) |*result, adjoint, a, b, f| {
                result.* = adjoint * switch (op) {
                    .sub, .neg => -one,
                    .mul => if (to_right) a else b,
                    .div => if (to_right) -f / b else one / b,
                    .pow => if (to_right) f * result.* else simd.select(a == zero, zero, b * f / a),
                    .scale => value,
                    .power => if (token.value == 2) a + a else simd.select(a == zero, zero, value * f / a),
                    .abs => simd.select(a < zero, -one, one),
                    .exp => f,
                    .log => one / a,
                    .sin => result.*,
                    .cos => -result.*,
                    .tanh => one - f * f,
                    .asin => one / @sqrt(one - a * a),
                    .acos => -one / @sqrt(one - a * a),
                    .atan => one / (one + a * a),
                    else => comptime unreachable,
                };
            },
        }
        tape.adjoints[child] = out;
    }

    /// The derivative of the seeded result by the number that token `i` holds.
    pub fn byConstant(tape: *const Tape, tokens: []const Token, i: usize, out: *Batch) void {
        const adjoint = tape.adjoints[i];
        switch (tokens[i].op) {
            .scale => for (out, adjoint, tape.values[i - 1]) |*result, above, operand| {
                result.* = above * operand;
            },
            .power => {
                logMagnitude(out, tape.values[i - 1]);
                for (out, adjoint, tape.values[i]) |*result, above, f| result.* *= above * f;
            },
            else => out.* = adjoint.*,
        }
    }
};

/// Writes a program's values, then its derivative by each tunable number, as the columns of `out`.
pub fn differentiate(arena: std.mem.Allocator, tokens: []const Token, x: Matrix(f64), out: Matrix(f64)) !void {
    if (tokens.len > capacity) return error.InvalidProgram;
    var buffer: [capacity]u8 = undefined;
    var places: std.ArrayList(u8) = .initBuffer(&buffer);
    for (tokens, 0..) |token, i| if (token.isTunable()) places.appendAssumeCapacity(@intCast(i));
    if (out.rows != x.rows or out.columns != 1 + places.items.len) return error.InvalidArgument;
    const tape = try arena.create(Tape);
    const columns = try arena.alloc(Batch, x.columns);
    const ones: Batch = @splat(@splat(1));
    var start: usize = 0;
    while (start < x.rows) : (start += operators.batch_rows) {
        for (tokens) |token| if (token.op == .variable) x.gather(start, token.index, simd.elements(f64, &columns[token.index]));
        out.scatter(start, 0, simd.constElements(f64, tape.forward(tokens, columns)));
        tape.backward(tokens, &ones, tape.ancestry(tokens, places.items));
        for (places.items, 1..) |place, column| {
            var derivative: Batch = undefined;
            tape.byConstant(tokens, place, &derivative);
            out.scatter(start, column, simd.elements(f64, &derivative));
        }
    }
}

/// `log|x|`, and 0 at 0, where it only ever multiplies a power of that zero.
fn logMagnitude(out: *Batch, x: *const Batch) void {
    for (out, x) |*result, value| result.* = simd.select(value == @as(V, @splat(0)), @as(V, @splat(1)), @abs(value));
    operators.map(f64, .log, out, out);
}

test "derivatives agree with central differences for every operator" {
    const tape = try std.testing.allocator.create(Tape);
    defer std.testing.allocator.destroy(tape);
    const columns = [_]Batch{@splat(@splat(0.7))};
    for (@backingInt(program.Op.add)..@backingInt(program.Op.atan) + 1) |code| {
        const op: program.Op = @fromBackingInt(@intCast(code));
        var built: program.Program = .{};
        try built.append(&.{ .{ .op = .variable }, .{ .op = .scale, .value = 0.9 } });
        if (op.arity() == 2) try built.pushValue(.constant, 1.3);
        try built.pushValue(op, 1.7);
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
