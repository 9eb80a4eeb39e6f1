//! A static that any thread reads with one load, at the price of never freeing what it has held.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A lock or a reference count would bounce a cache line between cores for each record. Because
/// nothing is freed, a late callback always finds valid state.
pub struct Latest<T: 'static>(AtomicPtr<Entry<T>>);

#[repr(C)]
struct Entry<T: 'static> {
    value: T,
    /// Keeps earlier values reachable, so that leak checkers stay quiet in the user's program.
    _earlier: Option<&'static T>,
}

impl<T: Send + Sync> Latest<T> {
    /// Holds nothing yet.
    #[expect(clippy::new_without_default, reason = "it is only of use as a static")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The newest value.
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or from an entry that `set` leaked and no one changes.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }.map(|entry| &entry.value)
    }

    /// Makes `value` the newest.
    pub fn set(&self, value: T) -> &'static T {
        let entry: &'static Entry<T> = Box::leak(Box::new(Entry { value, _earlier: self.get() }));
        self.0.store(ptr::from_ref(entry).cast_mut(), Ordering::Release);
        &entry.value
    }
}
