//! Shared mappings: a window on the end of a file, and memory that forked processes share.
#![allow(unsafe_code)]

use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, compiler_fence};
use std::{io, ptr, slice};

/// A multiple of every page size.
const ALIGNMENT: u64 = 64 << 10;

fn map(length: usize, flags: libc::c_int, file: libc::c_int, offset: u64) -> io::Result<*mut u8> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | flags);
    // SAFETY: the kernel chooses an address that is not in use.
    match unsafe { libc::mmap(ptr::null_mut(), length, access, flags, file, offset as _) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address.cast()),
    }
}

/// Allocates zeroed words that are shared with the children forked from now on. Only touched pages
/// use memory.
pub fn shared_words(count: usize) -> io::Result<&'static [AtomicU64]> {
    let address = map(count * 8, libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)?;
    // SAFETY: a new mapping is aligned and zeroed, and this one is never unmapped.
    Ok(unsafe { slice::from_raw_parts(address.cast(), count) })
}

/// Whether a store to existing bytes of the file cannot fail. On network and copy-on-write file
/// systems, a full disk shows only at the store, as `SIGBUS`.
pub fn is_safe_to_map(file: &File) -> bool {
    let mut about = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: `about` is a valid place for the result, and all zeros is a valid `statfs`.
    let about = unsafe {
        libc::fstatfs(file.as_raw_fd(), about.as_mut_ptr());
        about.assume_init()
    };
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::TMPFS_MAGIC].contains(&about.f_type)
        && file.metadata().is_ok_and(|metadata| metadata.is_file())
}

/// A mapped part of a file. Stores reach the file however the process ends.
pub struct Window {
    address: *mut u8,
    range: Range<u64>,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Window {}

impl Window {
    /// The file must keep these bytes for as long as the window is written to.
    pub fn new(file: &File, range: Range<u64>) -> io::Result<Self> {
        let range = range.start / ALIGNMENT * ALIGNMENT..range.end;
        let address = map((range.end - range.start) as usize, 0, file.as_raw_fd(), range.start)?;
        Ok(Self { address, range })
    }

    /// The file offset at which it ends.
    pub fn end(&self) -> u64 {
        self.range.end
    }

    /// Stores `bytes` and then `trailer`. The first byte is zero until all others are in place, so
    /// a reader can tell if the process was killed in between.
    pub fn store(&mut self, offset: u64, bytes: &[u8], trailer: &[u8]) {
        let Some((&first, rest)) = bytes.split_first() else { return };
        let length = (bytes.len() + trailer.len()) as u64;
        assert!(self.range.start <= offset && offset + length <= self.range.end);
        // SAFETY: all of this is within the mapping, to which there are no references.
        unsafe {
            let start = self.address.add((offset - self.range.start) as usize);
            start.write_volatile(0);
            compiler_fence(SeqCst);
            start.add(1).copy_from_nonoverlapping(rest.as_ptr(), rest.len());
            start.add(bytes.len()).copy_from_nonoverlapping(trailer.as_ptr(), trailer.len());
            compiler_fence(SeqCst);
            start.write_volatile(first);
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.address.cast(), (self.range.end - self.range.start) as usize) };
    }
}
