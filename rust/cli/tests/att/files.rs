//! The statistics and the viewer's files.

use serde_json::json;

use crate::harness::{BARE_WAVE, Case, FIRST, assert_has, contents, walk};

const LOAD_AND_WAIT: &str =
    "global_load_dword v0, v[0:1], off\ns_waitcnt vmcnt(0)\ns_nop 0\ns_endpgm";

#[test]
fn a_wave_gives_the_same_files_through_every_interface() {
    let case = Case::new();
    case.assemble(1, LOAD_AND_WAIT, "");
    let wave = "gfx 9 wave 3 2 5 0 100 200 state 1 10 state 2 30 state 3 60
        instruction 3 2 8 110 4096 1  instruction 9 50 50 115 4104 1
        instruction 6 0 4 170 0 0  instruction 11 0 4 180 4112 1  send 1 2";
    case.trace(4, 1, wave);
    for interface in ["OLDER", "CURRENT", "EXTENDED"] {
        assert_eq!(case.decode_with(interface, &[]).stderr, "");
        let statistics = r#""CodeObj","Vaddr","Instruction","Hitcount","Latency","Stall","Idle","Source"
1,4096,"; k",0,0,0,0,""
1,4096,"global_load_dword v0, v[0:1], off",2,16,4,20,""
1,4104,"s_waitcnt vmcnt(0)",2,100,100,0,""
1,4108,"s_nop 0",0,0,0,0,""
1,4112,"s_endpgm",2,8,0,30,""
"#;
        assert_eq!(case.text(&format!("stats_{FIRST}.csv")), statistics);
        let mut wave = json!({
            "cu": 3, "simd": 2, "slot": 5, "id": 1, "begin": 100, "end": 200,
            "instructions": [[110, 3, 2, 8, 1], [115, 9, 50, 50, 2], [170, 6, 0, 4, 0], [180, 11, 0, 4, 4]],
            "timeline": [[1, 10], [2, 30], [3, 60]],
            "waitcnt": [[2, [[1, 0]]]],
        });
        // The others leave those bytes undefined.
        if interface == "EXTENDED" {
            for (key, value) in [("dispatcher", 89), ("workgroup_id", 100), ("cluster_id", 17)] {
                wave[key] = value.into();
            }
        }
        let file = json!({"name": "SE4", "duration": 100, "num_insts": 4, "num_stitched": 4, "wave": wave});
        assert_eq!(case.json("se4_sm2_sl5_wv1"), file);
        assert_eq!(
            case.json("wstates2"),
            json!({"name": "wstates2.json", "time": [110, 140], "state": [2, 0]})
        );
        let waves = json!({"0": ["se4_sm2_sl5_wv0.json", 100, 200], "1": ["se4_sm2_sl5_wv1.json", 100, 200]});
        let names = json!({
            "counter_names": [], "gfxip": 9, "gfxv": "vega", "global_begin_time": 0, "version": "3.0.0",
            "wave_filenames": {"4": {"2": {"5": waves}}},
        });
        assert_eq!(case.json("filenames"), names);
    }
}

#[test]
fn the_older_interface_receives_the_engine() {
    let case = Case::new();
    case.trace(13, 1, &format!("engine 13 counters 1 2 3 4 5 6 0 {BARE_WAVE}"));
    assert_eq!(case.decode_with("OLDER", &[]).stderr, "");
}

#[test]
fn records_other_than_waves_are_written() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    let script = "gfx 11 unknown occupancy 4096 1 50 1 2 3 1 occupancy 171 0 60 1 2 3 0
        counters 5 1 2 3 65535 7 1  counters 9 0 0 0 0 7 0  frequency 100 realtime 6 7
        data 8 77 1 2 3 1  data 4 78 1 2 3 0  others 20 6 3  events 30 4 1 2 3 5 6  launches 40 4096 1";
    case.trace(2, 1, script);
    case.trace(10, 1, "gfx 11 occupancy 0 0 70 0 0 0 1 realtime 1 2");
    assert_has(&case.decode(&[]).stderr, "counter samples, but not their names");
    let mut occupancy = json!({
        "10": [[70, 0, 0, 0, 1, 0]], "2": [[50, 1, 2, 3, 1, 1], [60, 1, 2, 3, 0, 2]],
        "dispatches": {"0": "0 / 0x0", "1": "k", "2": "0 / 0xab"}, "version": "3.0.0",
    });
    // Type 5 was a debugging record before the interface was extended.
    occupancy["events"] = case.json("occupancy")["events"].take();
    assert_eq!(case.json("occupancy"), occupancy);
    assert!(!occupancy["events"].to_string().contains(r#""event""#));

    assert_eq!(case.decode_with("EXTENDED", &["--counters", "SQ_A,SQ_B:3"]).stderr, "");
    let occupancy = case.json("occupancy");
    assert_eq!(occupancy["2"][0], json!([50, 1, 2, 3, 1, 1, 5, 9, 1, 100, 17]));
    let event = json!({
        "kind": "event", "time": 31, "type": 4, "me_id": 1, "pipe_id": 2, "flags": 3, "payload": 5,
        "byte_offset": 6,
    });
    let launch = json!({
        "kind": "dispatch", "time": 41, "me_id": 1, "pipe_id": 2, "user_sgprs": 3, "flags": 4,
        "vgprs": 5, "sgprs": 6, "lds_size": 7, "thread_dim_x": 8, "thread_dim_y": 9, "thread_dim_z": 10,
        "dispatch_pkt_addr": 11, "byte_offset": 12, "kernel_id": 1, "kernel_name": "k",
        "entry_point": {"address": 4096, "code_object_id": 1},
    });
    assert_eq!([&occupancy["events"]["2"][1], &occupancy["events"]["2"][3]], [&event, &launch]);
    let samples = json!([[5, 1, 2, 3, 65535, 7, 1], [9, 0, 0, 0, 0, 7, 0]]);
    assert_eq!(case.json("se2_perfcounter"), json!({"data": samples}));
    let metadata = json!({"descriptor": "[gfx_clock, realtime_clock]", "frequency": 100});
    assert_eq!(
        case.json("realtime"),
        json!({"SE10": [[1, 2]], "SE2": [[6, 7]], "metadata": metadata})
    );
    let records = json!([[8, 77, 1, 2, 3, 1], [4, 78, 1, 2, 3, 0]]);
    assert_eq!(case.json("shaderdata_2_0"), json!({"records": records, "records_count": 2}));
    assert_eq!(case.json("other_simd_se2_0")["instructions"], json!([[20, 6, 3], [21, 6, 3]]));
    let names = json!({
        "counter_names": ["SQ_A", "SQ_B:3"], "gfxip": 11, "gfxv": "navi", "global_begin_time": 0,
        "other_simd_filenames": {"2": [["other_simd_se2_0.json", 20, 27]]},
        "shaderdata_filenames": {"2": [["shaderdata_2_0.json", 4, 8]]},
        "version": "3.0.0", "wave_filenames": null,
    });
    assert_eq!(case.json("filenames"), names);
    assert_eq!(case.json("code")["code"], json!(null));
}

#[test]
fn many_waves_and_records_pass_through_the_scratch_files() {
    let case = Case::new();
    let states = "state 2 1 state 3 2 ".repeat(12_000);
    let occupancy = "occupancy 0 0 1000000 1 2 3 1 ".repeat(15_000);
    case.trace(0, 1, &format!("gfx 9 {occupancy} wave 0 0 0 0 0 0 {states} send 24 1"));
    case.decode(&[]);
    assert_eq!(case.json("occupancy")["0"], json!(vec![[1_000_000, 1, 2, 3, 1, 0]; 15_000]));
    assert_eq!(case.json("filenames")["wave_filenames"]["0"]["0"]["0"]["23"][1], 23);
    // The waves start a cycle apart, so that a third of them executes at any time.
    let executing = case.json("wstates2");
    assert_eq!(executing["time"], json!(Vec::from_iter(0..=36_021)));
    assert!(executing["state"].as_array().unwrap()[23..35_998].iter().all(|waves| waves == 8));
    assert_eq!(case.names_in(&format!("out/{FIRST}")).len(), 24 + 5);
}

#[test]
fn a_wave_with_nothing_to_show_gets_no_file() {
    let case = Case::new();
    case.trace(0, 1, "gfx 9 wave 0 0 0 0 0 9 state 1 4 state 2 5 send 1 1 state 3 1 send 1 1");
    case.decode(&[]);
    let wave = &case.json("se0_sm0_sl0_wv0")["wave"];
    assert_eq!(wave["timeline"], json!([[1, 4], [2, 5], [3, 1]]));
    assert!(wave["instructions"].is_null() && wave["waitcnt"].is_null());
}

#[test]
fn an_unknown_generation_and_context_switches_get_warnings() {
    let case = Case::new();
    case.assemble(1, LOAD_AND_WAIT, "");
    case.trace(0, 1, "gfx 13 wave 0 0 0 2 0 0 walk 4096 1 1 send 1 1");
    let warnings = case.decode(&[]).stderr;
    assert_has(&warnings, "no wait analysis, which supports gfx9 to gfx12 and not gfx13");
    assert_has(&warnings, "waves whose times include a context switch: 1");
    assert_eq!(case.json("se0_sm0_sl0_wv0")["wave"]["waitcnt"], json!(null));
}

#[test]
fn each_format_can_be_written_alone() {
    for (format, written) in [("CSV", format!("stats_{FIRST}.csv")), ("json", FIRST.into())] {
        let case = Case::new();
        case.trace(0, 1, BARE_WAVE);
        case.decode(&["--format", format]);
        assert_eq!(case.names_in("out"), [written]);
    }
    let refused = Case::new().attempt("CURRENT", &["--format", "jsonl"]);
    assert_eq!(refused.status, 2);
    assert_has(&refused.stderr, "possible values: json, csv");
}

#[test]
fn a_second_run_replaces_its_own_files_only() {
    let case = Case::new();
    case.trace(0, 1, &format!("{BARE_WAVE} send 1 1"));
    case.decode(&[]);
    case.write(&format!("out/{FIRST}/session.json"), "mine");
    case.trace(0, 1, BARE_WAVE);
    case.decode(&[]);
    let names =
        ["code.json", "filenames.json", "occupancy.json", "se0_sm0_sl0_wv0.json", "session.json"];
    assert_eq!(case.names_in(&format!("out/{FIRST}")), names);

    case.trace(0, 1, "crash");
    assert_eq!(case.attempt("CURRENT", &[]).status, 1);
    assert_eq!(case.names_in(&format!("out/{FIRST}")), names);
}

#[test]
fn files_that_a_second_run_does_not_replace_get_a_warning() {
    let case = Case::new();
    (1..=2).for_each(|dispatch| case.trace(0, dispatch, BARE_WAVE));
    case.decode(&[]);
    let left = |options: &[&str]| {
        let warnings = case.decode(options).stderr;
        [format!("out/{FIRST}"), format!("out/stats_{FIRST}.csv")]
            .map(|path| warnings.contains(&format!("{path} is left from an earlier run")))
    };
    assert_eq!(left(&[]), [false, false]);
    assert_eq!(left(&["--format", "csv"]), [true, false]);
    assert_eq!(left(&["--format", "json"]), [false, true]);
    case.trace(0, 1, "crash");
    assert_eq!(left(&[]), [true, true]);
}

#[test]
fn markers_are_named_for_each_code_object_that_ran() {
    let case = Case::new();
    let section = |rows: &str| format!(".section .sqtt_funcmap\n.asciz \"{rows}\"");
    let rows = r#"W:64\nK:k@a.cpp:1\nF:7:ns::f@a.cpp:9\r\nU:8:\"it\"\0P:x:bad\nP:9:\nR:8:count=1"#;
    case.assemble(1, "s_endpgm", &section(rows));
    case.assemble(2, "s_endpgm", &section("P:7:on another CU"));
    case.assemble(3, "s_endpgm", &section("P:7:never ran"));
    case.trace(0, 1, &(walk(4096, 1) + "occupancy 4096 2 5 3 0 0 1"));
    case.decode(&[]);
    let markers = json!([
        [1, 0, "K", "k", "a.cpp:1"],
        [1, 7, "F", "ns::f", "a.cpp:9"],
        [1, 8, "U", "\"it\"", ""],
        [2, 7, "P", "on another CU", ""],
    ]);
    assert_eq!(case.json("code")["sqtt_funcmap"], markers);
}

#[test]
fn parallel_decoding_gives_the_same_result() {
    let case = Case::new();
    let object = case.compile();
    let [scale, f] = ["scale", "f"].map(|name| walk(object.function(name).start, 1));
    // Neither can end before the other has begun.
    case.trace(0, 1, &format!("mark one await two {scale}"));
    case.trace(0, 2, &format!("mark two await one {f}"));
    (3..7).for_each(|dispatch| case.trace(0, dispatch, &format!("{f} {scale}")));
    let result = |jobs| {
        let finished = case.decode(&["--jobs", jobs]);
        let folders =
            (1..7).map(|n| contents(&case.path(&format!("out/ui_output_agent_7_dispatch_{n}"))));
        (finished.stdout, finished.stderr, Vec::from_iter(folders), contents(&case.path("out")))
    };
    assert_eq!(result("3"), result("1"));
}
