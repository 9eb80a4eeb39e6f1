//! Bugs of AMD's wrapper that we must not have.

use std::os::unix::fs::symlink;

use rocprof_test_hosts::decoder::{CodeObject, assemble};
use serde_json::json;

use crate::harness::{BARE_WAVE, Case, FIRST, assert_has, contents, walk};

#[test]
fn quotes_and_backslashes_stay_text() {
    let case = Case::new();
    let sources = case.path("a \"b\", c\\d: é\u{1b}");
    let object = CodeObject::compile("gfx90a", &sources, case.object_path(1));
    case.trace(0, 1, &walk(object.function("scale").start, 1));
    assert_eq!(case.decode(&[]).stderr, "");
    let in_json = case.column(3);
    assert!(in_json[1].as_str().unwrap().starts_with(sources.to_str().unwrap()));
    let mut statistics =
        csv::Reader::from_path(case.path(&format!("out/stats_{FIRST}.csv"))).unwrap();
    assert_eq!(in_json, Vec::from_iter(statistics.records().map(|row| row.unwrap()[7].to_owned())));
    let copy =
        case.json("snapshots")["/"].pointer(sources.to_str().unwrap()).unwrap()["fetch.h"].clone();
    assert_has(&case.text(&format!("{FIRST}/{}", copy.as_str().unwrap())), "fetch_pair");
}

#[test]
fn the_engine_is_parsed_from_a_long_name() {
    let case = Case::new();
    case.write(&format!("in/{}_7_shader_engine_31_1.att", "long_9".repeat(20)), BARE_WAVE);
    case.decode(&[]);
    assert_eq!(case.json("se31_sm0_sl0_wv0")["name"], "SE31");
}

#[test]
fn a_second_trace_of_an_engine_adds_to_the_first() {
    let case = Case::new();
    for (engine, time) in [("01", 10), ("02", 20), ("1", 30)] {
        let script =
            format!("occupancy 0 0 {time} 0 0 0 1 counters {time} 0 0 0 0 0 0 {BARE_WAVE}");
        case.write(&format!("in/41_7_shader_engine_{engine}_1.att"), script);
    }
    case.decode(&[]);
    assert_eq!(case.json("occupancy")["1"], json!([[10, 0, 0, 0, 1, 0], [30, 0, 0, 0, 1, 0]]));
    assert_eq!(case.json("se1_perfcounter")["data"][1][0], 30);
    assert_eq!(
        ["se1_sm0_sl0_wv0", "se1_sm0_sl0_wv1"].map(|name| case.json(name)["wave"]["id"].clone()),
        [0, 1]
    );
}

#[test]
fn kernel_numbers_do_not_leak_into_the_next_dispatch() {
    let case = Case::new();
    case.trace(0, 0, "gfx 12 occupancy 16 0 5 0 0 0 1");
    case.trace(0, 1, "occupancy 32 0 5 0 0 0 1");
    case.decode(&["--jobs", "1"]);
    assert_eq!(case.json("occupancy")["dispatches"], json!({"0": "0 / 0x0", "1": "0 / 0x20"}));
    assert_eq!(case.json("filenames")["gfxip"], 0);
}

/// A function with one instruction from each file, in code object 1.
fn code_from(case: &Case, paths: &[String]) {
    let lines = paths
        .iter()
        .zip(1..)
        .map(|(path, n)| format!(".file {n} {path:?}\n.loc {n} 1\ns_waitcnt 0\n"));
    let unit = ".section .debug_abbrev\n.byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
        .section .debug_info\n.long 12\n.short 4\n.long 0\n.byte 8, 1\n.long 0";
    case.assemble(1, &(lines.collect::<String>() + "s_endpgm"), unit);
    case.trace(0, 1, &walk(4096, 1));
}

#[test]
fn only_source_files_in_chosen_folders_are_read() {
    let (case, elsewhere) = (Case::new(), Case::new());
    elsewhere.write("far.py", "secret");
    case.write("key", "secret");
    case.write("near.hip", "near");
    symlink(case.path("key"), case.path("to_key.cpp")).unwrap();
    symlink(elsewhere.path("far.py"), case.path("to_far.py")).unwrap();
    let near = ["key", "to_key.cpp", "to_far.py", "gone.cpp", "in/../near.hip"]
        .map(|name| case.path(name));
    let paths = near.into_iter().chain([elsewhere.path("far.py"), "/dev/zero".into()]);
    code_from(&case, &Vec::from_iter(paths.map(|path| path.display().to_string())));

    let finished = case.decode(&[]);
    let copies = || {
        contents(&case.path("out").join(FIRST))
            .into_iter()
            .filter(|file| file.0.starts_with("source_"))
    };
    assert_eq!(Vec::from_iter(copies()), [("source_0_near.hip".into(), "near".into())]);
    let tree = case.json("snapshots")["/"].pointer(case.path("in").to_str().unwrap()).cloned();
    assert_eq!(tree, Some(json!({"..": {"near.hip": "source_0_near.hip"}})));
    assert!(!finished.stdout.contains("secret"));
    assert_has(&finished.stderr, "gone.cpp: no such file can be read here");
    assert_has(
        &finished.stderr,
        "to_far.py and 1 more: outside the source folders, to which --source-root adds",
    );
    assert_has(&finished.stderr, "key and 2 more: not a source file");

    case.decode(&["--source-root", elsewhere.path("").to_str().unwrap()]);
    assert_eq!(copies().count(), 3);
}

#[test]
fn paths_are_escaped_for_spreadsheets_and_terminals() {
    let case = Case::new();
    code_from(&case, &["=cmd.c".into(), "b.c".into()]);
    case.write("b.c", "\u{1b}[2J");
    assert_has(&case.decode(&[]).stdout, r"  \u{1b}[2J");
    assert_has(&case.text(&format!("stats_{FIRST}.csv")), r#""'=cmd.c:1""#);
}

#[test]
fn an_unknown_state_is_kept_in_its_wave() {
    let case = Case::new();
    case.trace(0, 1, "gfx 9 wave 0 0 0 0 0 9 state 7 2 state -1 3 state 2 4 send 1 1");
    assert_has(
        &case.decode(&[]).stderr,
        "wave states of an unknown kind, left out of wstates*.json: 2",
    );
    assert_eq!(case.json("se0_sm0_sl0_wv0")["wave"]["timeline"], json!([[7, 2], [-1, 3], [2, 4]]));
    assert_eq!(case.json("wstates2")["time"], json!([5, 9]));
}

/// The library's unit tests cover this wait as text, so they run without an assembler for gfx12.
#[test]
fn a_combined_gfx12_wait_is_unpacked() {
    if std::process::Command::new("llvm-mc-22").arg("--version").output().is_err() {
        return rocprof_test_support::skip("gfx12 code needs the package llvm-22");
    }
    let case = Case::new();
    let body = "global_load_b32 v0, v[0:1], off\nds_load_b32 v1, v2\n".repeat(3);
    let text = format!(
        ".type k,@function\nk:\n{body}s_wait_loadcnt_dscnt 0x201\ns_endpgm\n.size k, .-k\n"
    );
    assemble(22, "gfx1201", &text, 4096, &case.object_path(1));
    case.trace(0, 1, &walk(4096, 1).replace("gfx 9", "gfx 12"));
    case.decode(&[]);
    let waits = json!([[7, [[1, 0]]], [7, [[2, 0], [4, 0]]]]);
    assert_eq!(case.json("se0_sm0_sl0_wv0")["wave"]["waitcnt"], waits);
}
