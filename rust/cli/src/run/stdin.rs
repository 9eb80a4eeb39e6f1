//! Looks at standard input without reading from it.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;

/// Whether standard input may have data that only the first run would get.
pub fn has_piped_input() -> bool {
    let Ok(input) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return false };
    let Ok(kind) = input.metadata().map(|found| found.file_type()) else { return false };
    (kind.is_fifo() || kind.is_socket()) && !is_at_end(&input)
}

/// Whether a pipe is empty, and has no writer left. Nothing is read from it.
fn is_at_end(pipe: &File) -> bool {
    let (fd, mut waiting_bytes) = (pipe.as_raw_fd(), 0 as libc::c_int);
    let mut request = libc::pollfd { fd, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: the descriptor is open, and each call writes only to the variable that it is given.
    let is_known = unsafe {
        libc::poll(&mut request, 1, 0) == 1
            && libc::ioctl(fd, libc::FIONREAD, &mut waiting_bytes) == 0
    };
    is_known && waiting_bytes == 0
}
