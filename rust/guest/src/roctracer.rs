//! The names under which ROCm installs roctracer's library.

/// The name from ROCm 5.3 on.
pub const SONAME: &str = "libroctracer64.so.4";
/// The name in ROCm 5.2.
pub const OLD_SONAME: &str = "libroctracer64.so.1";
/// Every supported name, newest first.
pub const SONAMES: [&str; 2] = [SONAME, OLD_SONAME];
