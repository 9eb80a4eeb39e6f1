//! A profiler thread in the program's process.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::{io, mem, process, ptr};

use crate::{guard, os};

/// The program's default stack for new threads may be much smaller.
const MIN_STACK_BYTES: usize = 1 << 20;

/// A running thread. Dropping this detaches it.
pub struct Thread {
    handle: libc::pthread_t,
    /// In a forked child the handle is stale, or another thread's.
    pid: u32,
}

impl Thread {
    /// Runs `work` on a thread that takes none of the program's signals. `std::thread` would take
    /// the loader's lock, which a library's constructor may hold while it waits for a thread that
    /// calls us.
    pub fn start<F: FnOnce() + Send + 'static>(name: &str, work: F) -> io::Result<Self> {
        extern "C" fn run<F: FnOnce()>(start: *mut c_void) -> *mut c_void {
            // SAFETY: `start` passed ownership of the box to this thread.
            let (name, work) = *unsafe { Box::from_raw(start.cast::<(CString, F)>()) };
            // SAFETY: the kernel reads at most 16 bytes, and none past the end of the string.
            unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
            // The panic hook has printed the message, and the program can live without this thread.
            guard::catch_panic(work);
            ptr::null_mut()
        }
        let (start, mut handle) = (Box::into_raw(Box::new((CString::new(name)?, work))), 0);
        // SAFETY: the attributes are initialised before use, and `run` gets the type that it
        // expects.
        let create = || unsafe {
            let (mut attributes, mut stack_bytes) = (mem::zeroed(), 0);
            libc::pthread_attr_init(&raw mut attributes);
            libc::pthread_attr_getstacksize(&raw const attributes, &raw mut stack_bytes);
            libc::pthread_attr_setstacksize(&raw mut attributes, stack_bytes.max(MIN_STACK_BYTES));
            let status = libc::pthread_create(
                &raw mut handle,
                &raw const attributes,
                run::<F>,
                start.cast(),
            );
            libc::pthread_attr_destroy(&raw mut attributes);
            status
        };
        match os::with_signals_blocked(create) {
            0 => Ok(Self { handle, pid: process::id() }),
            error => {
                // SAFETY: without a thread, the box is still ours.
                drop(unsafe { Box::from_raw(start) });
                Err(io::Error::from_raw_os_error(error))
            }
        }
    }

    /// Whether it belongs to the parent of this forked process, and so does not exist here.
    pub fn is_inherited(&self) -> bool {
        self.pid != process::id()
    }

    /// Returns once the thread has ended.
    pub fn join(self) {
        if !self.is_inherited() {
            // SAFETY: the thread is this process's, and has been neither joined nor detached.
            unsafe { libc::pthread_join(self.handle, ptr::null_mut()) };
        }
        mem::forget(self);
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // SAFETY: as in `join`.
            unsafe { libc::pthread_detach(self.handle) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn it_has_its_name_blocks_signals_and_may_panic() {
        let (sender, status) = mpsc::channel();
        let work = move || {
            sender.send(std::fs::read_to_string("/proc/thread-self/status").unwrap()).unwrap();
            std::panic::resume_unwind(Box::new(()));
        };
        Thread::start("our-thread", work).unwrap().join();
        let status = status.try_recv().unwrap();
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
        assert_eq!(field("Name:"), "our-thread");
        let blocked = u64::from_str_radix(field("SigBlk:"), 16).unwrap();
        assert_eq!(blocked >> (libc::SIGINT - 1) & 1, 1);
    }
}
