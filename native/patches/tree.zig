//! A k-d tree with jittered cuts, so that each layer's patches end in other places.
//!
//! A node is a column, a cut, and the later nodes at or below it and above it. A leaf has the column -1, its own
//! number, and the start and the end of its rows.
const std = @import("std");
const Random = @import("../search/random.zig").Random;
const matrices = @import("../matrix.zig");
const Matrix = matrices.Matrix;

/// A cut is placed on so many of a cell's rows.
const judged_rows = 64;

const Cell = struct { start: usize, end: usize, link: ?*align(1) f64 };

/// Splits the rows that `order` lists, which are in random order, until no leaf has more than `size` or `nodes` is
/// full. Cuts go across the column that is widest, times its scale. Returns the number of nodes.
pub fn grow(
    arena: std.mem.Allocator,
    points: Matrix(f32),
    scales: Matrix(f64),
    size: usize,
    seed: u64,
    order: []u32,
    nodes: Matrix(f64),
) !usize {
    var random: Random = .init(seed);
    const above = try arena.alloc(u32, order.len);
    var waiting: std.ArrayList(Cell) = .empty;
    try waiting.append(arena, .{ .start = 0, .end = order.len, .link = null });
    var count: usize = 0;
    var leaves: usize = 0;
    while (waiting.pop()) |cell| : (count += 1) {
        if (cell.link) |link| link.* = @floatFromInt(count);
        const rows = order[cell.start..cell.end];
        const has_room = count + waiting.items.len + 3 <= nodes.rows;
        const cut = if (rows.len > size and has_room) chooseCut(points, scales, rows, &random) else null;
        const column, const value = cut orelse {
            for ([_]usize{ leaves, cell.start, cell.end }, 1..) |entry, k| nodes.at(count, k).* = @floatFromInt(entry);
            nodes.at(count, 0).* = -1;
            leaves += 1;
            continue;
        };
        var lower: usize = 0;
        for (rows, 0..) |row, seen| {
            rows[lower] = row;
            above[seen - lower] = row;
            lower += @intFromBool(points.at(row, column).* <= value);
        }
        @memcpy(rows[lower..], above[0 .. rows.len - lower]);
        nodes.at(count, 0).* = @floatFromInt(column);
        nodes.at(count, 1).* = value;
        try waiting.append(arena, .{ .start = cell.start + lower, .end = cell.end, .link = nodes.at(count, 3) });
        try waiting.append(arena, .{ .start = cell.start, .end = cell.start + lower, .link = nodes.at(count, 2) });
    }
    return count;
}

fn chooseCut(points: Matrix(f32), scales: Matrix(f64), rows: []const u32, random: *Random) ?struct { usize, f64 } {
    var buffer: [judged_rows]f32 = undefined;
    const values = buffer[0..@min(rows.len, judged_rows)];
    var widest: f64 = 0;
    var column: usize = 0;
    for (0..points.columns) |j| {
        var sum: f64 = 0;
        var squares: f64 = 0;
        for (rows[0..values.len]) |row| {
            const gap = points.at(row, j).* - points.at(rows[0], j).*;
            sum += gap;
            squares += gap * gap;
        }
        const spread = @sqrt(squares - sum * sum / @as(f64, @floatFromInt(values.len)));
        const width = spread * scales.at(j, 0).* * (0.7 + 0.3 * random.unit());
        if (width > widest) widest, column = .{ width, j };
    }
    if (widest == 0) return null;
    for (values, rows[0..values.len]) |*value, row| value.* = points.at(row, column).*;
    std.sort.insertion(f32, values, {}, std.sort.asc(f32));
    // The gap between distinct values that is nearest to a rank near the middle.
    const wanted = (0.35 + 0.3 * random.unit()) * @as(f64, @floatFromInt(values.len));
    var nearest = std.math.inf(f64);
    var cut: f64 = 0;
    for (values[0 .. values.len - 1], values[1..], 1..) |low, high, rank| {
        const miss = @abs(@as(f64, @floatFromInt(rank)) - wanted);
        // Halfway, since a cut at a row's own value would keep that value in the model.
        if (low < high and miss < nearest) nearest, cut = .{ miss, (@as(f64, low) + high) / 2 };
    }
    return .{ column, cut };
}

/// Several points descend together, so that each one's wait for a node hides the others'.
pub fn findLeaves(nodes: Matrix(f64), points: Matrix(f32), out: Matrix(u32)) matrices.Error!void {
    const together = 16;
    if (nodes.rows == 0 or points.columns == 0) return error.InvalidArgument;
    for (0..@divCeil(points.rows, together)) |batch| {
        const first = batch * together;
        var buffer: [together]u32 = @splat(0);
        const places = buffer[0..@min(together, points.rows - first)];
        var is_moving, var is_valid = .{ true, true };
        while (is_moving) {
            is_moving = false;
            // Without branches, which no processor could foresee. A node only ever leads to a later one.
            for (places, first..) |*node, row| {
                const column = nodes.at(node.*, 0).*;
                const value = points.at(row, clamped(column, points.columns)).*;
                const side = @as(usize, 2) + @intFromBool(value > nodes.at(node.*, 1).*);
                const next = @max(clamped(nodes.at(node.*, side).*, nodes.rows) * @intFromBool(column >= 0), node.*);
                is_valid &= column < @as(f64, @floatFromInt(points.columns));
                is_moving |= next != node.*;
                node.* = next;
            }
        }
        for (places, first..) |node, row| {
            const leaf = clamped(nodes.at(node, 1).*, nodes.rows);
            if (!is_valid or nodes.at(node, 0).* != -1 or nodes.at(node, 1).* != leaf) return error.InvalidArgument;
            out.at(row, 0).* = leaf;
        }
    }
}

inline fn clamped(value: f64, count: usize) u32 {
    const last: f64 = @floatFromInt(@min(count - 1, std.math.maxInt(u32)));
    const above = if (value > 0) value else 0;
    return @intFromFloat(if (above < last) above else last);
}
