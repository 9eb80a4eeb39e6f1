//! What only a host in the same process can show: panics and allocations.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::sync::atomic::AtomicU64;
use std::thread;
use std::time::Duration;

use rocprof_collect::{Dispatch, Ending, Gpu, KernelCode, Options};
use rocprof_input::{FilterKind, Filters};
use rocprof_records::results::{Launch, Times, Value};
use rocprof_settings::tool::ToolSettings;
use tempfile::TempDir;

use super::*;
use crate::host::{Features, HostOptions, ListedMetric, Machine, QueuePosition, TraceChunk};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct CountingAllocator;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Every dispatch is complete at once.
#[derive(Default)]
struct FakeHost {
    panics_in_open: AtomicBool,
    panics_in_value: AtomicBool,
    /// What the collector's thread had allocated when it last read a dispatch.
    collector_allocations: AtomicU64,
}

impl Signals for FakeHost {
    fn enable_times(&self, _: Queue) -> Result<(), HostError> {
        Ok(())
    }
    fn now_ns(&self) -> u64 {
        1
    }
    fn kernel_times(&self, _: Agent, _: Signal) -> Result<Option<(u64, u64)>, HostError> {
        self.collector_allocations.store(ALLOCATIONS.get(), Relaxed);
        Ok(Some((2, 3)))
    }
    fn watch_packets(&self, _: Queue) {}
    fn create_with_interrupt(&self) -> Result<Signal, HostError> {
        unreachable!()
    }
    fn create_polled(&self, _: Agent) -> Result<Signal, HostError> {
        Ok(Signal(1))
    }
    fn destroy(&self, _: Signal) {}
    fn value(&self, _: Signal) -> i64 {
        0
    }
    fn rearm(&self, _: Signal) {}
    fn fire(&self, _: Signal) {}
    fn wait_for_any(&self, _: &[Signal]) {}
    fn forward(&self, _: Signal, _: Signal) {}
}

impl Host for FakeHost {
    type Context = ();
    type Record = ();
    type Signals = Self;

    fn signals(&self) -> &Self {
        self
    }
    fn machine(&self) -> Result<Machine, HostError> {
        let gpu = Gpu { agent: Agent(1), node_id: 1, target: "gfx90a".into(), ..Gpu::default() };
        Ok(Machine { cpus: 1, gpus: vec![gpu] })
    }
    fn list_metrics(&self, _: Option<Agent>, _: &mut Vec<ListedMetric>) -> Result<(), HostError> {
        Ok(())
    }
    fn open(
        &self,
        _: Agent,
        _: &Features<'_>,
        _: Option<&Arc<AtomicBool>>,
    ) -> Result<(), HostError> {
        assert!(!self.panics_in_open.load(Relaxed));
        Ok(())
    }
    fn close(&self, (): ()) {}
    fn read(&self, (): &mut ()) -> Result<(), HostError> {
        self.collector_allocations.store(ALLOCATIONS.get(), Relaxed);
        Ok(())
    }
    fn value(&self, (): &(), counter: usize) -> Option<Value> {
        assert!(!self.panics_in_value.swap(false, Relaxed));
        Some([Value::Count(7), Value::Real(0.5)][counter])
    }
    fn hardware_values(&self, (): &(), mut visit: impl FnMut(&[u8], Value)) {
        visit(b"A", Value::Count(7));
    }
    fn trace<'a>(&self, (): &'a ()) -> Result<Vec<TraceChunk<'a>>, HostError> {
        Ok(vec![])
    }
    fn times(&self, (): &()) -> Times {
        Times { dispatch: 1, begin: 2, end: 3, complete: 4 }
    }
    fn free_record(&self, (): ()) {}
    fn queue_position(&self, _: Queue) -> QueuePosition {
        QueuePosition { read_index: 0, write_index: 0, capacity: 1 }
    }
    fn has_packet(&self, _: Queue, _: u64) -> bool {
        false
    }
    fn probe_handler_thread(&self) {}
    fn remove_callbacks(&self) {}
}

struct Fixture {
    run: &'static Run<FakeHost>,
    folder: TempDir,
}

impl Fixture {
    fn new(counters: &[&str], adjust: fn(&mut ToolSettings, &mut Filters)) -> Self {
        let (mut settings, mut filters) = (ToolSettings::default(), Filters::default());
        let folder = tempfile::tempdir().unwrap();
        settings.output_dir.value = Some(folder.path().into());
        // A slot that a panic left behind would show as a hang.
        settings.kernel_timeout.value = Duration::MAX;
        adjust(&mut settings, &mut filters);
        let sets = vec![counters.iter().map(|&name| name.into()).collect()];
        let plan = Plan::new(&settings, sets, None, HostOptions::default());
        let host = FakeHost::default();
        let options = Options::new(&settings, filters, host.machine().unwrap().gpus);
        let recorder = Recorder::open(options, None).unwrap();
        Self { run: Box::leak(Box::new(Run::new(host, plan, recorder, false))), folder }
    }

    /// Returns once the dispatch is collected.
    fn dispatch(&self, kernel_name: &[u8]) {
        let dispatch = Dispatch {
            agent: Agent(1),
            queue: Queue(1),
            launch: Launch::default(),
            kernel_object: kernel_name.len() as u64,
            kernel_name,
            kernel_code: KernelCode(&[0; 64]),
        };
        self.run.recorder.guarded(|| self.run.on_dispatch(&dispatch, None, None, |_, _| {}));
        while self.run.collectors.unfinished(None) > 0 {
            thread::yield_now();
        }
    }

    /// The first word of each line written, and the records lost.
    fn finish(self) -> (String, u64) {
        let counts = self.run.recorder.end(self.run, Ending::RuntimeShutdown).unwrap();
        let path = self.folder.path().join(format!("{}_results.txt", std::process::id()));
        let text = fs::read_to_string(path).unwrap();
        let words: Vec<_> =
            text.lines().filter_map(|line| line.split_whitespace().next()).collect();
        (words.join(" "), counts.lost)
    }
}

#[test]
fn nothing_is_allocated_once_warm() {
    let adjustments: [fn(&mut ToolSettings, &mut Filters); 4] = [
        |_, _| {},
        |settings, _| settings.timestamps.value = Some(true),
        |settings, _| (settings.verbose.value, settings.context_limit.value) = (true, 8),
        |_, filters| filters.set(FilterKind::Exclude, "two").unwrap(),
    ];
    for adjust in adjustments {
        for counters in [&[][..], &["A", "B"]] {
            let fixture = Fixture::new(counters, adjust);
            let round = || [&b"one"[..], b"two(int)"].map(|name| fixture.dispatch(name));
            let allocations =
                || (ALLOCATIONS.get(), fixture.run.host.collector_allocations.load(Relaxed));
            // The flusher would otherwise start whenever two records first come close together.
            fixture.run.recorder.start_flusher();
            (0..2).for_each(|_| _ = round());
            let warm = allocations();
            (0..100).for_each(|_| _ = round());
            assert_eq!(allocations(), warm);
            assert!(fixture.finish().0.contains("dispatch[200]"));
        }
    }
}

#[test]
fn a_panic_in_a_collector_costs_its_record_and_stops_the_profiling() {
    let fixture = Fixture::new(&["A"], |_, _| {});
    fixture.dispatch(b"k");
    fixture.run.host.panics_in_value.store(true, Relaxed);
    (0..2).for_each(|_| fixture.dispatch(b"k"));
    assert_eq!(fixture.finish(), ("dispatch[0], A".into(), 2));
}

#[test]
fn a_panic_in_a_dispatch_callback_leaves_nothing_to_wait_for() {
    let fixture = Fixture::new(&["A"], |settings, _| settings.context_reuse.value = false);
    fixture.dispatch(b"k");
    fixture.run.host.panics_in_open.store(true, Relaxed);
    fixture.dispatch(b"k");
    assert_eq!(fixture.finish(), ("dispatch[0], A".into(), 1));
}
