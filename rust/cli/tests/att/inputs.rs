//! Finding and grouping traces, code objects and load addresses.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{BARE_WAVE, Case, FIRST, assert_has, walk};

const BASE: u64 = 0x7f00_0000_0000;

fn results(case: &Case, code_objects: Value, strings: Value) {
    let process =
        json!({"buffer_records": {"x": [1]}, "code_objects": code_objects, "strings": strings});
    case.write("in/41_results.json", json!({"rocprofiler-sdk-tool": [process]}).to_string());
}

#[test]
fn traces_are_grouped_by_agent_and_dispatch() {
    let case = Case::new();
    for name in [
        "7_shader_engine_0_10",
        "7_shader_engine_1_10",
        "7_shader_engine_0_9",
        "8_shader_engine_0_9",
    ] {
        case.write(&format!("in/node/my_run_{name}.att"), BARE_WAVE);
    }
    case.write("in/node/job_123.out", "a batch job's log");
    let finished = case.decode(&["--format", "json"]);
    assert_eq!(finished.stderr, "");
    let rows =
        finished.stdout.lines().skip(1).take(3).map(|row| Vec::from_iter(row.split_whitespace()));
    let rows =
        Vec::from_iter(rows.map(|row| format!("{} {}", row[0], &row[4]["ui_output_".len()..])));
    assert_eq!(rows, ["1 agent_7_dispatch_9", "1 agent_8_dispatch_9", "2 agent_7_dispatch_10"]);
    assert_eq!(case.names_in("out").len(), 3);
}

#[test]
fn each_process_has_its_own_code_and_output() {
    let case = Case::new();
    for (prefix, instruction) in [("a/41", "s_nop 1"), ("a/..", "s_nop 2"), ("b/41", "s_nop 3")] {
        case.write(&format!("in/{prefix}_7_shader_engine_0_1.att"), walk(4096, 1));
        case.assemble(1, instruction, "");
        fs::rename(
            case.object_path(1),
            case.path(&format!("in/{prefix}_gfx90a_code_object_id_1.out")),
        )
        .unwrap();
    }
    case.decode(&[]);
    for (folder, instruction) in
        [("a/process_41", "s_nop 1"), ("a/process_..", "s_nop 2"), ("b/process_41", "s_nop 3")]
    {
        assert_has(&case.text(&format!("{folder}/{FIRST}/code.json")), instruction);
        assert_has(&case.text(&format!("{folder}/stats_{FIRST}.csv")), instruction);
    }
}

#[test]
fn plain_names_need_only_their_numbers() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    fs::rename(case.object_path(1), case.path("in/codeobj_6.out")).unwrap();
    case.write("in/mine_2_5.att", walk(4096, 6));
    assert_eq!(case.decode(&[]).stderr, "");
    assert_has(&case.text("stats_ui_output_agent_0_dispatch_5.csv"), "6,4096,\"s_endpgm\",1,");
}

#[test]
fn load_addresses_come_from_the_results_file() {
    let case = Case::new();
    case.assemble(1, "s_nop 0\ns_endpgm", "");
    case.trace(
        0,
        1,
        &format!(
            "occupancy {0} 0 5 0 0 0 1 {1} {2}",
            BASE + 4096,
            walk(BASE + 4096, 0),
            walk(4096, 1)
        ),
    );
    case.decode(&[]);
    assert_eq!(case.column(6), [0, 1, 1]);

    fs::rename(case.object_path(1), case.path("in/copy.bin")).unwrap();
    let newer = json!({"code_object_snapshot_filenames": ["", "copy.bin"]});
    let older = json!({"code_object_snapshot_files": [{"key": 1, "value": "/there/copy.bin"}]});
    for (address, strings) in [("load_base", newer), ("load_delta", older)] {
        let load = json!({"code_object_id": 1, "uri": "memory://9#offset=0x1", address: BASE, "load_size": 8192});
        results(&case, json!([{"code_object_id": 0, "uri": ""}, load]), strings);
        assert_eq!(case.decode(&[]).stderr, "");
        assert_eq!(
            (case.column(5), case.column(6)),
            (vec![json!(4096), json!(4096), json!(4100)], vec![json!(0), json!(2), json!(2)])
        );
        assert_eq!(case.json("occupancy")["dispatches"]["1"], "k");
    }
}

#[test]
fn an_address_outside_every_object_is_counted_and_reported() {
    let case = Case::new();
    case.trace(0, 1, &format!("gfx 9 wave 0 0 0 0 0 9 instruction 6 3 4 0 {BASE} 0 send 1 2"));
    assert_has(&case.decode(&[]).stderr, "--code-object gives load addresses");
    assert_eq!(case.json("code")["code"], json!([["", 0, 0, "", 0, BASE, 2, 8, 6, 0]]));
}

#[test]
fn an_object_without_a_copy_is_read_from_its_uri() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    let object = fs::read(case.object_path(1)).unwrap();
    case.write("my app", [&[0; 32], &object[..], &[0; 32]].concat());
    let uri =
        format!("file://{}#offset=0x20&size={}", case.path("my%20app").display(), object.len());
    let loads = json!([{"code_object_id": 2, "uri": uri}, {"code_object_id": 3, "uri": "memory://9#offset=0x1&size=2"}]);
    results(
        &case,
        loads,
        json!({"att_filenames": ["x/41_7_shader_engine_0_1.att", "41_7_shader_engine_1_1.att"]}),
    );
    case.trace(0, 1, &walk(4096, 2));
    let warnings = case.decode(&[]).stderr;
    assert_has(
        &warnings,
        "41_results.json: code object 3 (memory://9#offset=0x1&size=2) was not saved",
    );
    assert_has(&warnings, "41_results.json: it lists 41_7_shader_engine_1_1.att, which is missing");
    assert_eq!((warnings.lines().count(), case.column(4)), (2, vec![json!(2); 2]));
}

#[test]
fn a_damaged_results_file_loses_only_the_load_addresses() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    case.trace(0, 1, &walk(4096, 1));
    case.write("in/41_results.json", "\u{feff}{\r\n\"rocprofiler-sdk-tool\": [{}]}");
    assert_eq!(case.decode(&[]).stderr, "");
    case.write("in/41_results.json", "{\n\"rocprofiler-sdk-tool\": [{");
    assert_has(&case.decode(&[]).stderr, "41_results.json: EOF while parsing an object at line 2");
    assert_eq!(case.column(0), ["; k", "s_endpgm"]);
}

#[test]
fn the_tool_librarys_files_are_decoded_with_a_header_and_an_address() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    fs::rename(case.object_path(1), case.path("app@1.co")).unwrap();
    let script = format!("header {} {} ", 0x3f_8011, walk(BASE + 4096, 0));
    let words = script
        .as_bytes()
        .as_chunks()
        .0
        .iter()
        .map(|&pair| format!("{:04x}\n", u16::from_le_bytes(pair)));
    case.write("in/thread_trace_3__k_se2.out", words.collect::<String>());
    case.write("in/thread_trace_3__k_se5.out", "0000\n00");
    assert_eq!(case.attempt("CURRENT", &[]).status, 1);

    let loaded = format!("app@1.co@{BASE:#x}");
    let warnings = case.decode(&["--gfx9-header", "gfx90a:3", "--code-object", &loaded]).stderr;
    assert_has(
        &warnings,
        "note: thread_trace_*.out files have not been tested with a real decoder",
    );
    assert_has(&warnings, "_se5.out: line 2: \"00\" is not four hex digits");
    assert_has(&case.text("stats_ui_output_3__k.csv"), "1,4096,\"s_endpgm\",1,");
    assert_has(&case.text("ui_output_3__k/filenames.json"), "se2_sm0_sl0_wv0.json");
}

#[test]
fn unusable_options_are_reported() {
    let case = Case::new();
    case.trace(0, 1, BARE_WAVE);
    assert_has(&case.decode(&["--gfx9-header", "gfx942:0"]).stderr, "--gfx9-header has no effect");
    assert_has(&case.decode(&["--counters=A", "--format=csv"]).stderr, "--counters has no effect");
    for (option, value, cause) in [
        ("--source-root", "gone", "gone: No such file"),
        ("--disassembler", "gone", "gone: No such file"),
        ("--code-object", "in/41_7_shader_engine_0_1.att@0", "not a 64-bit ELF file"),
        ("--code-object", "file@7f00", "neither decimal nor hex after 0x"),
        ("--gfx9-header", "gfx1100:0", "not a gfx9 GPU"),
    ] {
        let finished = case.attempt("CURRENT", &[option, value]);
        assert_ne!(finished.status, 0);
        assert_has(&finished.stderr, cause);
    }
}
