//! Chooses a few columns to explain a target, by an information criterion.
//!
//! All three strategies are modified Gram-Schmidt, so they are as accurate as a QR factorisation.
const std = @import("std");
const simd = @import("../math/simd.zig");
const Matrix = @import("../matrix.zig").Matrix;
const Allocator = std.mem.Allocator;
const V = simd.Vector(f64);

pub const Strategy = enum(u32) { forward, backward, exhaustive, _ };

/// A column is spanned by others once this share of its squared norm is all that is left.
const spanned = 1e-24;
/// Bounds the time of an exhaustive search.
pub const max_subsets = 5_000_000;

pub const Problem = struct {
    columns: Matrix(f64),
    target: Matrix(f64),
    /// A subset of size `k` scores `log(residual sum + floor) + penalties[k]`. Their number limits `k`.
    penalties: Matrix(f64),
    floor: f64,
    /// How many leading columns are in every subset, at no price. They are not reported.
    fixed: usize,

    fn score(problem: Problem, size: usize, squares: f64) f64 {
        return @log(@max(squares, 0) + problem.floor) + problem.penalties.at(size, 0).*;
    }

    fn mostColumns(problem: Problem) usize {
        return @min(problem.penalties.rows - 1, problem.columns.columns - problem.fixed);
    }
};

/// Vectors of equal length, end to end. The last is the target.
const Vectors = struct {
    storage: []V,
    length: usize,

    fn init(arena: Allocator, count: usize, elements: usize) !Vectors {
        const length = @divCeil(elements, simd.lanes(f64));
        const storage = try arena.alloc(V, count * length);
        @memset(storage, @splat(0));
        return .{ .storage = storage, .length = length };
    }

    fn get(vectors: Vectors, index: usize) []V {
        return vectors.storage[index * vectors.length ..][0..vectors.length];
    }
};

fn squaredNorm(vector: []const V) f64 {
    return simd.dot(f64, vector, vector);
}

/// Writes `vector` less its part along `direction` to `out`, and returns that part's multiple.
fn reject(out: []V, vector: []const V, direction: []const V, direction_squares: f64) f64 {
    const multiple = simd.dot(f64, vector, direction) / direction_squares;
    for (out, vector, direction) |*result, value, along| result.* = simd.fma(along, simd.splat(V, -multiple), value);
    return multiple;
}

/// Writes the chosen columns to `chosen` in their order of choice, with their coefficients, and returns how many.
pub fn select(
    arena: Allocator,
    problem: Problem,
    strategy: Strategy,
    chosen: Matrix(u32),
    coefficients: Matrix(f64),
) !usize {
    const count = problem.columns.columns;
    const original = try Vectors.init(arena, count + 1, problem.columns.rows);
    const norms = try arena.alloc(f64, count);
    for (0..count + 1) |j| {
        const values = simd.elements(f64, original.get(j))[0..problem.columns.rows];
        if (j < count) problem.columns.gather(0, j, values) else problem.target.gather(0, 0, values);
        if (j == count) break;
        norms[j] = @sqrt(squaredNorm(original.get(j)));
        for (values) |*value| value.* = if (norms[j] > 0) value.* / norms[j] else 0;
    }
    for (0..problem.fixed) |k| {
        const squares = squaredNorm(original.get(k));
        if (squares > spanned) for (k + 1..count + 1) |j| {
            _ = reject(original.get(j), original.get(j), original.get(k), squares);
        };
        @memset(original.get(k), @splat(0));
    }
    const subset = switch (strategy) {
        .forward => try forward(arena, problem, original),
        .backward => try backward(arena, problem, original),
        .exhaustive => try exhaustive(arena, problem, original),
        _ => return error.InvalidArgument,
    };
    const fit = try Factorization.init(arena, original, subset);
    fit.solve(fit.triangle[fit.rank * fit.stride ..][0..fit.rank]);
    var kept: usize = 0;
    for (subset[0..fit.rank], fit.triangle[fit.rank * fit.stride ..][0..fit.rank]) |column, coefficient| {
        // On exact data, an early choice can turn out to be needless.
        if (!(coefficient * coefficient > 100 * problem.floor)) continue;
        chosen.at(kept, 0).* = column;
        coefficients.at(kept, 0).* = coefficient / norms[column];
        kept += 1;
    }
    return kept;
}

/// `columns = Q R` for unit upper-triangular `R`, with the target as one more column.
const Factorization = struct {
    rank: usize,
    /// The columns of `R`, `stride` apart.
    triangle: []f64,
    stride: usize,
    /// The squared norms of the orthogonal columns of `Q`, then that of the residual.
    squares: []f64,

    /// Moves the columns that earlier ones do not span to the front of `subset`.
    fn init(arena: Allocator, original: Vectors, subset: []u32) !Factorization {
        const stride = subset.len + 1;
        const basis = try Vectors.init(arena, stride, original.length * simd.lanes(f64));
        var fit: Factorization = .{
            .rank = 0,
            .triangle = try arena.alloc(f64, stride * stride),
            .stride = stride,
            .squares = try arena.alloc(f64, stride),
        };
        for (0..stride) |i| {
            const vector = basis.get(fit.rank);
            const column = if (i < subset.len) subset[i] else original.storage.len / original.length - 1;
            @memcpy(vector, original.get(column));
            for (0..fit.rank) |j| {
                fit.triangle[fit.rank * stride + j] = reject(vector, vector, basis.get(j), fit.squares[j]);
            }
            fit.squares[fit.rank] = squaredNorm(vector);
            if (i == subset.len or !(fit.squares[fit.rank] > spanned)) continue;
            subset[fit.rank] = subset[i];
            fit.rank += 1;
        }
        return fit;
    }

    /// Overwrites `values` with `R^-1 values`, for the leading part of `R` of their size.
    fn solve(fit: Factorization, values: []f64) void {
        var k = values.len;
        while (k > 0) {
            k -= 1;
            for (values[0..k], fit.triangle[k * fit.stride ..][0..k]) |*value, entry| value.* -= entry * values[k];
        }
    }
};

fn forward(arena: Allocator, problem: Problem, original: Vectors) ![]u32 {
    const count = problem.columns.columns;
    const work: Vectors = .{ .storage = try arena.dupe(V, original.storage), .length = original.length };
    const direction = try arena.alloc(V, work.length);
    const residual = work.get(count);
    var subset: std.ArrayList(u32) = try .initCapacity(arena, problem.mostColumns());
    var score = problem.score(0, squaredNorm(residual));
    var size: usize = 0;
    while (subset.items.len < problem.mostColumns()) {
        var best: ?usize = null;
        var best_gain: f64 = 0;
        for (0..count) |j| {
            const squares = squaredNorm(work.get(j));
            const along = simd.dot(f64, work.get(j), residual);
            // Among equals, as when one column is a multiple of another, the earlier and simpler wins.
            if (squares > spanned and along * along / squares > best_gain * (1 + 1e-12)) {
                best, best_gain = .{ j, along * along / squares };
            }
        }
        @memcpy(direction, work.get(best orelse break));
        const squares = squaredNorm(direction);
        for (0..count + 1) |j| _ = reject(work.get(j), work.get(j), direction, squares);
        const new_score = problem.score(subset.items.len + 1, squaredNorm(residual));
        subset.appendAssumeCapacity(@intCast(best.?));
        // The first column stays on trial: one with a large offset helps only beside a second.
        if (new_score < score) score, size = .{ new_score, subset.items.len } else if (subset.items.len > 1) break;
    }
    return subset.items[0..size];
}

/// Dropping a column raises the residual sum by the square of the target's part along that
/// column's dual vector, and leaves the other duals less their parts along it.
fn backward(arena: Allocator, problem: Problem, original: Vectors) ![]u32 {
    const everything = try arena.alloc(u32, problem.columns.columns);
    for (everything, 0..) |*column, j| column.* = @intCast(j);
    const fit = try Factorization.init(arena, original, everything);
    const duals = try Vectors.init(arena, fit.rank + 1, fit.rank);
    const unit = try arena.alloc(f64, fit.rank);
    for (0..fit.rank) |k| {
        @memset(unit, 0);
        unit[k] = 1 / @sqrt(fit.squares[k]);
        fit.solve(unit[0 .. k + 1]);
        for (0..k + 1) |j| simd.elements(f64, duals.get(j))[k] = unit[j];
        simd.elements(f64, duals.get(fit.rank))[k] = fit.triangle[fit.rank * fit.stride + k] * @sqrt(fit.squares[k]);
    }
    var active: std.ArrayList(usize) = try .initCapacity(arena, fit.rank);
    for (0..fit.rank) |j| active.appendAssumeCapacity(j);
    var squares = fit.squares[fit.rank];
    while (active.items.len > 0) {
        var weakest: usize = 0;
        var least = std.math.inf(f64);
        for (active.items, 0..) |j, place| {
            const along = simd.dot(f64, duals.get(j), duals.get(fit.rank));
            const rise = along * along / squaredNorm(duals.get(j));
            if (rise <= least) weakest, least = .{ place, rise };
        }
        const size = active.items.len;
        if (size <= problem.mostColumns() and problem.score(size - 1, squares + least) > problem.score(size, squares)) {
            break;
        }
        squares += least;
        const direction = duals.get(active.orderedRemove(weakest));
        const direction_squares = squaredNorm(direction);
        for (active.items) |j| _ = reject(duals.get(j), duals.get(j), direction, direction_squares);
    }
    for (active.items, 0..) |j, place| everything[place] = everything[j];
    return everything[0..active.items.len];
}

fn exhaustive(arena: Allocator, problem: Problem, original: Vectors) ![]u32 {
    const count = problem.columns.columns;
    const depth = problem.mostColumns();
    var of_size: f64 = 1;
    var total: f64 = 0;
    for (0..depth) |k| {
        of_size = of_size * @as(f64, @floatFromInt(count - problem.fixed - k)) / @as(f64, @floatFromInt(k + 1));
        total += of_size;
    }
    if (total > max_subsets) return error.InvalidArgument;
    var walk: Walk = .{
        .problem = problem,
        .levels = try arena.alloc(Vectors, depth + 1),
        .path = try arena.alloc(u32, depth),
        .best = try .initCapacity(arena, depth),
        .score = problem.score(0, squaredNorm(original.get(count))),
    };
    for (walk.levels) |*level| level.* = .{ .storage = try arena.dupe(V, original.storage), .length = original.length };
    if (depth > 0) walk.descend(0, 0);
    return walk.best.items;
}

const Walk = struct {
    problem: Problem,
    /// The later columns and the target, less their parts along the path so far.
    levels: []Vectors,
    path: []u32,
    best: std.ArrayList(u32),
    score: f64,

    fn descend(walk: *Walk, size: usize, first: usize) void {
        const count = walk.problem.columns.columns;
        const level, const next = walk.levels[size..][0..2].*;
        for (first..count) |j| {
            const direction = level.get(j);
            const squares = squaredNorm(direction);
            if (!(squares > spanned)) continue;
            walk.path[size] = @intCast(j);
            _ = reject(next.get(count), level.get(count), direction, squares);
            const score = walk.problem.score(size + 1, squaredNorm(next.get(count)));
            if (score < walk.score - 1e-12) {
                walk.score = score;
                walk.best.clearRetainingCapacity();
                walk.best.appendSliceAssumeCapacity(walk.path[0 .. size + 1]);
            }
            if (size + 1 == walk.path.len) continue;
            for (j + 1..count) |later| _ = reject(next.get(later), level.get(later), direction, squares);
            walk.descend(size + 1, j + 1);
        }
    }
};
