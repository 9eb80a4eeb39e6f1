//! Mistakes in the program's use of regions. They are gathered, and reported once at the end.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_guest::warn;

use super::names::quoted;

/// The limit on a recorder's open regions, so that missing pops cannot fill the memory.
pub const MAX_OPEN: usize = 4096;

const MAX_EXAMPLES: usize = 5;

/// Counts calls that came while their thread was already inside the library.
pub static REENTRANT_CALLS: AtomicU64 = AtomicU64::new(0);

/// How often one mistake happened, and the first regions that it happened to.
#[derive(Default)]
pub struct UsageError {
    pub count: u64,
    names: Vec<Box<[u8]>>,
}

impl UsageError {
    #[cold]
    pub fn add(&mut self, name: &[u8]) {
        self.count += 1;
        self.remember(name);
    }

    fn remember(&mut self, name: &[u8]) {
        // Keep one more name than is shown, to know whether the list is complete.
        if self.names.len() <= MAX_EXAMPLES && !self.names.iter().any(|known| **known == *name) {
            self.names.push(name.into());
        }
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        other.names.iter().for_each(|name| self.remember(name));
    }

    fn report(&self, what: &str) {
        if self.count > 0 {
            let mut names: Vec<_> =
                self.names.iter().take(MAX_EXAMPLES).map(|name| quoted(name)).collect();
            names.extend((self.names.len() > MAX_EXAMPLES).then(|| "...".into()));
            warn!("{what}: {} ({})", self.count, names.join(", "));
        }
    }
}

#[derive(Default)]
pub struct UsageErrors {
    pub surplus_pops: UsageError,
    pub left_open: UsageError,
    pub too_deep: UsageError,
    pub bad_times: UsageError,
    pub without_lane: UsageError,
}

impl UsageErrors {
    pub fn merge(&mut self, other: &Self) {
        self.surplus_pops.merge(&other.surplus_pops);
        self.left_open.merge(&other.left_open);
        self.too_deep.merge(&other.too_deep);
        self.bad_times.merge(&other.bad_times);
        self.without_lane.merge(&other.without_lane);
    }

    pub fn report(&self) {
        self.surplus_pops.report("pops that matched no open region were ignored");
        self.left_open.report("regions still open at the end were closed");
        self.too_deep.report(&format!("regions inside {MAX_OPEN} open ones were not recorded"));
        self.bad_times.report("times before a region's beginning or past 2^63 ns were corrected");
        self.without_lane.report("regions overlap too many others, and may show wrong ends");
        let reentered = REENTRANT_CALLS.load(Relaxed);
        if reentered > 0 {
            warn!(
                "calls that interrupted the library, as a signal handler's can, were ignored: \
                 {reentered}"
            );
        }
    }
}
