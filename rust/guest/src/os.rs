//! The calls into the C library that std does not offer.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use crate::imports;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> libc::c_int;
    fn funlockfile(stream: *mut libc::FILE);
    fn pthread_setcancelstate(state: libc::c_int, before: *mut libc::c_int) -> libc::c_int;
}

const PTHREAD_CANCEL_DISABLE: libc::c_int = 1;
/// After this long we write past a stream's lock. The program may hold that lock while it waits for
/// a kernel, which in turn waits for us.
const STREAM_LOCK_TIMEOUT: Duration = Duration::from_millis(200);

/// Writes to the program's `stdout`, so that its lines and ours keep their order.
pub fn write_stdout(text: &[u8]) -> io::Result<()> {
    // SAFETY: the C library keeps `stdout` valid for the life of the process.
    without_write_signals(|| unsafe { write_stream(stdout, text) })
}

/// Like [`write_stdout`], for text that is not a record, so that its loss need not be counted.
pub fn print(text: impl AsRef<[u8]>) {
    let _ = write_stdout(text.as_ref());
}

/// Writes to the program's `stderr`.
pub fn write_stderr(text: &[u8]) -> io::Result<()> {
    // SAFETY: as for `stdout`.
    without_write_signals(|| unsafe { write_stream(stderr, text) })
}

unsafe fn write_stream(stream: *mut libc::FILE, text: &[u8]) -> io::Result<()> {
    let mut first_try = None;
    // SAFETY: the caller passes a valid stream.
    while unsafe { ftrylockfile(stream) } != 0 {
        if first_try.get_or_insert_with(Instant::now).elapsed() > STREAM_LOCK_TIMEOUT {
            // SAFETY: the descriptor is the stream's, and `ManuallyDrop` leaves it open.
            let file = unsafe { File::from_raw_fd(libc::fileno(stream)) };
            return ManuallyDrop::new(file).write_all(text);
        }
        thread::sleep(Duration::from_micros(50));
    }
    // SAFETY: the stream is valid and locked, and `text` is readable for its length.
    unsafe {
        let done = libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream) == text.len()
            && libc::fflush(stream) == 0;
        let result = if done { Ok(()) } else { Err(io::Error::last_os_error()) };
        funlockfile(stream);
        result
    }
}

/// Defers `pthread_cancel` while `work` runs, because its unwinding would abort in Rust frames.
#[inline]
pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
    let mut before = 0;
    // SAFETY: `before` is valid for writing.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &raw mut before) };
    let result = work();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(before, &raw mut before) };
    result
}

/// Ends the process even from inside `hsa_init`, where HIP's exit handlers would wait on its locks.
pub fn exit_without_handlers(status: i32) -> ! {
    // SAFETY: a null stream flushes all of them, and the others have no preconditions.
    unsafe {
        libc::fflush(ptr::null_mut());
        // Our preloaded `_exit` would wait for the library that is calling this.
        libc::syscall(libc::SYS_exit_group, status);
        libc::_exit(status)
    }
}

/// What the loader knows about the program or library that has this address.
#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "dladdr does not read from the address")]
pub fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `info` if it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// A file that is only in memory, and gone once it is closed.
pub fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so it has no other owner.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

/// Runs `work` with another value in an environment variable. An unset one stays unset.
pub fn with_variable_replaced(name: &str, value: &str, work: impl FnOnce()) {
    let Some(before) = std::env::var_os(name) else { return work() };
    // SAFETY: to replace a value, the C library stores one pointer and frees nothing, so a thread
    // that reads the environment meanwhile sees either value. Only adding a variable moves the
    // list.
    let set = |value: &OsStr| unsafe { std::env::set_var(name, value) };
    set(value.as_ref());
    work();
    set(&before);
}

/// Makes `exit` call `handler`. The calling library must be linked `-z nodelete`.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unmapped, so the handler stays callable.
    unsafe { libc::atexit(handler) };
}

/// Runs `work` and restores `errno`, which the program may not have read yet.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the C library keeps the calling thread's `errno` at this address.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

/// The clock of regions and samples: `CLOCK_MONOTONIC`, C++'s `steady_clock`.
#[inline]
pub fn now_ns() -> u64 {
    clock_ns(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

/// A clock's time. `None` if there is no such clock, as when a CPU clock's thread has ended.
#[inline]
pub fn clock_ns(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for writing.
    let is_read = unsafe { libc::clock_gettime(clock, &raw mut time) } == 0;
    is_read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The CPU clock of a thread of this process, numbered as `pthread_getcpuclockid` does it.
pub fn cpu_clock_of(tid: i32) -> libc::clockid_t {
    const PER_THREAD_SCHEDULER_TIME: libc::clockid_t = 6;
    !tid << 3 | PER_THREAD_SCHEDULER_TIME
}

/// The most memory that the process has had resident.
pub fn peak_rss_bytes() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is valid for writing, and all zeros is a valid `rusage`.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    };
    usage.ru_maxrss as u64 * 1024
}

/// The kernel's id of the calling thread.
pub fn thread_id() -> i32 {
    // SAFETY: no preconditions. glibc has had a wrapper only since 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// Lets the calling thread run on any CPU that the process may use, as ROCr does for its threads.
/// Ours would otherwise share the one core to which OpenMP has bound the thread that started it.
pub fn allow_all_cpus() {
    let all = [u64::MAX; 128];
    // SAFETY: the length is the mask's. The kernel leaves out the CPUs that are not allowed.
    unsafe { libc::sched_setaffinity(0, size_of_val(&all), all.as_ptr().cast()) };
}

/// An id of the calling thread that needs no system call. It is never 0.
#[inline]
pub fn current_thread() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Runs `start` with all signals blocked. A thread that it starts then takes none of the program's.
pub fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `all`, and `pthread_sigmask` fills `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = start();
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

/// Runs `write` so that a closed pipe or `ulimit -f` gives an error, and not the signal that ends
/// a process.
pub fn without_write_signals<T, E>(write: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let (mut signals, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigemptyset` fills `signals`, and `pthread_sigmask` fills `before`.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGXFSZ);
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), before.as_mut_ptr());
    }
    let result = write();
    // SAFETY: both sets were filled above, and a time of zero waits for nothing.
    unsafe {
        if result.is_err() {
            libc::sigtimedwait(signals.as_ptr(), ptr::null_mut(), &std::mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
    }
    result
}

/// The first loaded library whose file name starts with `name`. roctracer finds HIP the same way.
pub fn loaded_library(name: &str) -> Option<PathBuf> {
    let is_wanted = |file: &OsStr| file.as_bytes().starts_with(name.as_bytes());
    let mut found = None;
    imports::for_each_object(&mut |object| {
        if found.is_none() && object.path().file_name().is_some_and(is_wanted) {
            found = Some(object.path().to_owned());
        }
    });
    found
}
