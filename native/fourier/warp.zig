//! A piecewise-linear map for each column, flat beyond its first and last knot.
const simd = @import("../math/simd.zig");
const Matrix = @import("../matrix.zig").Matrix;

const V = simd.Vector(f64);

/// Row `j` of `knots` and `levels` describes column `j`. Repeated knots add nothing.
pub fn warp(knots: Matrix(f64), levels: Matrix(f64), x: Matrix(f64), out: Matrix(f64)) void {
    var batch: [256 / simd.lanes(f64)]V = undefined;
    var start: usize = 0;
    while (start < x.rows) : (start += 256) for (0..x.columns) |j| {
        const used = batch[0..@min(batch.len, @divCeil(x.rows - start, simd.lanes(f64)))];
        x.gather(start, j, simd.elements(f64, used));
        var sums: @TypeOf(batch) = @splat(@splat(levels.at(j, 0).*));
        for (1..knots.columns) |k| {
            const low = knots.at(j, k - 1).*;
            const run = knots.at(j, k).* - low;
            if (!(run > 0)) continue;
            const slope: V = @splat((levels.at(j, k).* - levels.at(j, k - 1).*) / run);
            for (sums[0..used.len], used) |*sum, value| {
                const past = value - simd.splat(V, low);
                const along = simd.select(past > simd.splat(V, 0), past, simd.splat(V, 0));
                sum.* = simd.fma(simd.select(along < simd.splat(V, run), along, simd.splat(V, run)), slope, sum.*);
            }
        }
        out.scatter(start, j, simd.elements(f64, sums[0..used.len]));
    };
}
