//! The journal of the samples. The sampler's thread writes it, using its private descriptor table.

use rocprof_guest::PerProcess;
use rocprof_sampling::{Change, SavedSamples};

use super::file::Journal;
use super::header::header;
use crate::config::Config;

/// Holds `None` if the settings ask for no files.
static JOURNAL: PerProcess<Option<&'static Journal<SavedSamples>>> = PerProcess::new();

fn journal() -> Option<&'static Journal<SavedSamples>> {
    *JOURNAL.get()?
}

/// The sampler's thread has no standard error, so another thread calls [`print_warnings`].
pub fn save(config: &Config, changes: &[Change]) {
    let create = || {
        let settings = &config.loaded.settings;
        let create =
            || Journal::create(&config.output_folder(), &header(config, None, None), false);
        let has_files = settings.file_output.value || settings.trace.value;
        JOURNAL.set(has_files.then(create))
    };
    if let Some(journal) = JOURNAL.get().unwrap_or_else(create) {
        changes.iter().for_each(|change| journal.add(change));
        journal.flush();
    }
}

/// A process's last thread runs the exit handlers. It must not be the compaction thread, which
/// lacks the program's descriptors.
pub fn wait_for_compaction() {
    journal().into_iter().for_each(Journal::wait_for_compaction);
}

pub fn print_warnings() {
    journal().into_iter().for_each(Journal::print_warnings);
}

pub fn remove() {
    journal().into_iter().for_each(Journal::remove);
}
