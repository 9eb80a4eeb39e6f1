//! Calls into a runtime that is loaded by its path.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::anyhow;
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LAZY};

/// It is never unloaded, like a library that a program is linked with.
pub struct Library(ManuallyDrop<unix::Library>);

impl Library {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        // SAFETY: this is one of ROCm's runtimes, and the process exists to run it.
        let library = unsafe { unix::Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) };
        Ok(Self(ManuallyDrop::new(library.map_err(|it| anyhow!("{}", rocprof_text::cause(it)))?)))
    }

    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> anyhow::Result<F> {
        // SAFETY: the caller names the type, and the library stays loaded.
        let found = unsafe { self.0.get::<F>(name) };
        found.map(|it| *it).map_err(|_| anyhow!("the runtime has no {name}"))
    }
}

/// Calls a function. Each argument is written with its C type, and the result's type comes first.
macro_rules! call {
    ($library:expr, $result:ty, $name:literal $(, $argument:expr => $type:ty)*) => {
        $library.function::<unsafe extern "C" fn($($type),*) -> $result>($name)?($($argument),*)
    };
}

/// Calls a function whose result is a status, and returns an error unless that is zero.
macro_rules! check {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {{
        let status = super::library::call!($library, u32, $name $(, $argument => $type)*);
        anyhow::ensure!(status == 0, "{} failed with status {status:#x}", $name);
    }};
}

pub(super) use {call, check};
