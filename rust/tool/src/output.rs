//! Where a process's records go, and the count of those that got there.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rocprof_guest::lock;
use rocprof_guest::{identity, os};
use rocprof_records::results::Layout;
use rocprof_records::run_info::{Counts, FORMAT_VERSION, GpuInfo, RunInfo, RunInfoFile};
use rocprof_records::{RecordFile, file_name};

use crate::console;
use crate::plan::Plan;
use crate::setup::LoadError;

/// Records that follow a write within this time are gathered into one, which saves most of their cost.
pub const BATCH_PERIOD: Duration = Duration::from_millis(1);
const MAX_BATCH_BYTES: usize = 64 << 10;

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
    /// The records that wait to be written, and where each of them ends.
    batch: Vec<u8>,
    ends: Vec<usize>,
    last_write: Option<Instant>,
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
            batch: Vec::with_capacity(2 * MAX_BATCH_BYTES),
            // No record is shorter than 32 bytes.
            ends: Vec::with_capacity(MAX_BATCH_BYTES / 32),
            last_write: None,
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

    /// Writes the record that `format` appends to a buffer, whole or not at all.
    #[inline]
    pub fn write(&self, format: impl FnOnce(&mut Vec<u8>)) {
        let mut state = lock(&self.state);
        state.add(format);
        state.flush(self.place());
    }

    /// As [`Self::write`], unless records are coming quickly. True if this one has then begun a
    /// batch, for which the caller must have [`Self::flush`] called.
    #[inline]
    pub fn write_soon(&self, record: &[u8]) -> bool {
        let mut state = lock(&self.state);
        state.add(|out| out.extend_from_slice(record));
        let is_first = state.ends.len() == 1;
        // On standard output, records keep their place among the program's lines.
        let is_due = matches!(state.target, Target::Stdout { .. })
            || state.batch.len() >= MAX_BATCH_BYTES
            || is_first && state.last_write.is_none_or(|time| time.elapsed() >= BATCH_PERIOD);
        if is_due {
            state.flush(self.place());
        }
        is_first && !is_due
    }

    pub fn flush(&self) {
        lock(&self.state).flush(self.place());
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
        let mut state = lock(&self.state);
        state.flush(self.place());
        state.paused = true;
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
        state.flush(self.place());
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
    #[inline]
    fn add(&mut self, format: impl FnOnce(&mut Vec<u8>)) {
        if self.paused {
            return;
        }
        if let Target::Stdout { has_heading: has_heading @ false } = &mut self.target {
            self.batch.extend_from_slice(b"\nROCprofiler results:\n");
            *has_heading = true;
        }
        format(&mut self.batch);
        self.ends.push(self.batch.len());
    }

    #[inline]
    fn flush(&mut self, place: &Path) {
        if self.ends.is_empty() {
            return;
        }
        let mut written = self.ends.len();
        let result = match &mut self.target {
            Target::File(file, _) => file.append(&self.batch).inspect_err(|_| {
                // Keep as many records as still fit.
                let starts = [&0].into_iter().chain(&self.ends);
                let records = starts.zip(&self.ends).map(|(&start, &end)| &self.batch[start..end]);
                written = records.filter(|record| file.append(record).is_ok()).count();
            }),
            Target::Stdout { .. } => os::write_stdout(&self.batch).inspect_err(|_| written = 0),
            Target::Nowhere => {
                written = 0;
                Ok(())
            }
        };
        self.written += written as u64;
        self.batch.clear();
        self.ends.clear();
        self.last_write = Some(Instant::now());
        result.unwrap_or_else(|error| self.report_failure(place, &error));
    }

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
