//! The recording of one process: its files, its threads and tracks, and the results of those that
//! have ended.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, RwLock};
use std::{fs, mem};

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::os::{now_ns, thread_id};
use rocprof_guest::{PerProcess, error, lock};
use rocprof_perfetto::live::{Owner, Sequence};
use rocprof_profile::journal::{CRITICAL_EXTENSION, Record, ThreadStart};
use rocprof_profile::{Profiler, Tree};

use super::critical_log::CriticalFile;
use super::gpu::GpuState;
use super::recorder::Recorder;
use super::slot::Slot;
use super::usage_errors::UsageErrors;
use super::writer::Writer;
use crate::category::{Category, Counts};
use crate::config::Config;
use crate::live_files::LiveFiles;
use crate::metadata::{Metadata, ThreadTimer};
use crate::trace::Timeline;
use crate::track::Track;
use crate::{collapse, journal, os, process};

static RUNTIME: PerProcess<Runtime> = PerProcess::new();

/// Returns the runtime, and starts the library if need be.
pub type Start = fn() -> Option<&'static Runtime>;

pub struct Runtime {
    pub config: &'static Config,
    pub files: LiveFiles,
    pub metadata: Option<Metadata>,
    pub is_finished: AtomicBool,
    /// Regions were still open when it finished.
    pub is_unbalanced: AtomicBool,
    /// This is held while the files are completed.
    pub finishing: Mutex<()>,
    registry: Mutex<Registry>,
    /// The key is the track's index.
    tracks: RwLock<BTreeMap<usize, Arc<Slot>>>,
    /// The main thread's innermost node. A thread that registers now gets its rows under that node.
    main_node: AtomicU32,
    pub writer: Writer,
    pub gpu: GpuState,
    /// `None` if there is no critical trace.
    pub critical: Option<CriticalFile>,
}

#[derive(Default)]
struct Registry {
    /// The key is the slot's number.
    live: BTreeMap<u32, Arc<Slot>>,
    slot_count: u32,
    worker_count: u32,
    has_main: bool,
    results: Results,
}

/// The results of the threads and tracks that have ended.
#[derive(Default)]
pub struct Results {
    /// In order of category index.
    pub counts: Vec<Counts>,
    pub usage_errors: UsageErrors,
    pub trees: Vec<Tree>,
    pub timers: Vec<ThreadTimer>,
}

impl Runtime {
    /// This process's runtime, if it has started.
    pub fn current() -> Option<&'static Self> {
        RUNTIME.get()
    }

    /// Like [`Self::current`], but it also returns `None` in a child of `vfork`.
    pub fn current_at_exit() -> Option<&'static Self> {
        RUNTIME.get_at_exit()
    }

    /// Creates the output files, and makes the result the current runtime.
    pub fn create(config: &'static Config, fork_ns: Option<u64>) -> &'static Self {
        let settings = &config.loaded.settings;
        let has_profiles =
            settings.profile.value || settings.use_sampling.value || settings.critical_trace.value;
        collapse::join_ranks(config);
        let has_files = settings.trace.value || has_profiles && settings.file_output.value;
        let metadata = has_files.then(|| Metadata::create(config)).flatten();
        let files = LiveFiles::create(config, metadata.is_some(), fork_ns);
        let has_critical_trace = has_files && settings.critical_trace.value;
        RUNTIME.set(Self {
            config,
            critical: has_critical_trace.then(|| create_critical_file(config, &files)).flatten(),
            files,
            metadata,
            is_finished: false.into(),
            is_unbalanced: false.into(),
            finishing: Mutex::default(),
            registry: Mutex::default(),
            tracks: RwLock::default(),
            main_node: 0.into(),
            writer: Writer::default(),
            gpu: GpuState::default(),
        })
    }

    /// Creates the calling thread's slot. Returns `None` after finalisation.
    pub fn add_thread(&'static self) -> Option<Arc<Slot>> {
        let tid = thread_id();
        let index = {
            let mut registry = lock(&self.registry);
            let is_main = tid as u32 == std::process::id() && !registry.has_main;
            registry.has_main |= is_main;
            registry.worker_count += u32::from(!is_main);
            if is_main { 0 } else { registry.worker_count }
        };
        let name = name_thread(index);
        let tree = self
            .config
            .profile
            .as_ref()
            .map(|profile| Profiler::new(profile, index, Some(&self.main_node)));
        let timer = ThreadTimer::start(index, tid, name.clone());
        let slot = self.add_slot(Owner::Thread { tid }, &name, tree, Some(timer))?;
        if let Some(file) = &self.critical {
            slot.record(|recorder| recorder.critical_log = Some(Box::new(file.thread_log(index))));
        }
        if index == 0
            && let Some(fork) = process::with(|process| process.fork.clone())
        {
            for (category, name) in &fork.open {
                slot.record(|recorder| recorder.inherit(*category, name, fork.time_ns));
            }
        }
        self.writer.add_thread();
        if self.files.trace.is_some() || self.files.journal.is_some() {
            let mut slots = Vec::new();
            let write = move |is_flush_due| self.write_buffers(&mut slots, is_flush_due);
            self.writer.start(self.config.flush_period, write);
        }
        Some(slot)
    }

    pub fn track_slot(&'static self, track: Track) -> Option<Arc<Slot>> {
        let known = self.tracks.read().ok()?.get(&track.index()).cloned();
        known.or_else(|| {
            uninterrupted(|| {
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
        tree: Option<Profiler>,
        timer: Option<ThreadTimer>,
    ) -> Option<Arc<Slot>> {
        let mut registry = lock(&self.registry);
        if self.is_finished.load(SeqCst) {
            return None;
        }
        let number = registry.slot_count;
        registry.slot_count += 1;
        if let (Some(journal), Some(&ThreadTimer { index, tid, begin_ns, .. })) =
            (self.files.journal, timer.as_ref())
        {
            journal.add(&Record::Thread(ThreadStart { index, tid, sequence: number, begin_ns }));
        }
        let timeline = self
            .files
            .events()
            .filter(|_| !self.files.is_backup_full())
            .map(|file| Timeline::new(Sequence::new(file.process, number, owner, name), file));
        let recorder = Recorder::new(self.config, timeline, tree);
        let slot = Arc::new(Slot::new(&self.files, &self.writer, number, recorder, timer));
        registry.live.insert(number, slot.clone());
        Some(slot)
    }

    /// Closes a slot and keeps its results. Returns false if a signal handler has jumped out of one
    /// of its pushes or pops.
    pub fn close_slot(&self, slot: &Slot) -> bool {
        slot.close(|recorder| {
            let tree = recorder.take_tree();
            let mut registry = lock(&self.registry);
            registry.live.remove(&slot.number);
            let Results { counts, usage_errors, trees, timers } = &mut registry.results;
            counts.resize(counts.len().max(recorder.counts().count()), Counts::default());
            counts.iter_mut().zip(recorder.counts()).for_each(|(total, more)| *total += more);
            usage_errors.merge(&recorder.usage_errors);
            trees.extend(tree);
            timers.extend(slot.timer.as_ref().map(ThreadTimer::stopped));
            drop(registry);
            if slot.timer.is_some() {
                self.writer.remove_thread();
            }
        })
    }

    /// Returns how many slots could not be closed.
    pub fn close_all_slots(&self) -> usize {
        self.slots().iter().filter(|slot| !self.close_slot(slot)).count()
    }

    /// The results of the closed slots, in order of thread index. The counts stay readable.
    pub fn take_results(&self) -> Results {
        let mut registry = lock(&self.registry);
        let mut results = mem::take(&mut registry.results);
        registry.results.counts = results.counts.clone();
        results.trees.sort_by_key(|tree| tree.thread);
        results.timers.sort_by_key(|timer| timer.index);
        results
    }

    /// One round of the writer thread. `slots` is an empty list, passed in to reuse its memory.
    fn write_buffers(&self, slots: &mut Vec<Arc<Slot>>, is_flush_due: bool) {
        let (start_ns, mut is_flushed) = (now_ns(), is_flush_due);
        slots.extend(lock(&self.registry).live.values().cloned());
        for slot in slots.drain(..) {
            slot.write_outbox();
            if is_flush_due {
                is_flushed &= slot.flush();
            }
        }
        if is_flushed {
            self.files.events().inspect(|trace| trace.note_flushed(start_ns));
        }
        if is_flush_due {
            self.save();
        }
    }

    /// Writes all buffers and the journal now.
    pub fn flush(&self) {
        self.write_buffers(&mut Vec::new(), true);
    }

    /// Like [`Self::flush`], but it waits for threads that are inside a push or pop. Returns false if
    /// one stays there.
    pub fn flush_all(&self) -> bool {
        const TRIES: usize = 500;
        let is_flushed = |slot: &Arc<Slot>| (0..TRIES).any(|_| slot.flush());
        let unflushed = self.slots().iter().filter(|slot| !is_flushed(slot)).count();
        self.flush();
        unflushed == 0
    }

    /// Adds the GPU's state and the current time to the journal, and writes it.
    pub fn save(&self) {
        if let Some(journal) = self.files.journal {
            self.gpu.save(journal);
            journal.add(&Record::Alive(now_ns()));
            self.files.flush_journal();
        }
        journal::samples::print_warnings();
    }

    fn slots(&self) -> Vec<Arc<Slot>> {
        lock(&self.registry).live.values().cloned().collect()
    }

    pub fn counts(&self, category: Category) -> Counts {
        let index = category.index() as usize;
        // Read the total and the live slots under one lock, or a thread that ends meanwhile counts
        // twice.
        let registry = lock(&self.registry);
        let mut total = registry.results.counts.get(index).copied().unwrap_or_default();
        let slots: Vec<_> = registry.live.values().cloned().collect();
        drop(registry);
        for recorder in slots.iter().filter_map(|slot| slot.lock_with_timeout()) {
            total += recorder.counts().nth(index).unwrap_or_default();
        }
        total
    }

    /// Completes the switching off of a category, if no thread has one of its regions open.
    #[cold]
    pub fn finish_disabling(&self, category: Category) {
        category.finish_draining(|| uninterrupted(|| self.has_open(category)));
    }

    fn has_open(&self, category: Category) -> bool {
        let has_open = |slot: &Arc<Slot>| {
            slot.lock_with_timeout().is_none_or(|recorder| recorder.has_open(category))
        };
        self.slots().iter().filter(|slot| slot.thread_index().is_some()).any(has_open)
    }
}

fn create_critical_file(config: &Config, files: &LiveFiles) -> Option<CriticalFile> {
    let Some(path) = files.journal.and_then(|journal| journal.beside(CRITICAL_EXTENSION)) else {
        error!("there will be no critical trace, because the output folder cannot be written");
        return None;
    };
    CriticalFile::create(&path, config.loaded.settings.critical_trace_buffer_count.value)
}

/// Names a thread after its index, unless the program has named it. Returns its name.
fn name_thread(index: u32) -> String {
    let name = os::thread_name();
    let program = fs::read("/proc/self/comm").unwrap_or_default();
    // A new thread inherits its creator's name, which may be one of ours.
    let is_ours = name.strip_prefix("Thread ").is_some_and(|number| number.parse::<u32>().is_ok());
    if index == 0 || !is_ours && name != String::from_utf8_lossy(&program).trim_end_matches('\n') {
        return name;
    }
    let name = format!("Thread {index}");
    os::set_thread_name(&name);
    name
}
