//! The calling thread's way to its recorder, and what happens when a thread starts and ends.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use rocprof_guest::os::{with_signals_blocked, without_cancellation};

use crate::findings::REENTERED;
use crate::recorder::{Call, Recorder};
use crate::runtime::Runtime;
use crate::slot::Slot;
use crate::{Category, os, process};

/// Has no destructor, so that it works at any point of a thread's end.
struct Local {
    slot: Cell<Option<ManuallyDrop<Arc<Slot>>>>,
    /// A call from a signal handler, or from a `malloc` that marks regions, must not wait for a
    /// lock that its own thread holds.
    is_inside: Cell<bool>,
    /// The switch of `start_thread_trace`; `None` until it is first used.
    switch: Cell<Option<bool>>,
}

thread_local! {
    static LOCAL: Local = const {
        Local { slot: Cell::new(None), is_inside: Cell::new(false), switch: Cell::new(None) }
    };
}

/// Marks the thread as inside the library until it is dropped.
struct Inside<'a> {
    local: &'a Local,
    was_inside: bool,
}

impl Local {
    #[inline(always)]
    fn enter(&self) -> Inside<'_> {
        let was_inside = self.is_inside.replace(true);
        compiler_fence(SeqCst);
        Inside { local: self, was_inside }
    }
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.local.is_inside.set(self.was_inside);
    }
}

/// Runs work that takes shared locks or makes system calls. No signal handler interrupts it, no
/// cancellation unwinds it, and `errno` stays as it was.
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
    LOCAL.with(|local| {
        let _inside = local.enter();
        os::keeping_errno(|| without_cancellation(|| with_signals_blocked(work)))
    })
}

pub fn is_inside() -> bool {
    LOCAL.with(|local| local.is_inside.get())
}

/// Runs `work`, unless the call has interrupted another on this thread.
pub fn unless_reentered(work: impl FnOnce()) {
    LOCAL.with(|local| match local.enter() {
        Inside { was_inside: true, .. } => _ = REENTERED.fetch_add(1, Relaxed),
        _inside => work(),
    });
}

/// The thread's slot, if it has one and is not using it.
pub fn slot() -> Option<Arc<Slot>> {
    LOCAL.with(|local| {
        let _inside = local.enter();
        let slot = local.slot.take()?;
        let copy = Arc::clone(&slot);
        local.slot.set(Some(slot));
        Some(copy)
    })
}

/// In a forked child, leaves the parent's recorder behind.
pub fn forget_slot() {
    LOCAL.with(|local| local.slot.set(None));
}

pub fn record<T>(work: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let taken = LOCAL.with(Local::take_slot).or_else(take_new_slot)?;
    taken.0.as_ref()?.record(work)
}

/// A thread's slot while the thread uses it.
struct Taken(Option<ManuallyDrop<Arc<Slot>>>);

impl Local {
    #[inline(always)]
    fn take_slot(&self) -> Option<Taken> {
        if self.is_inside.replace(true) {
            return None;
        }
        compiler_fence(SeqCst);
        Some(Taken(self.slot.take())).filter(|taken| taken.0.is_some())
    }
}

impl Drop for Taken {
    #[inline(always)]
    fn drop(&mut self) {
        LOCAL.with(|local| {
            local.slot.set(self.0.take());
            compiler_fence(SeqCst);
            local.is_inside.set(false);
        });
    }
}

#[cold]
fn take_new_slot() -> Option<Taken> {
    if is_inside() {
        REENTERED.fetch_add(1, Relaxed);
        return None;
    }
    init_thread()?;
    LOCAL.with(Local::take_slot)
}

/// Defines a function that tries the recorder's shortcut before it takes the general way.
macro_rules! with_shortcut {
    ($name:ident, $shortcut:ident, $general:ident) => {
        #[inline(always)]
        pub fn $name(call: &Call) {
            #[inline(never)]
            fn plain(category: Category, name: &[u8]) {
                if let Some(Taken(Some(slot))) = &LOCAL.with(Local::take_slot)
                    && let Some(mut recorder) = slot.recorder.try_lock()
                    && category.is_on()
                    && recorder.$shortcut(category, name)
                {
                    return slot.send_if_full(&mut recorder);
                }
                $general(&Call::new(category, name));
            }
            if call.is_plain() { plain(call.category, call.name) } else { $general(call) }
        }
    };
}

with_shortcut!(push, push_known, push_any);
with_shortcut!(pop, pop_innermost, pop_any);

#[inline(never)]
fn push_any(call: &Call) {
    record(|recorder| {
        // Looked at again under the lock, which whoever switches the category off takes too.
        if call.category.is_on() {
            recorder.push(call);
        } else if recorder.has_open(call.category) {
            recorder.push(&Call { is_muted: true, ..*call });
        }
    });
}

#[inline(never)]
fn pop_any(call: &Call) {
    let last_of_closing = record(|recorder| {
        recorder.pop(call).filter(|&closed| !closed.is_on() && !recorder.has_open(closed))
    });
    if let Some(category) = last_of_closing.flatten()
        && let Some(runtime) = Runtime::current()
    {
        category.settle(runtime);
    }
}

pub fn mark(call: &Call) {
    record(|recorder| call.category.is_on().then(|| recorder.mark(call)));
}

/// Whether the thread's instrumented functions are recorded.
#[inline]
pub fn is_switched_on() -> bool {
    LOCAL.with(|local| local.switch.get()).unwrap_or_else(|| {
        let runtime = if is_inside() { Runtime::current() } else { Runtime::get() };
        let is_on = runtime.is_some_and(|runtime| runtime.config.threads_start_on.load(Relaxed));
        set_switch(is_on);
        is_on
    })
}

pub fn set_switch(is_on: bool) {
    LOCAL.with(|local| local.switch.set(Some(is_on)));
}

/// Sets the calling thread up, as its first region would, and returns its index: 0 for the main
/// thread, and from 1 for the others. `None` if the library is switched off or finalised.
pub fn init_thread() -> Option<u32> {
    if let Some(slot) = slot() {
        return slot.thread_index().filter(|_| !slot.runtime.is_finished.load(Relaxed));
    } else if is_inside() {
        return None;
    }
    let runtime = Runtime::get()?;
    let index = shielded(|| {
        let slot = runtime.add_thread()?;
        let index = slot.thread_index();
        LOCAL.with(|local| local.slot.set(Some(ManuallyDrop::new(slot))));
        os::at_thread_exit(at_exit);
        index
    })?;
    process::with(|process| process.thread_starts.clone()).iter().for_each(|hook| hook(index));
    Some(index)
}

extern "C" fn at_exit(_: *mut c_void) {
    crate::ffi::contained(|| {
        let Some(index) = slot().and_then(|slot| slot.thread_index()) else { return };
        process::with(|process| process.thread_stops.clone()).iter().for_each(|hook| hook(index));
        shielded(|| {
            let slot = LOCAL.with(|local| local.slot.take()).map(ManuallyDrop::into_inner);
            slot.inspect(|slot| _ = slot.retire());
        });
    });
}

/// Has each thread that is set up from now on call `hook` with its index, before its first region.
pub fn on_thread_start(hook: impl Fn(u32) + Send + Sync + 'static) {
    process::with(|process| process.thread_starts.push(Arc::new(hook)));
}

/// Has each thread that was set up call `hook` with its index as it ends. Threads that still run
/// when the process exits do not.
pub fn on_thread_stop(hook: impl Fn(u32) + Send + Sync + 'static) {
    process::with(|process| process.thread_stops.push(Arc::new(hook)));
}
