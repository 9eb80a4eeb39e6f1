//! The recovery of one process, step by step.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use rocprof_perfetto::live::Process;
use rocprof_perfetto::live::read::{Contents, ReadEvent, TraceHeader};
use rocprof_sampling::{Recording, SavedSamples};
use rocprof_settings::regions::RegionSettings;

use super::find::is_incomplete;
use super::replay::Replay;
use super::results::Results;
use super::trace::Additions;
use super::{Recovered, Unfinished};
use crate::journal::{
    self, COPY_EXTENSION, CRITICAL_EXTENSION, INCOMPLETE_EXTENSION, MAX_BACKUP_TRACE_BYTES,
    NOTE_EXTENSION, Regions, State,
};
use crate::profiler::SavedTree;
use crate::{ProfileOptions, Table, gpu_table, region_tables, samples};

/// The trace that a process has left.
struct Trace {
    path: PathBuf,
    process: Process,
    contents: Contents,
    /// `TRACE` was off, so this trace has a size limit and is named after the journal.
    is_backup: bool,
}

impl Trace {
    /// Copies the packets that were read.
    fn copy_to(&self, path: &Path) -> io::Result<()> {
        let mut packets = File::open(&self.path)?.take(self.contents.length);
        io::copy(&mut packets, &mut File::create(path)?).map(drop)
    }

    fn has_reached_limit(&self) -> bool {
        self.is_backup && self.contents.length >= MAX_BACKUP_TRACE_BYTES
    }
}

/// What a journal holds, as far as it can be read.
fn read<S: State>(path: Option<&Path>, outcome: &mut Recovered) -> S {
    let mut state = S::default();
    let mut read = |path| {
        let mut input = BufReader::new(File::open(path)?);
        let Some((_, offset)) = journal::read_header(&mut input)? else { return Ok(()) };
        journal::read_records(&mut input, offset, &mut state)
    };
    if let Some(path) = path
        && let Err(error) = read(path)
    {
        let path = path.display();
        outcome.errors.push(format!("{path}: {error}; the results lack what came after"));
    }
    if let Some(path) = path.filter(|path| is_incomplete(path)) {
        outcome.warnings.push(format!(
            "a write to {} failed, so the results lack its {} from then on",
            path.display(),
            S::EXTENSION
        ));
    }
    state
}

impl Unfinished {
    /// Writes the results, and removes the journals unless there was an error or the process may
    /// still run.
    pub fn recover(&self) -> Recovered {
        let settings = RegionSettings::of_json(&self.header.settings);
        let mut outcome = Recovered::default();
        let mut regions: Regions = read(self.regions.as_deref(), &mut outcome);
        let mut recording = read::<SavedSamples>(self.samples.as_deref(), &mut outcome).name();
        let options = ProfileOptions::of(&settings);
        if regions.trees.values().any(|tree| !tree.has_columns(options.components.len())) {
            outcome.errors.push(format!("the settings of {} do not fit its profile", self.name()));
            return outcome;
        }
        let mut replay = (!settings.profile.value)
            .then(|| Replay::new(&settings, &regions.threads, self.header.fork_ns));
        let trace = self.read_trace(replay.as_mut(), &mut outcome);
        let is_incomplete = self.regions.as_deref().is_some_and(is_incomplete);
        let ends = EndTimes::new(&regions, is_incomplete, &options, trace.as_ref(), &recording);
        if regions.trace_end_ns.is_some() {
            let seconds = ends.process_ns.saturating_sub(ends.trace_ns) as f64 / 1e9;
            let lack = if replay.is_some() { "it and wall_clock lack" } else { "it lacks" };
            outcome.warnings.push(format!(
                "a write to the trace failed, so {lack} the events of the last {seconds:.2} s; \
                 the regions that were open then end there"
            ));
        }
        outcome.open_regions = open_regions(&regions, trace.as_ref().filter(|_| replay.is_some()));

        let mut results = Results::new(self, &settings, outcome);
        let known = regions.threads.iter().map(|thread| (thread.tid, thread.index));
        let indices = samples::thread_indices(&recording, self.header.process.pid, known);
        let has_tracks = samples::has_tracks(&settings) && !recording.threads.is_empty();
        let pid = self.header.process.pid;
        let additions = Additions {
            process: Process { pid: pid as i32, salt: RandomState::new().hash_one(pid) },
            program: &self.header.program,
            end_ns: ends.trace_ns,
            ranges: &regions.ranges,
            samples: has_tracks.then_some((&recording, &*indices)),
            annotates: settings.perfetto_annotations.value,
        };
        self.complete_trace(trace.as_ref(), additions, &mut results);
        if self.regions.is_none() && !recording.threads.is_empty() {
            results.add_metadata();
        }

        let mut sink = |metric: &_, table: &Table| results.add(metric, table);
        let finish = |trees: &mut BTreeMap<_, SavedTree>| {
            let trees = std::mem::take(trees).into_values();
            Vec::from_iter(trees.map(|tree| tree.finish(&options.components, ends.profile_ns)))
        };
        match replay.zip(trace.as_ref()) {
            Some((replay, trace)) => {
                let options = replay.options.clone();
                let trees = replay.finish(&trace.contents, ends.trace_ns);
                region_tables(&settings, &options, &trees, &mut sink);
            }
            None => region_tables(&settings, &options, &finish(&mut regions.trees), &mut sink),
        }
        gpu_table(&settings, finish(&mut regions.gpu_trees), &mut sink);
        samples::tables(&settings, &mut recording, &indices, &mut sink);

        let warnings = &mut results.outcome.warnings;
        warnings.extend(recording.notes.iter().map(|note| format!("sampling: {note}")));
        warnings.extend(regions.gpu_unreported_since_ns.map(|since_ns| {
            let seconds = ends.process_ns.saturating_sub(since_ns) as f64 / 1e9;
            format!(
                "the GPU work of the last {seconds:.2} s may be missing: HIP reports it only when \
                 the program waits for it"
            )
        }));
        if settings.critical_trace.value {
            warnings.push("there is no critical trace, since only a normal exit writes one".into());
        }
        if recording.lacks_names && self.may_run() {
            warnings.push("run `report` again on a machine that has the sampled files".into());
        }
        if results.outcome.errors.is_empty() && !self.may_run() {
            self.remove_journals(trace.filter(|trace| trace.is_backup), &mut results);
        }
        // A rank may leave its group only once, so it does so only after its journals are removed.
        if results.outcome.errors.is_empty()
            && let Err(error) = results.leave_group()
        {
            results.outcome.errors.push(format!("cannot merge it with the other ranks: {error}"));
        }
        results.outcome
    }

    fn read_trace(
        &self,
        mut replay: Option<&mut Replay>,
        outcome: &mut Recovered,
    ) -> Option<Trace> {
        let (id, journal) = self.header.trace.as_ref().zip(self.regions.as_ref())?;
        let path = match &id.path {
            Some(path) => self.folder.join(path),
            None => journal.with_added_extension(journal::TRACE_EXTENSION),
        };
        let process = Process { pid: self.header.process.pid as i32, salt: id.salt };
        let read = File::open(&path).and_then(|file| {
            let mut input = BufReader::new(file);
            let header = TraceHeader::read(&mut input)?.filter(|header| header.is_of(process));
            let visit = |event: ReadEvent| {
                if let Some(replay) = &mut replay {
                    replay.add(event.number, &event.sequence.names, event.step);
                }
            };
            header.map(|header| Contents::read(&mut input, &header, visit)).transpose()
        });
        let name = path.display();
        match read {
            Ok(Some(contents)) => {
                return Some(Trace { path, process, contents, is_backup: id.path.is_none() });
            }
            Ok(None) => outcome.warnings.push(format!("{name} is no longer its trace")),
            Err(error) => outcome.errors.push(format!("cannot read {name}: {error}")),
        }
        None
    }

    fn complete_trace(
        &self,
        trace: Option<&Trace>,
        mut additions: Additions,
        results: &mut Results,
    ) {
        let copy = results.trace_copy_path();
        let Some(trace @ Trace { path, contents, .. }) = trace else {
            if additions.samples.is_some() {
                let path = if self.may_run() { copy } else { results.new_trace_path() };
                let result = additions.write(&path, &Contents::default());
                results.outcome.note_written(path, result);
            }
            return;
        };
        // Completing a trace in place would cut off another that was appended to it.
        if contents.is_damaged || contents.next.is_some() {
            let (path, offset) = (path.display(), contents.length);
            let error = format!("{path} is damaged at byte {offset}, and is left as it is");
            return results.outcome.errors.push(error);
        }
        additions.process = trace.process;
        if trace.has_reached_limit() {
            let latest = contents.sequences.values().map(|sequence| sequence.latest_ns);
            additions.end_ns = additions.end_ns.min(latest.max().unwrap_or(0));
            results.outcome.warnings.push(format!(
                "with TRACE off, the trace has only the first {} MiB of events; the profile has all",
                MAX_BACKUP_TRACE_BYTES >> 20
            ));
        }
        if self.may_run() {
            let result = trace.copy_to(&copy).and_then(|()| additions.write(&copy, contents));
            return results.outcome.note_written(copy, result);
        }
        // A copy from the time when the process still ran would be read in place of this trace.
        let _ = fs::remove_file(&copy);
        match additions.write(path, contents) {
            // A backup trace is reported later, under its final name.
            Ok(()) if trace.is_backup => {}
            result => results.outcome.note_written(path.clone(), result),
        }
    }

    fn remove_journals(&self, backup: Option<Trace>, results: &mut Results) {
        if let Some(backup) = backup {
            let path = results.new_trace_path();
            let renamed = fs::rename(backup.path, &path);
            results.outcome.note_written(path, renamed);
        }
        for path in self.journals() {
            if let Err(error) = fs::remove_file(path) {
                let error = format!("cannot remove {}: {error}", path.display());
                return results.outcome.errors.push(error);
            }
            for extension in
                [NOTE_EXTENSION, COPY_EXTENSION, CRITICAL_EXTENSION, INCOMPLETE_EXTENSION]
            {
                let _ = fs::remove_file(path.with_added_extension(extension));
            }
        }
    }
}

/// When the open regions end. A file that could not be written ends before the process does.
struct EndTimes {
    /// The last time at which the process is known to have run.
    process_ns: u64,
    profile_ns: u64,
    trace_ns: u64,
}

impl EndTimes {
    /// `is_incomplete` says that the journal of the `regions` lacks its last records.
    fn new(
        regions: &Regions,
        is_incomplete: bool,
        options: &ProfileOptions,
        trace: Option<&Trace>,
        samples: &Recording,
    ) -> Self {
        let of_trees =
            regions.trees.values().filter_map(|tree| tree.latest_ns(&options.components));
        let of_samples =
            samples.threads.iter().filter_map(|thread| Some(thread.timeline.last()?.time_ns));
        // Times without a stamp may be the program's own, on any clock.
        let of_trace = regions.threads.iter().filter_map(|thread| {
            Some(trace?.contents.sequences.get(&thread.sequence)?.latest_stamp_ns)
        });
        let journal_ns = of_trees.fold(regions.alive_ns, u64::max);
        let events_ns = of_trace.fold(journal_ns, u64::max);
        let process_ns = of_samples.fold(events_ns, u64::max);
        // An incomplete journal may also lack the record of the trace's failure.
        let (profile_ns, trace_ns) =
            if is_incomplete { (journal_ns, events_ns) } else { (process_ns, process_ns) };
        Self { process_ns, profile_ns, trace_ns: regions.trace_end_ns.unwrap_or(trace_ns) }
    }
}

/// The names of the open regions. They come from the `trace` if there is no profile.
fn open_regions(regions: &Regions, trace: Option<&Trace>) -> Vec<String> {
    let sequences = trace.iter().flat_map(|trace| trace.contents.sequences.values());
    let of_trace = sequences
        .flat_map(|sequence| sequence.open.iter().map(|open| &*sequence.names[open.name as usize]));
    let of_trees = regions.trees.values().flat_map(|tree| tree.open_regions());
    let ranges = regions.ranges.values().map(|(name, _)| &**name);
    of_trace.chain(of_trees).chain(ranges).map(String::from).collect()
}
