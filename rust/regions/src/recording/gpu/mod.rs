//! The GPU activity that a process keeps in memory, and saves to its journal.

mod profile;
mod ranges;
mod unreported;

use std::collections::BTreeMap;
use std::sync::Mutex;

use rocprof_control::KeptCalls;
use rocprof_guest::lock;
use rocprof_profile::journal::Regions;

pub use self::ranges::OpenRange;
use crate::journal::Journal;
use crate::track::Track;

#[derive(Default)]
pub struct GpuState {
    pub profile: Mutex<profile::Profile>,
    /// The key is the API, the device and the queue.
    pub tracks: Mutex<BTreeMap<[u64; 3], Track>>,
    pub ranges: Mutex<ranges::Ranges>,
    pub kept_launches: Mutex<KeptCalls>,
    pub unreported: unreported::Unreported,
}

impl GpuState {
    /// Adds what has changed to the journal.
    pub fn save(&self, journal: &Journal<Regions>) {
        lock(&self.profile).save(journal);
        lock(&self.ranges).save(journal);
        self.unreported.save(journal);
    }
}
