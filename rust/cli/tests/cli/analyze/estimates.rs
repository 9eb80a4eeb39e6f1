//! Runs in which the counters took turns: verdicts, advice and intervals.

use rocprof_test_support::outside_data;
use serde_json::Value;

use super::{Dispatch, analysis, assert_near, csv, each, printed};
use crate::harness::Outcome;

const SETS: [&[&str]; 2] = [
    &["FETCH_SIZE", "VALUBusy", "SQ_WAVES", "GRBM_GUI_ACTIVE", "LDSBankConflict"],
    &["WRITE_SIZE", "VALUUtilization", "SQ_INSTS_VMEM", "TCP_TOTAL_CACHE_ACCESSES_sum"],
];

/// Calls of which each has only one of the two sets.
pub fn rotated(count: usize, call: impl Fn(usize) -> Dispatch) -> Vec<Dispatch> {
    let thinned = |at: usize| SETS[at % 2].iter().fold(call(at), |it, name| it.without(name));
    (0..count).map(thinned).collect()
}

/// A kernel that waits, with little traffic.
fn idle() -> Dispatch {
    Dispatch::healthy("k").with(&[("FETCH_SIZE", 1e4), ("WRITE_SIZE", 1e4)])
}

#[test]
fn a_verdict_from_two_sets_has_its_interval() {
    let fetched = |at: usize| [600_000.0, 680_000.0][at / 2 % 2];
    let calls = rotated(40, |at| Dispatch::healthy("k").with(&[("FETCH_SIZE", fetched(at))]));
    let kernel = &analysis(&calls)["kernels"][0];
    let load = &kernel["estimates"]["load_percent"]["hbm"];
    assert_near(&load["value"], 80.0);
    // The reads have a standard error of 41,039 / √20 in 1,280,000, and t is 2.093.
    assert_near(&load["high"], 80.0 + 1.22);
    assert_eq!(kernel["verdict"], "memory bandwidth (80% of its ceiling: 78 to 82%, n=20)");
    let text = printed(&calls, "--gpu MI250X");
    assert!(text.contains("memory reads 655 MB (±2.2% n=20)"), "{text}");
    let table = printed(&calls, "--gpu MI250X -f csv");
    let [names, cells] = [0, 1].map(|at| table.lines().nth(at).unwrap().split(','));
    assert!(names.zip(cells).any(|cell| cell == ("hbm_bytes_samples", "20")), "{table}");
}

#[test]
fn a_kernel_without_estimates_gets_no_advice_from_its_counters() {
    let kinds = |count| {
        let calls = rotated(count, |_| idle().with(&[("LDSBankConflict", 50.0)]));
        each(&analysis(&calls)["findings"], "kind").join(" ")
    };
    assert!(kinds(10).contains("lds_bank_conflicts"), "{}", kinds(10));
    assert_eq!(kinds(9), "too_few_calls");
}

#[test]
fn a_load_that_varies_too_much_is_named_and_decides_nothing() {
    let with_peak = |busy| {
        rotated(20, move |at| idle().with(&[("VALUBusy", if at == 1 { busy } else { 10.0 })]))
    };
    assert_eq!(analysis(&with_peak(10.0))["kernels"][0]["bound"], "latency");
    let kernel = &analysis(&with_peak(100.0))["kernels"][0];
    let unknown = &kernel["estimates"]["metrics"]["valu_utilization_percent"]["unknown"];
    assert_eq!([&kernel["bound"], unknown], ["unknown", "calls_differ"]);
    assert!(kernel["load_percent"]["valu"].is_null() && kernel["load_percent"]["hbm"].is_number());
    assert!(printed(&with_peak(100.0), "--gpu MI250X").contains("Vary too much VALU Utilization"));
}

#[test]
fn sets_for_the_first_dispatches_are_no_rotation() {
    let thinned = |set: &[&str]| set.iter().fold(idle(), |it, name| it.without(name));
    let calls: Vec<_> = (0..30).map(|at| thinned(SETS[usize::from(at > 0)])).collect();
    assert!(analysis(&calls)["kernels"][0]["estimates"].is_null());
    let outcome = Outcome::among(&[("r.csv", csv(&calls))], "analyze r.csv").succeeded();
    assert!(outcome.finished.stderr.contains("fewer counters than other dispatches have"));
}

/// A real profile has all five counters of every dispatch. Each trial keeps one of them.
#[test]
fn intervals_hold_the_figures_of_a_real_profile() {
    let Some(path) = outside_data("corpus/csv/stencil-counters") else { return };
    let whole = std::fs::read_to_string(path.join("data_movement.csv")).unwrap();
    let kernels = |text: &str| {
        let outcome = Outcome::among(&[("r.csv", text)], "analyze r.csv -f json").succeeded();
        serde_json::from_str::<Value>(&outcome.finished.stdout).unwrap()["kernels"].take()
    };
    let (truth, mut random) = (kernels(&whole), fastrand::Rng::with_seed(1));
    let (mut all, mut given, mut covered) = (0, 0, 0);
    for _ in 0..20 {
        let mut blocks = std::collections::HashMap::<_, Vec<usize>>::new();
        let mut thinned = format!("{}\n", whole.lines().next().unwrap());
        for line in whole.lines().skip(1) {
            let block = blocks.entry(line.split('"').nth(1)).or_default();
            if block.is_empty() {
                block.extend(0..5);
            }
            let kept = block.swap_remove(random.usize(..block.len()));
            let mut cells: Vec<_> = line.rsplitn(6, ',').collect();
            (0..5).filter(|&at| at != kept).for_each(|at| cells[at] = "None");
            cells.reverse();
            thinned += &(cells.join(",") + "\n");
        }
        let estimated = kernels(&thinned);
        for (kernel, truth) in estimated.as_array().unwrap().iter().zip(truth.as_array().unwrap()) {
            let metrics = truth["metrics"].as_object().unwrap();
            for (name, value) in metrics.iter().filter(|_| truth["calls"].as_u64() >= Some(25)) {
                let (estimate, value) =
                    (&kernel["estimates"]["metrics"][name], value.as_f64().unwrap());
                all += 1;
                let Some((low, high)) = estimate["low"].as_f64().zip(estimate["high"].as_f64())
                else {
                    continue;
                };
                given += 1;
                covered +=
                    usize::from(low <= value * (1.0 + 1e-12) && value * (1.0 - 1e-12) <= high);
            }
        }
    }
    println!("of {all} metrics, {given} were given, and {covered} held the truth");
    assert!(all > 1000 && given * 100 >= all * 90 && covered * 100 >= given * 94);
}
