//! The idle contexts of a run, and the count of those in use, which the context limit bounds.
//!
//! Nothing slow happens under the lock: contexts are opened, read and closed outside it.

use std::marker::PhantomData;
use std::time::Duration;

use crate::monitor::{Monitor, StdMonitor};

/// A context holds GPU-visible memory and up to three of the 4,096 events that the driver gives a
/// process. Once those are gone, the program's own waits spin instead of sleeping.
pub const MAX_IDLE: usize = 1024;

pub struct State<T> {
    /// The contexts of one pool are interchangeable.
    pools: Vec<Vec<T>>,
    idle: usize,
    in_use: usize,
    releases: u64,
    waiting_threads: usize,
}

pub struct ContextArray<T, M = StdMonitor<State<T>>> {
    monitor: M,
    contents: PhantomData<fn(T)>,
}

/// The limit has been reached.
pub struct Full {
    /// Rises whenever any dispatch finishes.
    pub releases: u64,
}

impl<T, M: Monitor<State<T>>> ContextArray<T, M> {
    pub fn new(pools: usize) -> Self {
        let pools = (0..pools).map(|_| Vec::new()).collect();
        let state = State { pools, idle: 0, in_use: 0, releases: 0, waiting_threads: 0 };
        Self { monitor: M::new(state), contents: PhantomData }
    }

    /// Counts one more context as in use, and returns an idle one of `pool` if there is one. While
    /// `limit` are in use, it waits once, for `timeout` at most.
    #[inline]
    pub fn acquire(
        &self,
        pool: Option<usize>,
        limit: usize,
        timeout: Duration,
    ) -> Result<Option<T>, Full> {
        let mut state = self.monitor.lock();
        if state.in_use >= limit && !timeout.is_zero() {
            state.waiting_threads += 1;
            state = self.monitor.wait(state, timeout);
            state.waiting_threads -= 1;
        }
        if state.in_use >= limit {
            return Err(Full { releases: state.releases });
        }
        let context = pool.and_then(|pool| state.pools[pool].pop());
        state.in_use += 1;
        state.idle -= usize::from(context.is_some());
        Ok(context)
    }

    /// Undoes one [`Self::acquire`], and keeps the context in its pool if one is given. If too many
    /// are idle, it returns one for the caller to close.
    #[inline]
    pub fn release(&self, reusable: Option<(usize, T)>) -> Option<T> {
        let mut state = self.monitor.lock();
        state.in_use -= 1;
        state.releases += 1;
        if state.waiting_threads > 0 {
            self.monitor.notify_all();
        }
        let (pool, context) = reusable?;
        state.pools[pool].push(context);
        if state.idle < MAX_IDLE {
            state.idle += 1;
            return None;
        }
        // Evict from the fullest pool, so that an idle GPU cannot keep a busy one from reusing.
        state.pools.iter_mut().max_by_key(|pool| pool.len())?.pop()
    }

    pub fn in_use(&self) -> usize {
        self.monitor.lock().in_use
    }

    /// Rises by one whenever a dispatch finishes.
    pub fn releases(&self) -> u64 {
        self.monitor.lock().releases
    }

    pub fn take_idle(&self) -> Vec<T> {
        let mut state = self.monitor.lock();
        state.idle = 0;
        state.pools.iter_mut().flat_map(std::mem::take).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_cap_the_fullest_pool_gives_up_a_context() {
        let array = ContextArray::<&str>::new(2);
        (0..MAX_IDLE + 2).for_each(|_| _ = array.acquire(None, usize::MAX, Duration::ZERO));
        assert!((0..MAX_IDLE).all(|_| array.release(Some((0, "first GPU"))).is_none()));
        assert_eq!(array.release(Some((0, "surplus"))), Some("surplus"));
        assert_eq!(array.release(Some((1, "second GPU"))), Some("first GPU"));
        assert_eq!((array.in_use(), array.take_idle().len()), (0, MAX_IDLE));
    }
}
