//! An island as callers hold it: checked inputs, and the memory that it owns.
const std = @import("std");
const program = @import("../expression/program.zig");
const islands = @import("island.zig");
const matrices = @import("../matrix.zig");
const Matrix = matrices.Matrix;
const Rows = @import("rows.zig").Rows;

pub const Settings = islands.Settings;
pub const max_rows = 1 << 24;

pub const Table = extern struct {
    x: ?*const Matrix(f64),
    y: ?*const Matrix(f64),
    weights: ?*const Matrix(f64),

    pub fn copy(table: Table, arena: std.mem.Allocator, most_rows: usize) matrices.Error!Rows {
        const rows = try table.unscaled(arena, most_rows);
        rows.normalize();
        return rows;
    }

    pub fn unscaled(table: Table, arena: std.mem.Allocator, most_rows: usize) matrices.Error!Rows {
        const x = try Matrix(f64).checked(table.x);
        if (x.rows == 0 or x.rows > most_rows or x.columns == 0) return error.InvalidArgument;
        const weights: ?Matrix(f64) = if (table.weights == null) null else try .shaped(table.weights, x.rows, 1);
        return Rows.init(arena, x, try .shaped(table.y, x.rows, 1), weights);
    }
};

pub const Handle = struct {
    arena: std.heap.ArenaAllocator,
    island: *islands.Island,

    pub fn create(
        allocator: std.mem.Allocator,
        settings: Settings,
        table: Table,
        probe: Table,
        outposts: Table,
        variables: ?*const Matrix(u32),
        known: program.List,
    ) matrices.Error!*Handle {
        if (settings.population == 0 or settings.population > 1 << 16 or settings.library_size > 1 << 20) {
            return error.InvalidArgument;
        }
        if (settings.turns > @import("genome/genome.zig").max_turns or !(settings.loss_floor > 0)) {
            return error.InvalidArgument;
        }
        var arena = std.heap.ArenaAllocator.init(allocator);
        errdefer arena.deinit();
        const memory = arena.allocator();
        const rows = try table.copy(memory, max_rows);
        const outpost_rows = try outposts.unscaled(memory, max_rows);
        if (outpost_rows.dimension != rows.dimension) return error.InvalidArgument;
        const probe_rows = try probe.copy(memory, @import("closed_form/dictionary.zig").max_rows);
        const pool = try Matrix(u32).checked(variables);
        if (probe_rows.dimension != rows.dimension or pool.rows == 0 or pool.rows > 1 << 24 or pool.columns != 1) {
            return error.InvalidArgument;
        }
        const indices = try memory.alloc(u32, pool.rows);
        pool.gather(0, 0, indices);
        if (std.mem.max(u32, indices) >= rows.dimension) return error.InvalidArgument;
        try checkFormulas(known, rows.dimension);
        const island = try memory.create(islands.Island);
        try island.init(memory, settings, rows, probe_rows, outpost_rows, indices, known);
        const handle = try memory.create(Handle);
        handle.* = .{ .arena = arena, .island = island };
        return handle;
    }

    pub fn offer(handle: *Handle, programs: program.List) matrices.Error!void {
        try checkFormulas(programs, handle.island.rows.dimension);
        for (0..programs.count) |i| handle.island.welcome(programs.get(i));
    }

    pub fn destroy(handle: *Handle) void {
        const arena = handle.arena;
        arena.deinit();
    }
};

pub fn checkFormulas(programs: program.List, columns: usize) matrices.Error!void {
    _ = try programs.validate(columns);
    for (0..programs.count) |i| if (programs.get(i).len > program.Program.capacity) return error.InvalidProgram;
}

fn searchFor(allocator: std.mem.Allocator, comptime law: fn (f64, f64) f64, offspring: usize, seed: u64) !f64 {
    var prng = std.Random.DefaultPrng.init(4);
    var inputs: [200]f64 = undefined;
    var targets: [100]f64 = undefined;
    for (&inputs) |*value| value.* = 1 + 2 * prng.random().float(f64);
    for (&targets, 0..) |*target, i| target.* = law(inputs[2 * i], inputs[2 * i + 1]);
    var variables = [_]u32{ 0, 1 };
    const table: Table = .{ .x = &.dense(&inputs, 2), .y = &.dense(&targets, 1), .weights = null };
    const everything: u64 = std.math.maxInt(u64);
    const settings: Settings = .{
        .seed = seed,
        .loss_floor = 1e-24,
        .population = 64,
        .turns = 26,
        .max_size = 60,
        .library_size = 512,
        .hazard_cost = 0,
        .pole_cost = 0,
        .operators = .usual,
        .techniques = @bitCast(@as(u32, @truncate(everything))),
    };
    var product = [_]program.Token{ .{ .op = .variable }, .{ .op = .variable, .index = 1 }, .{ .op = .mul } };
    var ends = [_]usize{product.len};
    const known: program.List = .{ .tokens = &product, .ends = &ends, .count = 1, .capacity = product.len };
    const handle = try Handle.create(allocator, settings, table, table, table, &.dense(&variables, 1), known);
    defer handle.destroy();
    for (0..offspring / 100) |_| handle.island.advance(100);
    return handle.island.hall.record(30);
}

fn dampedWave(a: f64, b: f64) f64 {
    return 3.7 * @exp(-0.4 * a) * @sin(b) + 2;
}

test "an island recovers a law with inner constants" {
    // About one seed in twenty misses, and which one depends on the processor's rounding.
    var recovered: usize = 0;
    for (0..6) |seed| recovered += @intFromBool(try searchFor(std.testing.allocator, dampedWave, 5000, seed) < 1e-20);
    try std.testing.expect(recovered >= 4);
}

test "no allocation failure leaks" {
    try std.testing.checkAllAllocationFailures(std.testing.allocator, struct {
        fn call(allocator: std.mem.Allocator) !void {
            _ = try searchFor(allocator, dampedWave, 0, 1);
        }
    }.call, .{});
}
