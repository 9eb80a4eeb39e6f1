//! What a program has registered with the library. A forked child inherits this, but none of the
//! [`Runtime`], whose locks may be held by threads that the child does not have.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, Once};

use rocprof_guest::lock;
use rocprof_settings::regions::Flavour;

use crate::config::Config;
use crate::findings::REENTERED;
use crate::runtime::Runtime;
use crate::{Category, Track, os, thread};

pub type ThreadHook = Arc<dyn Fn(u32) + Send + Sync>;

pub struct Process {
    /// `None` until the first use.
    pub config: Option<&'static Config>,
    pub flavour: Flavour,
    /// Settings from `omnitrace_set_env`.
    pub overrides: Vec<(String, OsString)>,
    pub is_finished: bool,
    pub added_categories: Vec<Category>,
    /// By category and keys.
    pub tracks: BTreeMap<(u32, Vec<u64>), Track>,
    pub finalizers: Vec<Box<dyn FnOnce() + Send>>,
    pub thread_starts: Vec<ThreadHook>,
    pub thread_stops: Vec<ThreadHook>,
    /// Set in a child that was forked after the library had started.
    pub fork: Option<Fork>,
}

#[derive(Clone)]
pub struct Fork {
    pub time_ns: u64,
    /// The regions that the forking thread had open.
    pub open: Vec<(Category, Box<[u8]>)>,
}

static PROCESS: Mutex<Process> = Mutex::new(Process {
    config: None,
    flavour: Flavour::Omnitrace,
    overrides: Vec::new(),
    is_finished: false,
    added_categories: Vec::new(),
    tracks: BTreeMap::new(),
    finalizers: Vec::new(),
    thread_starts: Vec::new(),
    thread_stops: Vec::new(),
    fork: None,
});

pub fn with<T>(work: impl FnOnce(&mut Process) -> T) -> T {
    static HANDLERS: Once = Once::new();
    thread::shielded(|| {
        HANDLERS.call_once(|| os::around_fork(before_fork, in_parent, in_child));
        work(&mut lock(&PROCESS))
    })
}

impl Process {
    /// By index.
    pub fn categories(&self) -> impl Iterator<Item = Category> {
        Category::BUILT_IN.into_iter().chain(self.added_categories.iter().copied())
    }

    pub fn starts_enabled(&self, category: Category) -> bool {
        !self.is_finished
            && self
                .config
                .is_none_or(|config| config.loaded.settings.category_enabled(category.name()))
    }
}

/// What a thread holds while it forks.
type Forking = (MutexGuard<'static, Process>, Fork);

thread_local! {
    static FORKING: Cell<Option<ManuallyDrop<Forking>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    let forking = thread::shielded(|| {
        let mut open = Vec::new();
        if let Some(slot) = thread::slot() {
            let recorder = slot.recorder.lock();
            open.extend(recorder.open_regions().map(|(category, name)| (category, name.into())));
        }
        (lock(&PROCESS), Fork { time_ns: os::now_ns(), open })
    });
    FORKING.set(Some(ManuallyDrop::new(forking)));
}

extern "C" fn in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    let Some((mut process, fork)) = FORKING.take().map(ManuallyDrop::into_inner) else { return };
    // A child that has not used the library passes on what it inherited.
    if let Some(runtime) = Runtime::current() {
        runtime.is_inherited.store(true, SeqCst);
        process.fork = Some(fork);
    }
    thread::forget_slot();
    REENTERED.store(0, Relaxed);
}
