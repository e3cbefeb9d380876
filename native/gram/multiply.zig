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
    const P = Panel(T);
    var column: usize = 0;
    while (column < right.columns) : (column += P.strip_columns) {
        var row = if (shape == .lower) column else 0;
        while (row < left.columns) : (row += P.tile_columns) {
            const corner = target.origin + row * target.stride + column;
            const height = @min(P.tile_columns, left.columns - row);
            const width = @min(P.strip_columns, right.columns - column);
            const on_diagonal = shape == .lower and row < column + P.strip_columns;
            if (height == P.tile_columns and width == P.strip_columns and !on_diagonal) {
                tile(T, left.strip(row), row % P.strip_columns, right.strip(column), .{ .origin = corner, .stride = target.stride });
                continue;
            }
            var edge: [P.tile_columns * P.strip_columns]f64 = @splat(0);
            tile(T, left.strip(row), row % P.strip_columns, right.strip(column), .{ .origin = &edge, .stride = P.strip_columns });
            for (0..height) |i| for (0..if (on_diagonal) @min(width, row + i + 1 - column) else width) |j| {
                corner[i * target.stride + j] += edge[i * P.strip_columns + j];
            };
        }
    }
}

noinline fn tile(comptime T: type, left: []const Panel(T).Step, offset: usize, right: []const Panel(T).Step, target: Target) void {
    @setEvalBranchQuota(100_000);
    const P = Panel(T);
    // The target is far larger than the cache; fetch it while the products run.
    inline for (0..P.tile_columns) |i| inline for (0..P.strip_columns / 8 + 1) |line| {
        @prefetch(target.origin + i * target.stride + 8 * line, .{ .rw = .write, .locality = 2 });
    };
    var sums: [P.tile_columns][P.strip_vectors]Sum(T) = @splat(@splat(@splat(0)));
    for (left, right) |*a, *b| {
        const scalars = @as([*]const T, @ptrCast(a)) + offset;
        @prefetch(scalars + 24 * P.strip_columns, .{});
        inline for (0..P.tile_columns) |i| {
            const repeated: simd.Vector(T) = @splat(scalars[i]);
            inline for (0..P.strip_vectors) |j| sums[i][j] = multiplyAdd(T, repeated, b[j], sums[i][j]);
        }
    }
    inline for (0..P.tile_columns) |i| inline for (0..P.strip_vectors) |j| {
        const out: *align(1) @Vector(P.lanes, f64) = @ptrCast(target.origin + i * target.stride + j * P.lanes);
        out.* += finish(T, sums[i][j]);
    };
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
