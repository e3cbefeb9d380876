//! Rewriting a random program must keep its values, wherever it had reliable ones.
const std = @import("std");
const simd = @import("../math/simd.zig");
const operators = @import("../operators/operators.zig");
const program = @import("program.zig");
const rewriting = @import("rewrite.zig");
const tapes = @import("tape.zig");
const batch_rows = @import("batch.zig").batch_rows;
const Random = @import("../search/random.zig").Random;
const Batch = tapes.Batch;
const Program = program.Program;

const rounds = 100_000;
/// The last column holds whole numbers, to which a negative base can be raised.
const positive = [_]bool{ true, true, false, false, false };
/// Few and round, so that terms often cancel, tie and share factors.
const numbers = [_]f64{ 1, -1, 2, -2, 3, 0.5, -0.5, 1.5, 0.3, -2.7, 4, std.math.pi / 2.0 };

fn grow(random: *Random, out: *Program, depth: usize) Program.Error!void {
    const op: program.Op = if (depth == 0 or random.chance(0.1))
        .variable
    else if (random.chance(0.5))
        random.pick(program.Op, &.{ .add, .sub, .mul, .div, .power })
    else
        random.pick(program.Op, operators.all);
    if (op == .variable) return out.pushVariable(random.below(positive.len));
    for (0..operators.get(op, "arity")) |_| try grow(random, out, depth - 1);
    try out.pushValue(op, if (operators.get(op, "holds_number")) random.pick(f64, &numbers) else 0);
}

/// For each row, how far the result moves if every step is off by a relative error of one.
/// It is infinite where the algebra promises nothing.
fn sensitivities(tape: *tapes.Tape, tokens: []const program.Token) [batch_rows]f64 {
    tape.backward(tokens, &@splat(@splat(1)), .full);
    var sums: [batch_rows]f64 = @splat(0);
    for (tokens, 0..) |token, i| for (&sums, 0..) |*sum, row| {
        const value = simd.constElements(f64, tape.values[i])[row];
        sum.* += @abs(value * simd.constElements(f64, tape.adjoints[i])[row]);
        if (!(@abs(value) < 1e6)) sum.* = std.math.inf(f64);
        if (token.op != .pow and token.op != .power) continue;
        // A root of zero magnifies rounding without bound, which the slope there does not show.
        const base = simd.constElements(f64, tape.values[tape.lefts[i]])[row];
        if (base == 0) sum.* = std.math.inf(f64);
        // A computed exponent is whole only by the luck of its rounding.
        if (base < 0 and token.op == .pow and tokens[i - 1].op != .variable) sum.* = std.math.inf(f64);
    };
    return sums;
}

fn show(tokens: []const program.Token) void {
    for (tokens) |token| std.debug.print("{t}({d}, {d}) ", .{ token.op, token.index, token.value });
    std.debug.print("\n", .{});
}

test "every arrangement keeps a program's values" {
    const tape = try tapes.Tape.create(std.testing.allocator, .{});
    defer std.testing.allocator.destroy(tape);
    var arena = std.heap.ArenaAllocator.init(std.testing.allocator);
    defer arena.deinit();
    var random = Random.init(1);
    var columns: [positive.len]Batch = undefined;
    for (&columns, positive) |*column, is_positive| for (simd.elements(f64, column)) |*value| {
        value.* = random.logUniform(0.2, 3) * if (is_positive) 1 else random.sign();
    };
    for (simd.elements(f64, &columns[positive.len - 1])) |*value| value.* = @round(value.*);
    var compared: usize = 0;
    var faults: usize = 0;
    for (0..rounds) |_| {
        var original: Program = .{};
        try grow(&random, &original, 1 + random.below(5));
        const expected = tape.forward(original.tokens(), &columns).*;
        const scales = sensitivities(tape, original.tokens());
        for (std.enums.values(rewriting.Arrangement)) |arrangement| {
            defer _ = arena.reset(.retain_capacity);
            var rewritten = original;
            rewriting.rewrite(arena.allocator(), &rewritten, &positive, arrangement) catch continue;
            const actual = simd.constElements(f64, tape.forward(rewritten.tokens(), &columns));
            for (simd.constElements(f64, &expected), actual, scales) |before, after, scale| {
                if (!(scale < 1e6)) continue;
                compared += 1;
                if (@abs(after - before) <= 1e-9 * (1 + scale)) continue;
                std.debug.print("{t}: {d} became {d}\n", .{ arrangement, before, after });
                show(original.tokens());
                show(rewritten.tokens());
                faults += 1;
                break;
            }
        }
    }
    try std.testing.expectEqual(0, faults);
    try std.testing.expect(compared > rounds * batch_rows);
}
