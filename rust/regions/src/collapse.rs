//! This process's part in `COLLAPSE_PROCESSES`.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{fs, mem, process};

use rocprof_guest::lock;
use rocprof_profile::journal::{MeetingPlace, PathPattern};
use rocprof_profile::merge::{RankTables, now_seconds};
use rocprof_profile::{Launch, Meeting, Metric, Table};

use crate::config::Config;
use crate::output::{OutputFile, complain};
use crate::{console, profile};

static RANK: OnceLock<Rank> = OnceLock::new();

struct Rank {
    /// A forked child takes no part.
    pid: u32,
    start_seconds: u64,
    meeting: Meeting,
    kept: Mutex<RankTables>,
}

fn this_rank() -> Option<&'static Rank> {
    RANK.get().filter(|rank| rank.pid == process::id())
}

fn say(config: &Config, message: &str) {
    config.tell(0, format_args!("COLLAPSE_PROCESSES: {message}"));
}

/// `None` if this process is not to be merged. The error says why it cannot be.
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

/// What a journal in `folder` needs to stand in for this rank.
pub fn meeting_place(config: &Config, folder: &Path) -> Option<MeetingPlace> {
    let loaded = &config.loaded;
    Some(MeetingPlace {
        launch: launch(config)?.ok()?,
        folder: PathPattern::relative(folder, &loaded.ranks_folder()),
        run: this_rank().map(|rank| rank.meeting.run),
        start_seconds: now_seconds(),
        results: PathPattern::new(folder, |name, extension| loaded.merged_path(name, extension)),
    })
}

/// Takes this process's place among the ranks, as its recording starts.
pub fn join_ranks(config: &Config) {
    let Some(launch) = launch(config) else { return };
    let (loaded, folder) = (&config.loaded, config.loaded.ranks_folder());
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
    lock(&rank.kept).keep(metric, table);
    if table.is_empty() {
        return;
    }
    // If this run comes to no merged profile, an earlier one's must not pass for it.
    for extension in ["txt", "json"] {
        let _ = fs::remove_file(config.loaded.merged_path(metric.name, extension));
    }
    if table.is_timeline && rank.meeting.rank == 0 {
        say(config, &format!("{} is not merged: a timeline has no equal rows", metric.name));
    }
}

/// Writes this rank's part, and returns the tables for [`leave_ranks`].
pub fn write_part() -> RankTables {
    let Some(Rank { meeting, kept, .. }) = this_rank() else { return RankTables::default() };
    let mut tables = mem::take(&mut *lock(kept));
    OutputFile::write_with(&meeting.part(meeting.rank), |out| tables.take_part()(out));
    tables
}

/// Says that this rank has finished and, in the last rank, writes the merged profiles.
pub fn leave_ranks(config: &Config, tables: &RankTables) -> Vec<PathBuf> {
    let Some(rank @ Rank { meeting, .. }) = this_rank() else { return Vec::new() };
    let path = meeting.part(meeting.rank);
    match meeting.leave() {
        Ok(true) => return merge(config, rank, tables),
        // Two speak, in case one is the rank that is missing.
        Ok(false) if meeting.is_first || meeting.rank == 0 => {
            let (size, path) = (meeting.size, config.loaded.merged_path("*", "*"));
            let promise = format!("the last of {size} ranks writes {}", path.display());
            say(
                config,
                &format!(
                    "{promise}, unless one records nothing or has other arguments; if one is \
                 killed, `rocprof-rs report` on the output folder does"
                ),
            );
        }
        Ok(false) => {}
        Err(error) => complain(path.parent().unwrap_or(&path), &error),
    }
    Vec::new()
}

fn merge(config: &Config, rank: &Rank, tables: &RankTables) -> Vec<PathBuf> {
    let mut written = Vec::new();
    let omissions = tables.merge(&rank.meeting, rank.start_seconds, &mut |metric, table| {
        let path = |extension: &str| config.loaded.merged_path(metric.name, extension);
        written.extend(profile::write(config, metric, table, 0, &path));
    });
    omissions.ranks.into_iter().for_each(console::error);
    for name in omissions.metrics {
        say(config, &format!("{name} is not merged: the last rank does not measure it"));
    }
    written
}
