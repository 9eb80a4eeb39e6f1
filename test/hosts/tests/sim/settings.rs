//! `rpl_rc.xml` and the variables, seen through what reaches the host.

use crate::harness::{Outcome, Sim};

const ONE_DISPATCH: &str = "dispatch scale; report";

fn rc(attributes: &str) -> String {
    format!("<defaults {attributes} ></defaults>\n")
}

fn trace_buffer(outcome: Outcome) -> [u64; 2] {
    let outcome = outcome.clean();
    ["trace_size", "trace_local"].map(|name| outcome.reported(name))
}

#[test]
fn without_settings_the_host_keeps_its_defaults() {
    let outcome = Sim::new().run(ONE_DISPATCH).clean();
    for (name, value) in [
        ("intercept_mode", 1),
        ("code_obj_tracking", 1),
        ("memcopy_tracking", 0),
        ("trace_size", 32 << 20),
        ("trace_local", 1),
        ("timeout", u64::MAX),
        ("timestamp_on", 0),
        ("hsa_intercepting", 0),
        ("k_concurrent", 0),
        ("opt_mode", 0),
    ] {
        assert_eq!(outcome.reported(name), value, "{name}");
    }
}

#[test]
fn only_the_first_rc_file_is_read() {
    let rc_files =
        [(".", "trace-size=5K"), ("home", "trace-size=6K"), ("package", "trace-local=off")];
    for (first, expected) in [[5 << 10, 1], [6 << 10, 1], [32 << 20, 0]].into_iter().enumerate() {
        let mut sim = Sim::new().env("HOME", "home").env("ROCP_PACKAGE_DIR", "package");
        for (folder, attributes) in &rc_files[first..] {
            sim = sim.file(&format!("{folder}/rpl_rc.xml"), rc(attributes));
        }
        let outcome = sim.run(ONE_DISPATCH);
        let line =
            format!("ROCProfiler pid({}): rc-file '{}/rpl_rc.xml'", outcome.pid, rc_files[first].0);
        assert_eq!(outcome.stdout.lines().next(), Some(&*line));
        assert_eq!(trace_buffer(outcome), expected);
    }
}

#[test]
fn a_variable_overrides_the_rc_file_unless_it_is_empty() {
    let sim = Sim::new().file("rpl_rc.xml", rc("timestamp=on basenames=on trace-size=1M"));
    let sim = sim.env("ROCP_TIMESTAMP_ON", "0").env("ROCP_TRUNCATE_NAMES", "");
    let outcome = sim.env("ROCP_SQTT_SIZE", "2M").run(ONE_DISPATCH).clean();
    assert_eq!(outcome.names(), ["scale"]);
    assert_eq!([outcome.reported("timestamp_on"), outcome.reported("trace_size")], [0, 2 << 20]);
}

#[test]
fn the_sqtt_spellings_are_aliases() {
    for (word, size, bytes) in [("trace", "64K", 64 << 10), ("sqtt", "3M", 3 << 20)] {
        let in_file = rc(&format!("{word}-size={size} {word}-local=off"));
        let sim = Sim::new().file("rpl_rc.xml", in_file);
        assert_eq!(trace_buffer(sim.run(ONE_DISPATCH)), [bytes, 0]);
        let prefix = format!("ROCP_{}", word.to_uppercase());
        let sim = Sim::new().env(&format!("{prefix}_SIZE"), size);
        let sim = sim.env(&format!("{prefix}_LOCAL"), "0");
        assert_eq!(trace_buffer(sim.run(ONE_DISPATCH)), [bytes, 0]);
    }
}

#[test]
fn the_other_settings_of_the_host_reach_it() {
    let sim = Sim::new().file("rpl_rc.xml", rc("memcopies=on timestamp=on"));
    let sim = sim.env("ROCP_DATA_TIMEOUT", "5000000000").env("ROCP_TRACE_SIZE", "8192");
    let outcome = sim.run(ONE_DISPATCH).clean();
    let names = ["memcopy_tracking", "timestamp_on", "timeout", "trace_size"];
    assert_eq!(names.map(|name| outcome.reported(name)), [1, 0, 5_000_000_000, 8192]);
}

#[test]
fn an_invalid_value_stops_the_program_and_says_where_it_is() {
    for (name, value) in [
        ("ROCP_TIMESTAMP_ON", "maybe"),
        ("ROCP_OUTSTANDING_MAX", "-1"),
        ("ROCP_TRACE_SIZE", "100"),
        ("ROCP_TRACE_SIZE", "5G"),
        ("ROCP_CTRL_RATE", "0:600:300"),
        ("ROCP_KERNEL_INCLUDE", "f("),
        ("ROCP_INPUT", ""),
    ] {
        Sim::new().env(name, value).run(ONE_DISPATCH).refused(name);
    }
    let sim = Sim::new().file("rpl_rc.xml", rc("basenames=on\n  ctx-limit=many"));
    sim.run(ONE_DISPATCH).refused("rpl_rc.xml:2");
}

#[test]
fn settings_without_effect_get_a_warning() {
    let sim = Sim::new().file("rpl_rc.xml", rc("timestmp=on obj-tracking=off"));
    let outcome = sim.run(ONE_DISPATCH).warns(&["timestmp", "has no effect"]);
    assert_eq!(outcome.names(), ["scale(float*, float) [clone .kd]"]);
}

#[test]
fn the_load_trace_names_each_assigned_setting() {
    let sim = Sim::new().file("rpl_rc.xml", rc("ctx-limit=7")).env("ROCP_ONLOAD_TRACE", "1");
    let outcome = sim.run("dispatch plain; shut_down").clean();
    for text in [
        "OnLoadToolProp begin",
        "OnLoadToolProp ROCP_OUTSTANDING_MAX = 7, from ",
        "OnUnloadTool end",
    ] {
        outcome.assert_prints(&format!("PID({}): PROF_TOOL_LIB::{text}", outcome.pid));
    }
}
