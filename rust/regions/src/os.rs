//! The calls into the C library that neither std nor `rocprof-guest` offers.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::OnceLock;

pub use rocprof_guest::os::{now_ns, thread_id};

pub fn thread_name() -> String {
    let mut name = [0_u8; 17];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
}

pub fn set_thread_name(name: &str) {
    let name = CString::new(name).unwrap_or_default();
    // SAFETY: the kernel reads at most 16 bytes, and none past the end of the string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Runs `work`, and leaves `errno` as it was: a program may mark a region before it looks there.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the C library keeps the calling thread's `errno` at this address.
    let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

/// Has the calling thread run `handler` when it ends, after the destructors of C++'s and Rust's
/// thread-local variables, which may mark regions. Every call must pass the same handler.
pub fn at_thread_exit(handler: extern "C" fn(*mut c_void)) {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is a valid place for the result, and the library is never unmapped.
        (unsafe { libc::pthread_key_create(&raw mut key, Some(handler)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key exists. The value only has to be other than null.
        unsafe { libc::pthread_setspecific(key, NonNull::dangling().as_ptr()) };
    }
}

pub fn around_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the library is never unmapped, so the handlers stay callable.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}

pub fn before_fork(handler: extern "C" fn()) {
    // SAFETY: the library is never unmapped, so the handler stays callable.
    unsafe { libc::pthread_atfork(Some(handler), None, None) };
}

/// Keeps `dlclose` from unmapping our thread's code and our handlers. Our own libraries are linked
/// so, but this crate may be in someone else's, such as a Python extension.
#[used]
#[unsafe(link_section = ".init_array")]
pub static STAY_LOADED: extern "C" fn() = stay_loaded;

extern "C" fn stay_loaded() {
    let mut own = MaybeUninit::<libc::Dl_info>::uninit();
    let mode = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: `dladdr` fills `own` if it succeeds, and nothing is loaded. In a program rather than
    // a library `dlopen` fails, and `dlerror` clears that.
    keeping_errno(|| unsafe {
        if libc::dladdr(stay_loaded as *const c_void, own.as_mut_ptr()) != 0 {
            libc::dlopen(own.assume_init().dli_fname, mode);
            libc::dlerror();
        }
    });
}

/// Runs after the `atexit` handlers, and so after the destructors of C++'s static objects.
#[used]
#[unsafe(link_section = ".fini_array")]
pub static LAST_AT_EXIT: extern "C" fn() = crate::finish::at_end;
