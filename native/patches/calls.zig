//! Checks the arguments of the patches' calls.
const std = @import("std");
const matern = @import("matern.zig");
const patch = @import("patch.zig");
const process = @import("process.zig");
const tree = @import("tree.zig");
const matrices = @import("../matrix.zig");
const Allocator = std.mem.Allocator;
const Doubles = matrices.Matrix(f64);
const Singles = matrices.Matrix(f32);
const Places = matrices.Matrix(u32);

pub const Residuals = extern struct {
    metric: ?*const Doubles,
    noise: f64,
    points: ?*const Singles,
    y: ?*const Doubles,
    weights: ?*const Doubles,

    fn checked(pointer: ?*const Residuals, arena: Allocator) !process.Data {
        const given = pointer orelse return error.InvalidArgument;
        const points = try Singles.checked(given.points);
        return .{
            .metric = try metricFor(arena, given.metric, points),
            .noise = @floatCast(given.noise),
            .points = points,
            .y = try .shaped(given.y, points.rows, 1),
            .weights = try .shaped(given.weights, points.rows, 1),
        };
    }
};

pub const Layer = extern struct {
    ends: ?*const Places,
    boxes: ?*const Singles,
    centres: ?*const matrices.Matrix(u8),
    weights: ?*const Singles,

    fn checked(pointer: ?*const Layer, dimension: usize) !patch.Layer {
        const given = pointer orelse return error.InvalidArgument;
        const patches = (try Places.checked(given.ends)).rows;
        const centres = (try Singles.checked(given.weights)).rows;
        if (centres > std.math.maxInt(u32)) return error.InvalidArgument;
        return .{
            .ends = try .shaped(given.ends, patches, 1),
            .boxes = try .shaped(given.boxes, patches, 2 * dimension),
            .centres = try .shaped(given.centres, centres, dimension),
            .weights = try .shaped(given.weights, centres, 1),
        };
    }
};

fn metricFor(arena: Allocator, metric: ?*const Doubles, points: Singles) !matern.Metric {
    return .init(arena, try .shaped(metric, matern.kernels, points.columns + 1));
}

/// A copy of a vector of row numbers.
fn rowsOf(arena: Allocator, order: ?*const Places, count: usize) ![]u32 {
    const given = try Places.shaped(order, (try Places.checked(order)).rows, 1);
    const rows = try arena.alloc(u32, given.rows);
    for (rows, 0..) |*row, k| row.* = if (given.at(k, 0).* < count) given.at(k, 0).* else return error.InvalidArgument;
    return rows;
}

pub fn partition(
    arena: Allocator,
    points: ?*const Singles,
    scales: ?*const Doubles,
    size: usize,
    seed: u64,
    order: ?*const Places,
    nodes: ?*const Doubles,
    count: ?*usize,
) !void {
    const x, const room = .{ try Singles.checked(points), try Doubles.checked(nodes) };
    if (room.rows == 0 or room.columns != 4 or count == null) return error.InvalidArgument;
    const rows = try rowsOf(arena, order, x.rows);
    count.?.* = try tree.grow(arena, x, try .shaped(scales, x.columns, 1), size, seed, rows, room);
    if (rows.len > 0) order.?.scatter(0, 0, rows);
}

pub fn leaves(nodes: ?*const Doubles, points: ?*const Singles, out: ?*const Places) !void {
    const x = try Singles.checked(points);
    const cuts = try Doubles.shaped(nodes, (try Doubles.checked(nodes)).rows, 4);
    try tree.findLeaves(cuts, x, try .shaped(out, x.rows, 1));
}

pub fn slopes(arena: Allocator, residuals: ?*const Residuals, batches: ?*const Places, out: ?*const Doubles) !void {
    const data, const members = .{ try Residuals.checked(residuals, arena), try Places.checked(batches) };
    if (members.columns == 0 or members.columns > process.max_rows) return error.InvalidArgument;
    try process.addSlopes(arena, data, members, try .shaped(out, matern.kernels, data.points.columns + 2));
}

pub fn fit(
    arena: Allocator,
    residuals: ?*const Residuals,
    share: f64,
    order: ?*const Places,
    layer: ?*const Layer,
    values: ?*const Doubles,
) !void {
    const data = try Residuals.checked(residuals, arena);
    const rows = try rowsOf(arena, order, data.points.rows);
    const out = try Layer.checked(layer, data.points.columns);
    const fitted = try Doubles.shaped(values, data.points.rows, 1);
    if (!(share >= 0 and share <= 1)) return error.InvalidArgument;
    var fitter: patch.Fitter = try .init(arena, data, share, out);
    var start: usize = 0;
    for (0..out.ends.rows) |index| {
        const end = out.ends.at(index, 0).*;
        if (end < start or end > rows.len) return error.InvalidArgument;
        try fitter.fit(arena, index, rows[start..end], fitted);
        start = end;
    }
}

pub fn sum(
    arena: Allocator,
    metric: ?*const Doubles,
    layer: ?*const Layer,
    patches: ?*const Places,
    points: ?*const Singles,
    out: ?*const Doubles,
) !void {
    const x = try Singles.checked(points);
    const scales, const fitted = .{ try metricFor(arena, metric, x), try Layer.checked(layer, x.columns) };
    try patch.sum(arena, scales, fitted, try .shaped(patches, x.rows, 1), x, try .shaped(out, x.rows, 1));
}
