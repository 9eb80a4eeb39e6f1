//! The CPU time in samples that a process and its forked descendants have yet to write.
//!
//! A child that leaves by `_exit` or `exec` cannot say that its samples are lost, so the process
//! that began sampling does.

use std::process;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::os;

struct Family {
    first_pid: u32,
    unwritten_ns: &'static AtomicU64,
}

static FAMILY: LazyLock<Option<Family>> = LazyLock::new(|| {
    Some(Family { first_pid: process::id(), unwritten_ns: os::shared_counter()? })
});

/// This process's part of that time.
pub struct Unwritten {
    family: Option<&'static Family>,
    own_ns: u64,
}

impl Unwritten {
    pub fn new() -> Self {
        Self { family: FAMILY.as_ref(), own_ns: 0 }
    }

    pub fn set(&mut self, own_ns: u64) {
        if let Some(family) = self.family {
            family.unwritten_ns.fetch_add(own_ns.wrapping_sub(self.own_ns), Relaxed);
            self.own_ns = own_ns;
        }
    }

    /// The part of the descendants, in the first process; 0 in the others.
    pub fn of_descendants_ns(&self) -> u64 {
        let family = self.family.filter(|family| family.first_pid == process::id());
        family.map_or(0, |family| family.unwritten_ns.load(Relaxed) - self.own_ns)
    }
}
