//! The collector thread. In each round it looks for new threads, and gathers the samples of all.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::code_map::CodeMap;
use crate::modules::{MAX_MODULES, MODULES};
use crate::os::{self, Clock, Tid};
use crate::python::{Interpreter, is_named_python};
use crate::recording::Recording;
use crate::saved::{Change, Saver};
use crate::store::{Limits, Store, Thread};
use crate::watch::{Shared, WatchedThread};
use crate::{procfs, signal};

pub const COLLECTOR_NAME: &str = "rocprof-sampler";

const MAX_PERIOD: Duration = Duration::from_secs(1 << 24);
const MIN_PAUSE: Duration = Duration::from_millis(10);
/// The pause grows up to this, to keep the collector's cost at 1/[`PAUSE_PER_COST`] of a CPU.
const MAX_ADAPTIVE_PAUSE: Duration = Duration::from_millis(40);
const PAUSE_PER_COST: u32 = 400;
/// A killed process loses the samples of one pause.
pub const MAX_PAUSE: Duration = Duration::from_millis(50);

/// What to sample.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The CPU time between two samples of a thread.
    pub period: Duration,
    /// The time before sampling begins.
    pub delay: Duration,
    /// Whether to keep samples in order of time, besides their totals.
    pub has_timeline: bool,
    /// How the names of the profiler's own threads begin.
    pub own_threads: &'static [&'static str],
    /// Takes what is new after each round, on the collector's thread, which has none of the
    /// program's file descriptors. [`SavedSamples`](crate::SavedSamples) makes a recording of it.
    pub save: fn(&[Change]),
    /// Called on the collector's thread before it ends.
    pub on_end: fn(),
}

pub struct Collector {
    options: Options,
    shared: Shared,
    watches: BTreeMap<Tid, WatchedThread>,
    /// The profiler's threads, and a main thread that has ended.
    ignored: Vec<Tid>,
    /// The CPU time of each of the profiler's threads, as last read, and that of those that have ended.
    own_threads_ns: BTreeMap<Tid, u64>,
    ended_own_threads_ns: u64,
    created: Instant,
    /// The program's CPU time when sampling began.
    start_cpu_ns: Option<u64>,
    last_round_ns: u64,
    next_poll_ns: u64,
    own_cpu_ns: u64,
    was_without_signal: bool,
    saver: Saver,
}

impl Collector {
    pub fn new(options: Options) -> Self {
        let period = options.period.clamp(os::kernel_tick(), MAX_PERIOD);
        let timeline = if options.has_timeline { Limits::DEFAULT.timeline } else { 0 };
        Self {
            options,
            shared: Shared::new(Store::new(Limits { timeline, ..Limits::DEFAULT }), period),
            watches: BTreeMap::new(),
            ignored: vec![],
            own_threads_ns: BTreeMap::new(),
            ended_own_threads_ns: 0,
            created: Instant::now(),
            start_cpu_ns: None,
            last_round_ns: 0,
            next_poll_ns: 0,
            own_cpu_ns: 0,
            was_without_signal: false,
            saver: Saver::default(),
        }
    }

    /// Returns the pause before the next round. Returns `None` when the program has no thread left,
    /// because ours would keep the process alive.
    pub fn round(&mut self) -> Option<Duration> {
        if let Some(rest) = self.options.delay.checked_sub(self.created.elapsed()) {
            return self.has_program_threads().then_some(rest.min(MAX_PAUSE));
        }
        if self.start_cpu_ns.is_none() {
            // Every stack passes through these modules. Knowing them early saves the first samples
            // a stack copy.
            let python = procfs::code_of_file(|it| it.starts_with(b"lib") && is_named_python(it));
            for address in os::permanent_addresses().into_iter().chain(python) {
                MODULES.loaded_at(address).or_else(|| MODULES.discover(address));
            }
        }
        let (signal, is_new) = signal::claim().unzip();
        self.was_without_signal |= signal.is_none();
        // The kernel suspends a timer whose signal it found ignored.
        if std::mem::replace(&mut self.shared.signal, signal) != signal || is_new == Some(true) {
            self.watches.values_mut().for_each(|watch| watch.arm(&mut self.shared));
        }

        let now_ns = os::now_ns();
        let is_poll_due = now_ns >= self.next_poll_ns;
        if is_poll_due {
            self.next_poll_ns =
                now_ns.max(self.next_poll_ns + self.shared.period.as_nanos() as u64);
        }
        self.shared.python.begin_round();
        let has_lost_thread = self.visit(is_poll_due);
        let changes = self.saver.take_changes(&mut self.shared.store, &self.shared.python);
        if !changes.is_empty() {
            (self.options.save)(&changes);
        }
        // Forget ended threads, or a new thread could take the place of one in the count unnoticed.
        self.read_ignored_clocks();
        let known = self.watches.len() + self.ignored.len();
        let count = procfs::thread_count().ok();
        if has_lost_thread || count != Some(known) {
            self.find_threads();
        }
        self.last_round_ns = now_ns;

        // If the count cannot be read, for lack of a descriptor, the program is taken to have
        // ended.
        let is_over = self.watches.is_empty() && count.is_none_or(|it| it <= self.ignored.len());
        (!is_over).then(|| self.pause())
    }

    /// When the latest round began to gather samples.
    pub fn last_round_ns(&self) -> u64 {
        self.last_round_ns
    }

    fn pause(&mut self) -> Duration {
        let before_ns = self.own_cpu_ns;
        self.own_cpu_ns = Clock::THREAD_CPU.read_ns().unwrap_or(before_ns);
        let cost = Duration::from_nanos(self.own_cpu_ns - before_ns);
        let adaptive = (cost * PAUSE_PER_COST).min(MAX_ADAPTIVE_PAUSE);
        (self.shared.period / 4).clamp(MIN_PAUSE, MAX_PAUSE).max(adaptive)
    }

    fn is_profiler_thread(options: &Options, name: &str) -> bool {
        name == COLLECTOR_NAME || options.own_threads.iter().any(|own| name.starts_with(own))
    }

    fn has_program_threads(&self) -> bool {
        let main = std::process::id() as Tid;
        let is_profiler_thread = |tid| {
            procfs::thread_name(tid).is_some_and(|it| Self::is_profiler_thread(&self.options, &it))
        };
        !procfs::has_ended(main)
            || procfs::threads().any(|tid| tid != main && !is_profiler_thread(tid))
    }

    /// Returns whether a thread has ended.
    fn visit(&mut self, is_poll_due: bool) -> bool {
        let mut ended = vec![];
        let stays = |&tid: &Tid, watch: &mut WatchedThread| {
            // Read the clock first: if the thread has ended by now, draining gets all its samples.
            let cpu_ns = watch.cpu_ns();
            watch.drain(&mut self.shared);
            let Some(cpu_ns) = cpu_ns else {
                ended.push(tid);
                return true;
            };
            watch.refresh_name(&mut self.shared, cpu_ns);
            watch.arm_if_unblocked(&mut self.shared, cpu_ns);
            let is_ignored = Self::is_profiler_thread(&self.options, &watch.name)
                || is_poll_due && !watch.poll(&mut self.shared, cpu_ns);
            self.ignored.extend(is_ignored.then_some(tid));
            !is_ignored
        };
        self.watches.retain(stays);
        ended.iter().filter_map(|tid| self.watches.remove(tid)).for_each(WatchedThread::release);
        !ended.is_empty()
    }

    fn find_threads(&mut self) {
        let is_first = self.start_cpu_ns.is_none();
        for tid in procfs::threads() {
            if self.watches.contains_key(&tid) || self.ignored.contains(&tid) {
                continue;
            }
            let (Some(name), Some(cpu_ns)) =
                (procfs::thread_name(tid), Clock::cpu_of(tid).read_ns())
            else {
                continue;
            };
            if Self::is_profiler_thread(&self.options, &name) {
                self.ignored.push(tid);
                continue;
            }
            // A thread that is new since the last round is accounted for from its start.
            let now_ns = os::now_ns();
            let used_ns = if is_first { 0 } else { cpu_ns.min(now_ns - self.last_round_ns) };
            let mut watch = WatchedThread::new(tid, name, now_ns - used_ns, cpu_ns - used_ns);
            watch.arm(&mut self.shared);
            self.watches.insert(tid, watch);
        }
        if is_first {
            self.start_cpu_ns = Some(self.program_cpu_ns());
        }
    }

    /// Also forgets the threads that have ended.
    fn read_ignored_clocks(&mut self) {
        let main = std::process::id() as Tid;
        self.ignored.retain(|&tid| {
            let cpu_ns = Clock::cpu_of(tid).read_ns();
            match cpu_ns {
                Some(cpu_ns) => self.own_threads_ns.extend((tid != main).then_some((tid, cpu_ns))),
                None => self.ended_own_threads_ns += self.own_threads_ns.remove(&tid).unwrap_or(0),
            }
            cpu_ns.is_some()
        });
    }

    fn program_cpu_ns(&mut self) -> u64 {
        self.read_ignored_clocks();
        let own_ns = self.own_threads_ns.values().sum::<u64>() + self.ended_own_threads_ns;
        Clock::PROCESS_CPU.read_ns().unwrap_or(0).saturating_sub(own_ns)
    }

    pub fn finish(mut self) -> Recording {
        self.watches.values_mut().for_each(WatchedThread::disarm);
        let used_ns = self.start_cpu_ns.map_or(0, |ns| self.program_cpu_ns().saturating_sub(ns));
        self.shared.python.begin_round();
        for watch in self.watches.values_mut() {
            watch.drain(&mut self.shared);
            watch.read_name(&mut self.shared);
        }
        let notes = self.notes(used_ns);
        let (threads, mut code) = (self.shared.store.threads, CodeMap::default());
        code.python_lines = self.shared.python.lines_from(0);
        for location in Thread::distinct_locations(&threads) {
            let is_new = !code.modules.contains_key(&location.module());
            code.add(location, |_| is_new);
        }
        Recording::new(threads, &code, notes)
    }

    fn notes(&self, used_ns: u64) -> Vec<String> {
        let Shared { store, problems, .. } = &self.shared;
        let seconds = |ns: u64| format!("{:.2} s", ns as f64 / 1e9);
        let missed_ns = used_ns.saturating_sub(store.cpu_ns + self.shared.skipped_cpu_ns);
        // Each thread has run for up to a period since its last sample.
        let period_ns = self.shared.period.as_nanos() as u64;
        let usual_ns = period_ns.saturating_mul(self.watches.len() as u64 + 10);

        let mut notes = vec![];
        let mut note = |applies: bool, text: String| notes.extend(applies.then_some(text));
        note(
            problems.dropped > 0,
            format!(
                "{} samples were dropped because a buffer was full; the next ones have their time",
                problems.dropped
            ),
        );
        let hertz = |period: Duration| period.as_secs_f64().recip();
        note(
            self.options.period < self.shared.period && !store.threads.is_empty(),
            format!(
                "this kernel allows {:.0} samples a second, not {:.0}; the times are right all the same",
                hertz(self.shared.period),
                hertz(self.options.period)
            ),
        );
        let cause = match &problems.timer_error {
            _ if self.was_without_signal => "the program handles both SIGURG and SIGWINCH".into(),
            Some(error) => format!("a thread could not be given a timer: {error}"),
            None => "threads blocked the sampling signal".into(),
        };
        note(
            problems.unreachable_ns > 0,
            format!("{} of CPU time is [not sampled]: {cause}", seconds(problems.unreachable_ns)),
        );
        note(
            missed_ns > usual_ns.max(used_ns / 20),
            format!(
                "{} of {} of CPU time is in no sample: threads ended before their next one",
                seconds(missed_ns),
                seconds(used_ns)
            ),
        );
        note(
            problems.are_waits_hidden,
            "/proc/self/task/*/syscall could not be read, so some waits count for the code that \
             ran after them"
                .into(),
        );
        note(
            MODULES.is_full(),
            format!("libraries loaded after the first {MAX_MODULES} are [unknown code]"),
        );
        notes.extend(Interpreter::problem());
        notes.extend(store.notes());
        notes
    }
}
