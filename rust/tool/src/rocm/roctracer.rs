//! Follows the program's calls of `roctracer_start` and `roctracer_stop`.
#![allow(unsafe_code)]

use std::path::Path;

use libloading::os::unix::{Library, RTLD_LAZY};
use rocprof_guest::roctracer::SONAMES;

use super::library::loaded;
use crate::host::HostError;

/// `ACTIVITY_DOMAIN_EXT_API`
const EXTERNAL_API_DOMAIN: u32 = 5;

/// `roctracer_ext_properties_t`
#[repr(C)]
struct Hooks {
    on_start: extern "C" fn(),
    on_stop: extern "C" fn(),
}

type Stop = unsafe extern "C" fn();
type SetProperties = unsafe extern "C" fn(u32, *const Hooks) -> i32;

/// The program's roctracer, or else the one beside the host. That one is loaded now, because a
/// script may load it only when it wants to start, and must then find our hooks.
fn find(host: &Path) -> Option<Library> {
    let program = Library::this();
    // SAFETY: the symbol is not called.
    if unsafe { program.get::<Stop>("roctracer_stop") }.is_ok() {
        return Some(program);
    }
    let load = |soname| {
        // SAFETY: roctracer's constructors need nothing from the caller. It must stay loaded,
        // because it keeps the hooks.
        unsafe { Library::open(Some(host.with_file_name(soname)), RTLD_LAZY | libc::RTLD_NODELETE) }
            .ok()
    };
    let sonames = || SONAMES.into_iter();
    sonames().find_map(loaded).or_else(|| sonames().find_map(load))
}

/// Stops roctracer, and has it call the hooks from then on. Without roctracer this does nothing.
pub fn stop_and_hook(
    host: &Path,
    on_start: extern "C" fn(),
    on_stop: extern "C" fn(),
) -> Result<(), HostError> {
    let Some(library) = find(host) else { return Ok(()) };
    let lacks = |name| HostError(format!("roctracer lacks {name}"));
    let (stop, set_properties) = ("roctracer_stop", "roctracer_set_properties");
    // SAFETY: the types are those of roctracer's headers, and roctracer copies the hooks.
    unsafe {
        let stop = library.get::<Stop>(stop).map_err(|_| lacks(stop))?;
        let set_properties =
            library.get::<SetProperties>(set_properties).map_err(|_| lacks(set_properties))?;
        // roctracer calls a hook only when its state changes, and it begins as started.
        stop();
        set_properties(EXTERNAL_API_DOMAIN, &Hooks { on_start, on_stop });
    }
    Ok(())
}
