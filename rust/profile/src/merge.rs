//! `COLLAPSE_PROCESSES`: each rank leaves its rows in a [`RankGroup`], and the last one merges
//! them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use rocprof_launch::RankGroup;
use serde::{Deserialize, Serialize};

use crate::table::MergedTable;
use crate::{Metric, Table, TableSink};

/// The version of a [`Part`]. It changes only if a reader of the earlier layout would misread the
/// file.
const VERSION: u32 = 1;
/// A launch's name may be reused, and the earlier launch may have left files behind. A file that is
/// this much older than the merging rank is from another run, since machines' clocks differ less.
const MAX_SECONDS_APART: u64 = 600;

/// A rank's file.
#[derive(Serialize, Deserialize)]
struct Part {
    version: u32,
    /// When the rank ended, in seconds since 1970.
    end_seconds: u64,
    /// The key is the metric's name.
    tables: BTreeMap<String, Table<'static>>,
}

/// The seconds since 1970.
pub fn now_seconds() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// The tables that one rank contributes.
#[derive(Default)]
pub struct RankTables {
    metrics: Vec<Metric>,
    tables: BTreeMap<String, Table<'static>>,
}

/// What the merged tables lack.
#[derive(Default)]
pub struct Omissions {
    /// A sentence about the ranks whose rows could not be read.
    pub ranks: Option<String>,
    /// The names of metrics that only other ranks measure.
    pub metrics: Vec<String>,
}

impl RankTables {
    /// Keeps a copy of the table, unless it is a timeline, which has no equal rows.
    pub fn keep(&mut self, metric: &Metric, table: &Table) {
        self.metrics.push(metric.clone());
        if !table.is_empty() && !table.is_timeline {
            self.tables.insert(metric.name.into(), table.copy());
        }
    }

    /// Moves the tables into a function that writes this rank's file.
    pub fn take_part(&mut self) -> impl Fn(&mut dyn Write) -> io::Result<()> + use<> {
        let tables = std::mem::take(&mut self.tables);
        let part = Part { version: VERSION, end_seconds: now_seconds(), tables };
        move |out| Ok(serde_json::to_writer(out, &part)?)
    }

    /// Merges the files of all ranks. The calling rank began at `start_seconds`.
    pub fn merge(
        &self,
        group: &RankGroup,
        size: u32,
        start_seconds: u64,
        sink: &mut TableSink,
    ) -> Omissions {
        let (mut merged, mut left_out) = (BTreeMap::<String, MergedTable>::new(), 0);
        let mut first_failure = None;
        for path in (0..size).map(|other| group.data_file(other)) {
            match read(&path, start_seconds) {
                Ok(Part { tables, .. }) => {
                    for (name, table) in tables {
                        merged.entry(name).or_default().add(table);
                    }
                }
                Err(error) => {
                    left_out += 1;
                    first_failure.get_or_insert_with(|| format!("{}: {error}", path.display()));
                }
            }
        }
        let ranks = first_failure.map(|failure| {
            format!("the merged profiles lack {left_out} of {size} ranks; {failure}")
        });
        let mut omissions = Omissions { ranks, metrics: Vec::new() };
        for (name, merged) in merged {
            match self.metrics.iter().find(|metric| metric.name == name) {
                Some(metric) => {
                    let table = merged.finish();
                    sink(&metric.over(table.process_count), &table);
                }
                None => omissions.metrics.push(name),
            }
        }
        omissions
    }
}

fn read(path: &Path, start_seconds: u64) -> io::Result<Part> {
    let part: Part = serde_json::from_slice(&fs::read(path)?)?;
    if part.version != VERSION {
        return Err(io::Error::other(format!("it has version {}, not {VERSION}", part.version)));
    } else if start_seconds.saturating_sub(part.end_seconds) > MAX_SECONDS_APART {
        return Err(io::Error::other("it was written long before this rank began"));
    }
    Ok(part)
}
