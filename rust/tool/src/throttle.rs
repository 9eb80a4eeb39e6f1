//! Decides when a dispatch must stop waiting for room under the context limit.
//!
//! The kernels in flight may depend on the one that waits. They may also wait for a callback on
//! ROCr's handler thread, which in turn may want the queue's lock that the waiting thread holds.
//! In both cases the dispatch may exceed the limit.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rocprof_guest::lock;

/// How long one wait for room lasts before the throttle is asked again.
pub const RETRY_INTERVAL: Duration = Duration::from_millis(5);
/// A handler thread that leaves a probe unanswered for this long is taken to be blocked.
const PROBE_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Wait,
    /// Send a probe to the handler thread, then wait.
    Probe,
    Exceed,
    /// Exceed the limit, and tell the user that nothing has finished for the whole timeout.
    ExceedAndWarn,
}

pub struct Throttle {
    timeout: Duration,
    stall: Mutex<Stall>,
}

#[derive(Default)]
struct Stall {
    /// The count of finished dispatches, and when a waiting thread first saw it.
    since: Option<(u64, Instant)>,
    unanswered_probe: Option<Instant>,
    warned: bool,
}

impl Throttle {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, stall: Mutex::default() }
    }

    /// What a thread that found no room should do, given how many dispatches have finished.
    pub fn decide(&self, releases: u64, now: Instant) -> Action {
        let mut stall = lock(&self.stall);
        let Some((_, since)) = stall.since.filter(|&(seen, _)| seen == releases) else {
            stall.since = Some((releases, now));
            return Action::Wait;
        };
        if now - since >= self.timeout {
            let warned = std::mem::replace(&mut stall.warned, true);
            return if warned { Action::Exceed } else { Action::ExceedAndWarn };
        }
        match stall.unanswered_probe {
            Some(sent) if now - sent.max(since) >= PROBE_TIMEOUT => Action::Exceed,
            Some(_) => Action::Wait,
            None => {
                stall.unanswered_probe = Some(now);
                Action::Probe
            }
        }
    }

    /// How long the pending probe has gone unanswered. With `None`, the caller must send one.
    pub fn probe_age(&self, now: Instant) -> Option<Duration> {
        let mut stall = lock(&self.stall);
        let age = stall.unanswered_probe.map(|sent| now - sent);
        stall.unanswered_probe.get_or_insert(now);
        age
    }

    pub fn probe_answered(&self) {
        lock(&self.stall).unanswered_probe = None;
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;

    #[test]
    fn the_limit_is_exceeded_only_for_a_blocked_handler_thread_or_after_the_timeout() {
        let (throttle, start) = (Throttle::new(Duration::from_secs(10)), Instant::now());
        let at = |releases, ms| throttle.decide(releases, start + Duration::from_millis(ms));
        assert_eq!([at(0, 0), at(0, 5), at(0, 104), at(0, 105)], [Wait, Probe, Wait, Exceed]);
        throttle.probe_answered();
        assert_eq!([at(1, 200), at(1, 9_000)], [Wait, Probe]);
        throttle.probe_answered();
        assert_eq!([at(1, 10_200), at(1, 10_201), at(2, 10_202)], [ExceedAndWarn, Exceed, Wait]);
    }
}
