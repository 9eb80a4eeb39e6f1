//! What is printed.

use rocprof_test_support::run;

use crate::harness::{BARE_WAVE, Case, FIRST, assert_has, walk};

#[test]
fn the_worst_instructions_and_lines_over_all_dispatches() {
    let case = Case::new();
    let object = case.compile();
    let scale = object.disassemble("scale");
    let last_wait = scale.iter().rfind(|line| line.text == "s_waitcnt vmcnt(0)").unwrap().address;
    case.trace(0, 1, &walk(scale[0].address, 1));
    case.trace(
        0,
        2,
        &format!("gfx 9 wave 0 0 0 0 0 9 instruction 9 5000 5000 0 {last_wait} 1 send 1 2"),
    );
    let printed = case.decode(&["--top", "1"]).stdout;
    let expected = "  \
  Traces  Waves  Instructions  Stall cycles  Dispatch                      Kernel
       1      1            11           200  ui_output_agent_7_dispatch_1  scale
       1      2             2        10,000  ui_output_agent_7_dispatch_2  scale

scale
  13 instructions took 10,244 cycles, 99.6% of them stalled.

   Stall  Share  Hits   Each  Address  Instruction              Source
  10,100  99.0%     3  3,366   0x1928  s_waitcnt vmcnt(0)       fetch.h:6 -> kernels.cl:7
                                         for global_load_dword  fetch.h:3 -> fetch.h:6 -> kernels.cl:7

   Stall  Share  Source line
  10,100  99.0%  fetch.h:6 -> kernels.cl:7  return fetch(from, index) * fetch(from, index + 4096);

Wrote stats_*.csv and the viewer's folders in out
";
    let expected = expected.replace("0x1928", &format!("{last_wait:#x}"));
    assert_eq!(printed, expected, "{printed}");
}

#[test]
fn data_loss_is_in_the_summary() {
    let case = Case::new();
    case.trace(0, 1, &format!("info 0 info 1 info 1 info 2 info 3 info 9 {BARE_WAVE}"));
    case.trace(0, 2, "gfx 9");
    let finished = case.decode(&[]);
    let losses = format!(
        "Data is missing, so these figures are incomplete:
  {FIRST}: the decoder reports code 9 (1×); the decoder reports data lost (2×); \
the decoder reports instructions not matched to the code (1×); the decoder reports waves cut short (1×); \
instructions without an address: 1
  ui_output_agent_7_dispatch_2: its traces hold no records
"
    );
    assert_has(&finished.stdout, &losses);
    assert_eq!(finished.stderr.matches("_0_1.att: the decoder says: Data was lost").count(), 1);
}

#[test]
fn a_trace_that_missed_every_wave_says_so() {
    let case = Case::new();
    case.trace(0, 1, "gfx 9 occupancy 0 0 5 3 0 0 1");
    assert_has(&case.decode(&[]).stdout, "No wave ran on the traced compute unit");
    for unknown_whether_any_ran in ["crash", "info 1"] {
        case.trace(1, 1, unknown_whether_any_ran);
        assert!(!case.decode(&[]).stdout.contains("No wave ran"));
    }
}

#[test]
fn a_trap_without_an_address_is_not_data_loss() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    case.trace(0, 1, "gfx 9 wave 0 0 0 0 0 0 instruction 10 0 4 0 0 0 walk 4096 1 1 send 1 1");
    let printed = case.decode(&[]).stdout;
    assert!(!printed.contains("Data is missing"), "{printed}");
}

#[test]
fn help_has_examples_and_both_folders_are_needed() {
    let case = Case::new();
    assert_has(&run(case.command().arg("--help")).stdout, "rocprof-rs att traces -o decoded");
    assert_has(&run(case.command().arg("in")).stderr, "--output <OUT>");
}
