//! Calls the C ABI with wrong shapes, broken programs and wild numbers. With safety checks
//! on, anything that could corrupt memory in a release build stops the test.
const std = @import("std");
const operators = @import("operators/operators.zig");
const root = @import("root.zig");
const program = @import("expression/program.zig");
const handles = @import("search/handle.zig");
const calls = @import("patches/calls.zig");
const Random = @import("search/random.zig").Random;
const Matrix = @import("matrix.zig").Matrix;

const rounds = 1000;

const Fuzzer = struct {
    random: Random,
    arena: std.mem.Allocator,
    /// The share of numbers in this round that are extreme.
    wildness: f64,

    fn number(fuzzer: *Fuzzer) f64 {
        const inf = std.math.inf(f64);
        if (!fuzzer.random.chance(fuzzer.wildness)) return fuzzer.random.unit();
        return fuzzer.random.pick(f64, &.{
            0, 0, 1, -1, 2, 0.5, -3, 1e-310, 1e-150, 1e19, 1e300, -1e300, inf, -inf, std.math.nan(f64),
        });
    }

    /// The buffer always fits the shape, but the shape is sometimes not the one asked for.
    fn matrix(fuzzer: *Fuzzer, comptime T: type, wanted_rows: usize, wanted_columns: usize) ?*Matrix(T) {
        const random = &fuzzer.random;
        if (random.chance(0.005)) return null;
        const rows = if (random.chance(0.01)) random.below(4) else wanted_rows;
        const columns = if (random.chance(0.01)) random.below(4) else wanted_columns;
        const values = fuzzer.arena.alloc(T, rows * columns) catch unreachable;
        for (values) |*value| value.* = if (@typeInfo(T) == .float)
            @floatCast(fuzzer.number())
        else
            @intCast(random.below(2) + random.below(200) / 199);
        const result = fuzzer.arena.create(Matrix(T)) catch unreachable;
        const by_column = random.chance(0.2);
        result.* = .{
            .data = if (values.len == 0 or random.chance(0.005)) null else values.ptr,
            .rows = rows,
            .columns = columns,
            .row_stride = if (by_column) 1 else columns,
            .column_stride = if (by_column) rows else 1,
        };
        return result;
    }

    fn programs(fuzzer: *Fuzzer, count: usize, columns: usize) *program.List {
        const random = &fuzzer.random;
        var tokens: std.ArrayList(program.Token) = .empty;
        const own_count = if (random.chance(0.3)) random.below(3) else 0;
        const ends = fuzzer.arena.alloc(usize, count + own_count) catch unreachable;
        for (ends, 0..) |*end, place| {
            var height: usize = 0;
            var left = random.below(if (random.chance(0.1)) 130 else 12);
            while (left > 0 or height != 1) : (left -|= 1) {
                const op: program.Op = if (random.chance(0.3)) .variable else random.pick(program.Op, operators.all);
                const arity = operators.get(op, "arity");
                if (arity > height or (left == 0 and height > 1 and arity < 2)) continue;
                if (operators.get(op, "own_slot")) |slot| if (slot >= own_count or place >= count) continue;
                height = height + 1 - arity;
                const index: u32 = @intCast(random.below(if (place < count) columns else 1));
                const token: program.Token = .{ .op = op, .index = index, .value = fuzzer.number() };
                tokens.append(fuzzer.arena, token) catch unreachable;
            }
            end.* = if (random.chance(0.005)) random.below(1000) else tokens.items.len;
        }
        if (count > 0 and random.chance(0.05)) {
            tokens.items[random.below(tokens.items.len)] = .{
                .op = @fromBackingInt(@intCast(random.below(operators.all.len + 10))),
                .index = @intCast(random.below(1 << 30)),
            };
        }
        const list = fuzzer.arena.create(program.List) catch unreachable;
        list.* = .{ .tokens = tokens.items.ptr, .ends = ends.ptr, .count = count, .capacity = tokens.items.len };
        list.own_count = own_count;
        return list;
    }

    fn table(fuzzer: *Fuzzer, rows: usize, columns: usize) handles.Table {
        return .{
            .x = fuzzer.matrix(f64, rows, columns),
            .y = fuzzer.matrix(f64, rows, 1),
            .weights = if (fuzzer.random.chance(0.5)) null else fuzzer.matrix(f64, rows, 1),
        };
    }

    /// Returns how many calls succeeded.
    fn kernels(f: *Fuzzer) usize {
        const random = &f.random;
        const rows = random.below(if (random.chance(0.1)) 600 else 70);
        const columns, const count = .{ random.below(5), random.below(30) };
        const data = f.table(rows, columns);
        const list, const frequencies = .{ f.programs(count, columns), f.matrix(f64, count, columns) };
        const width = 2 * count + columns;
        const sizes = random.below(5);
        const form = f.programs(1, columns + sizes);
        var chosen: usize = undefined;
        const statuses = [_]root.Status{
            root.br_ranges(data.x, f.matrix(f64, 2, columns)),
            root.br_hash(1, f.matrix(u64, rows, 1)),
            root.br_places(f.matrix(f64, sizes, 1), f.matrix(f64, rows, 1), f.matrix(u64, rows, 1)),
            root.br_hash_texts(f.matrix(u64, sizes + 1, 1), f.matrix(u8, columns, 1), f.matrix(u64, sizes, 1)),
            root.br_evaluate(list, data.x, f.matrix(f64, rows, count)),
            root.br_evaluate_single(list, f.matrix(f32, rows, columns), f.matrix(f32, rows, count)),
            root.br_differentiate(f.programs(1, columns), data.x, f.matrix(f64, rows, 1 + random.below(3))),
            root.br_form_slopes(form, data.x, f.matrix(f64, rows, sizes), f.matrix(f64, rows, 1 + sizes)),
            root.br_form_fit(form, &data, f.matrix(f64, sizes, 3), 3, f.matrix(f64, 2, sizes), f.matrix(f64, 2, 1)),
            root.br_breaches(list, f.matrix(f64, columns + 1, sizes), f.matrix(u32, count, 1)),
            root.br_warp(
                f.matrix(f64, columns, count),
                f.matrix(f64, columns, count),
                data.x,
                f.matrix(f64, rows, columns),
            ),
            root.br_features(frequencies, data.x, data.weights, 0, f.matrix(f64, rows, 2 * count)),
            root.br_features(frequencies, data.x, data.weights, 1, @ptrCast(f.matrix(f32, rows, 2 * count))),
            root.br_accumulate(
                frequencies,
                data.x,
                data.x,
                data.weights,
                @intCast(random.below(2)),
                f.matrix(f64, width, width),
            ),
            root.br_predict(frequencies, f.matrix(f64, count, 2), data.x, f.matrix(f64, rows, 1)),
            root.br_sweep(
                frequencies,
                f.matrix(f64, 2 * count, sizes),
                data.x,
                data.weights,
                @intCast(random.below(2)),
                f.matrix(f64, rows, sizes),
                f.matrix(f64, count, 2 + columns * random.below(2)),
            ),
            root.br_library_grams(
                list,
                &data,
                f.matrix(u32, rows, 1),
                f.matrix(f64, count + 1, count + 1),
                f.matrix(f64, 2 * count + 2, count + 1),
                f.matrix(f64, count + 1, 1),
            ),
            root.br_tune(f.programs(count / 4, columns), &data, f.matrix(f64, count / 4, 1)),
            root.br_hazards(list, &data, &f.table(random.below(70), columns), f.matrix(u32, count, 1)),
            root.br_allowed(random.generator.next(), list, f.matrix(u32, count, 1)),
            root.br_select(
                f.matrix(f64, rows, count / 2),
                data.y,
                f.matrix(f64, sizes + 1, 1),
                f.matrix(f64, count / 2, 1),
                f.number(),
                random.below(3),
                random.below(5),
                @fromBackingInt(@intCast(random.below(4))),
                f.matrix(u32, sizes, 1),
                f.matrix(f64, sizes, 1),
                &chosen,
            ),
        };
        return std.mem.count(root.Status, &statuses, &.{.ok});
    }

    fn patches(f: *Fuzzer) usize {
        const random = &f.random;
        const rows, const columns = .{ random.below(if (random.chance(0.03)) 700 else 50), random.below(4) };
        const leaves, const centres = .{ random.below(4), random.below(60) };
        const points, const order = .{ f.matrix(f32, rows, columns), f.matrix(u32, rows, 1) };
        const residuals: calls.Residuals = .{
            .metric = f.matrix(f64, 2, columns + 1),
            .noise = f.number(),
            .points = points,
            .y = f.matrix(f64, rows, 1),
            .weights = f.matrix(f64, rows, 1),
        };
        const layer: calls.Layer = .{
            .ends = f.counting(u32, f.matrix(u32, leaves, 1), rows / @max(leaves, 1), 1),
            .boxes = f.matrix(f32, leaves, 2 * columns),
            .centres = f.matrix(u8, centres, columns),
            .weights = f.matrix(f32, centres, 1),
        };
        const nodes, const values = .{ f.matrix(f64, random.below(30), 4), f.matrix(f64, rows, 1) };
        const scales, const batches = .{ f.matrix(f64, columns, 1), f.counting(u32, f.matrix(u32, 1, rows), 1, 0) };
        var count: usize = undefined;
        const statuses = [_]root.Status{
            root.br_partition(points, scales, random.below(9), 1, f.counting(u32, order, 1, 0), nodes, &count),
            root.br_leaves(nodes, points, f.matrix(u32, rows, 1)),
            root.br_patch_slopes(&residuals, batches, f.matrix(f64, 2, columns + 2)),
            root.br_patch_fit(&residuals, f.number(), order, &layer, values),
            root.br_patch_sums(residuals.metric, &layer, f.matrix(u32, rows, 1), points, values),
        };
        return std.mem.count(root.Status, &statuses, &.{.ok});
    }

    fn trees(f: *Fuzzer) usize {
        const rows, const columns, const count = .{ f.random.below(70), f.random.below(4), f.random.below(3) };
        const grown: @import("trees/calls.zig").Trees = .{
            .columns = f.matrix(u32, count, 6),
            .cuts = f.matrix(f64, count, 6),
            .values = f.matrix(f32, count, 64),
        };
        const binned, const data = .{ f.counting(u8, f.matrix(u8, rows, columns), 1, 0), f.table(rows, columns) };
        const statuses = [_]root.Status{
            root.br_trees_grow(binned, f.matrix(f64, rows, 1), data.y, f.number(), 1, &grown),
            root.br_trees_predict(&grown, data.x, data.y),
        };
        return std.mem.count(root.Status, &statuses, &.{.ok});
    }

    /// As a rule, fills the matrix with multiples of `step`, from the `first` on.
    fn counting(f: *Fuzzer, comptime T: type, places: ?*Matrix(T), step: usize, first: usize) ?*Matrix(T) {
        if (places == null or places.?.data == null or f.random.chance(0.1)) return places;
        for (places.?.data.?[0 .. places.?.rows * places.?.columns], first..) |*place, k| place.* = @truncate(k * step);
        return places;
    }

    fn island(f: *Fuzzer) usize {
        const random = &f.random;
        const columns = 2 + random.below(12);
        const settings: handles.Settings = .{
            .seed = random.generator.next(),
            .loss_floor = if (random.chance(0.9)) 1e-24 else f.number(),
            .population = @intCast(random.below(30)),
            .turns = @intCast(random.below(66)),
            .max_size = @intCast(random.below(300)),
            .hazard_cost = @truncate(random.generator.next() >> @intCast(random.below(64))),
            .breach_cost = @truncate(random.generator.next() >> @intCast(random.below(64))),
            .units = if (random.chance(0.7)) null else f.matrix(f64, columns + 1, 3),
            .pole_cost = @intCast(random.below(4)),
            .library_size = @intCast(random.below(100)),
            .operators = @bitCast(random.generator.next() | random.generator.next()),
            .techniques = @bitCast(@as(u32, @truncate(random.generator.next() | random.generator.next()))),
        };
        var handle: ?*handles.Handle = null;
        const rows = f.table(random.below(140), columns);
        const probe = if (random.chance(0.7)) rows else f.table(random.below(270), columns);
        const variables = f.matrix(u32, random.below(20), 1);
        const known = f.programs(random.below(6), columns);
        const outposts = f.table(random.below(70), columns);
        if (root.br_island_create(&settings, &rows, &probe, &outposts, variables, known, &handle) != .ok) return 0;
        defer _ = root.br_island_destroy(handle);
        _ = root.br_island_offer(handle, f.programs(random.below(6), columns));
        for (0..3) |_| _ = root.br_island_advance(handle, random.below(150));
        var losses: [3]f64 = undefined;
        var costs: [3]u32 = undefined;
        return @intFromBool(root.br_island_hall(handle, f.programs(3, columns), &losses, &costs) == .ok);
    }
};

test "no call crashes, whatever it is given" {
    var succeeded: [2]usize = .{ 0, 0 };
    for (0..rounds) |seed| {
        var arena = std.heap.ArenaAllocator.init(std.testing.allocator);
        defer arena.deinit();
        var fuzzer: Fuzzer = .{
            .random = .init(seed),
            .arena = arena.allocator(),
            .wildness = ([_]f64{ 0, 0.002, 0.05, 0.9 })[seed % 4],
        };
        succeeded[0] += fuzzer.kernels() + fuzzer.patches() + fuzzer.trees();
        succeeded[1] += fuzzer.island();
    }
    // Enough calls must get past the checks to exercise what lies behind them.
    try std.testing.expect(succeeded[0] > 5 * rounds and succeeded[1] > rounds / 2);
}
