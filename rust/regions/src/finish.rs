//! Writes a process's results at the end of its recording.

use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_guest::guard::catch_panic;
use rocprof_guest::{error, lock};
use rocprof_profile::{Table, gpu_table, region_tables};

use crate::os::output_file;
use crate::recording::{Results, Runtime};
use crate::trace::TraceFile;
use crate::{collapse, critical, journal, process, sampling, when};

/// Only the first call does anything. A call on another thread waits until the files are complete.
pub fn write_results(runtime: &'static Runtime) {
    let _finishing = lock(&runtime.finishing);
    if runtime.is_finished.swap(true, SeqCst) {
        return;
    }
    let interrupted = runtime.close_all_slots();
    runtime.save();
    let results = runtime.take_results();

    let (config, earlier_errors) = (runtime.config, output_file::write_errors());
    let mut written = write_files(runtime, &results);
    let tables = catch_panic(collapse::write_part).unwrap_or_default();
    let has_failed = output_file::write_errors() > earlier_errors
        || runtime.files.trace.as_ref().is_some_and(TraceFile::has_failed);
    let command = || journal::report_command(&config.output_folder());
    if interrupted > 0 {
        error!(
            "the results lack {interrupted} threads or tracks that were interrupted in a push or \
             pop; `{}` adds all but their last events",
            command()
        );
    } else if has_failed && runtime.files.journal.is_some() {
        runtime.files.flush_journal();
        error!(
            "not all results were written, so the journals are kept; once there is room, `{}` \
             writes what they hold",
            command()
        );
    } else {
        runtime.files.journal.inspect(|journal| journal.remove());
        journal::samples::remove();
        written.extend(catch_panic(|| collapse::leave_ranks(config, &tables)).unwrap_or_default());
    }
    results.timers.iter().for_each(|timer| config.info(1, timer));
    for path in written {
        config.info(0, format_args!("wrote {}", path.display()));
    }
}

/// Completes the trace, writes the profiles and the metadata, and returns their paths.
fn write_files(runtime: &'static Runtime, results: &Results) -> Vec<PathBuf> {
    let (config, settings) = (runtime.config, &runtime.config.loaded.settings);
    let mut written = sampling::write(runtime, &results.timers);
    // A panic in the analysis must not lose the other files.
    written.extend(catch_panic(|| critical::write(runtime)).unwrap_or_default());
    written.extend(runtime.files.trace.as_ref().and_then(TraceFile::finish));
    results.usage_errors.report();
    when::warn_if_never_on();
    runtime.is_unbalanced.store(results.usage_errors.left_open.count > 0, SeqCst);

    let mut write =
        |metric: &_, table: &Table| written.extend(collapse::write_table(config, metric, table));
    if let Some(options) = &config.profile {
        region_tables(settings, options, &results.trees, &mut write);
    }
    gpu_table(settings, lock(&runtime.gpu.profile).trees(), &mut write);

    if let Some(metadata) = &runtime.metadata {
        let categories: Vec<_> = process::with(|process| process.categories().collect());
        let counts = categories.into_iter().zip(results.counts.iter().copied());
        written.extend(metadata.complete(config, counts, &results.timers));
    }
    written
}
