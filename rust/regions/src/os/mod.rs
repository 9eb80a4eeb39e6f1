//! The system calls and file handling that neither std nor `rocprof-guest` offers.
#![allow(unsafe_code)]

mod mapped;
pub mod output_file;
pub mod polled_lock;

use std::ffi::{CStr, CString, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

pub use mapped::shared_words;
use rocprof_guest::os::{keeping_errno, object_at};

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

/// The address of a symbol in the global scope, or 0.
pub fn global_symbol(name: &CStr) -> usize {
    // SAFETY: the name is a C string. `dlerror` clears a failure, so that the program never sees
    // it.
    unsafe { (libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) as usize, libc::dlerror()).0 }
}

/// Makes the calling thread run `handler` when it ends. That is after the destructors of C++ and
/// Rust thread-locals, which may mark regions. Every call must pass the same handler.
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

/// The path by which the library or program that contains this code was loaded.
pub fn library_name() -> Option<&'static CStr> {
    let name = object_at(library_name as *const c_void)?.dli_fname;
    // SAFETY: the loader keeps the name for as long as this code is loaded.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })
}

/// Keeps `dlclose` from unmapping the code of our threads and handlers. Our libraries are linked
/// with `-z nodelete`, but this crate may be part of another, such as a Python extension.
pub fn pin_library() {
    let Some(name) = library_name() else { return };
    let mode = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: nothing new is loaded. In a program `dlopen` fails, and `dlerror` clears that.
    keeping_errno(|| unsafe {
        libc::dlopen(name.as_ptr(), mode);
        libc::dlerror();
    });
}
