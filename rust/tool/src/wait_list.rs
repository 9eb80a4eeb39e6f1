//! One queue's dispatches in flight, from the thread that makes them to the queue's collector.
//!
//! Each dispatch is either collected or handed to the thread that closes the list, never both.
//!
//! Short kernels finish faster than their records are written, so the list also keeps the
//! dispatching thread from outrunning the collector: it pauses that thread while the collector
//! works off a backlog. It never waits for a kernel that makes no progress.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;

use crate::monitor::{Monitor, StdMonitor};

/// The first pause comes at twice this length. It lasts until the list is shorter by this much.
const BACKPRESSURE_STEP: usize = 256;
/// A pause ends once the collector has waited this long for one kernel. A collector that was merely
/// descheduled looks the same, so this is longer than a time slice.
const STALL_TIMEOUT: Duration = Duration::from_millis(10);

/// A dispatch in a list.
pub trait Entry {
    /// Identifies the dispatch in a warning, after the collector has taken it.
    type Label;

    fn label(&self) -> Self::Label;
}

/// What the collector is doing.
enum Collector<L> {
    Asleep,
    /// It is working, and is not waiting for the GPU.
    Busy,
    /// It has taken this dispatch, and waits for its results.
    Reading(L),
}

pub struct State<T: Entry> {
    waiting: VecDeque<T>,
    collector: Collector<T::Label>,
    /// The length at which the next pause begins.
    pause_at: usize,
    /// The length at which a paused thread goes on.
    resume_at: Option<usize>,
    is_closed: bool,
}

pub struct WaitList<T: Entry, M = StdMonitor<State<T>>> {
    monitor: M,
    contents: PhantomData<fn(T)>,
}

impl<T: Entry, M: Monitor<State<T>>> WaitList<T, M> {
    pub fn new() -> Self {
        let state = State {
            waiting: VecDeque::new(),
            collector: Collector::Busy,
            pause_at: 2 * BACKPRESSURE_STEP,
            resume_at: None,
            is_closed: false,
        };
        Self { monitor: M::new(state), contents: PhantomData }
    }

    /// Adds a dispatch, and may then pause. A closed list returns it. `is_running` says
    /// whether a kernel is known not to have ended.
    #[inline]
    pub fn push(&self, dispatch: T, is_running: impl Fn(&T) -> bool) -> Result<(), T> {
        let mut state = self.monitor.lock();
        if state.is_closed {
            return Err(dispatch);
        }
        state.waiting.push_back(dispatch);
        if matches!(state.collector, Collector::Asleep) {
            state.collector = Collector::Busy;
            // Unlock first, or the collector would wake only to wait for the lock.
            drop(state);
            self.monitor.notify_all();
        } else if state.waiting.len() >= state.pause_at {
            self.pause(state, is_running);
        }
        Ok(())
    }

    #[cold]
    fn pause<'a>(&'a self, mut state: M::Guard<'a>, is_running: impl Fn(&T) -> bool) {
        let resume_at = state.waiting.len() - BACKPRESSURE_STEP;
        let mut length_before = None;
        // Pause only for kernels that have ended. Then the collector is the bottleneck, not the
        // GPU.
        while state.waiting.len() > resume_at
            && !is_running(&state.waiting[state.waiting.len() - resume_at - 1])
        {
            let has_stalled = length_before == Some(state.waiting.len());
            if has_stalled && matches!(state.collector, Collector::Reading(_)) {
                break;
            }
            (length_before, state.resume_at) = (Some(state.waiting.len()), Some(resume_at));
            state = self.monitor.wait(state, STALL_TIMEOUT);
        }
        state.resume_at = None;
        state.pause_at = state.waiting.len().max(BACKPRESSURE_STEP) + BACKPRESSURE_STEP;
    }

    /// For the collector: waits for the oldest dispatch. `None` once the list is closed. If there
    /// is none at first, it calls `before_sleep`, during which a new dispatch need not wake it.
    #[inline]
    pub fn next(&self, before_sleep: impl FnOnce()) -> Option<T> {
        let mut state = self.monitor.lock();
        if state.waiting.is_empty() {
            drop(state);
            before_sleep();
            state = self.monitor.lock();
        }
        while state.waiting.is_empty() && !state.is_closed {
            state.collector = Collector::Asleep;
            state = self.monitor.wait(state, Duration::MAX);
        }
        let dispatch = state.waiting.pop_front()?;
        state.collector = Collector::Reading(dispatch.label());
        let length = state.waiting.len();
        state.pause_at = state.pause_at.min(length.max(BACKPRESSURE_STEP) + BACKPRESSURE_STEP);
        if state.resume_at == Some(length) {
            self.monitor.notify_all();
        }
        Some(dispatch)
    }

    pub fn is_empty(&self) -> bool {
        self.monitor.lock().waiting.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        self.monitor.lock().is_closed
    }

    pub fn has_paused_thread(&self) -> bool {
        self.monitor.lock().resume_at.is_some()
    }

    /// For the collector, once its dispatch has ended. Returns false if the list was closed
    /// meanwhile, and so the dispatch must get no record.
    #[inline]
    pub fn finish_current(&self) -> bool {
        self.monitor.lock().take_label().is_some()
    }

    /// For the collector: takes the later dispatches that have ended before its current one.
    pub fn take_ended(&self, has_ended: impl Fn(&T) -> bool) -> Vec<T> {
        let mut state = self.monitor.lock();
        if !state.waiting.iter().any(&has_ended) {
            return Vec::new();
        }
        let (ended, running): (Vec<_>, Vec<_>) = state.waiting.drain(..).partition(has_ended);
        state.waiting.extend(running);
        self.monitor.notify_all();
        ended
    }

    /// How many dispatches have no record yet. It is 0 only once the collector sleeps or has ended.
    pub fn unfinished(&self) -> usize {
        let state = self.monitor.lock();
        let is_working = !state.is_closed && !matches!(state.collector, Collector::Asleep);
        state.waiting.len() + usize::from(is_working)
    }

    /// Whether the oldest dispatch that has no record yet may be one that `is_wanted` accepts.
    pub fn may_begin_with(&self, is_wanted: impl Fn(&T::Label) -> bool) -> bool {
        let state = self.monitor.lock();
        match &state.collector {
            Collector::Reading(label) => is_wanted(label),
            Collector::Busy => !state.is_closed,
            Collector::Asleep => false,
        }
    }

    /// Ends the collector and refuses later dispatches. Returns the label of the dispatch that the
    /// collector was waiting for, and the dispatches behind that one.
    pub fn close(&self) -> (Option<T::Label>, VecDeque<T>) {
        let mut state = self.monitor.lock();
        state.is_closed = true;
        self.monitor.notify_all();
        (state.take_label(), std::mem::take(&mut state.waiting))
    }
}

impl<T: Entry> State<T> {
    /// Takes the current dispatch away from the collector, and returns its label.
    #[inline]
    fn take_label(&mut self) -> Option<T::Label> {
        match std::mem::replace(&mut self.collector, Collector::Busy) {
            Collector::Reading(label) => Some(label),
            Collector::Asleep | Collector::Busy => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::thread;

    use super::*;

    impl Entry for usize {
        type Label = usize;

        fn label(&self) -> usize {
            *self
        }
    }

    #[test]
    fn a_slow_collector_holds_the_dispatching_thread_back() {
        let (list, longest) = (WaitList::<usize>::new(), AtomicUsize::new(0));
        thread::scope(|scope| {
            scope.spawn(|| {
                for number in 0..10 * BACKPRESSURE_STEP {
                    list.push(number, |_| false).unwrap();
                    longest.fetch_max(list.unfinished(), SeqCst);
                }
            });
            // The collector is busy from the start, as with a file system that does not answer.
            while list.unfinished() <= 2 * BACKPRESSURE_STEP {
                thread::yield_now();
            }
            thread::sleep(3 * STALL_TIMEOUT);
            assert_eq!(longest.load(SeqCst), 2 * BACKPRESSURE_STEP);
            assert!(
                (0..10 * BACKPRESSURE_STEP)
                    .all(|number| list.next(|| ()) == Some(number) && list.finish_current())
            );
        });
    }

    #[test]
    fn a_kernel_that_does_not_end_never_holds_it_back() {
        for is_known_to_run in [false, true] {
            let list = WaitList::<usize>::new();
            list.push(0, |_| is_known_to_run).unwrap();
            list.next(|| ());
            assert!(
                (1..10 * BACKPRESSURE_STEP)
                    .all(|number| list.push(number, |_| is_known_to_run).is_ok())
            );
            assert_eq!(list.take_ended(|number| number % 1000 == 0), [1000, 2000]);
            let (taken, waiting) = list.close();
            assert_eq!((taken, waiting.len()), (Some(0), 10 * BACKPRESSURE_STEP - 3));
        }
    }
}
