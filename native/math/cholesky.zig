//! Small symmetric positive definite systems, held on the stack.
const std = @import("std");

pub const max_order = 32;
pub const Column = [max_order]f64;
pub const Square = [max_order]Column;

pub const Factor = struct {
    order: usize,
    lower: Square,
    inverse_diagonal: Column,

    /// Factors the lower triangle of `matrix`, with its diagonal raised by the share `damping`.
    /// A variable that the earlier ones already determine is held at zero.
    pub fn compute(factor: *Factor, matrix: *const Square, order: usize, damping: f64) void {
        std.debug.assert(order <= max_order);
        factor.order = order;
        for (0..order) |i| {
            const row = &factor.lower[i];
            var pivot = matrix[i][i] * (1 + damping);
            for (0..i) |j| {
                var sum = matrix[i][j];
                for (0..j) |k| sum -= row[k] * factor.lower[j][k];
                row[j] = sum * factor.inverse_diagonal[j];
                pivot -= row[j] * row[j];
            }
            factor.inverse_diagonal[i] = if (pivot > 1e-14 * matrix[i][i]) 1 / @sqrt(pivot) else 0;
        }
    }

    pub fn solve(factor: *const Factor, right: *const Column, out: *Column) void {
        for (0..factor.order) |i| {
            var sum = right[i];
            for (0..i) |k| sum -= factor.lower[i][k] * out[k];
            out[i] = sum * factor.inverse_diagonal[i];
        }
        var i = factor.order;
        while (i > 0) {
            i -= 1;
            out[i] *= factor.inverse_diagonal[i];
            for (0..i) |k| out[k] -= factor.lower[i][k] * out[i];
        }
    }

    pub fn invert(factor: *const Factor, out: *Square) void {
        for (0..factor.order) |i| {
            var unit: Column = @splat(0);
            unit[i] = 1;
            factor.solve(&unit, &out[i]);
        }
    }
};

test "solves a known system and passes over a duplicated variable" {
    var matrix: Square = undefined;
    matrix[0][0..3].* = .{ 4, 2, 4 };
    matrix[1][0..3].* = .{ 2, 3, 2 };
    matrix[2][0..3].* = .{ 4, 2, 4 };
    var right: Column = undefined;
    right[0..3].* = .{ 0, -4, 0 };
    var factor: Factor = undefined;
    var solution: Column = undefined;
    factor.compute(&matrix, 3, 0);
    factor.solve(&right, &solution);
    for ([_]f64{ 1, -2, 0 }, solution[0..3]) |expected, got| try std.testing.expectApproxEqAbs(expected, got, 1e-12);
}
