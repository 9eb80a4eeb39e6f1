//! Intercepts the program's calls of `sigaltstack`, if the library is loaded ahead of the C
//! library.
//!
//! One thread's alternate stack may switch our handler to the alternate stacks of all threads. So a
//! stack that is too small for it is replaced. Queries still return the program's stack.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use libc::{SS_DISABLE, SS_ONSTACK, stack_t};
use rocprof_guest::os::with_signals_blocked;

use crate::signal::note_alternate_stack;

/// This holds the largest signal frame (12 KB with AMX) and our handler. Without AMX, it also
/// leaves room for a sample to interrupt one of the program's handlers.
const MIN_BYTES: usize = 16 << 10;

/// A thread's replacement stack. It is kept until the thread ends.
#[repr(C)]
struct Replacement {
    bytes: [u8; 64 << 10],
    /// The stack that the program set, which its queries return.
    replaced: stack_t,
}

/// The key of each thread's [`Replacement`]. It exists once sampling has started.
static REPLACEMENT: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Replaces small stacks from now on.
pub(crate) fn watch() {
    if REPLACEMENT.get().is_some() {
        return;
    }
    let mut key = 0;
    // SAFETY: `key` is a valid place for the result, and the library is never unmapped.
    if unsafe { libc::pthread_key_create(&raw mut key, Some(release)) } == 0 {
        REPLACEMENT.get_or_init(|| key);
    }
}

/// `sigaltstack`, as the program is to see it.
///
/// # Safety
/// As for the C library's.
pub unsafe fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the caller meets this function's safety conditions.
    let call = || unsafe { system_call(new, old) };
    let Some(&key) = REPLACEMENT.get() else {
        // Sampling may yet begin.
        let status = call();
        if status == 0 && !new.is_null() {
            note(current());
        }
        return status;
    };
    with_signals_blocked(|| {
        let status = call();
        if status == 0 {
            // SAFETY: the kernel has just written `old`, and the key has null or a `Replacement`.
            let (old, replacement) = unsafe { (old.as_mut(), replacement_of(key).as_ref()) };
            if let Some((old, replacement)) = old.zip(replacement)
                && ptr::addr_eq(old.ss_sp, replacement)
            {
                *old = stack_t { ss_flags: old.ss_flags, ..replacement.replaced };
            }
            if !new.is_null() {
                let given = current();
                replace_if_small(key);
                // If the program's stack was too small for any signal, the program cannot be
                // relying on it.
                if is_usable(&given) || !is_usable(&current()) {
                    note(given);
                }
            }
        }
        status
    })
}

/// Whether the stack holds this processor's largest signal frame, and our handler.
fn is_usable(stack: &stack_t) -> bool {
    const HANDLER_BYTES: usize = 2 << 10;
    // SAFETY: no preconditions. Kernels that do not say have frames of under 4 KB.
    let frame_bytes = unsafe { libc::getauxval(libc::AT_MINSIGSTKSZ) } as usize;
    stack.ss_size >= frame_bytes.max(4 << 10) + HANDLER_BYTES
}

fn note(stack: stack_t) {
    if stack.ss_flags & SS_DISABLE == 0 {
        note_alternate_stack(is_usable(&stack));
    }
}

/// Calling `sigaltstack` by name would reach our wrapper again.
unsafe fn system_call(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the caller meets this function's safety conditions.
    unsafe { libc::syscall(libc::SYS_sigaltstack, new, old) as c_int }
}

fn current() -> stack_t {
    // SAFETY: zeros are a valid `stack_t`, and nothing is changed.
    unsafe {
        let mut stack = mem::zeroed();
        system_call(ptr::null(), &raw mut stack);
        stack
    }
}

fn replacement_of(key: libc::pthread_key_t) -> *mut Replacement {
    // SAFETY: the key exists.
    unsafe { libc::pthread_getspecific(key).cast() }
}

/// Signals must be blocked. It maps rather than allocates, since a signal handler may be the
/// caller.
fn replace_if_small(key: libc::pthread_key_t) {
    let replaced = current();
    if replaced.ss_size >= MIN_BYTES || replaced.ss_flags & (SS_DISABLE | SS_ONSTACK) != 0 {
        return;
    }
    let mut replacement = replacement_of(key);
    // SAFETY: a new mapping is a valid `Replacement`, which only this thread uses, and not at
    // present.
    unsafe {
        if replacement.is_null() {
            let (access, flags) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let mapped =
                libc::mmap(ptr::null_mut(), size_of::<Replacement>(), access, flags, -1, 0);
            if mapped == libc::MAP_FAILED {
                return;
            }
            libc::pthread_setspecific(key, mapped);
            replacement = mapped.cast();
        }
        (*replacement).replaced = replaced;
        let larger =
            stack_t { ss_sp: replacement.cast(), ss_size: (*replacement).bytes.len(), ..replaced };
        system_call(&raw const larger, ptr::null_mut());
    }
}

unsafe extern "C" fn release(replacement: *mut c_void) {
    let none = stack_t { ss_sp: ptr::null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };
    // SAFETY: the mapping is ours, and the kernel refuses to give up a stack that is in use.
    unsafe {
        if current().ss_sp != replacement || system_call(&raw const none, ptr::null_mut()) == 0 {
            libc::munmap(replacement, size_of::<Replacement>());
        }
    }
}
