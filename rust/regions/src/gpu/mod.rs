//! GPU activity: HIP's and HSA's calls as regions, roctx's ranges, and a track for each queue.

mod entry;
mod late_start;
mod profile;
mod ranges;
mod unreported;

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, Once};
use std::time::Duration;

use rocprof_gpu_activity::{self as activity, Api, HsaLoad, Marker, Operation, Options, Tracer};
use rocprof_guest::lock;
use rocprof_perfetto::Value;
use rocprof_perfetto::live::Annotations;
use rocprof_profile::journal::Regions;
use rocprof_settings::regions::RegionSettings;

pub use self::profile::Profile;
use self::ranges::{Ranges, Started};
use self::unreported::Unreported;
use crate::journal::Journal;
use crate::recorder::Call;
use crate::runtime::Runtime;
use crate::{Category, Track, console, os, process, thread};

pub const ATTACHING_THREAD: &str = "gpu-attach";
/// Ranges that are started and never stopped must not fill the memory.
const MOST_STARTED: usize = 65_536;

/// By their names in omnitrace.
struct Categories {
    /// By API.
    calls: [Category; 2],
    /// By API.
    operations: [Category; 2],
    roctx: Category,
}

static CATEGORIES: LazyLock<Categories> = LazyLock::new(|| Categories {
    calls: ["rocm_hip", "rocm_hsa"].map(Category::named),
    operations: ["device_hip", "device_hsa"].map(Category::named),
    roctx: Category::named("rocm_roctx"),
});

/// What one process has recorded.
#[derive(Default)]
pub struct Recording {
    pub profile: Mutex<Profile>,
    /// By API, device and queue.
    tracks: Mutex<BTreeMap<[u64; 3], Track>>,
    ranges: Mutex<Ranges>,
    unreported: Unreported,
}

impl Recording {
    /// Adds what has changed to the journal.
    pub fn save(&self, journal: &Journal<Regions>) {
        lock(&self.profile).save(journal);
        lock(&self.ranges).save(journal);
        self.unreported.save(journal);
    }
}

fn options(settings: &RegionSettings) -> Option<Options> {
    let hsa_calls = &settings.roctracer_hsa_api_types.value;
    (settings.enabled.value && settings.use_roctracer.value).then(|| Options {
        hsa_calls: settings.roctracer_hsa_api.value.then(|| hsa_calls.clone()),
        hsa_copies: settings.roctracer_hsa_activity.value,
        flush_period: Duration::from_millis(settings.flush_period_ms.value.max(1)),
    })
}

/// Attaches to ROCm if the program has loaded it. If not, ROCr calls [`on_hsa_load`] in time.
pub fn start(settings: &RegionSettings) {
    // Makes the linker take them from a static library.
    std::hint::black_box(&entry::HSA_AMD_TOOL_PRIORITY);
    if let Some(options) = options(settings) {
        thread::shielded(|| late_start::attach(options));
    }
}

/// A program may open ranges before it first calls HIP or this library. The caller is our own
/// constructor, so no other thread has the loader's lock.
pub fn start_for_roctx(settings: &RegionSettings) {
    if let Some(options) = options(settings).filter(|_| activity::has_roctx()) {
        thread::shielded(|| Tracer::start(&options, &Listener));
    }
}

fn on_hsa_load(load: &HsaLoad) {
    let config = process::with(Runtime::configure);
    if let Some(options) = config.and_then(|config| options(&config.loaded.settings)) {
        Tracer::on_hsa_load(&options, &Listener, load);
    }
}

/// Records the work that is in flight, and the ranges that were never stopped.
pub fn finish(runtime: &Runtime) {
    Tracer::finish();
    let started = Vec::from_iter(std::iter::from_fn(|| lock(&runtime.gpu.ranges).stop_oldest()));
    if let Some((name, _)) = started.first() {
        let (count, first) = (started.len(), console::quoted(name));
        console::warn(format_args!("roctx ranges never stopped: {count}, the first being {first}"));
    }
    started.into_iter().for_each(end_range);
}

fn end_range((name, begin_ns): Started) {
    static TRACK: LazyLock<Track> =
        LazyLock::new(|| Track::new(CATEGORIES.roctx, &[], || "roctx ranges".into()));
    let at = |time_ns| Call { time_ns: Some(time_ns), ..Call::new(CATEGORIES.roctx, &name) };
    let end = at(os::now_ns());
    TRACK.push(&at(begin_ns));
    TRACK.pop(&end);
}

/// What a call and its operations have in common: an id, and an arrow if there is to be one.
fn link(runtime: &Runtime, correlation: u64, has_arrow: bool, to: &mut Annotations) {
    if runtime.config.annotates {
        to.add("corr_id", Value::Count(correlation));
    }
    if let Some(trace) = runtime.files.trace.as_ref().filter(|_| has_arrow && correlation != 0) {
        to.add_flow(trace.process.salt.wrapping_add(correlation));
    }
}

/// The program may have changed the settings since the library was loaded.
fn runtime_if_on() -> Option<&'static Runtime> {
    Runtime::get().filter(|runtime| runtime.config.loaded.settings.use_roctracer.value)
}

struct Listener;

impl activity::Listener for Listener {
    fn now_ns(&self) -> u64 {
        os::now_ns()
    }

    fn call_begins(&self, call: &activity::Call) {
        let Some(runtime) = runtime_if_on() else { return };
        let calls = CATEGORIES.calls;
        if call.may_launch && call.api == Api::Hip {
            runtime.gpu.unreported.launch(call.correlation);
        }
        if call.may_launch && runtime.config.profile.is_some() {
            let index = thread::init_thread();
            thread::record(|recorder| {
                let around = recorder.open_regions().filter(|(own, _)| !calls.contains(own));
                let (mut profile, around) = (lock(&runtime.gpu.profile), around.map(|own| own.1));
                profile.launch(runtime.config, call.correlation, index.unwrap_or(0), around);
            });
        }
        let category = calls[call.api as usize];
        if !category.is_off() {
            let annotate = |to: &mut _| link(runtime, call.correlation, call.may_launch, to);
            let plain = Call::new(category, call.name.as_bytes());
            thread::push(&Call { annotate: Some(&annotate), is_from_rocm: true, ..plain });
        }
    }

    fn call_ends(&self, call: &activity::Call) {
        let category = CATEGORIES.calls[call.api as usize];
        let Some(runtime) = runtime_if_on().filter(|_| !category.is_off()) else { return };
        if runtime.critical.is_some() {
            thread::record(|recorder| recorder.log.as_mut().map(|log| log.expect_call(call)));
        }
        thread::pop(&Call::new(category, call.name.as_bytes()));
    }

    fn marker(&self, marker: Marker) {
        let category = CATEGORIES.roctx;
        let Some(runtime) = runtime_if_on().filter(|_| !category.is_off()) else { return };
        match marker {
            Marker::Mark(name) => thread::mark(&Call::new(category, name)),
            Marker::Push(name) => thread::push(&Call::new(category, name)),
            Marker::Pop => {
                let name = thread::record(|recorder| recorder.newest(category).map(Vec::from));
                let name = name.flatten().unwrap_or_else(|| b"roctxRangePop".into());
                thread::pop(&Call::new(category, &name));
            }
            Marker::Start(id, name) => {
                // The thread that saves the range runs only while some thread is set up.
                thread::init_thread();
                let mut started = lock(&runtime.gpu.ranges);
                started.start(id, (name.into(), os::now_ns()));
                let oldest = (started.len() > MOST_STARTED).then(|| started.stop_oldest());
                drop(started);
                if let Some(range) = oldest.flatten() {
                    static WARNING: Once = Once::new();
                    WARNING.call_once(|| {
                        console::warn(format_args!(
                            "{MOST_STARTED} roctx ranges are open, so each new one ends the \
                             oldest: is a roctxRangeStop missing?"
                        ));
                    });
                    end_range(range);
                }
            }
            Marker::Stop(id) => {
                let range = lock(&runtime.gpu.ranges).stop(id);
                range.into_iter().for_each(end_range);
            }
        }
    }

    fn operation(&self, operation: &Operation) {
        let category = CATEGORIES.operations[operation.api as usize];
        let Some(runtime) = runtime_if_on() else { return };
        let &Operation { api, device, queue, .. } = operation;
        if api == Api::Hip {
            runtime.gpu.unreported.report(operation.correlation, operation.end_ns);
        }
        if !category.is_on() {
            return;
        }
        if runtime.files.trace.is_some() {
            let keys = [api as u64, device.into(), queue];
            let track = *lock(&runtime.gpu.tracks).entry(keys).or_insert_with(|| {
                Track::new(category, &keys, || match api {
                    Api::Hip => format!("HIP Activity Device {device}, Queue {queue}"),
                    Api::Hsa => "HSA Activity".into(),
                })
            });
            let annotate = |to: &mut Annotations| {
                link(runtime, operation.correlation, true, to);
                if let Some(bytes @ 1..) = operation.bytes.filter(|_| runtime.config.annotates) {
                    to.add("bytes", Value::Count(bytes));
                }
            };
            let plain =
                Call { is_from_rocm: true, ..Call::new(category, operation.name.as_bytes()) };
            track.push(&Call {
                time_ns: Some(operation.begin_ns),
                annotate: Some(&annotate),
                ..plain
            });
            track.pop(&Call { time_ns: Some(operation.end_ns), ..plain });
        }
        if runtime.config.profile.is_some() {
            lock(&runtime.gpu.profile).add(runtime.config, operation);
            // The writing thread has ended with the last thread that marked a region.
            if !runtime.has_threads() {
                thread::shielded(|| runtime.save());
            }
        }
        if let Some(records) = runtime.critical.as_ref().filter(|_| api == Api::Hip) {
            lock(records).add_operation(operation);
        }
    }

    fn warn(&self, message: &str) {
        console::warn(message);
    }
}
