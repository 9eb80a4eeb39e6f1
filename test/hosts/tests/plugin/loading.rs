//! The results of the four entry points, and how the library is built.

use std::process::Command;

use rocprof_test_hosts::roctracer::{Tracer, built};
use rocprof_test_support::{files_ending, repository, run};

use crate::stored_counts;

#[test]
fn another_major_or_an_older_minor_version_is_refused() {
    let script = "expect -1 initialize_as 3 1 initialize_as 5 1 initialize_as 4 0 \
                  expect 0 initialize_as 4 2";
    let traced = Tracer::new().then(script).ends_with(0);
    assert_eq!(traced.warnings().len(), 3);
    assert!(traced.warnings()[2].ends_with("built for roctracer 4.1, and cannot serve 4.0"));
}

#[test]
fn it_accepts_records_only_between_initialize_and_finalize() {
    let refused = "expect -1 roctx 0 0 refused kernel refused expect 0";
    let script = format!(
        "finalize {refused} initialize expect -1 initialize expect 0 roctx 0 0 kept \
         finalize finalize {refused}"
    );
    let traced = Tracer::new().then(&script).quietly();
    assert_eq!(traced.file("roctx_trace.txt"), "1000 41234:41240 0:0:\"kept\"\n");
}

#[test]
fn a_second_hsa_init_adds_to_the_files() {
    let round = "initialize mix roctx 2 kernel k finalize unload";
    let traced = Tracer::new().then(round).load().then(round).quietly();
    assert_eq!(traced.file("roctx_trace.txt").lines().count(), 4);
    assert_eq!(traced.file("hcc_ops_trace.txt").lines().count(), 2);
    assert_eq!(traced.file("hsa_handles.txt").lines().count(), 4);
    assert_eq!(stored_counts(&traced), (true, [6, 0, 0]));
}

#[test]
fn a_second_hsa_init_may_name_another_folder() {
    let tracer = Tracer::new();
    std::fs::create_dir(tracer.path().join("second")).unwrap();
    let script = "initialize kernel a finalize setenv ROCP_OUTPUT_DIR second initialize kernel b";
    let traced = tracer.then(script).quietly();
    assert_eq!(traced.file("hcc_ops_trace.txt"), "1000:1500 2:3 a:1:PID\n");
    assert!(traced.files_in("second").values().any(|text| text.starts_with("1000:1500 2:3 b:1:")));
}

#[test]
fn a_runtime_that_fails_costs_only_the_heading() {
    let traced = Tracer::new().env("STAND_IN_NO_AGENTS", "1").then("initialize kernel k");
    let traced = traced.ends_with(0);
    assert_eq!(traced.file("hcc_ops_trace.txt").lines().count(), 1);
    assert!(traced.warnings()[0].ends_with("hsa_iterate_agents returned 4096"));
}

#[test]
fn it_exports_four_functions_and_needs_no_rocm_library() {
    let library = built().join("libfile_plugin.so");
    let symbols = run(Command::new("nm").args(["--dynamic", "--defined-only", "-j"]).arg(&library));
    let expected = ["finalize", "initialize", "write_activity_records", "write_callback_record"];
    assert_eq!(symbols.stdout, expected.map(|name| format!("roctracer_plugin_{name}\n")).concat());
    let needs = run(Command::new("readelf").arg("--dynamic").arg(library)).stdout;
    assert!(needs.contains("NODELETE"), "{needs}");
    assert!(!["libhsa", "libroctracer", "libamd"].iter().any(|name| needs.contains(name)));
}

#[test]
fn without_roctracers_headers_cmake_says_that_it_is_left_out() {
    let build = tempfile::tempdir().unwrap();
    let mut cmake = Command::new("cmake");
    cmake.arg("-S").arg(repository()).arg("-B").arg(build.path());
    let configured = run(cmake.args(["-DROCM_PATH=/nowhere", "-DROCPROF_TEST_TARGETS=ON"]));
    assert!(configured.stdout.contains("Leaving out libfile_plugin.so"), "{configured:?}");
    let rules = files_ending(build.path(), "cmake_install.cmake");
    let rules: String = rules.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(rules.contains("librocprof-tool.so") && !rules.contains("libfile_plugin"), "{rules}");
}
