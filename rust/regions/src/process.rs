//! What the program has registered with the library. A forked child inherits all of this. It does
//! not inherit the runtime, whose locks may be held by threads that the child lacks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard};

use rocprof_guest::guard::uninterrupted;
use rocprof_settings::regions::Flavour;

use crate::category::Category;
use crate::config::Config;
use crate::track::Track;

pub type ThreadHook = Arc<dyn Fn(u32) + Send + Sync>;

pub struct Process {
    /// `None` until the first use.
    pub config: Option<&'static Config>,
    pub flavour: Flavour,
    /// Settings from `omnitrace_set_env`.
    pub overrides: Vec<(String, OsString)>,
    pub is_finished: bool,
    added_categories: Vec<Category>,
    /// The key is the category's index and the caller's keys.
    tracks: BTreeMap<(u32, Vec<u64>), Track>,
    pub finalizers: Vec<Box<dyn FnOnce() + Send>>,
    pub thread_starts: Vec<ThreadHook>,
    pub thread_stops: Vec<ThreadHook>,
    /// Set in a child that was forked after the library had started.
    pub fork: Option<Fork>,
}

#[derive(Clone)]
pub struct Fork {
    pub time_ns: u64,
    /// The regions that the forking thread had open, outermost first.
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

/// Runs `work` under the lock. It must not call the program's code, which may mark regions.
pub fn with<T>(work: impl FnOnce(&mut Process) -> T) -> T {
    uninterrupted(|| work(&mut lock()))
}

pub fn lock() -> MutexGuard<'static, Process> {
    rocprof_guest::lock(&PROCESS)
}

/// Finds or creates the category of this name.
pub fn category(name: &str) -> Category {
    with(|process| {
        if let Some(known) = process.categories().find(|known| known.name() == name) {
            return known;
        }
        let new = Category::create(process.categories().count() as u32, name);
        new.force(process.starts_enabled(new));
        process.added_categories.push(new);
        new
    })
}

/// Finds or creates the track with this category and these keys.
pub fn track(category: Category, keys: &[u64], name: impl FnOnce() -> String) -> Track {
    let key = (category.index(), keys.to_vec());
    with(|process| process.tracks.get(&key).copied()).unwrap_or_else(|| {
        // This runs outside the lock, because the caller's code may mark regions.
        let name = name();
        with(|process| {
            let index = process.tracks.len();
            *process.tracks.entry(key).or_insert_with(|| Track::create(index, category, name))
        })
    })
}

impl Process {
    /// In order of index.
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
