//! Thousands of small expressions with their values on the probe rows, kept so that one
//! sweep tells which of them would best explain a residual.
const std = @import("std");
const simd = @import("../math/simd.zig");
const operators = @import("../expression/operators.zig");
const program = @import("../expression/program.zig");
const grammar = @import("grammar.zig");
const rows = @import("rows.zig");
const rules = @import("rules.zig");
const Workshop = @import("workshop.zig").Workshop;
const Batch = @import("../expression/tape.zig").Batch;

pub const max_batches = 4;
pub const max_rows = max_batches * operators.batch_rows;
/// Values on the probe rows.
pub const Column = [max_batches]Batch;

pub const Stripe = [simd.registers / 8]simd.Vector(f32);
pub const stripe_entries = simd.registers / 8 * simd.lanes(f32);

pub const Library = struct {
    /// Terms are added, so the library holds their values; factors multiply, so it holds their logarithms.
    pub const Kind = enum { terms, factors };

    kind: Kind,
    count: usize,
    row_count: usize,
    /// For each stripe of entries and each row, their standardised values.
    values: []Stripe,
    /// What each entry's cost multiplies a loss by.
    penalties: []f32,
    entries: [][]const program.Token,

    /// Entries are in order of first appearance, so any prefix is a library of the simplest.
    pub fn init(arena: std.mem.Allocator, shop: *Workshop, kind: Kind, size: usize) !Library {
        const capacity = std.mem.alignForward(usize, size, stripe_entries);
        const row_count = shop.probe.targets.len * operators.batch_rows;
        var library: Library = .{
            .kind = kind,
            .count = 0,
            .row_count = row_count,
            .values = try arena.alloc(Stripe, capacity / stripe_entries * row_count),
            .penalties = try arena.alloc(f32, capacity),
            .entries = try arena.alloc([]const program.Token, capacity),
        };
        @memset(library.values, @splat(@splat(0)));
        @memset(library.penalties, 1);
        var seen: std.AutoHashMapUnmanaged(u64, void) = .empty;
        try seen.ensureTotalCapacity(arena, @intCast(4 * capacity));
        var draft: program.Program = .{};
        var column: Column = undefined;
        for (0..3 * capacity) |_| {
            if (library.count == capacity) break;
            draft.len = 0;
            (if (kind == .terms) grammar.term(shop, &draft) else grammar.factor(shop, &draft)) catch continue;
            if (!shop.operators.allowAll(draft.tokens())) continue;
            if (seen.getOrPutAssumeCapacity(std.hash.Wyhash.hash(0, std.mem.sliceAsBytes(draft.tokens()))).found_existing) continue;
            const fingerprint = library.standardize(shop, draft.tokens(), &column) orelse continue;
            if (seen.getOrPutAssumeCapacity(fingerprint).found_existing) continue;
            library.add(try arena.dupe(program.Token, draft.tokens()), &column);
        }
        return library;
    }

    /// The values that the library holds for `tokens`, before standardising.
    pub fn evaluate(library: Library, shop: *Workshop, tokens: []const program.Token, out: *Column) void {
        for (out[0..shop.probe.targets.len], 0..) |*batch, b| {
            batch.* = shop.fitter.tape.forward(tokens, shop.probe.columns(b)).*;
            if (library.kind == .terms) continue;
            for (batch) |*value| value.* = @abs(value.*);
            operators.map(f64, .log, batch, batch);
        }
    }

    /// Returns a fingerprint that expressions share if they differ only by scale and offset.
    fn standardize(library: Library, shop: *Workshop, tokens: []const program.Token, column: *Column) ?u64 {
        library.evaluate(shop, tokens, column);
        const profile = rows.Profile.of(&column[0]);
        if (!(profile.deviation > 1e-9 * @abs(profile.mean) and std.math.isFinite(1 / profile.deviation + profile.deviation))) return null;
        const values = rows.flat(column)[0..library.row_count];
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

    fn add(library: *Library, tokens: []const program.Token, column: *Column) void {
        const stripes = library.values[library.count / stripe_entries * library.row_count ..][0..library.row_count];
        for (stripes, rows.flat(column)[0..library.row_count]) |*stripe, value| {
            @as(*[stripe_entries]f32, @ptrCast(stripe))[library.count % stripe_entries] = @floatCast(value);
        }
        library.penalties[library.count] = @exp(@as(f32, @floatFromInt(rules.cost(tokens))) * 2.5 / @as(f32, @floatFromInt(library.row_count)));
        library.entries[library.count] = tokens;
        library.count += 1;
    }
};
