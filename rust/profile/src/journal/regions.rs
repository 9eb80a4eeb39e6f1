//! The journal of a process's regions and GPU time. The events themselves are in its trace.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::State;
use crate::TreeChanges;
use crate::profiler::SavedTree;

/// A thread that has marked its first region.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ThreadStart {
    /// Its index in the profiles.
    pub index: u32,
    /// Its id in the kernel.
    pub tid: i32,
    /// The number of its sequence in the trace.
    pub sequence: u32,
    /// When it marked that region.
    pub begin_ns: u64,
}

/// A change to [`Regions`].
#[derive(Serialize, Deserialize)]
pub enum Record<'a> {
    /// The process still ran at this time.
    Alive(u64),
    /// A thread has started.
    Thread(ThreadStart),
    /// A thread's profile has changed.
    Profile(Cow<'a, TreeChanges>),
    /// The GPU time of a thread's launches has changed.
    GpuProfile(Cow<'a, TreeChanges>),
    /// A roctx range has started, with this id, name and time. It reaches the trace only when it
    /// stops.
    RangeStart(u64, Cow<'a, str>, u64),
    /// The range with this id has stopped.
    RangeStop(u64),
    /// HIP has not reported the work of the latest launches, from this time on. `None` once it has.
    GpuUnreportedSince(Option<u64>),
    /// A write to the trace has failed. The trace has all events up to this time, and takes no
    /// more.
    TraceFailed(u64),
}

/// What a process had recorded.
#[derive(Default)]
pub struct Regions {
    pub(crate) alive_ns: u64,
    pub(crate) threads: Vec<ThreadStart>,
    /// The key is the thread's index.
    pub(crate) trees: BTreeMap<u32, SavedTree>,
    pub(crate) gpu_trees: BTreeMap<u32, SavedTree>,
    /// The name and the beginning of each open roctx range, by its id.
    pub(crate) ranges: BTreeMap<u64, (String, u64)>,
    pub(crate) gpu_unreported_since_ns: Option<u64>,
    /// Set if the trace ended early.
    pub(crate) trace_end_ns: Option<u64>,
}

impl State for Regions {
    const EXTENSION: &str = "regions";
    type Record = Record<'static>;

    fn apply(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Alive(time_ns) => self.alive_ns = time_ns,
            Record::Thread(thread) => self.threads.push(thread),
            Record::Profile(changes) => {
                self.trees.entry(changes.thread).or_default().apply(changes.into_owned())?;
            }
            Record::GpuProfile(changes) => {
                self.gpu_trees.entry(changes.thread).or_default().apply(changes.into_owned())?;
            }
            Record::RangeStart(id, name, begin_ns) => {
                self.ranges.insert(id, (name.into(), begin_ns));
            }
            Record::RangeStop(id) => _ = self.ranges.remove(&id),
            Record::GpuUnreportedSince(time_ns) => self.gpu_unreported_since_ns = time_ns,
            Record::TraceFailed(time_ns) => self.trace_end_ns = Some(time_ns),
        }
        Some(())
    }

    fn into_records(self) -> impl Iterator<Item = Record<'static>> {
        let changes = |trees: BTreeMap<u32, SavedTree>| {
            trees.into_values().map(|tree| Cow::Owned(tree.into_changes()))
        };
        let range = |(id, (name, begin_ns))| Record::RangeStart(id, Cow::Owned(name), begin_ns);
        [Record::Alive(self.alive_ns), Record::GpuUnreportedSince(self.gpu_unreported_since_ns)]
            .into_iter()
            .chain(self.trace_end_ns.map(Record::TraceFailed))
            .chain(self.threads.into_iter().map(Record::Thread))
            .chain(changes(self.trees).map(Record::Profile))
            .chain(changes(self.gpu_trees).map(Record::GpuProfile))
            .chain(self.ranges.into_iter().map(range))
    }
}
