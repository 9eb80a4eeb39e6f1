//! Guards the program against a race in HIP 7's exit, which crashes it under any client of the sdk.
//!
//! HIP's destructor waits for a stream's last command, and then frees the device while ROCr's handler
//! thread may still be releasing that command. It destroys its queues in between, so we wait for that
//! thread there. The sdk may have ended by then, so we redirect HIP's call and need no callback.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::OnceLock;

use rocprof_guest::guard::catch_panic;
use rocprof_guest::imports::{Protections, for_each_object};

type Destroy = unsafe extern "C" fn(queue: *mut c_void) -> u32;

static REDIRECTED: OnceLock<(Destroy, fn())> = OnceLock::new();

/// Call this at exit. From then on, HIP calls `wait` before it destroys a queue. That function must
/// wait for ROCr's handler thread, and keep its own calls out of the trace.
pub fn guard_hips_teardown(wait: fn()) {
    let protections = Protections::read();
    for_each_object(&mut |object| {
        if !object.name().contains("libamdhip64") {
            return;
        }
        for import in object.imports().filter(|import| import.name == c"hsa_queue_destroy") {
            let address = import.address();
            // SAFETY: the slot holds that function, or the loader's stub for it.
            let original = unsafe { std::mem::transmute::<usize, Destroy>(address) };
            if REDIRECTED.set((original, wait)).is_ok() {
                // SAFETY: `destroy` has the same type, and calls the original.
                unsafe { import.replace(address, destroy as *const () as _, &protections) };
            }
        }
    });
}

unsafe extern "C" fn destroy(queue: *mut c_void) -> u32 {
    let (original, wait) = REDIRECTED.get().expect("it is set before the call is redirected");
    catch_panic(wait);
    // SAFETY: this is HIP's own call.
    unsafe { original(queue) }
}
