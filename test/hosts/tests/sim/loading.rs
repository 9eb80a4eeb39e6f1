//! The library as a file, and the hosts that it accepts.

use std::os::unix::fs::symlink;
use std::process::Command;

use rocprof_test_hosts::rocprofiler;
use rocprof_test_support::{run, tool_library};

use crate::harness::{Mode, Outcome, Sim, skipped_under_valgrind};

fn inspect(program: &str, options: &[&str]) -> String {
    let finished = run(Command::new(program).env("LC_ALL", "C").args(options).arg(tool_library()));
    assert_eq!(finished.status, 0, "{}", finished.stderr);
    finished.stdout
}

/// Runs one dispatch under a host that is installed as ROCm's packages install it.
fn under_host_file(sim: Sim, version: &str) -> Outcome {
    let file = format!("librocprofiler64.so.{version}");
    let sim = sim.file(&file, std::fs::read(rocprofiler::host()).unwrap());
    symlink(file, sim.path("librocprofiler64.so.1")).unwrap();
    sim.script("init host=./librocprofiler64.so.1; queue; dispatch plain")
}

#[test]
fn it_exports_only_the_two_entry_points() {
    let symbols = inspect("nm", &["--dynamic", "--defined-only"]);
    let names: Vec<_> = symbols.lines().filter_map(|line| line.split(' ').next_back()).collect();
    assert_eq!(names, ["OnLoadToolProp", "OnUnloadTool"]);
}

#[test]
fn it_needs_only_the_c_and_cpp_runtimes() {
    let section = inspect("readelf", &["--dynamic"]);
    let needed = section.lines().filter(|line| line.contains("(NEEDED)"));
    let needed: Vec<_> = needed.map(|line| line.split_once('[').unwrap().1).collect();
    assert!(needed.contains(&"libc.so.6]"), "{section}");
    let allowed = [
        "libc.",
        "libm.",
        "libdl.",
        "libpthread.",
        "librt.",
        "libutil.",
        "libgcc_s.",
        "libstdc++.",
        "ld-",
    ];
    for library in needed {
        assert!(allowed.iter().any(|start| library.starts_with(start)), "{library}");
    }
}

#[test]
fn an_old_interface_is_refused_before_the_program_works() {
    let outcome = Sim::new().script("api 7; init; print working");
    let outcome =
        outcome.refused("has interface version 7.0; this library needs ROCm 5.2 or later");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn the_interface_version_of_rocm_5_5_is_accepted() {
    Sim::new().script("api 9; init; queue; dispatch plain").clean().assert_recorded([0]);
}

#[test]
fn the_host_of_rocm_5_6_0_is_accepted_though_it_has_no_version_function() {
    let (mut host, name) =
        (std::fs::read(rocprofiler::host()).unwrap(), b"rocprofiler_version_major");
    let offset = host.windows(name.len()).position(|text| text == name).unwrap();
    host[offset] = b'X';
    // The version would be refused if it could be read.
    let script = "api 7; init host=./librocprofiler64.so.1; queue; dispatch plain";
    Sim::new().file("librocprofiler64.so.1", host).script(script).clean().assert_recorded([0]);
}

#[test]
fn a_host_of_rocm_5_1_is_refused() {
    under_host_file(Sim::new(), "1.0.50103").refused(".so.1.0.50103' is from ROCm 5.1");
}

#[test]
fn the_hosts_file_name_selects_the_layout_unless_a_setting_does() {
    for (version, layout, first_register) in [
        ("1.0.50203", "", "vgpr"),
        ("1.0.50203", "current", "arch_vgpr"),
        ("1.0.50300", "", "arch_vgpr"),
        ("1.0.60202", "", "arch_vgpr"),
    ] {
        let outcome = under_host_file(Sim::new().env("ROCP_LAYOUT", layout), version).clean();
        assert!(outcome.results().contains(&format!("scr(0), {first_register}(4)")), "{version}");
    }
}

#[test]
fn with_trace_start_off_the_roctracer_beside_the_host_is_hooked_under_either_name() {
    const ROCTRACER: &str = r#"
        #include <cstdio>
        extern "C" void roctracer_stop() { puts("stopped"); }
        extern "C" int roctracer_set_properties(unsigned, void (**hooks)()) {
          return puts(hooks[0] && hooks[1] ? "hooked" : "null") < 0;
        }"#;
    for soname in ["libroctracer64.so.4", "libroctracer64.so.1"] {
        let sim = Sim::new().env("ROCP_CTRL_RATE", "-1:0:0").file("roctracer.cpp", ROCTRACER);
        let sim = sim.shell(&format!("c++ -shared -fPIC roctracer.cpp -o {soname}"));
        let outcome = under_host_file(sim, "1.0.50203").warns(&["collection starts off"]);
        outcome.assert_prints("stopped\nhooked\n");
    }
}

#[test]
fn no_signal_handler_is_installed() {
    let sim = Sim::in_mode(Mode::CountersAndTimes).env("ROCP_OUTSTANDING_MON", "1h");
    let outcome = sim.script("report; init; queue; dispatch plain; settle; report").clean();
    // The C library takes two signals for itself when the first thread starts, but hides them.
    assert_eq!(outcome.reported("handled_signals"), outcome.reports[0]["handled_signals"]);
}

#[test]
fn unloading_leaves_no_thread_and_does_not_pin_the_host() {
    if skipped_under_valgrind("a thread outlives its join") {
        return;
    }
    let sim = Sim::in_mode(Mode::CountersAndTimes).env("ROCP_OUTSTANDING_MON", "1h");
    let sim = sim.env("ROCP_CTRL_RATE", "0:3600000000:7200000000");
    let outcome = sim.run("dispatch plain signal=1; report; shut_down; report").clean();
    let state = outcome.reports.iter().map(|report| (report["threads"], report["host_loaded"]));
    // The program's thread, the handler thread, the heartbeat, the collector and the forwarder.
    assert_eq!(state.collect::<Vec<_>>(), [(5, 1), (1, 0)]);
}

#[test]
fn the_demo_runs() {
    let sim = Sim::new().input("<metric name=SQ_WAVES,SQ_INSTS_VALU,VALUInsts,GPUBusy >");
    let outcome =
        sim.script_file(concat!(env!("CARGO_MANIFEST_DIR"), "/rocprofiler/demo.sim")).clean();
    outcome.assert_counts([10, 0, 10, 0]);
    assert_eq!(outcome.records()[1].field("VALUInsts"), "47.0000000000");
}
