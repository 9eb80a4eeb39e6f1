//! The calls into the C library that neither std nor `rocprof-guest` offers.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::IntoRawFd;
use std::ptr::NonNull;
use std::sync::OnceLock;

/// The time by which regions are stamped: `CLOCK_MONOTONIC`, which is C++'s `steady_clock`.
#[inline]
pub fn now_ns() -> u64 {
    clock_ns(libc::CLOCK_MONOTONIC)
}

#[inline]
pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The most memory that the process has had resident.
pub fn peak_rss_bytes() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is a valid place for the result, and all zeros is a valid `rusage`.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    };
    usage.ru_maxrss as u64 * 1024
}

/// The largest file that this process may write (`ulimit -f`). Passing it raises SIGXFSZ.
pub fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is a valid place for the result, and stays as it is on failure.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

/// Closes a file and returns the error, which dropping it would discard.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor was owned by `file`, which has given it up.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The kernel's id of the calling thread.
pub fn thread_id() -> i32 {
    // SAFETY: no preconditions. glibc has had a wrapper only since 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

pub fn thread_name() -> String {
    let mut name = [0_u8; 17];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
}

pub fn set_thread_name(name: &str) {
    let name = CString::new(name).unwrap_or_default();
    // SAFETY: the kernel reads at most 16 bytes, and none past the end of the string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Runs `work`, and leaves `errno` as it was: a program may mark a region before it looks there.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the C library keeps the calling thread's `errno` at this address.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

/// Has the calling thread run `handler` when it ends, after the destructors of C++'s and Rust's
/// thread-local variables, which may mark regions. Every call must pass the same handler.
pub fn at_thread_exit(handler: extern "C" fn(*mut c_void)) {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is a valid place for the result, and the library is never unmapped.
        (unsafe { libc::pthread_key_create(&raw mut key, Some(handler)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key exists. The value only has to be other than null.
        unsafe { libc::pthread_setspecific(key, NonNull::dangling().as_ptr()) };
    }
}

pub fn around_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the library is never unmapped, so the handlers stay callable.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}

/// Runs after the `atexit` handlers, and so after the destructors of C++'s static objects.
#[used]
#[unsafe(link_section = ".fini_array")]
pub static LAST_AT_EXIT: extern "C" fn() = crate::finish::at_end;
