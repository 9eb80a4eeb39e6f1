//! Regions on the calling thread.

use std::marker::PhantomData;

use rocprof_perfetto::Value;
use rocprof_perfetto::live::Annotations;

use crate::category::Category;
use crate::lifecycle;
use crate::recording::{RegionEvent, thread};

/// An open region, which is popped when this is dropped.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region<'a> {
    /// `None` if the category was off: the pop could close another region of the name.
    open: Option<(Category, &'a str)>,
    /// A region belongs to its thread.
    _thread: PhantomData<*const ()>,
}

/// Opens a region in the category `user`, until the result is dropped.
#[inline]
pub fn region(name: &str) -> Region<'_> {
    Category::USER.region(name)
}

impl Drop for Region<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some((category, name)) = self.open {
            category.pop(name);
        }
    }
}

#[inline(always)]
pub fn push(event: &RegionEvent) {
    thread::push(event, lifecycle::start);
}

#[inline(always)]
pub fn pop(event: &RegionEvent) {
    thread::pop(event, lifecycle::start);
}

pub fn mark(event: &RegionEvent) {
    thread::mark(event, lifecycle::start);
}

/// Calls `send` with the event that these arguments describe.
#[inline(always)]
pub(super) fn with_event(
    category: Category,
    name: &str,
    time_ns: Option<u64>,
    annotations: &[(&str, Value)],
    send: impl FnOnce(&RegionEvent),
) {
    let add =
        |to: &mut Annotations| annotations.iter().for_each(|&(name, value)| to.add(name, value));
    let annotate = (!annotations.is_empty()).then_some(&add as _);
    send(&RegionEvent { time_ns, annotate, ..RegionEvent::new(category, name.as_bytes()) });
}

impl Category {
    /// Opens a region, until the result is dropped.
    #[inline]
    pub fn region(self, name: &str) -> Region<'_> {
        self.region_with(name, &[])
    }

    /// As [`Self::region`], with annotations for the trace.
    #[inline]
    pub fn region_with<'a>(self, name: &'a str, annotations: &[(&str, Value)]) -> Region<'a> {
        let open = (!self.is_off()).then(|| {
            with_event(self, name, None, annotations, push);
            (self, name)
        });
        Region { open, _thread: PhantomData }
    }

    /// Opens a region.
    #[inline]
    pub fn push(self, name: &str) {
        self.push_with(name, &[]);
    }

    /// Closes the calling thread's newest open region of this name.
    #[inline]
    pub fn pop(self, name: &str) {
        self.pop_with(name, &[]);
    }

    /// As [`Self::push`], with annotations for the trace.
    #[inline]
    pub fn push_with(self, name: &str, annotations: &[(&str, Value)]) {
        if !self.is_off() {
            with_event(self, name, None, annotations, push);
        }
    }

    /// As [`Self::pop`], with annotations for the trace.
    #[inline]
    pub fn pop_with(self, name: &str, annotations: &[(&str, Value)]) {
        if !self.is_off() {
            with_event(self, name, None, annotations, pop);
        }
    }

    /// Opens a region at a time on the clock of [`now_ns`](crate::now_ns), in the trace only.
    #[inline]
    pub fn push_at(self, name: &str, time_ns: u64, annotations: &[(&str, Value)]) {
        if !self.is_off() {
            with_event(self, name, Some(time_ns), annotations, push);
        }
    }

    /// Closes a region at a time on the clock of [`now_ns`](crate::now_ns).
    #[inline]
    pub fn pop_at(self, name: &str, time_ns: u64, annotations: &[(&str, Value)]) {
        if !self.is_off() {
            with_event(self, name, Some(time_ns), annotations, pop);
        }
    }

    /// Marks the present moment in the trace.
    #[inline]
    pub fn mark(self, name: &str, annotations: &[(&str, Value)]) {
        if !self.is_off() {
            with_event(self, name, None, annotations, mark);
        }
    }
}
