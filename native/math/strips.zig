//! Positive definite systems of a few hundred rows, in single precision.
//!
//! A matrix is a run of strips, each two vectors wide and stored row after row. Only its upper triangle
//! counts, but the blocks on the diagonal are filled whole.
const std = @import("std");
const simd = @import("simd.zig");

pub const width = 2 * simd.lanes(f32);
pub const Line = @Vector(width, f32);
/// So many lines are summed in registers at once.
pub const tile = simd.registers / 4;

pub inline fn scalars(lines: []Line) []f32 {
    return @as([*]f32, @ptrCast(lines.ptr))[0 .. lines.len * width];
}

pub const Square = struct {
    storage: []Line,
    /// Of the factor's diagonal.
    reciprocals: []f32,
    /// The number of strips in use.
    count: usize = 0,

    pub fn init(arena: std.mem.Allocator, most_rows: usize) !Square {
        const count = @divCeil(most_rows, width);
        return .{
            .storage = try arena.alloc(Line, count * count * width),
            .reciprocals = try arena.alloc(f32, count * width),
        };
    }

    pub inline fn strip(square: Square, index: usize) []Line {
        return square.storage[index * square.count * width ..][0 .. square.count * width];
    }

    pub inline fn at(square: Square, row: usize, column: usize) *f32 {
        return &scalars(square.strip(column / width))[row * width + column % width];
    }

    /// The products of a tile of columns, from `column` on, with a strip, over the rows `start` to `end`.
    pub inline fn products(square: Square, column: usize, right: []const Line, start: usize, end: usize) [tile]Line {
        const left = scalars(square.strip(column / width)).ptr + column % width;
        var sums: [tile]Line = @splat(@splat(0));
        for (right[start..end], start..) |line, row| inline for (&sums, 0..) |*sum, k| {
            sum.* = simd.fma(@as(Line, @splat(left[row * width + k])), line, sum.*);
        };
        return sums;
    }

    /// Adds AᵀA, where A is the first rows of `other`.
    pub fn addProducts(square: Square, other: Square, rows: usize) void {
        for (0..square.count) |index| for (0..(index + 1) * width / tile) |k| {
            const lines = other.products(k * tile, other.strip(index), 0, rows);
            for (square.strip(index)[k * tile ..][0..tile], lines) |*sum, line| sum.* += line;
        };
    }

    /// Overwrites the matrix with U, where UᵀU is the matrix. No pivot falls below `least`.
    pub fn factor(square: Square, least: f32) void {
        for (0..square.count) |index| {
            square.eliminate(square.strip(index), 0, 0, index * width, null);
            square.eliminate(square.strip(index), 0, index * width, (index + 1) * width, least);
        }
    }

    /// Fills `out` with U⁻ᵀ, which is lower triangular.
    pub fn invertFactor(square: Square, out: *Square) void {
        out.count = square.count;
        for (0..square.count) |index| {
            const first = index * width;
            @memset(out.strip(index)[first..], @splat(0));
            for (first..first + width) |row| out.at(row, row).* = 1;
            square.eliminate(out.strip(index), first, first, square.count * width, null);
        }
    }

    /// Forward substitution on a strip that is zero before `first`. With `least`, the rows hold the pivots.
    fn eliminate(square: Square, right: []Line, first: usize, start: usize, end: usize, least: ?f32) void {
        @setEvalBranchQuota(10_000);
        var row = start;
        while (row < end) : (row += tile) {
            var lines = square.products(row, right, first, row);
            inline for (&lines, 0..) |*line, k| {
                line.* = right[row + k] - line.*;
                inline for (0..k) |earlier| {
                    line.* = simd.fma(@as(Line, @splat(-square.at(row + earlier, row + k).*)), lines[earlier], line.*);
                }
                if (least) |floor| {
                    const lane: u32 = @intCast((row + k) % width);
                    square.reciprocals[row + k] = 1 / @sqrt(@max(@as([width]f32, line.*)[lane], floor));
                    const is_upper = std.simd.iota(u32, width) > @as(@Vector(width, u32), @splat(lane));
                    line.* = simd.select(is_upper, line.*, @as(Line, @splat(0)));
                }
                line.* *= @splat(square.reciprocals[row + k]);
                right[row + k] = line.*;
            }
        }
    }

    /// Overwrites `right` with the solution, once the matrix is factored.
    pub fn solve(square: Square, right: []Line) void {
        const values = scalars(right);
        for (0..square.count) |index| {
            var line = right[index];
            for (square.strip(index)[0 .. (index + 1) * width], 0..) |entries, row| {
                if (row >= index * width) values[row] = @as([width]f32, line)[row % width] * square.reciprocals[row];
                line = simd.fma(@as(Line, @splat(-values[row])), entries, line);
            }
        }
        var row = square.count * width;
        while (row > 0) {
            row -= 1;
            var sum: Line = @splat(0);
            for (row / width..square.count) |index| sum = simd.fma(square.strip(index)[row], right[index], sum);
            values[row] = (values[row] - simd.total(sum)) * square.reciprocals[row];
        }
    }
};

test "solves and inverts a matrix of several strips" {
    var arena = std.heap.ArenaAllocator.init(std.testing.allocator);
    defer arena.deinit();
    const order = 3 * width;
    var square: Square = try .init(arena.allocator(), order);
    var inverse: Square = try .init(arena.allocator(), order);
    square.count = 3;
    var right: [3]Line = @splat(@splat(0));
    // The covariance of a random walk, whose inverse takes second differences.
    for (0..order) |i| for (0..order) |j| {
        square.at(i, j).* = @floatFromInt(@min(i, j) + 1);
        scalars(&right)[i] += square.at(i, j).* * @as(f32, @floatFromInt(j % 3));
    };
    square.factor(0);
    square.solve(&right);
    for (scalars(&right), 0..) |value, j| {
        try std.testing.expectApproxEqAbs(@as(f32, @floatFromInt(j % 3)), value, 1e-2);
    }
    square.invertFactor(&inverse);
    const differences: [width]f32 = inverse.products(0, inverse.strip(0), 0, order)[1];
    try std.testing.expectEqualSlices(f32, &.{ -1, 2, -1, 0 }, differences[0..4]);
}
