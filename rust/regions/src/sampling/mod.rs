//! Call-stack samples: when `rocprof-sampling` starts and stops, and where its results go.

mod entry;
mod notice;
mod profile;
mod trace;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use rocprof_guest::os::in_forked_child;
use rocprof_guest::{Latest, lock};
use rocprof_sampling::{Options, Recording, Sampler};

use crate::config::Config;
use crate::ffi::contained;
use crate::metadata::ThreadTimer;
use crate::runtime::Runtime;
use crate::{console, gpu, thread};

const OWN_THREADS: &[&str] = &["rocprof-regions", gpu::ATTACHING_THREAD, "gpu-drain", "gpu-flush"];
const SHORTEST_DELAY: Duration = Duration::from_millis(1);

/// The sampling of one process.
struct Session {
    pid: u32,
    options: Options,
    sampler: Sampler,
    is_stopped: AtomicBool,
    recording: Mutex<Option<Recording>>,
}

static SESSION: Latest<Session> = Latest::new();

/// Starts sampling, if the settings ask for it.
pub fn start(config: &'static Config) {
    let settings = &config.loaded.settings;
    if settings.use_sampling.value && settings.enabled.value {
        static CONFIG: OnceLock<&Config> = OnceLock::new();
        if CONFIG.set(config).is_ok() {
            in_forked_child(start_in_child);
        }
        start_with(Options {
            period: Duration::try_from_secs_f64(settings.sampling_frequency.value.0.recip())
                .unwrap_or(Duration::MAX),
            delay: settings.sampling_delay.value.max(SHORTEST_DELAY),
            has_timeline: trace::is_wanted(config) || settings.timeline_sampling.value,
            own_threads: OWN_THREADS,
            on_first_sample: || CONFIG.get().copied().into_iter().for_each(notice::post),
        });
    }
}

fn start_with(options: Options) {
    match Sampler::start(options) {
        Ok(sampler) => {
            let (pid, is_stopped) = (std::process::id(), false.into());
            SESSION.set(Session { pid, options, sampler, is_stopped, recording: None.into() });
        }
        Err(error) => console::error(format_args!("{error}; there will be no samples")),
    }
}

extern "C" fn start_in_child() {
    if let Some(parent) = SESSION.get().filter(|parent| !parent.is_stopped.load(SeqCst)) {
        contained(|| thread::shielded(|| start_with(parent.options)));
    }
}

fn session() -> Option<&'static Session> {
    SESSION.get().filter(|session| session.pid == std::process::id())
}

/// Stops sampling. Only now, and only if there are samples, does it start the runtime, which
/// creates files.
pub fn stop() {
    let Some(session) = session() else { return };
    thread::shielded(|| {
        // Held to the end, so that an exit on another thread waits for the samples.
        let mut kept = lock(&session.recording);
        if session.is_stopped.swap(true, SeqCst) {
            return;
        }
        let recording = session.sampler.finish();
        for note in &recording.notes {
            console::warn(format_args!("sampling: {note}"));
        }
        if !recording.threads.is_empty() {
            Runtime::get();
            *kept = Some(recording);
        }
    });
}

/// Adds the samples to the trace, and writes their profiles.
pub fn write(runtime: &Runtime, timers: &[ThreadTimer]) -> Vec<PathBuf> {
    let Some(mut recording) = session().and_then(|session| lock(&session.recording).take()) else {
        return Vec::new();
    };
    let indices = thread_indices(&recording, timers);
    if let Some(file) = runtime.trace.as_ref().filter(|_| trace::is_wanted(runtime.config)) {
        trace::write(file, &recording, &indices, runtime.config.annotates);
    }
    let written = profile::write(runtime.config, &mut recording, &indices);
    notice::withdraw();
    written
}

/// A thread that marked regions keeps its index. The others follow, in the order of their ids.
fn thread_indices(recording: &Recording, timers: &[ThreadTimer]) -> Vec<u32> {
    let mut known: HashMap<_, _> = timers.iter().map(|timer| (timer.tid, timer.index)).collect();
    known.insert(std::process::id() as i32, 0);
    let mut last = known.values().copied().max().unwrap_or(0);
    let mut order: Vec<_> = recording.threads.iter().map(|thread| thread.tid).zip(0..).collect();
    // The record of all late threads has the id 0, and comes last.
    order.sort_by_key(|&(tid, _)| (tid == 0, tid));
    let mut indices = vec![0; order.len()];
    for (tid, place) in order {
        indices[place] = known.remove(&tid).unwrap_or_else(|| {
            last += 1;
            last
        });
    }
    indices
}
