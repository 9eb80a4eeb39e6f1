//! Demangling and the settings for names.

use rocprof_test_hosts::roctracer::{Traced, Tracer};

const MANGLED: &str = "_ZN6linalg4tileIfLi2EEEvPT_";

fn with_kernel(tracer: Tracer, name: &str) -> Traced {
    tracer.then("initialize launch").word(name).then("kernel").word(name).ends_with(0)
}

/// The kernel's name in the call and in the operation.
fn names(traced: &Traced) -> [String; 2] {
    let between = |kind, before: &str, after: &str| {
        let line = traced.file(kind);
        line.split_once(before).unwrap().1.strip_suffix(after).unwrap().to_owned()
    };
    [
        between("hip_api_trace.txt", " kernel=", " :1\n"),
        between("hcc_ops_trace.txt", " 2:3 ", ":1:PID\n"),
    ]
}

#[test]
fn calls_have_the_whole_name_unless_a_setting_changes_it() {
    for (variable, value, expected) in [
        ("ROCP_TRUNCATE_NAMES", "0", ["void linalg::tile<float, 2>(float*)", "tile"]),
        ("ROCP_TRUNCATE_NAMES", "1", ["tile", "tile"]),
        ("ROCP_MANGLED_NAMES", "on", [MANGLED, MANGLED]),
    ] {
        let traced = with_kernel(Tracer::new().env(variable, value), MANGLED);
        assert_eq!(names(&traced), expected);
        assert_eq!(traced.finished.stderr, "");
    }
}

#[test]
fn a_bad_value_costs_only_its_own_setting() {
    let tracer = Tracer::new().env("ROCP_TRUNCATE_NAMES", "maybe").env("ROCP_MANGLED_NAMES", "1");
    let traced = with_kernel(tracer, MANGLED);
    assert_eq!(names(&traced), [MANGLED; 2]);
    let [warning] = traced.warnings()[..] else { panic!("{}", traced.finished.stderr) };
    assert!(warning.contains("ROCP_TRUNCATE_NAMES") && warning.contains("'maybe'"), "{warning}");
}

#[test]
fn a_name_that_cannot_be_demangled_is_written_as_it_came() {
    for name in ["plain_c", "_Z9cut", "_Z7refusedv", ""] {
        assert_eq!(names(&with_kernel(Tracer::new(), name)), [name; 2]);
    }
}

#[test]
fn each_name_is_demangled_once() {
    let tracer = Tracer::new().env("STAND_IN_COMGR_LOG", "1");
    let script = "initialize launch _Z1av kernel _Z1av launch _Z1bv kernel _Z1av launch _Z1bv";
    let traced = tracer.then(script).ends_with(0);
    assert_eq!(traced.finished.stderr, "comgr: _Z1av\ncomgr: _Z1bv\n");
    let calls = traced.file("hip_api_trace.txt");
    let kernels: Vec<_> = calls.lines().map(|line| line.split_once("kernel=").unwrap().1).collect();
    assert_eq!(kernels, ["a() :1", "b() :1", "b() :1"]);
}

#[test]
fn without_comgr_names_stay_mangled_with_a_warning() {
    let tracer = Tracer::new();
    // The loader stops at these, whatever comgr the machine has.
    let broken = tracer.path().join("lib");
    std::fs::create_dir(&broken).unwrap();
    for name in ["libamd_comgr.so.2", "libamd_comgr.so.3"] {
        std::fs::write(broken.join(name), "").unwrap();
    }
    let traced = with_kernel(tracer.env("LD_LIBRARY_PATH", broken.to_str().unwrap()), MANGLED);
    assert_eq!(names(&traced), [MANGLED; 2]);
    let [warning] = traced.warnings()[..] else { panic!("{}", traced.finished.stderr) };
    assert!(warning.starts_with("kernel names stay mangled") && warning.contains("libamd_comgr"));
}
