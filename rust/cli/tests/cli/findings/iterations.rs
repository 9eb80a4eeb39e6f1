//! Iterations, their warm-up and their outliers.

use serde_json::{Value, json};

use super::program::{CALL, LATENCY, MS, Program, WAKING};
use super::{causes, kinds, saving};

fn figures(summary: &Value) -> Value {
    let fields = ["name", "iterations", "warm_up", "outliers", "median_ns"];
    fields.map(|field| summary["iterations"][0][field].clone()).into_iter().collect()
}

#[test]
fn numbered_ranges_with_a_warm_up_and_an_outlier() {
    let summary = Program::looping(30, |it, at| {
        let host_ns = match at {
            0 | 1 => 50 * MS,
            17 => 40 * MS,
            _ => 0,
        };
        it.range(&format!("step {at}"), |it| {
            it.launch("a", MS).sync().host(host_ns).launch("b", 9 * MS).sync()
        });
    })
    .summary();
    let period_ns = 10 * MS + 2 * (CALL + LATENCY + WAKING) + 1;
    assert_eq!(figures(&summary), json!(["step", 30, 2, 1, period_ns]));
    assert_eq!(summary["startup_ns"], 2 * (period_ns + 50 * MS));
    assert_eq!(saving(&summary, "slow_iterations", &["1 of 30", "Iteration 18"]), 40 * MS);
    saving(&summary, "startup", &["2 iterations of warm-up"]);
    assert_eq!(causes(&summary)[0], ("host", 40 * MS));
}

#[test]
fn an_iteration_lasts_as_long_as_its_kernels_when_the_host_runs_ahead() {
    let summary =
        Program::looping(10, |it, _| _ = it.range("step", |it| it.launch("k", 5 * MS))).summary();
    assert_eq!(figures(&summary), json!(["step", 10, 0, 0, 5 * MS]));
}

#[test]
fn the_outermost_range_with_enough_instances_counts() {
    let summary = Program::looping(3, |it, _| {
        it.range("epoch", |it| {
            for _ in 0..4 {
                it.range("forward", |it| {
                    (0..6).fold(it, |it, _| it.range("layer", |it| it.launch("k", MS)))
                });
                it.range("backward", |it| it.launch("back", 4 * MS));
            }
            it
        });
    })
    .summary();
    assert_eq!(figures(&summary), json!(["forward", 12, 0, 0, 10 * MS]));
}

#[test]
fn repetition_gives_the_outer_loop() {
    let mut program = Program::new();
    program.launch("set_up", MS);
    for _ in 0..8 {
        (0..6).for_each(|_| _ = program.launch("attend", MS).launch("mlp", 2 * MS));
        program.launch("head", 2 * MS);
    }
    let summary = program.launch("tear_down", MS).summary();
    assert_eq!(figures(&summary), json!(["repeating kernels", 8, 0, 0, 20 * MS]));
    assert_eq!(summary["iterations"][0]["min_ns"], 20 * MS);
    assert_eq!(summary["startup_ns"], MS + CALL + LATENCY);
}

#[test]
fn kernels_that_do_not_repeat_have_none() {
    let summary =
        Program::looping(40, |it, at| _ = it.launch(&format!("k{}", at * at % 37), MS)).summary();
    assert_eq!((&summary["iterations"], kinds(&summary)), (&json!([]), vec![]));
}

#[test]
fn an_earlier_phase_is_not_start_up() {
    let mut program = Program::looping(4, |it, _| _ = it.launch("assemble", 10 * MS));
    program.sync().host(50 * MS);
    (0..100).for_each(|_| _ = program.launch("solve", MS));
    assert_eq!(saving(&program.summary(), "host_work", &["before solve"]), 50 * MS);
}

#[test]
fn a_range_that_launches_nothing_is_not_the_loop() {
    let summary = Program::looping(100, |it, at| {
        it.range("step", |it| it.launch("k", MS));
        if at % 10 == 9 {
            it.range("log", |it| it.host(1));
        }
    })
    .summary();
    assert_eq!(figures(&summary), json!(["step", 100, 0, 0, MS]));
}

#[test]
fn a_long_slow_stretch_is_neither_warm_up_nor_set_up() {
    let loading = |kernel_ns: u64, later: &str| {
        let mut program =
            Program::looping(18, |it, _| _ = it.launch("k", kernel_ns).sync().host(10 * MS));
        (0..22).for_each(|_| _ = program.launch(later, MS).sync());
        saving(&program.summary(), "host_work", &[])
    };
    assert_eq!([loading(MS, "k"), loading(MS / 10, "other")], [180 * MS; 2]);
}

#[test]
fn a_checkpoint_in_the_first_iteration_is_no_warm_up() {
    let summary = Program::looping(40, |it, at| {
        it.range("step", |it| {
            it.launch("k", MS).sync().host(if at % 10 == 0 { 100 * MS } else { 0 })
        });
    })
    .summary();
    assert_eq!(saving(&summary, "host_work", &["4 gaps"]) / MS, 400);
}
