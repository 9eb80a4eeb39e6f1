//! Stand-in decoders and real code objects for `rocprof-rs att`. See `decoder/README.md`.

mod code_object;
pub mod replay;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use code_object::{CodeObject, Disassembled, assemble};

/// A stand-in decoder: `OLDER`, `CURRENT` or `EXTENDED`. `FRAGILE` is a stand-in for LLVM.
pub fn stand_in(interface: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| crate::build("stand-in-decoder", None));
    folder.join(format!("decoder/lib/lib{interface}.so"))
}

/// Debian's comgr and LLVM.
pub fn disassemblers() -> [PathBuf; 2] {
    let folder = PathBuf::from(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    ["libamd_comgr.so.2", "libLLVM-15.so.1"].map(|name| folder.join(name))
}
