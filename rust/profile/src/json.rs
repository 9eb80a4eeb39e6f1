//! timemory's JSON. It is written row by row, since a timeline may have millions and a tree may be
//! thousands deep.

use std::hash::Hasher;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::{Metric, Origin, Statistics, Table};

#[derive(Clone, Copy)]
pub struct Views {
    pub flat: bool,
    pub tree: bool,
}

#[derive(Default, Serialize)]
struct Entry {
    laps: u64,
    value: u64,
    accum: u64,
    repr_data: f64,
    repr_display: f64,
}

#[derive(Default, Serialize)]
struct Stats {
    sum: f64,
    count: u64,
    min: f64,
    max: f64,
    sqr: f64,
    mean: f64,
    stddev: f64,
}

#[derive(Default, Serialize)]
struct Data {
    entry: Entry,
    stats: Stats,
}

#[derive(Serialize)]
struct FlatRow {
    hash: u64,
    prefix: String,
    depth: usize,
    entry: Entry,
    stats: Stats,
    rolling_hash: u64,
}

#[derive(Default, Serialize)]
struct Node<'a> {
    hash: u64,
    prefix: &'a str,
    tid: [u32; 1],
    pid: [u32; 1],
    depth: usize,
    is_dummy: bool,
    inclusive: Data,
    exclusive: Data,
}

fn data(metric: &Metric, of: &Statistics) -> Data {
    let sum = metric.scaled(of.sum as f64);
    Data {
        entry: Entry {
            laps: of.count,
            value: of.last,
            accum: of.sum,
            repr_data: sum,
            repr_display: sum,
        },
        stats: Stats {
            sum,
            count: of.count,
            min: metric.scaled(of.min as f64),
            max: metric.scaled(of.max as f64),
            sqr: metric.scaled(metric.scaled(of.squares())),
            mean: metric.scaled(of.mean()),
            stddev: metric.scaled(of.variance().sqrt()),
        },
    }
}

/// FNV-1a, so that a name has the same hash in every run. 0 is the root's.
fn hash(name: &str) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(name.as_bytes());
    hasher.finish().max(1)
}

pub fn write(
    out: &mut impl Write,
    metric: &Metric,
    table: &Table,
    views: Views,
    Origin { pid, rank }: Origin,
) -> io::Result<()> {
    let heading = json!({
        "properties": {
            "value": metric.number,
            "enum": metric.name.to_uppercase(),
            "id": metric.name,
            "ids": metric.ids,
        },
        "type": metric.name,
        "description": metric.description,
        "unit_value": metric.unit_value,
        "unit_repr": metric.unit,
        "thread_scope_only": metric.is_per_thread,
        "thread_count": table.thread_count,
        "mpi_size": table.process_count,
        "upcxx_size": 1,
        "process_count": table.process_count,
        "num_ranks": 1,
        "concurrency": table.thread_count,
    })
    .to_string();
    let unclosed = &heading[..heading.len() - 1];
    write!(out, r#"{{"timemory":{{"{}":{unclosed}"#, metric.name)?;
    if views.flat {
        write_flat(out, metric, table, rank)?;
    }
    if views.tree {
        write_tree(out, metric, table, pid)?;
    }
    out.write_all(b"}}}\n")
}

fn write_flat(out: &mut impl Write, metric: &Metric, table: &Table, rank: u32) -> io::Result<()> {
    write!(out, ",\n\"ranks\":[{{\"rank\":{rank},\"graph_size\":{},\"graph\":[", table.rows.len())?;
    let mut path = Vec::<u64>::new();
    for (index, row) in table.rows.iter().enumerate() {
        let (hash, Data { entry, stats }) = (hash(&row.name), data(metric, &row.measure.inclusive));
        path.truncate(row.depth);
        let rolling_hash = path.last().map_or(hash, |above| above.wrapping_add(hash));
        path.push(rolling_hash);
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        let (prefix, depth) = (table.label(row), row.depth);
        serde_json::to_writer(
            &mut *out,
            &FlatRow { hash, prefix, depth, entry, stats, rolling_hash },
        )?;
    }
    out.write_all(b"]}]")
}

fn write_tree(out: &mut impl Write, metric: &Metric, table: &Table, pid: u32) -> io::Result<()> {
    // Hatchet loads other threads' rows only from the key that timemory uses for MPI.
    let key = if table.rows.iter().all(|row| row.thread == 0) { "graph" } else { "mpi" };
    write!(out, ",\n\"{key}\":[[")?;
    let pid = [pid];
    let root = Node { prefix: "unknown-hash=0", pid, is_dummy: true, ..Node::default() };
    let nodes = table.rows.iter().map(|row| Node {
        hash: hash(&row.name),
        prefix: &row.name,
        tid: [row.thread],
        pid,
        depth: row.depth + 1,
        is_dummy: false,
        inclusive: data(metric, &row.measure.inclusive),
        exclusive: data(metric, &row.measure.exclusive),
    });
    let mut unclosed = 0;
    for node in [root].into_iter().chain(nodes) {
        if unclosed > node.depth {
            write!(out, "{},", "]}".repeat(unclosed - node.depth))?;
        }
        out.write_all(b"\n{\"node\":")?;
        serde_json::to_writer(&mut *out, &node)?;
        out.write_all(b",\"children\":[")?;
        unclosed = node.depth + 1;
    }
    write!(out, "{}]]", "]}".repeat(unclosed))
}
