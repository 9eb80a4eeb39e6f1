//! Creating, switching and counting categories.

use rocprof_guest::guard::uninterrupted;

use crate::category::{Category, Counts};
use crate::recording::Runtime;
use crate::{lifecycle, process};

impl Category {
    /// The category of this name, which is created if it is new. This takes a lock: keep the
    /// result.
    pub fn named(name: &str) -> Self {
        process::category(name)
    }

    /// Whether its regions are recorded.
    pub fn is_enabled(self) -> bool {
        lifecycle::start().is_some() && self.is_on()
    }

    /// Switches it on or off, on all threads. Regions that are open can still be popped.
    pub fn set_enabled(self, is_enabled: bool) {
        let Some(runtime) = lifecycle::start() else { return };
        process::with(|process| match is_enabled {
            _ if process.is_finished => {}
            true => self.force(true),
            false => self.start_draining(),
        });
        runtime.finish_disabling(self);
    }

    /// Its counts so far in this process. They stay readable after finalisation.
    pub fn counts(self) -> Counts {
        Runtime::current().map(|runtime| uninterrupted(|| runtime.counts(self))).unwrap_or_default()
    }
}
