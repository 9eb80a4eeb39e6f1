//! `COLLAPSE_PROCESSES`: each rank leaves its rows at a [`Meeting`], and the last one merges them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::UNIX_EPOCH;
use std::{fs, io, mem, process};

use rocprof_guest::lock;
use serde::{Deserialize, Serialize};

use super::meeting::{Launch, Meeting};
use super::table::{Joined, Table};
use super::{Metric, write_files};
use crate::config::Config;
use crate::console;
use crate::output::{OutputFile, complain};

/// Of a [`Part`]. Changes only if a reader of the earlier layout would go wrong.
const VERSION: u32 = 1;
/// A launch's name may come again, and its earlier bearer may have lacked a rank. So a part that is
/// this much older than the merging rank, more than machines' clocks differ, is another run's.
const MOST_SECONDS_APART: u64 = 600;

static RANK: OnceLock<Rank> = OnceLock::new();

struct Rank {
    /// A forked child takes no part.
    pid: u32,
    start_seconds: u64,
    meeting: Meeting,
    /// The metrics that this rank knows, and its tables so far.
    kept: Mutex<(Vec<Metric>, Tables)>,
}

/// By the metric's name.
type Tables = BTreeMap<String, Table<'static>>;

/// A rank's file.
#[derive(Serialize, Deserialize)]
struct Part {
    version: u32,
    /// Since 1970.
    end_seconds: u64,
    tables: Tables,
}

fn now_seconds() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn this_rank() -> Option<&'static Rank> {
    RANK.get().filter(|rank| rank.pid == process::id())
}

fn say(config: &Config, message: &str) {
    config.tell(0, format_args!("COLLAPSE_PROCESSES: {message}"));
}

/// Takes this process's place among the ranks, as its recording starts.
pub fn join_ranks(config: &Config) {
    let (loaded, settings) = (&config.loaded, &config.loaded.settings);
    if !settings.collapse_processes.value || loaded.child_pid().is_some() {
        return;
    }
    let has_profile = settings.profile.value || settings.use_sampling.value;
    let launch = match settings.file_output.value && has_profile {
        true => Launch::of_this_process(),
        false => Err("no profile is written to a file"),
    };
    let folder = loaded.ranks_folder();
    match launch.map(|launch| Meeting::join(&folder, &launch)) {
        Ok(Ok(meeting)) => {
            let (pid, start_seconds) = (process::id(), now_seconds());
            let _ = RANK.set(Rank { pid, start_seconds, meeting, kept: Mutex::default() });
        }
        Ok(Err(error)) => complain(&folder, &error),
        Err(cause) if loaded.is_first_rank() => say(config, &format!("nothing is merged: {cause}")),
        Err(_) => {}
    }
}

/// Keeps a table for this rank's part.
pub fn keep(config: &Config, metric: &Metric, table: &Table) {
    let Some(rank) = this_rank() else { return };
    let (metrics, tables) = &mut *lock(&rank.kept);
    metrics.push(metric.clone());
    if table.rows.is_empty() {
        return;
    }
    // If this run comes to no merged profile, an earlier one's must not pass for it.
    for extension in ["txt", "json"] {
        let _ = fs::remove_file(config.loaded.merged_path(metric.name, extension));
    }
    if !table.is_timeline {
        tables.insert(metric.name.into(), table.copy());
    } else if rank.meeting.rank == 0 {
        say(config, &format!("{} is not merged: a timeline has no equal rows", metric.name));
    }
}

/// Leaves this rank's part and, in the last rank, writes the merged profiles.
pub fn leave_ranks(config: &Config) -> Vec<PathBuf> {
    let Some(rank @ Rank { meeting, .. }) = this_rank() else { return Vec::new() };
    let (metrics, tables) = mem::take(&mut *lock(&rank.kept));
    let (part, path) =
        (Part { version: VERSION, end_seconds: now_seconds(), tables }, meeting.part(meeting.rank));
    OutputFile::write_with(&path, move |out| Ok(serde_json::to_writer(out, &part)?));
    match meeting.leave() {
        Ok(true) => return merge(config, rank, &metrics),
        // Two speak, in case one is the rank that is missing.
        Ok(false) if meeting.is_first || meeting.rank == 0 => {
            let (size, path) = (meeting.size, config.loaded.merged_path("*", "*"));
            let promise = format!("the last of {size} ranks writes {}", path.display());
            say(
                config,
                &format!("{promise}, unless one is killed, records nothing or has other arguments"),
            );
        }
        Ok(false) => {}
        Err(error) => complain(path.parent().unwrap_or(&path), &error),
    }
    Vec::new()
}

fn read(path: &Path, start_seconds: u64) -> io::Result<Tables> {
    let part: Part = serde_json::from_slice(&fs::read(path)?)?;
    if part.version != VERSION {
        return Err(io::Error::other(format!("it has version {}, not {VERSION}", part.version)));
    } else if start_seconds.saturating_sub(part.end_seconds) > MOST_SECONDS_APART {
        return Err(io::Error::other("it was written long before this rank began"));
    }
    Ok(part.tables)
}

fn merge(config: &Config, rank: &Rank, metrics: &[Metric]) -> Vec<PathBuf> {
    let (mut joined, mut left_out) = (BTreeMap::<String, Joined>::new(), 0);
    let mut first_failure = None;
    for path in (0..rank.meeting.size).map(|other| rank.meeting.part(other)) {
        match read(&path, rank.start_seconds) {
            Ok(tables) => {
                tables.into_iter().for_each(|(name, own)| joined.entry(name).or_default().add(own));
            }
            Err(error) => {
                left_out += 1;
                first_failure.get_or_insert_with(|| format!("{}: {error}", path.display()));
            }
        }
    }
    if let Some(failure) = first_failure {
        let size = rank.meeting.size;
        console::error(format_args!(
            "the merged profiles lack {left_out} of {size} ranks; {failure}"
        ));
    }
    let write = |(name, joined): (String, Joined)| {
        let Some(metric) = metrics.iter().find(|metric| metric.name == name) else {
            say(config, &format!("{name} is not merged: the last rank does not measure it"));
            return Vec::new();
        };
        let table = joined.finish();
        let path = |extension: &str| config.loaded.merged_path(metric.name, extension);
        write_files(config, &metric.over(table.process_count), &table, 0, &path)
    };
    joined.into_iter().flat_map(write).collect()
}
