//! The open ranges of `roctxRangeStart`, which any thread may stop. They reach the trace when they
//! stop.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_profile::journal::{Record, Regions};

use crate::journal::Journal;

/// A range's name and beginning.
pub type OpenRange = (Box<[u8]>, u64);

#[derive(Default)]
pub struct Ranges {
    /// The key is roctx's id.
    open: BTreeMap<u64, OpenRange>,
    /// The ids of open ranges that are not in the journal yet.
    unsaved: BTreeSet<u64>,
    /// The ids of stopped ranges that the journal still lists as open.
    stopped: Vec<u64>,
}

impl Ranges {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn start(&mut self, id: u64, range: OpenRange) {
        self.open.insert(id, range);
        self.unsaved.insert(id);
    }

    pub fn stop(&mut self, id: u64) -> Option<OpenRange> {
        let range = self.open.remove(&id)?;
        if !self.unsaved.remove(&id) {
            self.stopped.push(id);
        }
        Some(range)
    }

    pub fn stop_oldest(&mut self) -> Option<OpenRange> {
        self.stop(*self.open.keys().next()?)
    }

    pub fn save(&mut self, journal: &Journal<Regions>) {
        self.stopped.drain(..).for_each(|id| journal.add(&Record::RangeStop(id)));
        while let Some(id) = self.unsaved.pop_first() {
            let (name, begin_ns) = &self.open[&id];
            journal.add(&Record::RangeStart(id, String::from_utf8_lossy(name), *begin_ns));
        }
    }
}
