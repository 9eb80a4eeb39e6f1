//! Disassembly, symbols and source lines.

use rocprof_test_hosts::decoder::{CodeObject, disassemblers, stand_in};
use serde_json::json;

use crate::harness::{Case, FIRST, assert_has, walk};

#[test]
fn both_disassemblers_agree_with_llvms_tools() {
    for gpu in ["gfx90a", "gfx1030"] {
        let case = Case::new();
        let object = CodeObject::compile(gpu, &case.path("src"), case.object_path(1));
        let expected = object.disassemble("scale");
        case.trace(0, 1, &walk(expected[0].address, 1));
        assert!(expected.iter().any(|line| line.places.len() == 3), "nothing is inlined twice");
        for library in disassemblers() {
            assert_eq!(case.decode(&["--disassembler", library.to_str().unwrap()]).stderr, "");
            let mut rows = vec![json!(["; scale", 0, 0, "", 1, expected[0].address, 0, 0, 0, 0])];
            // The first instruction has the kernel's line and then line 0, which is all that LLVM gives.
            let mut source = format!("{}:5", case.path("src/kernels.cl").display());
            for line in &expected {
                if !line.places[0].ends_with(":0") {
                    source = line.places.join(" -> ");
                }
                let stall = if line.text.starts_with("s_wait") { 100 } else { 0 };
                rows.push(json!([
                    line.text,
                    0,
                    rows.len(),
                    source,
                    1,
                    line.address,
                    1,
                    stall + 4,
                    stall,
                    0
                ]));
            }
            assert_eq!(case.json("code")["code"], json!(rows), "{gpu} {library:?}");
        }
    }
}

#[test]
fn the_first_library_that_knows_the_gpu_is_used() {
    let case = Case::new();
    let object = CodeObject::compile("gfx1100", &case.path("src"), case.object_path(1));
    let expected = object.disassemble("scale");
    case.trace(0, 1, &walk(expected[0].address, 1));
    let [comgr, _] = disassemblers();
    let refused = case.decode(&["--disassembler", comgr.to_str().unwrap()]).stderr;
    assert_has(
        &refused,
        "libamd_comgr.so.2: it does not know gfx1100. Install a newer comgr or LLVM",
    );

    assert_eq!(case.decode(&[]).stderr, "");
    assert_eq!(case.column(0)[1], expected[0].text);
}

#[test]
fn an_llvm_that_exits_on_an_unknown_gpu_loses_only_the_disassembly() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    let mut bytes = std::fs::read(case.object_path(1)).unwrap();
    bytes[48] = 0xfe;
    std::fs::remove_file(case.object_path(1)).unwrap();
    case.write("in/41_gfx9999_code_object_id_1.out", bytes);
    case.trace(0, 1, "gfx 9 status 4096 1 1 wave 0 0 0 0 0 9 instruction 6 3 4 0 4096 1 send 1 1");
    let finished = case.decode(&["--disassembler", disassemblers()[1].to_str().unwrap()]);
    assert_has(&finished.stderr, "no disassembler for gfx9999");
    assert_has(&finished.stdout, "instructions without code: 1");
    assert_eq!(case.json("code")["code"], json!([["", 0, 0, "", 1, 4096, 1, 4, 3, 0]]));
}

#[test]
fn a_disassembler_crash_loses_one_function() {
    let case = Case::new();
    case.assemble(1, "s_barrier", "");
    case.assemble(2, "s_endpgm", "");
    case.trace(0, 1, &(walk(4096, 1) + &walk(4096, 2)));
    let finished = case.decode(&["--disassembler", stand_in("FRAGILE").to_str().unwrap()]);
    assert_has(&finished.stderr, "id_1.out: disassembling, the library crashed (signal: ");
    assert_eq!(case.column(0)[..2], ["; k", "s_nop 0"]);
}

#[test]
fn functions_are_numbered_in_execution_order_and_demangled() {
    let case = Case::new();
    let object = case.compile();
    let [halve, f, scale] = ["_Z5halvef", "f", "scale"].map(|name| object.function(name).start);
    // What the decoder only asks for is not listed.
    let (first, second) = (format!("6 0 4 0 {f} 1"), format!("6 0 4 4 {halve} 1"));
    let script = format!(
        "gfx 9 status {scale} 1 0 wave 0 0 0 0 0 9 instruction {first} instruction {second}"
    );
    case.trace(0, 1, &(script + " send 1 1"));
    case.decode(&[]);
    let code = case.json("code");
    let labels = code["code"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row[0].as_str().unwrap().starts_with(';'));
    let after_f = object.disassemble("f").len() + 1;
    let expected = [
        json!(["; f", 0, 0, "", 1, f, 0, 0, 0, 0]),
        json!(["; _Z5halvef", 0, after_f, "halve(float)", 1, halve, 0, 0, 0, 0]),
    ];
    assert_eq!(Vec::from_iter(labels.cloned()), expected);
    // The CSV is in order of address instead.
    let statistics = case.text(&format!("stats_{FIRST}.csv"));
    let label = format!(r#"1,{halve},"; _Z5halvef",0,0,0,0,"halve(float)""#);
    assert_eq!(statistics.lines().nth(1), Some(&*label));
}

#[test]
fn code_outside_functions_and_unknown_bytes() {
    let case = Case::new();
    case.assemble(1, "s_nop 1\n.long 0xffffffff\ns_endpgm", "s_nop 2\ns_nop 3");
    let requests = "status 4100 1 1 status 4104 1 0 status 99999999 1 3 status 4096 2 3";
    let wave = "wave 0 0 0 0 0 9 instruction 6 0 4 0 4108 1 instruction 6 0 4 4 4096 1 send 1 1";
    case.trace(0, 1, &format!("gfx 9 {requests} {wave}"));
    assert_has(&case.decode(&[]).stderr, "does not know the bytes at 0x1004, in k");
    assert_eq!(case.column(0), ["s_nop 2", "; k", "s_nop 1", "", "s_endpgm"]);
}

/// Assembly that is written or generated without a compiler often lacks `.size`.
#[test]
fn a_function_without_a_size_reaches_to_the_next_or_to_the_end() {
    let case = Case::new();
    let function =
        |name| format!(".type {name},@function\n{name}:\ns_nop 0\nloop_{name}:\ns_endpgm\n");
    case.assemble(1, "s_endpgm", &["one", "two"].map(function).concat());
    case.trace(0, 1, &(walk(4100, 1) + &walk(4108, 1)));
    assert_eq!(case.decode(&[]).stderr, "");
    assert_eq!(case.column(0), ["; one", "s_nop 0", "s_endpgm", "; two", "s_nop 0", "s_endpgm"]);
}
