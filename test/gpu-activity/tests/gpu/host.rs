//! The stand-in ROCm and the real one, on which the tests run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rocprof_regions_tests::{Program, Slice, Trace, prefix};
use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_support::repository;

pub const SCRIPT: &str = env!("CARGO_BIN_EXE_gpu-script");
pub const LAUNCH: &str = "hipModuleLaunchKernel";
pub const MILLISECOND: u64 = 1_000_000;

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
            #[ignore = "needs ROCm: run scripts/test-rocm"]
            fn $test() {
                if rocprof_rocm_tests::stack().emulated {
                    super::$test(crate::host::Host::Rocm);
                } else {
                    rocprof_test_support::skip("it sets the kernels' length, on the virtual GPU");
                }
            })+
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    StandIn,
    /// AMD's HIP, ROCr and roctracer on the virtual GPU.
    Rocm,
}

impl Host {
    pub fn prefix(self) -> &'static Path {
        match self {
            Self::StandIn => rocprof_test_hosts::hip_rocm(),
            Self::Rocm => stack().prefix(Tool::Amd),
        }
    }

    pub fn library(self, name: &str) -> PathBuf {
        self.prefix().join("lib").join(name)
    }

    /// What `launch` runs.
    pub fn kernel(self) -> &'static str {
        if self == Self::StandIn { "empty(float*)" } else { "empty" }
    }

    /// A program with the region library preloaded, and any others.
    pub fn program(self, program: &str, others: &[PathBuf]) -> Program {
        let mut preload = OsString::from(prefix().join("lib/libomnitrace-user.so"));
        others.iter().for_each(|other| preload.extend([":".as_ref(), other.as_os_str()]));
        let program = match self {
            Self::StandIn => {
                Program::new(program).variable("CODE_OBJECT", "").variable("LD_PRELOAD", preload)
            }
            // The shell that `run` starts must not load ROCm.
            Self::Rocm => Program::new(repository().join("test/virtual-gpu/run"))
                .arguments(["sh", "-c", r#"LD_PRELOAD=$LD_PRELOAD:$MORE exec "$@""#, "sh", program])
                .variable("MORE", preload)
                .variable("PATH", std::env::var_os("PATH").unwrap_or_default())
                .variable("VGPU_BUILD", &stack().programs)
                .variable("VGPU_GPUS", "2")
                .variable("ROCTRACER_BUFFER_SIZE", "65536")
                .variable("CODE_OBJECT", stack().programs.join("gfx90a.hsaco")),
        };
        let constructor = Self::StandIn.library("libconstructor.so.1");
        program.variable("ROCM_PATH", self.prefix()).variable("CONSTRUCTOR_LIBRARY", constructor)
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

pub fn of_category<'a>(trace: &'a Trace, category: &str) -> Vec<&'a Slice> {
    trace.0.iter().filter(|slice| slice.category == category).collect()
}

pub fn end(slice: &Slice) -> u64 {
    slice.end_ns.unwrap()
}
