//! A static that any thread reads with one load, at the price of never freeing what it has held.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A lock or a reference count here would move between the dispatching core and the handler's
/// core twice for each dispatch. And a handler that fires late can never find its run gone.
pub struct Latest<T: 'static>(AtomicPtr<Entry<T>>);

#[repr(C)]
struct Entry<T: 'static> {
    value: T,
    /// Keeps earlier values reachable, so that leak checkers stay quiet in the user's program.
    _earlier: Option<&'static T>,
}

impl<T: Send + Sync> Latest<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or from an entry that `set` leaked and no one changes.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }.map(|entry| &entry.value)
    }

    pub fn set(&self, value: T) -> &'static T {
        let entry: &'static Entry<T> = Box::leak(Box::new(Entry { value, _earlier: self.get() }));
        self.0.store(ptr::from_ref(entry).cast_mut(), Ordering::Release);
        &entry.value
    }
}
