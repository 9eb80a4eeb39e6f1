//! The end of the recording.

use std::mem;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_guest::lock;
use rocprof_guest::os::exit_without_handlers;

use crate::ffi::contained;
use crate::runtime::{Results, Runtime};
use crate::{console, critical, gpu, mpi, process, profile, sampling, thread};

/// Has finalisation call `finalizer`, while regions can still be pushed and popped. Such functions
/// run once, in the order in which they were given.
pub fn on_finalize(finalizer: impl FnOnce() + Send + 'static) {
    Runtime::get();
    process::with(|process| process.finalizers.push(Box::new(finalizer)));
}

/// Closes the regions that are open and completes the files, as the exit would. Later pushes and
/// pops are ignored. A process that will leave by `_exit` or `exec` should call this first.
pub fn finalize() {
    sampling::stop();
    let runtime = Runtime::current();
    if let Some(runtime) = runtime {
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
    runtime.slots().iter().for_each(|slot| slot.retire());
    let mut registry = lock(&runtime.registry);
    let counts = registry.results.counts.clone();
    let mut results = mem::replace(&mut registry.results, Results { counts, ..Results::default() });
    drop(registry);

    let config = runtime.config;
    let mut written = sampling::write(runtime, &results.timers);
    // A failure here must not cost the other files.
    written.extend(contained(|| critical::write(runtime)).unwrap_or_default());
    written.extend(runtime.trace.as_ref().and_then(|trace| trace.finish()));
    results.findings.report();
    runtime.is_unbalanced.store(results.findings.left_open.count > 0, SeqCst);
    results.trees.sort_by_key(|tree| tree.thread);
    results.timers.sort_by_key(|timer| timer.index);
    written.extend(profile::write(config, &results.trees));
    written.extend(lock(&runtime.gpu.profile).write(config));
    written.extend(runtime.metadata.as_ref().and_then(|file| file.complete(config, &results)));
    written.extend(contained(|| profile::leave_ranks(config)).unwrap_or_default());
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
        run_finalizers();
        // In case one of those destructors crashes.
        if let Some(file) = &runtime.trace {
            thread::shielded(|| runtime.slots().iter().for_each(|slot| slot.flush(file)));
        }
    });
}

pub extern "C" fn at_end() {
    contained(|| {
        sampling::stop();
        mpi::report();
        let Some(runtime) = Runtime::current() else { return };
        finalize();
        if runtime.config.loaded.settings.ci.value && runtime.is_unbalanced.load(SeqCst) {
            console::error("regions were left open and CI is on, so the exit status is 1");
            exit_without_handlers(1);
        }
    });
}
