//! Counts the places where a formula is right only if one of its constants carries a unit.
const std = @import("std");
const program = @import("../expression/program.zig");
const Matrix = @import("../matrix.zig").Matrix;

pub const max_dimensions = 16;
/// The exponent of each dimension. NaN stands for a unit that is not known, which agrees with any.
const Unit = @Vector(max_dimensions, f32);
const none: Unit = @splat(0);

/// A subexpression. In `a*x + b*z` either constant may give way, so it has several possible units.
const Part = struct {
    units: [4]Unit = undefined,
    count: usize = 0,
    /// Whether a number multiplies it.
    has_number: bool = false,

    fn of(unit: Unit, has_number: bool) Part {
        var part: Part = .{ .has_number = has_number };
        part.add(unit);
        return part;
    }

    fn all(part: *const Part) []const Unit {
        return part.units[0..part.count];
    }

    fn add(part: *Part, unit: Unit) void {
        if (part.count == part.units.len) return;
        part.units[part.count] = unit;
        part.count += 1;
    }
};

pub const Units = struct {
    columns: []const Unit,
    target: Unit,

    pub fn init(arena: std.mem.Allocator, given: ?*const Matrix(f64)) !Units {
        const exponents = try Matrix(f64).checked(given);
        if (exponents.rows == 0 or exponents.rows > 1 << 20) return error.InvalidArgument;
        if (exponents.columns > max_dimensions) return error.InvalidArgument;
        const all = try arena.alloc(Unit, exponents.rows);
        for (all, 0..) |*unit, row| {
            var values: [max_dimensions]f32 = @splat(0);
            for (values[0..exponents.columns], 0..) |*value, j| value.* = @floatCast(exponents.at(row, j).*);
            unit.* = values;
        }
        return .{ .columns = all[0 .. all.len - 1], .target = all[all.len - 1] };
    }

    /// A place counts twice if it has no constant, as one that happens to be 1 is then hidden there.
    pub fn breaches(units: Units, tokens: []const program.Token) u32 {
        var stack: [program.Program.capacity]Part = undefined;
        var height: usize = 0;
        var count: u32 = 0;
        for (tokens) |token| {
            height -= token.arity();
            const operands = stack[height..];
            const result: Part = switch (token.op) {
                .variable => .of(units.columns[token.index], false),
                .constant => .of(none, true),
                .neg, .abs => operands[0],
                .scale => product(operands[0], 1, .of(none, @abs(token.value) != 1)),
                .power => product(.of(none, false), @floatCast(token.value), operands[0]),
                .mul, .div => product(operands[0], if (token.op == .mul) 1 else -1, operands[1]),
                .shift => sum(operands[0], .of(none, @abs(token.value) != 1), &count),
                .add, .sub, .min, .max => sum(operands[0], operands[1], &count),
                .sign, .step => .of(none, false),
                else => pure: {
                    for (operands[0..token.arity()]) |operand| _ = sum(operand, .of(none, false), &count);
                    break :pure .of(none, false);
                },
            };
            stack[height] = result;
            height += 1;
        }
        _ = sum(stack[0], .of(units.target, false), &count);
        return count;
    }
};

fn product(first: Part, exponent: f32, second: Part) Part {
    var result: Part = .{ .has_number = first.has_number or second.has_number };
    for (first.all()) |a| for (second.all()) |b| result.add(a + b * @as(Unit, @splat(exponent)));
    return result;
}

fn sum(first: Part, second: Part, breaches: *u32) Part {
    var result: Part = .{ .has_number = first.has_number and second.has_number };
    for (first.all()) |a| for (second.all()) |b| {
        if (!@reduce(.Or, @abs(a - b) > @as(Unit, @splat(1e-3)))) result.add(if (a[0] == a[0]) a else b);
    };
    if (result.count > 0) return result;
    breaches.* += if (first.has_number or second.has_number) 1 else 2;
    if (second.has_number or !first.has_number) for (first.all()) |unit| result.add(unit);
    if (first.has_number or !second.has_number) for (second.all()) |unit| result.add(unit);
    return result;
}
