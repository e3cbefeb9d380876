//! Holds the exported functions, structs and enums to their declarations in `blackrubby.h`.
const std = @import("std");
const root = @import("root.zig");
const program = @import("expression/program.zig");
const handles = @import("search/handle.zig");
const patches = @import("patches/calls.zig");
const Matrix = @import("matrix.zig").Matrix;

const header = @embedFile("blackrubby.h");

const named = .{
    .{ root.Status, "br_status" },
    .{ @import("cpu.zig").Level, "br_level" },
    .{ program.Token, "br_token" },
    .{ program.List, "br_programs" },
    .{ Matrix(f64), "br_matrix" },
    .{ @import("sparse/select.zig").Strategy, "br_strategy" },
    .{ handles.Settings, "br_settings" },
    .{ handles.Table, "br_table" },
    .{ patches.Residuals, "br_residuals" },
    .{ patches.Layer, "br_layer" },
    .{ @import("trees/calls.zig").Trees, "br_trees" },
};

fn cName(comptime T: type) []const u8 {
    inline for (named) |entry| if (T == entry[0]) return entry[1];
    if (T == Matrix(f32) or T == Matrix(u8) or T == Matrix(u32) or T == Matrix(u64)) return "br_matrix";
    if (T == handles.Handle) return "br_island";
    if (T == @FieldType(Matrix(f64), "data")) return "void*";
    if (T == program.Op) return cName(@typeInfo(T).@"enum".tag_type);
    if (T == [*:0]const u8) return "constchar*";
    if (T == usize) return "size_t";
    return switch (@typeInfo(T)) {
        .float => "double",
        .int => |info| std.fmt.comptimePrint(
            "{s}int{d}_t",
            .{ if (info.signedness == .unsigned) "u" else "", info.bits },
        ),
        .optional => |info| cName(info.child),
        .pointer => |info| comptime cName(info.child) ++ "*",
        .@"struct" => |info| cName(info.backing_integer.?),
        else => @compileError(@typeName(T)),
    };
}

fn withoutSpace(text: []const u8, buffer: []u8) []const u8 {
    var len: usize = 0;
    for (text) |byte| if (!std.ascii.isWhitespace(byte)) {
        buffer[len] = std.ascii.toLower(byte);
        len += 1;
    };
    return buffer[0..len];
}

test "structs and enums match the header" {
    @setEvalBranchQuota(100_000);
    var buffer: [header.len]u8 = undefined;
    const text = withoutSpace(header, &buffer);
    inline for (named) |entry| {
        comptime var expected: []const u8 = "{";
        switch (@typeInfo(entry[0])) {
            .@"enum" => |info| inline for (info.field_names, 0..) |name, i| {
                expected = expected ++ (if (i > 0) ",br_" else "br_") ++ name;
            },
            else => |info| inline for (info.@"struct".field_names, info.@"struct".field_types) |name, T| {
                expected = expected ++ comptime cName(T) ++ name ++ ";";
            },
        }
        errdefer std.debug.print("not in the header: {s}\n", .{expected});
        try std.testing.expect(std.mem.find(u8, text, expected ++ "}" ++ entry[1] ++ ";") != null);
    }
}

test "functions match the header" {
    @setEvalBranchQuota(100_000);
    var buffer: [header.len]u8 = undefined;
    const text = withoutSpace(header, &buffer);
    var exported: usize = 0;
    inline for (@typeInfo(root).@"struct".decl_names) |name| if (comptime std.mem.startsWith(u8, name, "br_")) {
        errdefer std.debug.print("differs from the header: {s}\n", .{name});
        const info = @typeInfo(@TypeOf(@field(root, name))).@"fn";
        const opening = comptime cName(info.return_type.?) ++ name ++ "(";
        const rest = text[(std.mem.find(u8, text, opening) orelse return error.Missing) + opening.len ..];
        var parameters = std.mem.splitScalar(u8, rest[0..std.mem.findScalar(u8, rest, ')').?], ',');
        inline for (info.param_types) |T| {
            try std.testing.expectStringStartsWith(parameters.next() orelse "", comptime cName(T.?));
        }
        try std.testing.expectEqualStrings("void", parameters.next() orelse "void");
        exported += 1;
    };
    try std.testing.expectEqual(exported, std.mem.count(u8, text, ");"));
}
