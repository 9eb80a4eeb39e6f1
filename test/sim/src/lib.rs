//! Where the stand-in host is built, and how a real profile is replayed on it.

mod descriptor;
pub mod replay;

/// `sim-program`, which follows the script named on its command line.
pub const PROGRAM: &str = concat!(env!("SIM_BUILD"), "/sim-program");

/// The stand-in host, which the program loads at each `init`.
pub const HOST: &str = concat!(env!("SIM_BUILD"), "/rocm/lib/librocprofiler64.so.1");

/// A `ROCM_PATH` with that host, and a runtime that lets `rocprof-rs` look at the machine.
pub const ROCM: &str = concat!(env!("SIM_BUILD"), "/rocm");

/// `bytes` as one word of a script.
pub fn quote(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("\"{}\"", bytes.iter().map(spell).collect::<String>())
}
