//! The end of the recording.

use std::mem;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_guest::lock;
use rocprof_guest::os::exit_without_handlers;
use rocprof_profile::{Table, gpu_table, region_tables};

use crate::ffi::contained;
use crate::journal::{self, descendants};
use crate::runtime::{Results, Runtime};
use crate::trace::TraceFile;
use crate::{collapse, console, critical, gpu, mpi, output, process, profile, sampling, thread};

/// Has finalisation call `finalizer`, while regions can still be pushed and popped. Such functions
/// run once, in the order in which they were given.
pub fn on_finalize(finalizer: impl FnOnce() + Send + 'static) {
    Runtime::get();
    process::with(|process| process.finalizers.push(Box::new(finalizer)));
}

/// Closes the regions that are open and completes the files, as the exit would. Later pushes and
/// pops are ignored. A process that leaves by `_exit` or `exec` without this leaves journals,
/// from which `rocprof-rs report` makes the files.
pub fn finalize() {
    sampling::stop();
    if let Some(runtime) = Runtime::current() {
        if has_interrupted_saving(runtime) {
            return;
        }
        run_finalizers();
        gpu::finish(runtime);
    }
    process::with(|process| {
        process.is_finished = true;
        process.categories().for_each(|category| category.force(false));
    });
    // Asked again, since another thread may have started it meanwhile.
    if let Some(runtime) = Runtime::current() {
        thread::shielded(|| complete(runtime));
    }
    recover_descendants();
}

/// Whether the caller is a signal handler whose thread may hold the files' locks. All that the
/// process has recorded is then on disk already.
fn has_interrupted_saving(runtime: &Runtime) -> bool {
    runtime.files.saves_each_call && thread::is_inside()
}

fn recover_descendants() {
    let tells = || process::with(|process| process.config).is_none_or(|config| config.tells(0));
    contained(|| thread::shielded(|| descendants::recover(tells)));
}

fn run_finalizers() {
    loop {
        let finalizers = process::with(|process| mem::take(&mut process.finalizers));
        if finalizers.is_empty() {
            return;
        }
        finalizers.into_iter().for_each(|finalizer| _ = contained(finalizer));
    }
}

fn complete(runtime: &'static Runtime) {
    // An exit on another thread waits here until the files are whole.
    let _finishing = lock(&runtime.finishing);
    if runtime.is_finished.swap(true, SeqCst) {
        return;
    }
    let interrupted = runtime.slots().iter().filter(|slot| !slot.retire()).count();
    runtime.save();
    let mut registry = lock(&runtime.registry);
    let counts = registry.results.counts.clone();
    let mut results = mem::replace(&mut registry.results, Results { counts, ..Results::default() });
    drop(registry);

    let (config, earlier_failures) = (runtime.config, output::failures());
    let mut written = sampling::write(runtime, &results.timers);
    // A failure here must not cost the other files.
    written.extend(contained(|| critical::write(runtime)).unwrap_or_default());
    written.extend(runtime.files.trace.as_ref().and_then(|trace| trace.finish()));
    results.findings.report();
    runtime.is_unbalanced.store(results.findings.left_open.count > 0, SeqCst);
    results.trees.sort_by_key(|tree| tree.thread);
    results.timers.sort_by_key(|timer| timer.index);
    let settings = &config.loaded.settings;
    let mut write =
        |metric: &_, table: &Table| written.extend(profile::write_table(config, metric, table));
    if let Some(measuring) = &config.profile {
        region_tables(settings, measuring, &results.trees, &mut write);
    }
    gpu_table(settings, lock(&runtime.gpu.profile).trees(), &mut write);
    written.extend(runtime.metadata.as_ref().and_then(|file| file.complete(config, &results)));
    let tables = contained(collapse::write_part).unwrap_or_default();
    let has_failed = output::failures() > earlier_failures
        || runtime.files.trace.as_ref().is_some_and(TraceFile::has_failed);
    let command = || journal::command(&journal::folder(config));
    if interrupted > 0 {
        console::error(format_args!(
            "the results lack {interrupted} threads or tracks that were interrupted in a push or \
             pop; `{}` adds all but their last events",
            command()
        ));
    } else if has_failed && runtime.files.journal.is_some() {
        runtime.files.flush_journal();
        console::error(format_args!(
            "not all results were written, so the journals stay; once there is room, `{}` writes \
             what they hold",
            command()
        ));
    } else {
        runtime.files.journal.inspect(|journal| journal.remove());
        sampling::remove_journal();
        written.extend(contained(|| collapse::leave_ranks(config, &tables)).unwrap_or_default());
    }
    results.timers.iter().for_each(|timer| config.tell(1, timer));
    for path in written {
        config.tell(0, format_args!("wrote {}", path.display()));
    }
}

/// Comes before the destructors of static objects that are older than the first region. They may
/// still mark regions, but the finalisation functions may need them.
pub extern "C" fn at_exit() {
    contained(|| {
        let Some(runtime) = Runtime::current() else { return };
        if has_interrupted_saving(runtime) {
            return;
        }
        run_finalizers();
        // In case one of those destructors crashes.
        thread::shielded(|| {
            runtime.slots().iter().for_each(|slot| _ = slot.flush());
            runtime.save();
        });
    });
}

pub extern "C" fn at_end() {
    contained(|| {
        sampling::stop();
        mpi::report();
        let Some(runtime) = Runtime::current() else { return recover_descendants() };
        finalize();
        if runtime.config.loaded.settings.ci.value && runtime.is_unbalanced.load(SeqCst) {
            console::error("regions were left open and CI is on, so the exit status is 1");
            exit_without_handlers(1);
        }
    });
}
