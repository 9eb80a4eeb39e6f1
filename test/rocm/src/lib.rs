//! Runs commands under the ROCm in `ROCM_PATH`, with AMD's tool library or ours in place.
//!
//! The GPU is the virtual one, unless `ROCPROF_TEST_GPU` names the target of a real one.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use rocprof_test_support::{cmake_build, plugin_library, repository, run, tool_library};

const TOOL: &str = "lib/rocprofiler/librocprof-tool.so";
const PLUGIN: &str = "lib/roctracer/libfile_plugin.so";

/// Whose tool library and file plugin the `rocprof` script finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// The one that ROCm came with.
    Amd,
    /// Ours.
    Ours,
}

/// A ROCm prefix, a copy of it with our library in place, and the workloads.
pub struct Stack {
    amd: PathBuf,
    ours: PathBuf,
    /// The workloads, the tool that writes nothing and, for the virtual GPU, its driver.
    pub programs: PathBuf,
    /// Whether the GPU is the virtual one.
    pub emulated: bool,
}

/// Builds the stack on first use. The installation in `ROCM_PATH` is only read.
pub fn stack() -> &'static Stack {
    static STACK: OnceLock<Stack> = OnceLock::new();
    STACK.get_or_init(|| {
        let amd = PathBuf::from(env::var_os("ROCM_PATH").expect("ROCM_PATH names a ROCm prefix"));
        let amd = amd.canonicalize().expect("ROCM_PATH exists");
        assert!(amd.join(TOOL).is_file(), "{} has no rocprof v1", amd.display());
        let real_gpu = env::var("ROCPROF_TEST_GPU").ok().filter(|target| !target.is_empty());

        let programs = build_programs(&amd, real_gpu.as_deref());
        let ours = programs.with_file_name("prefix");
        overlay(&amd, &ours);
        Stack { amd, ours, programs, emulated: real_gpu.is_none() }
    })
}

/// Builds `test/virtual-gpu` against a ROCm prefix, and returns the build folder. With the target of
/// a real GPU, the emulated driver is left out.
pub fn build_programs(prefix: &Path, real_gpu: Option<&str>) -> PathBuf {
    let name = prefix.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let build = format!("build/rocm{name}-{}/programs", real_gpu.unwrap_or("virtual"));
    let mut options = vec![format!("-DROCM_PATH={}", prefix.display())];
    if let Some(target) = real_gpu {
        options.extend(["-DVGPU_EMULATE=OFF".into(), format!("-DVGPU_TARGETS={target}")]);
    }
    let programs = repository().join(build);
    cmake_build(&repository().join("test/virtual-gpu"), &programs, "all", &options);
    programs
}

/// The folder with `rocprof-rs`, as CMake installs it.
pub fn installed() -> &'static PathBuf {
    static BIN: OnceLock<PathBuf> = OnceLock::new();
    BIN.get_or_init(|| {
        let [build, prefix] = ["build", "build/installed"].map(|path| repository().join(path));
        cmake_build(repository(), &build, "all", &[]);
        let done =
            run(Command::new("cmake").arg("--install").arg(build).arg("--prefix").arg(&prefix));
        assert_eq!(done.status, 0, "{done:?}");
        prefix.join("bin")
    })
}

/// Mirrors the prefix with links, but for our libraries and the script, which looks for the rest
/// beside its own real path.
fn overlay(prefix: &Path, copy: &Path) {
    if copy.exists() {
        fs::remove_dir_all(copy).unwrap();
    }
    let real_folders = ["", "bin", "lib", "lib/rocprofiler", "lib/roctracer"].map(Path::new);
    let mut files = vec![("bin/rocprof", prefix.join("bin/rocprof"))];
    files.extend(plugin_library(prefix).map(|library| (PLUGIN, library)));
    files.push((TOOL, tool_library().into()));
    for folder in real_folders.into_iter().filter(|folder| prefix.join(folder).is_dir()) {
        fs::create_dir_all(copy.join(folder)).unwrap();
        for entry in fs::read_dir(prefix.join(folder)).unwrap() {
            let entry = folder.join(entry.unwrap().file_name());
            if let Some((_, source)) = files.iter().find(|(name, _)| entry == Path::new(name)) {
                fs::copy(source, copy.join(entry)).unwrap();
            } else if !real_folders.contains(&&*entry) {
                symlink(prefix.join(&entry), copy.join(entry)).unwrap();
            }
        }
    }
}

impl Stack {
    /// The prefix that has this tool library.
    pub fn prefix(&self, tool: Tool) -> &Path {
        if tool == Tool::Amd { &self.amd } else { &self.ours }
    }

    /// A shell command that finds `rocprof` and the workloads, to run in `folder`.
    ///
    /// `$profiled PROGRAM` in it loads the tool library without the script.
    pub fn shell(&self, tool: Tool, folder: &Path, script: &str) -> Command {
        let prefix = self.prefix(tool);
        let mut command;
        if self.emulated {
            command = Command::new(repository().join("test/virtual-gpu/run"));
            command.env("VGPU_BUILD", &self.programs).arg("bash");
        } else {
            command = Command::new("bash");
            let ours = [self.programs.clone(), prefix.join("bin")];
            let inherited = env::var_os("PATH").unwrap_or_default();
            let path = env::join_paths(ours.into_iter().chain(env::split_paths(&inherited)));
            command.env("PATH", path.unwrap()).env("LD_LIBRARY_PATH", prefix.join("lib"));
        }
        let profiled = format!(
            "env HSA_TOOLS_LIB={0}/lib/librocprofiler64.so.1 ROCP_HSA_INTERCEPT=1 \
             ROCP_METRICS={0}/lib/rocprofiler/metrics.xml ROCP_TOOL_LIB={0}/{TOOL}",
            prefix.display()
        );
        command.args(["-c", script]).current_dir(folder).env("profiled", profiled);
        // The buffer size keeps roctracer from touching 4 GB.
        command.env("ROCM_PATH", prefix).env("ROCTRACER_BUFFER_SIZE", "65536");
        // A user's own rpl_rc.xml would change the results.
        command.env("HOME", folder.join("home"));
        command
    }
}
