//! Orthogonal matching pursuit on the probe rows: a least-squares fit that grows a column
//! at a time, and can rank a whole dictionary by what each entry would add.
const std = @import("std");
const simd = @import("../../math/simd.zig");
const cholesky = @import("../../math/cholesky.zig");
const dictionaries = @import("dictionary.zig");
const flat = @import("../rows.zig").flat;
const Column = dictionaries.Column;
const V = simd.Vector(f64);

pub const capacity = cholesky.max_order;

pub const Match = struct {
    entry: usize,
    /// The share of the present loss that would remain, raised by the entry's cost.
    remainder: f32,
};

pub const Pursuit = struct {
    batches: usize,
    count: usize,
    residual: Column,
    /// Orthonormal; a column that added nothing is zero.
    basis: [capacity]Column,
    /// Each column, and the target, in terms of the basis.
    triangle: cholesky.Square,
    projections: cholesky.Column,

    pub fn begin(pursuit: *Pursuit, target: *const Column, batches: usize) void {
        std.debug.assert(batches > 0 and batches <= dictionaries.max_batches);
        pursuit.batches = batches;
        pursuit.count = 0;
        @memcpy(pursuit.residual[0..batches], target[0..batches]);
    }

    pub fn vectors(pursuit: *const Pursuit, column: *Column) []V {
        return @as([*]V, @ptrCast(column))[0 .. pursuit.batches * column[0].len];
    }

    pub fn loss(pursuit: *Pursuit) f64 {
        const residual = pursuit.vectors(&pursuit.residual);
        return simd.dot(f64, residual, residual);
    }

    /// Adds `values * multiplier` as a column. A full pursuit ignores it.
    pub fn add(pursuit: *Pursuit, values: *Column, multiplier: ?*Column) void {
        if (pursuit.count == capacity) return;
        const k = pursuit.count;
        pursuit.count += 1;
        const column = pursuit.vectors(&pursuit.basis[k]);
        @memcpy(column, pursuit.vectors(values));
        if (multiplier) |given| for (column, pursuit.vectors(given)) |*value, factor| {
            value.* *= factor;
        };
        const original = simd.dot(f64, column, column);
        for (0..k) |j| pursuit.triangle[k][j] = remove(column, pursuit.vectors(&pursuit.basis[j]));
        const squares = simd.dot(f64, column, column);
        const is_new = squares > 1e-20 * original;
        pursuit.triangle[k][k] = if (is_new) @sqrt(squares) else 0;
        for (column) |*value| value.* = if (is_new) value.* * simd.splat(V, 1 / @sqrt(squares)) else @splat(0);
        pursuit.projections[k] = remove(pursuit.vectors(&pursuit.residual), column);
    }

    fn remove(column: []V, unit: []const V) f64 {
        const along = simd.dot(f64, column, unit);
        for (column, unit) |*value, direction| value.* = simd.fma(direction, simd.splat(V, -along), value.*);
        return along;
    }

    /// Takes back the last column.
    pub fn undo(pursuit: *Pursuit) void {
        std.debug.assert(pursuit.count > 0);
        pursuit.count -= 1;
        const along: V = @splat(pursuit.projections[pursuit.count]);
        for (pursuit.vectors(&pursuit.residual), pursuit.vectors(&pursuit.basis[pursuit.count])) |*value, direction| {
            value.* += along * direction;
        }
    }

    pub fn coefficients(pursuit: *const Pursuit) cholesky.Column {
        var result = pursuit.projections;
        var k = pursuit.count;
        while (k > 0) {
            k -= 1;
            if (pursuit.triangle[k][k] == 0) continue;
            result[k] /= pursuit.triangle[k][k];
            for (0..k) |j| result[j] -= pursuit.triangle[k][j] * result[k];
        }
        return result;
    }

    const Narrow = [dictionaries.max_rows]f32;
    /// Columns that one sweep of a stripe projects on, as many as the registers allow.
    const sweep = 4;

    /// The best few of the dictionary's first `reach` entries, each taken times `multiplier`.
    /// Entries are centred, so `multiplier` itself should already be a column.
    pub fn rank(
        pursuit: *Pursuit,
        dictionary: dictionaries.Dictionary,
        reach: usize,
        multiplier: *Column,
        best: []Match,
    ) void {
        const count = dictionary.row_count;
        const factors = flat(multiplier)[0..count];
        const unit = 1 / @sqrt(simd.dot(f64, pursuit.vectors(multiplier), pursuit.vectors(multiplier)));
        var directions: [capacity + sweep + 1]Narrow = undefined;
        var weights: Narrow = undefined;
        for (weights[0..count], factors) |*weight, factor| weight.* = narrow(factor * factor * unit * unit);
        for (directions[0 .. pursuit.count + sweep], 0..) |*direction, k| {
            if (k > pursuit.count) {
                @memset(direction[0..count], 0);
                continue;
            }
            const scale = if (k == 0) unit / @sqrt(pursuit.loss()) else unit;
            const source = flat(if (k == 0) &pursuit.residual else &pursuit.basis[k - 1]);
            for (direction[0..count], source[0..count], factors) |*out, value, factor| {
                out.* = narrow(value * factor * scale);
            }
        }
        @memset(best, .{ .entry = 0, .remainder = std.math.inf(f32) });
        for (0..@divCeil(@min(reach, dictionary.count), dictionaries.stripe_entries)) |s| {
            const stripes = dictionary.values[s * count ..][0..count];
            const remainders = sweepStripe(stripes, &weights, &directions, pursuit.count + 1);
            for (remainders, s * dictionaries.stripe_entries..) |remainder, entry| {
                var match: Match = .{ .entry = entry, .remainder = remainder * dictionary.penalties[entry] };
                if (!(match.remainder < best[best.len - 1].remainder) or entry >= dictionary.count) continue;
                for (best) |*held| if (match.remainder < held.remainder) std.mem.swap(Match, held, &match);
            }
        }
    }

    /// Subnormal products would slow the sweep many times over.
    inline fn narrow(value: f64) f32 {
        return if (@abs(value) < 1e-20) 0 else @floatCast(value);
    }

    fn sweepStripe(
        stripes: []const dictionaries.Stripe,
        weights: *const Narrow,
        directions: []const Narrow,
        used: usize,
    ) [dictionaries.stripe_entries]f32 {
        const W = simd.Vector(f32);
        const zero: dictionaries.Stripe = @splat(@splat(0));
        var norms = zero;
        var along_residual = zero;
        var explained = zero;
        var first: usize = 0;
        while (first < used) : (first += sweep) {
            var sums: [sweep]dictionaries.Stripe = @splat(zero);
            switch (first == 0) {
                inline else => |is_first| for (stripes, 0..) |*stripe, row| inline for (0..zero.len) |v| {
                    if (is_first) norms[v] = simd.fma(stripe[v] * stripe[v], simd.splat(W, weights[row]), norms[v]);
                    inline for (0..sweep) |k| {
                        sums[k][v] = simd.fma(stripe[v], simd.splat(W, directions[first + k][row]), sums[k][v]);
                    }
                },
            }
            if (first == 0) along_residual, sums[0] = .{ sums[0], zero };
            inline for (sums) |sum| inline for (&explained, sum) |*total, part| {
                total.* = simd.fma(part, part, total.*);
            };
        }
        var result: dictionaries.Stripe = undefined;
        inline for (&result, norms, explained, along_residual) |*out, norm, known, along| {
            // The margin keeps rounding error from favouring entries that are almost spanned.
            const remainder = simd.splat(W, 1) - along * along / (norm * simd.splat(W, 1.000002) - known);
            const is_new = norm * simd.splat(W, 0.999998) > known;
            out.* = simd.select(is_new, @max(remainder, simd.splat(W, 1e-6)), simd.splat(W, std.math.inf(f32)));
        }
        return @as(*const [dictionaries.stripe_entries]f32, @ptrCast(&result)).*;
    }
};
