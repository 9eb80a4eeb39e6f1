//! Guards the program against a race in HIP 7's exit, which crashes it under any client of the sdk.
//!
//! HIP's destructor waits for a stream's last command, and then frees the device while ROCr's handler
//! thread may still be releasing that command. It destroys its queues in between, so we wait for that
//! thread there. The sdk may have ended by then, so we redirect HIP's call and need no callback.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::OnceLock;

use rocprof_guest::guard::{Inside, catch_panic};
use rocprof_guest::imports::{Protections, for_each_object};

use crate::Runtime;

type Destroy = unsafe extern "C" fn(queue: *mut c_void) -> u32;

static REDIRECTED: OnceLock<(Destroy, Box<dyn Runtime + Send + Sync>)> = OnceLock::new();

/// Call this at exit. From then on, HIP waits for ROCr's handler thread before it destroys a queue.
pub fn guard_hips_teardown(runtime: impl Runtime + Copy + Send + Sync + 'static) {
    let protections = Protections::read();
    for_each_object(&mut |object| {
        if !object.name().contains("libamdhip64") {
            return;
        }
        for import in object.imports().filter(|import| import.name == c"hsa_queue_destroy") {
            let address = import.address();
            // SAFETY: the slot holds that function, or the loader's stub for it.
            let original = unsafe { std::mem::transmute::<usize, Destroy>(address) };
            if REDIRECTED.set((original, Box::new(runtime))).is_ok() {
                // SAFETY: `destroy` has the same type, and calls the original.
                unsafe { import.replace(address, destroy as *const () as _, &protections) };
            }
        }
    });
}

unsafe extern "C" fn destroy(queue: *mut c_void) -> u32 {
    let (original, runtime) = REDIRECTED.get().expect("it is set before the call is redirected");
    catch_panic(|| {
        let _inside = Inside::enter();
        runtime.wait_for_handler_thread()
    });
    // SAFETY: this is HIP's own call.
    unsafe { original(queue) }
}
