//! Starts the library at its first use, and ends it at exit.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{hint, mem, thread};

use rocprof_guest::error;
use rocprof_guest::guard::{catch_panic, is_inside, uninterrupted};
use rocprof_guest::os::{at_exit, exit_without_handlers, write_stderr};

use crate::config::Config;
use crate::journal::descendants;
use crate::process::{self, Process};
use crate::recording::Runtime;
use crate::{finish, fork, gpu, loader, mpi, sampling, when};

pub static GPU_LISTENER: gpu::Listener = gpu::Listener { start };

/// Returns this process's runtime, and starts it if need be. Returns `None` if the library is
/// switched off, or was finalised before its first use.
pub fn start() -> Option<&'static Runtime> {
    Runtime::current().or_else(start_runtime)
}

#[cold]
fn start_runtime() -> Option<&'static Runtime> {
    fork::install_handlers();
    let runtime = process::with(|process| {
        let fork_ns = process.fork.as_ref().map(|fork| fork.time_ns);
        Runtime::current().or_else(|| {
            let config = configure_locked(process)?;
            when::COLLECTOR.attach();
            Some(Runtime::create(config, fork_ns)).inspect(|runtime| when::record_periods(runtime))
        })
    })?;
    let settings = &runtime.config.loaded.settings;
    gpu::start(settings, &GPU_LISTENER);
    if !mpi::start(settings, start) {
        runtime.config.info(0, "USE_MPIP: no code that is loaded calls a shared MPI library");
    }
    Some(runtime)
}

/// Reads the settings once, and starts sampling. This creates no file.
pub fn configure() -> Option<&'static Config> {
    fork::install_handlers();
    process::with(configure_locked)
}

fn configure_locked(process: &mut Process) -> Option<&'static Config> {
    if process.config.is_none() && !process.is_finished {
        let config: &Config =
            Box::leak(Box::new(Config::load(process.flavour, &process.overrides)));
        process.config = Some(config);
        process.is_finished = !config.loaded.settings.enabled.value;
        process.categories().for_each(|category| category.force(process.starts_enabled(category)));
        at_exit(before_static_destructors);
        // Nothing else refers to these, so the linker would not take them from a static library.
        hint::black_box((
            &loader::CONSTRUCTOR,
            &loader::DESTRUCTOR,
            &loader::HSA_AMD_TOOL_PRIORITY,
        ));
        when::set_up(&config.loaded.settings, start);
        sampling::start(config);
    }
    process.config.filter(|_| !process.is_finished)
}

pub fn finalize() {
    if is_inside() {
        return leave_for_recovery();
    }
    sampling::stop(start);
    if let Some(runtime) = Runtime::current() {
        run_finalizers();
        gpu::finish(runtime);
    }
    process::with(|process| {
        process.is_finished = true;
        process.categories().for_each(|category| category.force(false));
    });
    // Another thread may have started the runtime since the check above.
    if let Some(runtime) = Runtime::current() {
        uninterrupted(|| finish::write_results(runtime));
    }
    recover_descendants();
}

/// Takes the place of finishing when a signal handler has interrupted the library. The interrupted
/// code may hold `malloc`'s lock or one of ours, so this neither allocates nor locks.
fn leave_for_recovery() {
    const MAX_WAIT: Duration = Duration::from_millis(500);
    const MESSAGE: &str = "[rocprof-regions] error: a signal handler has interrupted the library, so \
                           the results are unfinished; `rocprof-rs report FOLDER` completes them, \
                           but for the last events\n";
    // A process that saves each call has everything on disk already.
    let is_unsaved =
        |runtime: &&Runtime| !runtime.files.saves_each_call && !runtime.is_finished.load(SeqCst);
    if let Some(runtime) = Runtime::current_at_exit().filter(is_unsaved) {
        uninterrupted(|| {
            // The writer thread saves the other threads' events meanwhile.
            thread::sleep(runtime.config.flush_period.saturating_mul(3).min(MAX_WAIT));
            let _ = write_stderr(MESSAGE.as_bytes());
        });
    }
}

fn recover_descendants() {
    let is_verbose = || process::with(|process| process.config).is_none_or(|it| it.is_verbose(0));
    catch_panic(|| uninterrupted(|| descendants::recover(is_verbose)));
}

fn run_finalizers() {
    loop {
        let finalizers = process::with(|process| mem::take(&mut process.finalizers));
        if finalizers.is_empty() {
            return;
        }
        finalizers.into_iter().for_each(|finalizer| _ = catch_panic(finalizer));
    }
}

/// The exit handler. It runs before the destructors of static objects that are older than the first
/// region. The finalizers run here because they may need those objects. Recording goes on, because
/// the destructors may mark regions.
extern "C" fn before_static_destructors() {
    catch_panic(|| {
        let Some(runtime) = Runtime::current_at_exit().filter(|_| !is_inside()) else { return };
        run_finalizers();
        // Save now, in case one of those destructors crashes.
        uninterrupted(|| runtime.flush());
    });
}

/// Completes the files after all exit handlers and static destructors have run.
pub fn after_static_destructors() {
    if is_inside() {
        return leave_for_recovery();
    }
    sampling::stop(start);
    mpi::warn_of_missed_calls();
    let Some(runtime) = Runtime::current_at_exit() else { return recover_descendants() };
    finalize();
    if runtime.config.loaded.settings.ci.value && runtime.is_unbalanced.load(SeqCst) {
        error!("regions were left open and CI is on, so the exit status is 1");
        exit_without_handlers(1);
    }
}
