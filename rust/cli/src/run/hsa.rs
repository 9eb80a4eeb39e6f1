//! The helper process that [`super::probe`] starts, so that `run` itself never loads ROCm.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};
use log::error;

/// The helper's exit statuses. The tool library exits with 0 or 1.
pub const UNLOADABLE: i32 = 3;
pub const NO_GPU: i32 = 4;
pub const NO_AQLPROFILE: i32 = 5;

pub const AQLPROFILE: &str = "libhsa-amd-aqlprofile64.so";

const AGENT_INFO_DEVICE: u32 = 17;
const DEVICE_TYPE_GPU: u32 = 1;
const INFO_BREAK: u32 = 1;
const EXTENSION_AQLPROFILE: u16 = 0x202;

type GetInfo = unsafe extern "C" fn(agent: u64, attribute: u32, value: *mut u32) -> u32;
type Visit = unsafe extern "C" fn(agent: u64, data: *mut c_void) -> u32;

/// Initialises the runtime and then loads `libraries`. If the environment names the tool library,
/// that library exits the process from within `hsa_init`.
pub fn probe(runtime: &Path, libraries: &[PathBuf]) -> ! {
    let status = load(runtime).and_then(|runtime| {
        if !finds_gpu(&runtime)? {
            return Ok(NO_GPU);
        }
        libraries.iter().try_for_each(|path| load(path).map(drop))?;
        Ok(if has_aqlprofile(&runtime)? { 0 } else { NO_AQLPROFILE })
    });
    let status = status.unwrap_or_else(|cause| {
        error!("{}", rocprof_text::cause(cause));
        UNLOADABLE
    });
    // ROCm's exit handlers are skipped, because there is nothing to save.
    rocprof_guest::os::exit_without_handlers(status)
}

fn load(path: &Path) -> Result<ManuallyDrop<Library>, libloading::Error> {
    // SAFETY: these are the libraries that the program is about to load, and this process does
    // nothing else.
    unsafe { Library::open(Some(path), RTLD_LAZY).map(ManuallyDrop::new) }
}

/// librocprofiler64 gets aqlprofile from the runtime or loads it by name. If both fail, it aborts
/// without a message.
fn has_aqlprofile(runtime: &Library) -> Result<bool, libloading::Error> {
    type GetTable = unsafe extern "C" fn(u16, u16, usize, *mut usize) -> u32;
    let mut table = [0; 64];
    // SAFETY: the type is that of hsa.h, and the table's size is passed with it.
    let status = unsafe {
        let get_table = runtime.get::<GetTable>(b"hsa_system_get_major_extension_table")?;
        get_table(EXTENSION_AQLPROFILE, 1, size_of_val(&table), table.as_mut_ptr())
    };
    Ok(status == 0 || load(AQLPROFILE.as_ref()).is_ok())
}

fn finds_gpu(runtime: &Library) -> Result<bool, libloading::Error> {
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
        Ok(init() == 0 && iterate(stop_at_gpu, (&raw mut get_info).cast()) == INFO_BREAK)
    }
}
