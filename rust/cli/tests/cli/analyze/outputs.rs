//! The formats, the options, and what is said to be missing.

use serde_json::{Value, json};

use super::{Dispatch, analysis, assert_near, csv, each, printed};
use crate::harness::Outcome;

fn columns(text: &str, names: &[&str]) -> Vec<String> {
    Outcome::among(&[("out.csv", text)], "--version").columns("out.csv", names)
}

#[test]
fn a_kernel_has_ratios_of_sums_over_the_dispatches_that_have_the_counters() {
    let hits =
        |hit, miss| Dispatch::healthy("k").with(&[("TCC_HIT_sum", hit), ("TCC_MISS_sum", miss)]);
    let uncounted =
        hits(9e9, 0.0).with(&[("EndNs", 9e6)]).without("TCC_MISS_sum").without("FETCH_SIZE");
    let dispatches = [hits(90.0, 10.0), hits(0.0, 900.0).with(&[("EndNs", 4e6)]), uncounted];
    let metrics = &analysis(&dispatches)["kernels"][0]["metrics"];
    assert_near(&metrics["l2_hit_percent"], 9.0);
    assert_near(&metrics["fabric_read_gb_per_s"], 2.0 * 640e3 * 1024.0 / 4e6);

    let rows = printed(&dispatches, "--gpu MI250X --per-dispatch -f csv");
    let names =
        ["format_version", "kernel", "dispatch", "duration_ns", "l2_hit_percent", "valu_gflops"];
    assert_eq!(
        columns(&rows, &names),
        ["1|k|0|1000000|90|", "1|k|1|3000000|0|", "1|k|2|8000000||"]
    );
}

#[test]
fn the_roofline_takes_measured_ceilings_where_there_are_some() {
    let mut kernel = Dispatch::healthy("k");
    let zeros = ["SQ_INSTS_VALU_ADD_F32", "SQ_INSTS_VALU_MUL_F32", "SQ_INSTS_VALU_TRANS_F32"];
    kernel = kernel.with(&zeros.map(|name| (name, 0.0))).with(&[("SQ_INSTS_VALU_FMA_F32", 1024e4)]);
    let mut files = vec![
        ("w/pmc_perf.csv", csv(&[kernel])),
        (
            "w/sysinfo.csv",
            "workload_name,gpu_arch,gpu_model,cu_per_gpu\nw,gfx90a,MI200,110\n".into(),
        ),
    ];
    for (ceiling, is_measured) in [(23_936.0, false), (21_000.5, true)] {
        let outcome = Outcome::among(&files, "analyze w -f json").succeeded();
        let found: Value = serde_json::from_str(&outcome.warns(&[]).finished.stdout).unwrap();
        let expected = json!([{"name": "valu_f32", "rate": 1310.72, "ceiling": ceiling,
            "is_ceiling_measured": is_measured, "flop_per_byte": 1.0}]);
        assert_eq!(found["kernels"][0]["roofline"]["pipes"], expected);
        files.push((
            "w/roofline.csv",
            "\u{feff}device;HBMBw;FP32Flops\r\n;GB/s;GFLOP/s\r\n0; 1400; 21000,5\r\n".into(),
        ));
    }
}

#[test]
fn a_damaged_ceiling_is_reported() {
    let files = [
        ("w/pmc_perf.csv", csv(&[Dispatch::healthy("k")])),
        ("w/roofline.csv", "device,HBMBw\n0,about 9\n".into()),
    ];
    Outcome::among(&files, "analyze w")
        .succeeded()
        .warns(&["roofline.csv: expected a bandwidth or a rate, found 'about 9'"]);
}

#[test]
fn the_text_has_the_verdict_the_advice_and_the_command() {
    let text = printed(&[Dispatch::healthy("k\u{1b}[2J").with(&[("scr", 64.0)])], "--gpu mi250x");
    for part in [
        "  Time          1 call of 1.00 ms, 100.0% of all kernels' time, on MI250X (gfx90a)\n",
        "  Bound by      memory bandwidth (80% of its ceiling)\n",
        "  Occupancy     8 of 8 waves a SIMD\n",
        "   1. Up to 900 us (90.0% of all kernels' time) in k",
        "    rocprof-rs run --preset all -- PROGRAM\n",
    ] {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }
    assert!(!text.contains('\u{1b}'));
}

#[test]
fn without_the_gpu_it_asks_for_it_and_gives_what_needs_none() {
    let found: Value =
        serde_json::from_str(&printed(&[Dispatch::healthy("k")], "-f json")).unwrap();
    assert_eq!(each(&found["missing"], "kind"), ["gpu", "counters"]);
    assert_near(&found["kernels"][0]["metrics"]["hbm_traffic_gb_per_s"], 1310.72);
    assert_eq!(found["kernels"][0]["occupancy"]["limiter"], Value::Null);
}

#[test]
fn the_gpus_beside_a_csv_count_if_they_are_of_its_process() {
    let kernel = Dispatch::healthy("k").with(&[("pid", 7.0)]);
    for (pid, gpu) in [(7, json!("MI210 (gfx90a)")), (8, Value::Null)] {
        let gpus = format!(
            "format_version,pid,gpu_id,target,product,cus,clock_mhz\n1,{pid},2,gfx90a,,104,1700\n"
        );
        let files = [("r.csv", csv(std::slice::from_ref(&kernel))), ("r.gpus.csv", gpus)];
        for input in ["r.csv", "."] {
            let outcome = Outcome::among(&files, &format!("analyze {input} -f json")).succeeded();
            let found: Value = serde_json::from_str(&outcome.warns(&[]).finished.stdout).unwrap();
            assert_eq!(found["kernels"][0]["gpu"], gpu);
        }
    }
}

#[test]
fn kernels_are_selected_and_their_names_stay_text() {
    let kernels = [Dispatch::healthy("\"=gemm<1, 2>\""), Dispatch::healthy("copy")];
    let rows = printed(&kernels, "--gpu MI250X -f csv --kernel ge.m");
    assert_eq!(
        columns(&rows, &["kernel", "bound", "limiter", "waves_per_simd"]),
        ["'=gemm<1, 2>|hbm|none|8"]
    );
    assert_eq!(columns(&printed(&kernels, "--per-dispatch --kernel ^co"), &["kernel"]), ["copy"]);
}

#[test]
fn mistakes_are_named() {
    let files = [("r.csv", csv(&[Dispatch::healthy("k")]))];
    for (options, status, cause) in [
        ("--kernel other", 1, "r.csv: there is no kernel that matches 'other'"),
        ("--per-dispatch -f json", 1, "--per-dispatch prints only CSV"),
        ("--gpu H100", 2, "expected one of MI50, MI60"),
    ] {
        Outcome::among(&files, &format!("analyze r.csv {options}")).failed(status, cause);
    }
}

#[test]
fn the_summary_shows_counters_and_verdicts() {
    let gpus = "format_version,pid,gpu_id,target,product,cus,clock_mhz\n1,0,2,gfx90a,,110,1700\n";
    let files = [("r.csv", csv(&[Dispatch::healthy("k")])), ("r.gpus.csv", gpus.into())];
    let outcome = Outcome::among(&files, "report r.csv -o s -f summary,summary-json").succeeded();
    let text = &outcome.finished.stdout;
    assert!(
        text.contains("  k\n    SQ_WAVES 262144, GRBM_GUI_ACTIVE 1700000, FETCH_SIZE 640000,"),
        "{text}"
    );
    assert!(text.ends_with("    bound by: memory bandwidth (80% of its ceiling)\n"), "{text}");
    let kernel = &outcome.json("s.summary.json")["kernel_counters"][0];
    assert_eq!((&kernel["bound"], &kernel["counters"]["VALUBusy"]), (&json!("hbm"), &json!(10.0)));
}

#[test]
fn diff_names_the_metrics_that_moved_with_the_time() {
    let (slower, same) = (Dispatch::healthy("slower"), Dispatch::healthy("same"));
    let old = csv(&[slower.clone(), same.clone()]);
    let more = [("FETCH_SIZE", 1_280_000.0)];
    let new = csv(&[slower.with(&more).with(&[("EndNs", 3e6)]), same.with(&more)]);
    let files = [("old.csv", old), ("new.csv", new)];
    let diff = |format| {
        Outcome::among(&files, &format!("diff old.csv new.csv -f {format}"))
            .succeeded()
            .finished
            .stdout
    };
    let moved = &serde_json::from_str::<Value>(&diff("json")).unwrap()["moved_metrics"];
    assert_eq!(each(moved, "name"), ["hbm_read_bytes", "fetch_to_write_ratio"]);
    assert_eq!(each(moved, "kernel"), ["slower"; 2]);
    assert!(diff("text").contains("Metrics that moved with the time\n"));
    let rows = columns(&diff("csv"), &["kernel", "figure", "old", "new"]);
    assert!(rows.contains(&"slower|metric:fetch_to_write_ratio|1|2".into()), "{rows:?}");
}
