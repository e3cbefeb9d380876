//! A normal form in which nothing is dead and nothing cancels: a constant plus a sum of
//! terms, each a coefficient times powers of distinct atoms.
//!
//! Nodes are immutable and live in an arena that the caller resets. The rules hold on the
//! data: a power is distributed only over factors that are known to be positive there.
const std = @import("std");
const operators = @import("../operators/operators.zig");
const program = @import("program.zig");
const scalar = @import("batch.zig").scalar;
const Op = program.Op;

pub const Error = error{ OutOfMemory, TooLarge };

pub const Sum = struct {
    offset: f64 = 0,
    terms: []const Term = &.{},

    pub fn single(sum: Sum) ?Term {
        return if (sum.offset == 0 and sum.terms.len == 1) sum.terms[0] else null;
    }
};

pub const Term = struct {
    coefficient: f64,
    factors: []const Factor,
};

pub const Factor = struct { atom: *const Atom, exponent: f64 };

pub const Atom = struct {
    /// `variable`, a function, `pow`, or `add` for a bracketed sum.
    op: Op,
    index: u32 = 0,
    argument: Sum = .{},
    /// The exponent of `pow`, or the second argument of a function of two.
    second: Sum = .{},
    is_positive: bool = false,
    /// Sorts variables first, and ignores coefficients so that tuning keeps the order.
    rank: u64 = 0,
    identity: u64 = 0,

    pub fn hasSecond(atom: Atom) bool {
        return atom.op != .add and operators.get(atom.op, "arity") == 2;
    }
};

const Hashes = struct {
    rank: u64 = 0,
    identity: u64 = 0,

    fn mix(hashes: *Hashes, rank: u64, identity: u64) void {
        hashes.rank = std.hash.int(hashes.rank +% rank +% 1);
        hashes.identity = std.hash.int(hashes.identity +% identity +% 1);
    }

    fn mixSum(hashes: *Hashes, sum: Sum) void {
        hashes.mix(@intFromBool(sum.offset != 0), @bitCast(sum.offset + 0.0));
        for (sum.terms) |term| {
            hashes.mix(2, @bitCast(term.coefficient));
            for (term.factors) |factor| {
                hashes.mix(factor.atom.rank, factor.atom.identity);
                const rank: u64 = if (program.isPlainExponent(factor.exponent)) @bitCast(factor.exponent) else 3;
                hashes.mix(rank, @bitCast(factor.exponent));
            }
        }
    }
};

fn orderAtoms(a: *const Atom, b: *const Atom) std.math.Order {
    return if (a.rank != b.rank) std.math.order(a.rank, b.rank) else std.math.order(a.identity, b.identity);
}

fn orderTerms(a: Term, b: Term) std.math.Order {
    for (a.factors[0..@min(a.factors.len, b.factors.len)], 0..) |factor, i| {
        const order = orderAtoms(factor.atom, b.factors[i].atom);
        if (order != .eq) return order;
        if (factor.exponent != b.factors[i].exponent) return if (factor.exponent > b.factors[i].exponent) .lt else .gt;
    }
    return std.math.order(b.factors.len, a.factors.len);
}

fn isWhole(x: f64) bool {
    return @floor(x) == x;
}

pub const Algebra = struct {
    arena: std.mem.Allocator,
    /// Which columns are positive on every row.
    positive: []const bool,
    /// Multiply out products of sums, instead of keeping their brackets.
    expands: bool = false,
    /// Take positive divisors out of absolute values and powers of sums.
    clears: bool = false,

    pub fn read(algebra: Algebra, tokens: []const program.Token) Error!Sum {
        std.debug.assert(tokens.len <= program.Program.capacity);
        var stack: [program.Program.capacity]Sum = undefined;
        var height: usize = 0;
        for (tokens) |token| {
            if (!std.math.isFinite(token.value)) return error.TooLarge;
            height -= token.arity();
            const operands = stack[height..];
            const result: Sum = switch (token.op) {
                .constant => .{ .offset = token.value },
                .variable => try algebra.atom(.{
                    .op = .variable,
                    .index = token.index,
                    .is_positive = algebra.positive[token.index],
                }),
                .add => try algebra.add(operands[0], operands[1]),
                .sub => try algebra.add(operands[0], try algebra.scale(operands[1], -1)),
                .mul => try algebra.multiply(operands[0], operands[1]),
                .div => try algebra.multiply(operands[0], try algebra.power(operands[1], -1)),
                .pow => try algebra.raise(operands[0], operands[1]),
                .scale => try algebra.scale(operands[0], token.value),
                .shift => try algebra.add(operands[0], .{ .offset = token.value }),
                .power => try algebra.power(operands[0], token.value),
                .neg => try algebra.scale(operands[0], -1),
                else => if (token.arity() == 1)
                    try algebra.call(token.op, operands[0])
                else
                    try algebra.callWithTwo(token.op, operands[0], operands[1]),
            };
            stack[height] = result;
            height += 1;
        }
        std.debug.assert(height == 1);
        return stack[0];
    }

    fn newAtom(algebra: Algebra, description: Atom) Error!*const Atom {
        const node = try algebra.arena.create(Atom);
        node.* = description;
        var hashes: Hashes = .{ .rank = @backingInt(node.op), .identity = @backingInt(node.op) };
        if (node.op != .variable) hashes.mixSum(node.argument);
        if (node.hasSecond()) hashes.mixSum(node.second);
        node.rank = if (node.op == .variable) node.index else hashes.rank | 1 << 63;
        node.identity = if (node.op == .variable) node.index else hashes.identity;
        return node;
    }

    fn atom(algebra: Algebra, description: Atom) Error!Sum {
        return algebra.fromTerm(try algebra.monomial(1, try algebra.newAtom(description), 1));
    }

    pub fn monomial(algebra: Algebra, coefficient: f64, base: *const Atom, exponent: f64) Error!Term {
        return .{
            .coefficient = coefficient,
            .factors = try algebra.arena.dupe(Factor, &.{.{ .atom = base, .exponent = exponent }}),
        };
    }

    pub fn fromTerm(algebra: Algebra, term: Term) Error!Sum {
        if (term.factors.len == 0 or term.coefficient == 0) return .{ .offset = term.coefficient };
        const first = term.factors[0];
        if (term.factors.len == 1 and first.atom.op == .add and first.exponent == 1) {
            return algebra.scale(first.atom.argument, term.coefficient);
        }
        return .{ .terms = try algebra.arena.dupe(Term, &.{term}) };
    }

    /// A sum as one term. Brackets get a coefficient of ±1 inside, so that no number is redundant.
    pub fn toTerm(algebra: Algebra, sum: Sum) Error!Term {
        if (sum.terms.len == 0) return .{ .coefficient = sum.offset, .factors = &.{} };
        if (sum.single()) |term| return term;
        const unit = commonMagnitude(sum);
        const inside = try algebra.divide(sum, unit);
        const bracket = try algebra.newAtom(.{ .op = .add, .argument = inside, .is_positive = isPositive(inside) });
        return algebra.monomial(unit, bracket, 1);
    }

    fn commonMagnitude(sum: Sum) f64 {
        var best: f64 = 1;
        var best_count: usize = @intFromBool(@abs(sum.offset) == 1);
        for (sum.terms) |term| {
            const magnitude = @abs(term.coefficient);
            var count: usize = @intFromBool(@abs(sum.offset) == magnitude);
            for (sum.terms) |other| count += @intFromBool(@abs(other.coefficient) == magnitude);
            if (count > best_count or (count == best_count and magnitude == 1)) {
                best, best_count = .{ magnitude, count };
            }
        }
        return best;
    }

    fn isPositive(sum: Sum) bool {
        for (sum.terms) |term| {
            if (term.coefficient < 0) return false;
            for (term.factors) |factor| if (!factor.atom.is_positive and !isWhole(factor.exponent / 2)) return false;
        }
        return sum.offset >= 0;
    }

    pub fn scale(algebra: Algebra, sum: Sum, factor: f64) Error!Sum {
        return algebra.rescale(sum, factor, 1);
    }

    /// Unlike scaling by the reciprocal, this gives exactly 1 for an equal coefficient.
    fn divide(algebra: Algebra, sum: Sum, divisor: f64) Error!Sum {
        return algebra.rescale(sum, 1, divisor);
    }

    fn rescale(algebra: Algebra, sum: Sum, factor: f64, divisor: f64) Error!Sum {
        if (factor == 0) return .{};
        if (factor == divisor) return sum;
        const terms = try algebra.arena.dupe(Term, sum.terms);
        for (terms) |*term| term.coefficient = term.coefficient * factor / divisor;
        return .{ .offset = sum.offset * factor / divisor, .terms = terms };
    }

    pub fn add(algebra: Algebra, a: Sum, b: Sum) Error!Sum {
        const terms = if (b.terms.len == 0)
            a.terms
        else
            try algebra.merge(Term, "coefficient", orderTerms, a.terms, b.terms);
        return .{ .offset = a.offset + b.offset, .terms = terms };
    }

    fn orderFactors(a: Factor, b: Factor) std.math.Order {
        return orderAtoms(a.atom, b.atom);
    }

    /// Merges two sorted lists. Like items add up their `amount`, and vanish if it cancels.
    fn merge(
        algebra: Algebra,
        comptime Item: type,
        comptime amount: []const u8,
        comptime order: fn (Item, Item) std.math.Order,
        a: []const Item,
        b: []const Item,
    ) Error![]Item {
        var items: std.ArrayList(Item) = try .initCapacity(algebra.arena, a.len + b.len);
        var i: usize = 0;
        var j: usize = 0;
        while (i < a.len or j < b.len) {
            const next = if (i == a.len) .gt else if (j == b.len) .lt else order(a[i], b[j]);
            var item = if (next == .gt) b[j] else a[i];
            if (next == .eq) @field(item, amount) += @field(b[j], amount);
            if (@field(item, amount) != 0) items.appendAssumeCapacity(item);
            i += @intFromBool(next != .gt);
            j += @intFromBool(next != .lt);
        }
        return items.items;
    }

    pub fn multiplyTerms(algebra: Algebra, a: Term, b: Term) Error!Term {
        return .{
            .coefficient = a.coefficient * b.coefficient,
            .factors = try algebra.merge(Factor, "exponent", orderFactors, a.factors, b.factors),
        };
    }

    /// `sum * term`, multiplied out.
    pub fn distribute(algebra: Algebra, sum: Sum, term: Term) Error!Sum {
        var result = try algebra.scale(try algebra.fromTerm(term), sum.offset);
        for (sum.terms) |own| {
            result = try algebra.add(result, try algebra.fromTerm(try algebra.multiplyTerms(own, term)));
        }
        return result;
    }

    pub fn multiply(algebra: Algebra, a: Sum, b: Sum) Error!Sum {
        if (a.terms.len == 0) return algebra.scale(b, a.offset);
        if (b.terms.len == 0) return algebra.scale(a, b.offset);
        if (algebra.expands) {
            if (b.single()) |term| return algebra.distribute(a, term);
            if (a.single()) |term| return algebra.distribute(b, term);
        }
        return algebra.fromTerm(try algebra.multiplyTerms(try algebra.toTerm(a), try algebra.toTerm(b)));
    }

    pub fn power(algebra: Algebra, base: Sum, exponent: f64) Error!Sum {
        if (exponent == 0) return .{ .offset = 1 };
        if (exponent == 1) return base;
        if (try algebra.clear(base)) |parts| {
            return algebra.multiply(try algebra.power(parts[0], exponent), try algebra.power(parts[1], exponent));
        }
        const term = try algebra.toTerm(base);
        if (!isWhole(exponent) and !distributesRoots(term)) {
            const unit = @abs(term.coefficient);
            const inside = try algebra.divide(base, unit);
            const whole = try algebra.newAtom(.{ .op = .add, .argument = inside, .is_positive = true });
            return algebra.fromTerm(try algebra.monomial(powerOf(unit, exponent), whole, exponent));
        }
        if (term.factors.len == 1 and term.factors[0].atom.op == .exp) {
            const argument = try algebra.scale(term.factors[0].atom.argument, exponent * term.factors[0].exponent);
            const raised = try algebra.call(.exp, argument);
            return algebra.scale(raised, powerOf(term.coefficient, exponent));
        }
        const factors = try algebra.arena.dupe(Factor, term.factors);
        for (factors) |*factor| factor.exponent *= exponent;
        return algebra.fromTerm(.{ .coefficient = powerOf(term.coefficient, exponent), .factors = factors });
    }

    /// A sum as two factors: itself without one of its divisors, and one over that divisor.
    fn clear(algebra: Algebra, sum: Sum) Error!?[2]Sum {
        if (!algebra.clears or sum.single() != null) return null;
        for (sum.terms) |term| for (term.factors) |factor| {
            if (!(factor.exponent < 0) or factor.atom.op != .variable or !factor.atom.is_positive) continue;
            if (!program.isPlainExponent(factor.exponent)) continue;
            return .{
                try algebra.distribute(sum, try algebra.monomial(1, factor.atom, -factor.exponent)),
                try algebra.fromTerm(try algebra.monomial(1, factor.atom, factor.exponent)),
            };
        };
        return null;
    }

    fn powerOf(base: f64, exponent: f64) f64 {
        return if (base == 1) 1 else scalar(.{ .op = .power, .value = exponent }, base, 0);
    }

    /// A root of a product is the product of the roots if one factor at most could be negative.
    fn distributesRoots(term: Term) bool {
        var unknown: usize = 0;
        for (term.factors) |factor| if (!factor.atom.is_positive) {
            unknown += if (isWhole(factor.exponent / 2)) 2 else 1;
        };
        return term.factors.len == 0 or (term.coefficient > 0 and unknown <= 1);
    }

    fn raise(algebra: Algebra, base: Sum, exponent: Sum) Error!Sum {
        if (exponent.terms.len == 0) return algebra.power(base, exponent.offset);
        if (base.terms.len == 0) return algebra.call(.exp, try algebra.scale(exponent, @log(base.offset)));
        // A negative base has a power, and perhaps a negative one, where the exponent is whole.
        return algebra.atom(.{ .op = .pow, .argument = base, .second = exponent, .is_positive = isPositive(base) });
    }

    fn call(algebra: Algebra, op: Op, argument: Sum) Error!Sum {
        std.debug.assert(operators.isUnaryFunction(op));
        if (argument.terms.len == 0) return .{ .offset = scalar(.{ .op = op }, argument.offset, 0) };
        if (try algebra.rewriteCall(op, argument)) |simpler| return simpler;
        return algebra.atom(.{ .op = op, .argument = argument, .is_positive = isNeverNegative(op) });
    }

    fn callWithTwo(algebra: Algebra, op: Op, first: Sum, second: Sum) Error!Sum {
        if (first.terms.len + second.terms.len == 0) {
            return .{ .offset = scalar(.{ .op = op }, first.offset, second.offset) };
        }
        return algebra.atom(.{ .op = op, .argument = first, .second = second, .is_positive = isNeverNegative(op) });
    }

    fn isNeverNegative(op: Op) bool {
        return operators.get(op, "range").low >= 0;
    }

    /// Identities of particular functions, and parity. A function needs no rule here to be correct.
    fn rewriteCall(algebra: Algebra, op: Op, argument: Sum) Error!?Sum {
        const varying: Sum = .{ .terms = argument.terms };
        const leading = argument.terms[0];
        switch (op) {
            .exp => {
                if (argument.offset != 0) {
                    return try algebra.scale(try algebra.call(.exp, varying), @exp(argument.offset));
                }
                if (argument.terms.len == 1) for (leading.factors, 0..) |factor, i| {
                    if (factor.atom.op != .log or factor.exponent != 1) continue;
                    const before = leading.factors[0..i];
                    const others = try std.mem.concat(algebra.arena, Factor, &.{ before, leading.factors[i + 1 ..] });
                    const exponent = try algebra.fromTerm(.{ .coefficient = leading.coefficient, .factors = others });
                    return try algebra.raise(factor.atom.argument, exponent);
                };
            },
            .log => if (argument.single() != null and leading.factors.len == 1 and leading.coefficient == 1) {
                const factor = leading.factors[0];
                if (factor.atom.op == .exp) return try algebra.scale(factor.atom.argument, factor.exponent);
                if (factor.exponent != 1 and factor.atom.is_positive) {
                    const base = try algebra.fromTerm(try algebra.monomial(1, factor.atom, 1));
                    return try algebra.scale(try algebra.call(.log, base), factor.exponent);
                }
            },
            .abs => {
                if (isPositive(argument)) return argument;
                if (try algebra.clear(argument)) |parts| {
                    return try algebra.multiply(try algebra.call(.abs, parts[0]), parts[1]);
                }
            },
            else => {},
        }
        const parity = operators.get(op, "parity");
        if (parity != .neither and leading.coefficient < 0) {
            const mirrored = try algebra.call(op, try algebra.scale(argument, -1));
            return try algebra.scale(mirrored, if (parity == .even) 1 else -1);
        }
        if ((op == .sin or op == .cos) and @abs(argument.offset) > 0.8 and @abs(argument.offset) < 1e6) {
            // Whole quarter turns leave the phase, so that the rest can be pruned as a small number.
            const quarters = @round(argument.offset / (std.math.pi / 2.0));
            const turned: u2 = @intFromFloat(@mod(quarters + @as(f64, if (op == .cos) 1 else 0), 4));
            const rest: Sum = .{ .offset = argument.offset - quarters * (std.math.pi / 2.0), .terms = argument.terms };
            const wave = try algebra.call(if (turned % 2 == 0) .sin else .cos, rest);
            return try algebra.scale(wave, if (turned < 2) 1 else -1);
        }
        return null;
    }
};
