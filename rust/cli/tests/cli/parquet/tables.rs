//! The tables' columns and values.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use parquet::basic::{LogicalType, Type};
use parquet::file::reader::FileReader;
use rocprof_report_tests::synthetic::Recipe;
use rocprof_test_support::{fixture, outside_data};

use super::{TABLES, parts, select};
use crate::harness::{Outcome, dispatch, fault_folder, raw};
use crate::inputs::kineto;

fn export(input: impl AsRef<Path>) -> (Outcome, PathBuf) {
    let outcome = Outcome::report(input, "parquet,summary-json");
    let dataset = outcome.path().join("r.parquet");
    (outcome, dataset)
}

/// The columns of format version 1. They may be added to, but none may go or change its type.
fn columns_of_version_1(table: &str) -> String {
    let common = "rank process_id pid machine:text input:text thread gpu range:text range_id";
    let event = "id name:text start_ns end_ns duration_ns";
    let inputs = "input_shapes:text input_types:text collective:text collective_bytes \
                  collective_group_size";
    let operation = format!(
        "{event} launch_ns launch_latency_ns stream queue correlation call_id operator:text \
         operator_id {inputs}"
    );
    let own = match table {
        "kernels" => format!(
            "{operation} dispatch_index grid_size workgroup_size lds_bytes scratch_bytes vgpr \
             arch_vgpr accum_vgpr sgpr wave_size"
        ),
        "copies" => format!("{operation} bytes direction:text"),
        "calls" => format!("{event} api:text correlation stream bytes kernel:text arguments:text"),
        "ranges" => format!("{event} kind:text is_finished:boolean {inputs}"),
        "counters" => "name:text value:double kernel_id kernel:text dispatch_index".into(),
        _ => format!("{event} timer:text stack:text"),
    };
    format!("{own} {common}")
}

#[test]
fn even_empty_tables_have_the_version_and_its_columns() {
    let (outcome, dataset) = export(fault_folder("api-statistics").join("out_hip_api_stats.csv"));
    outcome.warns(&["has only totals"]);
    for table in TABLES {
        let part = parts(&dataset, table).pop().unwrap();
        let metadata = part.metadata().file_metadata();
        let version = &metadata.key_value_metadata().unwrap()[0];
        assert_eq!(
            (&*version.key, version.value.as_deref()),
            ("rocprof.format_version", Some("1"))
        );
        assert_eq!(metadata.num_rows(), 0);
        let mut found = Vec::new();
        for column in metadata.schema_descr().columns() {
            let suffix = match (column.physical_type(), column.logical_type_ref()) {
                (Type::INT64, None) => "",
                (Type::DOUBLE, None) => ":double",
                (Type::BOOLEAN, None) => ":boolean",
                (Type::BYTE_ARRAY, Some(LogicalType::String)) => ":text",
                other => panic!("{other:?}"),
            };
            found.push(format!("{}{suffix}", column.name()));
        }
        for column in columns_of_version_1(table).split_whitespace() {
            assert!(found.iter().any(|own| own == column), "{table} lacks {column}");
        }
    }
}

#[test]
fn a_dispatch_that_is_timed_by_the_trace_describes_its_own_kernel() {
    // The second call begins just as the first ends.
    let calls = "1100:1200 7:7 hipLaunchKernel(stream=0) kernel=a :1
                 1200:1300 7:7 hipLaunchKernel(stream=0) kernel=b :2\n";
    let results = dispatch(0, 7, "a", "\n  A (1)") + &dispatch(1, 7, "b", "\n  A (2)");
    let folder = raw(&[
        ("7_hip_api_trace.txt", calls),
        ("7_hcc_ops_trace.txt", "1300:1400 2:0 a:1:7\n1400:1600 2:0 b:2:7\n"),
        ("7_results.txt", &results),
    ]);
    let (outcome, dataset) = export(folder.path());
    assert_eq!(select(&dataset, "kernels", "name dispatch_index grid_size"), ["a|0|64", "b|1|64"]);
    assert_eq!(select(&dataset, "counters", "kernel_id dispatch_index"), ["0|0", "1|1"]);
    outcome.warns(&[]);
}

#[test]
fn a_trace_gives_each_row_its_range_call_and_dispatch() {
    let launch = |times, id| format!("{times} 7:7 hipLaunchKernel(stream=0) kernel=k{id} :{id}\n");
    let calls = launch("1100:1200", 1)
        + "2100:2200 7:7 hipMemcpy(dst=0x1, src=0x2, sizeBytes=64, kind=1) :2\n"
        + &launch("4100:4200", 3);
    let operations = "1300:1400 2:0 k1:1:7\n2300:2400 2:1 CopyHostToDevice:2:7\n\
                      2400:2450 2:1 CopyHostToDevice:2:7\n4300:4500 2:0 k3:3:7\n";
    let ranges = "1000 7:7 1:0:\"outer\"\n2000 7:7 1:0:\"in \\x22ner\"\n2500 7:7 0:0:\"mark\"\n\
                  3000 7:7 2:0:\"\"\n3000 7:7 2:0:\"\"\n";
    let results = dispatch(0, 7, "internal", ", time(500,600,700,800)\n  A (9)\n  B (9)")
        + &dispatch(1, 7, "k1", ", time(1150,1300,1400,1500)\n  A (1)\n  B (nan)")
        + &dispatch(2, 7, "k3", ", time(4150,4300,4500,4600)\n  A (3)\n  B (0.2500000000)");
    let folder = raw(&[
        ("rank3/hip_api_trace.txt", &*calls),
        ("rank3/hcc_ops_trace.txt", operations),
        ("rank3/roctx_trace.txt", ranges),
        ("rank3/results.txt", &results),
    ]);
    let (outcome, dataset) = export(folder.path());
    outcome.warns(&["1 dispatches match no traced kernel"]);
    let select = |table, columns| select(&dataset, table, columns);
    assert_eq!(
        select("kernels", "id name start_ns end_ns duration_ns launch_ns launch_latency_ns"),
        ["0|k1|1300|1400|100|1100|200", "3|k3|4300|4500|200|4100|200"]
    );
    assert_eq!(
        select("kernels", "rank pid thread gpu range range_id call_id dispatch_index grid_size"),
        ["3|7|7|2|outer|2|0|1|64", "3|7|7|2|null|null|2|2|64"]
    );
    assert_eq!(
        select("copies", "bytes direction queue range"),
        ["64|host_to_device|1|in \"ner", "null|host_to_device|1|in \"ner"]
    );
    assert_eq!(
        select("calls", "id api kernel gpu bytes range_id"),
        ["0|hip|k1|2|null|2", "1|hip|null|2|64|1", "2|hip|k3|2|null|null"]
    );
    assert_eq!(select("calls", "arguments")[1], "(dst=0x1, src=0x2, sizeBytes=64, kind=1)");
    assert_eq!(
        select("ranges", "id name kind range gpu"),
        ["0|mark|mark|in \"ner|null", "1|in \"ner|pushed|outer|null", "2|outer|pushed|null|null"]
    );
    assert_eq!(
        select("counters", "kernel_id kernel name value range"),
        [
            "null|internal|A|9.0|null",
            "null|internal|B|9.0|null",
            "0|k1|A|1.0|outer",
            "0|k1|B|null|outer",
            "3|k3|A|3.0|null",
            "3|k3|B|0.25|null"
        ]
    );
}

#[test]
fn pytorchs_kernels_have_their_operators_and_their_step() {
    let folder = raw(&[("trace.json", kineto::TRACE)]);
    let (_outcome, dataset) = export(folder.path());
    let kernels = |columns| select(&dataset, "kernels", columns);
    assert_eq!(
        kernels("name start_ns grid_size workgroup_size operator input_shapes input_types")[0],
        r#"gemm<é, "x">|1751410836000030001|1024|256|aten::addmm|[[8,16],[]]|["long int","Scalar"]"#
    );
    assert_eq!(
        kernels("rank stream collective collective_bytes collective_group_size")[2..],
        ["3|0|null|null|null", "3|5|allreduce|2000|8"]
    );
    // The backward pass is on another thread, which works for the step.
    let ranges = select(&dataset, "ranges", "id name");
    for table in ["kernels", "copies", "calls"] {
        let rows = select(&dataset, table, "range_id range");
        assert!(rows.iter().all(|row| row.ends_with("|step") && ranges.contains(row)), "{rows:?}");
    }
    assert!(ranges.contains(&kernels("operator_id operator")[3]));
    let mut outside = select(&dataset, "ranges", "range name");
    outside.retain(|row| !row.starts_with("step|"));
    assert_eq!(outside, ["null|step"]);
}

#[test]
fn times_that_cannot_be_true_are_null() {
    let times = |input: PathBuf| {
        let (_outcome, dataset) = export(input);
        select(&dataset, "kernels", "start_ns duration_ns launch_ns")
    };
    assert_eq!(times(fault_folder("end-before-begin")), ["10000|5000|9000", "null|null|null"]);
    assert_eq!(times(fault_folder("begin-before-dispatch/results.csv"))[1], "null|null|null");
    assert_eq!(times(fault_folder("mixed-pass-times/pmc_perf.csv"))[0], "21000010000|50000|null");
    assert_eq!(times(fault_folder("passes-reordered")), ["null|null|null"; 2]);
    let durations = raw(&[("r.csv", "Index,KernelName,DurationNs\n0,k,70\n")]);
    assert_eq!(times(durations.path().join("r.csv")), ["null|70|null"]);
}

#[test]
fn passes_give_one_row_for_each_dispatch_and_counter() {
    let (_outcome, dataset) = export(fault_folder("passes-reordered"));
    assert_eq!(
        select(&dataset, "kernels", "name grid_size workgroup_size lds_bytes arch_vgpr sgpr vgpr"),
        ["alpha|1024|64|0|8|16|null", "beta|1024|64|0|8|16|null"]
    );
    assert_eq!(
        select(&dataset, "counters", "kernel_id name value"),
        ["0|SQ_WAVES|1.0", "0|GRBM_COUNT|1000.0", "1|SQ_WAVES|2.0", "1|GRBM_COUNT|2000.0"]
    );
    let pass = |value| dispatch(0, 7, "k", &format!("\n  A ({value})"));
    let repeated = raw(&[("input0/results.txt", pass(1)), ("input1/results.txt", pass(2))]);
    let (_outcome, dataset) = export(repeated.path());
    assert_eq!(select(&dataset, "counters", "name value"), ["A|2.0"]);
}

#[test]
fn row_groups_keep_every_row_in_order() {
    let folder = tempfile::tempdir().unwrap();
    // A group is sized for dispatches that have every counter, and only the first has these.
    let wide: String = (0..4000).map(|number| format!("  Rare{number} (1)\n")).collect();
    Recipe { launches: 100, counters: 1, ..Recipe::default() }.write(folder.path());
    let path = folder.path().join("results.txt");
    let text = dispatch(0, 7, "wide", "") + &wide + &fs::read_to_string(&path).unwrap();
    fs::write(path, text).unwrap();
    let (_outcome, dataset) = export(folder.path());
    assert_eq!(parts(&dataset, "counters")[0].num_row_groups(), 4);
    let expected = [0; 4000].into_iter().chain(1..=100).map(|id| id.to_string());
    assert_eq!(select(&dataset, "counters", "kernel_id"), Vec::from_iter(expected));
}

/// Requires that a table's durations add up, by name, to a field of one of the summary's sections.
#[track_caller]
fn assert_sums(outcome: &Outcome, rows: Vec<String>, section: &str, field: &str) {
    let mut sums = BTreeMap::<String, u64>::new();
    for row in rows {
        let (name, duration) = row.rsplit_once('|').unwrap();
        *sums.entry(name.into()).or_default() += duration.parse().unwrap_or(0);
    }
    let summary = outcome.json("r.summary.json");
    let entry = |row: &serde_json::Value| {
        (row["name"].as_str().unwrap().to_owned(), row[field].as_u64().unwrap_or(0))
    };
    let mut expected: BTreeMap<_, _> =
        summary[section].as_array().unwrap().iter().map(entry).collect();
    for totals in [&mut sums, &mut expected] {
        totals.retain(|_, total| *total > 0);
    }
    assert_eq!(sums, expected, "{section}");
}

#[test]
fn samples_have_their_stacks_and_add_up_to_the_summary() {
    let (outcome, dataset) = export(fixture("stored/regions"));
    let of_timer = |timer: &str, columns: &str| {
        let rows = select(&dataset, "samples", &format!("timer {columns}"));
        Vec::from_iter(rows.iter().filter_map(|row| Some(row.strip_prefix(timer)?.to_owned())))
    };
    assert_sums(&outcome, of_timer("cpu|", "name duration_ns"), "functions", "self_ns");
    // The CPU timer's samples come from a profile, and the others from the trace.
    assert!(of_timer("cpu|", "start_ns range").iter().all(|row| row == "null|null"));
    assert!(of_timer("real|", "range").iter().any(|range| range != "null"));
    let stacks = of_timer("real|", "name stack");
    let ends_with_name = |row: &String| row.ends_with(row.split_once('|').unwrap().0);
    assert!(stacks.iter().all(ends_with_name) && stacks.iter().any(|row| row.contains(";main;")));
}

#[test]
fn real_runs_add_up_to_the_summary() {
    let Some(corpus) = outside_data("corpus") else { return };
    for input in [
        "raw/hip-trace-gemm",
        "raw/counters-rocblas-gfx90a",
        "csv/kokkos-gfx906-hip-trace/results.db",
        "kineto/hta-mi250",
        "rocprofv3/course-trace",
        "rocprofv3/course-counters",
        "compute/vcopy-MI200",
    ] {
        let (outcome, dataset) = export(corpus.join(input));
        assert!(!select(&dataset, "kernels", "id").is_empty(), "{input}");
        assert!(!select(&dataset, "counters", "kernel_id").contains(&"null".into()), "{input}");
        for table in ["kernels", "copies"] {
            assert_sums(&outcome, select(&dataset, table, "name duration_ns"), table, "total_ns");
        }
    }
}
