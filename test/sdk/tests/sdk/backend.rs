//! The choice of the back end, what is refused before the run, and the client as a library.

use std::path::Path;
use std::process::Command;

use rocprof_test_support::run;

use crate::host::{Host, installed};

on_both_hosts![
    the_sdk_is_taken_where_there_is_no_v1_and_the_run_says_so,
    v1_is_preferred_where_it_knows_the_gpus,
    what_cannot_work_is_refused_before_the_program_starts,
];

const PROGRAM: &str = "app say:start launch:k00:1:2 sync";

fn the_sdk_is_taken_where_there_is_no_v1_and_the_run_says_so(host: Host) {
    for option in ["", "--backend sdk"] {
        let job = host.clean(&format!("run {option} --stats {PROGRAM}"));
        job.has_waves([1, 2]).says("back end: sdk (rocprofiler-sdk)");
    }
}

/// The prefix gains files with the names of v1's, which a dry run does not load for a trace.
fn v1_is_preferred_where_it_knows_the_gpus(host: Host) {
    for (target, options, backend) in [
        ("gfx90a", "", "v1"),
        ("gfx90a", "--backend sdk", "sdk"),
        ("gfx950", "", "sdk"),
        ("gfx90a,gfx950", "", "sdk"),
        ("gfx950", "--backend v1", "v1"),
    ] {
        let job = host.job(&format!(
            r#"mkdir -p both/lib/rocprofiler; ln -s "$ROCM_PATH"/lib/lib* both/lib
               ln -s "$ROCM_PATH/share" both; touch both/lib/rocprofiler/metrics.xml
               ln -s libhsa-runtime64.so.1 both/lib/librocprofiler64.so.1
               [ -n "$VGPU_RUN" ] || ln -s libhsa-runtime64.so.1 both/lib/libhsa-amd-aqlprofile64.so
               export ROCM_PATH=$PWD/both LD_LIBRARY_PATH=$PWD/both/lib
               VGPU_TARGET={target} run --dry-run --stats {options} {PROGRAM}"#
        ));
        job.ends_with(0).says(&format!("# Back end: {backend} "));
    }
}

fn what_cannot_work_is_refused_before_the_program_starts(host: Host) {
    for (command, cause) in [
        ("run --backend v1 --stats", "librocprofiler64"),
        ("ROCPROFILER_REGISTER_ENABLED=0 run", "did not load rocprofiler-sdk"),
        ("run --parallel-kernels --pmc SQ_WAVES --", "--parallel-kernels needs rocprofiler v1"),
        ("echo '<trace name=SQTT></trace>' > in.xml; run -i in.xml", "thread trace needs"),
    ] {
        let job = host.job(&format!("{command} {PROGRAM}"));
        assert!(job.ends_with(1).says(cause).moments("start").is_empty(), "{}", job.text());
    }
}

fn exported(library: &Path) -> Vec<String> {
    symbols("--defined-only", library)
}

fn symbols(kind: &str, library: &Path) -> Vec<String> {
    let listed = run(Command::new("nm").args(["--dynamic", kind]).arg(library)).stdout;
    listed
        .lines()
        .filter_map(|line| Some(line.split([' ']).next_back()?.split('@').next()?.into()))
        .collect()
}

/// Otherwise the client could come to rely on a function that only the stand-in has.
#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn the_real_sdk_exports_every_function_of_the_stand_in() {
    let [mut imitated, real] = [Host::StandIn, Host::Rocm]
        .map(|host| exported(&host.prefix().join("lib/librocprofiler-sdk.so.1")));
    imitated.retain(|name| name.starts_with("rocprofiler_"));
    assert!(imitated.len() > 20);
    imitated.retain(|name| !real.contains(name));
    assert!(imitated.is_empty(), "{imitated:?}");
}

#[test]
fn the_client_exports_only_its_entry_point_and_links_no_rocm() {
    let client = installed().join("lib/rocprof-rs/libsdk-tool.so");
    assert_eq!(exported(&client), ["rocprofiler_configure"]);
    let imported = symbols("--undefined-only", &client);
    let is_rocms =
        |name: &String| ["roc", "hsa", "hip", "amd"].iter().any(|it| name.starts_with(it));
    assert!(imported.contains(&"dlsym".into()) && !imported.iter().any(is_rocms), "{imported:?}");
}
