//! The region library must still write every file and field that an earlier release wrote.
//! `test/fixtures/README.md` describes the files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rocprof_regions_tests::{Outcome, Program, Trace, compile};
use rocprof_test_support::{assert_keeps_fields, files_ending, fixture, repository};

use crate::host::Host;

/// Runs the program that the fixtures were recorded from, with the same settings.
fn repeat_recorded_run() -> Outcome {
    let mpi = compile("mpi_calls.c", "libreleases-mpi.so", &["-DSTAND_IN", "-shared", "-fPIC"]);
    let [hip, roctx] = ["libamdhip64.so.6", "libroctx64.so.4"].map(|l| Host::StandIn.library(l));
    let [mpi, hip, roctx] = [&mpi, &hip, &roctx].map(|path| path.to_str().unwrap());
    let options = ["-g", "-lomnitrace-user", mpi, hip, roctx];
    Program::new(compile("../../fixtures/regions.c", "solver", &options))
        .set("OUTPUT_PATH")
        .variable("OMNITRACE_CONFIG_FILE", repository().join("test/fixtures/regions.cfg"))
        .variable("ROCM_PATH", Host::StandIn.prefix())
        .variable("LD_LIBRARY_PATH", Host::StandIn.library(""))
        .variable("VGPU_KERNEL_NS", "2000000")
        .run()
}

/// The column headings of a profile's table, or of the critical path's.
fn headings(table: &str) -> Vec<&str> {
    let heading =
        table.lines().find(|line| line.contains("LABEL") || line.contains("Share")).unwrap();
    heading.split(['|', ' ']).filter(|word| !word.is_empty()).collect()
}

/// Each kind of slice with the names of its annotations. Only the sampled functions may differ.
fn kinds_of_slices(trace: &Path) -> BTreeSet<String> {
    let mut kinds = BTreeSet::new();
    for slice in Trace::read_whole(trace).0 {
        let name = if slice.category.contains("sampl") { "" } else { &slice.name };
        let keys = slice.annotations.iter().map(|pair| pair.split('=').next().unwrap());
        kinds.extend(keys.chain([""]).map(|key| format!("{}/{name} {key}", slice.category)));
    }
    kinds
}

#[test]
fn the_output_folder_keeps_every_file_and_field() {
    let outcome = repeat_recorded_run();
    for old in files_ending(&fixture("stored/regions"), "") {
        let name = old.file_name().unwrap().to_str().unwrap();
        let new = outcome.folder().join("regions").join(name);
        assert!(new.is_file(), "no {name} in {:?}\n{}", outcome.listing(), outcome.stderr);
        let read = |path| fs::read_to_string(path).unwrap();
        if name.ends_with(".json") {
            assert_keeps_fields(&old, &read(&new));
        } else if name.ends_with(".txt") {
            assert_eq!(headings(&read(&new)), headings(&read(&old)), "{name}");
        } else {
            let [old, new] = [&old, &new].map(|trace| kinds_of_slices(trace));
            assert_eq!(Vec::from_iter(old.difference(&new)), [""; 0], "{name} has lost these");
        }
    }
}
