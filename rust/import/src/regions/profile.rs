//! The profiles in timemory's JSON layout. They give totals for a process that wrote no trace.
//!
//! A profile has its rows as a flat list, as a tree, or both. The region library writes one row to
//! a line. They are read line by line, because a tree can be too deep for a recursive parser.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use rocprof_model::{
    Api, Builder, Direction, IndexMap, NameId, ProcessId, Sample, Span, Timer, Total, TotalKind,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::metadata::Metadata;

pub const REGIONS: &str = "wall_clock";
pub const GPU: &str = "roctracer";
pub const REAL_SAMPLES: &str = "sampling_wall_clock";
pub const CPU_SAMPLES: &str = "sampling_cpu_clock";
/// The profiles that are read. One name is part of another, and so comes after it.
pub const NAMES: [&str; 4] = [REAL_SAMPLES, CPU_SAMPLES, REGIONS, GPU];

const NODE_START: &str = r#"{"node":"#;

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
    pid: [u32; 1],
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

/// The pid of a profile's process, or 0 if it has no tree. Returns `None` for any other file.
pub fn pid(path: &Path) -> Option<u32> {
    let mut lines = BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok);
    lines.next().filter(|first| first.starts_with(r#"{"timemory":"#))?;
    let root = lines.find_map(|line| first_value::<TreeNode>(line.strip_prefix(NODE_START)?).ok());
    Some(root.map_or(0, |root| root.pid[0]))
}

pub fn read_rows(path: &Path, builder: &mut Builder) -> io::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for line in BufReader::new(File::open(path)?).lines() {
        let line = line?;
        if let Some(node) = line.strip_prefix(NODE_START) {
            let TreeNode { prefix, depth, tid: [thread], inclusive, exclusive, .. } =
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
pub fn add_gpu_totals(
    rows: &[Row],
    metadata: &Metadata,
    builder: &mut Builder,
    process: ProcessId,
) {
    let max_depth = metadata.setting("MAX_DEPTH").as_u64().unwrap_or(u64::MAX);
    let own_totals = builder.totals.iter().rev().take_while(|total| total.process == process);
    let region_names: HashSet<_> = own_totals.map(|total| total.name).collect();
    let mut is_cut_off = false;
    let (mut operations, mut regions, mut path) = (Vec::new(), Vec::new(), Vec::new());
    for (at, row) in rows.iter().enumerate() {
        let has_children = rows.get(at + 1).is_some_and(|next| next.depth > row.depth);
        // `MAX_DEPTH` can make a region a leaf. A region has no self time, which only a tree shows.
        let is_region = has_children
            || match row.self_ns {
                Some(self_ns) => self_ns == 0 && row.total_ns > 0,
                None => row.depth as u64 + 1 >= max_depth && region_names.contains(&row.name),
            };
        is_cut_off |= is_region && !has_children;
        path.truncate(row.depth);
        if !is_region {
            operations.push(row);
        } else if !path.contains(&row.name) {
            // In a recursion, the outermost region has counted the work already.
            regions.push(row);
        }
        path.push(row.name);
    }
    if is_cut_off {
        let label = builder.process_label(process);
        builder
            .warnings
            .push(format!("{label}: the kernels and copies below MAX_DEPTH are missing"));
    }
    let kind = |name: &str| match name == "async-copy" || Direction::of_name(name).is_some() {
        true => TotalKind::Copy,
        false => TotalKind::Kernel,
    };
    add_totals(operations.into_iter(), kind, builder, process);
    add_totals(regions.into_iter(), |_| TotalKind::GpuWorkInRange, builder, process);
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

/// Adds one sample for each call path of a `sampling_*` profile, with the path's self time.
pub fn add_samples(
    rows: &[Row],
    timer: Timer,
    metadata: &Metadata,
    builder: &mut Builder,
    process: ProcessId,
) {
    let mut ids: HashMap<_, _> = metadata.threads().map(|it| (it.index, it.tid)).collect();
    ids.insert(0, metadata.info.pid);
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
            // The metadata lists only threads that marked regions. For others, the index has to do.
            let thread = ids.get(&row.thread).copied().unwrap_or(row.thread);
            let span = Span { begin: 0, end: self_ns };
            builder.sample(Sample { timer, process, thread, span, is_on_timeline: false, frame });
        }
    }
}
