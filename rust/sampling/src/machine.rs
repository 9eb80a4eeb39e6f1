//! What depends on the processor: its registers, and switching stacks.
#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::thread;

pub const IS_SUPPORTED: bool = cfg!(all(target_arch = "x86_64", target_pointer_width = "64"));

// Registers have DWARF's numbers.
pub const FRAME_POINTER: usize = 6;
pub const STACK_POINTER: usize = 7;
pub const PROGRAM_COUNTER: usize = 16;
pub const REGISTER_COUNT: usize = 17;

/// The registers of one frame, as far as they are known.
pub type Registers = [Option<u64>; REGISTER_COUNT];

/// The registers of the code that a signal interrupted.
#[cfg(target_arch = "x86_64")]
pub fn interrupted_registers(context: &libc::ucontext_t) -> Registers {
    use libc::*;
    const ORDER: [c_int; REGISTER_COUNT] = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    ];
    ORDER.map(|index| Some(context.uc_mcontext.gregs[index as usize] as u64))
}

#[cfg(not(target_arch = "x86_64"))]
pub fn interrupted_registers(_: &libc::ucontext_t) -> Registers {
    Registers::default()
}

/// Runs `work` with `stack` as its stack, which must be large enough, and catches a panic.
pub fn on_stack<T>(stack: &mut [u8], work: impl FnOnce() -> T) -> thread::Result<T> {
    let (mut work, mut result) = (Some(work), None);
    switch(stack, &mut || {
        result = work.take().map(|work| panic::catch_unwind(AssertUnwindSafe(work)));
    });
    result.expect("the work has run")
}

#[cfg(target_arch = "x86_64")]
fn switch(stack: &mut [u8], mut work: &mut dyn FnMut()) {
    extern "C" fn enter(work: &mut &mut dyn FnMut()) {
        work();
    }
    /// The directives let debuggers and backtraces find their way back to the first stack.
    #[unsafe(naked)]
    unsafe extern "C" fn call_at(work: &mut &mut dyn FnMut(), top: *mut u8) {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "mov rsp, rsi",
            "and rsp, -16",
            "call {enter}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            enter = sym enter,
        )
    }
    // SAFETY: the stack is borrowed for the whole call, and nothing unwinds out of `enter`.
    unsafe { call_at(&mut work, stack.as_mut_ptr_range().end) }
}

#[cfg(not(target_arch = "x86_64"))]
fn switch(_: &mut [u8], work: &mut dyn FnMut()) {
    work();
}
