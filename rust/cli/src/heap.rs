//! The C library's heap.
#![allow(unsafe_code)]

/// Returns free memory to the system. Each reader thread leaves some in an arena of its own, which
/// the main thread's analyses cannot use.
pub fn trim() {
    // SAFETY: the function takes the allocator's locks, and touches no block that is in use.
    unsafe { libc::malloc_trim(0) };
}
