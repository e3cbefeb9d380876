//! Lends each running call a block of memory. Mapping fresh pages would take longer than many calls do.
const std = @import("std");

/// Only the pages that calls have touched are resident.
const block_bytes = 16 << 20;

pub const Block = struct {
    mutex: std.atomic.Mutex = .unlocked,
    bytes: []u8 = &.{},
};

var blocks: [64]Block = @splat(.{});

/// The first idle block, which the caller unlocks. It never waits, so a forked process cannot hang here.
pub fn borrow() ?*Block {
    for (&blocks) |*block| if (block.mutex.tryLock()) {
        if (block.bytes.len == 0) {
            const pages = std.heap.page_allocator.rawAlloc(block_bytes, .@"64", @returnAddress());
            if (pages) |first| block.bytes = first[0..block_bytes];
        }
        return block;
    };
    return null;
}

test "calls that overlap get different blocks, and a later one gets the first again" {
    const first, const second = .{ borrow().?, borrow().? };
    try std.testing.expect(first.bytes.ptr != second.bytes.ptr);
    first.mutex.unlock();
    second.mutex.unlock();
    const third = borrow().?;
    defer third.mutex.unlock();
    try std.testing.expectEqual(first.bytes.ptr, third.bytes.ptr);
}
