//! Detaches the relay from the program that started it.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::{fs, io, mem, ptr};

/// Standard input, if it is a socket.
pub fn socket() -> io::Result<UnixStream> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().map(|_| socket)
}

/// Closes the inherited files except `kept`, so that the program's pipes end when it closes them.
/// It also blocks all signals: Slurm sends its warning to every process of a job, and the program
/// may run on for minutes.
pub fn detach(kept: &UnixStream) -> io::Result<()> {
    let names = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&number| number > 2 && number != kept.as_raw_fd()) {
        // SAFETY: nothing in this process owns it.
        unsafe { libc::close(descriptor) };
    }
    // SAFETY: `sigfillset` fills the set, and all pointers are to locals.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigfillset(&raw mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const signals, ptr::null_mut());
        libc::setsid();
        // The SDK aborts when the daemon is stuck, which is no reason to leave a core file.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    Ok(())
}
