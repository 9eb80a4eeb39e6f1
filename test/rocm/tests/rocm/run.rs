//! `rocprof-rs run` on an unchanged ROCm, beside the script that it stands in for.

use std::fs;

use rocprof_report_tests::compare::file_names;
use rocprof_rocm_tests::{Tool, installed, stack};
use rocprof_test_support::{files_ending, outside_data, skip};

use crate::job::{Job, on_virtual_gpu};
use crate::outcome;

/// In `script`, `run` is `rocprof-rs run`. `rocprof` is AMD's, with AMD's libraries.
pub fn job(script: &str) -> Job {
    // This points the build at ROCm's headers, without which our plugin is not installed.
    stack();
    let script = format!(
        "PATH=\"{}:$PATH\"; export TMPDIR=$PWD; ulimit -c 0; run() {{ rocprof-rs run \"$@\"; }}
         export OMPI_ALLOW_RUN_AS_ROOT{{,_CONFIRM}}=1 OMPI_MCA_rmaps_base_oversubscribe=1
         {script}",
        installed().display()
    );
    Job::run_with(Tool::Amd, &script, |_| {})
}

/// False, and the test counts as skipped, without Open MPI's `mpirun`.
pub fn has_mpirun() -> bool {
    let is_found = job("command -v mpirun").finished.status == 0;
    if !is_found {
        skip("needs Open MPI's mpirun, from the package openmpi-bin");
    }
    is_found
}

#[track_caller]
pub fn column(job: &Job, file: &str, name: &str) -> Vec<String> {
    let reader = csv::Reader::from_path(job.path().join(file));
    let mut reader = reader.unwrap_or_else(|_| panic!("no {file}:\n{}", job.text()));
    let at = reader.headers().unwrap().iter().position(|column| column == name).expect(name);
    reader.records().map(|row| row.unwrap()[at].into()).collect()
}

#[track_caller]
pub fn calls(job: &Job, file: &str) -> u64 {
    column(job, file, "Calls").iter().map(|calls| calls.parse::<u64>().unwrap()).sum()
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_outputs_are_the_scripts() {
    for (options, sign) in [
        ("--timestamp off", "results.csv"),
        ("--timestamp on --basenames on -o other.csv", "other.csv"),
        ("--stats -i ../two.txt", "two.stats.csv"),
        ("--verbose -i ../waves.xml -t .", "waves.csv"),
        ("--hip-trace --roctx-trace --roctx-rename", "results.hip_stats.csv"),
        ("--hip-trace -i ../calls.txt", "calls.hip_stats.csv"),
        ("--sys-trace --flush-rate 10ms", "results.hsa_stats.csv"),
        ("--hsa-trace -i ../waves.txt", "waves.copy_stats.csv"),
        ("--roctx-trace", "results.json"),
    ] {
        let job = job(&format!(
            "printf 'pmc: SQ_WAVES\\npmc: FetchSize GPUBusy\\nrange: 1:4' > two.txt
             echo 'hip: hipLaunchKernel hipMemcpy' > calls.txt; mkdir ours amd; set -e
             cd amd; rocprof {options} hip_workload copies=1 roctx=1
             cd ../ours; run {options} hip_workload copies=1 roctx=1"
        ));
        assert!(!job.ends_with(0).text().contains("rocprof-rs: warning"), "{}", job.text());
        let [ours, amd] = ["ours", "amd"].map(|name| job.path().join(name));
        let mut names = file_names(&amd);
        // With an XML input, the script leaves its raw files behind.
        names.retain(|name| !name.ends_with(".txt") || name.ends_with(".sysinfo.txt"));
        assert!(names.contains(&sign.into()), "{options}: {names:?}");
        assert_eq!(file_names(&ours), names, "{options}");
        // The counts of HSA calls include the tool's own, and the waits of the runtime.
        for name in names.iter().filter(|name| name.ends_with(".csv") && !name.contains(".hsa_")) {
            let [ours, amd] = [&ours, &amd].map(|folder| {
                let text = fs::read_to_string(folder.join(name)).unwrap();
                (text.lines().next().unwrap().to_owned(), outcome::table(&folder.join(name)))
            });
            assert_eq!(ours, amd, "{options}: {name}");
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_listings_are_the_scripts() {
    for option in ["--list-basic", "--list-derived"] {
        job(&format!("run {option} > ours; rocprof {option} | grep -v ^RPL: | cmp - ours"))
            .ends_with(0);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn every_counter_of_the_gpu_is_collected_in_planned_passes() {
    let job = job("rocprof-rs counters --names --derived > names
         rocprof-rs counters --names --basic | grep -v '\\[[1-9]' >> names
         run --top 0 --pmc $(cat names) -- hsa_workload dispatches=2 > /dev/null");
    let names = fs::read_to_string(job.ends_with(0).path().join("names")).unwrap();
    assert!(names.lines().count() > 100);
    for name in names.lines() {
        let values = column(&job, "results.csv", name);
        assert!(values.len() == 2 && !values.contains(&"None".into()), "{name}: {values:?}");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn other_peoples_inputs_run_or_are_refused_with_their_line() {
    let Some(corpus) = outside_data("corpus/inputs").filter(|_| on_virtual_gpu()) else { return };
    let mut refused = Vec::new();
    for path in files_ending(&corpus, ".txt") {
        let name = path.file_name().unwrap().to_str().unwrap();
        let job = job(&format!("run --pack -i '{}' -o r.csv hsa_workload", path.display()));
        if job.finished.status != 0 {
            job.ends_with(1).says(&format!("{name}:"));
            assert!(!job.text().contains("raw files"), "{}", job.text());
            refused.push(name.to_owned());
        }
    }
    // The first two name metrics that ROCm does not define.
    let faulty =
        ["custom-metrics-user.txt", "madengine-memory-bound.txt", "omniperf-range-word.txt"];
    assert_eq!(refused, faulty);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn counters_and_a_hip_trace_come_from_one_run() {
    let job =
        job("run --hip-trace --kernel '\"scale(float*, float)\"' --pmc SQ_WAVES -- hip_workload");
    assert_eq!(column(job.ends_with(0), "results.csv", "Index"), ["1"]);
    assert_eq!(calls(&job, "results.stats.csv"), 5);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn an_hsa_trace_keeps_the_kernels_of_exit_handlers() {
    let job = job("run --hsa-trace hsa_workload late=3 destroy=0 shut_down=0");
    assert_eq!(calls(job.ends_with(0), "results.stats.csv"), 8);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_trace_longer_than_the_small_buffers_is_whole_and_can_be_mangled() {
    let job = job(
        "unset ROCTRACER_BUFFER_SIZE; run --hip-trace --mangled-names on hip_workload dispatches=20000 batch=100",
    );
    assert!(column(job.ends_with(0), "results.stats.csv", "Name").contains(&"_Z5scalePff".into()));
    assert_eq!(calls(&job, "results.stats.csv"), 20000);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_crash_keeps_its_status_and_its_records() {
    for (end, status) in [("abort", 134), ("sigterm", 143), ("sigkill", 137)] {
        // Without times, no record waits for the handler thread.
        let job =
            job(&format!("run --timestamp off hip_workload dispatches=50 end={end}; exit $?"));
        job.ends_with(status).says("the raw files stay");
        assert_eq!(column(&job, "results.csv", "Index").len(), 50);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_kill_loses_only_what_the_handler_thread_has_not_reached() {
    // The second program idles after its kernel, so that kernel's record is written before any
    // exit.
    let job = job("run --stats hip_workload dispatches=100 batch=1 end=sigkill
         cp results.csv hasty.csv
         run --stats sh -c 'hip_workload dispatches=1 batch=1 pause_us=200000000 &
           until grep -qs ^dispatch \"$ROCP_OUTPUT_DIR\"/*_results.txt; do sleep 0.1; done; kill -9 $!; wait'");
    let kept = column(&job, "hasty.csv", "Index");
    assert!(kept.iter().cloned().eq((0..kept.len()).map(|n| n.to_string())), "{kept:?}");
    assert_eq!(calls(&job, "results.stats.csv"), 1);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn ctrl_c_keeps_the_dispatches_and_the_trace() {
    for (options, raw) in [("--stats", "results"), ("--hip-trace", "hcc_ops_trace")] {
        let job = job(&format!(
            "set -m
             env --default-signal rocprof-rs run {options} hip_workload dispatches=1000000 batch=1 pause_us=1000 &
             until [ $(cat rpl_data_*/*/*_{raw}.txt 2> /dev/null | wc -l) -gt 10 ]; do sleep 0.1; done
             set +m; kill -INT -$!; wait $!"
        ));
        assert!(calls(job.ends_with(130).says("the raw files stay"), "results.stats.csv") >= 10);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn mpirun_inside_or_outside() {
    if !has_mpirun() {
        return;
    }
    for options in ["--stats --pmc FetchSize WriteSize L2CacheHit --", "--hip-trace"] {
        for command in [
            format!("mpirun -n 4 rocprof-rs run {options} hip_workload"),
            format!("run {options} mpirun -n 4 hip_workload"),
        ] {
            let job = job(&command);
            assert_eq!(calls(job.ends_with(0).says("rank 3"), "results.stats.csv"), 20);
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn what_is_missing_is_named() {
    job("ROCR_VISIBLE_DEVICES=99 run hip_workload").ends_with(1).says("no AMD GPU can be used");
    if on_virtual_gpu() {
        let without = "LD_LIBRARY_PATH=$ROCM_PATH/lib run";
        job(&format!("{without} --stats hip_workload"))
            .ends_with(1)
            .says("package hsa-amd-aqlprofile");
        job(&format!("{without} --hip-trace hip_workload")).ends_with(0);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_preset_collects_all_that_analyze_asks_for() {
    if !on_virtual_gpu() {
        return skip("the test knows the virtual GPU's counters");
    }
    let job = job(
        "set -e; run --preset all hip_workload; rocprof-rs analyze results.csv -f json > all.json
         run --preset occupancy -o few.csv hip_workload; rocprof-rs analyze few.csv -f json > few.json",
    );
    assert!(!job.ends_with(0).text().contains("rocprof-rs: warning"), "{}", job.text());
    let [all, few] = ["all.json", "few.json"].map(|name| {
        fs::read_to_string(job.path().join(name)).unwrap().parse::<serde_json::Value>().unwrap()
    });
    assert_eq!(all["missing"], serde_json::json!([]));
    let kernel = &all["kernels"][0];
    assert!(kernel["gpu"].as_str().unwrap().contains("gfx90a") && kernel["total_ns"].is_u64());
    assert!(kernel["occupancy"]["limiter"].is_string());
    // Those of gfx90a: all but F8 and F6F4.
    assert_eq!(kernel["speed_of_light"].as_array().unwrap().len(), 31, "{kernel:#}");
    let command = few["missing"][0]["command"].as_str().unwrap();
    assert!(command.starts_with("rocprof-rs run --preset roofline,memory,compute --"), "{command}");
}
