//! Connects the library to the process's switch for collection, and to `rocprof-rs control`.

use std::fs;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rocprof_control::{Collector, Switch, has_been_off, variables, was_on_during};
use rocprof_gpu_activity::Tracer;
use rocprof_guest::guard::uninterrupted;
use rocprof_guest::identity::inherited;
use rocprof_guest::{lock, os, warn};
use rocprof_records::periods;
use rocprof_settings::regions::RegionSettings;

use crate::recording::{Runtime, Start};
use crate::sampling;

pub const COLLECTOR: Collector = Collector::new(flush, |text| warn!("{text}"));

static START: OnceLock<Start> = OnceLock::new();

/// Applies `TRACE_DELAY` and `TRACE_DURATION`, which count from the first call. `rocprof-rs run` has
/// already done so if they are variables, and its options override them.
pub fn set_up(settings: &RegionSettings, start: Start) {
    START.get_or_init(|| start);
    static LOADED_NS: OnceLock<u64> = OnceLock::new();
    let loaded_ns = *LOADED_NS.get_or_init(os::now_ns);
    let delay = settings.trace_delay.value;
    let duration = Some(settings.trace_duration.value).filter(|time| !time.is_zero());
    let is_limited = settings.enabled.value && (!delay.is_zero() || duration.is_some());
    if is_limited && inherited(variables::WINDOW).is_none() {
        let window = variables::window_after(loaded_ns, delay, duration);
        Switch::current().limit_to(if delay.is_zero() { 0 } else { window.start }..window.end);
    }
}

/// Has the periods of collection written beside a new runtime's files.
pub fn record_periods(runtime: &Runtime) {
    if runtime.metadata.is_none() {
        return;
    }
    let (config, folder) = (runtime.config, runtime.config.output_folder());
    let execs = config.exec_count.load(Relaxed);
    let path =
        folder.join(periods::of_regions(std::process::id(), config.loaded.process.rank, execs));
    // An earlier run with the same pid may have left one, and its other files are replaced too.
    let _ = fs::remove_file(&path);
    // Inside a raw folder, the reader moves this library's records to ROCm's clock.
    let is_joined = inherited("ROCP_OUTPUT_DIR").is_some_and(|raw| folder.starts_with(raw));
    let clock = if is_joined { libc::CLOCK_BOOTTIME } else { libc::CLOCK_MONOTONIC };
    rocprof_control::record_periods(Some(path), || os::clock_ns(clock).unwrap_or(0));
}

/// Says why the results are empty. `rocprof-rs run` says so once for all processes instead.
pub fn warn_if_never_on() {
    let switch = Switch::current();
    if !switch.is_shared() && has_been_off() && !was_on_during(0..os::now_ns()) {
        warn!("nothing was recorded, because the process ended before TRACE_DELAY had passed");
    }
}

fn flush() -> bool {
    sampling::wait_until_saved();
    // A process that is only sampled has no runtime yet, and a report needs its files.
    let Some(runtime) = START.get().and_then(|start| start()) else { return true };
    let is_complete = Tracer::flush();
    uninterrupted(|| {
        let _finishing = lock(&runtime.finishing);
        runtime.is_finished.load(SeqCst) || runtime.flush_all()
    }) && is_complete
}
