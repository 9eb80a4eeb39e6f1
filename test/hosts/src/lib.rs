//! Stand-ins for the parts of ROCm, which are built on first use. `README.md` describes them.

pub mod decoder;
pub mod rocprofiler;
pub mod roctracer;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rocprof_test_support::build_target;

/// Brings a target of `CMakeLists.txt` up to date, and returns the folder that the hosts are built in.
fn build(target: &str, rocm: Option<&Path>) -> PathBuf {
    build_target(target, rocm).join("test/hosts")
}

/// A `ROCM_PATH` with the stand-ins for HIP, ROCr, roctracer, roctx and comgr.
pub fn hip_rocm() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| build("stand-in-hip", None).join("hip"))
}

/// A `ROCM_PATH` with the stand-ins for rocprofiler-sdk and the runtimes that it traces.
pub fn sdk_rocm() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| build("stand-in-sdk", None).join("sdk"))
}

/// The folder with the `libamdhip64.so.6` that the stand-in for `hipcc` links programs to.
pub fn hipcc_libraries() -> PathBuf {
    build("stand-in-hipcc", None).join("hipcc/lib")
}

/// A valgrind that ends with status 99 after a memory error or a definite leak.
pub fn valgrind() -> Command {
    let mut command = Command::new("valgrind");
    command.args(["--error-exitcode=99", "--quiet", "--vgdb=no"]);
    command.args(["--fair-sched=yes", "--read-inline-info=no", "--leak-check=full"]);
    command.args(["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]);
    // The runs are short, so most of their time goes to translating code, which these make quicker.
    // The cheaper test of definedness misses no error, but may report a false one in optimised code.
    command.args(["--vex-iropt-unroll-thresh=0", "--expensive-definedness-checks=no"]);
    command.arg(concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/valgrind.supp"));
    command
}
