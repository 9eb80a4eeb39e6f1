//! `<trace name=SQTT>`. The stand-in's words are the waves, the engine and a count, in hex digits.

use crate::harness::{Mode, Sim};

fn tracing(attributes: &str, parameters: &str) -> Sim {
    Sim::new().input(format!("<trace name=SQTT {attributes} ><parameters {parameters} /></trace>"))
}

#[test]
fn either_kind_of_buffer_gives_the_same_files_with_or_without_copy() {
    let by_engine = "  SQTT (\n    SE(0) size(6)\n    SE(1) size(8)\n  )\n";
    for (copy, sizes) in [("copy=true", "  SQTT size(14)\n"), ("copy=false", by_engine)] {
        for local in ["on", "off"] {
            let outcome = tracing(copy, "").env("ROCP_TRACE_LOCAL", local).run(
                "hold; dispatch scale grid=640; dispatch tile grid=704; release; settle; report",
            );
            let outcome = outcome.clean();
            assert_eq!(outcome.results().matches(&format!("\")\n{sizes}")).count(), 2);
            for (file, words) in [
                ("0__scale_se0", "0a00\n0a01\n0a02\n"),
                ("0__scale_se1", "0a10\n0a11\n0a12\n0a13\n"),
                ("1__reverse_tile_se0", "0b00\n0b01\n0b02\n"),
                ("1__reverse_tile_se1", "0b10\n0b11\n0b12\n0b13\n"),
            ] {
                assert_eq!(outcome.read(format!("thread_trace_{file}.out")), words);
            }
            assert_eq!(outcome.reported("trace_local"), u64::from(local == "on"));
            assert_eq!(outcome.reported("trace_copies_freed"), outcome.reported("trace_copies"));
        }
    }
}

#[test]
fn parameters_reach_the_host_and_the_banner() {
    let parameters =
        "TARGET_CU=1 VM_ID_MASK=2 MASK=0xf00 TOKEN_MASK=0x144b TOKEN_MASK2=9 SE_MASK=5";
    let outcome = tracing("copy=true", parameters).run("dispatch scale; report").clean();
    let received = [0, 1, 2, 3, 4, 5].map(|id| outcome.reported(&format!("trace_parameter_{id}")));
    assert_eq!(received, [1, 2, 0xf00, 0x144b, 9, 5]);
    outcome.assert_prints(
        "  0 metrics\n  1 traces\n    SQTT (\n      MASK = 0xf00\n      SE_MASK = 0x5\n",
    );
    assert_eq!(outcome.read("thread_trace_0__scale_se2.out"), "0120\n0121\n0122\n0123\n0124\n");
}

#[test]
fn a_mask_without_engine_0_does_not_crash_the_host() {
    let outcome = tracing("copy=true", "SE_MASK=2").run("dispatch scale");
    let outcome = outcome.warns(&["SE_MASK leaves out engine 0"]);
    assert_eq!(outcome.read("thread_trace_0__scale_se1.out"), "0110\n0111\n0112\n0113\n");
}

#[test]
fn a_trace_goes_with_counters_times_and_filters() {
    let sim = Sim::in_mode(Mode::CountersAndTimes);
    let sim = sim.input("<metric name=SQ_WAVES,VALUInsts range=1 /><trace name=SQTT />");
    let outcome = sim.run("dispatch scale count=3 step=64").clean();
    outcome.assert_recorded([1]);
    assert_eq!(
        outcome.files()[3..],
        ["thread_trace_1__scale_se0.out", "thread_trace_1__scale_se1.out"]
    );
}

#[test]
fn at_most_16_buffers_are_in_flight() {
    let sim = tracing("", "").env("ROCP_TRACE_SIZE", "4K");
    let outcome = sim.run("on_demand; dispatch scale count=20; settle; report").clean();
    assert_eq!([outcome.reported("peak_outstanding"), outcome.reported("closes")], [16, 20]);
    outcome.assert_counts([20, 0, 20, 0]);
}

#[test]
fn without_a_folder_only_the_sizes_are_written() {
    let outcome = tracing("copy=true", "").env("ROCP_OUTPUT_DIR", "").run("dispatch scale");
    outcome.warns(&["only the sizes"]).assert_prints("\")\n  SQTT size(14)\n");
}

#[test]
fn the_trace_of_another_process_is_left_alone() {
    let sim = tracing("", "").file("out/thread_trace_0__scale_se1.out", "existing");
    let outcome = sim.run("dispatch scale").clean();
    assert_eq!(outcome.read("thread_trace_0__scale_se1.out"), "existing");
    assert_eq!(
        outcome.files()[3..5],
        ["thread_trace_0__scale.PID-2_se0.out", "thread_trace_0__scale.PID-2_se1.out"]
    );
}
