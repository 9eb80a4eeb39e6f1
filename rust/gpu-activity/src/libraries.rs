//! Which of ROCm's libraries the program has loaded, and where their siblings are.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};

pub const HIP: &str = "libamdhip64.so";
pub const HSA: &str = "libhsa-runtime64.so";
pub const ROCTRACER: &str = "libroctracer64.so";
pub const ROCTX: &str = "libroctx64.so";

/// The loaded library whose file name starts like this, which is how roctracer finds them too.
pub fn loaded(name: &str) -> Option<PathBuf> {
    struct Search<'a>(&'a str, Option<PathBuf>);

    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes an entry with a name, and the pointer that it was given.
        let (path, search) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *to.cast::<Search>()) };
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        if path.file_name().is_some_and(|own| own.as_bytes().starts_with(search.0.as_bytes())) {
            search.1 = Some(path.into());
        }
        search.1.is_some().into()
    }

    let mut search = Search(name, None);
    // SAFETY: `visit` gets the type that it expects, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// Whether the program has loaded roctx.
pub fn has_roctx() -> bool {
    loaded(ROCTX).is_some()
}

/// Opens one of ROCm's libraries for good.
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
    loaded(name).or_else(|| {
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
    let is_there = |tool| tools.to_string_lossy().contains(tool) || loaded(tool).is_some();
    ["libroctracer_tool.so", "libhip_stats.so"].into_iter().any(is_there)
}
