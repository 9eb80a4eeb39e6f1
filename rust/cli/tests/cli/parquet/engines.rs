//! The manual's queries, in real DuckDB and Spark.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use rocprof_report_tests::synthetic::Recipe;
use rocprof_test_support::{repository, run, skip};
use serde_json::{Value, json};

use super::script;

const RANKS: u64 = 1024;

/// The code blocks of one language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)).collect()
}

/// Rows in order of their text, with fractions rounded, because engines add in any order.
fn normalized(rows: impl IntoIterator<Item = Value>) -> Vec<String> {
    let show = |value: &Value| match value.as_f64().filter(|_| value.is_f64()) {
        Some(number) => format!("{number:.9e}"),
        None => value.to_string(),
    };
    let join = |row: Value| Vec::from_iter(row.as_array().unwrap().iter().map(show)).join("|");
    let mut rows: Vec<_> = rows.into_iter().map(join).collect();
    rows.sort();
    rows
}

/// What the query with this title must give, from the summary and from the CSV of counters.
fn expected(title: &str, summary: &Value, csv: &str) -> Vec<Value> {
    let section = |key: &str| summary[key].as_array().unwrap().iter();
    let name = |row: &Value| row["name"].as_str().unwrap().to_owned();
    // A process is named as in "rank 3, pid 4711 on node0".
    let rank = |row: &Value| name(row).split([' ', ',']).nth(1).unwrap().parse::<u64>().unwrap();
    let machine = |row: &Value| name(row).rsplit(' ').next().unwrap().to_owned();
    match title {
        "Time by kernel" => {
            section("kernels").map(|it| json!([it["name"], it["calls"], it["total_ns"]])).collect()
        }
        "Time by rank" => (section("processes"))
            .map(|it| json!([rank(it), machine(it), it["calls"], it["total_ns"]]))
            .collect(),
        "Stragglers" => {
            section("processes").take(10).map(|it| json!([rank(it), it["to_mean_ratio"]])).collect()
        }
        // "main" is no pushed range.
        "Time by range" => (section("ranges").filter(|it| it["name"] != "main"))
            .map(|it| json!([it["name"], it["operations"], it["gpu_ns"]]))
            .collect(),
        "A counter per microsecond of each kernel" => {
            let mut totals = BTreeMap::<String, f64>::new();
            for row in csv::Reader::from_reader(csv.as_bytes()).deserialize() {
                let row: BTreeMap<String, String> = row.unwrap();
                let value: f64 = row["TCC_REQ[0]"].parse().unwrap();
                *totals.entry(row["KernelName"].clone()).or_default() += value;
            }
            let row = |it: &Value| {
                let total = totals[&name(it)];
                json!([it["name"], total, 1000.0 * total / it["total_ns"].as_f64().unwrap()])
            };
            section("kernels").map(row).collect()
        }
        "Calls" => {
            section("calls").map(|it| json!([it["name"], it["calls"], it["total_ns"]])).collect()
        }
        "Copies" => (section("copies"))
            .map(|it| json!([it["name"], it["calls"], it["total_ns"], it["bytes"]]))
            .collect(),
        "Processes" => vec![json!([RANKS])],
        "An empty table" => vec![json!([0, null])],
        _ => panic!("nothing checks the query '{title}'"),
    }
}

/// These cover the tables that the manual's queries leave out.
const FURTHER_QUERIES: [&str; 4] = [
    "-- Calls\nSELECT name, count(*), sum(end_ns - start_ns) FROM calls WHERE api = 'hip' GROUP BY name",
    "-- Copies\nSELECT name, count(*), sum(duration_ns), sum(bytes) FROM copies GROUP BY name",
    "-- Processes\nSELECT count(DISTINCT process_id) FROM ranges WHERE is_finished",
    "-- An empty table\nSELECT count(*), max(stack) FROM samples",
];

#[test]
fn the_manuals_queries_agree_with_the_summary_on_1024_ranks() {
    let packages = repository().join("build/query-engines");
    if !packages.is_dir() {
        return skip("scripts/setup-tests has not been run");
    }
    let folder = tempfile::tempdir().unwrap();
    let traced =
        Recipe { hip: true, hsa: true, roctx: true, timestamps: true, ..Recipe::default() };
    Recipe { launches: 4, more_processes: RANKS - 1, counters: 2, ..traced }
        .write_ranks(&folder.path().join("raw"));
    let messages = script(folder.path(), "tasks 4 raw -f parquet,summary-json,csv -o run");
    assert!(!messages.contains("warning"), "{messages}");
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let (summary, csv) = (read("run.summary.json").parse::<Value>().unwrap(), read("run.csv"));
    assert_eq!(summary["processes"].as_array().unwrap().len() as u64, RANKS);

    let page = fs::read_to_string(repository().join("docs/reference/parquet.md")).unwrap();
    let mut queries = blocks(&page, "sql\n");
    assert_eq!(queries.len(), 5);
    queries.extend(FURTHER_QUERIES);
    let mut python = Command::new("python3");
    python.arg(repository().join("test/report/query_engines.py"));
    python.arg(json!({"setup": blocks(&page, "python\n"), "queries": queries}).to_string());
    python.env("PYTHONPATH", packages).env_remove("SPARK_HOME").current_dir(folder.path());
    let finished = run(&mut python);
    assert_eq!(finished.status, 0, "{}", finished.stderr);

    let results: Value = finished.stdout.parse().unwrap();
    for (number, query) in queries.iter().enumerate() {
        let title = query.lines().next().unwrap().trim_start_matches("-- ");
        let expected = normalized(expected(title, &summary, &csv));
        assert!(!expected.is_empty(), "{title}");
        for engine in ["DuckDB", "Spark"] {
            let rows = results[engine][number].as_array().unwrap().clone();
            assert_eq!(normalized(rows), expected, "{title}, in {engine}");
        }
    }
}
