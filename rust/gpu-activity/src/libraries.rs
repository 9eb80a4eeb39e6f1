//! Finds the ROCm libraries that the program has loaded, and those that belong with them.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};
use rocprof_guest::os::loaded_library;
use rocprof_sdk_calls::{Rocr, Runtime};
use rocprof_settings::sdk::{self, Domains};

pub const HIP: &str = "libamdhip64.so";
pub const HSA: &str = "libhsa-runtime64.so";
pub const ROCTRACER: Wanted = Wanted { name: "libroctracer64.so", version: 4 };
pub const ROCTX: Wanted = Wanted { name: "libroctx64.so", version: 4 };
pub const SDK: Wanted = Wanted { name: "librocprofiler-sdk.so", version: 1 };

/// A library that we may have to load.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub name: &'static str,
    /// The number at the end of its SONAME.
    version: u32,
}

/// Whether the program has loaded roctx.
pub fn has_roctx() -> bool {
    loaded_library(ROCTX.name).is_some()
}

/// Opens one of ROCm's libraries, and never closes it.
pub fn open(path: &Path) -> Result<ManuallyDrop<Library>, String> {
    // SAFETY: their initialisers need nothing from the caller.
    unsafe { Library::open(Some(path), RTLD_LAZY) }
        .map(ManuallyDrop::new)
        .map_err(rocprof_text::cause)
}

/// The copy of a library that belongs with `runtime`, the loaded HIP or ROCr.
///
/// HIP and roctracer share a struct whose size changes with the release. So the system's default
/// folders, which may have another ROCm, are not searched.
pub fn find(Wanted { name, version }: Wanted, runtime: &Path) -> Option<PathBuf> {
    loaded_library(name).or_else(|| {
        let real = runtime.canonicalize().ok();
        let has_runtime = |folder: &PathBuf| {
            runtime.file_name().and_then(|name| folder.join(name).canonicalize().ok()) == real
        };
        let prefix = env::var_os("ROCM_PATH").map(|prefix| Path::new(&prefix).join("lib"));
        let beside = [Some(runtime), real.as_deref()].into_iter().flatten();
        let listed = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        (beside.filter_map(Path::parent).map(PathBuf::from))
            .chain(prefix.filter(has_runtime))
            .chain(env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty()))
            .flat_map(|folder| [folder.join(format!("{name}.{version}")), folder.join(name)])
            .find(|path| path.is_file())
    })
}

/// A function of the loaded ROCr.
///
/// # Safety
/// `T` must be its type.
unsafe fn hsa_function<T: Copy>(name: &str) -> Option<T> {
    let hsa = open(&loaded_library(HSA)?).ok()?;
    // SAFETY: the caller's promise. The library stays loaded.
    unsafe { hsa.get::<T>(name) }.ok().map(|function| *function)
}

/// Whether `hsa_init` has been called.
pub fn is_hsa_running() -> bool {
    const MAJOR_VERSION: u32 = 0;
    // SAFETY: this is the function's type, and the attribute has 16 bits.
    let get_info =
        unsafe { hsa_function::<extern "C" fn(u32, &mut u16) -> u32>("hsa_system_get_info") };
    get_info.is_some_and(|get_info| get_info(MAJOR_VERSION, &mut 0) == 0)
}

/// The ROCr that the program has loaded.
pub fn rocr() -> impl Runtime {
    // SAFETY: these are addresses in that library, which stays loaded.
    unsafe { Rocr::new(|name| hsa_function(name).unwrap_or(0)) }
}

/// Whether `rocprof` or `rocprof-rs run` traces this process.
pub fn is_traced_by_rocprof() -> bool {
    let tools = env::var_os("HSA_TOOLS_LIB").unwrap_or_default();
    let is_there = |tool| tools.to_string_lossy().contains(tool) || loaded_library(tool).is_some();
    ["libroctracer_tool.so", "libhip_stats.so"].into_iter().any(is_there)
        || env::var(sdk::VARIABLE).is_ok_and(|domains| Domains::parse(&domains).has_traces())
}

/// # Safety
/// The pointer must be null, or to a string that lives as long as the result is used.
pub unsafe fn text<'a>(pointer: *const c_char) -> &'a [u8] {
    // SAFETY: the caller meets this function's safety conditions.
    if pointer.is_null() { b"" } else { unsafe { CStr::from_ptr(pointer) }.to_bytes() }
}
