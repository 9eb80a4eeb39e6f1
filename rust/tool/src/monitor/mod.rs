//! A mutex with its condition variable. The model checker substitutes its own.

use std::ops::DerefMut;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub trait Monitor<S> {
    type Guard<'a>: DerefMut<Target = S>
    where
        Self: 'a;

    fn new(state: S) -> Self;
    fn lock(&self) -> Self::Guard<'_>;
    fn wait<'a>(&'a self, guard: Self::Guard<'a>, timeout: Duration) -> Self::Guard<'a>;
    fn notify_all(&self);
}

pub struct StdMonitor<S>(Mutex<S>, Condvar);

impl<S> Monitor<S> for StdMonitor<S> {
    type Guard<'a>
        = MutexGuard<'a, S>
    where
        S: 'a;

    fn new(state: S) -> Self {
        Self(Mutex::new(state), Condvar::new())
    }

    #[inline]
    fn lock(&self) -> Self::Guard<'_> {
        rocprof_guest::lock(&self.0)
    }

    fn wait<'a>(&'a self, guard: Self::Guard<'a>, timeout: Duration) -> Self::Guard<'a> {
        self.1.wait_timeout(guard, timeout).unwrap_or_else(PoisonError::into_inner).0
    }

    fn notify_all(&self) {
        self.1.notify_all();
    }
}

#[cfg(test)]
mod model;
