//! Demangles C++ names with libstdc++, so that they match those of AMD's tools. It is loaded on
//! demand, so that the command runs on a machine that has no C++ library.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;

type Demangle =
    unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;

// SAFETY: libstdc++'s initialisers may run at any time, and the library is never unloaded.
static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new("libstdc++.so.6") }.ok());

/// Returns `None` without libstdc++, and for a name that is not mangled. Without that check, a
/// kernel `f` would become `float`.
pub fn demangle(name: &str) -> Option<String> {
    let name = CString::new(name).ok().filter(|_| name.starts_with("_Z"))?;
    // SAFETY: the C++ ABI gives the function this type. The name is a C string, and the result is
    // null or a C string from `malloc`.
    unsafe {
        let demangle = LIBRARY.as_ref()?.get::<Demangle>(c"__cxa_demangle").ok()?;
        let text = demangle(name.as_ptr(), null_mut(), null_mut(), null_mut());
        let copy = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        libc::free(text.cast());
        copy
    }
}
