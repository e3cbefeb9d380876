//! A form's derivatives, and its constants from many starts. The variables after the data's columns are constants.
//!
//! Fitting is Levenberg-Marquardt within bounds. The constants that enter linearly are solved for at each step.
const std = @import("std");
const simd = @import("../math/simd.zig");
const cholesky = @import("../math/cholesky.zig");
const program = @import("../expression/program.zig");
const tapes = @import("../expression/tape.zig");
const batch_rows = @import("../expression/batch.zig").batch_rows;
const handles = @import("../search/handle.zig");
const Rows = @import("../search/rows.zig").Rows;
const Doubles = @import("../matrix.zig").Matrix(f64);
const Batch = tapes.Batch;
const Column = cholesky.Column;

const worst = std.math.inf(f64);
/// A step that promises a smaller share of the loss ends the fit.
const least_gain = 1e-12;

const Form = struct {
    tokens: []const program.Token,
    tape: *tapes.Tape,
    /// The data's columns, then the constants.
    variables: []Batch,
    slopes: []Batch,

    fn init(arena: std.mem.Allocator, programs: ?*const program.List, columns: usize, constants: usize) !Form {
        const list = (programs orelse return error.InvalidArgument).*;
        if (list.count != 1 or constants > cholesky.max_order) return error.InvalidArgument;
        try handles.checkFormulas(list, columns + constants);
        return .{
            .tokens = list.get(0),
            .tape = try .create(arena, try .init(arena, list)),
            .variables = try arena.alloc(Batch, columns + constants),
            .slopes = try arena.alloc(Batch, constants),
        };
    }

    fn first(form: Form) usize {
        return form.variables.len - form.slopes.len;
    }
};

pub fn slopes(
    arena: std.mem.Allocator,
    programs: ?*const program.List,
    given_x: ?*const Doubles,
    given_constants: ?*const Doubles,
    given_out: ?*const Doubles,
) !void {
    const x = try Doubles.checked(given_x);
    const constants = try Doubles.shaped(given_constants, x.rows, (try Doubles.checked(given_constants)).columns);
    const out = try Doubles.shaped(given_out, x.rows, 1 + constants.columns);
    const form: Form = try .init(arena, programs, x.columns, constants.columns);
    for (0..@divCeil(x.rows, batch_rows)) |batch| {
        const start = batch * batch_rows;
        for (form.tokens) |token| if (token.op == .variable) {
            const values = simd.elements(f64, &form.variables[token.index]);
            if (token.index < x.columns) {
                x.gather(start, token.index, values);
            } else if (batch == 0 or constants.row_stride > 0) constants.gather(start, token.index - x.columns, values);
        };
        out.scatter(start, 0, simd.constElements(f64, form.tape.forward(form.tokens, form.variables)));
        form.tape.byVariables(form.tokens, &@splat(@splat(1)), x.columns, form.slopes);
        for (form.slopes, 1..) |*slope, column| out.scatter(start, column, simd.elements(f64, slope));
    }
}

pub fn fit(
    arena: std.mem.Allocator,
    programs: ?*const program.List,
    table: ?*const handles.Table,
    rules: ?*const Doubles,
    iterations: usize,
    given_starts: ?*const Doubles,
    given_losses: ?*const Doubles,
) !void {
    const rows = try (table orelse return error.InvalidArgument).unscaled(arena, handles.max_rows);
    const starts = try Doubles.checked(given_starts);
    const losses = try Doubles.shaped(given_losses, starts.rows, 1);
    var fitter: Fitter = .{
        .form = try .init(arena, programs, rows.dimension, starts.columns),
        .rows = rows,
        .rules = try .shaped(rules, starts.columns, 3),
    };
    for (0..starts.rows) |start| {
        var values: Column = @splat(0);
        for (0..starts.columns) |k| values[k] = if (fitter.isLinear(k)) 0 else starts.at(start, k).*;
        losses.at(start, 0).* = fitter.descend(&values, iterations);
        for (0..starts.columns) |k| starts.at(start, k).* = values[k];
    }
}

const Fitter = struct {
    form: Form,
    rows: Rows,
    rules: Doubles,

    const Normal = struct { gram: cholesky.Square, gradient: Column };
    const Moving = enum { none, linear, all };

    fn isLinear(fitter: Fitter, k: usize) bool {
        return fitter.rules.at(k, 2).* != 0;
    }

    /// The loss, and the normal equations of the constants that move. A loss that is not finite is `worst`.
    fn linearize(fitter: Fitter, values: *const Column, moving: Moving, normal: *Normal) f64 {
        const form, const count = .{ fitter.form, fitter.form.slopes.len };
        for (form.variables[form.first()..], values[0..count]) |*variable, value| variable.* = @splat(@splat(value));
        @memset(normal.gradient[0..count], 0);
        for (0..count) |i| @memset(normal.gram[i][0 .. i + 1], 0);
        var loss: f64 = 0;
        for (fitter.rows.targets, fitter.rows.factors, 0..) |*targets, *factors, batch| {
            @memcpy(form.variables[0..form.first()], fitter.rows.columns(batch));
            var residual = form.tape.forward(form.tokens, form.variables).*;
            for (&residual, targets, factors) |*value, target, factor| value.* = (target - value.*) * factor;
            loss += simd.dot(f64, &residual, &residual);
            if (!(loss < worst)) return worst;
            if (moving == .none) continue;
            form.tape.byVariables(form.tokens, factors, form.first(), form.slopes);
            for (form.slopes, 0..) |*slope, i| if (moving == .all or fitter.isLinear(i)) {
                normal.gradient[i] += simd.dot(f64, slope, &residual);
                for (form.slopes[0 .. i + 1], 0..) |*other, j| if (moving == .all or fitter.isLinear(j)) {
                    normal.gram[i][j] += simd.dot(f64, slope, other);
                };
            };
        }
        return loss;
    }

    /// Takes one step. Returns the fall in loss that it promises, which a bound may not let it keep.
    fn advance(fitter: Fitter, values: *Column, normal: *const Normal, damping: f64) f64 {
        const count = fitter.form.slopes.len;
        var gram: cholesky.Square = undefined;
        for (0..count) |i| {
            @memcpy(gram[i][0 .. i + 1], normal.gram[i][0 .. i + 1]);
            if (!fitter.isLinear(i)) gram[i][i] *= 1 + damping;
            // A constant without a diagonal stays where it is.
            if (values[i] == fitter.rules.at(i, @intFromBool(normal.gradient[i] > 0)).*) gram[i][i] = 0;
        }
        var factor: cholesky.Factor = undefined;
        var step: Column = undefined;
        factor.compute(&gram, count, 1e-14);
        factor.solve(&normal.gradient, &step);
        var gain: f64 = 0;
        for (0..count) |k| {
            values[k] += step[k];
            gain += step[k] * normal.gradient[k];
        }
        return gain;
    }

    fn confine(fitter: Fitter, values: *Column) bool {
        var has_moved = false;
        for (values[0..fitter.form.slopes.len], 0..) |*value, k| {
            const inside = @min(@max(value.*, fitter.rules.at(k, 0).*), fitter.rules.at(k, 1).*);
            has_moved = has_moved or inside != value.*;
            value.* = inside;
        }
        return has_moved;
    }

    /// Solves for the linear constants, and returns the loss.
    fn project(fitter: Fitter, values: *Column) f64 {
        var normal: Normal = undefined;
        _ = fitter.confine(values);
        const before = fitter.linearize(values, .linear, &normal);
        if (before == worst) return worst;
        const after = before - fitter.advance(values, &normal, 0);
        // The difference cannot resolve a loss many orders below the one before it.
        const is_unsure = fitter.confine(values) or !(after > 1e-4 * before);
        return if (is_unsure) fitter.linearize(values, .none, &normal) else after;
    }

    fn descend(fitter: Fitter, values: *Column, iterations: usize) f64 {
        var loss = fitter.project(values);
        var damping: f64 = 1e-3;
        var normal: Normal = undefined;
        for (0..iterations) |_| {
            loss = fitter.linearize(values, .all, &normal);
            if (loss == worst) break;
            while (true) : (damping *= 10) {
                var trial = values.*;
                if (!(fitter.advance(&trial, &normal, damping) > least_gain * loss) or damping > 1e8) return loss;
                const reached = fitter.project(&trial);
                if (!(reached < loss)) continue;
                values.*, loss = .{ trial, reached };
                break;
            }
            damping = @max(damping / 8, 1e-15);
        }
        return loss;
    }
};
