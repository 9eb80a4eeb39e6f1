//! rocprofiler-register, through which ROCm's libraries give the sdk their tables of functions.
//!
//! It loads the sdk only if it knows of a client. Exporting `rocprofiler_configure` would make it
//! do so whatever our settings say, stop ROCr from loading roctracer, and abort a program whose
//! ROCm lacks the sdk. So the region library defines the function that takes the tables, decides
//! there whether to start the sdk, and passes each table on.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_LAZY};
use rocprof_guest::guard::catch_panic;
use rocprof_guest::os::{loaded_library, object_at};
use rocprof_guest::warn;

use crate::libraries::{self, text};

const REGISTER: &str = "librocprofiler-register";
const ENTRY_POINT: &str = "rocprofiler_register_library_api_table";
/// The sdk sets this when a client starts it, so that rocprofiler-register passes the tables on.
pub const FORCE_LOAD: &str = "ROCPROFILER_REGISTER_FORCE_LOAD";

const SUCCESS: u32 = 0;
const NO_TOOLS: u32 = 1;

type EntryPoint =
    unsafe extern "C" fn(*const c_char, *const c_void, u32, *mut c_void, u64, *mut c_void) -> u32;

/// A call of `rocprofiler_register_library_api_table` that has not been passed on yet.
pub struct Registration {
    name: *const c_char,
    /// A function of the calling library, or null.
    import: *const c_void,
    version: u32,
    tables: *mut c_void,
    count: u64,
    id: *mut c_void,
}

impl Registration {
    /// # Safety
    /// These must be the arguments of a call that has not returned.
    pub unsafe fn new(
        name: *const c_char,
        import: *const c_void,
        version: u32,
        tables: *mut c_void,
        count: u64,
        id: *mut c_void,
    ) -> Self {
        Self { name, import, version, tables, count, id }
    }

    fn name(&self) -> &[u8] {
        // SAFETY: the caller's string lives as long as its call.
        unsafe { text(self.name) }
    }

    /// Whether the program is making its first call of HIP or HSA.
    pub(crate) fn is_for_gpu_work(&self) -> bool {
        matches!(self.name(), b"hip" | b"hsa")
    }

    /// Whether the program is making its first call of HIP, HSA or roctx. Other tables may come
    /// from the constructors of a program that never uses the GPU.
    pub fn is_first_use(&self) -> bool {
        self.is_for_gpu_work() || self.name() == b"roctx"
    }

    /// Whether the sdk must be started now. Another client makes any table start it.
    pub(crate) fn starts_sdk(&self) -> bool {
        self.is_first_use() || has_other_client()
    }

    /// Calls rocprofiler-register, and returns its status.
    pub fn pass_on(self) -> u32 {
        // A process may have several copies, as with PyTorch's wheels. The caller's comes first.
        let find =
            || library_of(self.import).and_then(entry_point).or_else(|| entry_point(path()?));
        let Some(Some(register)) = catch_panic(find) else { return NO_TOOLS };
        let Self { name, import, version, tables, count, id } = self;
        // SAFETY: the arguments are those that were meant for this function.
        let status = unsafe { register(name, import, version, tables, count, id) };
        if status != SUCCESS && self.is_first_use() && super::attached().is_some() {
            let name = String::from_utf8_lossy(self.name());
            warn!(
                "GPU activity is incomplete: rocprofiler-register did not pass the functions of \
                 {name} on to the sdk (status {status})"
            );
        }
        status
    }
}

/// Whether rocprofiler-register would load the sdk without us. Ask before the sdk is started.
pub fn has_other_client() -> bool {
    let variables = ["ROCP_TOOL_LIBRARIES", "ROCPROFILER_REGISTER_LIBRARY", FORCE_LOAD];
    variables.iter().any(|name| env::var_os(name).is_some_and(|value| !value.is_empty()))
        || symbol::<*const c_void>(&Library::this(), "rocprofiler_configure").is_some()
}

/// The loaded rocprofiler-register.
pub fn path() -> Option<PathBuf> {
    loaded_library(REGISTER)
}

/// Whether the tables will come through [`Registration`]. They do not if the region library was
/// opened with `RTLD_LOCAL`, or is part of a Rust program.
pub fn is_interposed() -> bool {
    let global = symbol::<EntryPoint>(&Library::this(), ENTRY_POINT);
    global.is_some_and(|it| Some(it as usize) != path().and_then(entry_point).map(|it| it as usize))
}

/// Gives the sdk the tables that came before it was started.
pub fn pass_on_earlier_tables() -> Result<(), String> {
    let register = libraries::open(&path().ok_or("rocprofiler-register is not loaded")?)?;
    let name = "rocprofiler_register_invoke_nonpropagated_registrations";
    let pass_on = symbol::<extern "C" fn() -> u32>(&register, name);
    match pass_on.ok_or(format!("rocprofiler-register lacks {name}"))?() {
        SUCCESS => Ok(()),
        status => Err(format!("{name} failed with status {status}")),
    }
}

/// rocprofiler-register's own function, as the library at `path` and its dependencies define it.
fn entry_point(path: PathBuf) -> Option<EntryPoint> {
    // SAFETY: nothing new is loaded.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?;
    let has_ours = symbol::<*const c_void>(&library, "rocprof_regions_register_table").is_some();
    symbol(&library, ENTRY_POINT).filter(|_| !has_ours)
}

/// `T` must be the symbol's type.
fn symbol<T: Copy>(library: &Library, name: &str) -> Option<T> {
    // SAFETY: each caller in this module gives the type that ROCm's headers declare.
    unsafe { library.get::<T>(name) }.ok().map(|symbol| *symbol)
}

fn library_of(address: *const c_void) -> Option<PathBuf> {
    let name = object_at(address)?.dli_fname;
    // SAFETY: the loader gives a C string, which is copied at once.
    Some(OsStr::from_bytes(unsafe { text(name) }).into())
}
