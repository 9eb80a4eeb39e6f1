//! Stops the sdk's tracing while collection is off for long.
//!
//! The sdk spends microseconds on each kernel that it traces, and keeps some memory for each call
//! until the process ends. A server that waits for `rocprof-rs control` should pay neither.

use std::sync::Mutex;
use std::time::Duration;

use log::warn;
use rocprof_control::Switch;
use rocprof_guest::{lock, os};

use crate::bridge::ffi;
use crate::client::Client;

/// How often [`Pause::review`] is to be called.
pub const REVIEW_PERIOD: Duration = Duration::from_millis(100);
/// Tracing runs for this long after a change, and from this long before a scheduled start.
const MARGIN_NS: u64 = 1_000_000_000;

pub struct Pause {
    contexts: Vec<u64>,
    state: Mutex<State>,
}

struct State {
    is_paused: bool,
    last_change_ns: u64,
    /// The sdk is about to end, and must not be called any more.
    is_final: bool,
}

impl Pause {
    pub fn new(client: &Client) -> Self {
        let reserving = client.domains.operations.then_some(client.reserving);
        let contexts = reserving.into_iter().chain([client.tracing]).collect();
        let state = State { is_paused: false, last_change_ns: os::now_ns(), is_final: false };
        Self { contexts, state: Mutex::new(state) }
    }

    /// Call this just before collection goes on or off, so that no record is missed. Returns
    /// whether it has ended a pause.
    pub fn before_change(&self) -> bool {
        self.on_programs_thread(|state| {
            state.last_change_ns = os::now_ns();
            self.set(state, false)
        })
    }

    /// Kernels that ROCr holds back may have been launched while collection was on, so there is no
    /// pause while it `has_backlog`. Returns whether it has ended a pause.
    pub fn review(&self, has_backlog: bool) -> bool {
        let (mut state, switch, now) = (lock(&self.state), Switch::current(), os::now_ns());
        let is_stopped =
            switch.requested_cause().is_some() && now - state.last_change_ns > MARGIN_NS;
        // A call that began just before a period's end may still have kernels and copies to start.
        let around_now = now.saturating_sub(MARGIN_NS)..now + MARGIN_NS;
        let is_near_period = switch.schedule().within(around_now).next().is_some();
        let is_paused = (is_stopped || !is_near_period) && (state.is_paused || !has_backlog);
        self.set(&mut state, is_paused)
    }

    /// Leaves the tracing running from now on.
    pub fn end(&self) {
        self.on_programs_thread(|state| {
            self.set(state, false);
            state.is_final = true;
        });
    }

    /// Blocks signals meanwhile, because a handler that starts or stops collection needs the lock.
    fn on_programs_thread<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        os::with_signals_blocked(|| work(&mut lock(&self.state)))
    }

    fn set(&self, state: &mut State, is_paused: bool) -> bool {
        if state.is_final || state.is_paused == is_paused {
            return false;
        }
        let change = if is_paused { ffi::stop_context } else { ffi::start_context };
        match self.contexts.iter().copied().try_for_each(change) {
            Ok(()) => state.is_paused = is_paused,
            Err(error) => {
                let consequence =
                    if is_paused { "runs on" } else { "stays off, and records are lost" };
                warn!("the sdk's tracing {consequence}: {error}");
                state.is_final = true;
            }
        }
        !is_paused
    }
}
