//! What makes the library a tool of ROCr's. `hsa_init` looks for these in all that is loaded.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::c_void;

use rocprof_gpu_activity::{HsaLoad, Tracer};

use crate::ffi::contained;

/// After roctracer, which has 50, and rocprof's tracing tool, which has 1050.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 2000;

#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *mut c_void, version: u64, _: u64, _: *const c_void) -> bool {
    // SAFETY: only ROCr calls this, with its table and version.
    contained(|| super::on_hsa_load(&unsafe { HsaLoad::new(table, version) }));
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    contained(Tracer::on_hsa_unload);
}
