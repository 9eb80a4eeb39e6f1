//! ROCm's code object manager: its compiler, and its demangler, from which others differ on some
//! names.
#![allow(unsafe_code)]

mod compile;

use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr;

pub use compile::CompileError;
use libloading::os::unix::{Library, RTLD_LAZY};

const SONAMES: [&str; 2] = ["libamd_comgr.so.3", "libamd_comgr.so.2"];
const DATA_KIND_BYTES: u32 = 9;

#[derive(Clone, Copy)]
#[repr(C)]
struct Handle(u64);

/// Zero is success.
type Status = u32;

/// The loaded library.
pub struct Comgr {
    library: ManuallyDrop<Library>,
    create_data: unsafe extern "C" fn(u32, *mut Handle) -> Status,
    set_data: unsafe extern "C" fn(Handle, usize, *const u8) -> Status,
    get_data: unsafe extern "C" fn(Handle, *mut usize, *mut u8) -> Status,
    release_data: unsafe extern "C" fn(Handle) -> Status,
    demangle_symbol_name: unsafe extern "C" fn(Handle, *mut Handle) -> Status,
}

/// A data object, released when dropped.
struct Data<'a>(Handle, &'a Comgr);

impl Drop for Data<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle came from this library, and is released once.
        unsafe { (self.1.release_data)(self.0) };
    }
}

impl Data<'_> {
    fn bytes(&self) -> Option<Vec<u8>> {
        let mut length = 0;
        // SAFETY: the handle is live, and the buffer has the length that is passed with it.
        unsafe {
            succeeded((self.1.get_data)(self.0, &raw mut length, ptr::null_mut()))?;
            let mut bytes = vec![0; length];
            succeeded((self.1.get_data)(self.0, &raw mut length, bytes.as_mut_ptr()))?;
            Some(bytes)
        }
    }
}

fn succeeded(status: Status) -> Option<()> {
    (status == 0).then_some(())
}

impl Comgr {
    /// The copy that the program has loaded, or else the one in `folder` or on the search path.
    /// It is never unloaded: some builds abort when they are loaded a second time.
    pub fn load(folder: &Path) -> Result<Self, libloading::Error> {
        let open = |(folder, flags): (&Path, i32), name| {
            // SAFETY: comgr's initialisers need nothing from the caller.
            unsafe { Library::open(Some(folder.join(name)), RTLD_LAZY | flags) }
        };
        let anywhere = Path::new("");
        let mut attempts = [(anywhere, libc::RTLD_NOLOAD), (folder, 0), (anywhere, 0)]
            .into_iter()
            .flat_map(|location| SONAMES.into_iter().map(move |name| open(location, name)));
        let mut library = attempts.next().expect("there are names to try");
        while library.is_err()
            && let Some(next) = attempts.next()
        {
            library = next;
        }
        let library = ManuallyDrop::new(library?);
        // SAFETY: these are the functions' types in `amd_comgr.h`, and the library stays loaded.
        unsafe {
            Ok(Self {
                create_data: *library.get("amd_comgr_create_data")?,
                set_data: *library.get("amd_comgr_set_data")?,
                get_data: *library.get("amd_comgr_get_data")?,
                release_data: *library.get("amd_comgr_release_data")?,
                demangle_symbol_name: *library.get("amd_comgr_demangle_symbol_name")?,
                library,
            })
        }
    }

    /// Returns a name that is not mangled as it is, and `None` if comgr fails.
    pub fn demangle(&self, name: &[u8]) -> Option<Vec<u8>> {
        let mut handle = Handle(0);
        // SAFETY: each handle is live, and each buffer has the length that is passed with it.
        unsafe {
            succeeded((self.create_data)(DATA_KIND_BYTES, &raw mut handle))?;
            let mangled = Data(handle, self);
            succeeded((self.set_data)(mangled.0, name.len(), name.as_ptr()))?;
            succeeded((self.demangle_symbol_name)(mangled.0, &raw mut handle))?;
            Data(handle, self).bytes()
        }
    }
}
