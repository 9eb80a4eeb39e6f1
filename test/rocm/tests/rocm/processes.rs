//! Several processes under the unchanged `rocprof` script, with no variable set.

use std::fs;

use rocprof_rocm_tests::Tool;

use crate::hook::hooked;

const WARNING: &str = "ROCm's tblextr.py keeps only one row for each dispatch index";

const PROGRAMS: &str = r#"
    printf '#!/bin/sh\nhip_workload dispatches=7 & hip_workload dispatches=3; wait\n' > both
    chmod +x both; printf 'pmc: SQ_WAVES\npmc: VALUInsts\npmc: GPUBusy\n' > three.txt
"#;

/// Switches a copy of the ROCm. The switch is copied too, since it keeps its choices beside itself.
const SWITCH: &str = r#"
    cp -a "$(dirname "$(command -v rocprof-rs)")/.." package; cp -a "$ROCM_PATH" rocm
    rm rocm/libexec; cp -rL "$ROCM_PATH/libexec" rocm
    package/bin/rocprof-switch on rocm
"#;

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_switched_rocm_keeps_every_row() {
    let job = hooked(
        Tool::Ours,
        &format!(
            "{PROGRAMS}{SWITCH}
             rocm/bin/rocprof -i waves.txt ./both; rocm/bin/rocprof -i three.txt ./both
             rocm/bin/rocprof --stats -d raw ./both; rocm/bin/rocprof --merge-traces -o merged raw"
        ),
    );
    assert!(!job.text().contains("warning"), "{}", job.text());
    for name in ["waves.csv", "three.csv", "results.csv", "merged/results.csv"] {
        let csv = fs::read_to_string(job.path().join(name)).unwrap();
        assert!(csv.lines().count() == 1 + 7 + 3 && !csv.contains("None"), "{name}: {csv}");
    }
    assert!(job.path().join("results.stats.csv").exists());
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_library_alone_says_that_rows_will_be_lost() {
    for (command, warns) in
        [("rocprof ./both", true), ("rocprof hip_workload", false), ("hooked ./both", false)]
    {
        let job = hooked(Tool::Ours, &format!("{PROGRAMS} {command}"));
        assert_eq!(job.text().contains(WARNING), warns, "{command}: {}", job.text());
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn raw_files_outlive_a_failure_to_write_the_results() {
    let script = "mkdir tmp; hooked -t tmp -o missing/r.csv hip_workload || rocprof-rs report tmp";
    hooked(Tool::Ours, script).says("the raw files are kept in tmp/rpl_data_").says("reverse_tile");
}
