//! Clocks, timers and memory. All are bare system calls, so a signal handler may use them.
#![allow(unsafe_code)]

use std::ops::Range;
use std::time::Duration;
use std::{io, mem, ptr};

use arrayvec::ArrayVec;
use rocprof_guest::os::{clock_ns, cpu_clock_of};
pub use rocprof_guest::os::{now_ns, thread_id};

/// [`read_ranges`] leaves out any further ranges.
pub const MAX_RANGES: usize = 64;

/// A thread's id in the kernel.
pub type Tid = libc::pid_t;

/// Gives the calling thread an empty, private table of file descriptors, and returns whether that
/// worked (it needs Linux 5.9). In the shared table, it could take a number that the program relies
/// on, or close the program's file.
pub fn unshare_descriptor_table() -> bool {
    // SAFETY: the descriptors stay open for all other threads, and this one holds none.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0 }
}

/// One code address in each of the program, the vDSO and the C library, which are never unloaded.
pub fn permanent_addresses() -> [u64; 3] {
    // SAFETY: the call has no preconditions.
    let [program, vdso] =
        [libc::AT_ENTRY, libc::AT_SYSINFO_EHDR].map(|it| unsafe { libc::getauxval(it) });
    [program as _, vdso as _, libc::getauxval as *const () as u64]
}

/// Copies from any address of this process, as far as it is readable: a wild one is an error, not
/// a fault. Returns how many bytes it copied.
pub fn read_memory(address: u64, into: &mut [u8]) -> io::Result<usize> {
    read_ranges(
        thread_id(),
        std::slice::from_ref(&(address..address.wrapping_add(into.len() as u64))),
        into,
    )
}

/// As [`read_memory`], for several ranges in turn, and for a caller that knows its thread's id.
pub fn read_ranges(tid: Tid, ranges: &[Range<u64>], into: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let part = |range: &Range<u64>| libc::iovec {
        iov_base: range.start as *mut _,
        iov_len: range.end.wrapping_sub(range.start) as usize,
    };
    let parts: ArrayVec<_, MAX_RANGES> = ranges.iter().take(MAX_RANGES).map(part).collect();
    let (remote, count) = (parts.as_ptr(), parts.len());
    // Use the thread's id, because the pid stops working when the main thread ends.
    let (tid, one, flags) = (tid as usize, 1_usize, 0_usize);
    // SAFETY: the kernel writes only to `into`, and checks the other addresses.
    let copied = unsafe {
        libc::syscall(libc::SYS_process_vm_readv, tid, &local, one, remote, count, flags)
    };
    usize::try_from(copied).map_err(|_| io::Error::last_os_error())
}

/// `N` bytes from any address, if all are readable.
pub fn read_array<const N: usize>(address: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (read_memory(address, &mut bytes).ok()? == N).then_some(bytes)
}

/// `length` bytes from any address, if all are readable. This one allocates.
pub fn read_vec(address: u64, length: u64) -> Option<Vec<u8>> {
    const MAX_BYTES: u64 = 1 << 30;
    let mut bytes = vec![0; (length <= MAX_BYTES).then_some(length as usize)?];
    (read_memory(address, &mut bytes).ok()? == bytes.len()).then_some(bytes)
}

#[derive(Clone, Copy)]
pub struct Clock(libc::clockid_t);

impl Clock {
    pub const PROCESS_CPU: Self = Self(libc::CLOCK_PROCESS_CPUTIME_ID);
    pub const THREAD_CPU: Self = Self(libc::CLOCK_THREAD_CPUTIME_ID);

    pub fn cpu_of(tid: Tid) -> Self {
        Self(cpu_clock_of(tid))
    }

    /// `None` if the clock's thread has ended.
    pub fn read_ns(self) -> Option<u64> {
        clock_ns(self.0)
    }
}

/// How often the kernel checks CPU timers. No timer can fire more often.
pub fn kernel_tick() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &raw mut time) };
    Duration::from_nanos(time.tv_nsec as u64).max(Duration::from_millis(1))
}

/// A timer that signals one thread as it uses CPU time. It survives neither `fork` nor `exec`.
pub struct CpuTimer(libc::c_int);

impl CpuTimer {
    /// The signal carries `value`. It is first due after `first`, which must not be zero.
    pub fn start(
        tid: Tid,
        signal: libc::c_int,
        value: usize,
        first: Duration,
        period: Duration,
    ) -> io::Result<Self> {
        let check = |result| if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        let time = |duration: Duration| libc::timespec {
            tv_sec: duration.as_secs() as _,
            tv_nsec: duration.subsec_nanos() as _,
        };
        let times = libc::itimerspec { it_interval: time(period), it_value: time(first) };
        let mut id: libc::c_int = 0;
        // SAFETY: zeros are a valid `sigevent`, and every pointer is to a live value.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = tid;
            event.sigev_signo = signal;
            event.sigev_value.sival_ptr = value as *mut _;
            check(libc::syscall(libc::SYS_timer_create, Clock::cpu_of(tid).0, &event, &mut id))?;
            let timer = Self(id);
            check(libc::syscall(libc::SYS_timer_settime, id, 0, &times, ptr::null::<u8>()))?;
            Ok(timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
