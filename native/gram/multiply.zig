//! Adds the product of two panels to a matrix, one register tile at a time.
const std = @import("std");
const cpu = @import("builtin").cpu;
const simd = @import("../math/simd.zig");
const panels = @import("panel.zig");
const Panel = panels.Panel;

/// A window of a row-major matrix.
pub const Target = struct { origin: [*]align(1) f64, stride: usize };

pub const Shape = enum { full, lower };

/// `target += left^T right`. With `.lower`, entries above the diagonal are left alone.
pub fn multiply(comptime T: type, left: Panel(T), right: Panel(T), target: Target, shape: Shape) void {
    std.debug.assert(left.rows == right.rows);
    const P = Panel(T);
    // A band of strips stays in the second-level cache while the left panel streams past it.
    const band_columns = 256 * 1024 / (panels.max_rows / P.rows_per_step * @sizeOf(P.Step)) * P.strip_columns;
    var band: usize = 0;
    while (band < right.columns) : (band += band_columns) {
        var row = if (shape == .lower) band else 0;
        while (row < left.columns) : (row += P.tile_columns) {
            var column = band;
            const end = @min(band + band_columns, if (shape == .lower) row + 1 else right.columns);
            while (column < end) : (column += P.strip_columns) addTile(T, left, right, target, shape, row, column);
        }
    }
}

inline fn addTile(
    comptime T: type,
    left: Panel(T),
    right: Panel(T),
    target: Target,
    shape: Shape,
    row: usize,
    column: usize,
) void {
    const P = Panel(T);
    const corner = target.origin + row * target.stride + column;
    const height = @min(P.tile_columns, left.columns - row);
    const width = @min(P.strip_columns, right.columns - column);
    const on_diagonal = shape == .lower and row < column + P.strip_columns;
    if (height == P.tile_columns and width == P.strip_columns and !on_diagonal) {
        return tile(T, left, row, right, column, .{ .origin = corner, .stride = target.stride });
    }
    var edge: [P.tile_columns * P.strip_columns]f64 = @splat(0);
    tile(T, left, row, right, column, .{ .origin = &edge, .stride = P.strip_columns });
    for (0..height) |i| for (0..if (on_diagonal) @min(width, row + i + 1 - column) else width) |j| {
        corner[i * target.stride + j] += edge[i * P.strip_columns + j];
    };
}

/// Whether to trade some multiplications for additions, by Winograd's identity
/// `a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1`, which is exact in wrapping integers.
/// It pays on AMD's cores, which have twice as many vector adders as multipliers.
pub fn prefersAdditions() bool {
    return simd.bytes == 64 and @import("../cpu.zig").isAmd();
}

/// Of every three steps, two go through the identity. This sums their `a0 a1` for each column.
pub fn prepare(panel: *Panel(i32), corrections: []Panel(i32).Step) void {
    for (0..@divCeil(panel.columns, Panel(i32).strip_columns)) |s| {
        const steps = panel.strip(s * Panel(i32).strip_columns);
        var sums: Panel(i32).Step = @splat(@splat(0));
        for (0..steps.len / 3) |k| inline for (&sums, steps[3 * k], steps[3 * k + 1]) |*sum, first, second| {
            if (adds_pairs) sum.* = multiplyAdd(i32, first, second, sum.*);
        };
        corrections[s] = sums;
    }
    panel.corrections = corrections;
}

inline fn addLevels(a: simd.Vector(i32), b: simd.Vector(i32)) simd.Vector(i32) {
    return @bitCast(@as(simd.Vector(i16), @bitCast(a)) +% @as(simd.Vector(i16), @bitCast(b)));
}

noinline fn tile(
    comptime T: type,
    left_panel: Panel(T),
    row: usize,
    right_panel: Panel(T),
    column: usize,
    target: Target,
) void {
    @setEvalBranchQuota(100_000);
    const P = Panel(T);
    const V = simd.Vector(T);
    const left = @as([*]const T, @ptrCast(left_panel.strip(row).ptr)) + row % P.strip_columns;
    const right = right_panel.strip(column);
    var sums: [P.tile_columns][P.strip_vectors]Sum(T) = @splat(@splat(@splat(0)));
    var step: usize = 0;
    if (T == i32 and simd.bytes == 64) if (right_panel.corrections) |corrections| {
        const own = @as([*]const T, @ptrCast(&left_panel.corrections.?[row / P.strip_columns])) + row % P.strip_columns;
        inline for (0..P.tile_columns) |i| inline for (0..P.strip_vectors) |j| {
            sums[i][j] = simd.splat(V, -%own[i]) -% corrections[column / P.strip_columns][j];
        };
        while (step + 3 <= right.len) : (step += 3) {
            fetchAhead(P, target, step);
            const a = left + step * P.strip_columns;
            const b = right[step..][0..3].*;
            inline for (0..3) |k| @prefetch(a + (24 + k) * P.strip_columns, .{});
            inline for (0..P.tile_columns) |i| inline for (0..P.strip_vectors) |j| {
                const first = addLevels(@splat(a[i]), b[1][j]);
                const second = addLevels(@splat(a[P.strip_columns + i]), b[0][j]);
                const crossed = multiplyAdd(T, first, second, sums[i][j]);
                sums[i][j] = multiplyAdd(T, @splat(a[2 * P.strip_columns + i]), b[2][j], crossed);
            };
        }
    };
    while (step < right.len) : (step += 1) {
        fetchAhead(P, target, step);
        const a = left + step * P.strip_columns;
        @prefetch(a + 24 * P.strip_columns, .{});
        inline for (0..P.tile_columns) |i| inline for (0..P.strip_vectors) |j| {
            sums[i][j] = multiplyAdd(T, @splat(a[i]), right[step][j], sums[i][j]);
        };
    }
    inline for (0..P.tile_columns) |i| inline for (0..P.strip_vectors) |j| {
        const out: *align(1) @Vector(P.lanes, f64) = @ptrCast(target.origin + i * target.stride + j * P.lanes);
        out.* += finish(T, sums[i][j]);
    };
}

/// The target is far larger than the cache. Fetching it a line at a time hides the wait.
inline fn fetchAhead(comptime P: type, target: Target, step: usize) void {
    const row = target.origin + step % P.tile_columns * target.stride;
    @prefetch(row + @min(step / P.tile_columns * 2, P.strip_columns - 1), .{ .rw = .write });
}

/// x86 adds each pair of integer products at once. NEON keeps the two apart until the end.
const adds_pairs = cpu.arch == .x86_64;

fn Sum(comptime T: type) type {
    return if (T == f64 or adds_pairs) simd.Vector(T) else @Vector(simd.lanes(i16), i32);
}

inline fn multiplyAdd(comptime T: type, a: simd.Vector(T), b: simd.Vector(T), sum: Sum(T)) Sum(T) {
    if (T == f64) return simd.fma(a, b, sum);
    if (!adds_pairs) {
        const wide_a: Sum(T) = @as(simd.Vector(i16), @bitCast(a));
        const wide_b: Sum(T) = @as(simd.Vector(i16), @bitCast(b));
        return sum +% wide_a *% wide_b;
    }
    if (comptime cpu.has(.x86, .avx512vnni)) return asm ("vpdpwssd %[a], %[b], %[out]"
        : [out] "=v" (-> Sum(T)),
        : [a] "v" (a),
          [b] "v" (b),
          [sum] "0" (sum),
    );
    if (comptime cpu.has(.x86, .avx2)) return sum +% asm ("vpmaddwd %[a], %[b], %[out]"
        : [out] "=x" (-> Sum(T)),
        : [a] "x" (a),
          [b] "x" (b),
    );
    return sum +% asm ("pmaddwd %[a], %[out]"
        : [out] "=x" (-> Sum(T)),
        : [a] "x" (a),
          [b] "0" (b),
    );
}

inline fn finish(comptime T: type, sum: Sum(T)) @Vector(simd.lanes(T), f64) {
    if (T == f64) return sum;
    const Wide = @Vector(simd.lanes(T), f64);
    const halves = if (adds_pairs) {} else std.simd.deinterlace(2, sum);
    const exact: Wide = @floatFromInt(if (adds_pairs) sum else halves[0] +% halves[1]);
    return exact * @as(Wide, @splat(1.0 / @as(f64, panels.resolution * panels.resolution)));
}
