//! Launches kernels through HIP's module functions.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;

use super::library::{Library, check};
use super::{Dispatch, Queue};

pub const SONAMES: [&str; 4] =
    ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

type Handle = *mut c_void;

pub struct Runtime(Library);

pub struct NullStream<'a> {
    library: &'a Library,
    device: i32,
    kernels: Vec<Handle>,
}

impl Runtime {
    pub fn start(path: &Path) -> anyhow::Result<Self> {
        let library = Library::load(path)?;
        // SAFETY: the type is that of `hip_runtime_api.h`.
        unsafe { check!(library, "hipInit", 0 => u32) };
        Ok(Self(library))
    }

    pub fn device_count(&self) -> anyhow::Result<usize> {
        let mut count = 0;
        // SAFETY: the type is that of `hip_runtime_api.h`.
        unsafe { check!(self.0, "hipGetDeviceCount", &raw mut count => *mut i32) };
        Ok(count.try_into()?)
    }

    pub fn null_stream(
        &self,
        device: usize,
        code: &'static [u8],
        names: &[String],
    ) -> anyhow::Result<NullStream<'_>> {
        let (device, mut module, mut kernels) = (device.try_into()?, null_mut(), Vec::new());
        // SAFETY: the types are those of `hip_runtime_api.h`, and `code` is a whole ELF file.
        unsafe {
            check!(self.0, "hipSetDevice", device => i32);
            check!(self.0, "hipModuleLoadData",
                &raw mut module => *mut Handle, code.as_ptr() => *const u8);
            for name in names {
                let (name, mut kernel) = (CString::new(name.as_str())?, null_mut());
                check!(self.0, "hipModuleGetFunction",
                    &raw mut kernel => *mut Handle, module => Handle, name.as_ptr() => *const c_char);
                kernels.push(kernel);
            }
        }
        Ok(NullStream { library: &self.0, device, kernels })
    }
}

impl Queue for NullStream<'_> {
    fn launch(&self, dispatch: &Dispatch, _is_last: bool) -> anyhow::Result<()> {
        let ([x, y, z], [u, v, w]) = (dispatch.workgroups, dispatch.workgroup.map(u32::from));
        // SAFETY: the types are those of `hip_runtime_api.h`, and the kernels have no parameters.
        unsafe {
            check!(self.library, "hipSetDevice", self.device => i32);
            check!(self.library, "hipModuleLaunchKernel", self.kernels[dispatch.kernel] => Handle,
                x => u32, y => u32, z => u32, u => u32, v => u32, w => u32, 0 => u32,
                null_mut() => Handle, null_mut() => *mut Handle, null_mut() => *mut Handle);
        }
        Ok(())
    }

    fn wait(&self) -> anyhow::Result<()> {
        // SAFETY: the types are those of `hip_runtime_api.h`.
        unsafe {
            check!(self.library, "hipSetDevice", self.device => i32);
            check!(self.library, "hipDeviceSynchronize");
        }
        Ok(())
    }
}
