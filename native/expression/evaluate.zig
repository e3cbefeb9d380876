//! Evaluates programs over a matrix, a batch of rows at a time.
const std = @import("std");
const simd = @import("../math/simd.zig");
const Matrix = @import("../matrix.zig").Matrix;
const batches = @import("batch.zig");
const program = @import("program.zig");

pub fn Evaluator(comptime T: type) type {
    return struct {
        const Self = @This();
        const Batch = batches.Batch(T);

        x: Matrix(T),
        /// The current batch of each column, gathered when a program first reads it.
        columns: []Batch,
        gathered_from: []usize,
        slots: []Batch,
        stack: []*const Batch,

        /// Allocates from an arena: there is no `deinit`.
        pub fn init(arena: std.mem.Allocator, x: Matrix(T), programs: program.List) !Self {
            if (programs.own_count > 0) return error.InvalidProgram;
            const depth = try programs.validate(x.columns);
            const gathered_from = try arena.alloc(usize, x.columns);
            @memset(gathered_from, std.math.maxInt(usize));
            return .{
                .x = x,
                .columns = try arena.alloc(Batch, x.columns),
                .gathered_from = gathered_from,
                .slots = try arena.alloc(Batch, depth),
                .stack = try arena.alloc(*const Batch, depth),
            };
        }

        /// To be called when the matrix has been refilled, with its new number of rows.
        pub fn restart(self: *Self, rows: usize) void {
            self.x.rows = rows;
            @memset(self.gathered_from, std.math.maxInt(usize));
        }

        /// The values of `tokens` on the batch that begins at row `start`.
        pub inline fn run(self: *Self, tokens: []const program.Token, start: usize) *const Batch {
            var height: usize = 0;
            for (tokens) |token| {
                if (token.op == .variable) {
                    if (self.gathered_from[token.index] != start) {
                        self.x.gather(start, token.index, simd.elements(T, &self.columns[token.index]));
                        self.gathered_from[token.index] = start;
                    }
                    self.stack[height] = &self.columns[token.index];
                } else {
                    const arity = token.arity();
                    height -= arity;
                    const out = &self.slots[height];
                    const a = if (arity > 0) self.stack[height] else out;
                    batches.apply(T, token, out, a, if (arity > 1) self.stack[height + 1] else a);
                    self.stack[height] = out;
                }
                height += 1;
            }
            std.debug.assert(height == 1);
            return self.stack[0];
        }
    };
}

/// Writes each program's values to its column of `out`.
pub fn evaluate(
    comptime T: type,
    arena: std.mem.Allocator,
    programs: program.List,
    x: Matrix(T),
    out: Matrix(T),
) !void {
    var evaluator = try Evaluator(T).init(arena, x, programs);
    // A few programs at a time, so that the output is a few sequential streams.
    const group = 8;
    var first: usize = 0;
    while (first < programs.count) : (first += group) {
        var start: usize = 0;
        while (start < x.rows) : (start += batches.batch_rows) {
            for (first..@min(first + group, programs.count)) |index| {
                out.scatter(start, index, simd.constElements(T, evaluator.run(programs.get(index), start)));
            }
        }
    }
}
