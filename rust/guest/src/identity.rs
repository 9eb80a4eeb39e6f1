//! Which process of which job this is.

use std::ffi::OsString;
use std::{env, fs};

pub use rocprof_launch::variables::rank;

/// An environment variable, unless it is unset or empty.
pub fn inherited(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The machine's name; empty if it cannot be read.
pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

/// The program and its arguments. They come from the kernel, since a library that is loaded late
/// may be handed none.
pub fn command_line() -> Vec<String> {
    let text = fs::read("/proc/self/cmdline").unwrap_or_default();
    String::from_utf8_lossy(&text).split_terminator('\0').map(String::from).collect()
}
