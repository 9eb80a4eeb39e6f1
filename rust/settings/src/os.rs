//! What the path tags need from the C library.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;

/// The local time now, in `strftime`'s notation. Empty if the result is too long for a file name.
pub fn local_time(format: &str) -> OsString {
    let format = CString::new(format).unwrap_or_default();
    let mut parts = MaybeUninit::uninit();
    let mut text = [0u8; 256];
    // SAFETY: `parts` is read only once `localtime_r` has filled it, and `strftime` is given the
    // length of `text`.
    let length = unsafe {
        let now = libc::time(std::ptr::null_mut());
        if libc::localtime_r(&raw const now, parts.as_mut_ptr()).is_null() {
            return OsString::new();
        }
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), parts.as_ptr())
    };
    OsString::from_vec(text[..length].into())
}

pub fn process_group() -> i32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::getpgrp() }
}

pub fn session() -> i32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::getsid(0) }
}
