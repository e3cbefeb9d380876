//! The hall of fame: the best formula of each cost, judged on all of the search's rows.
const std = @import("std");
const program = @import("../expression/program.zig");

pub const capacity = 160;

pub const HallOfFame = struct {
    losses: [capacity]f64,
    formulas: [capacity]program.Program,

    pub fn clear(hall: *HallOfFame) void {
        hall.losses = @splat(std.math.inf(f64));
    }

    /// The lowest loss among formulas that cost no more than `cost`.
    pub fn record(hall: *const HallOfFame, cost: usize) f64 {
        return std.mem.min(f64, hall.losses[0..@min(cost + 1, capacity)]);
    }

    pub fn offer(hall: *HallOfFame, tokens: []const program.Token, loss: f64, full_cost: usize) void {
        const cost = @min(full_cost, capacity - 1);
        if (!(loss < hall.record(cost))) return;
        hall.losses[cost] = loss;
        hall.formulas[cost].set(tokens);
    }

    /// Writes the formulas that beat all cheaper ones, cheapest first, as far as `out` has room.
    pub fn write(hall: *const HallOfFame, out: *program.List, losses: [*]f64, costs: [*]u32) void {
        const room = out.count;
        var end: usize = 0;
        out.count = 0;
        for (hall.losses, &hall.formulas, 0..) |loss, *formula, cost| {
            if (!(loss < 0.999 * if (out.count > 0) losses[out.count - 1] else std.math.inf(f64))) continue;
            if (out.count == room or end + formula.len > out.capacity) return;
            @memcpy(out.tokens.?[end..], formula.tokens());
            end += formula.len;
            out.ends.?[out.count] = end;
            losses[out.count] = loss;
            costs[out.count] = @intCast(cost);
            out.count += 1;
        }
    }
};
