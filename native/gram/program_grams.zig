//! Gram matrices of a library of programs and a target, one for each bucket of rows.
//!
//! The columns are first multiplied by an upper triangle that makes them roughly orthogonal,
//! so that forming their products costs no accuracy, however collinear the library is.
const std = @import("std");
const simd = @import("../math/simd.zig");
const panels = @import("panel.zig");
const program = @import("../expression/program.zig");
const multiply = @import("multiply.zig").multiply;
const batch_rows = @import("../expression/batch.zig").batch_rows;
const Evaluator = @import("../expression/evaluate.zig").Evaluator(f64);
const Matrix = @import("../matrix.zig").Matrix;
const Panel = panels.Panel(f64);
const V = simd.Vector(f64);

/// A whole number of batches and of strips, small enough that narrow libraries stay in the cache.
const chunk_rows = 192;
/// The whitener is one panel, with a row for each program and one for the target.
pub const max_programs = panels.max_rows - 1;
/// Past this, squares could overflow.
const largest_value = 1e140;

pub const Job = struct {
    programs: program.List,
    x: Matrix(f64),
    y: Matrix(f64),
    weights: ?Matrix(f64),
    buckets: ?Matrix(u32),
    whitener: Matrix(f64),
    /// The buckets' matrices, one below the other. Their lower triangles are added to.
    grams: Matrix(f64),
    /// Raised to each column's largest weighted magnitude. An unusable value is infinite here, and 0 in `grams`.
    peaks: Matrix(f64),
};

pub fn accumulate(arena: std.mem.Allocator, job: Job) !void {
    const width = job.programs.count + 1;
    const order, const ends = try sortByBucket(arena, job.buckets, job.x.rows, job.grams.rows / width);
    const gathered: Matrix(f64) = .{
        .data = (try arena.alloc(f64, chunk_rows * job.x.columns)).ptr,
        .rows = chunk_rows,
        .columns = job.x.columns,
        .row_stride = 1,
        .column_stride = chunk_rows,
    };
    var worker: Worker = .{
        .job = job,
        .evaluator = try .init(arena, gathered, job.programs),
        .peaks = try arena.alloc(V, width),
        .transposed = try .initSized(arena, chunk_rows, width),
        .whitener = try .initSized(arena, width, width),
        .whitened = try .initSized(arena, width, chunk_rows),
    };
    panels.pack(&worker.whitener, job.whitener, &@as([panels.max_rows]f64, @splat(1)));
    @memset(worker.peaks, @splat(0));
    defer for (worker.peaks, 0..) |peak, k| {
        job.peaks.at(k, 0).* = @max(job.peaks.at(k, 0).*, @reduce(.Max, peak));
    };
    var start: usize = 0;
    for (ends, 0..) |end, bucket| while (start < end) {
        const rows = order[start..@min(end, start + chunk_rows)];
        worker.load(rows);
        worker.whiten();
        const origin = job.grams.from(bucket * width, 0);
        multiply(f64, worker.whitened, worker.whitened, .{ .origin = origin, .stride = job.grams.row_stride }, .lower);
        start += rows.len;
    };
}

/// The rows in order of their buckets, and where each bucket ends.
fn sortByBucket(arena: std.mem.Allocator, buckets: ?Matrix(u32), rows: usize, count: usize) ![2][]u32 {
    if (rows > std.math.maxInt(u32)) return error.InvalidArgument;
    const order = try arena.alloc(u32, rows);
    const places = try arena.alloc(u32, count + 1);
    @memset(places, 0);
    for (0..rows) |row| {
        const bucket = if (buckets) |given| given.at(row, 0).* else 0;
        if (bucket >= count) return error.InvalidArgument;
        places[bucket + 1] += 1;
    }
    for (1..count) |bucket| places[bucket] += places[bucket - 1];
    for (0..rows) |row| {
        const place = &places[if (buckets) |given| given.at(row, 0).* else 0];
        order[place.*] = @intCast(row);
        place.* += 1;
    }
    return .{ order, places[0..count] };
}

const Worker = struct {
    job: Job,
    evaluator: Evaluator,
    peaks: []V,
    /// The weighted library, with a step for each program and a column for each row.
    transposed: Panel,
    whitener: Panel,
    whitened: Panel,

    fn load(worker: *Worker, rows: []const u32) void {
        const job = worker.job;
        var factors: [chunk_rows / Panel.lanes]V = @splat(@splat(0));
        var targets = factors;
        for (rows, 0..) |row, i| {
            for (0..job.x.columns) |j| worker.evaluator.x.at(i, j).* = job.x.at(row, j).*;
            simd.elements(f64, &factors)[i] = if (job.weights) |given| @sqrt(given.at(row, 0).*) else 1;
            simd.elements(f64, &targets)[i] = job.y.at(row, 0).*;
        }
        worker.evaluator.restart(rows.len);
        worker.transposed.columns = rows.len;
        worker.whitened.rows = rows.len;
        for (0..@divCeil(rows.len, batch_rows)) |batch| for (0..job.programs.count + 1) |k| {
            const first = batch * batch_rows / Panel.lanes;
            const is_target = k == job.programs.count;
            const values = if (is_target)
                targets[first..][0 .. batch_rows / Panel.lanes]
            else
                worker.evaluator.run(job.programs.get(k), batch * batch_rows);
            var peak = worker.peaks[k];
            for (values, first..) |value, v| {
                const is_sane = @abs(value) < simd.splat(V, largest_value);
                const size = simd.select(is_sane, @abs(value) * factors[v], simd.splat(V, std.math.inf(f64)));
                peak = simd.select(size > peak, size, peak);
                const usable = simd.select(is_sane, value, simd.splat(V, 0));
                worker.transposed.vector(k, v * Panel.lanes).* = usable * factors[v];
            }
            worker.peaks[k] = peak;
        };
    }

    /// A strip of the result needs only the programs up to its own.
    fn whiten(worker: *Worker) void {
        var column: usize = 0;
        while (column < worker.whitened.columns) : (column += Panel.strip_columns) {
            const steps = @min(column + Panel.strip_columns, worker.whitened.columns);
            var left = worker.transposed;
            var right = worker.whitener.from(column);
            left.rows, right.rows, right.columns = .{ steps, steps, Panel.strip_columns };
            const out = worker.whitened.strip(column);
            @memset(out, @splat(@splat(0)));
            multiply(f64, left, right, .{ .origin = @ptrCast(out.ptr), .stride = Panel.strip_columns }, .full);
        }
    }
};
