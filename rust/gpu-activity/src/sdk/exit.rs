//! Keeps the sdk's exit handlers from holding up the program.
//!
//! They wait without a limit for each kernel, and 30 s for a copy that ROCr has refused. In a forked
//! child they wait for threads that only the parent has. They also end all tracing before the
//! program's older handlers and destructors have made their calls. The C library cannot unregister
//! a handler, so we redirect the calls by which the sdk registers them.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use rocprof_guest::guard::catch_panic;
use rocprof_guest::imports::{Protections, for_each_object};

use super::{ATTACHED, Attached};

type Handler = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, library: *mut c_void) -> c_int;
}

/// From now on, a handler that the library at this address registers runs only if
/// [`Attached::must_finalize_sdk`] says so.
pub fn guard_handlers(sdk_code: usize) {
    let protections = Protections::read();
    for_each_object(&mut |object| {
        if object.holds(sdk_code) {
            for import in object.imports().filter(|import| import.name == c"__cxa_atexit") {
                // SAFETY: `register` has the same type, and registers a handler too.
                unsafe {
                    import.replace(import.address(), register as *const () as _, &protections)
                };
            }
        }
    });
}

unsafe extern "C" fn register(
    handler: Handler,
    argument: *mut c_void,
    library: *mut c_void,
) -> c_int {
    let call = Box::into_raw(Box::new((handler, argument)));
    // SAFETY: `run` gets the type that it expects, and this library is never unmapped.
    unsafe { __cxa_atexit(run, call.cast(), library) }
}

unsafe extern "C" fn run(call: *mut c_void) {
    if catch_panic(|| ATTACHED.get().is_none_or(Attached::must_finalize_sdk)) == Some(true) {
        // SAFETY: `register` has stored the sdk's handler and its argument there.
        unsafe {
            let (handler, argument) = *call.cast::<(Handler, *mut c_void)>();
            handler(argument);
        }
    }
}
