//! Writes a recovered process's profiles, and merges them with other ranks'.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use rocprof_settings::regions::RegionSettings;
use serde_json::{Value, json};

use super::find::is_incomplete;
use super::{Recovered, Unfinished};
use crate::journal::PathPattern;
use crate::merge::RankTables;
use crate::{Contents, Metric, Origin, Table, write_files};

pub struct Results<'a> {
    process: &'a Unfinished,
    settings: &'a RegionSettings,
    names: PathPattern,
    for_ranks: RankTables,
    pub outcome: Recovered,
}

fn create(path: &Path, contents: &Contents) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    contents(&mut out)?;
    // The journal is removed next, so a late error of a network file system must show now.
    rocprof_guest::file::check_written(&out.into_inner()?)
}

/// The usual names, and then those that end in `-recovered1`, `-recovered2` and so on.
fn candidate_names(usual: &PathPattern) -> impl Iterator<Item = PathPattern> {
    let others = (1..).map(|count| usual.with_suffix(&format!("-recovered{count}")));
    [usual.clone()].into_iter().chain(others)
}

impl Recovered {
    /// Records a file as written, or the error.
    pub(super) fn note_written(&mut self, path: PathBuf, result: io::Result<()>) {
        match result {
            Ok(()) => self.written.push(path),
            Err(error) => self.errors.push(format!("cannot write {}: {error}", path.display())),
        }
    }
}

impl Unfinished {
    /// Writes a file that the process would write at exit. If the process may still be running, the
    /// file is renamed into place, unless the process has resumed.
    fn create(&self, path: &Path, contents: &Contents) -> io::Result<()> {
        if !self.may_run() {
            return create(path, contents);
        }
        let draft = path.with_added_extension(format!("{}.new", std::process::id()));
        let result = create(&draft, contents).and_then(|()| match self.has_resumed() {
            true => Err(io::Error::other("the process still runs")),
            false => fs::rename(&draft, path),
        });
        result.inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// The process's usual file names, or others if a later run or program has used those.
    fn free_names(&self) -> PathPattern {
        let (folder, usual, process) = (&self.folder, &self.header.results, &self.header.process);
        let metadata_of = |names: &PathPattern| {
            let text = fs::read(names.path(folder, "metadata", "json")).unwrap_or_default();
            let whole: Value = serde_json::from_slice(&text).unwrap_or_default();
            whole["omnitrace"]["metadata"].clone()
        };
        let is_own = |info: &Value| {
            info["pid"] == process.pid && info["start_ticks"].as_u64() == process.start_ticks
        };
        let metadata = metadata_of(usual);
        // What the process wrote at its exit may hold more than an incomplete journal does.
        let has_exited = !metadata["totals"].is_null();
        let has_less = has_exited && self.journals().any(|path| is_incomplete(path));
        if is_own(&metadata["info"]) && self.regions.is_some() && !has_less {
            return usual.clone();
        }
        // The journals stay after a recovery on another machine, and the next one replaces its files.
        let is_recovered_earlier = |names: &PathPattern| {
            let Value::Object(metadata) = metadata_of(names) else { return false };
            !metadata.contains_key("settings") && metadata.get("info") == self.header.info.as_ref()
        };
        let is_free = |names: &PathPattern| {
            let profiles = ["metadata", "wall_clock", "sampling_wall_clock"].into_iter();
            let mut files = profiles.flat_map(|name| [(name, "txt"), (name, "json")]);
            !files.any(|(name, extension)| names.path(folder, name, extension).exists())
        };
        candidate_names(usual)
            .find(|names| is_free(names) || is_recovered_earlier(names))
            .expect("the names never run out")
    }
}

impl<'a> Results<'a> {
    pub fn new(process: &'a Unfinished, settings: &'a RegionSettings, outcome: Recovered) -> Self {
        let (names, for_ranks) = (process.free_names(), RankTables::default());
        Self { process, settings, names, for_ranks, outcome }
    }

    /// An unused path for a new trace.
    pub fn new_trace_path(&self) -> PathBuf {
        let names = candidate_names(&self.names);
        let mut paths =
            names.map(|names| names.path(&self.process.folder, "perfetto-trace", "proto"));
        paths.find(|path| !path.exists()).expect("the names never run out")
    }

    /// The path for the completed copy of a trace whose process may still be running.
    pub fn trace_copy_path(&self) -> PathBuf {
        self.names.with_suffix("-recovered").path(&self.process.folder, "perfetto-trace", "proto")
    }

    /// Describes a process that was only sampled, and so has left no `metadata.json`.
    pub fn add_metadata(&mut self) {
        let (process, folder) = (self.process, &self.process.folder);
        let path = self.names.path(folder, "metadata", "json");
        let Some(info) = process.header.info.as_ref().filter(|_| !path.exists()) else { return };
        let metadata = json!({ "omnitrace": { "metadata": { "version": 1, "info": info } } });
        let result = process.create(&path, &|out| writeln!(out, "{metadata:#}"));
        self.outcome.note_written(path, result);
    }

    pub fn add(&mut self, metric: &Metric, table: &Table) {
        let header = &self.process.header;
        if header.rank_group.is_some() {
            self.for_ranks.keep(metric, table);
        }
        self.write(&self.names.clone(), header.rank.unwrap_or(0), metric, table);
    }

    fn write(&mut self, names: &PathPattern, rank: u32, metric: &Metric, table: &Table) {
        let origin = Origin { pid: self.process.header.process.pid, rank };
        write_files(self.settings, metric, table, origin, &mut |extension, contents| {
            let path = names.path(&self.process.folder, metric.name, extension);
            let result = self.process.create(&path, contents);
            self.outcome.note_written(path, result);
        });
    }

    /// Writes the rank's file in its group. The last rank also writes the merged profiles.
    pub fn leave_group(&mut self) -> io::Result<()> {
        let process = self.process;
        let Some(info) = &process.header.rank_group else { return Ok(()) };
        if process.may_run() && info.run.is_none() {
            let warning = "it is merged with the other ranks only by `report` on its own machine";
            self.outcome.warnings.push(warning.into());
            return Ok(());
        }
        let mut tables = std::mem::take(&mut self.for_ranks);
        let group = info.open(&process.folder)?;
        process.create(&group.data_file(group.rank), &tables.take_part())?;
        // A rank may leave only once, so one that may still be running stays in the group.
        let has_part = |rank| group.data_file(rank).metadata().is_ok_and(|part| part.len() > 0);
        let is_last = match process.may_run() {
            true => process.merges_ranks && (0..info.launch.size).all(has_part),
            false => group.leave_all_of(info.launch.size)?,
        };
        if is_last {
            let omissions =
                tables.merge(&group, info.launch.size, info.start_seconds, &mut |metric, table| {
                    self.write(&info.results, 0, metric, table);
                });
            let unknown = |name| format!("{name} is not merged: this rank does not measure it");
            let metrics = omissions.metrics.into_iter().map(unknown);
            self.outcome.warnings.extend(omissions.ranks.into_iter().chain(metrics));
        }
        Ok(())
    }
}
