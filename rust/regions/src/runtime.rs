//! The recording of one process: its threads and tracks, and what those that ended have left.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, RwLock};
use std::{fs, hint};

use rocprof_guest::os::at_exit;
use rocprof_guest::{Latest, lock};
use rocprof_perfetto::live::{Owner, Sequence};
use rocprof_profile::journal::{Record, ThreadStart};
use rocprof_profile::{CallTree, Tree};

use crate::config::Config;
use crate::findings::Findings;
use crate::live_files::LiveFiles;
use crate::metadata::{Metadata, ThreadTimer};
use crate::process::Process;
use crate::recorder::Recorder;
use crate::slot::Slot;
use crate::trace::writer::Writer;
use crate::trace::{Outbox, Timeline};
use crate::{
    Category, Counts, Track, collapse, critical, finish, gpu, mpi, os, preload, process, sampling,
    thread,
};

static RUNTIME: Latest<Runtime> = Latest::new();

pub struct Runtime {
    pub config: &'static Config,
    pub files: LiveFiles,
    pub metadata: Option<Metadata>,
    /// Belongs to the parent of this process.
    pub is_inherited: AtomicBool,
    pub is_finished: AtomicBool,
    /// Regions were still open when it finished.
    pub is_unbalanced: AtomicBool,
    /// Held while the files are completed.
    pub finishing: Mutex<()>,
    pub registry: Mutex<Registry>,
    /// By the track's index.
    tracks: RwLock<BTreeMap<usize, Arc<Slot>>>,
    live_threads: AtomicUsize,
    /// The main thread's innermost node, under which a thread that starts now will hang.
    main_node: AtomicU32,
    pub writer: Writer,
    pub gpu: gpu::Recording,
    /// `None` if there is no critical trace.
    pub critical: Option<Mutex<critical::Records>>,
}

#[derive(Default)]
pub struct Registry {
    /// By number.
    live: BTreeMap<u32, Arc<Slot>>,
    slots_made: u32,
    workers_made: u32,
    has_main: bool,
    pub results: Results,
}

/// What is left of the threads and tracks that have ended.
#[derive(Default)]
pub struct Results {
    /// By category.
    pub counts: Vec<Counts>,
    pub findings: Findings,
    pub trees: Vec<Tree>,
    pub timers: Vec<ThreadTimer>,
}

/// Starts the library, as its first region would: reads the settings and creates the trace.
pub fn init() {
    Runtime::get();
}

impl Runtime {
    /// This process's runtime, if it has started.
    pub fn current() -> Option<&'static Self> {
        RUNTIME.get().filter(|runtime| !runtime.is_inherited.load(Relaxed))
    }

    /// Starts it if need be. `None` if the library is switched off, or was finalised unused.
    pub fn get() -> Option<&'static Self> {
        Self::current().or_else(|| {
            let runtime = process::with(|process| Self::current().or_else(|| Self::start(process)));
            runtime.inspect(|Self { config, .. }| {
                gpu::start(&config.loaded.settings);
                if !mpi::start(&config.loaded.settings) {
                    config.tell(0, "USE_MPIP: no code that is loaded calls a shared MPI library");
                }
            })
        })
    }

    /// Reads the settings once, and starts sampling. It creates no file.
    pub fn configure(process: &mut Process) -> Option<&'static Config> {
        if process.config.is_none() && !process.is_finished {
            let config: &Config =
                Box::leak(Box::new(Config::load(process.flavour, &process.overrides)));
            (process.config, process.is_finished) =
                (Some(config), !config.loaded.settings.enabled.value);
            process
                .categories()
                .for_each(|category| category.force(process.starts_enabled(category)));
            at_exit(finish::at_exit);
            // Makes the linker take them from a static library.
            hint::black_box((&os::STAY_LOADED, &os::LAST_AT_EXIT, &preload::AT_LOAD));
            sampling::start(config);
        }
        process.config.filter(|_| !process.is_finished)
    }

    fn start(process: &mut Process) -> Option<&'static Self> {
        let config = Self::configure(process)?;
        let settings = &config.loaded.settings;
        let has_profiles =
            settings.profile.value || settings.use_sampling.value || settings.critical_trace.value;
        collapse::join_ranks(config);
        let has_files = settings.trace.value || has_profiles && settings.file_output.value;
        let metadata = has_files.then(|| Metadata::create(config)).flatten();
        let fork_ns = process.fork.as_ref().map(|fork| fork.time_ns);
        Some(RUNTIME.set(Self {
            config,
            files: LiveFiles::create(config, metadata.is_some(), fork_ns),
            metadata,
            is_inherited: false.into(),
            is_finished: false.into(),
            is_unbalanced: false.into(),
            finishing: Mutex::default(),
            registry: Mutex::default(),
            tracks: RwLock::default(),
            live_threads: 0.into(),
            main_node: 0.into(),
            writer: Writer::default(),
            gpu: gpu::Recording::default(),
            critical: config.loaded.settings.critical_trace.value.then(Mutex::default),
        }))
    }

    /// Makes the calling thread's slot.
    pub fn add_thread(&'static self) -> Option<Arc<Slot>> {
        let tid = os::thread_id();
        let index = {
            let mut registry = lock(&self.registry);
            let is_main = tid as u32 == std::process::id() && !registry.has_main;
            registry.has_main |= is_main;
            registry.workers_made += u32::from(!is_main);
            if is_main { 0 } else { registry.workers_made }
        };
        let name = name_thread(index);
        let tree = self
            .config
            .profile
            .as_ref()
            .map(|profile| CallTree::new(profile, index, Some(&self.main_node)));
        let timer = ThreadTimer::start(index, tid, name.clone());
        let slot = self.add_slot(Owner::Thread { tid }, &name, tree, Some(timer))?;
        if let Some(records) = &self.critical {
            let batch_size = self.config.loaded.settings.critical_trace_buffer_count.value;
            let log = Box::new(critical::Log::new(records, index, batch_size));
            slot.record(|recorder| recorder.log = Some(log));
        }
        if index == 0
            && let Some(fork) = process::with(|process| process.fork.clone())
        {
            for (category, name) in &fork.open {
                slot.record(|recorder| recorder.inherit(*category, name, fork.time_ns));
            }
        }
        self.live_threads.fetch_add(1, SeqCst);
        if self.files.trace.is_some() || self.files.journal.is_some() {
            self.writer.start(self);
        }
        Some(slot)
    }

    pub fn track_slot(&'static self, track: Track) -> Option<Arc<Slot>> {
        let known = self.tracks.read().ok()?.get(&track.index()).cloned();
        known.or_else(|| {
            thread::shielded(|| {
                let mut tracks = self.tracks.write().ok()?;
                let slot = match tracks.entry(track.index()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(self.add_slot(Owner::Process, track.name(), None, None)?)
                    }
                };
                Some(slot.clone())
            })
        })
    }

    fn add_slot(
        &'static self,
        owner: Owner,
        name: &str,
        tree: Option<CallTree>,
        timer: Option<ThreadTimer>,
    ) -> Option<Arc<Slot>> {
        let mut registry = lock(&self.registry);
        if self.is_finished.load(SeqCst) {
            return None;
        }
        let (number, outbox) = (registry.slots_made, Arc::<Outbox>::default());
        registry.slots_made += 1;
        if let (Some(journal), Some(&ThreadTimer { index, tid, begin_ns, .. })) =
            (self.files.journal, timer.as_ref())
        {
            journal.add(&Record::Thread(ThreadStart { index, tid, sequence: number, begin_ns }));
        }
        let timeline = self.files.events().filter(|_| !self.files.backup_has_ended()).map(|file| {
            Timeline::new(Sequence::new(file.process, number, owner, name), file, outbox.clone())
        });
        let recorder = Recorder::new(self.config, timeline, tree);
        let slot = Arc::new(Slot::new(self, number, recorder, outbox, timer));
        registry.live.insert(number, slot.clone());
        Some(slot)
    }

    /// Keeps what a closed recorder has left.
    pub fn remove_slot(
        &self,
        number: u32,
        recorder: &Recorder,
        tree: Option<Tree>,
        timer: Option<ThreadTimer>,
    ) {
        let is_thread = timer.is_some();
        let mut registry = lock(&self.registry);
        registry.live.remove(&number);
        let Results { counts, findings, trees, timers } = &mut registry.results;
        counts.resize(counts.len().max(recorder.counts().count()), Counts::default());
        counts.iter_mut().zip(recorder.counts()).for_each(|(total, own)| *total += own);
        findings.merge(&recorder.findings);
        trees.extend(tree);
        timers.extend(timer);
        drop(registry);
        if is_thread && self.live_threads.fetch_sub(1, SeqCst) == 1 {
            self.writer.wake_surely();
        }
    }

    pub fn has_threads(&self) -> bool {
        self.live_threads.load(SeqCst) > 0
    }

    pub fn has_several_threads(&self) -> bool {
        self.live_threads.load(Relaxed) > 1
    }

    /// Writes the journal, with what belongs to no thread and the time at which it still ran.
    pub fn save(&self) {
        if let Some(journal) = self.files.journal {
            self.gpu.save(journal);
            journal.add(&Record::Alive(os::now_ns()));
            self.files.flush_journal();
        }
        sampling::print_warnings();
    }

    pub fn list_slots(&self, list: &mut Vec<Arc<Slot>>) {
        list.extend(lock(&self.registry).live.values().cloned());
    }

    pub fn slots(&self) -> Vec<Arc<Slot>> {
        lock(&self.registry).live.values().cloned().collect()
    }

    pub fn counts(&self, category: Category) -> Counts {
        let index = category.index() as usize;
        // Both at once, or a thread that ends in between would count twice.
        let registry = lock(&self.registry);
        let mut total = registry.results.counts.get(index).copied().unwrap_or_default();
        let slots: Vec<_> = registry.live.values().cloned().collect();
        drop(registry);
        for recorder in slots.iter().filter_map(|slot| slot.visit()) {
            total += recorder.counts().nth(index).unwrap_or_default();
        }
        total
    }

    /// Whether a thread has a region of the category open.
    pub fn has_open(&self, category: Category) -> bool {
        let has_open =
            |slot: &Arc<Slot>| slot.visit().is_none_or(|recorder| recorder.has_open(category));
        self.slots().iter().filter(|slot| slot.thread_index().is_some()).any(has_open)
    }
}

/// Names a thread after its index, unless the program has named it. Returns its name.
fn name_thread(index: u32) -> String {
    let name = os::thread_name();
    let program = fs::read("/proc/self/comm").unwrap_or_default();
    // A new thread has the name of the one that started it.
    let is_ours = name.strip_prefix("Thread ").is_some_and(|number| number.parse::<u32>().is_ok());
    if index == 0 || !is_ours && name != String::from_utf8_lossy(&program).trim_end_matches('\n') {
        return name;
    }
    let name = format!("Thread {index}");
    os::set_thread_name(&name);
    name
}
