//! Named tracks, for work that belongs to no thread.

use std::sync::atomic::Ordering::Relaxed;

use rocprof_perfetto::Value;

use crate::recorder::{Call, Recorder};
use crate::runtime::Runtime;
use crate::{Category, process, region, thread};

#[derive(Debug)]
pub(crate) struct Entry {
    index: usize,
    category: Category,
    name: String,
}

/// A row of the trace, such as a GPU's queue. Any thread may push to it and pop from it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Track(&'static Entry);

impl Track {
    /// The track that a category and some keys stand for. Only a new one asks for its `name`.
    pub fn new(category: Category, keys: &[u64], name: impl FnOnce() -> String) -> Self {
        let identity = (category.index(), keys.to_vec());
        process::with(|process| process.tracks.get(&identity).copied()).unwrap_or_else(|| {
            // Outside the lock, since the caller's code may mark regions.
            let name = name();
            process::with(|process| {
                let index = process.tracks.len();
                let new = || Self(Box::leak(Box::new(Entry { index, category, name })));
                *process.tracks.entry(identity).or_insert_with(new)
            })
        })
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// Opens a region at a time on the clock of [`now_ns`](crate::now_ns). As in omnitrace, the
    /// switch of the track's category is not looked at.
    pub fn push_at(self, name: &str, time_ns: u64, annotations: &[(&str, Value)]) {
        region::call(self.category(), name, Some(time_ns), annotations, |call| self.push(call));
    }

    /// Closes the track's newest open region of this name.
    pub fn pop_at(self, name: &str, time_ns: u64, annotations: &[(&str, Value)]) {
        region::call(self.category(), name, Some(time_ns), annotations, |call| self.pop(call));
    }

    pub(crate) fn index(self) -> usize {
        self.0.index
    }

    pub(crate) fn category(self) -> Category {
        self.0.category
    }

    pub(crate) fn push(self, call: &Call) {
        self.record(|recorder| recorder.push(call));
    }

    pub(crate) fn pop(self, call: &Call) {
        self.record(|recorder| _ = recorder.pop(call));
    }

    fn record(self, work: impl FnOnce(&mut Recorder)) {
        // The writer runs only while some thread is set up.
        thread::init_thread();
        thread::unless_reentered(|| {
            let runtime = Runtime::get().filter(|runtime| !runtime.is_finished.load(Relaxed));
            if let Some(slot) = runtime.and_then(|runtime| runtime.track_slot(self)) {
                slot.record(work);
            }
        });
    }
}
