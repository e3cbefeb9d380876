//! Takes shared factors out of sums: `a x + a y` becomes `a (x + y)`.
const algebra_module = @import("algebra.zig");
const Algebra = algebra_module.Algebra;
const Sum = algebra_module.Sum;
const Term = algebra_module.Term;
const Error = algebra_module.Error;

/// Factorises `sum` and the brackets directly inside its terms.
pub fn factorize(algebra: Algebra, sum: Sum) Error!Sum {
    var result: Sum = .{ .offset = sum.offset };
    for (sum.terms) |term| {
        var rebuilt: Sum = .{ .offset = term.coefficient };
        for (term.factors) |factor| {
            const opened = if (factor.atom.op == .add)
                try algebra.power(try factorize(algebra, factor.atom.argument), factor.exponent)
            else
                try algebra.fromTerm(try algebra.monomial(1, factor.atom, factor.exponent));
            rebuilt = try algebra.multiply(rebuilt, opened);
        }
        result = try algebra.add(result, rebuilt);
    }
    return gather(algebra, result);
}

/// Brackets the terms that share the most widely shared atom.
fn gather(algebra: Algebra, sum: Sum) Error!Sum {
    var best: ?algebra_module.Factor = null;
    var best_count: usize = 1;
    for (sum.terms) |term| for (term.factors) |factor| {
        var count: usize = 0;
        for (sum.terms) |other| count += @intFromBool(sharedExponent(factor, other) != 0);
        if (count > best_count) best, best_count = .{ factor, count };
    };
    var shared = best orelse return sum;
    var inside: Sum = .{};
    var outside: Sum = .{ .offset = sum.offset };
    for (sum.terms) |term| {
        const exponent = sharedExponent(shared, term);
        if (exponent != 0) shared.exponent = exponent;
        const side = if (exponent != 0) &inside else &outside;
        side.* = try algebra.add(side.*, try algebra.fromTerm(term));
    }
    const rest = try algebra.distribute(inside, try algebra.monomial(1, shared.atom, -shared.exponent));
    const common = try algebra.fromTerm(try algebra.monomial(1, shared.atom, shared.exponent));
    return algebra.add(try algebra.multiply(common, try gather(algebra, rest)), try gather(algebra, outside));
}

/// The part of `factor`'s exponent that `term` also has.
fn sharedExponent(factor: algebra_module.Factor, term: Term) f64 {
    for (term.factors) |other| {
        if (other.atom.identity != factor.atom.identity or other.exponent * factor.exponent <= 0) continue;
        const difference = other.exponent - factor.exponent;
        if (@floor(difference) == difference) {
            return if (@abs(other.exponent) < @abs(factor.exponent)) other.exponent else factor.exponent;
        }
    }
    return 0;
}
