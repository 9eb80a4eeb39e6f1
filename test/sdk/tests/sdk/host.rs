//! The stand-in for ROCm 7 and the real one, on which the tests run.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use rocprof_rocm_tests::build_programs;
use rocprof_test_support::{
    build_target, debug_command, plugin_library, preload_library, repository, skip, tool_library,
};

/// Makes a test on each host of every function, which takes a [`Host`].
macro_rules! on_both_hosts {
    ($($test:ident),+ $(,)?) => {
        mod stand_in {
            $(#[test]
            fn $test() {
                super::$test(crate::host::Host::StandIn);
            })+
        }
        mod rocm {
            $(#[test]
            #[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
            fn $test() {
                super::$test(crate::host::Host::Rocm);
            })+
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    StandIn,
    /// AMD's HIP, ROCr and rocprofiler-sdk in `ROCM_PATH`, on the virtual GPU.
    Rocm,
    /// The older ROCm in `ROCPROF_TEST_V1`, on the virtual GPU.
    RocmWithV1,
}

impl Host {
    /// `None`, and the test is reported as skipped, without a ROCm that has rocprofiler v1.
    pub fn with_v1() -> Option<Self> {
        if env::var_os("ROCPROF_TEST_V1").is_none() {
            skip("needs a second ROCm, with rocprofiler v1, in ROCPROF_TEST_V1");
            return None;
        }
        static PLUGIN: OnceLock<()> = OnceLock::new();
        PLUGIN.get_or_init(|| {
            let library = plugin_library(&Self::RocmWithV1.prefix()).expect("roctracer's headers");
            link(&library, &installed().join("lib/roctracer"));
        });
        Some(Self::RocmWithV1)
    }

    pub fn prefix(self) -> PathBuf {
        let named = |variable| Path::new(&env::var_os(variable).expect(variable)).canonicalize();
        match self {
            Self::StandIn => rocprof_test_hosts::sdk_rocm().into(),
            Self::Rocm => named("ROCM_PATH").unwrap(),
            Self::RocmWithV1 => named("ROCPROF_TEST_V1").unwrap(),
        }
    }

    /// A shell in `folder`. In it, `gpu COMMAND` runs a command on the GPU that `VGPU_*` describe,
    /// `run` is `rocprof-rs run` there with the raw files in `raw`, and `app` is `sdk-script`.
    pub fn shell(self, folder: &Path, script: &str) -> Command {
        let mut bash = Command::new("env");
        // The virtual GPU's rocminfo serves the stand-in too.
        let folders = [installed().join("bin"), repository().join("test/virtual-gpu/bin")];
        let inherited = env::var_os("PATH").unwrap();
        let path =
            env::join_paths(folders.into_iter().chain(env::split_paths(&inherited))).unwrap();
        bash.env_clear().env("PATH", path).env("ROCM_PATH", self.prefix());
        bash.current_dir(folder).env("HOME", folder).env("TMPDIR", folder);
        static PROGRAMS: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
        let programs = PROGRAMS[self as usize].get_or_init(|| self.build_programs());
        bash.env("VGPU_BUILD", programs).env("ROCTRACER_BUFFER_SIZE", "65536");
        if self != Self::StandIn {
            bash.env("VGPU_RUN", repository().join("test/virtual-gpu/run"));
        }
        let functions = r#"ulimit -c 0
            gpu() { CODE_OBJECT=$VGPU_BUILD/${VGPU_TARGET:-gfx90a}.hsaco ${VGPU_RUN:+"$VGPU_RUN"} "$@"; }
            run() { gpu rocprof-rs run -d raw "$@"; }"#;
        // The test runner may itself have been started in the background, where Ctrl-C is ignored.
        bash.args(["--default-signal", "bash", "-c", &format!("{functions}\n{script}")]);
        bash
    }

    /// The folder with the code objects, and for the virtual GPU its driver.
    fn build_programs(self) -> PathBuf {
        if self == Self::StandIn {
            fs::write(installed().join("gfx90a.hsaco"), "any file will do").unwrap();
            return installed().into();
        }
        let programs = build_programs(&self.prefix(), None);
        write_gfx942_code(&programs);
        programs
    }
}

/// The compiler may be too old for gfx942. The virtual GPU runs no code, so it is enough to rename
/// the target in gfx90a's code object.
fn write_gfx942_code(programs: &Path) {
    const MACHINE_OFFSET: usize = 48;
    const GFX942: u8 = 0x4c;
    let mut code = fs::read(programs.join("gfx90a.hsaco")).unwrap();
    code[MACHINE_OFFSET] = GFX942;
    while let Some(at) = code.windows(6).position(|name| name == b"gfx90a") {
        code[at..at + 6].copy_from_slice(b"gfx942");
    }
    fs::write(programs.join("gfx942.hsaco"), code).unwrap();
}

fn link(file: &Path, folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    symlink(file, folder.join(file.file_name().unwrap())).unwrap();
}

/// An install prefix with the layout of `cmake --install`. Its name has a space, to test quoting.
pub fn installed() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sdk prefix");
        let _ = fs::remove_dir_all(&prefix);
        fs::create_dir_all(prefix.join("bin")).unwrap();
        fs::hard_link(debug_command(), prefix.join("bin/rocprof-rs")).unwrap();
        symlink(env!("CARGO_BIN_EXE_sdk-script"), prefix.join("bin/app")).unwrap();
        let client = build_target("sdk-tool", None).join("libsdk-tool.so");
        link(&client, &prefix.join("lib/rocprof-rs"));
        link(&preload_library(), &prefix.join("lib/rocprof-rs"));
        link(tool_library(), &prefix.join("lib/rocprofiler"));
        prefix
    })
}
