//! What the tests and the benchmark of `rocprof-rs att` decode. See `README.md`.

mod code_object;
pub mod replay;

use std::path::{Path, PathBuf};

pub use code_object::{CodeObject, Disassembled, assemble};

/// A stand-in decoder: `OLDER`, `CURRENT` or `EXTENDED`. `FRAGILE` is a stand-in for LLVM.
pub fn stand_in(interface: &str) -> PathBuf {
    Path::new(env!("STAND_INS")).join(format!("lib{interface}.so"))
}

/// Debian's comgr and LLVM.
pub fn disassemblers() -> [PathBuf; 2] {
    let folder = PathBuf::from(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    ["libamd_comgr.so.2", "libLLVM-15.so.1"].map(|name| folder.join(name))
}
