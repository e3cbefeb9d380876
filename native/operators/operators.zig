//! What the rest of the core reads from the table of operators, all derived at compile time.
const std = @import("std");
const Row = @import("row.zig").Row;

pub const rows = @import("table.zig").rows;

/// Open, since callers pass any code. `isKnown` must hold before anything else here is asked.
pub const Op = @Enum(u32, .nonexhaustive, &column("name", []const u8), &std.simd.iota(u32, rows.len));

pub const all = std.enums.values(Op);

pub fn isKnown(op: Op) bool {
    return @backingInt(op) < rows.len;
}

pub fn row(comptime op: Op) Row {
    return rows[@backingInt(op)];
}

/// One field of the row of an operator that is known only at run time.
pub inline fn get(op: Op, comptime field: []const u8) @FieldType(Row, field) {
    std.debug.assert(isKnown(op));
    const values = comptime &column(field, @FieldType(Row, field));
    return values[@backingInt(op)];
}

fn column(comptime field: []const u8, comptime T: type) [rows.len]T {
    var values: [rows.len]T = undefined;
    for (&values, rows) |*value, entry| value.* = @field(entry, field);
    return values;
}

pub fn isUnaryFunction(op: Op) bool {
    return get(op, "kind") == .function and get(op, "arity") == 1;
}

pub fn isOwn(op: Op) bool {
    return get(op, "own_slot") != null;
}

/// The namespace with the slope and the inverse for one of the operands.
pub fn Calculus(comptime op: Op, comptime is_second: bool) type {
    return if (is_second) row(op).math.second else row(op).math;
}

/// The operators that `field` gives a weight, with those weights, in the order of their places.
pub fn lottery(comptime field: []const u8) []const struct { Op, usize } {
    @setEvalBranchQuota(100_000);
    var entrants: []const struct { Op, usize } = &.{};
    for (all) |op| {
        const draws = @field(row(op), field);
        if (draws.weight == 0) continue;
        var ahead = 0;
        for (entrants) |entrant| ahead += @intFromBool(@field(row(entrant[0]), field).place <= draws.place);
        entrants = entrants[0..ahead] ++ [_]struct { Op, usize }{.{ op, draws.weight }} ++ entrants[ahead..];
    }
    return entrants;
}

/// What users can allow or forbid, in the order of the bits of a mask.
pub const choices = names: {
    var names: []const []const u8 = &.{};
    for (rows) |entry| {
        if (entry.kind != .notation) names = names ++ [_][]const u8{entry.text()};
        for (entry.shorthands) |shorthand| names = names ++ [_][]const u8{shorthand.name};
    }
    break :names names;
};

comptime {
    for (all) |op| {
        const entry = row(op);
        if (entry.kind == .function and (entry.arity < 1 or entry.arity > 2 or entry.holds_number)) {
            @compileError(entry.name ++ ": a function takes one or two operands, and holds no number");
        }
        if (entry.symbol != null and entry.kind != .infix) @compileError(entry.name ++ ": only infix has a symbol");
        if (entry.draws.weight + entry.wraps.weight > 0 and (entry.kind != .function or entry.arity != 1)) {
            @compileError(entry.name ++ ": the search draws only functions of one operand");
        }
        if (entry.wraps.weight > 0 and !@hasDecl(entry.math, "inverse")) {
            @compileError(entry.name ++ ": a wrapper needs an inverse");
        }
    }
}
