//! Categories of regions, and their switches.

use std::fmt;
use std::ops::AddAssign;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::runtime::Runtime;
use crate::{process, thread};

const OFF: u8 = 0;
/// Also the state before the library has started, so that the first push starts it.
const ON: u8 = 1;
/// Switched off, but with regions still open, whose pops must be seen.
const CLOSING: u8 = 2;

/// The C header reads the switch, as the first byte.
#[repr(C)]
pub(crate) struct Entry {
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

    /// By index.
    pub(crate) const BUILT_IN: [Self; 3] = [Self::USER, Self::HOST, Self::PYTHON];

    /// The category of this name, which is made if it is new. This takes a lock: keep the result.
    pub fn named(name: &str) -> Self {
        process::with(|process| {
            if let Some(known) = process.categories().find(|known| known.name() == name) {
                return known;
            }
            let index = process.categories().count() as u32;
            let new = Self(Box::leak(Box::new(Entry::new(index, name.to_owned().leak()))));
            new.force(process.starts_enabled(new));
            process.added_categories.push(new);
            new
        })
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Whether its regions are recorded.
    pub fn is_enabled(self) -> bool {
        Runtime::get().is_some() && self.is_on()
    }

    /// Switches it on or off, on all threads. Regions that are open can still be popped.
    pub fn set_enabled(self, is_enabled: bool) {
        let Some(runtime) = Runtime::get() else { return };
        process::with(|process| {
            if !process.is_finished {
                self.0.switch.store(if is_enabled { ON } else { CLOSING }, SeqCst);
            }
        });
        self.settle(runtime);
    }

    /// Its counts so far in this process. They stay readable after finalisation.
    pub fn counts(self) -> Counts {
        Runtime::current()
            .map(|runtime| thread::shielded(|| runtime.counts(self)))
            .unwrap_or_default()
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

    /// Sets the switch with no regard for open regions.
    pub(crate) fn force(self, is_enabled: bool) {
        self.0.switch.store(if is_enabled { ON } else { OFF }, SeqCst);
    }

    /// Completes the switching off, if no thread has a region of the category open.
    #[cold]
    pub(crate) fn settle(self, runtime: &Runtime) {
        if self.0.switch.load(SeqCst) == CLOSING && !thread::shielded(|| runtime.has_open(self)) {
            let _ = self.0.switch.compare_exchange(CLOSING, OFF, SeqCst, SeqCst);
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
