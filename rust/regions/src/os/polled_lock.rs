//! A lock that one thread takes nearly all the time. Waiters poll, so unlocking is a plain store. A
//! `Mutex` needs a second atomic exchange there, to look for waiters.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use rocprof_guest::guard::uninterrupted;

/// This is long enough for a running holder to finish a push or pop.
const SPIN_TIME: Duration = Duration::from_micros(5);
const POLL_INTERVAL: Duration = Duration::from_micros(50);

pub struct PolledLock<T> {
    is_held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: one guard exists at a time, so the value only moves between threads.
unsafe impl<T: Send> Sync for PolledLock<T> {}

pub struct Guard<'a, T>(&'a PolledLock<T>, PhantomData<&'a mut T>);

impl<T> PolledLock<T> {
    pub fn new(value: T) -> Self {
        Self { is_held: false.into(), value: value.into() }
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        (!self.is_held.swap(true, Acquire)).then(|| Guard(self, PhantomData))
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        loop {
            if let Some(guard) = self.lock_within(Duration::MAX) {
                return guard;
            }
        }
    }

    #[inline(always)]
    pub fn lock_within(&self, timeout: Duration) -> Option<Guard<'_, T>> {
        self.try_lock().or_else(|| self.wait(timeout))
    }

    #[cold]
    fn wait(&self, timeout: Duration) -> Option<Guard<'_, T>> {
        let start = Instant::now();
        loop {
            if !self.is_held.load(Relaxed)
                && let Some(guard) = self.try_lock()
            {
                return Some(guard);
            }
            match start.elapsed() {
                waited if waited > timeout => return None,
                waited if waited < SPIN_TIME => std::hint::spin_loop(),
                // Sleeping is a cancellation point, and cancellation must not unwind our frames.
                _ => uninterrupted(|| std::thread::sleep(POLL_INTERVAL)),
            }
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.is_held.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_thread_at_a_time_has_the_value() {
        let count = PolledLock::new(0);
        let add = || {
            let mut count = count.lock();
            *count = std::hint::black_box(*count) + 1;
        };
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| (0..50_000).for_each(|_| add())));
        });
        let held = count.lock();
        assert_eq!(*held, 200_000);
        assert!(count.try_lock().is_none() && count.lock_within(POLL_INTERVAL).is_none());
    }
}
