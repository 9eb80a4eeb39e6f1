//! Starts and stops `rocprof-sampling`, and writes its results.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use rocprof_guest::guard::{catch_panic, uninterrupted};
use rocprof_guest::{PerProcess, error, fork, lock, warn};
use rocprof_launch::command::starts_ranks;
use rocprof_profile::samples;
use rocprof_sampling::{Options, Recording, Sampler};

use crate::config::Config;
use crate::copies::is_main_copy;
use crate::metadata::ThreadTimer;
use crate::recording::{Runtime, Start};
use crate::{collapse, gpu, journal, when};

const PROFILER_THREADS: &[&str] =
    &["rocprof-", "roctracer-", gpu::ATTACHING_THREAD, "gpu-drain", "gpu-flush"];
const MIN_DELAY: Duration = Duration::from_millis(1);

/// The sampling of one process.
struct Session {
    options: Options,
    sampler: Sampler,
    is_stopped: AtomicBool,
    recording: Mutex<Option<Recording>>,
}

static CONFIG: OnceLock<&Config> = OnceLock::new();
static SESSION: PerProcess<Session> = PerProcess::new();

/// Starts sampling, if the settings ask for it. A launcher inherits them only to pass them on.
pub fn start(config: &'static Config) {
    let settings = &config.loaded.settings;
    let is_launcher = config.loaded.process.command.first().is_some_and(|it| starts_ranks(it));
    if settings.use_sampling.value && settings.enabled.value && !is_launcher && is_main_copy() {
        // This comes first, so that a child closes its parent's socket before it opens its own.
        when::COLLECTOR.attach();
        if CONFIG.set(config).is_ok() {
            fork::in_child(start_in_child);
        }
        start_with(Options {
            period: Duration::try_from_secs_f64(settings.sampling_frequency.value.0.recip())
                .unwrap_or(Duration::MAX),
            delay: settings.sampling_delay.value.max(MIN_DELAY),
            has_timeline: samples::has_tracks(settings) || settings.timeline_sampling.value,
            own_threads: PROFILER_THREADS,
            save: |changes| {
                _ = CONFIG.get().inspect(|config| journal::samples::save(config, changes))
            },
            on_end: journal::samples::wait_for_compaction,
        });
    }
}

fn start_with(options: Options) {
    match Sampler::start(options) {
        Ok(sampler) => {
            SESSION.set(Session {
                options,
                sampler,
                is_stopped: false.into(),
                recording: None.into(),
            });
        }
        Err(error) => error!("{error}; there will be no samples"),
    }
}

extern "C" fn start_in_child() {
    if let Some(parent) = SESSION.last().filter(|parent| !parent.is_stopped.load(SeqCst)) {
        catch_panic(|| when::COLLECTOR.attach_in_child());
        catch_panic(|| uninterrupted(|| start_with(parent.options)));
    }
}

/// Stops sampling. If there are samples it starts the runtime, so a process without any creates no
/// files.
pub fn stop(start: Start) {
    let Some(session) = SESSION.get_at_exit() else { return };
    uninterrupted(|| {
        // The lock is held throughout, so that an exit on another thread waits for the samples.
        let mut kept = lock(&session.recording);
        if session.is_stopped.swap(true, SeqCst) {
            return;
        }
        let mut recording = session.sampler.finish();
        report_notes(&mut recording);
        if !recording.threads.is_empty() {
            start();
            *kept = Some(recording);
        }
    });
}

/// Returns once the samples that have been taken are in the journal.
pub fn wait_until_saved() {
    SESSION.get_at_exit().into_iter().for_each(|session| session.sampler.wait_for_round());
}

/// Adds the samples to the trace, and writes their profiles.
pub fn write(runtime: &Runtime, timers: &[ThreadTimer]) -> Vec<PathBuf> {
    let Some(mut recording) =
        SESSION.get_at_exit().and_then(|session| lock(&session.recording).take())
    else {
        return Vec::new();
    };
    let (config, settings) = (runtime.config, &runtime.config.loaded.settings);
    let known = timers.iter().map(|timer| (timer.tid, timer.index));
    let indices = samples::thread_indices(&recording, std::process::id(), known);
    if let Some(file) = runtime.files.trace.as_ref().filter(|_| samples::has_tracks(settings)) {
        let mut append = |bytes: &[u8]| _ = file.append(bytes);
        samples::write_tracks(file.process, &recording, &indices, config.annotates, &mut append);
    }
    let mut written = Vec::new();
    samples::tables(settings, &mut recording, &indices, &mut |metric, table| {
        written.extend(collapse::write_table(config, metric, table));
    });
    report_notes(&mut recording);
    written
}

fn report_notes(recording: &mut Recording) {
    // The ranks and workers of a job mostly have the same notes, so a quiet job prints only one's.
    let prints_notes = CONFIG.get().is_none_or(|config| {
        let is_first =
            config.loaded.process.rank.unwrap_or(0) == 0 && config.loaded.child_pid().is_none();
        is_first || config.is_verbose(0)
    });
    recording.notes.drain(..).filter(|_| prints_notes).for_each(|note| warn!("sampling: {note}"));
}
