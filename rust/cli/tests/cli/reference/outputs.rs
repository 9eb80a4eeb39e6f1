//! The columns and fields that the command writes, for inputs that together fill every one.

use std::fs;

use parquet::file::reader::FileReader;
use rocprof_report_tests::compare::query;
use rocprof_test_support::fixture;
use rusqlite::types::Value as Stored;
use serde_json::Value;

use super::Layout::{FirstColumn, Pairs};
use super::{Check, Names};
use crate::analyze::estimates::rotated;
use crate::analyze::{Dispatch, csv, printed};
use crate::harness::{Outcome, dispatch, raw};
use crate::inputs::kineto;
use crate::parquet::{TABLES, parts};

pub const CHECKS: &[Check] = &[
    ("summary.json", Pairs, summary),
    ("results.csv", FirstColumn, || {
        let counters = ["SQ_WAVES", "VALUInsts", "TCC_HIT[0]", "GPUBusy"].map(String::from);
        &header(&report("passes", "csv,stats").text("r.csv")) - &counters.into()
    }),
    ("stats.csv", FirstColumn, || header(&report("hip", "stats").text("r.stats.csv"))),
    ("gpus.csv", FirstColumn, || header(&report("passes", "gpus").text("r.gpus.csv"))),
    ("critical_path.csv", FirstColumn, || {
        header(&report("hip", "critical-path-csv").text("r.critical_path.csv"))
    }),
    ("database", Pairs, database),
    ("parquet", Pairs, parquet),
    ("analyze.json", Pairs, analysis),
    ("analyze.csv", FirstColumn, || {
        let calls = [Dispatch::healthy("k")];
        let all = &header(&printed(&calls, "-f csv")) | &header(&printed(&calls, "--per-dispatch"));
        &all - &rocprof_metrics::metrics().iter().map(|metric| metric.name.clone()).collect()
    }),
    ("diff.json", Pairs, comparison),
    ("diff.csv", FirstColumn, || header(&diff_of_fixture("passes", "csv"))),
    ("att.csv", FirstColumn, || {
        // `releases.rs` requires `att` to write this file byte for byte.
        let file = fixture("results/att/stats_ui_output_agent_7_dispatch_1.csv");
        header(&fs::read_to_string(file).unwrap())
    }),
];

/// Objects whose keys are the names of counters, metrics, units or causes.
const MAPS: [&str; 4] = ["counters", "metrics", "load_percent", "idle_by_cause"];

/// Two gaps: one while the host runs its own code, and one while it allocates.
const GAPS: &str = r#"{"schemaVersion": 1, "traceEvents": [
{"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 7, "tid": 7, "ts": 10, "dur": 5, "args": {"correlation": 1}},
{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 0, "ts": 20, "dur": 9, "args": {"device": 0, "stream": 0, "correlation": 1}},
{"ph": "X", "cat": "user_annotation", "name": "load", "pid": 7, "tid": 7, "ts": 20, "dur": 900},
{"ph": "X", "cat": "python_function", "name": "data.py(3): read", "pid": 7, "tid": 7, "ts": 21, "dur": 890},
{"ph": "X", "cat": "cpu_op", "name": "aten::stack", "pid": 7, "tid": 7, "ts": 22, "dur": 880},
{"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 7, "tid": 7, "ts": 930, "dur": 5, "args": {"correlation": 2}},
{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 0, "ts": 940, "dur": 9, "args": {"device": 0, "stream": 0, "correlation": 2}},
{"ph": "X", "cat": "cuda_runtime", "name": "hipMalloc", "pid": 7, "tid": 7, "ts": 940, "dur": 800, "args": {"correlation": 3}},
{"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 7, "tid": 7, "ts": 1750, "dur": 5, "args": {"correlation": 4}},
{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 0, "ts": 1760, "dur": 9, "args": {"device": 0, "stream": 0, "correlation": 4}}
]}"#;

const RCCL_CALLS: &str = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,\
                          End_Timestamp\nRCCL_API,ncclAllReduce,7,7,1,100,200\n";
const MANGLED_NAME: &str =
    "{\"format_version\":1}\n{\"kernel\":{\"number\":0,\"name\":\"k()\",\"mangled\":\"_Z1kv\"}}\n";

fn report(stored: &str, formats: &str) -> Outcome {
    Outcome::report(fixture("stored").join(stored), formats)
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn header(table: &str) -> Names {
    table.lines().next().unwrap().split(',').map(|name| name.trim_matches('"').into()).collect()
}

/// Each field below `value` as `owner.field`, where the owner is the key of its object or array.
fn fields(owner: &str, value: &Value) -> Names {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| fields(owner, item)).collect(),
        Value::Object(members) => {
            let member = |(key, inner): (&String, &Value)| {
                let inner = match inner {
                    Value::Object(map) if MAPS.contains(&key.as_str()) => {
                        &map.values().cloned().collect()
                    }
                    _ => inner,
                };
                fields(key, inner).into_iter().chain([format!("{owner}.{key}")])
            };
            members.iter().flat_map(member).collect()
        }
        _ => Names::new(),
    }
}

/// Calls of a kernel with arithmetic, over which two sets of counters took turns.
fn single_run() -> Vec<Dispatch> {
    const ARITHMETIC: [&str; 4] = [
        "SQ_INSTS_VALU_ADD_F32",
        "SQ_INSTS_VALU_MUL_F32",
        "SQ_INSTS_VALU_TRANS_F32",
        "SQ_INSTS_VALU_FMA_F32",
    ];
    rotated(40, |_| Dispatch::healthy("k").with(&ARITHMETIC.map(|counter| (counter, 1e6))))
}

fn summary() -> Names {
    let written = [
        raw(&[("trace.json", kineto::TRACE)]),
        raw(&[("trace.json", GAPS)]),
        raw(&[("7_rccl_api_trace.csv", RCCL_CALLS)]),
        raw(&[("in.csv", csv(&single_run()))]),
        raw(&[
            ("7_results.txt", dispatch(0, 7, "k()", ", time(1,2,3,4)").as_str()),
            ("7_kernel_details.jsonl", MANGLED_NAME),
        ]),
    ];
    let stored = ["hip", "ranks", "regions"].map(|name| fixture("stored").join(name));
    let inputs = written.iter().map(|folder| folder.path().into()).chain(stored);
    let summary = |input| Outcome::report(input, "summary-json").json("r.summary.json");
    inputs.flat_map(|input| fields("", &summary(input))).collect()
}

fn database() -> Names {
    let sql = "SELECT t.name || '.' || c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c \
               WHERE t.name != 'KERN' OR c.cid < 2";
    let rows = |stored| query(&report(stored, "db").path().join("r.db"), sql);
    let name = |row: Vec<Stored>| match &row[..] {
        [Stored::Text(name)] => name.clone(),
        other => panic!("{other:?}"),
    };
    ["hip", "copies", "ranks"].into_iter().flat_map(rows).map(name).collect()
}

fn parquet() -> Names {
    let (outcome, mut names) = (report("hip", "parquet"), Names::new());
    for table in TABLES {
        let part = parts(&outcome.path().join("r.parquet"), table).pop().unwrap();
        let columns = part.metadata().file_metadata().schema_descr().columns();
        names.extend(columns.iter().map(|column| format!("{table}.{}", column.name())));
    }
    names
}

fn analysis() -> Names {
    let too_few = &single_run()[..4];
    let outputs = [printed(&single_run(), "--gpu MI250X -f json"), printed(too_few, "-f json")];
    outputs.iter().flat_map(|text| fields("", &json(text))).collect()
}

fn diff_of_fixture(stored: &str, format: &str) -> String {
    let input = fixture("stored").join(stored);
    let mut command = rocprof_report_tests::command(crate::harness::PROGRAM);
    command.arg("diff").args([&input, &input]).args(["-f", format]);
    Outcome::of(&mut command).succeeded().finished.stdout
}

fn comparison() -> Names {
    let calls = |name, scale: f64| {
        let values = [("EndNs", 1e6 + 1e6 * scale), ("FETCH_SIZE", 1e5 * scale)];
        csv(&vec![Dispatch::healthy(name).with(&values); 10])
    };
    let later_gaps = GAPS.replace("17", "27").replace("800", "1800");
    let pairs = [[calls("k<128>", 1.0), calls("k<256>", 2.0)], [GAPS.into(), later_gaps]];
    let written = pairs.map(|[old, new]| {
        let outcome = Outcome::among(&[("old", old), ("new", new)], "diff old new -f json");
        outcome.succeeded().finished.stdout
    });
    let outputs = written.into_iter().chain([diff_of_fixture("regions", "json")]);
    outputs.flat_map(|text| fields("", &json(&text))).collect()
}
