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
/// A change in the score that is rounding error.
const negligible = 1e-12;
/// A revision costs as much as the whole forward selection, so these bound their number and their size.
const max_revisions = 64;
const max_revised = 16;
/// Bounds the time of an exhaustive search.
pub const max_subsets = 5_000_000;

pub const Problem = struct {
    columns: Matrix(f64),
    target: Matrix(f64),
    /// A subset of size `k` scores `log(residual sum + floor) + penalties[k]`. Their number limits `k`.
    penalties: Matrix(f64),
    /// What each column adds to the score, beyond that.
    prices: Matrix(f64),
    floor: f64,
    /// How many leading columns are in every subset, at no price. They are not reported.
    fixed: usize,
    /// How many columns after those are the plainest, such as the inputs themselves.
    plain: usize,

    fn score(problem: Problem, size: usize, squares: f64) f64 {
        return @log(@max(squares, 0) + problem.floor) + problem.penalties.at(size, 0).*;
    }

    fn price(problem: Problem, column: usize) f64 {
        return problem.prices.at(column, 0).*;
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
        .forward => try stepwise(arena, problem, original),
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

/// Adds columns while that lowers the score, and swaps or drops those that later ones have made poor choices.
fn stepwise(arena: Allocator, problem: Problem, original: Vectors) ![]u32 {
    const most = problem.mostColumns();
    var path: Path = try .init(arena, problem, original);
    var best: std.ArrayList(u32) = try .initCapacity(arena, most);
    var best_score = path.score();
    const count = problem.columns.columns;
    // A lookalike such as sqrt(x) often fits a little better at first, and then only more of its kind can mend it.
    if (problem.plain > 0) {
        path.grow(&best, &best_score, @min(problem.fixed +| problem.plain, count));
        path.restart(original, best.items);
        path.grow(&best, &best_score, count);
        path.restart(original, &.{});
    }
    path.grow(&best, &best_score, count);
    const others = try arena.alloc(u32, most);
    var place: usize = 0;
    for (0..max_revisions) |_| {
        if (place >= best.items.len or best.items.len > max_revised) break;
        const kept = others[0 .. best.items.len - 1];
        @memcpy(kept[0..place], best.items[0..place]);
        @memcpy(kept[place..], best.items[place + 1 ..]);
        const before, const left_out = .{ best_score, best.items[place] };
        path.restart(original, kept);
        path.keepIfBetter(&best, &best_score);
        // Or it would be the first to come back.
        @memset(path.work.get(left_out), @splat(0));
        path.grow(&best, &best_score, count);
        place = if (best_score < before) 0 else place + 1;
    }
    return best.items;
}

/// A subset that grows, with the other columns and the target less their parts along it.
const Path = struct {
    problem: Problem,
    work: Vectors,
    direction: []V,
    subset: std.ArrayList(u32),

    fn init(arena: Allocator, problem: Problem, original: Vectors) !Path {
        return .{
            .problem = problem,
            .work = .{ .storage = try arena.dupe(V, original.storage), .length = original.length },
            .direction = try arena.alloc(V, original.length),
            .subset = try .initCapacity(arena, problem.mostColumns()),
        };
    }

    fn residual(path: Path) []V {
        return path.work.get(path.problem.columns.columns);
    }

    fn score(path: Path) f64 {
        var total = path.problem.score(path.subset.items.len, squaredNorm(path.residual()));
        for (path.subset.items) |column| total += path.problem.price(column);
        return total;
    }

    fn restart(path: *Path, original: Vectors, columns: []const u32) void {
        @memcpy(path.work.storage, original.storage);
        path.subset.clearRetainingCapacity();
        for (columns) |column| if (squaredNorm(path.work.get(column)) > spanned) path.add(column);
    }

    fn add(path: *Path, column: u32) void {
        @memcpy(path.direction, path.work.get(column));
        const squares = squaredNorm(path.direction);
        for (0..path.problem.columns.columns + 1) |j| {
            _ = reject(path.work.get(j), path.work.get(j), path.direction, squares);
        }
        path.subset.appendAssumeCapacity(column);
    }

    fn keepIfBetter(path: Path, best: *std.ArrayList(u32), best_score: *f64) void {
        if (!(path.score() < best_score.* - negligible)) return;
        best_score.* = path.score();
        best.clearRetainingCapacity();
        best.appendSliceAssumeCapacity(path.subset.items);
    }

    fn grow(path: *Path, best: *std.ArrayList(u32), best_score: *f64, among: usize) void {
        while (path.subset.items.len < path.problem.mostColumns()) {
            const before = path.score();
            path.add(path.bestAddition(among) orelse return);
            path.keepIfBetter(best, best_score);
            // The first column stays on trial: one with a large offset helps only beside a second.
            if (!(path.score() < before) and path.subset.items.len > 1) return;
        }
    }

    fn bestAddition(path: Path, among: usize) ?u32 {
        const left = squaredNorm(path.residual());
        var best: ?u32 = null;
        var least = std.math.inf(f64);
        for (0..among) |j| {
            const squares = squaredNorm(path.work.get(j));
            const along = simd.dot(f64, path.work.get(j), path.residual());
            // The difference cannot resolve less than this.
            const remainder = @max(left - along * along / squares, 1e-14 * left) + path.problem.floor;
            const total = @log(remainder) + path.problem.price(j);
            // Among equals, as when one column is a multiple of another, the earlier and simpler wins.
            if (squares > spanned and total < least - negligible) best, least = .{ @intCast(j), total };
        }
        return best;
    }
};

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
        var least: f64 = 0;
        var least_loss = std.math.inf(f64);
        for (active.items, 0..) |j, place| {
            const along = simd.dot(f64, duals.get(j), duals.get(fit.rank));
            const rise = along * along / squaredNorm(duals.get(j));
            const loss = std.math.log1p(rise / (squares + problem.floor)) - problem.price(everything[j]);
            if (loss <= least_loss) weakest, least, least_loss = .{ place, rise, loss };
        }
        const size = active.items.len;
        if (size <= problem.mostColumns()) {
            if (problem.score(size - 1, squares) + least_loss > problem.score(size, squares)) break;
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
    if (depth > 0) walk.descend(0, 0, 0);
    return walk.best.items;
}

const Walk = struct {
    problem: Problem,
    /// The later columns and the target, less their parts along the path so far.
    levels: []Vectors,
    path: []u32,
    best: std.ArrayList(u32),
    score: f64,

    fn descend(walk: *Walk, size: usize, first: usize, paid: f64) void {
        const count = walk.problem.columns.columns;
        const level, const next = walk.levels[size..][0..2].*;
        for (first..count) |j| {
            const direction = level.get(j);
            const squares = squaredNorm(direction);
            if (!(squares > spanned)) continue;
            walk.path[size] = @intCast(j);
            _ = reject(next.get(count), level.get(count), direction, squares);
            const score = walk.problem.score(size + 1, squaredNorm(next.get(count))) + paid + walk.problem.price(j);
            if (score < walk.score - negligible) {
                walk.score = score;
                walk.best.clearRetainingCapacity();
                walk.best.appendSliceAssumeCapacity(walk.path[0 .. size + 1]);
            }
            if (size + 1 == walk.path.len) continue;
            for (j + 1..count) |later| _ = reject(next.get(later), level.get(later), direction, squares);
            walk.descend(size + 1, j + 1, paid + walk.problem.price(j));
        }
    }
};
