//! The search's random numbers.
const std = @import("std");

pub const Random = struct {
    generator: std.Random.Xoshiro256,

    pub fn init(seed: u64) Random {
        return .{ .generator = .init(seed) };
    }

    pub fn below(random: *Random, bound: usize) usize {
        std.debug.assert(bound <= 1 << 32);
        return @intCast((random.generator.next() >> 32) * bound >> 32);
    }

    pub fn unit(random: *Random) f64 {
        return @as(f64, @floatFromInt(random.generator.next() >> 11)) * 0x1p-53;
    }

    pub fn chance(random: *Random, probability: f64) bool {
        return random.unit() < probability;
    }

    pub fn sign(random: *Random) f64 {
        return if (random.chance(0.5)) 1 else -1;
    }

    pub fn logUniform(random: *Random, low: f64, high: f64) f64 {
        return low * @exp(random.unit() * @log(high / low));
    }

    pub fn pick(random: *Random, comptime T: type, options: []const T) T {
        std.debug.assert(options.len > 0);
        return options[random.below(options.len)];
    }

    /// One of the options, each drawn in proportion to the number beside it.
    pub fn weighted(random: *Random, comptime T: type, comptime options: []const struct { T, usize }) T {
        comptime var total: usize = 0;
        inline for (options) |option| total += option[1];
        var ticket = random.below(total);
        for (options) |option| {
            if (ticket < option[1]) return option[0];
            ticket -= option[1];
        }
        unreachable;
    }
};
