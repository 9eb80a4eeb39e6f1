//! Memory stays flat however many dispatches there are.

use crate::harness::{Mode, Outcome, Sim, skipped_under_valgrind};

/// Leaking only the host's smallest record, of 32 bytes, would add four times this.
const ALLOWANCE_KB: u64 = 1024;
const SMALL_THEN_LARGE: &str = "dispatch scale count=10000 batch=64; settle; report; \
    dispatch scale count=90000 batch=64; settle; report";
const UNDER_VALGRIND: &str = "the peak is valgrind's own";

#[track_caller]
fn assert_no_growth(outcome: &Outcome) {
    let [small, large] = [0, 1].map(|report| outcome.reports[report]["peak_memory_kb"]);
    assert!(small > 0 && large < small + ALLOWANCE_KB, "from {small} kB to {large} kB");
}

fn assert_flat(range: &str, written: u64) {
    if skipped_under_valgrind(UNDER_VALGRIND) {
        return;
    }
    for mode in Mode::ALL {
        let sim = Sim::in_mode(mode).filters(&format!("range={range}"));
        let outcome = sim.run(SMALL_THEN_LARGE).clean();
        outcome.assert_counts([100_000, 100_000 - written, written, 0]);
        assert_no_growth(&outcome);
    }
}

#[test]
fn when_every_dispatch_is_recorded() {
    assert_flat("0:", 100_000);
}

#[test]
fn when_nearly_all_are_filtered_out() {
    assert_flat("0:1000", 1000);
}

#[test]
fn when_every_dispatch_is_traced_to_standard_output() {
    if skipped_under_valgrind(UNDER_VALGRIND) {
        return;
    }
    let sim = Sim::new().input("<trace name=SQTT copy=true />").env("ROCP_TRACE_SIZE", "4K");
    let outcome = sim.env("ROCP_OUTPUT_DIR", "").run(SMALL_THEN_LARGE).warns(&["only the sizes"]);
    outcome.assert_prints("ROCPRofiler: 100000 contexts collected\n");
    assert_no_growth(&outcome);
}
