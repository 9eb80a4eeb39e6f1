//! The stand-ins for ROCm and the real one, on which the tests run.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rocprof_regions_tests::{Outcome, Program, Slice, Trace, prefix};
use rocprof_rocm_tests::build_programs;
use rocprof_test_support::{repository, skip};

pub const SCRIPT: &str = env!("CARGO_BIN_EXE_gpu-script");
pub const LAUNCH: &str = "hipModuleLaunchKernel";
pub const MILLISECOND: u64 = 1_000_000;

/// Makes tests of every function, which takes a [`Host`]: in the module `$group`, one on each of
/// these stand-ins, and one on the real ROCm if that has the same source as one of them.
macro_rules! on_hosts {
    ($group:ident, [$($module:ident: $host:ident),+], $tests:tt) => {
        mod $group {
            $(mod $module { on_hosts!(@stand_in $host, $tests); })+
            mod rocm { on_hosts!(@rocm [$(crate::host::Host::$host),+], $tests); }
        }
    };
    (@stand_in $host:ident, [$($test:ident),+]) => {
        $(#[test]
        fn $test() {
            super::super::$test(crate::host::Host::$host);
        })+
    };
    (@rocm $stand_ins:expr, [$($test:ident),+]) => {
        $(#[test]
        #[ignore = "needs ROCm: run scripts/test-rocm"]
        fn $test() {
            crate::host::Host::rocm_like(&$stand_ins).map(super::super::$test);
        })+
    };
}

macro_rules! with_either_source {
    ($($test:ident),+ $(,)?) => {
        on_hosts!(either, [stand_in: StandIn, sdk_stand_in: SdkStandIn], [$($test),+]);
    };
}

macro_rules! with_roctracer {
    ($($test:ident),+ $(,)?) => { on_hosts!(roctracer, [stand_in: StandIn], [$($test),+]); };
}

macro_rules! with_sdk {
    ($($test:ident),+ $(,)?) => { on_hosts!(only_sdk, [stand_in: SdkStandIn], [$($test),+]); };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// It has roctracer.
    StandIn,
    /// It has rocprofiler-sdk, and no roctracer.
    SdkStandIn,
    /// AMD's libraries in `ROCM_PATH`, on the virtual GPU.
    Rocm,
}

impl Host {
    /// The real ROCm, if it has the source of one of these stand-ins. If not, the test is skipped.
    pub fn rocm_like(stand_ins: &[Self]) -> Option<Self> {
        let has_roctracer = Self::Rocm.has_roctracer();
        if env::var_os("ROCPROF_TEST_GPU").is_some_and(|target| !target.is_empty()) {
            skip("it sets the kernels' length, on the virtual GPU");
        } else if stand_ins.contains(if has_roctracer { &Self::StandIn } else { &Self::SdkStandIn })
        {
            return Some(Self::Rocm);
        } else {
            skip(if has_roctracer { "needs a ROCm without roctracer" } else { "needs roctracer" });
        }
        None
    }

    pub fn prefix(self) -> &'static Path {
        static ROCM: OnceLock<PathBuf> = OnceLock::new();
        let named = || Path::new(&env::var_os("ROCM_PATH").expect("ROCM_PATH")).canonicalize();
        match self {
            Self::StandIn => rocprof_test_hosts::hip_rocm(),
            Self::SdkStandIn => rocprof_test_hosts::sdk_rocm(),
            Self::Rocm => ROCM.get_or_init(|| named().unwrap()),
        }
    }

    pub fn has_roctracer(self) -> bool {
        self.library("libroctracer64.so.4").exists()
    }

    /// The library that reports GPU activity, as our messages call it.
    pub fn source(self) -> &'static str {
        if self.has_roctracer() { "roctracer" } else { "rocprofiler-sdk" }
    }

    pub fn hip(self) -> PathBuf {
        self.first_of(["libamdhip64.so.6", "libamdhip64.so.7"])
    }

    pub fn roctx(self) -> PathBuf {
        self.first_of(["libroctx64.so.4", "librocprofiler-sdk-roctx.so.1"])
    }

    pub fn first_of(self, names: [&str; 2]) -> PathBuf {
        names.map(|name| self.library(name)).into_iter().find(|path| path.exists()).unwrap()
    }

    pub fn library(self, name: &str) -> PathBuf {
        self.prefix().join("lib").join(name)
    }

    /// What `launch` runs.
    pub fn kernel(self) -> &'static str {
        if self == Self::Rocm { "empty" } else { "empty(float*)" }
    }

    /// A program with the region library preloaded, and any others.
    pub fn program(self, program: &str, others: &[PathBuf]) -> Program {
        self.preloading(program, &[&[region_library()], others].concat())
    }

    /// A program with only these libraries preloaded.
    pub fn preloading(self, program: &str, libraries: &[PathBuf]) -> Program {
        static PROGRAMS: OnceLock<PathBuf> = OnceLock::new();
        let programs = || PROGRAMS.get_or_init(|| build_programs(self.prefix(), None));
        let preload: OsString = env::join_paths(libraries).unwrap();
        let program = match self {
            Self::StandIn | Self::SdkStandIn => Program::new(program)
                .variable("CODE_OBJECT", "")
                .variable("KERNEL", "_Z5emptyPf")
                .variable("LD_PRELOAD", preload),
            // The shell that `run` starts must not load ROCm.
            Self::Rocm => Program::new(repository().join("test/virtual-gpu/run"))
                .arguments(["sh", "-c", r#"LD_PRELOAD=$LD_PRELOAD:$MORE exec "$@""#, "sh", program])
                .variable("MORE", preload)
                .variable("PATH", env::var_os("PATH").unwrap_or_default())
                .variable("VGPU_BUILD", programs())
                .variable("ROCTRACER_BUFFER_SIZE", "65536")
                .variable("CODE_OBJECT", programs().join("gfx90a.hsaco")),
        };
        let constructor = Self::StandIn.library("libconstructor.so.1");
        program
            .variable("VGPU_GPUS", "2")
            .variable("ROCM_PATH", self.prefix())
            .variable("CONSTRUCTOR_LIBRARY", constructor)
    }

    /// `gpu-script` with these steps, and kernels of this length.
    pub fn script(self, kernel_ms: u64, steps: &str) -> Program {
        self.script_with(&[], kernel_ms, steps)
    }

    pub fn script_with(self, preloaded: &[PathBuf], kernel_ms: u64, steps: &str) -> Program {
        let program = self.program(SCRIPT, preloaded).arguments(steps.split_whitespace());
        program.variable("VGPU_KERNEL_NS", (kernel_ms * MILLISECOND).to_string())
    }
}

pub fn region_library() -> PathBuf {
    prefix().join("lib/libomnitrace-user.so")
}

/// The number of HIP's kernels and copies.
pub fn kernels(run: &Outcome) -> usize {
    of_category(&run.trace(), "device_hip").len()
}

#[track_caller]
pub fn assert_warns(run: &Outcome, part: &str) {
    assert!(matches!(run.messages()[..], [only] if only.contains(part)), "{}", run.stderr);
}

pub fn of_category<'a>(trace: &'a Trace, category: &str) -> Vec<&'a Slice> {
    trace.0.iter().filter(|slice| slice.category == category).collect()
}

pub fn end(slice: &Slice) -> u64 {
    slice.end_ns.unwrap()
}
