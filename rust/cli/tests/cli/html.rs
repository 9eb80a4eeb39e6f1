//! The page's figures and its size. `test/report/page` tries it in a browser.

use rocprof_test_support::outside_data;
use serde_json::{Value, json};

use crate::harness::{Outcome, dispatch};

/// What docs/reference/page.md promises.
const MAX_BYTES: usize = 15_000_000;

fn page(files: &[(&str, String)], inputs: &str) -> (Value, usize) {
    let outcome = Outcome::among(files, &format!("report {inputs} -f html"));
    parsed(&outcome.succeeded().text("results.html"))
}

/// A page's JSON, and its size.
fn parsed(text: &str) -> (Value, usize) {
    let data = text.split_once(r#"id="run">"#).unwrap().1.split_once('<').unwrap().0;
    (serde_json::from_str(data).unwrap(), text.len())
}

#[test]
fn every_figure() {
    let call = |index, name, begin: u64, end: u64, value: &str| {
        dispatch(index, 7, name, &format!(", time(1,{begin},{end},{end})\n  A ({value})"))
    };
    let results = [
        call(0, "big.kd", 1000, 5096, "1"),
        call(1, "small", 5000, 6000, "0"),
        call(2, "big.kd", 9192, 10_216, "nan"),
        call(3, "big.kd", 16_360, 17_384, "4"),
    ];
    let (mut page, _) = page(&[("results.txt", results.concat())], ".");
    let doubt = &page["kernels"]["rows"][0]["advice"].take()[0];
    assert!(doubt["saving_ns"] == 0 && doubt["text"].as_str().unwrap().contains("too short"));
    assert_eq!([&page["calls"], &page["total_ns"]], [4, 7144]);
    let mut histogram = [0; 32];
    (histogram[0], histogram[31]) = (2, 1);
    let big = json!({
        "name": "big", "calls": 3, "total_ns": 6144,
        "spread": {"min_ns": 1024, "median_ns": 1024, "p95_ns": 4096, "max_ns": 4096,
                   "histogram": histogram, "trend_ns": [4096, 1024, 1024]},
        "launch": [["grd", 64, 64]],
        "counters": {"count": 1, "names": 0, "rows": [[2.5, 1, 4]]},
        "metrics": [], "advice": null,
    });
    assert_eq!(page["kernels"]["rows"][0], big);
    assert_eq!(page["counter_names"], json!([["A"]]));

    // The first two calls overlap by 96 ns, which count once.
    let (activity, lane) = (&page["activity"], &page["activity"]["lanes"][0]);
    assert_eq!([&activity["span_ns"], &activity["bin_ns"]], [16_384, 2]);
    assert_eq!(lane["busy_ns"], 7048.0);
    let bin = |ns: usize| {
        (lane["busy"][ns / 2].as_u64().unwrap(), &lane["colours"].as_str().unwrap()[ns / 2..][..1])
    };
    assert_eq!([bin(4094), bin(4096), bin(16_382)], [(1000, "0"), (1000, "1"), (1000, "0")]);
    assert_eq!(bin(5000).0, 0);
    assert_eq!(page["processes"]["rows"][0]["times_ns"], json!([6144, 1000, 0, 0, 0, 0, 0, 0]));
}

/// rocprofiler-compute collects about this many counters.
#[test]
fn hundreds_of_kernels_keep_a_thousand_counters_each() {
    let cells = |cell: &dyn Fn(u64) -> String| String::from_iter((0..1000).map(cell));
    let mut text = format!("Index,KernelName{}\n", cells(&|at| format!(",TCC_COUNTER_{at}")));
    for kernel in 0..200 {
        text +=
            &format!("{kernel},k{kernel:03}{}\n", cells(&|at| format!(",{}", kernel << 32 | at)));
    }
    let (page, _) = page(&[("c.csv", text)], "c.csv");
    let last = &page["kernels"]["rows"][199]["counters"];
    assert_eq!([&last["rows"][999], &last["names"]], [199_u64 << 32 | 999, 0]);
    assert_eq!(page["counter_names"][0][999], "TCC_COUNTER_999");
}

#[test]
fn a_real_workload_keeps_all_counters_and_metrics() {
    let Some(folder) = outside_data("corpus/compute/mixbench-mi200") else { return };
    let (page, _) = parsed(&Outcome::report(folder, "html").text("r.html"));
    let kernels = page["kernels"]["rows"].as_array().unwrap();
    assert_eq!((kernels.len(), &page["analysed_kernels"]), (167, &json!(167)));
    for counters in kernels.iter().map(|kernel| &kernel["counters"]) {
        let kept = counters["rows"].as_array().unwrap().len();
        assert!(kept > 900 && counters["count"] == kept, "{kept} of {}", counters["count"]);
    }
}

#[test]
fn many_kernels_keep_their_sum() {
    let rows = (0..30_000_u64).map(|at| format!("k{at},1,{}\n", at + 1));
    let text = rows.fold("Name,Calls,TotalDurationNs\n".to_string(), |text, row| text + &row);
    let (page, bytes) = page(&[("s.csv", text)], "s.csv");
    let kernels = &page["kernels"];
    assert_eq!([&kernels["count"], &page["total_ns"]], [30_000, 30_000 * 30_001 / 2]);
    assert_eq!(
        (kernels["rows"].as_array().unwrap().len(), &kernels["rows"][0]["name"]),
        (5000, &json!("k29999"))
    );
    assert!(bytes < MAX_BYTES);
}

/// Every list is too long at once, and every name is of the character that takes the most bytes.
#[test]
fn nothing_makes_it_large() {
    let long = |at: u64, length: usize| format!("{at}{}", "<".repeat(length));
    let counters: String = (0..4000).map(|at| format!(",{}", long(at, 130))).collect();
    let mut wide = format!("Index,KernelName,pid,BeginNs,EndNs{counters}\n");
    for at in 0..60 {
        let name = long(at, if at == 0 { 1 << 20 } else { 5000 });
        wide +=
            &format!("{at},{name},1,1,{}{}\n", 999_999 - at, ",1234567.0123456789".repeat(4000));
    }
    wide += "Index,KernelName,pid,gpu-id,BeginNs,EndNs\n";
    wide.extend((0..2500).map(|at| format!("0,k,{},{at},1,{}\n", at + 2, 1000 + at)));
    wide += &format!("0,k,{},0,1,2\n", long(0, 600)).repeat(200);
    let statistics = (0..300).fold("Name,Calls,TotalDurationNs\n".to_string(), |text, at| {
        text + &long(at, 200) + ",1,1\n"
    });
    let names = ["a.csv", "hip_stats.csv", "copy_stats.csv"]
        .map(|name| format!("{}/{name}", "<".repeat(250)));
    let files = [(&*names[0], wide), (&names[1], statistics.clone()), (&names[2], statistics)];
    let (page, bytes) = page(&files, &names.join(" "));
    assert!((5_000_000..MAX_BYTES).contains(&bytes), "{bytes}");

    let processes = page["processes"]["rows"].as_array().unwrap();
    assert_eq!((processes.len(), &page["processes"]["count"]), (2048, &json!(2501)));
    assert_eq!([&processes[1]["times_ns"][0], &processes[2047]["times_ns"][0]], [999, 3498]);
    let lanes = page["activity"]["lanes"].as_array().unwrap();
    assert_eq!(lanes.iter().map(|lane| lane["gpus"].as_u64().unwrap()).sum::<u64>(), 2500);
    assert_eq!(page["kernels"]["rows"][1]["name"].as_str().unwrap().chars().count(), 4000);
}

/// So many call paths have such long names that only the greatest fit.
#[test]
fn a_flame_graph_keeps_its_greatest_frames() {
    let row = |at: u64| {
        let prefix = format!("|0>>> f{at}{}", "<".repeat(300));
        format!(
            "{{\"hash\":0,\"prefix\":\"{prefix}\",\"depth\":0,\"entry\":{{\"laps\":1,\"accum\":{at}}}}},\n"
        )
    };
    let text = format!("{{\"timemory\":\n{}", String::from_iter((1..=2000).map(row)));
    let (page, bytes) = page(&[("sampling_cpu_clock.json", text)], ".");
    let graph = &page["flame_graphs"][0];
    assert_eq!([&graph["total_ns"], &graph["frames"]["count"]], [2000 * 2001 / 2, 2000]);
    let rows = graph["frames"]["rows"].as_array().unwrap();
    assert!(rows.len() > 200 && bytes < 1_000_000, "{} rows, {bytes} bytes", rows.len());
    assert!(rows.iter().all(|row| row[2].as_u64().unwrap() > 2000 - rows.len() as u64));
}

#[test]
fn a_comparison_of_any_size_is_a_small_page_that_keeps_the_exit_status() {
    let statistics = |slowed: u64| {
        let row = |at| {
            format!("{at}{},1,{}\n", "<".repeat(500), if at == slowed { 9_000_000 } else { 1000 })
        };
        format!("Name,Calls,TotalDurationNs\n{}", String::from_iter((1..6000).map(row)))
    };
    let files = [("a.csv", statistics(0)), ("b.csv", statistics(5999))];
    let outcome = Outcome::among(&files, "diff a.csv b.csv -f html --fail-above 10");
    let (page, bytes) = parsed(&outcome.finished.stdout);
    assert_eq!((outcome.finished.status, &page["fails"]), (1, &json!(true)));
    assert_eq!(page["kernels"]["count"], 5999);
    assert!(page["kernels"]["rows"][0]["name"].as_str().unwrap().starts_with("5999<"));
    assert!(bytes < MAX_BYTES);
}

#[test]
fn the_ending_html_is_dropped_only_if_the_page_is_asked_for() {
    let files = [("in.stats.csv", b"Name,Calls,TotalDurationNs\nk,1,5\n".as_slice())];
    for (format, written) in [("html", "x.html"), ("summary-csv", "x.html.summary.csv")] {
        let outcome = Outcome::among(&files, &format!("report in.stats.csv -o x.html -f {format}"));
        assert!(outcome.succeeded().path().join(written).exists(), "{format}");
    }
}
