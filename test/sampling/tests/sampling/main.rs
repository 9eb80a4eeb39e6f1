//! Sampling, as a user meets it: real programs, with the installed library preloaded.
#![cfg(target_arch = "x86_64")]

mod guest;
mod names;
mod outputs;
mod python;
mod stacks;
mod stress;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rocprof_regions_tests::{Outcome, Program, prefix};
use rocprof_sampling_tests::Tree;

/// Compiles a file of `programs/`: optimised and without frame pointers, unless `flags` differ.
/// No two tests may make one output.
fn compile(source: &str, output: &str, flags: &[&str]) -> PathBuf {
    let source = format!("{}/programs/{source}.cpp", env!("CARGO_MANIFEST_DIR"));
    let flags = [&["-O2", "-g", "-fomit-frame-pointer", "-ldl"], flags].concat();
    rocprof_regions_tests::compile(&source, &format!("sampled/{output}"), &flags)
}

/// Compiles a library, in a folder of its own, whose work is done by a function called `name`.
fn plugin(name: &str, flags: &[&str]) -> PathBuf {
    let define = format!("-DNAME={name}");
    let flags = [&["-shared", "-fPIC", "-Wl,--build-id", &define], flags].concat();
    compile("plugin", &format!("{name}/lib{name}.so"), &flags)
}

fn library(name: &str) -> PathBuf {
    prefix().join("lib").join(name)
}

/// A program that is sampled 100 times a second from its start, without a trace.
fn sampled(program: &Path, scenario: &str) -> Program {
    Program::new(program)
        .arguments([scenario])
        .variable("LD_PRELOAD", library("libomnitrace-user.so"))
        .set("USE_SAMPLING=on SAMPLING_FREQ=100 SAMPLING_DELAY=0 TRACE=off")
}

fn stacks(scenario: &str) -> Program {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("stacks", "stacks", &[]));
    sampled(&PROGRAM, scenario)
}

trait Sampled {
    /// The one profile of this name.
    fn tree(&self, name: &str) -> Tree;

    fn cpu(&self) -> Tree {
        self.tree("sampling_cpu_clock")
    }

    fn assert_says(&self, text: &str);
}

impl Sampled for Outcome {
    fn tree(&self, name: &str) -> Tree {
        Tree::read(&self.file(name, ".json"), name)
    }

    #[track_caller]
    fn assert_says(&self, text: &str) {
        assert!(self.stderr.contains(text), "no '{text}' in {}", self.stderr);
    }
}
