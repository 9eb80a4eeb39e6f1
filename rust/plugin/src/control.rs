//! Connects the plugin to the process's switch for collection, and to `rocprof-rs control`.

use std::sync::Mutex;
use std::time::Duration;

use log::warn;
use rocprof_control::{Collector, Switch, variables};
use rocprof_guest::identity::inherited;
use rocprof_guest::{PerProcess, lock};

use crate::bridge::ffi;
use crate::state::with_trace;
use crate::{drain, periods};

/// Whether a flush may call into ROCm. It holds the lock meanwhile, which keeps the exit waiting.
static MAY_FLUSH: PerProcess<Mutex<bool>> = PerProcess::new();

/// Call this at each initialisation, without the plugin's lock.
pub fn attach() {
    let switch = Switch::find();
    if !switch.is_shared() {
        // roctracer then follows `roctracer_stop` and `ROCP_CTRL_RATE` by itself.
        if inherited(variables::IN_RANGE).is_some() {
            warn!("--in-range has no effect here, because LD_PRELOAD has been changed");
        }
        if inherited(variables::WINDOW).is_none() {
            return;
        }
    }
    MAY_FLUSH.set(Mutex::new(true));
    Collector::new(flush, |text| warn!("{text}")).attach();
    switch.start_periods();
    switch.gate_hip(periods::admits_hip_call);
    let path = with_trace(|trace| trace.output.periods_path()).flatten();
    let offset = rocprof_control::record_periods(path, || ffi::timestamp().unwrap_or(0));
    with_trace(|trace| trace.periods.markers.clock_offset = offset);
}

/// Waits for a flush that is under way, and then allows or refuses later ones.
pub fn allow_flushes(is_allowed: bool) {
    MAY_FLUSH.get_at_exit().inspect(|may_flush| *lock(may_flush) = is_allowed);
}

fn flush() -> bool {
    let Some(may_flush) = MAY_FLUSH.get().map(lock).filter(|may_flush| **may_flush) else {
        return with_trace(|trace| trace.is_finished).unwrap_or(true);
    };
    let timeout = with_trace(|trace| trace.kernel_timeout).filter(|timeout| !timeout.is_zero());
    let has_finished = drain::synchronize_within(timeout.unwrap_or(Duration::MAX));
    let is_delivered = drain::wait_for_delivery();
    drop(may_flush);
    let is_written = with_trace(|trace| {
        trace.periods.write_held_back(&mut trace.output);
        trace.output.flush()
    });
    has_finished && is_delivered && is_written != Some(false)
}
