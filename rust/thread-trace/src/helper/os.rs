//! What helpers need from the system.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// Makes the helper exit when its parent does, even if a library hangs. Also disables core files.
pub fn exit_with_parent() {
    // SAFETY: a plain system call, which the limit outlives.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    // `PR_SET_PDEATHSIG` would fire as soon as the thread that started the helper ends.
    std::thread::spawn(|| {
        let mut hang_up = libc::pollfd { fd: libc::STDIN_FILENO, events: 0, revents: 0 };
        // SAFETY: plain system calls, on one live `pollfd`.
        unsafe {
            while libc::poll(&mut hang_up, 1, -1) < 1 {}
            libc::_exit(1)
        }
    });
}

/// An anonymous file in memory, which needs no writable folder.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"stderr".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

/// A library that stays loaded until the helper ends.
#[derive(Clone, Copy)]
pub struct LoadedLibrary(&'static Library);

impl LoadedLibrary {
    pub fn open(path: &OsStr) -> Result<Self, String> {
        // SAFETY: the library's constructors can affect only this helper process.
        match unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) } {
            Ok(library) => Ok(Self(Box::leak(Box::new(library)))),
            Err(error) => Err(rocprof_text::cause(error)),
        }
    }

    pub fn has(self, name: &str) -> bool {
        // SAFETY: the function is never called.
        unsafe { self.function::<extern "C" fn()>(name) }.is_ok()
    }

    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Result<F, String> {
        // SAFETY: the caller guarantees the type, and the library is never closed.
        unsafe { self.0.get::<F>(name) }
            .map(|symbol| *symbol)
            .map_err(|_| format!("it lacks {name}"))
    }
}
