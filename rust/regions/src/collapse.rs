//! Writes this process's profiles, and merges them with other ranks' for `COLLAPSE_PROCESSES`.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, mem};

use rocprof_guest::{PerProcess, error, lock};
use rocprof_launch::RankGroup;
use rocprof_profile::journal::{Launch, PathPattern, RankGroupInfo};
use rocprof_profile::merge::{RankTables, now_seconds};
use rocprof_profile::{Metric, Table};

use crate::config::Config;
use crate::os::output_file::{OutputFile, report_write_error};
use crate::profile;

/// A forked child is not a rank, and finds this empty.
static RANK: PerProcess<Rank> = PerProcess::new();

struct Rank {
    start_seconds: u64,
    group: RankGroup,
    size: u32,
    kept: Mutex<RankTables>,
}

fn note(config: &Config, message: &str) {
    config.info(0, format_args!("COLLAPSE_PROCESSES: {message}"));
}

/// Returns `None` if merging is off, and an error if it is on but impossible.
fn launch(config: &Config) -> Option<Result<Launch, &'static str>> {
    let (loaded, settings) = (&config.loaded, &config.loaded.settings);
    let has_profile = settings.profile.value || settings.use_sampling.value;
    (settings.collapse_processes.value && loaded.child_pid().is_none()).then(|| {
        match settings.file_output.value && has_profile {
            true => Launch::of_this_process(),
            false => Err("no profile is written to a file"),
        }
    })
}

/// What recovery needs to merge this rank's profiles from a journal in `folder`.
pub fn group_info(config: &Config, folder: &Path) -> Option<RankGroupInfo> {
    let loaded = &config.loaded;
    Some(RankGroupInfo {
        launch: launch(config)?.ok()?,
        folder: PathPattern::relative(folder, &loaded.ranks_folder()),
        run: RANK.get().map(|rank| rank.group.run),
        start_seconds: now_seconds(),
        results: PathPattern::new(folder, |name, extension| loaded.merged_path(name, extension)),
    })
}

/// Joins the group of ranks. This is called when recording starts.
pub fn join_ranks(config: &Config) {
    let Some(launch) = launch(config) else { return };
    let (loaded, folder) = (&config.loaded, config.loaded.ranks_folder());
    match launch.map(|launch| launch.join(&folder).map(|group| (group, launch.size))) {
        Ok(Ok((group, size))) => {
            RANK.set(Rank { start_seconds: now_seconds(), group, size, kept: Mutex::default() });
        }
        Ok(Err(error)) => report_write_error(&folder, &error),
        Err(cause) if loaded.is_first_rank() => {
            note(config, &format!("nothing is merged: {cause}"))
        }
        Err(_) => {}
    }
}

/// Writes one of this process's tables, and keeps a copy for merging. Returns the paths.
pub fn write_table(config: &Config, metric: &Metric, table: &Table) -> Vec<PathBuf> {
    keep(config, metric, table);
    let path = |extension: &str| config.output_path(metric.name, extension);
    profile::write(config, metric, table, config.loaded.process.rank.unwrap_or(0), &path)
}

/// Keeps a copy of a table for this rank's file in the group.
fn keep(config: &Config, metric: &Metric, table: &Table) {
    let Some(rank) = RANK.get() else { return };
    lock(&rank.kept).keep(metric, table);
    if table.is_empty() {
        return;
    }
    // Remove an earlier run's merged profile, so that it is not mistaken for this run's.
    for extension in ["txt", "json"] {
        let _ = fs::remove_file(config.loaded.merged_path(metric.name, extension));
    }
    if table.is_timeline && rank.group.rank == 0 {
        note(config, &format!("{} is not merged: a timeline has no equal rows", metric.name));
    }
}

/// Writes this rank's file in the group, and returns the tables for [`leave_ranks`].
pub fn write_part() -> RankTables {
    let Some(Rank { group, kept, .. }) = RANK.get() else { return RankTables::default() };
    let mut tables = mem::take(&mut *lock(kept));
    OutputFile::write_with(&group.data_file(group.rank), |out| tables.take_part()(out));
    tables
}

/// Marks this rank as finished. The last rank also writes the merged profiles.
pub fn leave_ranks(config: &Config, tables: &RankTables) -> Vec<PathBuf> {
    let Some(rank @ Rank { group, .. }) = RANK.get() else { return Vec::new() };
    let path = group.data_file(group.rank);
    match group.leave_all_of(rank.size) {
        Ok(true) => return merge(config, rank, tables),
        // Two ranks print this, in case one of them is the rank that is missing.
        Ok(false) if group.is_first || group.rank == 0 => {
            let (size, path) = (rank.size, config.loaded.merged_path("*", "*"));
            let plan = format!("the last of {size} ranks writes {}", path.display());
            note(
                config,
                &format!(
                    "{plan}, unless one records nothing or has other arguments; if one is \
                 killed, `rocprof-rs report` on the output folder does"
                ),
            );
        }
        Ok(false) => {}
        Err(error) => report_write_error(path.parent().unwrap_or(&path), &error),
    }
    Vec::new()
}

fn merge(config: &Config, rank: &Rank, tables: &RankTables) -> Vec<PathBuf> {
    let mut written = Vec::new();
    let omissions =
        tables.merge(&rank.group, rank.size, rank.start_seconds, &mut |metric, table| {
            let path = |extension: &str| config.loaded.merged_path(metric.name, extension);
            written.extend(profile::write(config, metric, table, 0, &path));
        });
    omissions.ranks.inspect(|message| error!("{message}"));
    for name in omissions.metrics {
        note(config, &format!("{name} is not merged: the last rank does not measure it"));
    }
    written
}
