//! The core's tables and limits as JSON, so that no caller has to retype them.
const std = @import("std");
const operators = @import("operators/operators.zig");
const schema = @import("operators/row.zig");
const program = @import("expression/program.zig");
const rules = @import("search/rules.zig");

const limits = .{
    .program_capacity = program.Program.capacity,
    .hall_capacity = @import("search/hall_of_fame.zig").capacity,
    .library_columns = @import("gram/program_grams.zig").max_programs,
    .subsets = @import("sparse/select.zig").max_subsets,
    .resolution = @import("gram/panel.zig").resolution,
    .turns = @import("search/genome/genome.zig").max_turns,
    .probe_rows = @import("search/closed_form/dictionary.zig").max_rows,
    .patch_rows = @import("patches/process.zig").max_rows,
    .tree_depth = @import("trees/boost.zig").depth,
    .tree_bins = @import("trees/boost.zig").bins,
    .constants = @import("math/cholesky.zig").max_order,
    .dimensions = @import("search/units.zig").max_dimensions,
    .plain_exponent = program.max_plain_exponent,
    .nats_per_cost = @as(f64, rules.nats_per_cost),
};

const Operator = struct {
    name: []const u8,
    kind: schema.Kind,
    arity: u2,
    holds_number: bool,
    is_usual: bool,
    own_slot: ?usize,
    text: []const u8,
    /// These two are empty for all but functions.
    numpy: []const u8,
    sympy: []const u8,
    aliases: []const []const u8,
    shorthands: []const schema.Shorthand,
};

fn describeOperators() [operators.rows.len]Operator {
    var described: [operators.rows.len]Operator = undefined;
    for (&described, operators.rows) |*out, row| out.* = .{
        .name = row.name,
        .kind = row.kind,
        .arity = row.arity,
        .holds_number = row.holds_number,
        .is_usual = row.is_usual,
        .own_slot = row.own_slot,
        .text = row.text(),
        .numpy = if (row.kind == .function) row.numpy orelse "np." ++ row.name else "",
        .sympy = if (row.kind == .function) row.sympy orelse row.name else "",
        .aliases = row.aliases,
        .shorthands = row.shorthands,
    };
    return described;
}

pub const json = text: {
    @setEvalBranchQuota(10_000_000);
    const technique_bits = @typeInfo(rules.Techniques).@"struct".field_names;
    const catalog = .{
        .operators = describeOperators(),
        .choices = operators.choices,
        // The last field is padding.
        .techniques = technique_bits[0 .. technique_bits.len - 1],
        .limits = limits,
    };
    break :text std.fmt.comptimePrint("{f}", .{std.json.fmt(catalog, .{})});
};
