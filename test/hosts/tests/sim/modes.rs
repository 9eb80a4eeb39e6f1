//! Listing, trace control, opt mode, parallel kernels, copies, HSA calls and the heartbeat.

use crate::harness::{Mode, Outcome, Sim};

const HOUR_US: u64 = 3_600_000_000;

fn listing(kind: &str) -> Outcome {
    let sim = Sim::new().env("ROCP_INFO", kind).env("ROCP_INPUT", "");
    let outcome = sim.script("gpu gfx90a; gpu gfx908; init; print working");
    assert_eq!((outcome.status, &*outcome.stderr, outcome.files().len()), (1, "", 0));
    outcome
}

#[test]
fn listing_the_counters() {
    let outcome = listing("b");
    assert!(outcome.stdout.starts_with(
        "Basic HW counters:\n\n  gpu-agent1 : GRBM_COUNT : The stand-in's count of GRBM_COUNT\n      \
         block GRBM has 2 counters\n\n"
    ));
    assert!(outcome.stdout.ends_with(
        "\n\n  gpu-agent2 : TCC_HIT[0-15] : The stand-in's count of TCC_HIT\n      \
         block TCC has 4 counters\n\nROCPRofiler: 0 contexts collected\n"
    ));
    assert_eq!(outcome.stdout.matches("gpu-agent").count(), 2 * 6);
}

#[test]
fn listing_the_metrics() {
    let outcome = listing("d");
    assert!(outcome.stdout.starts_with(
        "Derived metrics:\n\n  gpu-agent1 : GPUBusy : The stand-in's figure for GPUBusy\n      \
         GPUBusy = 100*GRBM_GUI_ACTIVE/GRBM_COUNT\n\n"
    ));
    assert_eq!(outcome.stdout.matches("gpu-agent").count(), 2 * 3);
}

#[test]
fn a_listing_that_fails_says_why() {
    let outcome = Sim::new().env("ROCP_INFO", "b").script("fail iterate_info; init");
    outcome.refused("the metrics cannot be listed");
}

#[test]
fn with_trace_start_off_collection_waits_for_the_program() {
    let sim = || Sim::in_mode(Mode::Times).env("ROCP_CTRL_RATE", "-1:0:0");
    let outcome = sim().run("dispatch plain count=2; start_callbacks; dispatch scale").clean();
    outcome.assert_prints("  0 metrics\nROCProfiler: trace start disabled\n");
    outcome.assert_recorded([0]);
    assert_eq!(outcome.column("queue-index"), [2]);
    sim().run("dispatch plain").warns(&["collection starts off"]).assert_recorded([]);
}

/// A sleep only ever puts the dispatch further into an hour-long window or gap.
fn dispatch_after_100_ms([delay, length, period]: [u64; 3]) -> Outcome {
    let sim = Sim::in_mode(Mode::Times).env("ROCP_CTRL_RATE", format!("{delay}:{length}:{period}"));
    let outcome = sim.run("sleep 100; dispatch plain");
    outcome.assert_prints(&format!(
        "ROCProfiler: trace control: delay({delay}us), length({length}us), rate({period}us)\n"
    ));
    outcome
}

#[test]
fn the_trace_period_is_in_microseconds() {
    dispatch_after_100_ms([90_000, HOUR_US, 2 * HOUR_US]).clean().assert_recorded([0]);
    // A later window than the first.
    dispatch_after_100_ms([0, 1000, 1000]).clean().assert_recorded([0]);
    for before_or_after in [[HOUR_US, HOUR_US, HOUR_US], [0, 90_000, HOUR_US]] {
        let outcome = dispatch_after_100_ms(before_or_after);
        outcome.warns(&["1 removed by the trace period"]).assert_counts([1, 1, 0, 0]);
    }
}

#[test]
fn opt_mode_gives_whole_records_from_pooled_contexts() {
    let script = "dispatch scale; settle; ".repeat(4) + "report";
    for opt_mode in ["0", "1"] {
        let sim = Sim::in_mode(Mode::Counters).filters("range=0:4").env("ROCP_OPT_MODE", opt_mode);
        let outcome = sim.run(&script).clean();
        outcome.assert_recorded(0..4);
        assert_eq!(outcome.names(), ["scale(float*, float) [clone .kd]"; 4]);
        assert_eq!(outcome.reported("opens"), 1);
    }
}

#[test]
fn parallel_kernels_are_timed_and_share_no_context() {
    let script = "dispatch plain count=20 step=64 batch=2; settle; report";
    let outcome = Sim::in_mode(Mode::Parallel).run(script).clean();
    outcome.assert_recorded(0..20);
    assert_eq!(["k_concurrent", "opens", "closes"].map(|name| outcome.reported(name)), [1, 20, 20]);
}

#[test]
fn parallel_kernels_without_counters_still_get_their_times() {
    let sim = Sim::in_mode(Mode::Times).env("ROCP_TIMESTAMP_ON", "").env("ROCP_K_CONCURRENT", "1");
    sim.run("dispatch plain count=3 step=64").clean().assert_recorded(0..3);
}

#[test]
fn copies_are_tracked_on_request() {
    for (setting, lines) in [("", 0), ("1", 1)] {
        let outcome = Sim::new().env("ROCP_MCOPY_TRACKING", setting).run("copy; dispatch plain");
        assert_eq!(outcome.clean().stdout.matches("async-copy time(").count(), lines);
    }
}

#[test]
fn hsa_calls_are_printed() {
    let outcome = Sim::new().env("ROCP_HSA_INTERC", "1").run("copy; dispatch plain").clean();
    outcome.assert_recorded([0]);
    let on_the_stack = |word: &str| word.starts_with("0x") && word.len() > 9;
    let words = outcome.stdout.split_inclusive([' ', '\n']);
    let text: String =
        words.map(|word| if on_the_stack(word) { "ADDRESS " } else { word }).collect();
    let expected = "\
        hsa_unified_callback(0, ADDRESS 0xe):\n  alloc ptr = 0xd000\n  alloc size = 4096\n  \
          segment type = 0x1\n  global flag = 0x14\n  is_code = 0\n\
        hsa_unified_callback(1, ADDRESS 0xe):\n  device type = 0x1\n  device id = 1\n  \
          device agent = 0xa001\n  assigned ptr = 0xd000\n\
        hsa_unified_callback(2, ADDRESS 0xe):\n  memcopy dst = 0xd000\n  memcopy src = 0x5000\n  \
          memcopy size = 4096\n\
        hsa_unified_callback(3, ADDRESS 0xe):\n  packet ADDRESS   submit kernel \"plain_c.kd\"\n  \
          device type = 1\n  device id = 1\n";
    assert!(text.contains(expected), "{text}");
}

#[test]
fn tracking_copies_while_intercepting_is_refused_before_the_host_aborts() {
    let sim = Sim::new().env("ROCP_HSA_INTERC", "1").env("ROCP_MCOPY_TRACKING", "1");
    sim.run("").refused("ROCP_MCOPY_TRACKING");
}

#[test]
fn the_heartbeat_shows_progress_and_ends_with_the_run() {
    let (busy, idle) = ("count(3), outstanding(3/8)", "count(3), outstanding(0/8)");
    let sim = Sim::in_mode(Mode::Times).env("ROCP_OUTSTANDING_MON", "5ms");
    let outcome = sim.env("ROCP_OUTSTANDING_MAX", "8").run(&format!(
        "hold; dispatch plain count=3; await_line \"ROCProfiler: {busy}\"; \
         release; await_line \"ROCProfiler: {idle}\"; shut_down; print unloaded; sleep 30"
    ));
    let stdout = outcome.clean().stdout;
    assert!(stdout.find(busy).unwrap() < stdout.find(idle).unwrap());
    assert!(stdout.ends_with("\nunloaded\n"));
}
