//! Builds one shared library for each CPU level of the target, all from `native/root.zig`.
const std = @import("std");
const levels = @import("native/cpu.zig");

pub fn build(b: *std.Build) void {
    const platform = b.standardTargetOptionsQueryOnly(.{});
    const optimize = b.option(std.builtin.Optimize, "mode", "Optimisation mode (default: fast)");
    const only = b.option(levels.Level, "level", "Build or test this CPU level alone");
    const test_step = b.step("test", "Run the native tests with safety checks on");

    const arch = b.resolveTargetQuery(platform).result.cpu.arch;
    for (levels.of(arch)) |level| {
        if (only != null and only != level) continue;
        const library = b.addLibrary(.{
            .name = b.fmt("blackrubby_{t}", .{level}),
            .linkage = .dynamic,
            .root_module = module(b, level.query(platform), optimize orelse .fast),
        });
        library.root_module.strip = optimize == null;
        b.getInstallStep().dependOn(&b.addInstallArtifact(library, .{
            .dest_dir = .{ .override = .lib },
            .implib_dir = .disabled,
        }).step);
    }

    b.installLibFile("native/blackrubby.h", "blackrubby.h");

    const query = if (only) |level| level.query(platform) else platform;
    const tests = b.addTest(.{ .root_module = module(b, query, optimize orelse .safe) });
    test_step.dependOn(&b.addRunArtifact(tests).step);
    b.step("test-binary", "Install the test program, to run it under an emulator")
        .dependOn(&b.addInstallArtifact(tests, .{}).step);
}

fn module(b: *std.Build, query: std.Target.Query, optimize: std.builtin.Optimize) *std.Build.Module {
    return b.createModule(.{
        .root_source_file = b.path("native/root.zig"),
        .target = b.resolveTargetQuery(query),
        .optimize = optimize,
    });
}
