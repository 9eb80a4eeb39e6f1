//! Categories of regions, and their switches. The methods that start the library are in `api`.

use std::fmt;
use std::ops::AddAssign;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

const OFF: u8 = 0;
/// This is also the state before the library has started, so that the first push starts it.
const ON: u8 = 1;
/// Switched off, but some regions are still open, so pops must still be processed.
const DRAINING: u8 = 2;

/// The switch must stay the first byte, because the C header reads it directly.
#[repr(C)]
struct Entry {
    switch: AtomicU8,
    index: u32,
    name: &'static str,
}

impl Entry {
    const fn new(index: u32, name: &'static str) -> Self {
        Self { switch: AtomicU8::new(ON), index, name }
    }
}

static USER: Entry = Entry::new(0, "user");
static HOST: Entry = Entry::new(1, "host");
static PYTHON: Entry = Entry::new(2, "python");

/// A kind of region, which can be switched off as a whole.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Category(&'static Entry);

/// How many regions of a category were recorded, on all threads and tracks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[repr(C)]
pub struct Counts {
    /// Pushes that opened a region.
    pub pushes: u64,
    /// Pops that closed one.
    pub pops: u64,
    /// Pops that matched no open region, and were ignored.
    pub surplus_pops: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.pushes += other.pushes;
        self.pops += other.pops;
        self.surplus_pops += other.surplus_pops;
    }
}

impl Category {
    /// The regions of the user API.
    pub const USER: Self = Self(&USER);
    /// Functions, as binary instrumentation marks them.
    pub const HOST: Self = Self(&HOST);
    /// Python's functions.
    pub const PYTHON: Self = Self(&PYTHON);

    /// In order of index.
    pub(crate) const BUILT_IN: [Self; 3] = [Self::USER, Self::HOST, Self::PYTHON];

    /// The entry is leaked, because C callers keep pointers to it.
    pub(crate) fn create(index: u32, name: &str) -> Self {
        Self(Box::leak(Box::new(Entry::new(index, name.to_owned().leak()))))
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    #[inline(always)]
    pub(crate) fn index(self) -> u32 {
        self.0.index
    }

    #[inline(always)]
    pub(crate) fn is_off(self) -> bool {
        self.0.switch.load(Relaxed) == OFF
    }

    #[inline(always)]
    pub(crate) fn is_on(self) -> bool {
        self.0.switch.load(Relaxed) == ON
    }

    /// Sets the switch without waiting for open regions.
    pub(crate) fn force(self, is_enabled: bool) {
        self.0.switch.store(if is_enabled { ON } else { OFF }, SeqCst);
    }

    /// Stops pushes, but lets the open regions be popped.
    pub(crate) fn start_draining(self) {
        self.0.switch.store(DRAINING, SeqCst);
    }

    /// Switches a draining category off, if `has_open` says that all its regions are closed.
    pub(crate) fn finish_draining(self, has_open: impl FnOnce() -> bool) {
        if self.0.switch.load(SeqCst) == DRAINING && !has_open() {
            let _ = self.0.switch.compare_exchange(DRAINING, OFF, SeqCst, SeqCst);
        }
    }
}

impl PartialEq for Category {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Category {}

impl fmt::Debug for Category {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Category").field(&self.name()).finish()
    }
}
