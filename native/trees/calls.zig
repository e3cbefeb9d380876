//! Checks the arguments of the trees' calls.
const std = @import("std");
const boost = @import("boost.zig");
const Matrix = @import("../matrix.zig").Matrix;
const Doubles = Matrix(f64);

pub const Trees = extern struct {
    columns: ?*const Matrix(u32),
    cuts: ?*const Doubles,
    values: ?*const Matrix(f32),

    fn checked(pointer: ?*const Trees) !boost.Trees {
        const given = pointer orelse return error.InvalidArgument;
        const count = (try Doubles.checked(given.cuts)).rows;
        return .{
            .columns = try .shaped(given.columns, count, boost.depth),
            .cuts = try .shaped(given.cuts, count, boost.depth),
            .values = try .shaped(given.values, count, boost.leaves),
        };
    }
};

pub fn grow(
    arena: std.mem.Allocator,
    binned: ?*const Matrix(u8),
    weights: ?*const Doubles,
    residuals: ?*const Doubles,
    rate: f64,
    seed: u64,
    out: ?*const Trees,
) !void {
    const bins = try Matrix(u8).checked(binned);
    if (bins.rows == 0 or bins.rows >= 1 << 32 or bins.columns == 0) return error.InvalidArgument;
    if (bins.row_stride != 1 and bins.rows > 1) return error.InvalidArgument;
    const shares = try Doubles.shaped(weights, bins.rows, 1);
    try boost.grow(arena, bins, shares, try .shaped(residuals, bins.rows, 1), rate, seed, try Trees.checked(out));
}

pub fn predict(arena: std.mem.Allocator, trees: ?*const Trees, x: ?*const Doubles, out: ?*const Doubles) !void {
    const inputs = try Doubles.checked(x);
    try boost.predict(arena, try Trees.checked(trees), inputs, try .shaped(out, inputs.rows, 1));
}
