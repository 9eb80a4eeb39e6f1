//! Finding and ranking decoders.

use std::fs;

use rocprof_test_hosts::decoder::{disassemblers, stand_in};
use rocprof_test_support::{Finished, run};

use crate::harness::{BARE_WAVE, Case, FIRST, assert_has};

fn install(case: &Case, interface: &str, path: &str) {
    case.write(path, fs::read(stand_in(interface)).unwrap());
}

fn decode(case: &Case, options: &[&str]) -> Finished {
    case.trace(0, 1, BARE_WAVE);
    run(case.command().args(["in", "-o", "out"]).args(options))
}

#[test]
fn the_list_is_in_order_of_preference() {
    let case = Case::new();
    for name in ["testing", "summary", "debug"] {
        install(&case, "OLDER", &format!("one/libatt_decoder_{name}.so"));
    }
    install(&case, "OLDER", "rocm/lib/libatt_decoder_trace.so");
    install(&case, "CURRENT", "rocm/lib/librocprof-trace-decoder.so");
    case.write("one/librocprof-trace-decoder.so", "not a library");
    let finished = run(case.command().arg("--list").env("LD_LIBRARY_PATH", "one"));
    let listed = finished.stdout.replace(case.path("").to_str().unwrap(), "");
    assert_has(
        &listed,
        "Decoders, from one, rocm/lib and the system's library folders:
  rocm/lib/librocprof-trace-decoder.so (rocprof_trace_decoder_*; all outputs)
  one/libatt_decoder_debug.so (rocprofiler_att_decoder_*; all outputs, a debugging build)
  rocm/lib/libatt_decoder_trace.so (rocprofiler_att_decoder_*; all outputs)
  one/libatt_decoder_summary.so (rocprofiler_att_decoder_*; CSV only)
  not usable: one/librocprof-trace-decoder.so: file too short
  not usable: one/libatt_decoder_testing.so: a test stub, used only if --decoder names it
",
    );
    let place = |library: std::path::PathBuf| {
        listed.find(library.canonicalize().unwrap().to_str().unwrap()).unwrap()
    };
    assert!(disassemblers().map(place).is_sorted());
    assert_eq!(finished.status, 0);
}

#[test]
fn the_best_that_loads_is_used() {
    let case = Case::new();
    install(&case, "OLDER", "rocm/lib/libatt_decoder_summary.so");
    assert_has(
        &decode(&case, &[]).stderr,
        "gives statistics only, so the CSV is written and no JSON",
    );
    assert_eq!(case.names_in("out"), [format!("stats_{FIRST}.csv")]);

    install(&case, "OLDER", "rocm/lib/libatt_decoder_trace.so");
    install(&case, "FRAGILE", "rocm/lib/librocprof-trace-decoder.so");
    assert_has(&decode(&case, &[]).stderr, "decoder.so: it lacks rocprof_trace_decoder_parse_data");
    assert_eq!(case.json("filenames")["gfxip"], 9);
}

/// ROCm's Python packages have no link without a version.
#[test]
fn a_decoder_is_found_under_a_versioned_name_and_the_newest_is_best() {
    let case = Case::new();
    let name = |version| format!("rocm/lib/librocprof-trace-decoder.so.{version}");
    for version in ["0.9", "0.10.0", "0.10.0.debug"] {
        install(&case, "CURRENT", &name(version));
    }
    std::os::unix::fs::symlink(case.path(&name("0.10.0")), case.path(&name("0.10"))).unwrap();
    let listed = run(case.command().args(["--list", "--decoder", "rocm/lib"])).stdout;
    let versions = listed.split("decoder.so.").skip(1).map(|rest| rest.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(versions), ["0.10.0", "0.9"]);
    assert_eq!(decode(&case, &[]).status, 0);
}

#[test]
fn an_explicit_path_disables_the_search() {
    let case = Case::new();
    install(&case, "CURRENT", "rocm/lib/librocprof-trace-decoder.so");
    install(&case, "OLDER", "libatt_decoder_testing.so");
    let finished = decode(&case, &["--decoder", "."]);
    assert_eq!(finished.status, 1);
    assert_has(&finished.stderr, "a test stub, used only if --decoder names it");
    assert_has(
        &decode(&case, &["--decoder", "libatt_decoder_testing.so"]).stderr,
        "makes up its records",
    );
    assert_has(
        &decode(&case, &["--decoder", "gone.so"]).stderr,
        "gone.so: cannot open shared object file",
    );

    let mut list = case.command();
    list.arg("--list").env("ROCPROF_ATT_LIBRARY_PATH", "in:out");
    assert_has(&run(&mut list).stdout, "Decoders, from in, out:\n  none\n");
}

#[test]
fn without_a_decoder_it_says_where_it_looked_and_how_to_get_one() {
    let case = Case::new();
    for finished in [decode(&case, &[]), run(case.command().arg("--list"))] {
        if finished.status == 0 {
            return rocprof_test_support::skip("the system's library folders hold a decoder");
        }
        let places = format!(
            "looked in {} and the system's library folders. ",
            case.path("rocm/lib").display()
        );
        assert_has(&finished.stderr, &places);
        assert_has(&finished.stderr, "comes with ROCm 7.13 and later");
    }
}
