//! Each cause of idle time, and its cure.

use serde_json::json;

use super::program::{BEGIN, CALL, LATENCY, MS, Program, US, WAKING, run_among, summary_of};
use super::{causes, kinds, saving};

/// From the end of the work that a call waited for, to the beginning of the next.
const RESTART: u64 = WAKING + CALL + LATENCY;

#[test]
fn a_full_queue_is_healthy() {
    let program = Program::looping(50, |it, _| _ = it.launch("k", MS).host(900 * US));
    let summary = program.summary();
    assert_eq!(
        (&summary["healthy"], kinds(&summary), causes(&summary)),
        (&json!(true), vec![], vec![])
    );
    let printed = run_among(&program.files("t"), "report t").finished.stdout;
    assert!(printed.starts_with("Findings\n") && printed.contains("It is healthy"), "{printed}");
}

#[test]
fn host_work_is_divided_among_its_ranges() {
    let summary = Program::looping(21, |it, _| {
        it.range("step", |it| {
            it.range("read", |it| it.host(6 * MS)).range("decode", |it| it.host(2 * MS));
            it.launch("k", 10 * MS).sync()
        });
    })
    .summary();
    assert_eq!(causes(&summary), [("host", 20 * (8 * MS + 3)), ("sync", 20 * RESTART)]);
    saving(&summary, "host_work", &["20 gaps", "range 'read' (75%), range 'decode' (25%)"]);
    let gap = &summary["gpus"][0]["longest_gaps"][0];
    let offset_ns = 18 * MS + CALL + LATENCY + 2;
    let expected = json!({
        "start_ns": BEGIN + offset_ns, "offset_ns": offset_ns, "duration_ns": 8 * MS + 3 + RESTART,
        "cause": "host", "before": "k", "after": "k", "range": "read",
    });
    assert_eq!(gap, &expected);
}

#[test]
fn host_work_that_the_gpu_nearly_hides_is_still_host_work() {
    let summary = Program::looping(11, |it, _| _ = it.launch("k", MS).host(MS + 96 * US)).summary();
    assert_eq!(causes(&summary), [("host", 10 * 100 * US)]);
}

#[test]
fn slow_launches() {
    let launching = |kernel_ns| {
        Program::looping(101, |it, _| _ = it.launch("k", kernel_ns).host(96 * US)).summary()
    };
    let short = launching(10 * US);
    assert_eq!(saving(&short, "short_kernels", &["101 of 101 kernels", "90.0 us"]), 100 * 90 * US);
    assert_eq!(saving(&launching(60 * US), "slow_launches", &[]), 100 * 40 * US);
    let launch = json!({"name": "kernels", "calls": 100, "in_call_ns": CALL, "queued_ns": 0, "starting_ns": LATENCY});
    assert_eq!(short["launches"], json!([launch]));
    // Each kernel waits 100 us longer than the one before it.
    let queued = &launching(200 * US)["launches"][0];
    assert_eq!(
        (&queued["queued_ns"], &queued["starting_ns"]),
        (&json!(5050 * US + LATENCY), &json!(0))
    );
}

#[test]
fn synchronisation_also_without_a_trace_of_calls() {
    let program = Program::looping(101, |it, _| _ = it.launch("k", 300 * US).sync());
    assert_eq!(
        saving(&program.summary(), "synchronisation", &["hipDeviceSynchronize"]),
        100 * RESTART
    );
    let untraced = summary_of(&[("t/results.csv".into(), program.csv())], "");
    assert_eq!(saving(&untraced, "synchronisation", &["--hip-trace"]), 100 * RESTART);
}

#[test]
fn allocation() {
    let summary = Program::looping(11, |it, _| {
        _ = it.call("hipMalloc", 400 * US).launch("k", MS).wait("hipFree")
    })
    .summary();
    assert_eq!(causes(&summary), [("allocation", 10 * (400 * US + RESTART))]);
    assert_eq!(kinds(&summary)[0], "allocation");
}

#[test]
fn copies_that_are_small_pageable_or_only_exposed() {
    let copying = |function, bytes, length, blocks| {
        Program::looping(20, |it, _| {
            _ = it.launch("k", 200 * US).copy(function, bytes, length, blocks)
        })
        .summary()
    };
    let small = copying("hipMemcpy", 8, 5 * US, true);
    assert_eq!(
        saving(&small, "small_copies", &["20 small copies", "160 B"]),
        20 * 5 * US + 19 * RESTART
    );
    let pageable = copying("hipMemcpyAsync", 1 << 20, MS, true);
    assert_eq!(saving(&pageable, "pageable_copies", &[]), 20 * MS + 19 * RESTART);
    assert_eq!(
        saving(&copying("hipMemcpyAsync", 1 << 20, MS, false), "exposed_copies", &[]),
        20 * MS
    );
    saving(&copying("hipMemcpy", 1 << 20, MS, true), "exposed_copies", &["usually means pageable"]);
}

#[test]
fn the_size_of_a_split_copy_counts_once() {
    let program = Program::looping(20, |it, _| {
        it.launch("k", 200 * US).part_of_copy(MS).copy("hipMemcpyAsync", 1_000_000, MS, true);
    });
    saving(&program.summary(), "pageable_copies", &["The data is 20.0 MB, at 500 MB/s."]);
}

#[test]
fn what_runs_beside_compute_is_not_exposed() {
    let mut program = Program::new();
    program.launch("k", 10 * MS).stream = 1;
    program.copy("hipMemcpyAsync", 1 << 20, 3 * MS, false).launch("ncclDevKernel", 9 * MS);
    let summary = program.copy("hipMemcpyAsync", 1 << 20, 100 * US, false).summary();
    let fields = [
        "compute_ns",
        "communication_ns",
        "exposed_communication_ns",
        "copy_ns",
        "exposed_copy_ns",
    ];
    let expected = [10 * MS, 9 * MS, 2 * MS + CALL, 3100 * US, 100 * US];
    assert_eq!(fields.map(|field| summary["gpus"][0][field].clone()), expected);
    assert_eq!(kinds(&summary), ["exposed_communication"]);
}

#[test]
fn a_wait_for_another_gpu() {
    let summary = Program::looping(11, |it, _| {
        for at in [0, 1] {
            (it.gpu, it.stream, it.done[at]) = (at as u32, at, it.done[1 - at]);
            it.launch("k", 2 * MS);
        }
    })
    .summary();
    assert_eq!(causes(&summary), [("stream", 10 * 2 * MS)]);
    assert_eq!(kinds(&summary), ["stream_wait"]);
}

#[test]
fn without_launch_times_the_cause_is_unknown() {
    let mut files =
        Program::looping(11, |it, _| _ = it.launch("k", MS).host(3 * MS - CALL)).files("t");
    files.retain(|(name, _)| name.contains("hcc_ops"));
    assert_eq!(saving(&summary_of(&files, ""), "unexplained_idle", &["--hip-trace"]), 10 * 2 * MS);
}

#[test]
fn the_first_copy_pays_for_start_up() {
    let mut program = Program::new();
    program.done[0] = BEGIN + 300 * MS;
    program.copy("hipMemcpy", 1 << 20, 50 * US, true);
    (0..20).for_each(|_| _ = program.launch("k", MS));
    let summary = program.summary();
    assert_eq!((kinds(&summary), &summary["healthy"]), (vec!["startup"], &json!(true)));
    let words = ["one early hipMemcpy, which pays for initialising", "'--time 0.30008:'"];
    assert_eq!(saving(&summary, "startup", &words), 300 * MS + 50 * US + RESTART);
    assert_eq!(summary["calls"][0]["startup_ns"], summary["calls"][0]["total_ns"]);
}

#[test]
fn a_late_first_launch_loads_code() {
    let mut program = Program::looping(20, |it, _| _ = it.launch("k", MS));
    program.sync().host(30 * MS).call("hipModuleLoad", 20 * MS).launch("other", MS);
    assert_eq!(causes(&program.summary()), [("startup", 50 * MS), ("sync", RESTART)]);
}

#[test]
fn advice_counts_only_for_a_kernel_on_the_critical_path() {
    let with_scratch = |host_ns| {
        let csv = Program::looping(50, |it, _| _ = it.launch("k", 100 * US).host(host_ns)).csv();
        let add = |line: &str| {
            format!("{line},{}\n", if line.starts_with("Index") { "scr" } else { "512" })
        };
        summary_of(&[("t/results.csv".into(), csv.lines().map(add).collect())], "")
    };
    let queued = with_scratch(0);
    assert_eq!(
        (saving(&queued, "scratch", &["512 bytes"]), &queued["findings"][0]["kernel"]),
        (5 * MS, &json!("k"))
    );
    assert_eq!(kinds(&with_scratch(150 * US)), ["slow_launches"]);
}

#[test]
fn the_gaps_of_a_run_with_counters_are_not_judged() {
    let csv = Program::looping(50, |it, _| _ = it.launch("k", US).host(MS)).csv();
    let add = |line: &str| {
        format!("{line},{}\n", if line.starts_with("Index") { "SQ_WAVES" } else { "1" })
    };
    let summary = summary_of(&[("t/results.csv".into(), csv.lines().map(add).collect())], "");
    assert_eq!((kinds(&summary), &summary["healthy"]), (vec![], &json!(null)));
}

#[test]
fn there_are_at_most_five_and_the_greatest_come_first() {
    let summary = Program::looping(20, |it, _| {
        it.launch("ncclKernel", 3 * MS).call("hipEventSynchronize", 7 * MS).host(6 * MS);
        it.call("hipMalloc", 5 * MS).launch("k", 9 * MS).copy("hipMemcpy", 8, 2500 * US, true);
        it.copy("hipMemcpyAsync", 1 << 20, 8 * MS, true);
    })
    .summary();
    let expected =
        ["pageable_copies", "host_work", "allocation", "synchronisation", "exposed_communication"];
    assert_eq!(kinds(&summary), expected);
}

#[test]
fn short_host_work_counts_in_a_range_of_its_own_or_after_a_wait() {
    let in_range = Program::looping(101, |it, _| {
        _ = it.range("prep", |it| it.host(150 * US)).launch("k", 10 * US)
    });
    assert!(saving(&in_range.summary(), "host_work", &["range 'prep'"]) >= 100 * 140 * US);
    let after_wait =
        Program::looping(101, |it, _| _ = it.launch("k", 100 * US).sync().host(150 * US));
    assert_eq!(causes(&after_wait.summary()), [("host", 100 * 150 * US), ("sync", 100 * RESTART)]);
}

#[test]
fn sleeping_between_polls_is_synchronisation() {
    let summary = Program::looping(11, |it, _| {
        it.launch("k", 1500 * US).call("hipStreamQuery", US);
        (0..2).for_each(|_| _ = it.host(MS).call("hipStreamQuery", US));
    })
    .summary();
    assert_eq!(causes(&summary), [("sync", 10 * 507 * US)]);
}

#[test]
fn host_work_in_the_first_and_the_last_round_is_no_start_up_or_shutdown() {
    let summary = Program::looping(4, |it, _| {
        it.range("io", |it| it.host(100 * MS)).launch("k", 10 * MS).sync();
    })
    .range("io", |it| it.host(100 * MS))
    .summary();
    assert_eq!(kinds(&summary), ["host_work"]);
    assert!(saving(&summary, "host_work", &[]).abs_diff(500 * MS) < 10 * MS);
}
