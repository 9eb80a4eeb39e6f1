//! The region library's output folder.
//!
//! Each process leaves `metadata.json`, and a Perfetto trace or profiles or both. The trace has the
//! single records. Without it, the profiles give totals.

mod find;
mod profile;
mod trace;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rocprof_model::{Builder, ProcessId, Timer};
use rocprof_perfetto::live::read::TraceHeader;

use find::{Metadata, Recording};
pub use trace::read_trace;

/// The processes that have left files in some folders.
#[derive(Default)]
pub struct Recordings(Vec<Recording>);

impl Recordings {
    /// Adds those in a folder and below it, or in a trace's file. Returns whether there were any.
    pub fn add(&mut self, input: &Path) -> bool {
        let found = find::find(input);
        let is_found = !found.is_empty();
        self.0.extend(found);
        is_found
    }

    /// Adds the processes to the model. A file that cannot be read gives a warning.
    pub fn read(&self, builder: &mut Builder) {
        let mut reader = Reader { builder, sources: HashMap::default(), pids: HashMap::default() };
        self.0.iter().for_each(|recording| reader.read(recording));
    }
}

struct Reader<'a> {
    builder: &'a mut Builder,
    /// Each folder is one source.
    sources: HashMap<PathBuf, u32>,
    /// How many processes have had each source and pid.
    pids: HashMap<(u32, u32), u32>,
}

impl Reader<'_> {
    fn read(&mut self, Recording { metadata, trace }: &Recording) {
        let process = metadata.as_ref().map(|metadata| self.add_described_process(metadata));
        // With `TRACE` off, a trace is the short one that recovery leaves. The profile has more.
        let is_traced = metadata.as_ref().is_none_or(|metadata| metadata.is_on("TRACE"));
        if let Some(path) = trace.as_ref().filter(|_| is_traced) {
            let read = self.read_traces(path, process);
            self.note_input(path, read);
        } else if let Some((metadata, process)) = metadata.as_ref().zip(process) {
            self.read_profiles(metadata, process);
        }
    }

    /// `file` is any file of the process.
    fn add_process(&mut self, file: &Path, pid: u32) -> ProcessId {
        let folder = file.parent().unwrap_or(file);
        let new = || self.builder.source(folder.into(), None);
        let source = *self.sources.entry(folder.into()).or_insert_with(new);
        let count = self.pids.entry((source, pid)).or_default();
        *count += 1;
        self.builder.process(source, pid, *count - 1)
    }

    fn add_described_process(&mut self, metadata: &Metadata) -> ProcessId {
        let id = self.add_process(&metadata.path, metadata.info.pid);
        self.builder.input_files.push(metadata.path.clone());
        let process = &mut self.builder.processes[id as usize];
        process.rank = metadata.info.rank;
        process.host = metadata.info.host.clone().filter(|host| !host.is_empty());
        process.command = metadata.info.command.clone();
        let threads = metadata.totals.iter().flat_map(|totals| &totals.threads);
        process.thread_names.extend(threads.map(|thread| (thread.tid, thread.name.clone())));
        id
    }

    /// Reads a file, which has several traces if they were joined with `cat`. `first` is the process
    /// of the first, if it is known.
    fn read_traces(&mut self, path: &Path, mut first: Option<ProcessId>) -> io::Result<()> {
        let mut input = BufReader::with_capacity(1 << 16, File::open(path)?);
        let mut next = TraceHeader::read(&mut input)?;
        while let Some(header) = next {
            let process = first.take().unwrap_or_else(|| {
                let id = self.add_process(path, header.pid as u32);
                self.builder.processes[id as usize].command = vec![header.name.clone()];
                id
            });
            let contents = read_trace(&mut input, &header, self.builder, process)?;
            let open: usize = contents.sequences.values().map(|sequence| sequence.open.len()).sum();
            let (path, length) = (path.display(), contents.length);
            if contents.is_damaged {
                let warning = format!("{path} is damaged at byte {length}; the rest is left out");
                self.builder.warnings.push(warning);
            } else if open > 0 {
                self.builder.warnings.push(format!(
                    "{path} is unfinished, so {open} regions or calls end at its last event"
                ));
            }
            next = contents.next;
        }
        Ok(())
    }

    fn read_profiles(&mut self, metadata: &Metadata, process: ProcessId) {
        let files_before = self.builder.input_files.len();
        if let Some(rows) = self.read_profile(metadata, "wall_clock") {
            profile::add_cpu_totals(&rows, self.builder, process);
        }
        if let Some(rows) = self.read_profile(metadata, "roctracer") {
            profile::add_gpu_totals(&rows, self.builder, process);
        }
        if let Some(rows) = self.read_profile(metadata, "sampling_wall_clock") {
            let threads = metadata.totals.iter().flat_map(|totals| &totals.threads);
            let mut ids: HashMap<_, _> = threads.map(|thread| (thread.index, thread.tid)).collect();
            ids.insert(0, metadata.info.pid);
            // Only threads that marked regions are listed. The index stands for the id of another.
            let thread_id = |index| ids.get(&index).copied().unwrap_or(index);
            profile::add_samples(&rows, Timer::Real, thread_id, self.builder, process);
        }
        if self.builder.input_files.len() == files_before {
            let (process, path) = (self.builder.process_label(process), metadata.path.display());
            self.builder.warnings.push(format!(
                "{process} has no records: there is no trace and no JSON profile beside {path}"
            ));
        }
    }

    /// Returns `None` if the process has no such profile, or after a warning.
    fn read_profile(&mut self, metadata: &Metadata, name: &str) -> Option<Vec<profile::Row>> {
        let path = Some(metadata.profile(name)).filter(|path| path.exists())?;
        let rows = profile::read_rows(&path, self.builder);
        self.note_input(&path, rows)
    }

    fn note_input<T>(&mut self, path: &Path, result: io::Result<T>) -> Option<T> {
        self.builder.input_files.push(path.into());
        let warn = |error: &io::Error| {
            self.builder.warnings.push(format!("cannot read {}: {error}", path.display()));
        };
        result.inspect_err(warn).ok()
    }
}
