//! The C ABI of `blackrubby.h`: checks arguments, and turns errors into status codes.
const std = @import("std");
const cpu = @import("cpu.zig");
const lookup = @import("lookup.zig");
const scratch = @import("scratch.zig");
const survey = @import("survey.zig");
const evaluation = @import("expression/evaluate.zig");
const program = @import("expression/program.zig");
const tapes = @import("expression/tape.zig");
const features = @import("fourier/features.zig");
const descent = @import("fourier/descent.zig");
const program_grams = @import("gram/program_grams.zig");
const handles = @import("search/handle.zig");
const formulas = @import("search/tuning/formulas.zig");
const sparse = @import("sparse/select.zig");
const patches = @import("patches/calls.zig");
const trees = @import("trees/calls.zig");
const forms = @import("forms/fit.zig");
const Units = @import("search/units.zig").Units;
const matrices = @import("matrix.zig");
const Matrix = matrices.Matrix;
const Doubles = Matrix(f64);
const Allocator = std.mem.Allocator;

pub const Status = enum(i32) { ok, invalid_argument, invalid_program, out_of_memory };

/// Runs `function` with scratch space: a borrowed block, and an arena for what does not fit there.
fn run(comptime function: anytype, arguments: anytype) Status {
    var arena = std.heap.ArenaAllocator.init(std.heap.page_allocator);
    defer arena.deinit();
    const block = scratch.borrow();
    defer if (block) |own| own.mutex.unlock();
    var space = std.heap.BufferFirstAllocator.init(if (block) |own| own.bytes else &.{}, arena.allocator());
    return status(@call(.auto, function, .{space.allocator()} ++ arguments));
}

fn status(result: matrices.Error!void) Status {
    result catch |problem| return switch (problem) {
        error.InvalidArgument => .invalid_argument,
        error.InvalidProgram => .invalid_program,
        error.OutOfMemory => .out_of_memory,
    };
    return .ok;
}

fn given(pointer: anytype) matrices.Error!@TypeOf(pointer.?) {
    return pointer orelse error.InvalidArgument;
}

fn weightsFor(weights: ?*const Doubles, rows: usize) matrices.Error!?Doubles {
    return if (weights == null) null else try Doubles.shaped(weights, rows, 1);
}

pub export fn br_best_level() cpu.Level {
    return cpu.best();
}

pub export fn br_catalog() [*:0]const u8 {
    return @import("catalog.zig").json;
}

pub export fn br_ranges(x: ?*const Doubles, out: ?*const Doubles) Status {
    const inputs = Doubles.checked(x) catch |problem| return status(problem);
    survey.ranges(inputs, Doubles.shaped(out, 2, inputs.columns) catch |problem| return status(problem));
    return .ok;
}

pub export fn br_hash(seed: u64, values: ?*const Matrix(u64)) Status {
    const vector = Matrix(u64).checked(values) catch |problem| return status(problem);
    if (vector.columns != 1) return .invalid_argument;
    survey.hash(seed, vector);
    return .ok;
}

fn findPlaces(sorted: ?*const Doubles, values: ?*const Doubles, out: ?*const Matrix(u64)) !void {
    const known, const count = .{ (try Doubles.checked(sorted)).rows, (try Doubles.checked(values)).rows };
    lookup.places(try .shaped(sorted, known, 1), try .shaped(values, count, 1), try .shaped(out, count, 1));
}

pub export fn br_places(sorted: ?*const Doubles, values: ?*const Doubles, out: ?*const Matrix(u64)) Status {
    return status(findPlaces(sorted, values, out));
}

fn hashTexts(ends: ?*const Matrix(u64), bytes: ?*const Matrix(u8), out: ?*const Matrix(u64)) !void {
    const count = (try Matrix(u64).checked(out)).rows;
    try survey.hashTexts(try .shaped(ends, count + 1, 1), try .checked(bytes), try .shaped(out, count, 1));
}

pub export fn br_hash_texts(ends: ?*const Matrix(u64), bytes: ?*const Matrix(u8), out: ?*const Matrix(u64)) Status {
    return status(hashTexts(ends, bytes, out));
}

fn Evaluate(comptime T: type) type {
    return struct {
        fn call(arena: Allocator, programs: ?*const program.List, x: ?*const Matrix(T), out: ?*const Matrix(T)) !void {
            const list = (try given(programs)).*;
            const inputs = try Matrix(T).checked(x);
            try evaluation.evaluate(T, arena, list, inputs, try .shaped(out, inputs.rows, list.count));
        }
    };
}

pub export fn br_evaluate(programs: ?*const program.List, x: ?*const Doubles, out: ?*const Doubles) Status {
    return run(Evaluate(f64).call, .{ programs, x, out });
}

pub export fn br_evaluate_single(
    programs: ?*const program.List,
    x: ?*const Matrix(f32),
    out: ?*const Matrix(f32),
) Status {
    return run(Evaluate(f32).call, .{ programs, x, out });
}

fn differentiate(arena: Allocator, programs: ?*const program.List, x: ?*const Doubles, out: ?*const Doubles) !void {
    const list = (try given(programs)).*;
    const inputs = try Doubles.checked(x);
    _ = try list.validate(inputs.columns);
    if (list.count != 1) return error.InvalidArgument;
    try tapes.differentiate(arena, list, inputs, try .checked(out));
}

pub export fn br_differentiate(programs: ?*const program.List, x: ?*const Doubles, out: ?*const Doubles) Status {
    return run(differentiate, .{ programs, x, out });
}

pub export fn br_form_slopes(
    programs: ?*const program.List,
    x: ?*const Doubles,
    constants: ?*const Doubles,
    out: ?*const Doubles,
) Status {
    return run(forms.slopes, .{ programs, x, constants, out });
}

pub export fn br_form_fit(
    programs: ?*const program.List,
    table: ?*const handles.Table,
    rules: ?*const Doubles,
    iterations: usize,
    starts: ?*const Doubles,
    losses: ?*const Doubles,
) Status {
    return run(forms.fit, .{ programs, table, rules, iterations, starts, losses });
}

fn breaches(arena: Allocator, programs: ?*const program.List, units: ?*const Doubles, out: ?*const Matrix(u32)) !void {
    const list, const known = .{ (try given(programs)).*, try Units.init(arena, units) };
    try handles.checkFormulas(list, known.columns.len);
    const counts = try Matrix(u32).shaped(out, list.count, 1);
    for (0..list.count) |i| counts.at(i, 0).* = known.breaches(list.get(i));
}

pub export fn br_breaches(programs: ?*const program.List, units: ?*const Doubles, out: ?*const Matrix(u32)) Status {
    return run(breaches, .{ programs, units, out });
}

fn warp(knots: ?*const Doubles, levels: ?*const Doubles, x: ?*const Doubles, out: ?*const Doubles) !void {
    const inputs = try Doubles.checked(x);
    const count = (try Doubles.checked(knots)).columns;
    if (count == 0) return error.InvalidArgument;
    @import("fourier/warp.zig").warp(
        try .shaped(knots, inputs.columns, count),
        try .shaped(levels, inputs.columns, count),
        inputs,
        try .shaped(out, inputs.rows, inputs.columns),
    );
}

pub export fn br_warp(
    knots: ?*const Doubles,
    levels: ?*const Doubles,
    x: ?*const Doubles,
    out: ?*const Doubles,
) Status {
    return status(warp(knots, levels, x, out));
}

/// The frequencies and the inputs, if they agree on the number of columns.
fn fourierInputs(frequencies: ?*const Doubles, x: ?*const Doubles) ![2]Doubles {
    const inputs = try Doubles.checked(x);
    const pairs = (try Doubles.checked(frequencies)).rows;
    if (pairs > 1 << 19) return error.InvalidArgument;
    return .{ try .shaped(frequencies, pairs, inputs.columns), inputs };
}

fn writeFeatures(
    arena: Allocator,
    frequencies: ?*const Doubles,
    x: ?*const Doubles,
    weights: ?*const Doubles,
    rounded: i32,
    out: ?*const Doubles,
) !void {
    const waves, const inputs = try fourierInputs(frequencies, x);
    switch (rounded != 0) {
        inline else => |is_rounded| {
            const F = if (is_rounded) f32 else f64;
            const features_out: Matrix(F) = try .rowMajor(@ptrCast(out), inputs.rows, 2 * waves.rows);
            try features.write(F, arena, waves, inputs, try weightsFor(weights, inputs.rows), features_out);
        },
    }
}

pub export fn br_features(
    frequencies: ?*const Doubles,
    x: ?*const Doubles,
    weights: ?*const Doubles,
    rounded: i32,
    out: ?*const Doubles,
) Status {
    return run(writeFeatures, .{ frequencies, x, weights, rounded, out });
}

fn accumulate(
    arena: Allocator,
    frequencies: ?*const Doubles,
    x: ?*const Doubles,
    dense: ?*const Doubles,
    weights: ?*const Doubles,
    rounded: i32,
    gram: ?*const Doubles,
) !void {
    const waves, const inputs = try fourierInputs(frequencies, x);
    const extra = (try Doubles.checked(dense)).columns;
    const width = 2 * waves.rows + extra;
    if (width == 0) return;
    switch (rounded != 0) {
        inline else => |is_rounded| try @import("fourier/accumulate.zig").accumulate(
            if (is_rounded) i32 else f64,
            arena,
            waves,
            inputs,
            try .shaped(dense, inputs.rows, extra),
            try weightsFor(weights, inputs.rows),
            try .rowMajor(gram, width, width),
        ),
    }
}

pub export fn br_accumulate(
    frequencies: ?*const Doubles,
    x: ?*const Doubles,
    dense: ?*const Doubles,
    weights: ?*const Doubles,
    rounded: i32,
    gram: ?*const Doubles,
) Status {
    return run(accumulate, .{ frequencies, x, dense, weights, rounded, gram });
}

fn predict(
    arena: Allocator,
    frequencies: ?*const Doubles,
    waves: ?*const Doubles,
    x: ?*const Doubles,
    out: ?*const Doubles,
) !void {
    const turns, const inputs = try fourierInputs(frequencies, x);
    const sums: Doubles = try .shaped(out, inputs.rows, 1);
    try @import("fourier/predict.zig").predict(arena, turns, try .shaped(waves, turns.rows, 2), inputs, sums);
}

pub export fn br_predict(
    frequencies: ?*const Doubles,
    waves: ?*const Doubles,
    x: ?*const Doubles,
    out: ?*const Doubles,
) Status {
    return run(predict, .{ frequencies, waves, x, out });
}

fn libraryGrams(
    arena: Allocator,
    programs: ?*const program.List,
    table: ?*const handles.Table,
    buckets: ?*const Matrix(u32),
    whitener: ?*const Doubles,
    grams: ?*const Doubles,
    peaks: ?*const Doubles,
) !void {
    const list = (try given(programs)).*;
    const x = try Doubles.checked((try given(table)).x);
    const stacked = (try Doubles.checked(grams)).rows;
    if (list.count > program_grams.max_programs or stacked == 0 or stacked % (list.count + 1) != 0) {
        return error.InvalidArgument;
    }
    const width = list.count + 1;
    try program_grams.accumulate(arena, .{
        .programs = list,
        .x = x,
        .y = try .shaped(table.?.y, x.rows, 1),
        .weights = try weightsFor(table.?.weights, x.rows),
        .buckets = if (buckets == null) null else try .shaped(buckets, x.rows, 1),
        .whitener = try .shaped(whitener, width, width),
        .grams = try .rowMajor(grams, stacked, width),
        .peaks = try .shaped(peaks, width, 1),
    });
}

pub export fn br_library_grams(
    programs: ?*const program.List,
    table: ?*const handles.Table,
    buckets: ?*const Matrix(u32),
    whitener: ?*const Doubles,
    grams: ?*const Doubles,
    peaks: ?*const Doubles,
) Status {
    return run(libraryGrams, .{ programs, table, buckets, whitener, grams, peaks });
}

fn sweep(
    arena: Allocator,
    frequencies: ?*const Doubles,
    probes: ?*const Doubles,
    x: ?*const Doubles,
    weights: ?*const Doubles,
    rounded: i32,
    values: ?*const Doubles,
    pulls: ?*const Doubles,
) !void {
    const waves, const inputs = try fourierInputs(frequencies, x);
    const count, const width = .{ (try Doubles.checked(probes)).columns, (try Doubles.checked(pulls)).columns };
    if (count == 0 or (width != 2 and width != 2 + inputs.columns)) return error.InvalidArgument;
    const job: descent.Sweep = .{
        .frequencies = waves,
        .probes = try .shaped(probes, 2 * waves.rows, count),
        .x = inputs,
        .weights = try weightsFor(weights, inputs.rows),
        .values = try .shaped(values, inputs.rows, count),
        .pulls = try .shaped(pulls, waves.rows, width),
    };
    try if (rounded != 0) descent.sweep(f32, arena, job) else descent.sweep(f64, arena, job);
}

pub export fn br_sweep(
    frequencies: ?*const Doubles,
    probes: ?*const Doubles,
    x: ?*const Doubles,
    weights: ?*const Doubles,
    rounded: i32,
    values: ?*const Doubles,
    pulls: ?*const Doubles,
) Status {
    return run(sweep, .{ frequencies, probes, x, weights, rounded, values, pulls });
}

pub export fn br_partition(
    points: ?*const Matrix(f32),
    scales: ?*const Doubles,
    size: usize,
    seed: u64,
    order: ?*const Matrix(u32),
    nodes: ?*const Doubles,
    count: ?*usize,
) Status {
    return run(patches.partition, .{ points, scales, size, seed, order, nodes, count });
}

pub export fn br_leaves(nodes: ?*const Doubles, points: ?*const Matrix(f32), out: ?*const Matrix(u32)) Status {
    return status(patches.leaves(nodes, points, out));
}

pub export fn br_patch_slopes(
    residuals: ?*const patches.Residuals,
    batches: ?*const Matrix(u32),
    out: ?*const Doubles,
) Status {
    return run(patches.slopes, .{ residuals, batches, out });
}

pub export fn br_patch_fit(
    residuals: ?*const patches.Residuals,
    share: f64,
    order: ?*const Matrix(u32),
    layer: ?*const patches.Layer,
    values: ?*const Doubles,
) Status {
    return run(patches.fit, .{ residuals, share, order, layer, values });
}

pub export fn br_patch_sums(
    metric: ?*const Doubles,
    layer: ?*const patches.Layer,
    leaves: ?*const Matrix(u32),
    points: ?*const Matrix(f32),
    out: ?*const Doubles,
) Status {
    return run(patches.sum, .{ metric, layer, leaves, points, out });
}

pub export fn br_trees_grow(
    binned: ?*const Matrix(u8),
    weights: ?*const Doubles,
    residuals: ?*const Doubles,
    rate: f64,
    seed: u64,
    out: ?*const trees.Trees,
) Status {
    return run(trees.grow, .{ binned, weights, residuals, rate, seed, out });
}

pub export fn br_trees_predict(forest: ?*const trees.Trees, x: ?*const Doubles, out: ?*const Doubles) Status {
    return run(trees.predict, .{ forest, x, out });
}

fn select(
    arena: Allocator,
    columns: ?*const Doubles,
    target: ?*const Doubles,
    penalties: ?*const Doubles,
    prices: ?*const Doubles,
    floor: f64,
    fixed: usize,
    plain: usize,
    strategy: sparse.Strategy,
    chosen: ?*const Matrix(u32),
    coefficients: ?*const Doubles,
    count: ?*usize,
) !void {
    const matrix = try Doubles.checked(columns);
    const sizes = (try Doubles.checked(penalties)).rows;
    if (sizes == 0 or matrix.rows == 0 or matrix.rows > 1 << 24 or fixed > matrix.columns) return error.InvalidArgument;
    const problem: sparse.Problem = .{
        .columns = matrix,
        .target = try .shaped(target, matrix.rows, 1),
        .penalties = try .shaped(penalties, sizes, 1),
        .prices = try .shaped(prices, matrix.columns, 1),
        .floor = floor,
        .fixed = fixed,
        .plain = plain,
    };
    (try given(count)).* = try sparse.select(
        arena,
        problem,
        strategy,
        try .shaped(chosen, sizes - 1, 1),
        try .shaped(coefficients, sizes - 1, 1),
    );
}

pub export fn br_select(
    columns: ?*const Doubles,
    target: ?*const Doubles,
    penalties: ?*const Doubles,
    prices: ?*const Doubles,
    floor: f64,
    fixed: usize,
    plain: usize,
    strategy: sparse.Strategy,
    chosen: ?*const Matrix(u32),
    coefficients: ?*const Doubles,
    count: ?*usize,
) Status {
    const problem = .{ columns, target, penalties, prices, floor, fixed, plain };
    return run(select, problem ++ .{ strategy, chosen, coefficients, count });
}

fn tune(arena: Allocator, programs: ?*const program.List, table: ?*const handles.Table, losses: ?*const Doubles) !void {
    const list = (try given(programs)).*;
    try formulas.tune(arena, list, (try given(table)).*, try .shaped(losses, list.count, 1));
}

pub export fn br_tune(programs: ?*const program.List, table: ?*const handles.Table, losses: ?*const Doubles) Status {
    return run(tune, .{ programs, table, losses });
}

fn allowed(operators: u64, programs: ?*const program.List, out: ?*const Matrix(u32)) !void {
    const list = (try given(programs)).*;
    _ = try list.validate(std.math.maxInt(usize));
    const verdicts = try Matrix(u32).shaped(out, list.count, 1);
    const rule: @import("search/rules.zig").Operators = @bitCast(operators);
    for (0..list.count) |i| verdicts.at(i, 0).* = @intFromBool(rule.allowAll(list.get(i)));
}

pub export fn br_allowed(operators: u64, programs: ?*const program.List, out: ?*const Matrix(u32)) Status {
    return status(allowed(operators, programs, out));
}

fn inspect(
    arena: Allocator,
    programs: ?*const program.List,
    table: ?*const handles.Table,
    outposts: ?*const handles.Table,
    out: ?*const Matrix(u32),
) !void {
    const list = (try given(programs)).*;
    try formulas.inspect(arena, list, (try given(table)).*, (try given(outposts)).*, try .shaped(out, list.count, 1));
}

pub export fn br_hazards(
    programs: ?*const program.List,
    table: ?*const handles.Table,
    outposts: ?*const handles.Table,
    out: ?*const Matrix(u32),
) Status {
    return run(inspect, .{ programs, table, outposts, out });
}

pub export fn br_island_create(
    settings: ?*const handles.Settings,
    table: ?*const handles.Table,
    probe: ?*const handles.Table,
    outposts: ?*const handles.Table,
    variables: ?*const Matrix(u32),
    known: ?*const program.List,
    out: ?*?*handles.Handle,
) Status {
    if (settings == null or known == null or out == null) return .invalid_argument;
    if (table == null or probe == null or outposts == null) return .invalid_argument;
    const allocator = std.heap.page_allocator;
    const create = handles.Handle.create;
    const created = create(allocator, settings.?.*, table.?.*, probe.?.*, outposts.?.*, variables, known.?.*);
    out.?.* = created catch |problem| return status(problem);
    return .ok;
}

pub export fn br_island_offer(handle: ?*handles.Handle, programs: ?*const program.List) Status {
    if (handle == null or programs == null) return .invalid_argument;
    return status(handle.?.offer(programs.?.*));
}

pub export fn br_island_advance(handle: ?*handles.Handle, offspring: usize) Status {
    (handle orelse return .invalid_argument).island.advance(offspring);
    return .ok;
}

pub export fn br_island_hall(handle: ?*handles.Handle, out: ?*program.List, losses: ?[*]f64, costs: ?[*]u32) Status {
    if (handle == null or out == null or losses == null or costs == null) return .invalid_argument;
    if (out.?.tokens == null or out.?.ends == null) {
        return .invalid_argument;
    }
    handle.?.island.hall.write(out.?, losses.?, costs.?);
    return .ok;
}

pub export fn br_island_destroy(handle: ?*handles.Handle) Status {
    (handle orelse return .invalid_argument).destroy();
    return .ok;
}

test {
    _ = @import("header_test.zig");
    _ = @import("fuzz_test.zig");
    _ = @import("operators/table_test.zig");
    _ = @import("expression/algebra_test.zig");
    _ = @import("expression/emit.zig");
    _ = @import("fourier/accumulate.zig");
    _ = @import("math/elementary.zig");
    _ = @import("math/strips.zig");
    _ = @import("search/genome/genome.zig");
    _ = handles;
    _ = scratch;
}
