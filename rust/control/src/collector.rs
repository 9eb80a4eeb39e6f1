//! A library's attachment to the switch: its history, its file of periods, and its callbacks.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rocprof_guest::os::{now_ns, with_signals_blocked, without_write_signals};
use rocprof_guest::{PerProcess, guard, lock};
use rocprof_records::RecordFile;
use rocprof_records::periods::{self, Schedule, shifted};

use crate::history::History;
use crate::listener;
use crate::switch::{Cause, Event, Switch};

/// What a library does when collection changes, and when it is asked to flush.
#[derive(Clone, Copy)]
pub struct Collector {
    /// Runs just before a change, on the thread that makes it, which may be in a signal handler. It
    /// must not make a request.
    pub before_change: fn(),
    /// Runs in the same way just before a start.
    pub before_start: fn(),
    /// Writes all records so far, and returns false if that cannot be confirmed. It runs on a thread
    /// of ours, while the program goes on.
    pub flush: fn() -> bool,
    /// Prints a warning.
    pub warn: fn(&str),
}

struct Attached {
    collector: Collector,
    /// Whether the history has any change. Until then nobody needs the lock to read it.
    has_changed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    history: History,
    /// Why collection last went off, apart from the schedule.
    last_cause: Option<Cause>,
    file: Option<PeriodsFile>,
}

static ATTACHED: PerProcess<Attached> = PerProcess::new();

impl Collector {
    /// A collector that reads the switch when it needs to, and so ignores the changes.
    pub const fn new(flush: fn() -> bool, warn: fn(&str)) -> Self {
        Self { before_change: || (), before_start: || (), flush, warn }
    }

    /// Attaches to [`Switch::current`], once in each process. Under `rocprof-rs run` the process
    /// then takes the state that `control` has set, and listens for further commands.
    pub fn attach(self) {
        self.attach_with(false);
    }

    /// Like [`Self::attach`], for a fork handler. It does not keep the child waiting for an answer.
    pub fn attach_in_child(self) {
        self.attach_with(true);
    }

    fn attach_with(self, has_state: bool) {
        if ATTACHED.get().is_some() {
            return;
        }
        let switch = Switch::current();
        guard::uninterrupted(|| {
            if let Err(error) = listener::start(switch, has_state) {
                (self.warn)(&format!("'rocprof-rs control' cannot reach this process: {error}"));
            }
            ATTACHED.set(Attached {
                collector: self,
                has_changed: false.into(),
                state: Mutex::default(),
            });
            switch.subscribe();
            // Records from before now, such as ranges, fall under the present state.
            update(0);
        });
    }
}

/// Notes the present state as that from `time_ns` on.
fn update(time_ns: u64) -> Option<&'static Attached> {
    let (attached, switch) = (ATTACHED.get()?, Switch::current());
    let mut state = lock(&attached.state);
    let cause = switch.requested_cause();
    let is_changed = state.history.set(time_ns, cause.is_none());
    attached.has_changed.fetch_or(is_changed, Relaxed);
    state.last_cause = cause.or(state.last_cause);
    state.write(usize::from(is_changed), attached.collector);
    Some(attached)
}

pub(crate) extern "C" fn on_event(event: Event, time_ns: u64) -> bool {
    let handle = || match event {
        Event::Changed => update(time_ns).is_some(),
        Event::Changing => ATTACHED.get().map(|it| (it.collector.before_change)()).is_some(),
        Event::Starting => ATTACHED.get().map(|it| (it.collector.before_start)()).is_some(),
        Event::Flush => ATTACHED.get().is_none_or(|attached| (attached.collector.flush)()),
    };
    guard::without_unwinding(handle).unwrap_or(false)
}

/// Whether collection is limited in any way, or has been since this library attached.
#[inline]
pub fn has_been_off() -> bool {
    Switch::current().is_limited() || ATTACHED.get().is_some_and(|it| it.has_changed.load(Relaxed))
}

/// Whether collection was on at a moment of `CLOCK_MONOTONIC`.
pub fn was_on(time_ns: u64) -> bool {
    was_on_during(time_ns..time_ns.saturating_add(1))
}

/// Whether collection was on at any of these moments.
pub fn was_on_during(times: Range<u64>) -> bool {
    let switch = Switch::current();
    match ATTACHED.get() {
        _ if !has_been_off() => true,
        // A signal handler that makes a change needs the same lock.
        Some(attached) => {
            with_signals_blocked(|| lock(&attached.state).history.was_on(switch.schedule(), times))
        }
        None => switch.is_on(),
    }
}

/// From now on, the periods go to a file, which is created only if collection is ever off.
/// `clock` is that of the library's records. Returns by how much it is ahead of `CLOCK_MONOTONIC`.
pub fn record_periods(path: Option<PathBuf>, clock: impl Fn() -> u64) -> i64 {
    let compare = |_| {
        let (before, time, after) = (now_ns(), clock(), now_ns());
        (after - before, time.wrapping_sub(before.midpoint(after)) as i64)
    };
    let (_, offset) = (0..5).map(compare).min().unwrap_or_default();
    if let Some(attached) = ATTACHED.get() {
        guard::uninterrupted(|| {
            let mut state = lock(&attached.state);
            if state.file.as_ref().is_none_or(|file| file.path != path) {
                state.file = Some(PeriodsFile::new(path, offset));
                state.write(usize::MAX, attached.collector);
            }
        });
    }
    offset
}

impl State {
    /// Writes the schedule if it is new, and the given number of the latest changes.
    fn write(&mut self, count: usize, collector: Collector) {
        let Some(file) = &mut self.file else { return };
        let changes = self.history.latest(count);
        let changes = changes.map(|(time_ns, is_on)| (time_ns, self.last_cause.filter(|_| !is_on)));
        if let Err(error) = file.write(changes) {
            let path = file.path.take().unwrap_or_default();
            (collector.warn)(&format!(
                "cannot write to '{}': {error}. A report may count the time in which collection \
                 is off as idle",
                path.display()
            ));
        }
    }
}

/// Each change is written at once, so a kill loses none.
struct PeriodsFile {
    /// `None` if there is no output folder, or after an error.
    path: Option<PathBuf>,
    offset: i64,
    file: Option<RecordFile>,
    schedule: Schedule,
    lines: Vec<u8>,
}

impl PeriodsFile {
    fn new(path: Option<PathBuf>, offset: i64) -> Self {
        let lines = Vec::with_capacity(256);
        Self { path, offset, file: None, schedule: Schedule::ALWAYS, lines }
    }

    fn write(
        &mut self,
        changes: impl ExactSizeIterator<Item = (u64, Option<Cause>)>,
    ) -> io::Result<()> {
        let schedule = Switch::current().schedule();
        let is_new = changes.len() > 0 || schedule != self.schedule;
        let Some(path) = self.path.as_ref().filter(|_| is_new) else { return Ok(()) };
        self.lines.clear();
        let file = match &mut self.file {
            Some(file) => file,
            absent => {
                periods::write_heading(&mut self.lines);
                absent.insert(RecordFile::create(path.clone())?)
            }
        };
        if std::mem::replace(&mut self.schedule, schedule) != schedule {
            periods::write_schedule(&mut self.lines, schedule.shifted(self.offset));
        }
        for (time_ns, cause) in changes {
            periods::write_change(&mut self.lines, shifted(time_ns, self.offset), cause);
        }
        without_write_signals(|| file.append(&self.lines))
    }
}
