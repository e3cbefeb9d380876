//! Boosted trees whose nodes on one level share a cut, so that a row's leaf is a few comparisons' bits.
const std = @import("std");
const simd = @import("../math/simd.zig");
const Random = @import("../search/random.zig").Random;
const Matrix = @import("../matrix.zig").Matrix;

pub const depth = 6;
pub const leaves = 1 << depth;
pub const bins = 64;
/// A tree's cuts are chosen on a run of so many rows, and each among this share of the columns.
const judged_rows = 2048;
const column_share = 0.4;
/// In rows of mean weight, whose residuals are 0. A leaf of one row keeps little of it.
const prior_rows = 3;

/// So many columns are tallied in one sweep, so that none waits for its own last sum.
const together = 4;
/// A histogram's row is at least a cache line.
const fewest_nodes = 8;

const Column = struct { index: usize, top: u8, bins: [*]align(1) const u8 };
const Cut = struct { column: usize = 0, bin: u8 = bins, gain: f32 = 0 };

pub const Trees = struct {
    /// Both have a row for each tree and a column for each level. A row lies above a cut if its value is larger.
    columns: Matrix(u32),
    cuts: Matrix(f64),
    values: Matrix(f32),
};

/// Fits the trees in turn, each `rate` of the way, and takes them from `residuals`. Rows are in random order.
pub fn grow(
    arena: std.mem.Allocator,
    binned: Matrix(u8),
    weights: Matrix(f64),
    residuals: Matrix(f64),
    rate: f64,
    seed: u64,
    out: Trees,
) !void {
    var random: Random = .init(seed);
    const places, const tops = .{ try arena.alloc(u8, binned.rows), try arena.alloc(u8, binned.columns) };
    const room = try arena.alloc(Column, binned.columns);
    const pulls = try arena.alloc([2]f32, @min(binned.rows, judged_rows));
    for (tops, 0..) |*top, j| top.* = std.mem.max(u8, binned.from(0, j)[0..binned.rows]);
    if (std.mem.max(u8, tops) >= bins) return error.InvalidArgument;
    for (0..out.values.rows) |tree| {
        const first = random.below(binned.rows - pulls.len + 1);
        for (pulls, first..) |*pull, row| {
            // Random weights make the trees differ.
            const weight = 2 * random.unit() * weights.at(row, 0).*;
            pull.* = .{ @floatCast(weight * residuals.at(row, 0).*), @floatCast(weight) };
        }
        @memset(places, 0);
        inline for (0..depth) |level| {
            const sure = random.below(binned.columns);
            var drawn: std.ArrayList(Column) = .initBuffer(room);
            for (tops, 0..) |top, j| if (j == sure or random.chance(column_share)) {
                drawn.appendAssumeCapacity(.{ .index = j, .top = top, .bins = binned.from(first, j) });
            };
            const judged = places[first..][0..pulls.len];
            const best = Level(@max(1 << level, fewest_nodes)).bestCut(drawn.items, judged, pulls);
            out.columns.at(tree, level).* = @intCast(best.column);
            out.cuts.at(tree, level).* = @floatFromInt(best.bin);
            for (places, binned.from(0, best.column)[0..places.len]) |*place, bin| {
                place.* = 2 * place.* + @intFromBool(bin > best.bin);
            }
        }
        var sums: [leaves]@Vector(2, f64) = @splat(.{ 0, prior_rows });
        for (places, 0..) |place, row| {
            sums[place] += .{ weights.at(row, 0).* * residuals.at(row, 0).*, weights.at(row, 0).* };
        }
        for (sums, 0..) |sum, leaf| out.values.at(tree, leaf).* = @floatCast(rate * sum[0] / sum[1]);
        for (places, 0..) |place, row| residuals.at(row, 0).* -= out.values.at(tree, place).*;
    }
}

fn Level(comptime nodes: usize) type {
    return struct {
        const Nodes = @Vector(nodes, f32);
        /// For each bin and node, the weighted residuals and the weights.
        const Histogram = [bins][nodes]@Vector(2, f32);

        fn bestCut(columns: []const Column, places: []const u8, pulls: []const [2]f32) Cut {
            var best: Cut = .{};
            var histograms: [together]Histogram = undefined;
            var groups = std.mem.window(Column, columns, together, together);
            while (groups.next()) |group| {
                switch (group.len) {
                    inline 1...together => |count| tally(count, group[0..count].*, places, pulls, &histograms),
                    else => unreachable,
                }
                for (group, histograms[0..group.len]) |column, *histogram| improve(&best, column, histogram);
            }
            return best;
        }

        fn tally(
            comptime count: usize,
            group: [count]Column,
            places: []const u8,
            pulls: []const [2]f32,
            noalias out: *[together]Histogram,
        ) void {
            for (group, out[0..count]) |column, *histogram| @memset(histogram[0 .. column.top + 1], @splat(@splat(0)));
            for (places, pulls, 0..) |place, pull, row| inline for (group, out[0..count]) |column, *histogram| {
                histogram[column.bins[row]][place] += pull;
            };
        }

        fn improve(best: *Cut, column: Column, histogram: *const Histogram) void {
            var below: [bins][2]Nodes = undefined;
            var total: [2]Nodes = @splat(@splat(0));
            for (histogram[0 .. column.top + 1], below[0 .. column.top + 1]) |*entries, *sums| {
                const flat: @Vector(2 * nodes, f32) = @as(*const [2 * nodes]f32, @ptrCast(entries)).*;
                const parts = std.simd.deinterlace(2, flat);
                total = .{ total[0] + parts[0], total[1] + parts[1] };
                sums.* = total;
            }
            for (below[0..column.top], 0..) |sums, bin| {
                const above = explained(total[0] - sums[0], total[1] - sums[1]);
                const gain = simd.total(explained(sums[0], sums[1]) + above);
                if (gain > best.gain) best.* = .{ .column = column.index, .bin = @intCast(bin), .gain = gain };
            }
        }

        inline fn explained(sums: Nodes, weights: Nodes) Nodes {
            return sums * sums / (weights + simd.splat(Nodes, prior_rows));
        }
    };
}

/// The sum of the trees' values on each row.
pub fn predict(arena: std.mem.Allocator, trees: Trees, x: Matrix(f64), out: Matrix(f64)) !void {
    const run = 32;
    const Places = @Vector(run, u8);
    const inputs = try arena.alloc([run]f64, x.columns);
    for (0..@divCeil(x.rows, run)) |batch| {
        for (inputs, 0..) |*values, j| x.gather(batch * run, j, values);
        var totals: [run]f64 = @splat(0);
        const used = totals[0..@min(run, x.rows - batch * run)];
        for (0..trees.values.rows) |tree| {
            var places: Places = @splat(0);
            inline for (0..depth) |level| {
                const column = trees.columns.at(tree, level).*;
                if (column >= x.columns) return error.InvalidArgument;
                const cut: @Vector(run, f64) = @splat(trees.cuts.at(tree, level).*);
                const is_above = @as(@Vector(run, f64), inputs[column]) > cut;
                places = places + places + @as(Places, @intFromBool(is_above));
            }
            const found: [run]u8 = places;
            for (used, found[0..used.len]) |*total, place| total.* += trees.values.at(tree, place).*;
        }
        out.scatter(batch * run, 0, used);
    }
}
