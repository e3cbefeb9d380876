//! Whether a formula does, between or just beyond the rows, what the rows cannot vouch for.
const std = @import("std");
const simd = @import("../math/simd.zig");
const operators = @import("../operators/operators.zig");
const program = @import("../expression/program.zig");
const Tape = @import("../expression/tape.zig").Tape;
const batch_rows = @import("../expression/batch.zig").batch_rows;
const Profile = @import("rows.zig").Profile;
const Rows = @import("rows.zig").Rows;
const Token = program.Token;

/// The most rows whose phases are looked at.
const max_phases = 2048;
/// A wave is too fast if this share of its phase passes in steps of over half a turn between rows.
const unseen_share = 0.5;

pub const Lookout = struct {
    /// Made-up inputs. Each one's target is the middle of y's range, and its factor is one over how far
    /// from there a formula of one column may go.
    outposts: Rows,

    /// Whether a divisor changes sign, or the formula fails or strays at an outpost.
    pub fn findsPole(lookout: Lookout, tape: *Tape, tokens: []const Token, rows: Rows) bool {
        var signs: [program.Program.capacity]u2 = @splat(0);
        // The more columns there are, the further even a true law goes where no row is.
        const leeway: f64 = @floatFromInt(@max(columnCount(tokens), 1));
        for (lookout.outposts.targets, lookout.outposts.factors, 0..) |*middles, *factors, b| {
            const values = tape.forward(tokens, lookout.outposts.columns(b));
            for (values, middles, factors) |value, middle, factor| {
                const is_near = @abs(value - middle) * factor <= simd.splat(@TypeOf(value), leeway);
                if (!@reduce(.And, is_near)) return true;
            }
            if (noteSigns(tape, tokens, &signs)) return true;
        }
        if (std.mem.allEqual(u2, &signs, 0)) return false;
        for (0..rows.targets.len) |b| {
            _ = tape.forward(tokens, rows.columns(b));
            if (noteSigns(tape, tokens, &signs)) return true;
        }
        return false;
    }

    pub fn findsHazard(lookout: Lookout, tape: *Tape, tokens: []const Token, rows: Rows) bool {
        if (lookout.findsPole(tape, tokens, rows)) return true;
        for (tokens, 0..) |token, i| {
            if (operators.get(token.op, "trend") != .wave) continue;
            if (isTooFast(tape, tokens[program.start(tokens, i)..i], rows)) return true;
        }
        return false;
    }
};

fn columnCount(tokens: []const Token) usize {
    var used: u64 = 0;
    for (tokens) |token| if (token.op == .variable) {
        used |= @as(u64, 1) << @truncate(token.index);
    };
    return @popCount(used);
}

fn divides(token: Token) bool {
    return token.op == .div or (token.op == .power and token.value < 0);
}

/// Records which signs each divisor has taken, and tells whether one has now taken both.
fn noteSigns(tape: *const Tape, tokens: []const Token, signs: *[program.Program.capacity]u2) bool {
    for (tokens, 0..) |token, i| if (divides(token)) {
        var divisor = i - 1;
        // A square has the zeros of its base, without its changes of sign.
        while (tokens[divisor].op == .abs or (tokens[divisor].op == .power and tokens[divisor].value > 0)) divisor -= 1;
        const range = Profile.of(tape.values[divisor]);
        signs[i] |= @as(u2, @intFromBool(range.low <= 0)) | @as(u2, @intFromBool(range.high >= 0)) << 1;
        if (signs[i] == 3) return true;
    };
    return false;
}

fn isTooFast(tape: *Tape, argument: []const Token, rows: Rows) bool {
    var buffer: [max_phases]f64 = undefined;
    const phases = buffer[0..@min(rows.count, max_phases)];
    for (0..@divCeil(phases.len, batch_rows)) |b| {
        const values = simd.constElements(f64, tape.forward(argument, rows.columns(b)));
        @memcpy(buffer[b * batch_rows ..][0..batch_rows], values);
    }
    for (phases) |phase| if (!std.math.isFinite(phase)) return true;
    const low, const high = std.mem.minMax(f64, phases);
    if (high - low < std.math.pi) return false;
    std.mem.sortUnstable(f64, phases, {}, std.sort.asc(f64));
    var unseen: f64 = 0;
    for (phases[0 .. phases.len - 1], phases[1..]) |before, after| {
        if (after - before > std.math.pi) unseen += after - before;
    }
    return unseen > unseen_share * (high - low);
}

/// How many steps leave a formula undefined for some inputs.
pub fn restrictions(tokens: []const Token) usize {
    var count: usize = 0;
    for (tokens) |token| {
        const is_root = token.op == .power and @floor(token.value) != token.value;
        count += @intFromBool(divides(token) or is_root or operators.get(token.op, "domain").low > -std.math.inf(f64));
    }
    return count;
}
