//! Sums of waves: a fitted pair of features is one cosine with an amplitude and a phase.
const std = @import("std");
const simd = @import("../math/simd.zig");
const elementary = @import("../math/elementary.zig");
const Matrix = @import("../matrix.zig").Matrix;
const max_input = @import("features.zig").max_input;

const V = simd.Vector(f64);
const Group = [simd.registers / 4]V;
const group_rows = simd.registers / 4 * simd.lanes(f64);

/// `out = sum(amplitude * cos(2π (frequency · x + phase)))`. A row of `waves` is amplitude, phase.
pub fn predict(
    arena: std.mem.Allocator,
    frequencies: Matrix(f64),
    waves: Matrix(f64),
    x: Matrix(f64),
    out: Matrix(f64),
) !void {
    @setEvalBranchQuota(100_000);
    const inputs = try arena.alloc(Group, x.columns);
    var start: usize = 0;
    while (start < x.rows) : (start += group_rows) {
        for (inputs, 0..) |*input, j| {
            x.gather(start, j, simd.elements(f64, input));
            for (input) |*value| value.* = @min(@max(value.*, simd.splat(V, -max_input)), simd.splat(V, max_input));
        }
        var sums: Group = @splat(@splat(0));
        for (0..frequencies.rows) |pair| {
            var phases: Group = @splat(@splat(waves.at(pair, 1).*));
            for (inputs, 0..) |*input, j| {
                const frequency: V = @splat(frequencies.at(pair, j).*);
                inline for (&phases, input) |*phase, value| phase.* = simd.fma(value, frequency, phase.*);
            }
            const amplitude: V = @splat(waves.at(pair, 0).*);
            inline for (&sums, phases) |*sum, phase| sum.* = simd.fma(elementary.cosTurns(phase), amplitude, sum.*);
        }
        out.scatter(start, 0, simd.elements(f64, &sums));
    }
}
