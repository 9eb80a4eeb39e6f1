//! Ranges from sources that do not list them in the order in which they closed.

use std::cmp::Reverse;

use rocprof_model::{Builder, Range, Table, sort_by_key};

/// Adds the ranges in order of closing. Of two with one span, the one with the lower `index` is
/// taken for the outer, and failing that the earlier.
pub fn add_in_order(run: &mut Builder, ranges: Table<Range>) {
    let mut rows = Vec::from_iter(0..ranges.len());
    sort_by_key(&mut rows, |row| {
        let Range { span, index, .. } = ranges.get(row);
        (span.end, Reverse((span.begin, index, row)))
    });
    for row in rows {
        let index = run.ranges.len();
        run.range(Range { index, ..ranges.get(row) });
    }
}
