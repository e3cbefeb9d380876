//! The search's random numbers.
const std = @import("std");

pub const Dice = struct {
    generator: std.Random.Xoshiro256,

    pub fn init(seed: u64) Dice {
        return .{ .generator = .init(seed) };
    }

    pub fn below(dice: *Dice, bound: usize) usize {
        return @intCast((dice.generator.next() >> 32) * bound >> 32);
    }

    pub fn unit(dice: *Dice) f64 {
        return @as(f64, @floatFromInt(dice.generator.next() >> 11)) * 0x1p-53;
    }

    pub fn chance(dice: *Dice, probability: f64) bool {
        return dice.unit() < probability;
    }

    pub fn sign(dice: *Dice) f64 {
        return if (dice.chance(0.5)) 1 else -1;
    }

    pub fn logUniform(dice: *Dice, low: f64, high: f64) f64 {
        return low * @exp(dice.unit() * @log(high / low));
    }

    pub fn pick(dice: *Dice, comptime T: type, options: []const T) T {
        return options[dice.below(options.len)];
    }

    /// One of the options, each drawn in proportion to the number beside it.
    pub fn weighted(dice: *Dice, comptime T: type, comptime options: []const struct { T, usize }) T {
        comptime var total: usize = 0;
        inline for (options) |option| total += option[1];
        var ticket = dice.below(total);
        for (options) |option| {
            if (ticket < option[1]) return option[0];
            ticket -= option[1];
        }
        unreachable;
    }
};
