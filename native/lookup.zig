//! Finds labels' codes in a sorted list of millions.
const Matrix = @import("matrix.zig").Matrix;

/// So many searches step together, so that each one's wait for memory hides the others'.
const together = 32;

/// Each value's place in `sorted`, or the length of that if it is not there.
pub fn places(sorted: Matrix(f64), values: Matrix(f64), out: Matrix(u64)) void {
    for (0..@divCeil(values.rows, together)) |batch| {
        var wanted: [together]f64 = undefined;
        values.gather(batch * together, 0, &wanted);
        var found: [together]u64 = @splat(0);
        var span = sorted.rows;
        while (span > 1) : (span -= span / 2) for (&found, wanted) |*place, value| {
            place.* += span / 2 * @intFromBool(sorted.at(place.* + span / 2, 0).* <= value);
        };
        for (&found, wanted) |*place, value| {
            if (sorted.rows > 0 and sorted.at(place.*, 0).* != value) place.* = sorted.rows;
        }
        out.scatter(batch * together, 0, &found);
    }
}
