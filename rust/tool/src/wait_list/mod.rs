//! The context array behind its lock: who waits for room, and who collects a finished dispatch.
//!
//! Any thread may collect, and each dispatch is collected once. A dispatch whose handler fires
//! before its times are complete waits here until a later handler, or a waiting thread, finds it
//! ready. Nothing slow happens under the lock: contexts are opened, read and closed outside it.

use std::ops::DerefMut;
use std::sync::{self, PoisonError};
use std::time::Duration;

use crate::context_array::ContextArray;
use crate::host::Queue;

/// A mutex with its condition variable. The model checker substitutes its own.
pub trait Monitor<S> {
    type Guard<'a>: DerefMut<Target = S>
    where
        Self: 'a;

    fn new(state: S) -> Self;
    fn lock(&self) -> Self::Guard<'_>;
    fn wait<'a>(&'a self, guard: Self::Guard<'a>, at_most: Duration) -> Self::Guard<'a>;
    fn notify_all(&self);
}

pub struct StdMonitor<S>(sync::Mutex<S>, sync::Condvar);

impl<S> Monitor<S> for StdMonitor<S> {
    type Guard<'a>
        = sync::MutexGuard<'a, S>
    where
        S: 'a;

    fn new(state: S) -> Self {
        Self(sync::Mutex::new(state), sync::Condvar::new())
    }

    #[inline]
    fn lock(&self) -> Self::Guard<'_> {
        rocprof_guest::lock(&self.0)
    }

    fn wait<'a>(&'a self, guard: Self::Guard<'a>, at_most: Duration) -> Self::Guard<'a> {
        self.1.wait_timeout(guard, at_most).unwrap_or_else(PoisonError::into_inner).0
    }

    fn notify_all(&self) {
        self.1.notify_all();
    }
}

pub struct State<T> {
    array: ContextArray<T>,
    waiting_for_room: usize,
    closed: bool,
}

pub struct WaitList<T, M = StdMonitor<State<T>>> {
    monitor: M,
    contents: std::marker::PhantomData<fn(T)>,
}

/// Why a dispatch got no slot.
pub enum Refusal {
    /// The limit still holds. `releases` rises whenever any dispatch finishes.
    Full {
        releases: u64,
    },
    Closed,
}

/// A slot in one thread's hands. Dropping it frees the slot, so a panic leaves nothing to wait for.
pub struct Held<'a, T, M: Monitor<State<T>> = StdMonitor<State<T>>> {
    list: &'a WaitList<T, M>,
    pub slot: usize,
}

impl<T, M: Monitor<State<T>>> WaitList<T, M> {
    pub fn new(pools: usize) -> Self {
        let state = State { array: ContextArray::new(pools), waiting_for_room: 0, closed: false };
        Self { monitor: M::new(state), contents: std::marker::PhantomData }
    }

    /// Takes a slot, with an idle context of `pool` if there is one. While `limit` dispatches are
    /// outstanding, waits once, for `patience` at most.
    #[inline]
    pub fn hold(
        &self,
        pool: usize,
        queue: Queue,
        limit: usize,
        patience: Duration,
    ) -> Result<(Held<'_, T, M>, Option<T>), Refusal> {
        let mut state = self.monitor.lock();
        if state.array.outstanding() >= limit && !patience.is_zero() {
            state.waiting_for_room += 1;
            state = self.monitor.wait(state, patience);
            state.waiting_for_room -= 1;
        }
        if state.closed {
            return Err(Refusal::Closed);
        }
        if state.array.outstanding() >= limit {
            return Err(Refusal::Full { releases: state.array.releases() });
        }
        let (slot, context) = state.array.hold(pool, queue);
        Ok((Held { list: self, slot }, context))
    }

    /// Collects every signalled dispatch that is ready, after signalling `fired`. To keep the
    /// context for another dispatch, `collect` returns it with its pool.
    #[inline]
    pub fn collect(
        &self,
        fired: Option<usize>,
        is_ready: impl Fn(&T) -> bool,
        mut collect: impl FnMut(T) -> Option<(usize, T)>,
    ) {
        let mut state = self.monitor.lock();
        if let Some(slot) = fired {
            state.array.signal(slot);
        }
        while let Some((slot, context)) = state.array.take_ready(&is_ready) {
            drop(state);
            let held = Held { list: self, slot };
            let kept = collect(context);
            std::mem::forget(held);
            state = self.release(slot, kept);
        }
    }

    /// The dispatches outstanding on one queue, or on all.
    pub fn outstanding(&self, only: Option<Queue>) -> usize {
        let state = self.monitor.lock();
        only.map_or(state.array.outstanding(), |queue| state.array.outstanding_on(queue))
    }

    /// Gives up on the dispatches of one queue, or of all, and visits them.
    pub fn abandon(&self, only: Option<Queue>, visit: impl FnMut(&T)) {
        self.monitor.lock().array.abandon(only, visit);
        self.monitor.notify_all();
    }

    /// Refuses all later dispatches.
    pub fn close(&self) {
        self.monitor.lock().closed = true;
        self.monitor.notify_all();
    }

    pub fn take_idle(&self) -> Vec<T> {
        self.monitor.lock().array.take_idle()
    }

    #[inline]
    fn release(&self, slot: usize, kept: Option<(usize, T)>) -> M::Guard<'_> {
        let mut state = self.monitor.lock();
        state.array.release(slot, kept);
        if state.waiting_for_room > 0 {
            self.monitor.notify_all();
        }
        state
    }
}

impl<T, M: Monitor<State<T>>> Held<'_, T, M> {
    /// Leaves the context in its slot until the handler fires.
    #[inline]
    pub fn launch(self, context: T) {
        self.list.monitor.lock().array.launch(self.slot, context);
        std::mem::forget(self);
    }
}

impl<T, M: Monitor<State<T>>> Drop for Held<'_, T, M> {
    fn drop(&mut self) {
        self.list.release(self.slot, None);
    }
}

#[cfg(test)]
mod model;
