//! Compiles OpenCL C with the clang and lld that comgr contains.

use std::ffi::{CStr, c_char};

use crate::{Comgr, Data, Handle, Status};

const DATA_KIND_SOURCE: u32 = 1;
const DATA_KIND_LOG: u32 = 5;
const DATA_KIND_EXECUTABLE: u32 = 8;
const LANGUAGE_OPENCL_1_2: u32 = 1;

/// The actions from source to bitcode, to a relocatable object, and to an executable. Version 3
/// renumbered them.
const ACTIONS_OF_VERSION_2: [u32; 3] = [2, 6, 9];
const ACTIONS_OF_VERSION_3: [u32; 3] = [2, 4, 7];

/// Why there is no code object.
#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    /// The library lacks a function.
    #[error("comgr has no {0}")]
    Missing(&'static str),
    /// A function failed.
    #[error("{0} failed with status {1}")]
    Call(&'static str, u32),
    /// The compiler or the linker failed, and this is its log.
    #[error("comgr's compiler failed: {0}")]
    Compiler(String),
}

/// Calls a function that returns a status. Each argument is written with its C type.
macro_rules! call {
    ($comgr:expr, $name:literal $(, $argument:expr => $type:ty)*) => {
        match $comgr.library.get::<unsafe extern "C" fn($($type),*) -> Status>($name) {
            Ok(function) => match function($($argument),*) {
                0 => Ok(()),
                status => Err(CompileError::Call($name, status)),
            },
            Err(_) => Err(CompileError::Missing($name)),
        }
    };
}

impl Comgr {
    /// Returns a code object for `isa`, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`. The source cannot
    /// use the device libraries. `options` are clang's.
    ///
    /// comgr's data sets are not freed, so this is for a process that ends soon.
    pub fn compile(
        &self,
        source: &str,
        isa: &CStr,
        options: &[&CStr],
    ) -> Result<Vec<u8>, CompileError> {
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut info, mut set) = (Handle(0), self.set_with_source(source)?);
        // SAFETY: the types are those of `amd_comgr.h`, each handle is live, and comgr copies the
        // strings.
        unsafe {
            call!(self, "amd_comgr_create_action_info", &raw mut info => *mut Handle)?;
            call!(self, "amd_comgr_action_info_set_isa_name",
                info => Handle, isa.as_ptr() => *const c_char)?;
            call!(self, "amd_comgr_action_info_set_language",
                info => Handle, LANGUAGE_OPENCL_1_2 => u32)?;
            call!(self, "amd_comgr_action_info_set_logging", info => Handle, true => bool)?;
            // The linker would reject clang's options.
            for (action, count) in
                self.actions()?.into_iter().zip([options.len(), options.len(), 0])
            {
                call!(self, "amd_comgr_action_info_set_option_list",
                    info => Handle, options.as_ptr() => *const *const c_char, count => usize)?;
                let input = std::mem::replace(&mut set, self.empty_set()?);
                if let Err(error) = call!(self, "amd_comgr_do_action",
                    action => u32, info => Handle, input => Handle, set => Handle)
                {
                    let log = self.first_of(set, DATA_KIND_LOG).map_err(|_| error)?;
                    return Err(CompileError::Compiler(String::from_utf8_lossy(&log).into()));
                }
            }
        }
        self.first_of(set, DATA_KIND_EXECUTABLE)
    }

    fn actions(&self) -> Result<[u32; 3], CompileError> {
        const NAME: &str = "amd_comgr_get_version";
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the type is that of `amd_comgr.h`.
        unsafe {
            let version = self.library.get::<unsafe extern "C" fn(*mut usize, *mut usize)>(NAME);
            version.map_err(|_| CompileError::Missing(NAME))?(&raw mut major, &raw mut minor);
        }
        Ok(if major < 3 { ACTIONS_OF_VERSION_2 } else { ACTIONS_OF_VERSION_3 })
    }

    fn empty_set(&self) -> Result<Handle, CompileError> {
        let mut set = Handle(0);
        // SAFETY: the type is that of `amd_comgr.h`.
        unsafe { call!(self, "amd_comgr_create_data_set", &raw mut set => *mut Handle)? };
        Ok(set)
    }

    fn set_with_source(&self, source: &str) -> Result<Handle, CompileError> {
        let (set, mut handle) = (self.empty_set()?, Handle(0));
        // SAFETY: the types are those of `amd_comgr.h`, and the set keeps a reference to the data.
        unsafe {
            call!(self, "amd_comgr_create_data",
                DATA_KIND_SOURCE => u32, &raw mut handle => *mut Handle)?;
            let data = Data(handle, self);
            call!(self, "amd_comgr_set_data",
                data.0 => Handle, source.len() => usize, source.as_ptr() => *const u8)?;
            call!(self, "amd_comgr_set_data_name",
                data.0 => Handle, c"kernels.cl".as_ptr() => *const c_char)?;
            call!(self, "amd_comgr_data_set_add", set => Handle, data.0 => Handle)?;
        }
        Ok(set)
    }

    fn first_of(&self, set: Handle, kind: u32) -> Result<Vec<u8>, CompileError> {
        let mut handle = Handle(0);
        // SAFETY: the type is that of `amd_comgr.h`, and the set is live.
        unsafe {
            call!(self, "amd_comgr_action_data_get_data",
                set => Handle, kind => u32, 0 => usize, &raw mut handle => *mut Handle)?;
        }
        Data(handle, self).bytes().ok_or(CompileError::Compiler("its result is unreadable".into()))
    }
}
