//! Writes files without harming the program, and without leaving half a record.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;

/// The largest file that this process may write (`ulimit -f`). Passing it raises SIGXFSZ.
pub fn max_size() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for writing, and stays as it is on failure.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

/// Moves a new file off the number of a standard stream that the program has closed, where the
/// program's output would land in it.
pub fn above_standard_streams(file: File) -> io::Result<File> {
    // std's duplicates start at 3.
    if file.as_raw_fd() <= libc::STDERR_FILENO { file.try_clone() } else { Ok(file) }
}

/// Writes `bytes` at `offset` of a file that is `length` long and may grow to `max_size`, and
/// returns where they end. After a failure the file is as long as it was.
#[inline]
pub fn write_whole(
    file: &File,
    bytes: &[u8],
    offset: u64,
    length: u64,
    max_size: u64,
) -> io::Result<u64> {
    let end = offset + bytes.len() as u64;
    if end > max_size {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    // If truncating fails too, the next write overwrites the partial record.
    file.write_all_at(bytes, offset).inspect_err(|_| _ = file.set_len(length))?;
    Ok(end)
}

/// Reports the errors that a network file system holds back until a file is closed.
pub fn check_written(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is a duplicate that nothing else owns.
    match unsafe { libc::close(file.try_clone()?.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
