//! A caller's matrix: strided, so that no layout needs a copy.
const std = @import("std");

pub const Error = error{ InvalidArgument, InvalidProgram, OutOfMemory };

pub fn Matrix(comptime T: type) type {
    return extern struct {
        const Self = @This();

        data: ?[*]align(1) T,
        rows: usize,
        columns: usize,
        /// Strides count elements.
        row_stride: usize,
        column_stride: usize,

        pub fn dense(values: []T, columns: usize) Self {
            return .{
                .data = values.ptr,
                .rows = values.len / columns,
                .columns = columns,
                .row_stride = columns,
                .column_stride = 1,
            };
        }

        /// Refuses a missing buffer, and sizes whose products could overflow.
        pub fn checked(pointer: ?*const Self) Error!Self {
            const self = (pointer orelse return error.InvalidArgument).*;
            if (self.rows > 1 << 40 or self.columns > 1 << 20) return error.InvalidArgument;
            if (self.rows == 0 or self.columns == 0) return self;
            const extent = (self.rows - 1) *| self.row_stride +| (self.columns - 1) *| self.column_stride;
            return if (self.data == null or extent > 1 << 48) error.InvalidArgument else self;
        }

        pub fn shaped(pointer: ?*const Self, rows: usize, columns: usize) Error!Self {
            const self = try checked(pointer);
            return if (self.rows == rows and self.columns == columns) self else error.InvalidArgument;
        }

        /// As `shaped`, for a matrix whose rows must be contiguous.
        pub fn rowMajor(pointer: ?*const Self, rows: usize, columns: usize) Error!Self {
            const self = try shaped(pointer, rows, columns);
            return if (self.column_stride == 1 or columns <= 1 or rows == 0) self else error.InvalidArgument;
        }

        pub inline fn at(self: Self, row: usize, column: usize) *align(1) T {
            return &self.data.?[row * self.row_stride + column * self.column_stride];
        }

        pub inline fn from(self: Self, row: usize, column: usize) [*]align(1) T {
            return self.data.? + row * self.row_stride + column * self.column_stride;
        }

        pub fn slice(self: Self, start: usize, count: usize) Self {
            std.debug.assert(start <= self.rows);
            var result = self;
            if (self.columns > 0) result.data = self.from(start, 0);
            result.rows = @min(count, self.rows - start);
            return result;
        }

        /// Copies a column from row `start` on. Past the last row, `out` repeats its first value.
        pub inline fn gather(self: Self, start: usize, column: usize, out: []T) void {
            std.debug.assert(start < self.rows and column < self.columns);
            const source = self.from(start, column);
            if (self.row_stride == 1 and start + out.len <= self.rows) return @memcpy(out, source);
            const count = @min(out.len, self.rows - start);
            for (out[0..count], 0..) |*value, i| value.* = source[i * self.row_stride];
            @memset(out[count..], out[0]);
        }

        pub inline fn scatter(self: Self, start: usize, column: usize, values: []const T) void {
            std.debug.assert(start < self.rows and column < self.columns);
            const target = self.from(start, column);
            if (self.row_stride == 1 and start + values.len <= self.rows) return @memcpy(target, values);
            for (values[0..@min(values.len, self.rows - start)], 0..) |value, i| target[i * self.row_stride] = value;
        }
    };
}

test "checked refuses missing data and overflowing strides" {
    var values = [_]f64{ 1, 2, 3, 4 };
    var matrix = Matrix(f64).dense(&values, 2);
    try std.testing.expectEqual(3, (try Matrix(f64).checked(&matrix)).at(1, 0).*);
    matrix.row_stride = std.math.maxInt(usize);
    try std.testing.expectError(error.InvalidArgument, Matrix(f64).checked(&matrix));
    try std.testing.expectError(error.InvalidArgument, Matrix(f64).checked(null));
}
