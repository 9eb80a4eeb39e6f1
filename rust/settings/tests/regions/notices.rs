//! The notices about keys and values that cannot be used.

use super::*;

#[test]
fn mistakes_are_reported_and_the_other_lines_apply() {
    let file = "OMNITRACE_USE_PDI = off\ntime_ouptut off\nOMNITRCE_VERBOSE = 1\nTIMEMORY_VERBOSE = 1\n\
                USE_KOKOSP = on\nBACKEND = sytsem\nUSE_PID = flase\nSAMPLING_DELAY = 0,5\n\
                [output]\nUSE_PID\nOUTPUT_PATH = 'open\nMAX_DEPTH = 3";
    let expected_notices = [
        "f:6: BACKEND: expected inprocess, system or all, found 'sytsem'; the nearest is 'system'",
        "f:7: USE_PID: expected on, off, 1 or 0, found 'flase'; the nearest is 'false'",
        "f:8: SAMPLING_DELAY: expected seconds, or a time such as 500ms, 30s or 5m, found '0,5'",
        "f:9: expected KEY = value, found '[output]'",
        "f:10: expected = and a value after 'USE_PID'",
        "f:11: OUTPUT_PATH: no closing '",
        "f:1: OMNITRACE_USE_PDI: no such setting; the nearest is 'OMNITRACE_USE_PID'",
        "f:2: time_ouptut: no such setting; the nearest is 'time_output'",
        "f:3: OMNITRCE_VERBOSE: no such setting; the nearest is 'OMNITRACE_VERBOSE'",
        "f:4: TIMEMORY_VERBOSE: no such setting; the nearest is 'OMNITRACE_VERBOSE'",
        "f:5: USE_KOKOSP: no such setting; the nearest is 'USE_KOKKOSP'",
    ];
    assert_loaded(&from_file(file, &[]), "MAX_DEPTH=3", &expected_notices);
}

#[test]
fn mistakes_in_the_environment_leave_the_files_values() {
    let variables = [
        ("OMNITRACE_MAX_DEPTH", "deep"),
        ("ROCPROFSYS_PROFLIE", "on"),
        ("ROCPROF_SYS_TRACE", "on"),
        ("omnitrace_debug", "on"),
        ("OMNITRACE_ROOT", "/opt/omnitrace"),
        ("OMNITRACE_INSTALL_DIR", "/opt/omnitrace"),
        ("OMNIPERF_VERBOSE", "1"),
    ];
    let expected_notices = [
        "OMNITRACE_MAX_DEPTH: expected a whole number, found 'deep'",
        "ROCPROFSYS_PROFLIE: no such setting; the nearest is 'ROCPROFSYS_PROFILE'",
        "ROCPROF_SYS_TRACE: no such setting; the nearest is 'ROCPROFSYS_TRACE'",
        "omnitrace_debug: no such setting; the nearest is 'OMNITRACE_DEBUG'",
    ];
    assert_loaded(&from_file("MAX_DEPTH = 3", &variables), "MAX_DEPTH=3", &expected_notices);
}

#[test]
fn without_strict_config_only_bad_values_are_reported() {
    let loaded = from_file("MINE = 1\nCI = 0.5\nSTRICT_CONFIG = off", &[("OMNITRACE_YOURS", "1")]);
    assert_loaded(
        &loaded,
        "STRICT_CONFIG=off",
        &["f:2: CI: expected on, off, 1 or 0, found '0.5'"],
    );
}

#[test]
fn an_upstream_key_gets_one_line_when_it_is_switched_on() {
    let file = "USE_KOKKOSP = on\nUSE_KOKKOSP = true\nUSE_OMPT = on\nUSE_RCCLP = OFF\nPAPI_EVENTS =\n\
                PROCESS_SAMPLING_DELAY = 0.0\nSAMPLING_CPUS = none\nCAUSAL_MODE = Function\nROCM_EVENTS = A B\n\
                PROCESS_SAMPLING_DURATION = -1.0\nAMD_SMI_METRICS = busy, temp, power, mem_usage";
    let variables = [("ROCPROFSYS_USE_OMPT", "0"), ("OMNITRACE_TRACE_PERIODS", "5")];
    let expected_notices = ["f:9: ROCM_EVENTS", "OMNITRACE_TRACE_PERIODS", "f:2: USE_KOKKOSP"]
        .map(|place| format!("{place}: not implemented, so it has no effect"));
    assert_eq!(notices(&from_file(file, &variables)), expected_notices);
}

#[test]
fn a_switch_with_one_position_refuses_the_other() {
    use rocprof_settings::regions::Severity::{Mistake, NoEffect};
    let refusals = |file: &str, variables| {
        let notices = from_file(file, variables).notices.into_iter();
        let start = |text: String| text.split_once(" is refused: ").unwrap().0.to_owned();
        Vec::from_iter(notices.map(|notice| (notice.severity, start(notice.text))))
    };
    let ours = "ENABLE_SIGNAL_HANDLER = off\nSTACK_CLEARING = on\nAUTO_OUTPUT = true";
    assert_eq!(refusals(ours, &[]), []);
    assert_eq!(refusals("AUTO_OUTPUT = off", &[]), [(Mistake, "f:1: AUTO_OUTPUT: off".into())]);

    // omnitrace writes these defaults into the files that it generates.
    let generated =
        "ENABLE_SIGNAL_HANDLER = true\nSTACK_CLEARING = false\nFLAMEGRAPH_OUTPUT = false";
    let expected = ["f:1: ENABLE_SIGNAL_HANDLER: on", "f:2: STACK_CLEARING: off"];
    assert_eq!(refusals(generated, &[]), expected.map(|text| (NoEffect, text.into())));
    let variables = [("OMNITRACE_ENABLE_SIGNAL_HANDLER", "1"), ("OMNITRACE_STACK_CLEARING", "1")];
    let expected = (Mistake, "OMNITRACE_ENABLE_SIGNAL_HANDLER: on".into());
    assert_eq!(refusals(generated, &variables), [expected]);

    let invalid = from_file("STACK_CLEARING = maybe", &[]);
    assert_eq!(notices(&invalid), ["f:1: STACK_CLEARING: expected on, off, 1 or 0, found 'maybe'"]);
}

#[test]
fn settings_that_work_get_no_notice() {
    let others = "COLLAPSE_PROCESSES = on\nUSE_MPIP = on\nBACKEND = all\nSHMEM_SIZE_HINT_KB = 64";
    assert_eq!(from_file(others, &[]).notices, []);
}

#[test]
fn every_rank_prints_mistakes_and_only_the_first_prints_other_notices() {
    let messages = |rank, verbose| {
        let variables = [
            ("OMNITRACE_CI", "\x1b[2J"),
            ("OMNITRACE_USE_UCX", "on"),
            ("OMNITRACE_VERBOSE", verbose),
        ];
        Configuration::load_for(Flavour::Omnitrace, Process { rank, ..process(&variables) })
            .messages()
    };
    let mistake = [r"OMNITRACE_CI: expected on, off, 1 or 0, found '\u{1b}[2J'"];
    assert_eq!(messages(Some(0), "0").len(), 2);
    assert_eq!(messages(Some(1), "0"), mistake);
    assert_eq!(messages(None, "-1"), mistake);
}

#[test]
fn an_unrelated_file_does_not_flood_the_terminal() {
    let loaded = from_file(format!("{}\n{}CI = on", "x".repeat(5000), "a b\n".repeat(1000)), &[]);
    assert_eq!(changed(&loaded), "CI=on");
    assert_eq!(notices(&loaded).last(), Some(&"and 950 more like these"));
    assert!(notices(&loaded).concat().len() < 5000);
}
