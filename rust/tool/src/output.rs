//! Where a process's records go, and the count of those that got there.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rocprof_guest::lock;
use rocprof_guest::{identity, os};
use rocprof_records::results::Layout;
use rocprof_records::run_info::{Counts, FORMAT_VERSION, GpuInfo, RunInfo, RunInfoFile};
use rocprof_records::{RecordFile, file_name};

use crate::console;
use crate::plan::Plan;
use crate::setup::LoadError;

pub struct Output {
    /// As the user wrote it; `None` for standard output.
    pub folder: Option<PathBuf>,
    pub layout: Layout,
    /// The folder as it was at load, whatever the program's working folder becomes.
    pub absolute_folder: Option<PathBuf>,
    state: Mutex<State>,
}

struct State {
    target: Target,
    record: Vec<u8>,
    written: u64,
    /// Between the end of one round and the start of the next, the counts are final.
    paused: bool,
    failure_reported: bool,
}

enum Target {
    File(RecordFile, Option<Box<RunInfoFile>>),
    Stdout {
        has_heading: bool,
    },
    /// The disk had no room even for an empty file.
    Nowhere,
}

impl Output {
    pub fn open(folder: Option<&Path>, plan: &Plan) -> Result<Self, LoadError> {
        let mut state = State {
            target: Target::Stdout { has_heading: false },
            record: Vec::new(),
            written: 0,
            paused: false,
            failure_reported: false,
        };
        let absolute_folder = folder.map(|f| std::path::absolute(f).unwrap_or_else(|_| f.into()));
        if let Some(folder) = &absolute_folder {
            state.target = match create_results(folder, plan.layout) {
                Ok(file) => {
                    let info = RunInfoFile::create(folder, run_info(&file, plan));
                    let info = info.inspect_err(|error| state.report_failure(folder, error));
                    Target::File(file, info.ok().map(Box::new))
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                    ) =>
                {
                    state.report_failure(folder, &error);
                    Target::Nowhere
                }
                Err(error) => {
                    let folder = folder.display();
                    let message =
                        format!("cannot write to the output directory '{folder}': {error}");
                    return Err(LoadError::Other(message));
                }
            };
        }
        let folder = folder.map(Path::to_owned);
        Ok(Self { folder, layout: plan.layout, absolute_folder, state: Mutex::new(state) })
    }

    pub fn absolute_folder(&self) -> Option<&Path> {
        self.absolute_folder.as_deref()
    }

    /// Writes the record that `format` appends to an empty buffer, whole or not at all.
    #[inline]
    pub fn write(&self, format: impl FnOnce(&mut Vec<u8>)) {
        let state = &mut *lock(&self.state);
        if state.paused {
            return;
        }
        state.record.clear();
        if let Target::Stdout { has_heading: false } = state.target {
            state.record.extend_from_slice(b"\nROCprofiler results:\n");
        }
        format(&mut state.record);
        let result = match &mut state.target {
            Target::File(file, _) => file.append(&state.record),
            Target::Stdout { has_heading } => {
                *has_heading = true;
                os::write_stdout(&state.record)
            }
            Target::Nowhere => return,
        };
        match result {
            Ok(()) => state.written += 1,
            Err(error) => state.report_failure(self.place(), &error),
        }
    }

    /// How many records are written, or `None` while a thread is writing. It never blocks.
    pub fn try_written(&self) -> Option<u64> {
        self.state.try_lock().ok().map(|state| state.written)
    }

    /// For a file that belongs to a record.
    pub fn report_failure(&self, error: &io::Error) {
        lock(&self.state).report_failure(self.place(), error);
    }

    /// Nothing more is written until [`Self::resume`], so that the counts stay final.
    pub fn pause(&self) {
        lock(&self.state).paused = true;
    }

    pub fn resume(&self) {
        lock(&self.state).paused = false;
    }

    /// Stores the counts beside the results, and returns them.
    pub fn save_counts(
        &self,
        finished: bool,
        seen_and_filtered: impl FnOnce() -> (u64, u64),
    ) -> Counts {
        let mut state = lock(&self.state);
        let ((seen, filtered), written) = (seen_and_filtered(), state.written);
        let counts = Counts { seen, filtered, written, lost: seen - filtered - written };
        if let Target::File(file, info) = &mut state.target {
            let stored = info.as_mut().map_or(Ok(()), |info| info.update(counts, finished));
            if let Err(error) = stored.and(file.check_written()) {
                state.report_failure(self.place(), &error);
            }
        }
        counts
    }

    fn place(&self) -> &Path {
        self.absolute_folder().unwrap_or("standard output".as_ref())
    }
}

impl State {
    #[cold]
    fn report_failure(&mut self, place: &Path, error: &io::Error) {
        if !std::mem::replace(&mut self.failure_reported, true) {
            console::error(format!(
                "cannot write to '{}': {error}. The program runs on, and the summary will count \
                 the records that are lost",
                place.display()
            ));
        }
    }
}

fn create_results(folder: &Path, layout: Layout) -> io::Result<RecordFile> {
    let numbered =
        || Ok(RecordFile::create_numbered(folder, std::process::id(), file_name::RESULTS)?.0);
    if layout != Layout::Of2018 {
        return numbered();
    }
    match RecordFile::create(folder.join(file_name::RESULTS)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            numbered().inspect(|file: &RecordFile| {
                console::warn(format!("results.txt exists; writing '{}'", file.path().display()));
            })
        }
        result => result,
    }
}

fn run_info(results: &RecordFile, plan: &Plan) -> RunInfo {
    let gpus = plan.gpus.iter().map(|gpu| GpuInfo {
        node_id: gpu.node_id,
        target: gpu.target.clone(),
        name: gpu.name.clone(),
    });
    RunInfo {
        format_version: FORMAT_VERSION,
        finished: false,
        dispatches: Counts::default(),
        results: results.path().file_name().unwrap_or_default().to_string_lossy().into(),
        layout: plan.layout,
        host: identity::host_name(),
        pid: std::process::id(),
        rank: identity::rank(),
        command: identity::command_line(),
        gpus: gpus.collect(),
    }
}
