//! One queue's dispatches in flight, from the thread that makes them to the queue's collector.
//!
//! Each dispatch is either collected or handed to the thread that closes the list, never both.
//!
//! Short kernels finish faster than their records are written, so the list also keeps the
//! dispatching thread from outrunning the collector: it pauses that thread while the collector works
//! off a backlog. It never waits for a kernel that makes no progress.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;

use crate::monitor::{Monitor, StdMonitor};

/// A list is paced from twice this length. A pause lasts until it is shorter by this much.
const STRIDE: usize = 256;
/// How often a paused thread looks at what the collector is doing.
const PAUSE_STEP: Duration = Duration::from_millis(1);

/// A dispatch in a list.
pub trait Entry {
    /// What a warning says of a dispatch that the collector has in its hands.
    type Label;

    fn label(&self) -> Self::Label;
}

/// What the collector is doing.
enum Collector<L> {
    Asleep,
    /// It works, and needs nothing from the GPU.
    Busy,
    /// It has taken this dispatch, and is in a call that blocks if the kernel has not ended.
    Reading(L),
    /// It has taken this dispatch, and knows that the kernel has not ended.
    Blocked(L),
}

pub struct State<T: Entry> {
    waiting: VecDeque<T>,
    collector: Collector<T::Label>,
    /// The length at which the next pause begins.
    allowance: usize,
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
            allowance: 2 * STRIDE,
            resume_at: None,
            is_closed: false,
        };
        Self { monitor: M::new(state), contents: PhantomData }
    }

    /// Adds a dispatch, and may then pause. A closed list gives it back.
    #[inline]
    pub fn push(&self, dispatch: T) -> Result<(), T> {
        let mut state = self.monitor.lock();
        if state.is_closed {
            return Err(dispatch);
        }
        state.waiting.push_back(dispatch);
        if matches!(state.collector, Collector::Asleep) {
            state.collector = Collector::Busy;
            // The collector would wake only to wait for the lock.
            drop(state);
            self.monitor.notify_all();
        } else if state.waiting.len() >= state.allowance {
            self.pause(state);
        }
        Ok(())
    }

    #[cold]
    fn pause<'a>(&'a self, mut state: M::Guard<'a>) {
        let resume_at = state.waiting.len() - STRIDE;
        let mut length_before = None;
        while state.waiting.len() > resume_at {
            let has_stalled = length_before == Some(state.waiting.len());
            match state.collector {
                Collector::Blocked(_) => break,
                Collector::Reading(_) if has_stalled => break,
                _ => length_before = Some(state.waiting.len()),
            }
            state.resume_at = Some(resume_at);
            state = self.monitor.wait(state, PAUSE_STEP);
        }
        state.resume_at = None;
        state.allowance = state.waiting.len().max(STRIDE) + STRIDE;
    }

    /// For the collector: waits for the oldest dispatch. `None` once the list is closed.
    #[inline]
    pub fn next(&self) -> Option<T> {
        let mut state = self.monitor.lock();
        while state.waiting.is_empty() && !state.is_closed {
            state.collector = Collector::Asleep;
            state = self.monitor.wait(state, Duration::MAX);
        }
        let dispatch = state.waiting.pop_front()?;
        state.collector = Collector::Reading(dispatch.label());
        let length = state.waiting.len();
        state.allowance = state.allowance.min(length.max(STRIDE) + STRIDE);
        if state.resume_at == Some(length) {
            self.monitor.notify_all();
        }
        Some(dispatch)
    }

    /// For the collector: its dispatch has not ended. False if the list is closed.
    pub fn note_blocked(&self) -> bool {
        let mut state = self.monitor.lock();
        let label = state.take_label();
        label.map(|label| state.collector = Collector::Blocked(label)).is_some()
    }

    /// For the collector: its dispatch has ended. False if it was given up meanwhile.
    #[inline]
    pub fn claim(&self) -> bool {
        self.monitor.lock().take_label().is_some()
    }

    /// For a blocked collector: takes the later dispatches that have ended before its own.
    pub fn take_ended(&self, has_ended: impl Fn(&T) -> bool) -> Vec<T> {
        let mut state = self.monitor.lock();
        if !state.waiting.iter().any(&has_ended) {
            return Vec::new();
        }
        let (ended, running): (Vec<_>, Vec<_>) = state.waiting.drain(..).partition(has_ended);
        state.waiting.extend(running);
        ended
    }

    /// How many dispatches have no record yet. It is 0 only once the collector sleeps or has ended.
    pub fn unfinished(&self) -> usize {
        let state = self.monitor.lock();
        let is_working = !state.is_closed && !matches!(state.collector, Collector::Asleep);
        state.waiting.len() + usize::from(is_working)
    }

    /// Ends the collector and refuses later dispatches. Gives the label of the dispatch that the
    /// collector was waiting for, and the dispatches behind that one.
    pub fn close(&self) -> (Option<T::Label>, VecDeque<T>) {
        let mut state = self.monitor.lock();
        state.is_closed = true;
        self.monitor.notify_all();
        (state.take_label(), std::mem::take(&mut state.waiting))
    }
}

impl<T: Entry> State<T> {
    /// Takes the dispatch out of the collector's hands, if it has one.
    #[inline]
    fn take_label(&mut self) -> Option<T::Label> {
        match std::mem::replace(&mut self.collector, Collector::Busy) {
            Collector::Reading(label) | Collector::Blocked(label) => Some(label),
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
                for number in 0..10 * STRIDE {
                    list.push(number).unwrap();
                    longest.fetch_max(list.unfinished(), SeqCst);
                }
            });
            // The collector is busy from the start, as with a file system that does not answer.
            while list.unfinished() <= 2 * STRIDE {
                thread::yield_now();
            }
            thread::sleep(20 * PAUSE_STEP);
            assert_eq!(longest.load(SeqCst), 2 * STRIDE);
            assert!((0..10 * STRIDE).all(|number| list.next() == Some(number) && list.claim()));
        });
    }

    #[test]
    fn a_kernel_that_does_not_end_never_holds_it_back() {
        for knows_it in [false, true] {
            let list = WaitList::<usize>::new();
            list.push(0).unwrap();
            list.next();
            assert!(!knows_it || list.note_blocked());
            assert!((1..10 * STRIDE).all(|number| list.push(number).is_ok()));
            assert_eq!(list.take_ended(|number| number % 1000 == 0), [1000, 2000]);
            let (taken, waiting) = list.close();
            assert_eq!((taken, waiting.len()), (Some(0), 10 * STRIDE - 3));
        }
    }
}
