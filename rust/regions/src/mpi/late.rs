//! Notices code that is loaded late, as mpi4py is.
//!
//! `dlopen` cannot be wrapped, because it searches the paths of whichever object calls it. But a
//! program reaches what it has loaded through `dlsym`, so that is where new objects are looked for.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;

use rocprof_guest::guard::{is_inside, without_unwinding};

use super::wrappers::Function;

static ORIGINAL: AtomicUsize = AtomicUsize::new(0);

pub static DLSYM: Function = Function {
    name: c"dlsym",
    original: &ORIGINAL,
    wrapper: || wrapper as *const () as usize,
    #[cfg(test)]
    words: 2,
};

extern "C" fn before_dlsym(handle: *mut c_void) {
    // A replacement of `malloc` looks up the next one while it cannot allocate yet.
    if ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle) && !is_inside() {
        without_unwinding(super::redirect_new_objects);
    }
}

/// It ends in a jump, because `dlsym` too acts on the address that it is to return to.
#[unsafe(naked)]
unsafe extern "C" fn wrapper() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {before}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "mov rax, [rip + {original}@GOTPCREL]",
        "jmp [rax]",
        ".cfi_endproc",
        before = sym before_dlsym,
        original = sym ORIGINAL,
    )
}
