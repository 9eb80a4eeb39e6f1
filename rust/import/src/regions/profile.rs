//! The profiles in timemory's JSON layout. They give totals for a process that wrote no trace.
//!
//! A profile has its rows as a flat list, as a tree, or both. The region library writes one row to a
//! line. They are read line by line, because a tree can be too deep for a recursive parser.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use rocprof_model::{Api, Builder, Direction, IndexMap, NameId, ProcessId, Total, TotalKind};
use rocprof_model::{Sample, Span, Timer};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
struct Entry {
    laps: u64,
    /// In nanoseconds, whatever the profile's unit is.
    accum: u64,
}

#[derive(Deserialize)]
struct FlatRow {
    /// As in the text table: `|1>>>   |_name`.
    prefix: String,
    depth: usize,
    entry: Entry,
}

#[derive(Deserialize)]
struct TreeNode {
    prefix: String,
    /// The dummy root has depth 0.
    depth: usize,
    tid: [u32; 1],
    inclusive: Measure,
    exclusive: Measure,
}

#[derive(Deserialize)]
struct Measure {
    entry: Entry,
}

/// A call path. Each row is followed by the rows under it.
pub struct Row {
    name: NameId,
    depth: usize,
    /// The thread's index, which is not its id.
    thread: u32,
    calls: u64,
    total_ns: u64,
    /// Only the tree has this.
    self_ns: Option<u64>,
}

/// Parses the value that `text` starts with, and ignores the commas and brackets after it.
fn first_value<T: DeserializeOwned>(text: &str) -> io::Result<T> {
    Ok(T::deserialize(&mut serde_json::Deserializer::from_str(text))?)
}

pub fn read_rows(path: &Path, builder: &mut Builder) -> io::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for line in BufReader::new(File::open(path)?).lines() {
        let line = line?;
        if let Some(node) = line.strip_prefix(r#"{"node":"#) {
            let TreeNode { prefix, depth, tid: [thread], inclusive, exclusive } =
                first_value(node)?;
            let Some(depth) = depth.checked_sub(1) else {
                // The tree starts here. It says more than the flat list before it.
                rows.clear();
                continue;
            };
            let (name, self_ns) = (builder.name(&prefix), Some(exclusive.entry.accum));
            let Entry { laps: calls, accum: total_ns } = inclusive.entry;
            rows.push(Row { name, depth, thread, calls, total_ns, self_ns });
        } else if line.starts_with(r#"{"hash":"#) {
            let FlatRow { prefix, depth, entry } = first_value(&line)?;
            let (thread, label) = prefix.split_once(">>> ").unwrap_or(("", &prefix));
            let thread = thread.trim_start_matches('|').parse().unwrap_or(0);
            let name = builder.name(label.get(2 * depth..).unwrap_or(label));
            let Entry { laps: calls, accum: total_ns } = entry;
            rows.push(Row { name, depth, thread, calls, total_ns, self_ns: None });
        }
    }
    if rows.is_empty() {
        return Err(io::Error::other("it has no rows as the region library writes them"));
    }
    Ok(rows)
}

/// A profile has no categories, so a function of HIP, HSA or MPI is recognised by its name.
fn api_of(name: &str) -> Option<Api> {
    let is_capitalised = |rest: &str| rest.starts_with(|first: char| first.is_ascii_uppercase());
    if name.strip_prefix("hip").is_some_and(is_capitalised) {
        Some(Api::Hip)
    } else if name.strip_prefix("MPI_").is_some_and(is_capitalised) {
        Some(Api::Mpi)
    } else {
        name.starts_with("hsa_").then_some(Api::Hsa)
    }
}

/// Adds the totals of `wall_clock`: regions and calls.
pub fn add_cpu_totals(rows: &[Row], builder: &mut Builder, process: ProcessId) {
    let kind = |name: &str| api_of(name).map_or(TotalKind::Range, TotalKind::Call);
    add_totals(rows.iter(), kind, builder, process);
}

/// Adds the totals of `roctracer`. Its leaves are the operations, and the other rows are regions.
pub fn add_gpu_totals(rows: &[Row], builder: &mut Builder, process: ProcessId) {
    let has_children = |at: usize| rows.get(at + 1).is_some_and(|next| next.depth > rows[at].depth);
    // `MAX_DEPTH` can make a region a leaf, but it has no time of its own.
    let is_cut_off = |row: &Row| row.self_ns == Some(0) && row.total_ns > 0;
    let leaves = (0..rows.len()).filter(|&at| !has_children(at)).map(|at| &rows[at]);
    let kind = |name: &str| match name == "async-copy" || Direction::of_name(name).is_some() {
        true => TotalKind::Copy,
        false => TotalKind::Kernel,
    };
    add_totals(leaves.filter(|row| !is_cut_off(row)), kind, builder, process);
}

fn add_totals<'a>(
    rows: impl Iterator<Item = &'a Row>,
    kind: impl Fn(&str) -> TotalKind,
    builder: &mut Builder,
    process: ProcessId,
) {
    let mut totals = IndexMap::default();
    for &Row { name, calls, total_ns, .. } in rows {
        let total = totals.entry(name).or_insert_with(|| Total {
            kind: kind(&builder.names[name]),
            name,
            process,
            calls: 0,
            nanoseconds: 0,
        });
        total.calls = total.calls.saturating_add(calls);
        total.nanoseconds = total.nanoseconds.saturating_add(total_ns);
    }
    builder.totals.extend(totals.into_values());
}

/// Adds one sample without a time for each call path of a `sampling_*` profile. `thread_id` maps a
/// thread's index to its id.
pub fn add_samples(
    rows: &[Row],
    timer: Timer,
    thread_id: impl Fn(u32) -> u32,
    builder: &mut Builder,
    process: ProcessId,
) {
    let mut stack = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        stack.truncate(row.depth);
        let frame = builder.frame(row.name, stack.last().copied());
        stack.push(frame);
        let self_ns = row.self_ns.unwrap_or_else(|| {
            let below = rows[at + 1..].iter().take_while(|next| next.depth > row.depth);
            let children = below.filter(|next| next.depth == row.depth + 1);
            children.fold(row.total_ns, |rest, child| rest.saturating_sub(child.total_ns))
        });
        if self_ns > 0 {
            let (thread, span) = (thread_id(row.thread), Span { begin: 0, end: self_ns });
            builder.sample(Sample { timer, process, thread, span, frame });
        }
    }
}
