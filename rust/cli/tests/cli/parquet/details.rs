//! Dimensions, mangled names and the sizes of single copies, from each input that has them.

use rocprof_test_support::outside_data;

use super::select;
use crate::harness::{Outcome, dispatch, raw};
use crate::perfetto::decode;

const COLUMNS: &str = "name grid_x grid_y grid_z workgroup_x workgroup_y workgroup_z mangled_name";
const KERNEL_DETAILS: &str = r#"{"format_version":1}
{"shape":{"index":0,"kernel":0,"grid_yz":[4,2],"workgroup":[8,2,1]}}
{"kernel":{"number":0,"name":"a(int)","mangled":"_Z1ai"}}
{"kernel":{"number":1,"name":"b","mangled":"_Z1bIfEvv"}}
{"shape":{"index":1,"kernel":1,"grid_yz":[1,1],"workgroup":[64,1,1]}}
{"kernel":{"number":1,"name":"b","mangled":"_Z1bIdEvv"}}
{"shape":{"index":3,"kernel":0,"grid_yz":[2,8],"workgroup":[4,2,1]}}
"#;

fn report(details: &str) -> Outcome {
    let line = |(at, name): (u32, _)| {
        dispatch(at, 7, name, &format!(", time(1,{},{},90)", at + 1, at + 2))
    };
    let results: String = (0..).zip(["a(int)", "b", "a(int)", "a(int)"]).map(line).collect();
    let folder = raw(&[("7_results.txt", &*results), ("7_kernel_details.jsonl", details)]);
    Outcome::report(folder, "parquet,perfetto,summary-json,csv")
}

fn kernels(run: &Outcome) -> Vec<String> {
    select(&run.path().join("r.parquet"), "kernels", COLUMNS)
}

#[test]
fn a_shape_holds_until_its_kernels_next_one() {
    let expected = [
        "a(int)|8|4|2|8|2|1|_Z1ai",
        "b|64|1|1|64|1|1|null",
        "a(int)|8|4|2|8|2|1|_Z1ai",
        "a(int)|4|2|8|4|2|1|_Z1ai",
    ];
    let run = report(KERNEL_DETAILS);
    assert_eq!(kernels(run.warns(&[])), expected);
    assert_eq!(run.json("r.summary.json")["kernels"][0]["mangled_name"], "_Z1ai");
    let slices = decode(&run).slices.join("\n");
    assert!(slices.contains("grid_z=8") && slices.contains("mangled_name=_Z1ai"), "{slices}");
    assert_eq!(run.text("r.csv"), report("").text("r.csv"));
    let saved = format!("\u{feff}{}\r\n{{\"shape\":{{\"ind", KERNEL_DETAILS.replace('\n', "\r\n"));
    assert_eq!(kernels(report(&saved).warns(&[])), expected);
}

#[test]
fn a_damaged_or_newer_file_gives_no_dimensions() {
    for (from, to, warning) in [
        ("\"index\":3", "\"index\":x", "7_kernel_details.jsonl:7: expected value"),
        ("version\":1", "version\":2", "format version 2 needs a newer"),
    ] {
        let run = report(&KERNEL_DETAILS.replace(from, to));
        assert!(kernels(run.warns(&[warning]))[3].starts_with("a(int)|null|null|null"));
    }
}

#[test]
fn a_trace_has_dimensions_in_its_calls_and_each_copys_size_beside_it() {
    let calls = "1:2 7:7 hipLaunchKernel(numBlocks={z=3, y=2, x=1}, dimBlocks={z=1, y=4, x=16}, stream=0) kernel=a(int) :1
                 3:4 7:7 hipMemcpy(dst=0x1, src=0x2, sizeBytes=4000, kind=1) :2
                 5:6 7:7 hipGraphLaunch(graphExec=0x1, stream=0) :3\n";
    let operations = "10:11 0:0 a:1:7\n12:13 0:0 CopyHostToDevice:2:7\n14:15 0:0 CopyHostToDevice:2:7\n16:17 0:0 FillBuffer:3:7\n";
    let details = r#"{"format_version":1}
{"kernel":{"number":0,"name":"a(int)","mangled":"_Z1ai"}}
{"copy":{"correlation":2,"begin":12,"bytes":3000}}
{"copy":{"correlation":2,"begin":14,"bytes":1000}}
{"copy":{"correlation":3,"begin":16,"bytes":64}}
"#;
    let files = [
        ("7_hip_api_trace.txt", calls),
        ("7_hcc_ops_trace.txt", operations),
        ("7_trace_details.jsonl", details),
    ];
    let run = Outcome::report(raw(&files), "parquet");
    assert_eq!(kernels(run.warns(&[])), ["a(int)|16|8|3|16|4|1|_Z1ai"]);
    assert_eq!(select(&run.path().join("r.parquet"), "copies", "bytes"), ["3000", "1000", "64"]);
}

#[test]
fn other_tools_files_have_them_too() {
    let Some(corpus) = outside_data("corpus") else { return };
    for (input, ending) in [
        ("raw/hip-trace-gemm", "|128|512|128|8|8|8|null"),
        ("rocprofv3/course-trace", "|1032|520|1|8|8|1|null"),
    ] {
        let all = kernels(&Outcome::report(corpus.join(input), "parquet"));
        assert!(all.iter().any(|kernel| kernel.ends_with(ending)), "{all:?}");
    }
}
