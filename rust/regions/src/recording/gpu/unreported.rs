//! HIP reports a kernel only once the program has waited for it. The journal records whether work
//! is outstanding, so that recovery after a kill can warn of it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_guest::os;
use rocprof_profile::journal::{Record, Regions};

use crate::journal::Journal;

#[derive(Default)]
pub struct Unreported {
    /// The highest correlation id of a launch.
    launched: AtomicU64,
    /// The highest correlation id of an operation that HIP has reported.
    reported: AtomicU64,
    /// The work until this time has been reported.
    complete_until_ns: AtomicU64,
    /// The value of `complete_until_ns` in the journal, or 0 if that says that nothing is missing.
    saved_ns: AtomicU64,
}

impl Unreported {
    pub fn launch(&self, correlation: u64) {
        if self.launched.fetch_max(correlation, Relaxed) <= self.reported.load(Relaxed) {
            self.complete_until_ns.store(os::now_ns(), Relaxed);
        }
    }

    pub fn report(&self, correlation: u64, end_ns: u64) {
        self.reported.fetch_max(correlation, Relaxed);
        self.complete_until_ns.fetch_max(end_ns, Relaxed);
    }

    pub fn save(&self, journal: &Journal<Regions>) {
        let is_missing = self.launched.load(Relaxed) > self.reported.load(Relaxed);
        let since_ns = is_missing.then(|| self.complete_until_ns.load(Relaxed));
        if self.saved_ns.swap(since_ns.unwrap_or(0), Relaxed) != since_ns.unwrap_or(0) {
            journal.add(&Record::GpuUnreportedSince(since_ns));
        }
    }
}
