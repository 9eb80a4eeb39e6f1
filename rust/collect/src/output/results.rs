//! A process's dispatch records, and the `run.json` that counts them.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{mem, process};

use log::{error, warn};
use rocprof_guest::{identity, lock};
use rocprof_records::details::Detail;
use rocprof_records::results::Layout;
use rocprof_records::run_info::{Counts, FORMAT_VERSION, GpuInfo, RunInfo, RunInfoFile};
use rocprof_records::{RecordFile, file_name, periods};

use super::batch::{Batch, PartialWrite};
use super::details::DetailsFile;
use crate::error::LoadError;
use crate::options::Options;

/// Records that follow a write within this time are batched, which saves most of their cost.
pub const BATCH_PERIOD: Duration = Duration::from_millis(1);
const MAX_BATCH_BYTES: usize = 64 << 10;

pub struct ResultsOutput {
    /// This is absolute, because the program may change its working folder.
    folder: Option<PathBuf>,
    state: Mutex<State>,
    details: Mutex<DetailsFile>,
}

struct State {
    target: Target,
    batch: Batch,
    last_write: Option<Instant>,
    written: u64,
    is_paused: bool,
    has_reported_error: bool,
}

enum Target {
    File(RecordFile, Option<Box<RunInfoFile>>),
    Stdout {
        has_heading: bool,
    },
    /// The run has no records, or the disk had no room even for an empty file.
    Nowhere,
}

impl ResultsOutput {
    pub fn open(options: &Options) -> Result<Self, LoadError> {
        let mut state = State {
            target: Target::Stdout { has_heading: false },
            batch: Batch::with_capacity(2 * MAX_BATCH_BYTES),
            last_write: None,
            written: 0,
            is_paused: false,
            has_reported_error: false,
        };
        let absolute = |folder: &PathBuf| std::path::absolute(folder).unwrap_or(folder.clone());
        let folder = options.folder.as_ref().map(absolute);
        if !options.has_records {
            state.target = Target::Nowhere;
        } else if let Some(folder) = &folder {
            let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
            state.target = match create_results(folder, options.layout) {
                Ok(file) => {
                    let info = RunInfoFile::create(folder, run_info(&file, options));
                    let info = info.inspect_err(|error| state.report_error(folder, error));
                    Target::File(file, info.ok().map(Box::new))
                }
                Err(error) if is_full(error.kind()) => {
                    state.report_error(folder, &error);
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
        let details = match &state.target {
            Target::File(file, _) => {
                file_name::beside(file.path(), file_name::KERNEL_DETAILS).map(DetailsFile::at)
            }
            _ => None,
        };
        Ok(Self {
            folder,
            state: Mutex::new(state),
            details: Mutex::new(details.unwrap_or_default()),
        })
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Writes a line beside the records. On standard output there is no place for it.
    pub fn write_detail(&self, detail: &Detail) {
        lock(&self.details).write(detail);
    }

    /// Where the periods of collection belong; `None` unless the results file has a number.
    pub fn periods_path(&self) -> Option<PathBuf> {
        let Target::File(file, _) = &lock(&self.state).target else { return None };
        file_name::beside(file.path(), periods::OF_DISPATCHES)
    }

    /// Writes the record that `format` appends to a buffer, whole or not at all.
    #[inline]
    pub fn write(&self, format: impl FnOnce(&mut Vec<u8>)) {
        let mut state = lock(&self.state);
        state.push(format);
        state.flush(self.name());
    }

    /// Like [`Self::write`], but batches records that come close together. Returns true if this one
    /// has begun a batch, which the caller must see flushed.
    #[inline]
    pub fn write_batched(&self, record: &[u8]) -> bool {
        let mut state = lock(&self.state);
        state.push(|out| out.extend_from_slice(record));
        let is_first = state.batch.records() == 1;
        // On standard output, records must keep their order with the program's lines.
        let is_due = matches!(state.target, Target::Stdout { .. })
            || state.batch.bytes() >= MAX_BATCH_BYTES
            || is_first && state.last_write.is_none_or(|time| time.elapsed() >= BATCH_PERIOD);
        if is_due {
            state.flush(self.name());
        }
        is_first && !is_due
    }

    pub fn flush(&self) {
        lock(&self.state).flush(self.name());
    }

    /// How many records are written, or `None` while a thread is writing. It never blocks.
    pub fn try_written(&self) -> Option<u64> {
        self.state.try_lock().ok().map(|state| state.written)
    }

    pub fn report_error(&self, error: &io::Error) {
        lock(&self.state).report_error(self.name(), error);
    }

    /// Drops further records until [`Self::resume`], so that the stored counts stay right.
    pub fn pause(&self) {
        let mut state = lock(&self.state);
        state.flush(self.name());
        state.is_paused = true;
    }

    pub fn resume(&self) {
        lock(&self.state).is_paused = false;
    }

    /// Stores the counts beside the results, and returns them. `seen_and_filtered` is called under
    /// the output's lock, so that no record can be written that it has not counted.
    pub fn save_counts(
        &self,
        finished: bool,
        seen_and_filtered: impl FnOnce() -> (u64, u64),
    ) -> Counts {
        let mut state = lock(&self.state);
        state.flush(self.name());
        let ((seen, filtered), written) = (seen_and_filtered(), state.written);
        let counts = Counts { seen, filtered, written, lost: seen - filtered - written };
        if let Target::File(file, info) = &mut state.target {
            let stored = info.as_mut().map_or(Ok(()), |info| info.update(counts, finished));
            if let Err(error) = stored.and(file.check_written()) {
                state.report_error(self.name(), &error);
            }
        }
        counts
    }

    /// The output's name in a message.
    fn name(&self) -> &Path {
        self.folder().unwrap_or("standard output".as_ref())
    }
}

impl State {
    #[inline]
    fn push(&mut self, format: impl FnOnce(&mut Vec<u8>)) {
        if self.is_paused {
            return;
        }
        if let Target::Stdout { has_heading: has_heading @ false } = &mut self.target {
            self.batch.push_heading(|out| out.extend_from_slice(b"\nROCprofiler results:\n"));
            *has_heading = true;
        }
        self.batch.push(format);
    }

    #[inline]
    fn flush(&mut self, name: &Path) {
        if self.batch.records() == 0 {
            return;
        }
        let result = match &mut self.target {
            Target::File(file, _) => self.batch.append_to(file),
            Target::Stdout { .. } => self.batch.print(),
            Target::Nowhere => Err(io::Error::from(ErrorKind::StorageFull).into()),
        };
        match result {
            Ok(()) => self.written += self.batch.records(),
            Err(PartialWrite { written, error }) => {
                self.written += written;
                self.report_error(name, &error);
            }
        }
        self.batch.clear();
        self.last_write = Some(Instant::now());
    }

    #[cold]
    fn report_error(&mut self, name: &Path, error: &io::Error) {
        if !mem::replace(&mut self.has_reported_error, true) {
            error!(
                "cannot write to '{}': {error}. The program runs on, and the summary will count \
                 the records that are lost",
                name.display()
            );
        }
    }
}

fn create_results(folder: &Path, layout: Layout) -> io::Result<RecordFile> {
    let numbered = || Ok(RecordFile::create_numbered(folder, process::id(), file_name::RESULTS)?.0);
    if layout != Layout::Of2018 {
        return numbered();
    }
    match RecordFile::create(folder.join(file_name::RESULTS)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            numbered().inspect(|file: &RecordFile| {
                warn!("results.txt exists; writing '{}'", file.path().display());
            })
        }
        result => result,
    }
}

fn run_info(results: &RecordFile, options: &Options) -> RunInfo {
    let gpus = options.gpus.iter().map(|gpu| GpuInfo {
        node_id: gpu.node_id,
        target: gpu.target.clone(),
        name: gpu.name.clone(),
        cus: Some(gpu.cus).filter(|&cus| cus > 0),
        clock_mhz: Some(gpu.clock_mhz).filter(|&clock| clock > 0),
    });
    RunInfo {
        format_version: FORMAT_VERSION,
        finished: false,
        dispatches: Counts::default(),
        results: results.path().file_name().unwrap_or_default().to_string_lossy().into(),
        layout: options.layout,
        host: identity::host_name(),
        pid: process::id(),
        rank: identity::rank(),
        command: identity::command_line(),
        gpus: gpus.collect(),
        counter_sets: options.counter_sets.clone(),
    }
}
