//! Getting out of the program's way.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::{fs, io, mem, ptr};

/// Standard input, if it is a socket.
pub fn socket() -> io::Result<UnixStream> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().map(|_| socket)
}

/// Goes on in a process that is not the program's child, so that its `wait` never meets us, and
/// that has none of its files but `kept`, so that its pipes end when it closes them.
pub fn detach(kept: &UnixStream) -> io::Result<()> {
    let names = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&number| number > 2 && number != kept.as_raw_fd()) {
        // SAFETY: nothing in this process owns it.
        unsafe { libc::close(descriptor) };
    }
    // SAFETY: all zeros is an empty set of signals, and there is no other thread to lose in a fork.
    let status = unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut());
        libc::daemon(0, 1)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
