//! GPU activity: HIP and HSA calls as regions, roctx ranges, and a track for each queue.

mod late_start;
mod listener;

use std::time::Duration;

pub use late_start::ATTACHING_THREAD;
pub use listener::Listener;
use rocprof_gpu_activity::{HsaLoad, Options, Tracer, has_roctx};
use rocprof_guest::guard::uninterrupted;
use rocprof_settings::regions::RegionSettings;

use crate::recording::Runtime;

/// Returns `None` if GPU activity is switched off.
pub fn options(settings: &RegionSettings) -> Option<Options> {
    let hsa_calls = &settings.roctracer_hsa_api_types.value;
    (settings.enabled.value && settings.use_roctracer.value).then(|| Options {
        hsa_calls: settings.roctracer_hsa_api.value.then(|| hsa_calls.clone()),
        hsa_copies: settings.roctracer_hsa_activity.value,
        flush_period: Duration::from_millis(settings.flush_period_ms.value.max(1)),
    })
}

/// Attaches to ROCm if the program has loaded it. If not, [`on_hsa_load`] attaches later.
pub fn start(settings: &RegionSettings, listener: &'static Listener) {
    if let Some(options) = options(settings) {
        uninterrupted(|| late_start::attach(options, listener));
    }
}

/// Attaches from our constructor, because a program may open ranges before it calls HIP or this
/// library. No other thread can hold the loader's lock then.
pub fn start_for_roctx(settings: &RegionSettings, listener: &'static Listener) {
    if let Some(options) = options(settings).filter(|_| has_roctx()) {
        uninterrupted(|| Tracer::start(&options, listener));
    }
}

pub fn on_hsa_load(settings: &RegionSettings, listener: &'static Listener, load: &HsaLoad) {
    if let Some(options) = options(settings) {
        Tracer::on_hsa_load(&options, listener, load);
    }
}

/// Records the work that is in flight, and the ranges that were never stopped.
pub fn finish(runtime: &Runtime) {
    Tracer::finish();
    listener::stop_open_ranges(runtime);
}
