//! Joins the recordings that `rocprof-rs run` has made with rocprof's records of the same processes.
//!
//! Such a recording is in `<pass>/cpu/<host>-<pid>/`. It has no GPU work and no roctx ranges, so
//! nothing counts twice.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rocprof_model::{ProcessId, Run};
use rocprof_records::file_name::{self, PID_SPAN};

use super::find::{Found, Recording};
use super::metadata::Info;

/// The folder, inside a pass's raw folder, that has the region library's files.
pub const CPU_FOLDER: &str = "cpu";

impl Recording {
    /// The raw folder of the pass that it was recorded in, if it is a part of one.
    pub fn pass(&self) -> Option<PathBuf> {
        let folder = self.folder().canonicalize().ok()?;
        let above = folder.parent().filter(|above| above.ends_with(CPU_FOLDER))?;
        let is_without_gpu = self.metadata.setting("USE_ROCM") != true;
        above.parent().filter(|_| is_without_gpu).map(Path::to_owned)
    }
}

/// The processes that rocprof's records have added to a run.
pub struct Processes {
    /// The source that each raw folder is.
    sources: HashMap<PathBuf, u32>,
    by_pid: HashMap<(u32, u32), Vec<ProcessId>>,
}

impl Processes {
    pub fn of(run: &Run) -> Self {
        let sources = run.sources.iter().zip(0..);
        let sources = sources.filter_map(|(it, at)| Some((it.path.canonicalize().ok()?, at)));
        let mut processes = Self { sources: sources.collect(), by_pid: HashMap::default() };
        (0..run.processes.len() as ProcessId).for_each(|id| processes.add(run, id));
        processes
    }

    pub fn add(&mut self, run: &Run, id: ProcessId) {
        let process = run.process(id);
        self.by_pid.entry((process.source, process.pid)).or_default().push(id);
    }

    /// The source of a pass's folder. `new` adds it if no process there has used a GPU.
    pub fn source(&mut self, pass: &Path, new: impl FnOnce() -> u32) -> u32 {
        *self.sources.entry(pass.into()).or_insert_with(new)
    }

    /// The number of processes of a source that have this pid.
    pub fn count(&self, source: u32, pid: u32) -> u32 {
        self.by_pid.get(&(source, pid)).map_or(0, Vec::len) as u32
    }

    /// The process that `info` describes. Machines and containers share pids, and so do the programs
    /// before and after an `exec`. A process that ROCm's plugin traced has no host and no rank.
    pub fn find(&self, run: &Run, source: u32, info: &Info) -> Option<ProcessId> {
        fn may_agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
            one.is_none() || other.is_none() || one == other
        }
        let candidates = self.by_pid.get(&(source, info.pid))?.iter().copied();
        let candidates = candidates.filter(|&id| {
            let process = run.process(id);
            may_agree(&process.host, &info.host) && may_agree(&process.rank, &info.rank)
        });
        candidates.min_by_key(|&id| run.process(id).command != info.command)
    }
}

/// The folder and the pid of each raw file that belongs to a single process.
pub fn owners<'a>(raw_files: impl Iterator<Item = &'a Path>) -> HashSet<(PathBuf, u32)> {
    let owner = |path: &'a Path| {
        let (number, _) = file_name::split(path.file_name()?.to_str()?);
        Some((crate::paths::folder_of(path), (number? % PID_SPAN) as u32))
    };
    let distinct: HashSet<_> = raw_files.filter_map(owner).collect();
    distinct
        .into_iter()
        .filter_map(|(folder, pid)| Some((folder.canonicalize().ok()?, pid)))
        .collect()
}

impl Found {
    /// Whether any recording is a part of a pass.
    pub fn has_parts_of_a_pass(&self) -> bool {
        self.recordings.iter().any(|recording| recording.pass().is_some())
    }

    /// Leaves the recordings of the ranks whose raw files a task has kept: `own`, out of `all`. The
    /// first task also gets the recordings that belong to no such rank.
    pub fn keep_with(
        &mut self,
        own: &HashSet<(PathBuf, u32)>,
        all: &HashSet<(PathBuf, u32)>,
        is_first_task: bool,
    ) {
        let is_own = |recording: &Recording| {
            let key = (recording.pass()?, recording.metadata.info.pid);
            all.contains(&key).then(|| own.contains(&key))
        };
        let of_rank = |it: &Recording| Some((it.metadata.info.rank?, is_own(it)?));
        let ranks: HashMap<_, _> = self.recordings.iter().filter_map(of_rank).collect();
        self.recordings.retain(|recording| {
            let by_rank = || ranks.get(&recording.metadata.info.rank?).copied();
            is_own(recording).or_else(by_rank).unwrap_or(is_first_task)
        });
    }
}
