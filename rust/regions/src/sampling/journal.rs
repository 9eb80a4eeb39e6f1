//! The journal of the samples. The sampler's thread writes it, with descriptors of its own.

use std::process;

use rocprof_guest::Latest;
use rocprof_sampling::{Change, SavedSamples};

use crate::config::Config;
use crate::journal::{self, Journal};

/// With the process that it is of. `None` if there is to be none.
static JOURNAL: Latest<(u32, Option<&'static Journal<SavedSamples>>)> = Latest::new();

fn own() -> Option<Option<&'static Journal<SavedSamples>>> {
    JOURNAL.get().filter(|(pid, _)| *pid == process::id()).map(|&(_, journal)| journal)
}

/// This thread has no standard error, so another calls [`print_warnings`].
pub fn save(config: &Config, changes: &[Change]) {
    let create = || {
        let settings = &config.loaded.settings;
        let create = || {
            Journal::create(&journal::folder(config), &journal::header(config, None, None), false)
        };
        let has_files = settings.file_output.value || settings.trace.value;
        JOURNAL.set((process::id(), has_files.then(create))).1
    };
    if let Some(journal) = own().unwrap_or_else(create) {
        changes.iter().for_each(|change| journal.add(change));
        journal.flush();
    }
}

/// The last thread runs the exit handlers, so it must not be one without the program's descriptors.
pub fn wait_for_compaction() {
    own().flatten().into_iter().for_each(Journal::wait_for_compaction);
}

pub fn print_warnings() {
    own().flatten().into_iter().for_each(Journal::print_warnings);
}

pub fn remove_journal() {
    own().flatten().into_iter().for_each(Journal::remove);
}
