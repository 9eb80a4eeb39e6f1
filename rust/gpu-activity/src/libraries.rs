//! Finds the ROCm libraries that the program has loaded, and those that belong with them.
#![allow(unsafe_code)]

use std::env;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};
use rocprof_guest::os::loaded_library;

pub const HIP: &str = "libamdhip64.so";
pub const HSA: &str = "libhsa-runtime64.so";
pub const ROCTRACER: &str = "libroctracer64.so";
pub const ROCTX: &str = "libroctx64.so";

/// Whether the program has loaded roctx.
pub fn has_roctx() -> bool {
    loaded_library(ROCTX).is_some()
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
pub fn find(name: &str, runtime: &Path) -> Option<PathBuf> {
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
            .flat_map(|folder| [folder.join(format!("{name}.4")), folder.join(name)])
            .find(|path| path.is_file())
    })
}

/// Whether `rocprof` or `rocprof-rs run` traces this process.
pub fn is_traced_by_rocprof() -> bool {
    let tools = env::var_os("HSA_TOOLS_LIB").unwrap_or_default();
    let is_there = |tool| tools.to_string_lossy().contains(tool) || loaded_library(tool).is_some();
    ["libroctracer_tool.so", "libhip_stats.so"].into_iter().any(is_there)
}
