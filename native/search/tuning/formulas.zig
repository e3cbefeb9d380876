//! Tunes and inspects a caller's formulas, outside any island.
const std = @import("std");
const program = @import("../../expression/program.zig");
const handles = @import("../handle.zig");
const hazards = @import("../hazards.zig");
const fitters = @import("fitter.zig");
const Tape = @import("../../expression/tape.zig").Tape;
const Matrix = @import("../../matrix.zig").Matrix;

/// Fits each program's numbers in place, and writes its loss.
pub fn tune(arena: std.mem.Allocator, programs: program.List, table: handles.Table, losses: Matrix(f64)) !void {
    const rows = try table.copy(arena, handles.max_rows);
    try handles.checkFormulas(programs, rows.dimension);
    const fitter = try arena.create(fitters.Fitter);
    fitter.tape.own = try .init(arena, programs);
    fitter.floor = std.math.floatEps(f64) * std.math.floatEps(f64);
    for (0..programs.count) |i| losses.at(i, 0).* = fitter.polish(programs.get(i), rows, fitters.worst);
}

/// Writes 1 for each program that has a hazard, and else 0.
pub fn inspect(
    arena: std.mem.Allocator,
    programs: program.List,
    table: handles.Table,
    outposts: handles.Table,
    out: Matrix(u32),
) !void {
    const rows = try table.unscaled(arena, handles.max_rows);
    const lookout: hazards.Lookout = .{ .outposts = try outposts.unscaled(arena, handles.max_rows) };
    if (lookout.outposts.dimension != rows.dimension) return error.InvalidArgument;
    try handles.checkFormulas(programs, rows.dimension);
    const tape = try Tape.create(arena, try .init(arena, programs));
    for (0..programs.count) |i| out.at(i, 0).* = @intFromBool(lookout.findsHazard(tape, programs.get(i), rows));
}
