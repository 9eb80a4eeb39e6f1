//! The state that says whether collection is on, and the rule that combines its sources.
#![allow(unsafe_code)]

use std::fmt::{self, Display};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

use rocprof_guest::identity::inherited;
use rocprof_guest::os::{keeping_errno, now_ns, with_signals_blocked};
use rocprof_records::periods::Schedule;
use rocprof_settings::{Value, tool};

use crate::collector;
use crate::variables::{self, nanoseconds};

const STOPPED: u32 = 1;
const OUTSIDE_RANGE: u32 = 2;
/// There is a schedule, so the clock has to be read.
const TIMED: u32 = 4;

/// The values of `Admission` in `cpp/preload/collection.h`.
const ADMITTED: u32 = 1;
const SKIPPED: u32 = 2;

/// A start or a stop, by its source. The numbers are those of `cpp/preload/collection.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Request {
    /// A start from any source.
    Start = 1,
    /// `--trace-start off`, which counts only if there has been no other request.
    StartOff = 2,
    /// `roctracer_stop`
    RoctracerStop = 4,
    /// `hipProfilerStop`
    HipProfilerStop = 6,
    /// `roctxProfilerPause`
    RoctxPause = 8,
    /// The region API's `user_stop_trace`.
    RegionsStop = 10,
    /// `rocprof-rs control PID stop`
    ControlStop = 12,
}

/// Why collection is off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The last request was this stop.
    Stopped(Request),
    /// No range with the name of `--in-range` is open.
    OutsideRange,
    /// The delay has not passed.
    Delay,
    /// The duration is over.
    Duration,
    /// It is between two windows of `--trace-period`.
    Period,
    /// Collection has started since the HIP call began.
    JustStarted,
}

impl Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Stopped(Request::StartOff | Request::Start) => {
                "before any start (collection starts off)"
            }
            Self::Stopped(Request::RoctracerStop) => "after roctracer_stop",
            Self::Stopped(Request::HipProfilerStop) => "after hipProfilerStop",
            Self::Stopped(Request::RoctxPause) => "after roctxProfilerPause",
            Self::Stopped(Request::RegionsStop) => "after user_stop_trace",
            Self::Stopped(Request::ControlStop) => "after 'rocprof-rs control stop'",
            Self::OutsideRange => "outside the ranges that --in-range names",
            Self::Delay => "during the delay",
            Self::Duration => "after the duration",
            Self::JustStarted => "just before collection started",
            Self::Period => "by the trace period",
        })
    }
}

/// What a collector is told.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Event {
    Changed = 0,
    #[expect(dead_code, reason = "the preloaded library sends it")]
    Flush = 1,
    Starting = 2,
    Changing = 3,
}

/// `Collection` in `cpp/preload/collection.h`, which describes the fields.
#[repr(C)]
struct State {
    off: AtomicU32,
    last_request: AtomicU32,
    last_request_ns: AtomicU64,
    /// The fields of a [`Schedule`], whose end is stored inverted so that zeros limit nothing.
    schedule: [AtomicU64; 5],
    listening_pid: AtomicU32,
    is_hip_gated: AtomicBool,
    has_range_name: bool,
    /// These are `None` unless the state is the preloaded library's.
    request: Option<extern "C" fn(u32)>,
    enter_range: Option<unsafe extern "C" fn(*const u8, usize) -> bool>,
    leave_range: Option<extern "C" fn()>,
    add_listener: Option<extern "C" fn(extern "C" fn(Event, u64) -> bool)>,
    flush: Option<extern "C" fn() -> bool>,
    gate_hip: Option<extern "C" fn(extern "C" fn() -> bool)>,
    hip_admission: Option<extern "C" fn() -> u32>,
}

impl State {
    const fn new() -> Self {
        // SAFETY: all zeros is a valid value of each field.
        unsafe { std::mem::zeroed() }
    }
}

static OWN: State = State::new();
static CURRENT: AtomicPtr<State> = AtomicPtr::new(ptr::from_ref(&OWN).cast_mut());

/// Collection is on while the last request was a start or there was none, the schedule allows it,
/// and a range of `--in-range`, if that was given, is open on any thread.
///
/// ```
/// use rocprof_control::{Cause, Request, Switch};
///
/// let switch = Switch::detached();
/// switch.request(Request::HipProfilerStop);
/// assert_eq!(switch.cause(), Some(Cause::Stopped(Request::HipProfilerStop)));
/// switch.request(Request::Start);
/// switch.request(Request::StartOff);
/// assert!(switch.is_on());
/// ```
#[derive(Clone, Copy)]
pub struct Switch(&'static State);

impl Switch {
    /// Looks for the preloaded library's switch, and applies what the environment asks for. Call
    /// this when the library is loaded, because it takes the loader's lock.
    pub fn find() -> Self {
        // SAFETY: the function has this type, and its result is null or is never unloaded.
        unsafe {
            let name = c"rocprof_preload_collection";
            let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
            type Get = Option<extern "C" fn() -> *mut State>;
            match std::mem::transmute::<*mut libc::c_void, Get>(address).map(|get| get()) {
                Some(shared) if !shared.is_null() => CURRENT.store(shared, Release),
                // The program must not find our failed lookup in `dlerror`.
                _ => _ = libc::dlerror(),
            }
        }
        let switch = Self::current();
        variables::window().into_iter().for_each(|window| switch.limit_to(window));
        match switch.shared_rate() {
            Some(tool::Schedule::StartOff) => switch.request(Request::StartOff),
            Some(_)
                if switch.0.schedule[2].compare_exchange(0, u64::MAX, SeqCst, SeqCst).is_ok() =>
            {
                switch.announce_schedule();
            }
            _ => {}
        }
        switch
    }

    /// Without `rocprof-rs run`, only the tool library and roctracer follow this variable.
    fn shared_rate(self) -> Option<tool::Schedule> {
        tool::Schedule::parse(&inherited("ROCP_CTRL_RATE").filter(|_| self.is_shared())?)
    }

    /// Call this at `hsa_init`. Until then, `--trace-period` keeps collection off.
    pub fn start_periods(self) {
        self.shared_rate().into_iter().for_each(|rate| self.follow(rate));
    }

    /// The switch that [`Self::find`] has found, or else this library's own.
    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: it points to `OWN`, or into a library that is never unloaded.
        Self(unsafe { &*CURRENT.load(Acquire) })
    }

    /// A switch that nothing else sees, for tests.
    pub fn detached() -> Self {
        Self(Box::leak(Box::new(State::new())))
    }

    /// Whether it is the preloaded library's, which all collectors share.
    pub fn is_shared(self) -> bool {
        self.0.request.is_some()
    }

    /// Whether collection is on now. Without a schedule, this is one load.
    #[inline(always)]
    pub fn is_on(self) -> bool {
        let off = self.0.off.load(Relaxed);
        off == 0 || off == TIMED && self.schedule_cause().is_none()
    }

    /// Whether collection is off now, or has a schedule.
    #[inline]
    pub(crate) fn is_limited(self) -> bool {
        self.0.off.load(Relaxed) != 0
    }

    /// Why collection is off now, if it is.
    #[inline]
    pub fn cause(self) -> Option<Cause> {
        match self.0.off.load(Relaxed) {
            0 => None,
            _ => self.requested_cause().or_else(|| self.schedule_cause()),
        }
    }

    /// Like [`Self::cause`], for work that the calling thread launches. Inside a traced HIP call it
    /// is the state in which the call began, so that the trace and the dispatches agree.
    #[inline]
    pub fn cause_at_launch(self) -> Option<Cause> {
        match self.0.hip_admission.filter(|_| self.is_hip_gated()).map(|admission| admission()) {
            Some(ADMITTED) => None,
            Some(SKIPPED) => self.cause().or(Some(Cause::JustStarted)),
            _ => self.cause(),
        }
    }

    /// Like [`Self::cause`], without the schedule.
    pub fn requested_cause(self) -> Option<Cause> {
        use Request::*;
        let off = self.0.off.load(SeqCst);
        if off & STOPPED == 0 {
            return (off & OUTSIDE_RANGE != 0).then_some(Cause::OutsideRange);
        }
        let last = self.0.last_request.load(SeqCst);
        let stops = [RoctracerStop, HipProfilerStop, RoctxPause, RegionsStop, ControlStop];
        Some(Cause::Stopped(stops.into_iter().find(|&it| it as u32 == last).unwrap_or(StartOff)))
    }

    /// Why the schedule keeps collection off now, if it does.
    #[inline(never)]
    pub fn schedule_cause(self) -> Option<Cause> {
        let schedule = self.schedule();
        match now_ns() {
            now if schedule.contains(now) => None,
            now if now < schedule.begin => Some(Cause::Delay),
            now if now >= schedule.end => Some(Cause::Duration),
            _ => Some(Cause::Period),
        }
    }

    /// The schedule, on `CLOCK_MONOTONIC`.
    pub fn schedule(self) -> Schedule {
        let [begin, end, first, length, period] =
            self.0.schedule.each_ref().map(|field| field.load(Acquire));
        Schedule { begin, end: !end, first, length, period }
    }

    /// Starts or stops collection. The change has taken effect when this returns.
    pub fn request(self, request: Request) {
        if let Some(send) = self.0.request {
            return send(request as u32);
        }
        if request == Request::StartOff && self.0.last_request.load(SeqCst) != 0 {
            return;
        }
        if request == Request::Start {
            self.announce_own(Event::Starting);
        }
        self.announce_own(Event::Changing);
        self.0.last_request.store(request as u32, SeqCst);
        match request {
            Request::Start => self.0.off.fetch_and(!STOPPED, SeqCst),
            _ => self.0.off.fetch_or(STOPPED, SeqCst),
        };
        self.announce_own(Event::Changed);
    }

    /// Collects only within these times, unless others have been set before.
    pub fn limit_to(self, window: Range<u64>) {
        let [begin, end, ..] = &self.0.schedule;
        if begin.load(SeqCst) == 0 && end.load(SeqCst) == 0 {
            begin.store(window.start, SeqCst);
            end.store(!window.end, SeqCst);
            self.announce_schedule();
        }
    }

    /// Applies `ROCP_CTRL_RATE`. Its periods count from the first such call, at `hsa_init`.
    pub fn follow(self, rate: tool::Schedule) {
        let tool::Schedule::Periodic { delay, length, period } = rate else {
            return self.request(Request::StartOff);
        };
        let [_, _, first_ns, length_ns, period_ns] = &self.0.schedule;
        if [0, u64::MAX].contains(&first_ns.load(SeqCst)) {
            length_ns.store(nanoseconds(length), SeqCst);
            period_ns.store(nanoseconds(period), SeqCst);
            first_ns.store(now_ns().saturating_add(nanoseconds(delay)), SeqCst);
            self.announce_schedule();
        }
    }

    fn announce_schedule(self) {
        self.0.off.fetch_or(TIMED, SeqCst);
        self.0.request.map_or_else(|| self.announce_own(Event::Changed), |send| send(0));
    }

    fn announce_own(self, event: Event) {
        if ptr::eq(self.0, &OWN) {
            keeping_errno(|| with_signals_blocked(|| collector::on_event(event, now_ns())));
        }
    }

    /// Whether `--in-range` was given.
    #[inline]
    pub fn has_range_name(self) -> bool {
        self.0.has_range_name
    }

    /// Reports that a range opens. If this returns true, [`Self::leave_range`] must follow.
    #[inline]
    pub fn enter_range(self, name: &[u8]) -> bool {
        let enter = self.0.enter_range.filter(|_| self.has_range_name());
        // SAFETY: the name is readable for its length.
        enter.is_some_and(|enter| unsafe { enter(name.as_ptr(), name.len()) })
    }

    /// Reports that a range with the name of `--in-range` has closed.
    pub fn leave_range(self) {
        self.0.leave_range.inspect(|leave| leave());
    }

    /// Keeps roctracer running from now on, and shows it a HIP call and that call's GPU work only if
    /// `is_on` returns true as the call begins.
    pub fn gate_hip(self, is_on: extern "C" fn() -> bool) {
        self.0.gate_hip.inspect(|gate| gate(is_on));
    }

    /// Whether [`Self::gate_hip`] is in effect, which is known once roctracer traces HIP.
    #[inline]
    pub fn is_hip_gated(self) -> bool {
        self.0.is_hip_gated.load(Relaxed)
    }

    /// Sends the changes and flushes to [`collector::on_event`].
    pub(crate) fn subscribe(self) {
        self.0.add_listener.inspect(|add| add(collector::on_event));
    }

    /// Has every collector write what it holds. Returns false if one could not confirm that.
    pub(crate) fn flush(self) -> bool {
        self.0.flush.is_some_and(|flush| flush())
    }

    /// When the shared switch was last asked to start or stop, or 0.
    pub(crate) fn last_request_ns(self) -> u64 {
        self.0.last_request_ns.load(SeqCst)
    }

    /// Whether the caller is the first in this process to ask.
    pub(crate) fn claim_listening(self) -> bool {
        let pid = std::process::id();
        self.0.listening_pid.swap(pid, SeqCst) != pid
    }
}
