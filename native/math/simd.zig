//! The vector width of this build, and the few operations that `@Vector` lacks.
const std = @import("std");
const cpu = @import("builtin").cpu;

pub const bytes = if (cpu.has(.x86, .avx512f)) 64 else if (cpu.has(.x86, .avx2)) 32 else 16;
pub const registers = if (cpu.arch == .x86_64 and bytes < 64) 16 else 32;
const has_fma = cpu.arch != .x86_64 or cpu.has(.x86, .fma);

pub fn lanes(comptime T: type) comptime_int {
    return bytes / @sizeOf(T);
}

pub fn Vector(comptime T: type) type {
    return @Vector(lanes(T), T);
}

pub fn Element(comptime V: type) type {
    return @typeInfo(V).vector.child;
}

/// The signed integer vector with the lanes and width of the float vector `V`.
pub fn Bits(comptime V: type) type {
    return @Vector(@typeInfo(V).vector.len, @Int(.signed, @bitSizeOf(Element(V))));
}

pub inline fn splat(comptime V: type, value: Element(V)) V {
    return @splat(value);
}

/// `a * b + c`. Without the instruction, `@mulAdd` would call a slow exact routine.
pub inline fn fma(a: anytype, b: @TypeOf(a), c: @TypeOf(a)) @TypeOf(a) {
    return if (has_fma) @mulAdd(@TypeOf(a), a, b, c) else a * b + c;
}

pub inline fn select(mask: anytype, a: anytype, b: @TypeOf(a)) @TypeOf(a) {
    return @select(Element(@TypeOf(a)), mask, a, b);
}

/// Adding this to a number of smaller magnitude rounds it to an integer, held in the low bits.
pub inline fn rounder(comptime V: type) V {
    return @splat(1.5 * @as(comptime_float, 1 << std.math.floatMantissaBits(Element(V))));
}

/// The nearest integer, for magnitudes below a third of `rounder`.
pub inline fn nearest(x: anytype) @TypeOf(x) {
    return (x + rounder(@TypeOf(x))) - rounder(@TypeOf(x));
}

/// Sums the lanes as a tree; `@reduce` on floats adds them one after another.
pub fn total(x: anytype) Element(@TypeOf(x)) {
    const half = @typeInfo(@TypeOf(x)).vector.len / 2;
    if (half == 1) return x[0] + x[1];
    return total(std.simd.extract(x, 0, half) + std.simd.extract(x, half, half));
}

/// The dot product of two equally long runs of vectors.
pub inline fn dot(comptime T: type, a: []const Vector(T), b: []const Vector(T)) T {
    std.debug.assert(a.len == b.len);
    var sums: [2]Vector(T) = @splat(@splat(0));
    var i: usize = 0;
    while (i + 1 < a.len) : (i += 2) {
        inline for (0..2) |k| sums[k] = fma(a[i + k], b[i + k], sums[k]);
    }
    if (i < a.len) sums[0] = fma(a[i], b[i], sums[0]);
    return total(sums[0] + sums[1]);
}

/// Views vectors as their elements.
pub inline fn elements(comptime T: type, vectors: []Vector(T)) []T {
    return @as([*]T, @ptrCast(vectors.ptr))[0 .. vectors.len * lanes(T)];
}

pub inline fn constElements(comptime T: type, vectors: []const Vector(T)) []const T {
    return elements(T, @constCast(vectors));
}
