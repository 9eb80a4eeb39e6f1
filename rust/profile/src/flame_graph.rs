//! timemory's flame graph: a Chrome trace in which each row is one slice, as long as its total time.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::json;

use crate::table::{Row, Table};

/// For each row, the row that it is drawn in. A thread's outermost rows have none, although the
/// table hangs them under a row of the main thread.
fn parents(table: &Table) -> Vec<Option<usize>> {
    let mut path = Vec::<usize>::new();
    let parent_of = |(index, row): (usize, &Row)| {
        path.truncate(row.depth);
        let parent = path.last().copied().filter(|&above| table.rows[above].thread == row.thread);
        path.push(index);
        parent
    };
    table.rows.iter().enumerate().map(parent_of).collect()
}

/// Each slice's length in nanoseconds. Rows that merge several threads can sum to more than the row
/// above them, which is then widened, because viewers drop a slice that sticks out of its parent.
fn lengths(table: &Table, parents: &[Option<usize>]) -> Vec<u64> {
    let mut lengths = vec![0_u64; parents.len()];
    for (index, row) in table.rows.iter().enumerate().rev() {
        lengths[index] = lengths[index].max(row.measure.inclusive.sum);
        if let Some(parent) = parents[index] {
            lengths[parent] = lengths[parent].saturating_add(lengths[index]);
        }
    }
    lengths
}

pub fn write(out: &mut impl Write, table: &Table, pid: u32) -> io::Result<()> {
    let parents = parents(table);
    let lengths = lengths(table, &parents);
    // Where the next slice starts, inside each row and at the top of each thread.
    let (mut next_in_row, mut next_in_thread) = (vec![0_u64; parents.len()], BTreeMap::new());
    let microseconds = |nanoseconds: u64| nanoseconds as f64 / 1000.0;
    out.write_all(b"{\"traceEvents\":[")?;
    for (index, row) in table.rows.iter().enumerate() {
        let next = match parents[index] {
            Some(parent) => &mut next_in_row[parent],
            None => next_in_thread.entry(row.thread).or_default(),
        };
        let start = std::mem::replace(next, next.saturating_add(lengths[index]));
        next_in_row[index] = start;
        let total = &row.measure.inclusive;
        let slice = json!({
            "ph": "X",
            "name": row.name,
            "pid": pid,
            "tid": row.thread,
            "ts": microseconds(start),
            "dur": microseconds(lengths[index]),
            "args": { "count": total.count, "total_ns": total.sum },
        });
        write!(out, "{}\n{slice}", if index == 0 { "" } else { "," })?;
    }
    out.write_all(b"]}\n")
}
