//! Least squares on a program's numbers: Levenberg-Marquardt with exact derivatives. The
//! numbers that enter linearly are solved for outright at each step (variable projection).
const std = @import("std");
const simd = @import("../../math/simd.zig");
const cholesky = @import("../../math/cholesky.zig");
const program = @import("../../expression/program.zig");
const tapes = @import("../../expression/tape.zig");
const Rows = @import("../rows.zig").Rows;
const Token = program.Token;
const Batch = tapes.Batch;

const nats_per_cost = @import("../rules.zig").nats_per_cost;

/// How many of y's deviations doubling a number moves an ordinary formula by, at most.
const usual_effect = 3;

pub const worst = std.math.inf(f64);

/// The places in a program of some of its numbers.
pub const Places = struct {
    len: usize = 0,
    buffer: [cholesky.max_order]u8 = undefined,

    pub fn all(places: *const Places) []const u8 {
        return places.buffer[0..places.len];
    }

    fn add(places: *Places, position: usize) void {
        if (places.len == places.buffer.len) return;
        places.buffer[places.len] = @intCast(position);
        places.len += 1;
    }

    pub fn tunable(tokens: []const Token) Places {
        var places: Places = .{};
        for (tokens, 0..) |token, i| if (token.isTunable()) places.add(i);
        return places;
    }

    /// The offset and the scale of each top-level term.
    fn addLinear(places: *Places, tokens: []const Token, end: usize) void {
        const op = tokens[end].op;
        if (op == .shift or op == .scale or op == .constant) places.add(end);
        if (op == .add or op == .sub) places.addLinear(tokens, program.start(tokens, end - 1) - 1);
        if (op == .add or op == .sub or op == .shift or op == .neg) places.addLinear(tokens, end - 1);
    }
};

pub const Fitter = struct {
    tape: tapes.Tape,
    jacobian: [cholesky.max_order]Batch,
    /// `J^T J` (lower triangle) and `J^T r` from the last `linearize`.
    gram: cholesky.Square,
    gradient: cholesky.Column,
    /// Losses below this are rounding error.
    floor: f64,

    /// Leaves one batch's weighted residual in `residual` and its derivatives in `jacobian`.
    pub fn differentiate(
        fitter: *Fitter,
        tokens: []const Token,
        rows: Rows,
        batch: usize,
        places: []const u8,
        residual: *Batch,
    ) void {
        const values = fitter.tape.forward(tokens, rows.columns(batch));
        for (residual, values, rows.targets[batch], rows.factors[batch]) |*out, value, target, factor| {
            out.* = (target - value) * factor;
        }
        if (places.len == 0) return;
        fitter.tape.backward(tokens, &rows.factors[batch], fitter.tape.ancestry(tokens, places));
        for (places, 0..) |place, k| fitter.tape.byConstant(tokens, place, &fitter.jacobian[k]);
    }

    /// Fills `gram` and `gradient`, and returns the loss. One that is not finite is `worst`.
    pub fn linearize(fitter: *Fitter, tokens: []const Token, rows: Rows, places: []const u8) f64 {
        var sum: f64 = 0;
        @memset(fitter.gradient[0..places.len], 0);
        for (0..places.len) |i| @memset(fitter.gram[i][0 .. i + 1], 0);
        for (0..rows.targets.len) |batch| {
            var residual: Batch = undefined;
            fitter.differentiate(tokens, rows, batch, places, &residual);
            sum += simd.dot(f64, &residual, &residual);
            if (!(sum < worst)) return worst;
            for (fitter.jacobian[0..places.len], 0..) |*column, i| {
                fitter.gradient[i] += simd.dot(f64, column, &residual);
                for (0..i + 1) |j| fitter.gram[i][j] += simd.dot(f64, column, &fitter.jacobian[j]);
            }
        }
        return @max(sum, fitter.floor);
    }

    pub fn loss(fitter: *Fitter, tokens: []const Token, rows: Rows) f64 {
        return fitter.linearize(tokens, rows, &.{});
    }

    /// The cost of the digits that a formula's numbers need beyond the usual few, as they do where terms cancel,
    /// a wave is fast, or a pole is near a row.
    pub fn touchiness(fitter: *Fitter, tokens: []const Token, rows: Rows) usize {
        const places = Places.tunable(tokens);
        if (fitter.linearize(tokens, rows, places.all()) == worst) return 0;
        var nats: f64 = 0;
        for (places.all(), 0..) |place, k| {
            const effect = @abs(tokens[place].value) * @sqrt(fitter.gram[k][k]);
            if (effect > usual_effect) nats += @log(@min(effect, 1e30) / usual_effect);
        }
        return @intFromFloat(nats / nats_per_cost);
    }

    /// Solves for the linear numbers alone, and returns the loss that they should give.
    pub fn project(fitter: *Fitter, tokens: []Token, rows: Rows) f64 {
        var linear: Places = .{};
        linear.addLinear(tokens, tokens.len - 1);
        var before = fitter.linearize(tokens, rows, linear.all());
        if (before > 1e6) {
            // A step from so far away would drown in its own rounding error.
            for (linear.all()) |place| tokens[place].value = 0;
            before = fitter.linearize(tokens, rows, linear.all());
        }
        if (before == worst) return worst;
        const gain = advance(tokens, linear.all(), &fitter.gram, &fitter.gradient, 1e-13);
        // The difference cannot resolve a loss many orders below the one before it.
        if (before - gain < 1e-9 * before) return fitter.loss(tokens, rows);
        return if (std.math.isFinite(gain)) @max(before - gain, fitter.floor) else worst;
    }

    /// Takes one damped step, and returns the fall in loss that the linear model predicts.
    fn advance(
        tokens: []Token,
        places: []const u8,
        gram: *const cholesky.Square,
        gradient: *const cholesky.Column,
        damping: f64,
    ) f64 {
        var factor: cholesky.Factor = undefined;
        var step: cholesky.Column = undefined;
        factor.compute(gram, places.len, damping);
        factor.solve(gradient, &step);
        var gain: f64 = 0;
        for (places, 0..) |place, k| {
            tokens[place].value += step[k];
            gain += step[k] * (gradient[k] + damping * gram[k][k] * step[k]);
        }
        return gain;
    }

    /// Tunes the numbers and returns the loss. Gives up early when `goal` is out of reach.
    pub fn polish(fitter: *Fitter, tokens: []Token, rows: Rows, goal: f64) f64 {
        const tunable = Places.tunable(tokens);
        const places = tunable.all();
        var current = fitter.project(tokens, rows);
        var damping: f64 = 1e-7;
        var patience: usize = 12;
        var gram: cholesky.Square = undefined;
        var saved: cholesky.Column = undefined;
        for (0..40) |iteration| {
            if (current == worst or places.len == 0) break;
            current = fitter.linearize(tokens, rows, places);
            if (current == worst or current <= fitter.floor) break;
            const gradient = fitter.gradient;
            for (0..places.len) |i| @memcpy(gram[i][0 .. i + 1], fitter.gram[i][0 .. i + 1]);
            for (places, 0..) |place, k| saved[k] = tokens[place].value;
            const improved = while (patience > 0) : (damping = @max(damping * 30, 1e-6)) {
                patience -= 1;
                const expected = advance(tokens, places, &gram, &gradient, damping);
                const is_hopeless = damping < 1e-4 and current - 2 * expected > goal;
                const trial = if (expected > 1e-4 * current and !is_hopeless) fitter.project(tokens, rows) else null;
                if (trial != null and trial.? < current) break trial.?;
                for (places, 0..) |place, k| tokens[place].value = saved[k];
                if (trial == null) return current;
            } else return current;
            if (improved < 0.8 * current) patience += 1;
            const is_stalling = improved > 0.9 * current and improved > 2 * goal and iteration > 1;
            current = improved;
            if (is_stalling) break;
            damping = @max(damping * 0.05, 1e-13);
        }
        return current;
    }
};
