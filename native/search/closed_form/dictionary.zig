//! Thousands of small expressions with their values on the probe rows, kept so that one
//! sweep tells which of them would best explain a residual.
const std = @import("std");
const simd = @import("../../math/simd.zig");
const batches = @import("../../expression/batch.zig");
const program = @import("../../expression/program.zig");
const grammar = @import("../variation/grammar.zig");
const rows = @import("../rows.zig");
const rules = @import("../rules.zig");
const BreedingContext = @import("../breeding_context.zig").BreedingContext;
const Batch = @import("../../expression/tape.zig").Batch;

pub const max_batches = 4;
pub const max_rows = max_batches * batches.batch_rows;
/// Values on the probe rows.
pub const Column = [max_batches]Batch;

pub const Stripe = [simd.registers / 8]simd.Vector(f32);
pub const stripe_entries = simd.registers / 8 * simd.lanes(f32);

pub const Dictionary = struct {
    /// Terms are added, so the dictionary holds their values; factors multiply, so it holds their logarithms.
    pub const Kind = enum { terms, factors };

    kind: Kind,
    count: usize,
    row_count: usize,
    /// For each stripe of entries and each row, their standardised values.
    values: []Stripe,
    /// What each entry's cost multiplies a loss by.
    penalties: []f32,
    entries: [][]const program.Token,

    /// Entries are in order of first appearance, so any prefix is a dictionary of the simplest.
    pub fn init(arena: std.mem.Allocator, context: *BreedingContext, kind: Kind, size: usize) !Dictionary {
        const capacity = std.mem.alignForward(usize, size, stripe_entries);
        const row_count = context.probe.targets.len * batches.batch_rows;
        var dictionary: Dictionary = .{
            .kind = kind,
            .count = 0,
            .row_count = row_count,
            .values = try arena.alloc(Stripe, capacity / stripe_entries * row_count),
            .penalties = try arena.alloc(f32, capacity),
            .entries = try arena.alloc([]const program.Token, capacity),
        };
        @memset(dictionary.values, @splat(@splat(0)));
        @memset(dictionary.penalties, 1);
        var seen: std.AutoHashMapUnmanaged(u64, void) = .empty;
        try seen.ensureTotalCapacity(arena, @intCast(4 * capacity));
        var draft: program.Program = .{};
        var column: Column = undefined;
        for (0..3 * capacity) |_| {
            if (dictionary.count == capacity) break;
            draft.len = 0;
            (if (kind == .terms) grammar.term(context, &draft) else grammar.factor(context, &draft)) catch continue;
            if (!context.operators.allowAll(draft.tokens())) continue;
            const spelling = std.hash.Wyhash.hash(0, std.mem.sliceAsBytes(draft.tokens()));
            if (seen.getOrPutAssumeCapacity(spelling).found_existing) {
                continue;
            }
            const fingerprint = dictionary.standardize(context, draft.tokens(), &column) orelse continue;
            if (seen.getOrPutAssumeCapacity(fingerprint).found_existing) continue;
            dictionary.add(try arena.dupe(program.Token, draft.tokens()), &column);
        }
        return dictionary;
    }

    /// The values that the dictionary holds for `tokens`, before standardising.
    pub fn evaluate(
        dictionary: Dictionary,
        context: *BreedingContext,
        tokens: []const program.Token,
        out: *Column,
    ) void {
        for (out[0..context.probe.targets.len], 0..) |*batch, b| {
            batch.* = context.fitter.tape.forward(tokens, context.probe.columns(b)).*;
            if (dictionary.kind == .terms) continue;
            for (batch) |*value| value.* = @abs(value.*);
            batches.apply(f64, .{ .op = .log }, batch, batch, batch);
        }
    }

    /// Returns a fingerprint that expressions share if they differ only by scale and offset.
    fn standardize(
        dictionary: Dictionary,
        context: *BreedingContext,
        tokens: []const program.Token,
        column: *Column,
    ) ?u64 {
        dictionary.evaluate(context, tokens, column);
        const profile = rows.Profile.of(&column[0]);
        const varies = profile.deviation > 1e-9 * @abs(profile.mean);
        if (!(varies and std.math.isFinite(1 / profile.deviation + profile.deviation))) {
            return null;
        }
        const values = rows.flat(column)[0..dictionary.row_count];
        const inverse = 1 / profile.deviation;
        var is_sane = true;
        for (values) |*value| {
            value.* = (value.* - profile.mean) * inverse;
            is_sane &= @abs(value.*) < 1e6;
        }
        var mixture: f64 = 0;
        for (values[0..8], 0..) |value, i| mixture += value * @sqrt(@as(f64, @floatFromInt(i + 2)));
        return if (is_sane) @intFromFloat(@abs(mixture) * 1e8) else null;
    }

    fn add(dictionary: *Dictionary, tokens: []const program.Token, column: *Column) void {
        std.debug.assert(dictionary.count < dictionary.entries.len);
        const first = dictionary.count / stripe_entries * dictionary.row_count;
        const stripes = dictionary.values[first..][0..dictionary.row_count];
        for (stripes, rows.flat(column)[0..dictionary.row_count]) |*stripe, value| {
            @as(*[stripe_entries]f32, @ptrCast(stripe))[dictionary.count % stripe_entries] = @floatCast(value);
        }
        const cost: f32 = @floatFromInt(rules.cost(tokens));
        dictionary.penalties[dictionary.count] = @exp(cost * 2.5 / @as(f32, @floatFromInt(dictionary.row_count)));
        dictionary.entries[dictionary.count] = tokens;
        dictionary.count += 1;
    }
};
