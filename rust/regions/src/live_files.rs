//! The files that a process writes while it runs: the trace and the journal.

use std::hash::{BuildHasher, RandomState};

use rocprof_guest::identity;
use rocprof_perfetto::live::Process;
use rocprof_profile::journal::{ProcessId, Record, Regions, TRACE_EXTENSION, TraceId};
use rocprof_settings::regions::Backend;

use crate::config::Config;
use crate::journal::{self, Journal, descendants};
use crate::os::output_file::{OutputFile, Padding, report_write_error};
use crate::trace::{Relay, TraceFile};

pub struct LiveFiles {
    /// The trace that the settings ask for.
    pub trace: Option<TraceFile>,
    /// With `TRACE` off, this has the first events of the run. It is kept only if the process is
    /// killed.
    backup_trace: Option<TraceFile>,
    pub journal: Option<&'static Journal<Regions>>,
    /// Each push and pop is saved before it returns.
    pub saves_each_call: bool,
}

impl LiveFiles {
    /// `has_folder` is true if there are results to write, and their folder is writable.
    pub fn create(config: &Config, has_folder: bool, fork_ns: Option<u64>) -> Self {
        let (settings, pid) = (&config.loaded.settings, std::process::id());
        // The pid is mixed in, because a forked child inherits the random generator's state.
        let process = Process { pid: pid as i32, salt: RandomState::new().hash_one(pid) };
        let saves_each_call = descendants::is_descendant() || ProcessId::current_is_forked();
        let start = |mut file: Option<OutputFile>, relay| {
            if let Some(file) = file.as_mut().filter(|_| saves_each_call) {
                file.append_through_memory(Padding::Packet);
            }
            let name = identity::command_line().into_iter().next().unwrap_or_default();
            TraceFile::new(file, relay, process, &name, config.buffer_bytes)
        };

        let (file, relay) = if settings.trace.value { open_trace(config) } else { (None, None) };
        let folder = config.output_folder();
        let has_backup = !settings.trace.value && settings.profile.value;
        let path = file.as_ref().map(OutputFile::path).filter(|path| path.is_file());
        let path =
            path.map(|path| path.strip_prefix(&folder).unwrap_or(path).to_string_lossy().into());
        let trace_id =
            (path.is_some() || has_backup).then_some(TraceId { path, salt: process.salt });
        let create = || {
            let header = journal::header(config, trace_id, fork_ns);
            Journal::create(&folder, &header, saves_each_call)
        };
        let journal = has_folder.then(create).inspect(|journal| journal.print_warnings());
        let backup_trace = journal.filter(|_| has_backup).and_then(|journal| {
            let file = OutputFile::create(&journal.beside(TRACE_EXTENSION)?).ok()?;
            Some(start(Some(file), None).into_backup())
        });
        let trace = (file.is_some() || relay.is_some()).then(|| start(file, relay));
        Self { trace, backup_trace, journal, saves_each_call }
    }

    /// Where the threads' events go.
    pub fn events(&self) -> Option<&TraceFile> {
        self.trace.as_ref().or(self.backup_trace.as_ref())
    }

    /// Whether the backup trace has reached its size limit.
    pub fn is_backup_full(&self) -> bool {
        self.backup_trace.as_ref().is_some_and(TraceFile::is_full)
    }

    pub fn flush_journal(&self) {
        let Some(journal) = self.journal else { return };
        if let Some(end_ns) = self.events().and_then(TraceFile::take_failure) {
            journal.add(&Record::TraceFailed(end_ns));
        }
        journal.flush();
        journal.print_warnings();
    }
}

fn open_trace(config: &Config) -> (Option<OutputFile>, Option<Relay>) {
    let path = config.after_exec(config.loaded.trace_path());
    let relay = Relay::start(config);
    let has_file = relay.is_none() || config.loaded.settings.backend.value == Backend::All;
    let create =
        || OutputFile::create(&path).inspect_err(|error| report_write_error(&path, error)).ok();
    (has_file.then(create).flatten(), relay)
}
