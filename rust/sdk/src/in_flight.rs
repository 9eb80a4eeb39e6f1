//! The kernels and copies that the sdk has yet to report the end of.

use std::sync::Arc;

use foldhash::HashMap;
use rocprof_collect::Selected;

use crate::kernels::Kernel;
use crate::trace::PendingOperation;

/// Tells a copy's key from a dispatch's id.
const COPY_BIT: u64 = 1 << 63;

/// A dispatch record that waits for its times or its counters.
pub struct PendingRecord {
    pub selected: Selected,
    pub dispatch_ns: u64,
    /// The index of its set of counters and the sdk's config for them, unless the set is empty.
    pub counters: Option<(usize, u64)>,
}

/// A kernel or a copy, with what is to be written when it ends.
#[derive(Default)]
pub struct Work {
    /// `None` for a copy.
    pub kernel: Option<Arc<Kernel>>,
    pub record: Option<PendingRecord>,
    pub operation: Option<PendingOperation>,
}

struct Entry {
    work: Work,
    /// How much work came before it.
    sequence: u64,
    /// The sdk reports a kernel's end and its counters separately, on different threads.
    reports_left: u8,
    is_abandoned: bool,
}

#[derive(Default)]
pub struct InFlight {
    entries: HashMap<u64, Entry>,
    /// How many of the entries nobody waits for any more.
    abandoned: usize,
    added: u64,
}

impl InFlight {
    #[inline]
    pub fn add_kernel(&mut self, dispatch: u64, work: Work) {
        let has_counters = work.record.as_ref().is_some_and(|record| record.counters.is_some());
        let reports_left = 1 + u8::from(has_counters);
        self.entries.insert(
            dispatch,
            Entry { work, sequence: self.added, reports_left, is_abandoned: false },
        );
        self.added += 1;
    }

    /// Returns the copy's key.
    pub fn add_copy(&mut self, operation: Option<PendingOperation>) -> u64 {
        let key = self.added | COPY_BIT;
        self.add_kernel(key, Work { operation, ..Work::default() });
        key
    }

    /// The work, from which the caller takes what it writes. It then calls [`Self::finish_report`].
    #[inline]
    pub fn work(&mut self, key: u64) -> Option<&mut Work> {
        self.entries.get_mut(&key).map(|entry| &mut entry.work)
    }

    /// Notes that one of the sdk's reports has been written.
    #[inline]
    pub fn finish_report(&mut self, key: u64) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        entry.reports_left -= 1;
        if entry.reports_left == 0 {
            self.abandoned -= usize::from(entry.is_abandoned);
            self.entries.remove(&key);
        }
    }

    /// How much work is still waited for.
    pub fn count(&self) -> usize {
        self.entries.len() - self.abandoned
    }

    /// How much work has ever been added.
    pub fn added(&self) -> u64 {
        self.added
    }

    /// Whether any of the first `added` is still waited for.
    pub fn has_any_of_first(&self, added: u64) -> bool {
        self.entries.values().any(|entry| !entry.is_abandoned && entry.sequence < added)
    }

    /// Whether the sdk still waits for work that we have given up on.
    pub fn has_abandoned(&self) -> bool {
        self.abandoned > 0
    }

    /// Stops waiting, and returns the work with each one's place among all work.
    pub fn abandon(&mut self) -> Vec<(u64, Work)> {
        self.abandoned = self.entries.len();
        let waited_for = self.entries.values_mut().filter(|entry| !entry.is_abandoned);
        let abandon = |entry: &mut Entry| {
            entry.is_abandoned = true;
            (entry.sequence, std::mem::take(&mut entry.work))
        };
        waited_for.map(abandon).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abandoned_work_is_not_waited_for_but_is_known_until_it_ends() {
        let mut in_flight = InFlight::default();
        in_flight.add_kernel(1, Work::default());
        assert_eq!(in_flight.abandon().len(), 1);
        in_flight.add_kernel(2, Work::default());
        assert_eq!((in_flight.count(), in_flight.has_abandoned()), (1, true));
        assert!(!in_flight.has_any_of_first(1) && in_flight.has_any_of_first(2));
        in_flight.finish_report(1);
        assert_eq!((in_flight.count(), in_flight.has_abandoned()), (1, false));
    }
}
