//! Which signal the timers send, and on which stack its handler runs.
//!
//! The kernel accepts a `sigaltstack` that is too small for a signal frame, and kills the process
//! when it delivers a signal there. A thread cannot query another's alternate stack. So the handler
//! runs on the thread's current stack, unless the program is seen to set large enough alternate
//! stacks, as one with goroutines or small fibres must.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr};

use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SIG_DFL, SIG_IGN, sigaction};

use crate::probe;

/// Both are ignored by default, so one that is pending at `exec`, or that comes after the program
/// has reset its handlers, is harmless. SIGPROF and SIGALRM stay the program's.
const SIGNALS: [c_int; 2] = [libc::SIGURG, libc::SIGWINCH];

static HAS_USABLE_STACK: AtomicBool = AtomicBool::new(false);
static HAS_SMALL_STACK: AtomicBool = AtomicBool::new(false);

fn action_of(signal: c_int) -> sigaction {
    // SAFETY: any bytes are a valid `sigaction`, and nothing is changed.
    unsafe {
        let mut action = mem::zeroed();
        sigaction(signal, ptr::null(), &raw mut action);
        action
    }
}

/// Replaces the action `seen`. If the program has set another handler meanwhile, this restores that
/// and returns false.
fn replace(signal: c_int, seen: &sigaction, new: &sigaction) -> bool {
    // SAFETY: each action is ours, or one that the program had set.
    unsafe {
        let mut displaced: sigaction = mem::zeroed();
        sigaction(signal, new, &raw mut displaced);
        let is_as_seen = displaced.sa_sigaction == seen.sa_sigaction;
        if !is_as_seen {
            sigaction(signal, &raw const displaced, ptr::null_mut());
        }
        is_as_seen
    }
}

fn has_handler(action: &sigaction) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&action.sa_sigaction)
}

fn is_ours(action: &sigaction) -> bool {
    action.sa_sigaction == probe::handle as *const () as usize
}

fn our_action() -> sigaction {
    let uses_alternate_stack = HAS_USABLE_STACK.load(SeqCst) && !HAS_SMALL_STACK.load(SeqCst);
    // SAFETY: any bytes are a valid `sigaction`, and `handle` has the form that SA_SIGINFO asks
    // for.
    unsafe {
        let mut action: sigaction = mem::zeroed();
        action.sa_sigaction = probe::handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        action.sa_flags |= if uses_alternate_stack { SA_ONSTACK } else { 0 };
        // Nothing may jump out of the handler. `sigfillset` would let cancellation through.
        ptr::write_bytes(&raw mut action.sa_mask, 0xff, 1);
        action
    }
}

/// Moves our handler to the stack that it should use now. Another thread may be doing the same.
fn update_stack(signal: c_int) {
    loop {
        let (seen, wanted) = (action_of(signal), our_action());
        if !is_ours(&seen) || (seen.sa_flags ^ wanted.sa_flags) & SA_ONSTACK == 0 {
            return;
        }
        replace(signal, &seen, &wanted);
    }
}

/// Notes that a thread has an alternate stack, and whether our handler fits on it.
pub fn note_alternate_stack(is_usable: bool) {
    let known = if is_usable { &HAS_USABLE_STACK } else { &HAS_SMALL_STACK };
    if !known.swap(true, SeqCst) {
        SIGNALS.into_iter().for_each(update_stack);
    }
}

/// Makes sure that one of the signals has our handler, without displacing one of the program's.
/// Returns it, and whether the handler had to be set.
pub fn claim() -> Option<(c_int, bool)> {
    let claimed = SIGNALS.into_iter().find_map(|signal| {
        let seen = action_of(signal);
        if is_ours(&seen) {
            return Some((signal, false));
        } else if !has_handler(&seen) {
            let is_set = replace(signal, &seen, &our_action());
            update_stack(signal);
            return is_set.then_some((signal, true));
        }
        // Go preempts goroutines with `SIGURG`, and sets its alternate stacks by raw system calls.
        if signal == libc::SIGURG && seen.sa_flags & SA_ONSTACK != 0 {
            note_alternate_stack(true);
        }
        None
    });
    claimed.inspect(|&(signal, _)| block_on_alternate_stacks(signal))
}

/// Blocks our signal while one of the program's handlers runs on an alternate stack, which may have
/// room for only one signal frame.
fn block_on_alternate_stacks(ours: c_int) {
    for signal in 1..=libc::SIGRTMAX() {
        let seen = action_of(signal);
        // A handler with SA_NODEFER may leave by `longjmp`, which would keep our signal blocked.
        // One with SA_RESETHAND may go at any moment, and must not be brought back.
        let flags = seen.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESETHAND);
        let mut new = seen;
        // SAFETY: the mask is a valid one.
        let is_added = unsafe {
            libc::sigismember(&raw const new.sa_mask, ours) == 0
                && libc::sigaddset(&raw mut new.sa_mask, ours) == 0
        };
        if has_handler(&seen) && flags == SA_ONSTACK && is_added {
            replace(signal, &seen, &new);
        }
    }
}
