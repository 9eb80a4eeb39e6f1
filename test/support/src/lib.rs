//! What the tests have in common.

mod fixtures;
mod measure;
mod process;
mod results;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use proptest::test_runner::{Config as ProptestConfig, RngSeed};

pub use fixtures::{assert_keeps_fields, fixture};
pub use measure::{Cost, measure, number_after, spread, with_spread};
pub use process::{Finished, run};
pub use results::{Record, files_ending, parse_records, read_records, read_run_infos};

/// The repository's top folder.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("test/support is two deep")
}

/// Configures a CMake project and builds one target. A lock makes test programs take turns.
pub fn cmake_build(source: &Path, build: &Path, target: &str, options: &[String]) {
    std::fs::create_dir_all(build).unwrap();
    let lock = File::create(build.join("tests.lock")).unwrap();
    lock.lock().unwrap();
    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(source).arg("-B").arg(build).args(options);
    let mut make = Command::new("cmake");
    make.arg("--build").arg(build).args(["--parallel", "2", "--target", target]);
    [configure, make].into_iter().for_each(run_build);
}

fn run_build(mut command: Command) {
    // Cargo's variables for this test would make its build scripts see a changed environment.
    for (name, _) in std::env::vars_os() {
        let is_cargos =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        if name.to_str().is_some_and(is_cargos) {
            command.env_remove(name);
        }
    }
    let output = command.output().expect("the build tool runs; scripts/setup installs it");
    let text = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&text));
}

/// An unoptimised `rocprof-rs`, for the tests of other packages. With these options, cargo reuses
/// what `cargo test --workspace` has built.
pub fn debug_command() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--workspace", "--examples", "--bin", "rocprof-rs"]);
    cargo.current_dir(repository());
    run_build(cargo);
    let target = repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    target.join("debug/rocprof-rs")
}

/// Brings a target of the top `CMakeLists.txt` up to date, and returns its build folder. With a ROCm
/// prefix, that folder then builds against its headers.
pub fn build_target(target: &str, rocm: Option<&Path>) -> PathBuf {
    let build = repository().join("build");
    let options = Vec::from_iter(rocm.map(|prefix| format!("-DROCM_PATH={}", prefix.display())));
    cmake_build(repository(), &build, target, &options);
    build
}

/// `librocprof-tool.so` as users build it, unless `ROCPROF_TEST_LIBRARY` names another copy.
pub fn tool_library() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| match std::env::var_os("ROCPROF_TEST_LIBRARY") {
        Some(path) => path.into(),
        None => build_target("rocprof-tool", None).join("librocprof-tool.so"),
    })
}

/// `librocprof-preload.so` as users build it.
pub fn preload_library() -> PathBuf {
    build_target("rocprof-preload", None).join("librocprof-preload.so")
}

/// `libfile_plugin.so` as users build it for the ROCm in `prefix`, if that has roctracer's headers.
pub fn plugin_library(prefix: &Path) -> Option<PathBuf> {
    let has_headers = prefix.join("include/roctracer/roctracer_plugin.h").exists();
    has_headers.then(|| build_target("file_plugin", Some(prefix)).join("libfile_plugin.so"))
}

/// Makes a property test run the same `cases` every time.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// Whether the tests are to run their programs under valgrind.
pub fn under_valgrind() -> bool {
    std::env::var_os("ROCPROF_TEST_VALGRIND").is_some_and(|value| value == "1")
}

/// Reports that the calling test, or a part of it, did not run. `scripts/test-totals.awk` then counts
/// the test as skipped. The line bypasses the test runner's capture of output, so it always shows.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().expect("a test's own thread has its name").to_owned();
    std::io::stderr().write_all(format!("\nSKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}

/// A folder of the collected third-party data, which the repository does not hold.
/// Without it, the calling test is reported as skipped.
pub fn outside_data(folder: &str) -> Option<PathBuf> {
    let path = std::env::var_os("ROCPROF_TEST_DATA").map(|root| Path::new(&root).join(folder));
    let path = path.filter(|path| path.is_dir());
    if path.is_none() {
        skip("needs third-party data, which the folder ROCPROF_TEST_DATA does not have");
    }
    path
}
