//! The CPU levels that we build for, and the best one that this processor runs.
const std = @import("std");
const builtin = @import("builtin");
const x86 = std.Target.x86;

pub const Level = enum(i32) {
    /// SSE2 on x86-64, NEON on aarch64.
    baseline,
    avx2,
    avx512,

    pub fn query(level: Level, platform: std.Target.Query) std.Target.Query {
        var result = platform;
        result.cpu_model = switch (level) {
            .baseline => .baseline,
            .avx2 => .{ .explicit = &x86.cpu.x86_64_v3 },
            .avx512 => .{ .explicit = &x86.cpu.x86_64_v4 },
        };
        if (level == .avx512) {
            result.cpu_features_add = x86.featureSet(&.{.avx512vnni});
            result.cpu_features_sub = x86.featureSet(&.{.prefer_256_bit});
        }
        return result;
    }
};

pub fn of(arch: std.Target.Cpu.Arch) []const Level {
    return if (arch == .x86_64) &.{ .baseline, .avx2, .avx512 } else &.{.baseline};
}

pub fn best() Level {
    if (builtin.cpu.arch != .x86_64) return .baseline;
    if (cpuid(0)[0] < 7) return .baseline;
    // FMA, MOVBE, OSXSAVE, AVX and F16C; then BMI1, AVX2 and BMI2; then LZCNT.
    if (!hasBits(cpuid(1)[2], &.{ 12, 22, 27, 28, 29 })) return .baseline;
    const extended = cpuid(7);
    if (!hasBits(extended[1], &.{ 3, 5, 8 }) or !hasBits(cpuid(0x8000_0001)[2], &.{5})) return .baseline;
    // The operating system must also save the wide registers.
    const saved = asm volatile ("xgetbv"
        : [low] "={eax}" (-> u32),
        : [index] "{ecx}" (@as(u32, 0)),
        : .{ .edx = true });
    if (!hasBits(saved, &.{ 1, 2 })) return .baseline;
    // AVX-512 F, DQ, CD, BW and VL; then VNNI.
    const wide = hasBits(extended[1], &.{ 16, 17, 28, 30, 31 }) and hasBits(extended[2], &.{11});
    return if (wide and hasBits(saved, &.{ 5, 6, 7 })) .avx512 else .avx2;
}

pub fn isAmd() bool {
    return builtin.cpu.arch == .x86_64 and cpuid(0)[1] == std.mem.readInt(u32, "Auth", .little);
}

fn hasBits(register: u32, positions: []const u5) bool {
    for (positions) |position| if (register >> position & 1 == 0) return false;
    return true;
}

fn cpuid(leaf: u32) [4]u32 {
    var eax: u32 = undefined;
    var ebx: u32 = undefined;
    var ecx: u32 = undefined;
    var edx: u32 = undefined;
    asm volatile ("cpuid"
        : [a] "={eax}" (eax),
          [b] "={ebx}" (ebx),
          [c] "={ecx}" (ecx),
          [d] "={edx}" (edx),
        : [leaf] "{eax}" (leaf),
          [subleaf] "{ecx}" (@as(u32, 0)),
    );
    return .{ eax, ebx, ecx, edx };
}

test "the level that was compiled is one that this processor runs" {
    const narrower: Level = if (builtin.cpu.has(.x86, .avx2)) .avx2 else .baseline;
    const compiled: Level = if (builtin.cpu.has(.x86, .avx512vnni)) .avx512 else narrower;
    try std.testing.expectEqual(compiled, best());
}
