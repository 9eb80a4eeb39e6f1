//! The process that [`super::probe`] starts. It is the only one of ours that loads ROCm.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};

/// Exit statuses. The tool library's own are 0 and 1.
pub const UNLOADABLE: i32 = 3;
pub const NO_DRIVER: i32 = 4;
pub const NO_GPU: i32 = 5;

const AGENT_INFO_DEVICE: u32 = 17;
const DEVICE_TYPE_GPU: u32 = 1;
const INFO_BREAK: u32 = 1;

type GetInfo = unsafe extern "C" fn(agent: u64, attribute: u32, value: *mut u32) -> u32;
type Visit = unsafe extern "C" fn(agent: u64, data: *mut c_void) -> u32;

/// Loads the libraries, of which the first is the runtime, and starts that. If the tool library is
/// in the environment, it ends the process from there.
pub fn start(libraries: &[PathBuf]) -> ! {
    let loaded: Result<Vec<_>, _> = libraries.iter().map(|path| load(path)).collect();
    let status = loaded.and_then(|loaded| {
        let status = look_for_gpu(&loaded[0]);
        std::mem::forget(loaded);
        status
    });
    let status = status.unwrap_or_else(|cause| {
        eprintln!("{cause}");
        UNLOADABLE
    });
    // SAFETY: a null stream flushes all of them. ROCm's exit handlers have nothing to save.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

fn load(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: these are the libraries that the program is about to load, in a process of their own.
    unsafe { Library::open(Some(path), RTLD_LAZY) }
}

fn look_for_gpu(runtime: &Library) -> Result<i32, libloading::Error> {
    unsafe extern "C" fn stop_at_gpu(agent: u64, get_info: *mut c_void) -> u32 {
        let mut device = 0;
        // SAFETY: the data is the `GetInfo` below, and this attribute is a 32-bit enum.
        unsafe { (*get_info.cast::<GetInfo>())(agent, AGENT_INFO_DEVICE, &raw mut device) };
        if device == DEVICE_TYPE_GPU { INFO_BREAK } else { 0 }
    }
    // SAFETY: the types are those of hsa.h, where an agent is a struct of one 64-bit handle.
    unsafe {
        let init = runtime.get::<unsafe extern "C" fn() -> u32>(b"hsa_init")?;
        let iterate = runtime
            .get::<unsafe extern "C" fn(Visit, *mut c_void) -> u32>(b"hsa_iterate_agents")?;
        let mut get_info = *runtime.get::<GetInfo>(b"hsa_agent_get_info")?;
        if init() != 0 {
            return Ok(NO_DRIVER);
        }
        Ok(if iterate(stop_at_gpu, (&raw mut get_info).cast()) == INFO_BREAK { 0 } else { NO_GPU })
    }
}
