//! A journal's description of its process, and of where the results go.
//!
//! Paths start from the journal's folder where they can, so that the folder may be moved.

use std::fs;
use std::path::{Path, PathBuf};

use rocprof_guest::identity;
use rocprof_launch::{Rank, RankGroup};
use serde::{Deserialize, Serialize};

/// The second line of a journal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    /// The process that wrote it.
    pub process: ProcessId,
    /// When the settings were read, on `CLOCK_MONOTONIC`. It tells the programs of one process
    /// apart, before and after `exec`.
    pub loaded_ns: u64,
    /// When the process was forked, if it inherited open regions.
    pub fork_ns: Option<u64>,
    /// Its rank.
    pub rank: Option<u32>,
    /// The name of its program.
    pub program: String,
    /// The `info` of its `metadata.json`, which a process that is only sampled writes at its exit.
    #[serde(default)]
    pub info: Option<serde_json::Value>,
    /// As in `metadata.json`.
    pub settings: serde_json::Value,
    /// Where its results go.
    pub results: PathPattern,
    /// The trace that it was writing, if that is a regular file.
    pub trace: Option<TraceId>,
    /// This is set if its profiles are to be merged with other ranks'.
    #[serde(rename = "meeting")]
    pub rank_group: Option<RankGroupInfo>,
}

/// Identifies a process among those of all machines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessId {
    /// Its machine's name.
    pub host: String,
    /// The boot id and the pid namespace. A pid is meaningful only within them.
    pub namespace: Option<String>,
    /// Its id.
    pub pid: u32,
    /// When it started, in clock ticks since boot. Like the pid, this survives `exec`.
    pub start_ticks: Option<u64>,
}

/// The fields of `/proc/<process>/stat` from the third on.
fn status(process: &str) -> Vec<String> {
    let text = fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    text.rsplit(')').next().unwrap_or_default().split_whitespace().map(String::from).collect()
}

fn status_number(status: &[String], field: usize) -> Option<u64> {
    status.get(field - 3)?.parse().ok()
}

fn namespace() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

impl ProcessId {
    const FLAGS: usize = 9;
    const THREADS: usize = 20;
    const START_TICKS: usize = 22;

    /// That of the calling process.
    pub fn current() -> Self {
        Self {
            host: identity::host_name(),
            namespace: namespace(),
            pid: std::process::id(),
            start_ticks: Self::current_start_ticks(),
        }
    }

    /// When the calling process began.
    pub fn current_start_ticks() -> Option<u64> {
        status_number(&status("self"), Self::START_TICKS)
    }

    /// Whether the calling process was forked, and has not called `exec` since.
    pub fn current_is_forked() -> bool {
        const PF_FORKNOEXEC: u64 = 0x40;
        status_number(&status("self"), Self::FLAGS).is_some_and(|flags| flags & PF_FORKNOEXEC != 0)
    }

    /// Whether it still runs. `None` if that cannot be seen from here.
    pub fn is_running(&self) -> Option<bool> {
        let start_ticks = self.start_ticks?;
        if *self.namespace.as_ref()? != namespace()? {
            return None;
        }
        let status = status(&self.pid.to_string());
        // A main thread that has left by `pthread_exit` looks like a zombie too.
        let is_zombie = status.first().is_some_and(|state| state == "Z")
            && status_number(&status, Self::THREADS) <= Some(1);
        Some(status_number(&status, Self::START_TICKS) == Some(start_ticks) && !is_zombie)
    }
}

/// A path with a placeholder for a result's name, such as `wall_clock`, and without an extension.
#[derive(Clone, Serialize, Deserialize)]
pub struct PathPattern {
    before_name: String,
    after_name: String,
}

impl PathPattern {
    /// Derives the pattern from `path_of`, relative to a journal in `folder`.
    pub fn new(folder: &Path, path_of: impl FnOnce(&str, &str) -> PathBuf) -> Self {
        // NUL marks the placeholder, because no path contains it.
        let path = Self::relative(folder, &path_of("\0", "txt").with_extension(""));
        let (before_name, after_name) = path.split_once('\0').unwrap_or((&path, ""));
        Self { before_name: before_name.into(), after_name: after_name.into() }
    }

    /// The relative path from `folder` to `path`.
    pub fn relative(folder: &Path, path: &Path) -> String {
        let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        let up = folder.components().skip(shared).map(|_| std::path::Component::ParentDir);
        up.chain(path.components().skip(shared)).collect::<PathBuf>().to_string_lossy().into()
    }

    /// The path of one result.
    pub fn path(&self, folder: &Path, name: &str, extension: &str) -> PathBuf {
        folder.join(format!("{}{name}{}.{extension}", self.before_name, self.after_name))
    }

    /// The same pattern with a suffix before the extension.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self { after_name: format!("{}{suffix}", self.after_name), ..self.clone() }
    }
}

/// Locates a process's trace, and distinguishes it from a later one of the same name.
#[derive(Clone, Serialize, Deserialize)]
pub struct TraceId {
    /// `None` for the backup trace, which is kept beside the journal when `TRACE` is off.
    pub path: Option<String>,
    /// The random number in the uuids of its tracks.
    pub salt: u64,
}

/// A rank and its launch, with everything that merging needs to know.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    rank: u32,
    /// The number of ranks.
    pub size: u32,
    /// The launch id.
    name: String,
}

impl Launch {
    const PART_EXTENSION: &str = "json";

    /// The error says what the launcher does not provide.
    pub fn of_this_process() -> Result<Self, &'static str> {
        let rank = Rank::of_this_process().ok_or("this process is not one of several ranks")?;
        let size = rank.size.filter(|&size| rank.number < size);
        let size = size.ok_or("the launcher does not say how many ranks there are")?;
        let name = rank.launch_id_or_address();
        let name = name.ok_or("the launcher names no launch; give each its own ROCP_LAUNCH_ID")?;
        Ok(Self { rank: rank.number, size, name })
    }

    /// Joins the other ranks in a folder under `parent`.
    pub fn join(&self, parent: &Path) -> std::io::Result<RankGroup> {
        RankGroup::join(self.rank, Self::PART_EXTENSION, |run| self.folder(parent, run))
    }

    fn reopen(&self, parent: &Path, run: u64) -> RankGroup {
        RankGroup::reopen(self.rank, Self::PART_EXTENSION, self.folder(parent, run), run)
    }

    fn folder(&self, parent: &Path, run: u64) -> PathBuf {
        parent.join(format!("{}-{run}", self.name))
    }
}

/// How a rank finds its group of ranks, for `COLLAPSE_PROCESSES`.
#[derive(Clone, Serialize, Deserialize)]
pub struct RankGroupInfo {
    /// The folder that has the groups of this command.
    pub folder: String,
    /// The rank and its launch.
    pub launch: Launch,
    /// Which run of the launch this is. It is set once the rank has joined its group.
    pub run: Option<u64>,
    /// When the rank began, in seconds since 1970.
    pub start_seconds: u64,
    /// Where the merged results go.
    pub results: PathPattern,
}

impl RankGroupInfo {
    /// Opens the group, and joins it if the rank has not. `folder` is the journal's.
    pub(crate) fn open(&self, folder: &Path) -> std::io::Result<RankGroup> {
        let folders = folder.join(&self.folder);
        match self.run {
            Some(run) => Ok(self.launch.reopen(&folders, run)),
            None => self.launch.join(&folders),
        }
    }
}
