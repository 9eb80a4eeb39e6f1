//! A library's global state, guarded against `fork` and against `exit` from a signal handler.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::guard::{self, Inside};
use crate::{Latest, fork};

/// The generation of a value that no process may use.
const ABANDONED: u32 = u32::MAX;

/// A static whose value belongs to the process that set it.
///
/// A forked child has a copy of the value, with locks that no thread there will release, so the
/// child finds the static empty until it sets a new value. Values are never freed, because a host
/// may call back at any time.
///
/// ```
/// use std::sync::Mutex;
/// use rocprof_guest::{PerProcess, lock};
///
/// static RECORDS: PerProcess<Mutex<Vec<u64>>> = PerProcess::new();
///
/// extern "C" fn on_record(record: u64) {
///     RECORDS.enter(|records| lock(records).push(record));
/// }
///
/// extern "C" fn on_exit() {
///     if RECORDS.get_at_exit().is_some() && RECORDS.abandon_if_interrupted().is_none() {
///         RECORDS.enter(|records| assert_eq!(*lock(records), [7]));
///     }
/// }
///
/// RECORDS.set(Mutex::default());
/// on_record(7);
/// on_exit();
/// ```
pub struct PerProcess<T: 'static>(Latest<Owned<T>>);

struct Owned<T> {
    value: T,
    pid: u32,
    generation: AtomicU32,
}

impl<T: Send + Sync> PerProcess<T> {
    /// Holds nothing yet.
    #[expect(clippy::new_without_default, reason = "it is only of use as a static")]
    pub const fn new() -> Self {
        Self(Latest::new())
    }

    /// Makes `value` the calling process's value.
    pub fn set(&self, value: T) -> &'static T {
        fork::start_counting();
        let (pid, generation) = (process::id(), fork::generation().into());
        &self.0.set(Owned { value, pid, generation }).value
    }

    #[inline(always)]
    fn owned(&self) -> Option<&'static Owned<T>> {
        self.0.get().filter(|owned| owned.generation.load(Relaxed) == fork::generation())
    }

    /// The value, unless it is the parent's or is abandoned. This takes no lock and makes no system
    /// call.
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        self.owned().map(|owned| &owned.value)
    }

    /// Like [`get`](Self::get), but it also checks the pid. Use it at `exit`, `_exit` and `exec`,
    /// which a child of `vfork` or `clone` reaches without running any fork handler.
    pub fn get_at_exit(&self) -> Option<&'static T> {
        self.owned().filter(|owned| owned.pid == process::id()).map(|owned| &owned.value)
    }

    /// The newest value, even if it is the parent's or is abandoned. Its locks may be held for
    /// ever.
    pub fn last(&self) -> Option<&'static T> {
        self.0.get().map(|owned| &owned.value)
    }

    /// Runs `work` on the value, with the thread marked as inside the library and with nothing
    /// allowed to unwind. Returns `None` if there is no value, or after a panic.
    #[inline]
    pub fn enter<R>(&self, work: impl FnOnce(&'static T) -> R) -> Option<R> {
        let value = self.get()?;
        let _inside = Inside::enter();
        guard::without_unwinding(|| work(value))
    }

    /// Like [`enter`](Self::enter), for work that never calls back into the library. A nested call
    /// can then only come from a signal handler, so it abandons the value and calls `on_interrupt`.
    #[inline]
    pub fn enter_exclusively<R>(
        &self,
        work: impl FnOnce(&'static T) -> R,
        on_interrupt: impl FnOnce(),
    ) -> Option<R> {
        let value = self.get()?;
        let inside = Inside::enter();
        if inside.is_nested() {
            self.abandon_if_interrupted();
            on_interrupt();
            return None;
        }
        guard::without_unwinding(|| work(value))
    }

    /// Detects a signal handler that calls `exit` on top of our own frames. Those frames never
    /// resume and may hold any lock, so the static is empty from then on. Returns the abandoned
    /// value.
    #[inline]
    pub fn abandon_if_interrupted(&self) -> Option<&'static T> {
        let owned = self.owned().filter(|_| guard::is_inside())?;
        owned.generation.store(ABANDONED, Relaxed);
        Some(&owned.value)
    }
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use super::*;

    #[test]
    fn a_forked_child_does_not_get_the_parents_value() {
        static VALUE: PerProcess<u32> = PerProcess::new();
        VALUE.set(1);
        let mut status = -1;
        // SAFETY: the child takes no lock but malloc's, which the C library resets.
        unsafe {
            match libc::fork() {
                0 => {
                    let is_hidden = VALUE.get().is_none() && VALUE.last() == Some(&1);
                    VALUE.set(2);
                    libc::_exit(i32::from(!is_hidden || VALUE.get_at_exit() != Some(&2)))
                }
                child => libc::waitpid(child, &raw mut status, 0),
            };
        }
        assert_eq!((status, VALUE.get_at_exit()), (0, Some(&1)));
    }

    #[test]
    fn only_an_exit_from_inside_abandons_the_value() {
        static VALUE: PerProcess<u32> = PerProcess::new();
        VALUE.set(1);
        assert_eq!(VALUE.abandon_if_interrupted(), None);
        assert_eq!(VALUE.enter(|_| VALUE.abandon_if_interrupted()), Some(Some(&1)));
        assert_eq!(VALUE.enter(|value| *value), None);
    }
}
