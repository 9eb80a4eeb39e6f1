//! The files in the output folder.

use rocprof_test_hosts::rocprofiler;
use serde_json::json;

use crate::harness::{Mode, Sim, skipped_under_valgrind};

#[test]
fn run_json_describes_the_process() {
    let sim = Sim::in_mode(Mode::Times).filters("range=1:").env("OMPI_COMM_WORLD_RANK", "3");
    let outcome = sim.env("SLURM_PROCID", "0").script(
        "cpus 2; gpu gfx90a product=\"AMD Instinct MI210\"; gpu gfx1100 node=5 product=Radeon; \
         init; queue; dispatch plain count=3",
    );
    let outcome = outcome.clean();
    // rocprof's script merges every `<digits>_results.txt`, and nothing else.
    assert_eq!(outcome.files(), ["PID_kernel_details.jsonl", "PID_results.txt", "PID_run.json"]);
    let text = outcome.read(format!("{}_run.json", outcome.pid));
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&text).unwrap(),
        json!({
            "format_version": 1,
            "finished": true,
            "dispatches": {"seen": 3, "filtered": 1, "written": 2, "lost": 0},
            "results": format!("{}_results.txt", outcome.pid),
            "layout": "5.3",
            "host": host.trim(),
            "pid": outcome.pid,
            "rank": 3,
            "command": [rocprofiler::program(), "test.sim"],
            "gpus": [
                {"node_id": 2, "target": "gfx90a", "name": "AMD Instinct MI210"},
                {"node_id": 5, "target": "gfx1100", "name": "Radeon"},
            ],
        })
    );
}

#[test]
fn the_rank_comes_from_slurm_or_is_absent() {
    for (value, rank) in [("12", Some(12)), ("", None)] {
        let outcome = Sim::new().env("SLURM_PROCID", value).run("dispatch plain").clean();
        assert_eq!(outcome.run_info().rank, rank);
    }
}

#[test]
fn the_files_of_another_machines_process_with_the_same_pid_are_left_alone() {
    let sim =
        Sim::new().shell("echo existing > out/$$_results.txt; echo existing > out/$$_run.json");
    let outcome = sim.run("dispatch plain").clean();
    let (taken, free) = (outcome.pid, outcome.pid + 10_000_000);
    assert_eq!(outcome.read(format!("{taken}_results.txt")), "existing\n");
    assert_eq!(outcome.read(format!("{taken}_run.json")), "existing\n");
    assert!(outcome.read(format!("{free}_results.txt")).starts_with("dispatch[0], "));
    assert!(outcome.read(format!("{free}_run.json")).contains(&format!("\"{free}_results.txt\"")));
}

#[test]
fn an_existing_results_txt_is_left_alone() {
    let sim = Sim::new().env("ROCP_LAYOUT", "2018").file("out/results.txt", "existing");
    let outcome = sim.run("dispatch plain").warns(&["results.txt exists"]);
    assert_eq!(outcome.read("results.txt"), "existing");
    assert_eq!(outcome.results(), "dispatch[0], queue_index(0), kernel_name(\"plain_c.kd\")\n");
}

#[test]
fn a_missing_folder_stops_the_program() {
    let outcome = Sim::new().env("ROCP_OUTPUT_DIR", "absent").run("dispatch plain");
    outcome.refused("absent': No such file or directory");
}

#[test]
fn traces_go_to_the_folder_as_it_was_at_load() {
    let outcome = Sim::new().input("<trace name=SQTT />").run("chdir /; dispatch scale").clean();
    assert_eq!(outcome.read("thread_trace_0__scale_se0.out"), "0100\n0101\n0102\n");
}

#[test]
fn a_failed_write_gets_one_message_and_leaves_whole_records() {
    for mode in [Mode::Plain, Mode::CountersAndTimes] {
        // A limit that is there at load, and one that strikes in the middle of a write.
        for (shell, start) in
            [(":", "limit_files 3000; init"), ("trap '' XFSZ", "init; limit_files 3000")]
        {
            let outcome = Sim::in_mode(mode).shell(shell).script(&format!(
                "{start}; queue; dispatch plain count=40 step=64; settle; print done"
            ));
            let outcome = outcome.warns(&["File too large"]);
            let records = outcome.records();
            outcome.assert_values(&records);
            let (written, lost) = (records.len() as u64, 40 - records.len() as u64);
            assert!((9..20).contains(&written), "{written} records in 3000 bytes");
            outcome.assert_counts([40, 0, written, lost]);
            outcome.assert_prints(&format!(
                "done\n\nROCPRofiler: {written} contexts collected, output directory out\n\
                 ROCProfiler: {lost} records lost, of 40 dispatches seen\n"
            ));
        }
    }
}

#[test]
fn a_full_standard_output_gets_one_message() {
    let sim = Sim::new().env("ROCP_OUTPUT_DIR", "").shell("exec > /dev/full");
    sim.run("dispatch plain count=5").warns(&["'standard output': No space left on device"]);
}

#[test]
fn a_trace_that_cannot_be_written_is_counted_as_lost() {
    if skipped_under_valgrind("the limit on files would also cut its log") {
        return;
    }
    // Engine 0's file fits and engine 1's does not. The limit would also stop the messages.
    let sim = Sim::new().input("<trace name=SQTT />").shell("exec > /dev/null 2>&1");
    let outcome = sim.run("limit_files 16; dispatch scale; settle; limit_files 1000000").clean();
    assert_eq!(outcome.files(), ["PID_results.txt", "PID_run.json"]);
    outcome.assert_counts([1, 0, 0, 1]);
}
