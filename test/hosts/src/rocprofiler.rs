//! The stand-in for rocprofiler, which loads the tool library. See `rocprofiler/README.md`.

mod descriptor;
pub mod replay;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

fn built() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| crate::build("stand-in-rocprofiler", None))
}

/// `sim-program`, which follows the script named on its command line.
pub fn program() -> PathBuf {
    built().join("sim-program")
}

/// The stand-in `librocprofiler64.so.1`, which the program loads at each `init`.
pub fn host() -> PathBuf {
    rocm().join("lib/librocprofiler64.so.1")
}

/// A `ROCM_PATH` with that library, and a runtime from which `rocprof-rs` can list the GPUs.
pub fn rocm() -> PathBuf {
    built().join("rocprofiler")
}

/// Quotes `bytes` as one word of a script.
pub fn quote(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("\"{}\"", bytes.iter().map(spell).collect::<String>())
}
