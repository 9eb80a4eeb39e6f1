//! The region library's output folder.
//!
//! A process leaves `metadata.json`, and a Perfetto trace or profiles or both. The trace has the
//! single records. Without it, the profiles give totals.

mod find;
mod join;
mod metadata;
mod profile;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rocprof_model::{Builder, ProcessId, Timer};
use rocprof_parallel::Progress;
use rocprof_perfetto::live::read::TraceHeader;
use rocprof_region_trace::read_trace;

pub(crate) use find::Found;
use find::{FileNames, Recording};
pub use join::CPU_FOLDER;
use join::Processes;
pub(crate) use join::owners;
use metadata::Metadata;
use profile::Row;

/// Adds each recording to a process: rocprof's, if both are of one pass of a run, or else a new one.
/// A file that cannot be read gives a warning.
pub(crate) fn read(mut recordings: Vec<Recording>, builder: &mut Builder, progress: &dyn Progress) {
    drop_repeats(&mut recordings);
    recordings.sort_by(|a, b| (a.folder(), &a.names).cmp(&(b.folder(), &b.names)));
    let (mut joined, mut apart): (Vec<_>, Vec<_>) =
        recordings.into_iter().partition(|it| it.pass().is_some());
    if let Some(first) = apart.first().filter(|_| !builder.sources.is_empty()) {
        builder.warnings.push(format!(
            "{}: the region library's files are not read together with rocprof's; \
             name only their folder, or their trace, to read them",
            first.folder().display()
        ));
        apart.clear();
    }
    builder.warnings.extend(mixed_runs(&apart));
    // The programs before and after an `exec` are one process, whose samples must come in order.
    joined.sort_by_key(|it| it.metadata.info.loaded_ns);

    let cut_short = joined.iter().filter(|it| !it.metadata.info.is_saved);
    let mut unfinished = cut_short.chain(&apart).filter(|it| it.metadata.is_unfinished());
    if let Some(first) = unfinished.next() {
        builder.warnings.push(format!(
            "{}: pid {} did not exit ({} in all), so its results end where they were last saved",
            first.folder().display(),
            first.metadata.info.pid,
            unfinished.count() + 1
        ));
    }

    let size =
        |it: &Recording| it.trace.iter().flat_map(|path| path.metadata()).map(|it| it.len()).sum();
    progress.begin("reading", joined.iter().chain(&apart).map(size).sum());
    let of_rocprof = Processes::of(builder);
    let mut reader =
        Reader { builder, of_rocprof, sources: HashMap::default(), pids: HashMap::default() };
    for recording in joined.iter().chain(&apart) {
        reader.read(recording);
        progress.advance(size(recording));
    }
}

/// One argument may lie inside another. The recording that has more files is kept.
fn drop_repeats(recordings: &mut Vec<Recording>) {
    recordings.sort_by_key(|it| {
        (it.trace.is_none(), it.names.is_none(), it.metadata.info.command.is_empty())
    });
    let mut seen = HashSet::default();
    recordings.retain(|Recording { names, trace, .. }| {
        let trace = trace.iter().flat_map(|path| path.canonicalize());
        let files: Vec<_> = trace.chain(names.iter().map(FileNames::key)).collect();
        let is_new = files.iter().all(|file| !seen.contains(file));
        seen.extend(files);
        is_new
    });
}

impl Found {
    /// Leaves the recordings of one task's ranks. Processes without a rank stay together.
    pub fn keep_share(&mut self, task: u32, tasks: u32) {
        drop_repeats(&mut self.recordings);
        let rank = |recording: &Recording| recording.metadata.info.rank;
        let own = crate::share::share_of(self.recordings.iter().map(rank), task, tasks);
        self.recordings.retain(|recording| own.contains(&rank(recording)));
    }
}

/// By default each run gets a folder named after its time, so the folder above holds several runs.
/// Ranks may have separate folders too, but then no rank occurs twice.
fn mixed_runs(recordings: &[Recording]) -> Option<String> {
    let mut first_with_rank = HashMap::default();
    recordings.iter().filter(|it| !it.metadata.info.command.is_empty()).find_map(|recording| {
        let folder = recording.folder();
        let first = *first_with_rank.entry(recording.metadata.info.rank).or_insert(folder);
        (first != folder).then(|| crate::error::mixed_runs_warning(first, folder))
    })
}

struct Reader<'a> {
    builder: &'a mut Builder,
    of_rocprof: Processes,
    /// Each folder is one source.
    sources: HashMap<PathBuf, u32>,
    /// How many processes have had each source and pid.
    pids: HashMap<(u32, u32), u32>,
}

impl Reader<'_> {
    fn read(&mut self, recording: &Recording) {
        let Recording { metadata, trace, .. } = recording;
        let (process, offset_ns) = match recording.pass() {
            Some(pass) => (self.join_process(&pass, metadata), metadata.info.boot_offset_ns),
            None => (self.add_process(recording.folder(), metadata), 0),
        };
        let files_before = self.builder.input_files.len();
        // With `TRACE` off, a trace is the short one that recovery leaves. The profiles have more.
        if let Some(path) = trace.as_ref().filter(|_| metadata.setting("TRACE") != false) {
            let read = self.read_traces(path, metadata.pushes(), process, offset_ns);
            self.note_input(path, read);
        } else {
            if let Some(rows) = self.read_profile(recording, profile::REGIONS) {
                profile::add_cpu_totals(&rows, self.builder, process);
            }
            if let Some(rows) = self.read_profile(recording, profile::GPU) {
                profile::add_gpu_totals(&rows, metadata, self.builder, process);
            }
            self.read_samples(recording, Timer::Real, process);
        }
        // The trace does not say which samples found their thread running.
        self.read_samples(recording, Timer::Cpu, process);
        if self.builder.input_files.len() == files_before {
            let (label, folder) =
                (self.builder.process_label(process), recording.folder().display());
            let warning = format!("{label}: found no trace and no JSON profile in {folder}");
            self.builder.warnings.push(warning);
        }
    }

    fn read_samples(&mut self, recording: &Recording, timer: Timer, process: ProcessId) {
        let name = if timer == Timer::Cpu { profile::CPU_SAMPLES } else { profile::REAL_SAMPLES };
        let Some(rows) = self.read_profile(recording, name) else { return };
        if recording.metadata.setting("FLAT_PROFILE") != true {
            profile::add_samples(&rows, timer, &recording.metadata, self.builder, process);
        } else if timer == Timer::Real {
            let label = self.builder.process_label(process);
            let problem = "its samples are left out, because a flat profile has no stacks";
            self.builder.warnings.push(format!("{label}: {problem}"));
        }
    }

    /// Finds the process among rocprof's, or adds one that used no GPU.
    fn join_process(&mut self, pass: &Path, metadata: &Metadata) -> ProcessId {
        let (info, builder) = (&metadata.info, &mut *self.builder);
        let source = self.of_rocprof.source(pass, || builder.source(pass.into(), None));
        let id = self.of_rocprof.find(builder, source, info).unwrap_or_else(|| {
            let (known, count) = (builder.processes.len(), self.of_rocprof.count(source, info.pid));
            let mut ids = (count..).map(|collisions| builder.process(source, info.pid, collisions));
            let id = ids.find(|&id| id as usize == known).expect("the numbers never run out");
            self.of_rocprof.add(builder, id);
            id
        });
        let process = &mut builder.processes[id as usize];
        process.rank = process.rank.or(info.rank);
        process.host = process.host.take().or(info.host.clone());
        if process.command.is_empty() {
            process.command = info.command.clone();
        }
        process.thread_names.extend(metadata.threads().map(|it| (it.tid, it.name.clone())));
        id
    }

    fn add_process(&mut self, folder: &Path, metadata: &Metadata) -> ProcessId {
        let (info, new) = (&metadata.info, || self.builder.source(folder.into(), None));
        let source = *self.sources.entry(folder.into()).or_insert_with(new);
        let count = self.pids.entry((source, info.pid)).or_default();
        let id = self.builder.process(source, info.pid, *count);
        *count += 1;
        let process = &mut self.builder.processes[id as usize];
        process.rank = info.rank;
        process.host = info.host.clone().filter(|host| !host.is_empty());
        process.command = info.command.clone();
        process.thread_names.extend(metadata.threads().map(|it| (it.tid, it.name.clone())));
        id
    }

    /// Reads a file, which has several traces if they were joined with `cat`. The first is that of
    /// `process`, whose metadata says that it began `pushes` slices. `offset_ns` is added to the times.
    fn read_traces(
        &mut self,
        path: &Path,
        mut pushes: u64,
        mut process: ProcessId,
        offset_ns: i64,
    ) -> io::Result<()> {
        let mut input = BufReader::with_capacity(1 << 16, File::open(path)?);
        let (mut next, mut length) = (TraceHeader::read(&mut input)?, 0);
        while let Some(header) = next {
            let command = &mut self.builder.processes[process as usize].command;
            command.extend(command.is_empty().then(|| header.name.clone()));
            let records_before =
                self.builder.record_count() - u64::from(self.builder.samples.len());
            let contents = read_trace(&mut input, &header, self.builder, process, offset_ns)?;
            let open: usize = contents.sequences.values().map(|sequence| sequence.open.len()).sum();
            length += contents.length;
            let records = self.builder.record_count()
                - u64::from(self.builder.samples.len())
                - records_before;
            let (name, pushes) = (path.display(), std::mem::take(&mut pushes));
            if contents.is_damaged {
                let warning = format!("{name} is damaged at byte {length}; the rest is left out");
                self.builder.warnings.push(warning);
            } else if contents.is_cut {
                self.builder.warnings.push(format!("{name} is cut off after byte {length}"));
            } else if records < pushes {
                let warning =
                    format!("{name} has only {records} of the {pushes} records that were made");
                self.builder.warnings.push(warning);
            } else if open > 0 {
                let warning =
                    format!("{name} is unfinished, so {open} slices end at its last event");
                self.builder.warnings.push(warning);
            }
            next = contents.next;
            if let Some((header, folder)) = next.as_ref().zip(path.parent()) {
                process = self.add_process(folder, &Metadata::of_pid(header.pid as u32));
            }
        }
        Ok(())
    }

    /// Returns `None` if the process has no such profile, or after a warning.
    fn read_profile(&mut self, recording: &Recording, name: &str) -> Option<Vec<Row>> {
        let path = Some(recording.names.as_ref()?.json(name)).filter(|path| path.is_file())?;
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
