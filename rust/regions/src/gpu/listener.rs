//! Turns ROCm's calls, markers and GPU operations into regions.

use std::iter;
use std::sync::{LazyLock, Once};

use rocprof_control::{Switch, has_been_off, was_on_during};
use rocprof_gpu_activity::{ActivityRecord, ApiCallback, Marker};
use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{lock, os, warn};
use rocprof_model::{Api, Span};
use rocprof_perfetto::Value;
use rocprof_perfetto::live::Annotations;

use crate::category::Category;
use crate::process;
use crate::recording::gpu::OpenRange;
use crate::recording::{RegionEvent, Runtime, Start, quoted, thread};
use crate::track::Track;

/// Ranges that are started and never stopped must not fill the memory.
const MAX_OPEN_RANGES: usize = 65_536;

/// The categories, under omnitrace's names. The arrays are indexed by [`Api`].
struct Categories {
    calls: [Category; 2],
    operations: [Category; 2],
    roctx: Category,
}

static CATEGORIES: LazyLock<Categories> = LazyLock::new(|| Categories {
    calls: ["rocm_hip", "rocm_hsa"].map(process::category),
    operations: ["device_hip", "device_hsa"].map(process::category),
    roctx: process::category("rocm_roctx"),
});

pub struct Listener {
    /// A HIP or roctx call may be the library's first event.
    pub start: Start,
}

impl Listener {
    /// Checks the setting again, because the program may have changed it since we attached.
    fn runtime(&self) -> Option<&'static Runtime> {
        (self.start)().filter(|runtime| runtime.config.loaded.settings.use_roctracer.value)
    }

    /// Remembers the regions that are open around a launch, for the profile of GPU time.
    fn add_launch(&self, runtime: &Runtime, correlation: u64) {
        let index = thread::register(self.start).unwrap_or(0);
        thread::record(self.start, |recorder| {
            let open = recorder.open_regions();
            let regions = open.filter(|(category, _)| !CATEGORIES.calls.contains(category));
            let names = regions.map(|(_, name)| name);
            lock(&runtime.gpu.profile).launch(runtime.config, correlation, index, names);
        });
    }

    fn start_range(&self, runtime: &Runtime, id: u64, name: &[u8]) {
        // The writer thread saves the range, and it runs only while some thread is registered.
        thread::register(self.start);
        let mut ranges = lock(&runtime.gpu.ranges);
        ranges.start(id, (name.into(), os::now_ns()));
        let oldest = (ranges.len() > MAX_OPEN_RANGES).then(|| ranges.stop_oldest());
        drop(ranges);
        if let Some(range) = oldest.flatten() {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                warn!(
                    "{MAX_OPEN_RANGES} roctx ranges are open, so each new one ends the oldest: is \
                     a roctxRangeStop missing?"
                );
            });
            end_range(range);
        }
    }
}

impl rocprof_gpu_activity::Listener for Listener {
    fn call_begins(&self, call: &ApiCallback) {
        let Some(runtime) = self.runtime() else { return };
        let category = CATEGORIES.calls[call.api as usize];
        let is_launch = call.may_launch && Switch::current().is_on();
        if call.may_launch && has_been_off() {
            lock(&runtime.gpu.kept_launches).add(call.correlation, is_launch);
        }
        if is_launch && call.api == Api::Hip {
            runtime.gpu.unreported.launch(call.correlation);
        }
        if is_launch && runtime.config.profile.is_some() {
            self.add_launch(runtime, call.correlation);
        }
        if !category.is_off() {
            let annotate = |to: &mut _| correlate(runtime, call.correlation, call.may_launch, to);
            let plain = RegionEvent::new(category, call.name.as_bytes());
            let event = RegionEvent { annotate: Some(&annotate), is_from_rocm: true, ..plain };
            thread::push(&event, self.start);
        }
    }

    fn call_ends(&self, call: &ApiCallback) {
        let category = CATEGORIES.calls[call.api as usize];
        let Some(runtime) = self.runtime().filter(|_| !category.is_off()) else { return };
        if runtime.critical.is_some() {
            thread::record(self.start, |recorder| {
                recorder.critical_log.as_mut().map(|log| log.correlation = Some(call.correlation))
            });
        }
        let add_arguments = |to: &mut _| add_arguments(call, to);
        let has_arguments = call.stream.is_some() || call.argument.is_some();
        let annotate = has_arguments.then_some(&add_arguments as _);
        let event = RegionEvent { annotate, ..RegionEvent::new(category, call.name.as_bytes()) };
        thread::pop(&event, self.start);
    }

    fn marker(&self, marker: Marker) {
        let (category, start) = (CATEGORIES.roctx, self.start);
        let Some(runtime) = self.runtime().filter(|_| !category.is_off()) else { return };
        match marker {
            Marker::Mark(name) => thread::mark(&RegionEvent::new(category, name), start),
            Marker::Push(name) => thread::push(&RegionEvent::new(category, name), start),
            Marker::Pop => {
                let name =
                    thread::record(start, |recorder| recorder.newest(category).map(Vec::from));
                let name = name.flatten().unwrap_or_else(|| b"roctxRangePop".into());
                thread::pop(&RegionEvent::new(category, &name), start);
            }
            Marker::Start(id, name) => self.start_range(runtime, id, name),
            Marker::Stop(id) => {
                let range = lock(&runtime.gpu.ranges).stop(id);
                range.into_iter().for_each(end_range);
            }
        }
    }

    fn operation(&self, operation: &ActivityRecord) {
        let category = CATEGORIES.operations[operation.api as usize];
        let Some(runtime) = self.runtime() else { return };
        if operation.api == Api::Hip {
            runtime.gpu.unreported.report(operation.correlation, operation.span.end);
        }
        let is_kept = || lock(&runtime.gpu.kept_launches).contains(operation.correlation);
        if !category.is_on() || has_been_off() && !is_kept() {
            return;
        }
        if runtime.files.trace.is_some() {
            trace_operation(runtime, category, operation);
        }
        if runtime.config.profile.is_some() {
            lock(&runtime.gpu.profile).add(runtime.config, operation);
            // The writer thread has ended with the last registered thread, so save here.
            if !runtime.writer.has_threads() {
                uninterrupted(|| runtime.save());
            }
        }
        if let Some(file) = runtime.critical.as_ref().filter(|_| operation.api == Api::Hip) {
            file.add_operation(category, operation);
        }
    }
}

/// Adds the arguments that say what a HIP call waits for, under the names of its parameters.
fn add_arguments(call: &ApiCallback, to: &mut Annotations) {
    if let Some(handle) = call.stream {
        to.add("stream", Value::Address(handle));
    }
    match call.role.argument().zip(call.argument) {
        Some(("event", handle)) => to.add("event", Value::Address(handle)),
        Some((name, number)) => to.add(name, Value::Count(number)),
        None => {}
    }
}

fn trace_operation(runtime: &Runtime, category: Category, operation: &ActivityRecord) {
    let keys = [operation.api as u64, operation.gpu.into(), operation.queue];
    let new_track = || process::track(category, &keys, || operation.track_name());
    let track = *lock(&runtime.gpu.tracks).entry(keys).or_insert_with(new_track);
    let annotate = |to: &mut Annotations| {
        correlate(runtime, operation.correlation, true, to);
        if let Some(bytes @ 1..) = operation.bytes.filter(|_| runtime.config.annotates) {
            to.add("bytes", Value::Count(bytes));
        }
    };
    let plain = RegionEvent::new(category, operation.name.as_bytes());
    let event = RegionEvent { annotate: Some(&annotate), is_from_rocm: true, ..plain };
    add_slice(track, event, operation.span);
}

/// Adds the id that a call shares with its operations, and a flow between them if `has_flow`.
fn correlate(runtime: &Runtime, correlation: u64, has_flow: bool, to: &mut Annotations) {
    if runtime.config.annotates {
        to.add("corr_id", Value::Count(correlation));
    }
    if let Some(trace) = runtime.files.trace.as_ref().filter(|_| has_flow && correlation != 0) {
        to.add_flow(trace.process.salt.wrapping_add(correlation));
    }
}

/// Records a finished slice on a track. Only its beginning gets the event's annotations.
fn add_slice(track: Track, event: RegionEvent, span: Span) {
    thread::record_on_track(track, Runtime::current, |recorder| {
        recorder.push(&RegionEvent { time_ns: Some(span.begin), ..event });
        recorder.pop(&RegionEvent { time_ns: Some(span.end), annotate: None, ..event });
    });
}

fn end_range((name, begin_ns): OpenRange) {
    static TRACK: LazyLock<Track> =
        LazyLock::new(|| process::track(CATEGORIES.roctx, &[], || "roctx ranges".into()));
    let span = Span { begin: begin_ns, end: os::now_ns() };
    if was_on_during(span.begin..span.end + 1) {
        add_slice(*TRACK, RegionEvent::new(CATEGORIES.roctx, &name), span);
    }
}

/// Ends the roctx ranges that the program never stopped, with a warning.
pub fn stop_open_ranges(runtime: &Runtime) {
    let open: Vec<_> = iter::from_fn(|| lock(&runtime.gpu.ranges).stop_oldest()).collect();
    if let Some((name, _)) = open.first() {
        warn!("roctx ranges never stopped: {}, the first being {}", open.len(), quoted(name));
    }
    open.into_iter().for_each(end_range);
}
