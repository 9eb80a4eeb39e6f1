//! Finds the calling thread's recorder, and registers threads as they start and end.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_control::Switch;
use rocprof_guest::guard::{Inside, catch_panic, is_inside, uninterrupted};

use super::event::RegionEvent;
use super::recorder::Recorder;
use super::runtime::{Runtime, Start};
use super::slot::Slot;
use super::usage_errors::REENTRANT_CALLS;
use crate::category::Category;
use crate::track::Track;
use crate::{os, process};

// These have no destructors, so they still work while the thread exits.
thread_local! {
    static SLOT: Cell<Option<ManuallyDrop<Arc<Slot>>>> = const { Cell::new(None) };
    /// The switch of `start_thread_trace`. It is `None` until it is first read or set.
    static SWITCH: Cell<Option<bool>> = const { Cell::new(None) };
}

/// The calling thread's slot, moved out of [`SLOT`] for the length of one event.
struct BorrowedSlot {
    slot: Option<ManuallyDrop<Arc<Slot>>>,
    _inside: Inside,
}

impl BorrowedSlot {
    /// Returns `None` if the thread has no slot, or if this call has interrupted another.
    #[inline(always)]
    fn take() -> Option<Self> {
        let inside = Inside::enter();
        if inside.is_nested() {
            return None;
        }
        Some(Self { slot: Some(SLOT.take()?), _inside: inside })
    }

    #[cold]
    fn take_new(start: Start) -> Option<Self> {
        if is_inside() {
            REENTRANT_CALLS.fetch_add(1, Relaxed);
            return None;
        }
        register(start)?;
        Self::take()
    }
}

impl Drop for BorrowedSlot {
    #[inline(always)]
    fn drop(&mut self) {
        SLOT.with(|slot| slot.set(self.slot.take()));
    }
}

/// The calling thread's slot, unless it has none or an event is using it.
fn current_slot() -> Option<Arc<Slot>> {
    let _inside = Inside::enter();
    let slot = SLOT.take()?;
    let copy = Arc::clone(&slot);
    SLOT.set(Some(slot));
    Some(copy)
}

/// Runs `work` on the calling thread's recorder. The first call registers the thread.
pub fn record<T>(start: Start, work: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let borrowed = BorrowedSlot::take().or_else(|| BorrowedSlot::take_new(start))?;
    borrowed.slot.as_ref()?.record(work)
}

/// Runs `work` on a track's recorder, unless this call has interrupted another.
pub fn record_on_track(track: Track, start: Start, work: impl FnOnce(&mut Recorder)) {
    // The writer thread runs only while some thread is registered.
    register(start);
    let inside = Inside::enter();
    if inside.is_nested() {
        REENTRANT_CALLS.fetch_add(1, Relaxed);
        return;
    }
    let runtime = Runtime::current().filter(|runtime| !runtime.is_finished.load(Relaxed));
    if let Some(slot) = runtime.and_then(|runtime| runtime.track_slot(track)) {
        slot.record(work);
    }
}

/// Records a plain event by `fast` or, if that returns false, by `slow`.
#[inline(always)]
fn record_plain(
    (category, name): (Category, &[u8]),
    start: Start,
    fast: impl FnOnce(&mut Recorder) -> bool,
    slow: fn(&RegionEvent, Start),
) {
    if let Some(BorrowedSlot { slot: Some(slot), .. }) = &BorrowedSlot::take()
        && let Some(mut recorder) = slot.recorder.try_lock()
        && category.is_on()
        && fast(&mut recorder)
    {
        return slot.submit_if_full(&mut recorder);
    }
    slow(&RegionEvent::new(category, name), start);
}

#[inline(always)]
pub fn push(event: &RegionEvent, start: Start) {
    if event.is_plain() {
        push_plain(event.category, event.name, start);
    } else {
        push_slow(event, start);
    }
}

#[inline(never)]
fn push_plain(category: Category, name: &[u8], start: Start) {
    let push = |it: &mut Recorder| Switch::current().is_on() && it.push_known(category, name);
    record_plain((category, name), start, push, push_slow);
}

#[inline(never)]
fn push_slow(event: &RegionEvent, start: Start) {
    record(start, |recorder| {
        // The switch is read again here, because a thread that turns it off takes this lock too.
        if event.category.is_on() {
            recorder.push_if_collecting(event);
        } else if recorder.has_open(event.category) {
            recorder.push(&RegionEvent { is_muted: true, ..*event });
        }
    });
}

#[inline(always)]
pub fn pop(event: &RegionEvent, start: Start) {
    if event.is_plain() {
        pop_plain(event.category, event.name, start);
    } else {
        pop_slow(event, start);
    }
}

#[inline(never)]
fn pop_plain(category: Category, name: &[u8], start: Start) {
    record_plain((category, name), start, |it| it.pop_innermost(category, name), pop_slow);
}

#[inline(never)]
fn pop_slow(event: &RegionEvent, start: Start) {
    let drained = record(start, |recorder| {
        recorder.pop(event).filter(|&closed| !closed.is_on() && !recorder.has_open(closed))
    });
    if let Some(category) = drained.flatten()
        && let Some(runtime) = Runtime::current()
    {
        runtime.finish_disabling(category);
    }
}

pub fn mark(event: &RegionEvent, start: Start) {
    let is_on = || event.category.is_on() && Switch::current().is_on();
    record(start, |recorder| is_on().then(|| recorder.mark(event)));
}

/// Whether the calling thread's instrumented functions are recorded.
#[inline]
pub fn is_switched_on(start: Start) -> bool {
    SWITCH.get().unwrap_or_else(|| {
        let runtime = if is_inside() { Runtime::current() } else { start() };
        let is_on = runtime.is_some_and(|runtime| runtime.config.threads_start_on.load(Relaxed));
        set_switch(is_on);
        is_on
    })
}

pub fn set_switch(is_on: bool) {
    SWITCH.set(Some(is_on));
}

/// Gives the calling thread a slot if it has none, and returns the thread's index.
pub fn register(start: Start) -> Option<u32> {
    if let Some(slot) = current_slot() {
        let is_running = Runtime::current().is_some_and(|it| !it.is_finished.load(Relaxed));
        return slot.thread_index().filter(|_| is_running);
    } else if is_inside() {
        return None;
    }
    let runtime = start()?;
    let index = uninterrupted(|| {
        let slot = runtime.add_thread()?;
        let index = slot.thread_index();
        SLOT.set(Some(ManuallyDrop::new(slot)));
        os::at_thread_exit(unregister);
        index
    })?;
    process::with(|process| process.thread_starts.clone()).iter().for_each(|hook| hook(index));
    Some(index)
}

extern "C" fn unregister(_: *mut c_void) {
    catch_panic(|| {
        let Some(index) = current_slot().and_then(|slot| slot.thread_index()) else { return };
        process::with(|process| process.thread_stops.clone()).iter().for_each(|hook| hook(index));
        uninterrupted(|| {
            let slot = SLOT.take().map(ManuallyDrop::into_inner);
            if let Some((runtime, slot)) = Runtime::current().zip(slot) {
                runtime.close_slot(&slot);
            }
        });
    });
}

/// The recorded regions that the calling thread has open, outermost first.
pub fn open_regions() -> Vec<(Category, Box<[u8]>)> {
    let Some(slot) = current_slot() else { return Vec::new() };
    let recorder = slot.recorder.lock();
    recorder.open_regions().map(|(category, name)| (category, name.into())).collect()
}

/// Drops the parent's state in a forked child. The slot is leaked, because its locks may be held.
pub fn reset_after_fork() {
    SLOT.set(None);
    REENTRANT_CALLS.store(0, Relaxed);
}
