//! The collector's state for one thread of the program, and the time that each sample stands for.
//!
//! A waiting sample stands for the time since the collector last polled the thread. A running
//! sample stands for the CPU time since the previous one, and for all elapsed time that is in no
//! sample yet. So the samples add up to each clock, whatever their real rate is.

use std::ffi::c_int;
use std::io;
use std::mem::ManuallyDrop;
use std::time::Duration;

use crate::machine::{PROGRAM_COUNTER, Registers, STACK_POINTER};
use crate::memory::LiveMemory;
use crate::modules::{Location, MODULES};
use crate::os::{self, Clock, CpuTimer, Tid};
use crate::probe::Probe;
use crate::procfs::{self, Activity};
use crate::python::{Interpreter, Names, RawFrames, ThreadReader};
use crate::store::{Sample, StackId, Store};
use crate::unwind::{Code, Cursor, End, Frames, Unwinder};

/// A thread whose sample is later than this is assumed not to receive the signal.
const MAX_SAMPLE_DELAY: Duration = Duration::from_millis(30);

/// What went wrong, for the notes at the end.
#[derive(Default)]
pub struct Problems {
    pub dropped: u64,
    pub unreachable_ns: u64,
    pub timer_error: Option<io::Error>,
    pub are_waits_hidden: bool,
}

/// The state that all watched threads share.
pub struct Shared {
    pub store: Store,
    pub python: Names,
    pub problems: Problems,
    pub period: Duration,
    pub signal: Option<c_int>,
    /// The CPU time of the samples that came while collection was off.
    pub skipped_cpu_ns: u64,
    unwinder: Unwinder,
    /// For the stacks of waiting threads. It is taken out while it is in use.
    memory: Option<LiveMemory>,
    /// No module search is made before this time.
    next_search_ns: u64,
}

impl Shared {
    pub fn new(store: Store, period: Duration) -> Self {
        let (problems, unwinder) = (Problems::default(), Unwinder::new());
        Self {
            store,
            python: Names::default(),
            problems,
            period,
            signal: None,
            skipped_cpu_ns: 0,
            unwinder,
            memory: None,
            next_search_ns: 0,
        }
    }

    /// Walks on from the cursor, discovering modules. Returns whether it got to the end.
    fn walk(
        &mut self,
        mut cursor: Cursor,
        frames: &mut Frames,
        read: impl FnMut(u64) -> Option<u64>,
    ) -> bool {
        // JIT-compiled code is in no module, so searches for it fail. They are limited to 1/200 of
        // the time, in bursts.
        const SHARE: u64 = 200;
        const BURST_NS: u64 = 2_000_000_000;
        let mut search = |address| {
            let start_ns = os::now_ns();
            if start_ns < self.next_search_ns {
                return None;
            }
            let cpu_before_ns = Clock::THREAD_CPU.read_ns()?;
            let module = MODULES.discover(address);
            if module.is_none() {
                let cost_ns = Clock::THREAD_CPU.read_ns()? - cpu_before_ns;
                self.next_search_ns =
                    self.next_search_ns.max(start_ns.saturating_sub(BURST_NS)) + SHARE * cost_ns;
            }
            module
        };
        let find = |address| {
            MODULES.loaded_at(address).or_else(|| search(address)).map_or(Code::Nowhere, Code::In)
        };
        self.unwinder.walk(&mut cursor, frames, read, find) == End::Outermost
    }
}

pub struct WatchedThread {
    tid: Tid,
    pub name: String,
    timer: Option<CpuTimer>,
    /// Its CPU time when it was last found to block the signal, if it has no timer for that reason.
    blocked_cpu_ns: Option<u64>,
    /// Freed only once the thread has ended, since a signal may be on its way until then.
    probe: ManuallyDrop<Box<Probe>>,
    /// For its waiting samples. The probe has a reader of its own.
    python: ThreadReader,
    /// Its index in the store, from its first sample on.
    index: Option<usize>,
    /// How far samples have accounted for each clock.
    accounted_wall_ns: u64,
    accounted_cpu_ns: u64,
    /// The clocks at the last poll.
    seen_wall_ns: u64,
    seen_cpu_ns: u64,
    latest_sample_ns: u64,
    /// The time of the latest sample, if that was left out because collection was off.
    skipped_until_ns: Option<u64>,
    /// The stack in which it was waiting at the last poll.
    wait: Option<StackId>,
    rounds: u64,
    /// Its CPU time when its name was last read.
    named_cpu_ns: Option<u64>,
}

impl WatchedThread {
    /// Accounts for the thread's time from these readings of the clocks on.
    pub fn new(tid: Tid, name: String, wall_ns: u64, cpu_ns: u64) -> Self {
        Self {
            tid,
            name,
            timer: None,
            blocked_cpu_ns: None,
            probe: ManuallyDrop::new(Box::new(Probe::new(tid))),
            python: ThreadReader::new(tid),
            index: None,
            accounted_wall_ns: wall_ns,
            accounted_cpu_ns: cpu_ns,
            seen_wall_ns: wall_ns,
            seen_cpu_ns: cpu_ns,
            latest_sample_ns: wall_ns,
            skipped_until_ns: None,
            wait: None,
            rounds: 0,
            named_cpu_ns: None,
        }
    }

    /// Sets the timer to send the signal that currently has our handler.
    pub fn arm(&mut self, shared: &mut Shared) {
        self.disarm();
        let (Some(signal), Some(cpu_ns)) = (shared.signal, self.cpu_ns()) else { return };
        // The signal would stay pending, and the program's `sigwait` or `signalfd` would get it.
        if procfs::blocks_signal(self.tid, signal) {
            self.blocked_cpu_ns = Some(cpu_ns);
            return;
        }
        let used = Duration::from_nanos(cpu_ns.saturating_sub(self.accounted_cpu_ns));
        // A timer that is already due would fire at once, even into a system call.
        let first = shared.period.saturating_sub(used).max(Duration::from_micros(100));
        match CpuTimer::start(self.tid, signal, self.probe.timer_value(), first, shared.period) {
            Ok(timer) => self.timer = Some(timer),
            Err(error) if error.raw_os_error() == Some(libc::EAGAIN) || self.cpu_ns().is_some() => {
                shared.problems.timer_error = Some(error);
            }
            Err(_) => {}
        }
    }

    /// Tries again for a thread that blocked the signal, and has run since.
    pub fn arm_if_unblocked(&mut self, shared: &mut Shared, cpu_ns: u64) {
        if self.blocked_cpu_ns.is_some_and(|blocked_ns| cpu_ns > blocked_ns) {
            self.arm(shared);
        }
    }

    pub fn disarm(&mut self) {
        (self.timer, self.blocked_cpu_ns) = (None, None);
    }

    /// `None` if the thread has ended, even if another has its id by now.
    pub fn cpu_ns(&self) -> Option<u64> {
        Clock::cpu_of(self.tid).read_ns().filter(|&cpu_ns| cpu_ns >= self.seen_cpu_ns)
    }

    /// Frees the probe of a thread that has ended.
    pub fn release(self) {
        drop(ManuallyDrop::into_inner(self.probe));
    }

    fn store(&mut self, shared: &mut Shared, frames: &[Location], is_complete: bool) -> StackId {
        let store = &mut shared.store;
        let add = || store.add_thread(self.tid, &self.name, self.latest_sample_ns);
        let index = *self.index.get_or_insert_with(add);
        let root = (!is_complete).then_some(Location::UNKNOWN_CALLERS);
        store.stack(index, root.into_iter().chain(frames.iter().rev().copied()))
    }

    fn store_with_python(
        &mut self,
        shared: &mut Shared,
        (native, python): (&[Location], &RawFrames),
        is_complete: bool,
    ) -> StackId {
        let Some(interpreter) = Interpreter::current().filter(|_| !python.is_empty()) else {
            return self.store(shared, native, is_complete);
        };
        let is_complete = is_complete && !python.is_full();
        let locate = |frame| shared.python.locate(interpreter, frame);
        let frames = interpreter.interleave(native, python, is_complete, locate);
        self.store(shared, &frames, is_complete)
    }

    fn add(&mut self, shared: &mut Shared, mut sample: Sample) {
        self.latest_sample_ns = self.latest_sample_ns.max(sample.time_ns);
        sample.time_ns = self.latest_sample_ns;
        self.accounted_wall_ns += sample.wall_ns;
        self.accounted_cpu_ns += sample.cpu_ns;
        if !rocprof_control::was_on(sample.time_ns) {
            shared.skipped_cpu_ns += sample.cpu_ns;
            self.skipped_until_ns = Some(sample.time_ns);
            return;
        }
        let index = self.index.expect("its stack was stored");
        // In the timeline a sample covers the time since the entry before, so a pause needs one.
        if let Some(time_ns) = self.skipped_until_ns.take() {
            shared.store.add(index, Sample::pause(time_ns, sample.stack));
        }
        shared.store.add(index, sample);
    }

    fn add_running(&mut self, shared: &mut Shared, stack: StackId, time_ns: u64, cpu_ns: u64) {
        let wall_ns = time_ns.saturating_sub(self.accounted_wall_ns);
        let cpu_ns = cpu_ns.saturating_sub(self.accounted_cpu_ns);
        self.add(shared, Sample { time_ns, stack, count: 1, running: 1, wall_ns, cpu_ns });
    }

    /// Stores the samples that the thread's signal handler has taken.
    pub fn drain(&mut self, shared: &mut Shared) {
        let (mut record, start_ns) = (vec![], os::now_ns());
        while let Some(mut raw) = self.probe.pop(&mut record) {
            if let Some((cursor, stack)) = raw.rest {
                raw.is_complete = shared.walk(cursor, &mut raw.frames, |at| stack.read(at));
            }
            let stack =
                self.store_with_python(shared, (&raw.frames, &raw.python_frames), raw.is_complete);
            self.add_running(shared, stack, raw.time_ns, raw.cpu_ns);
            if raw.time_ns > start_ns {
                break;
            }
        }
        shared.problems.dropped += self.probe.take_dropped();
    }

    /// Samples the thread if it is waiting, or if it is running and gets no signal. Returns whether
    /// it is alive.
    pub fn poll(&mut self, shared: &mut Shared, cpu_ns: u64) -> bool {
        let time_ns = os::now_ns();
        let (wall_ns, used_ns) = (time_ns - self.seen_wall_ns, cpu_ns - self.seen_cpu_ns);
        (self.seen_wall_ns, self.seen_cpu_ns) = (time_ns, cpu_ns);

        let overdue = shared.period + MAX_SAMPLE_DELAY;
        let unsampled_ns = cpu_ns.saturating_sub(self.accounted_cpu_ns);
        let is_blocked = |signal| procfs::blocks_signal(self.tid, signal);
        if Duration::from_nanos(unsampled_ns) > overdue
            && (self.timer.is_none() || shared.signal.is_some_and(is_blocked))
        {
            if self.timer.take().is_some() {
                self.blocked_cpu_ns = Some(cpu_ns);
            }
            shared.problems.unreachable_ns += unsampled_ns;
            let stack = self.store(shared, &[Location::NOT_SAMPLED], true);
            self.add_running(shared, stack, time_ns, cpu_ns);
        }

        // A thread that has used no CPU time has not moved, and one that has used nearly all is
        // running.
        if used_ns > 0 || self.wait.is_none() {
            let is_busy = used_ns > wall_ns - wall_ns / 32;
            self.wait =
                match if is_busy { Some(Activity::Running) } else { procfs::activity(self.tid) } {
                    Some(Activity::Running) => None,
                    Some(Activity::Waiting { stack_pointer, program_counter }) => {
                        self.waiting_stack(shared, stack_pointer, program_counter)
                    }
                    Some(Activity::Ended) => return false,
                    None => {
                        shared.problems.are_waits_hidden |=
                            self.cpu_ns().is_some() && self.rounds > 2;
                        None
                    }
                };
        }
        if let Some(stack) = self.wait {
            self.add(shared, Sample { time_ns, stack, count: 1, running: 0, wall_ns, cpu_ns: 0 });
        }
        true
    }

    /// Called in every round. Threads are mostly named soon after their start, so this reads the
    /// name ever more rarely, and not again while the thread sleeps.
    pub fn refresh_name(&mut self, shared: &mut Shared, cpu_ns: u64) {
        self.rounds += 1;
        if self.rounds.is_power_of_two() && self.named_cpu_ns.replace(cpu_ns) != Some(cpu_ns) {
            self.read_name(shared);
        }
    }

    pub fn read_name(&mut self, shared: &mut Shared) {
        if let Some(name) = procfs::thread_name(self.tid) {
            if let Some(index) = self.index.filter(|_| name != self.name) {
                shared.store.rename(index, &name);
            }
            self.name = name;
        }
    }

    fn waiting_stack(&mut self, shared: &mut Shared, stack: u64, counter: u64) -> Option<StackId> {
        let mut registers = Registers::default();
        (registers[STACK_POINTER], registers[PROGRAM_COUNTER]) = (Some(stack), Some(counter));
        let (mut frames, mut memory) = (Frames::new(), shared.memory.take().unwrap_or_default());
        memory.clear();
        let cursor = Cursor { registers, is_after_call: false };
        let is_complete = shared.walk(cursor, &mut frames, |address| memory.read(address));
        let mut python = RawFrames::new();
        self.python.read(&frames, is_complete, &mut memory, &mut python);
        shared.memory = Some(memory);
        // If the thread has woken, its stack may have changed under the walk.
        let is_sound = is_complete && python.is_empty() || self.cpu_ns() == Some(self.seen_cpu_ns);
        is_sound.then(|| self.store_with_python(shared, (&frames, &python), is_complete))
    }
}
