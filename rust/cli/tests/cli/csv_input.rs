//! Results CSVs as the input of `report`: as rocprof writes them, and as spreadsheets save them.

use std::fs;

use rocprof_report_tests::synthetic::Recipe;
use rocprof_test_support::outside_data;

use crate::harness::{Outcome, fault_folder};

const CLEAN: &str = "\
Index,KernelName,gpu-id,pid,grd,Waves,Busy,DispatchNs,BeginNs,EndNs,CompleteNs
0,\"k<1, 2>(int)\",2,7,1024,4096,1.5,900,1000,3000,3100
1,\"é\",2,7,64,None,12.375,3900,4000,4500,4600
";
const STATISTICS: &str = "\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"\n";

fn convert(text: impl AsRef<[u8]>) -> Outcome {
    Outcome::among(&[("in.csv", text)], "report in.csv -o r -f csv,summary-csv")
}

fn kernels(outcome: &Outcome) -> Vec<String> {
    let rows = outcome.columns("r.summary.csv", &["section", "name", "calls", "total_ns"]);
    rows.iter().filter_map(|row| Some(row.strip_prefix("kernels|")?.into())).collect()
}

#[test]
fn both_of_our_forms_give_back_themselves_and_the_same_summary() {
    let raw = tempfile::tempdir().unwrap();
    let recipe = Recipe { launches: 3000, counters: 24, timestamps: true, ..Recipe::default() };
    Recipe { more_processes: 1, ..recipe }.write(raw.path());
    for formats in ["csv,summary-csv", "csv,stats,summary-csv"] {
        let first = Outcome::report(raw.path(), formats);
        let second = Outcome::report(first.path().join("r.csv"), formats);
        second.warns(&[]);
        for name in ["r.csv", "r.summary.csv"] {
            assert!(first.text(name) == second.text(name), "{formats}: {name}");
        }
    }
}

#[test]
fn what_a_spreadsheet_saves_gives_the_clean_result() {
    let german = "sep=;\nMy run;;\n;;;\n\
        index;Kernel Name;GPU-ID;PID;GRD;Waves;Busy;DispatchNs;BeginNs;EndNs;CompleteNs;\n\
        1;é;2;7;64;;12,375;3.900;4.000;4.500;4.600;\n\n\
        0;k<1, 2>(int);2;7;1.024;4.096;1,5;900;1.000;3.000;3.100;\n;;;;\n";
    let omniperf = CLEAN
        .replace("Index,KernelName,gpu-id,pid,grd", "Dispatch_ID,Kernel_Name,GPU_ID,pid,Grid_Size")
        .replace("BeginNs,EndNs", "Start_Timestamp,End_Timestamp");
    let utf16 = format!("\u{feff}{}", german.replace(';', "\t"));
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let variants: [Vec<u8>; _] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.trim_end().replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('"', "").into(),
        CLEAN.replace("4096", "\"4,096\"").replace(",1000,", ", 1000.00 ,").into(),
        rows.lines().map(|row| format!("{header}\n{row}\n")).collect::<String>().into(),
        omniperf.into(),
        german.into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let sorted = |text: &str| {
        let cells =
            |row: &str| row.split(',').map(String::from).collect::<std::collections::BTreeSet<_>>();
        text.lines().map(cells).collect::<Vec<_>>()
    };
    for (at, variant) in variants.iter().enumerate() {
        let outcome = convert(variant).succeeded();
        outcome.warns(&["dispatch 1 (é): fewer counters"]);
        assert_eq!(sorted(&outcome.text("r.csv")), sorted(CLEAN), "{at}");
        assert_eq!(outcome.columns("r.csv", &["Waves", "Busy"]), ["4096|1.5", "None|12.375"]);
    }
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    for (text, part) in [
        ("Index;KernelName;Busy\r\n\r\n0;k;12,375\r\n", "in.csv:3: 12,375 may be 12.375 or 12375"),
        (
            "Index,KernelName,BeginNs,EndNs\n0,k,1.2E+16,1.2E+16\n",
            "in.csv:2: BeginNs and EndNs were rounded",
        ),
        ("Index,KernelName,EndNs,endns\n", "in.csv:1: two columns have the same meaning"),
        ("a,b\n1,2\n", "in.csv: it is not named like a raw file, and has no header"),
        ("", "in.csv: the file is empty"),
    ] {
        convert(text).failed(1, part);
    }
    let counters: String = (0..17_000).map(|at| format!(",c{at}")).collect();
    convert(format!("Index,KernelName{counters}\n"))
        .failed(1, "more than 16384 different counters");
}

#[test]
fn rounded_times_give_way_to_durations() {
    let header = "Index,KernelName,BeginNs,EndNs,DurationNs\n";
    let short = convert(format!(
        "{header}0,k,1.20736E+16,1.20736E+16,700\n1,k,1.20736E+16,1.20736E+16,50\n"
    ));
    short.warns(&["in.csv:2: BeginNs and EndNs are missing or rounded"]);
    assert_eq!(kernels(&short), ["k|2|750"]);
    assert!(!short.text("r.summary.csv").contains("gpus"));
    let files = [("in.csv", format!("{header}0,k,1.20736E+16,1.20736E+16,700\n"))];
    let all = Outcome::among(&files, "report in.csv -o r -f csv,stats,json,perfetto");
    assert_eq!(all.columns("r.csv", &["BeginNs", "EndNs", "DurationNs"]), ["None|None|700"]);
    assert!(all.slices().is_empty() && crate::perfetto::decode(&all).slices.is_empty());
    let fifteen_digits = convert(format!("{header}0,k,12073606707552900,12073606707559100,6240\n"));
    assert_eq!(kernels(fifteen_digits.warns(&[])), ["k|1|6240"]);
    let edited = convert(format!("{header}0,k,1000,3000,5\n"));
    assert_eq!(kernels(edited.warns(&["DurationNs is not EndNs less BeginNs"])), ["k|1|2000"]);
}

#[test]
fn damaged_rows_are_skipped_and_named() {
    let outcome = convert(
        "Index,KernelName,Busy,BeginNs,EndNs\n0,\"a\nb\",1,10,20\n\n1,k,1,5,10,20\n2,k,1,x,20\n\
         3,'=k,high,10,30\n,,7,,\n4,k,1,10,\n5,\"k,1,10,20\n6,k,1,10,20\n",
    );
    outcome.warns(&[
        "in.csv:5: skipped a damaged row: expected 5 fields, found 6",
        "in.csv:6: skipped a damaged row: expected a whole number: x",
        "in.csv:8: skipped a damaged row: expected a name",
        "in.csv:9: skipped a damaged row: expected both BeginNs and EndNs",
        "in.csv:10: skipped a damaged row of 2 lines: expected 5 fields, found 2",
        "in.csv:7: Busy has values that are no numbers",
        "fewer counters",
    ]);
    assert_eq!(kernels(&outcome), ["'=k|1|20", "a\nb|1|10"]);
}

#[test]
fn files_with_other_counters_are_passes() {
    let files = [
        ("times.csv", "Index,KernelName,pid,BeginNs,EndNs\n0,k,7,10,20\n"),
        ("counters.csv", "Index,KernelName,pid,A\n0,k,8,5\n"),
        ("times.stats.csv", &format!("{STATISTICS}k,1,10,10,100.0\n")),
    ];
    let outcome = Outcome::among(
        &files,
        "report times.csv counters.csv times.stats.csv -o r -f csv,summary-csv",
    );
    outcome.warns(&["times.stats.csv: not used"]);
    assert_eq!(outcome.columns("r.csv", &["pid", "A", "EndNs"]), ["7|5|20"]);
    assert_eq!(kernels(&outcome), ["k|1|10"]);
}

#[test]
fn statistics_of_ranks_are_added_up() {
    let files = [
        (
            "a.stats.csv",
            "\"<barrier packet>\",9,900,100,90.0\nf<1, 2>(int),2,100,50,10.0\nTotal,11,1000,,\n",
        ),
        ("b.stats.csv", "\"f<1, 2>(int)\",3,200,66,100.0\n"),
        ("b.hip_stats.csv", "hipFree,4,40,10,100.0\n"),
        ("b.copy_stats.csv", "CopyHostToDevice,1,7,7,100.0\n"),
    ];
    let names = files.map(|(name, _)| name).join(" ");
    let files = files.map(|(name, rows)| (name, format!("{STATISTICS}{rows}")));
    let outcome = Outcome::among(&files, &format!("report {names} -o r -f stats,summary-csv"));
    outcome.warns(&[
        "a.stats.csv:2: <barrier packet> is left out",
        "a.stats.csv:4: a row with the sum",
    ]);
    assert_eq!(
        outcome.columns("r.summary.csv", &["section", "name", "calls", "total_ns", "mean_ns"])[..5],
        [
            "kernels|f<1, 2>(int)|5|300|60",
            "copies|CopyHostToDevice|1|7|",
            "calls|hipFree|4|40|10",
            "processes|b.stats.csv|3|200|",
            "processes|a.stats.csv|2|100|"
        ]
    );
    assert_eq!(outcome.totals("r.stats.csv"), ["f<1, 2>(int)|300"]);
    assert_eq!(outcome.totals("r.hip_stats.csv"), ["hipFree|40"]);
    Outcome::among(&files, "report b.stats.csv -f perfetto").warns(&["the input has only totals"]);
}

#[test]
fn what_rocprof_wrote_beside_an_input_is_not_replaced() {
    let files = [("results.csv", CLEAN), ("results.json", "the trace")];
    let outcome = Outcome::among(&files, "report results.csv -f csv,json,html");
    outcome.failed(1, "cannot write results.json");
    assert_eq!([outcome.text("results.csv"), outcome.text("results.json")], [CLEAN, "the trace"]);
    assert!(outcome.path().join("results.html").exists());
}

#[test]
fn other_peoples_results_are_read_and_agree_with_their_statistics() {
    let Some(corpus) = outside_data("corpus/csv") else { return };
    let entries = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        entries(corpus).flat_map(entries).filter(|path| path.extension() == Some("csv".as_ref()));
    let mut compared = 0;
    for path in paths {
        let outcome = Outcome::report(&path, "summary-csv,html");
        let expected = ["barrier", "nothing was", "no launch latency", "begins before it was"];
        let is_expected = |warning: &&str| expected.iter().any(|part| warning.contains(part));
        assert!(outcome.warnings().iter().all(is_expected), "{:?}", outcome.warnings());
        let statistics = path.with_extension("stats.csv");
        // Under a HIP trace, the statistics are not those of the dispatches.
        if statistics.exists() && !path.with_extension("hip_stats.csv").exists() {
            assert_eq!(
                kernels(&outcome),
                kernels(&Outcome::report(statistics, "summary-csv")),
                "{path:?}"
            );
            compared += 1;
        }
    }
    assert!(compared >= 4, "{compared}");
}

#[test]
fn a_counter_with_two_values_in_a_row_is_reported() {
    let outcome = convert("Index,KernelName,A,B,A,B\n0,k,1,2,5,2\n1,k,3,4,3,4\n").succeeded();
    outcome.warns(&["in.csv:2: the columns named A differ, and the last is kept"]);
    assert_eq!(outcome.columns("r.csv", &["A", "B"]), ["5|2", "3|4"]);
}

#[test]
fn where_the_rows_do_not_tell_only_the_ending_of_a_name_does() {
    for (name, expected) in [
        ("hip_stats.stats.csv", &["k|2|200"][..]),
        ("chip_stats.csv", &["k|2|200"]),
        ("stats.hip_stats.csv", &[]),
        ("copy_stats-old.csv", &[]),
    ] {
        let files = [(name, format!("{STATISTICS}k,2,200,100,100\n"))];
        let outcome = Outcome::among(&files, &format!("report {name} -o r -f summary-csv"));
        assert_eq!(kernels(&outcome), expected, "{name}");
    }
}

#[test]
fn the_rows_tell_what_statistics_are_of_whatever_the_file_is_called() {
    let sections = |name: &str, text: String| {
        let outcome =
            Outcome::among(&[(name, text)], &format!("report {name} -o r -f summary-csv"));
        let mut sections = outcome.columns("r.summary.csv", &["section"]);
        sections.retain(|section| section != "processes" && section != "families");
        (sections.join(" "), outcome.warnings().concat())
    };
    let calls = fs::read_to_string(fault_folder("api-statistics").join("out_hip_api_stats.csv"));
    for name in ["out_hip_api_stats.csv", "x.csv", "results.stats.csv", "copy_stats.csv"] {
        assert_eq!(
            sections(name, calls.as_ref().unwrap().clone()),
            ("calls calls".into(), "".into())
        );
    }
    let table = |row: &str| format!("{STATISTICS}{row},1,10,10,100\n");
    for (name, row, expected, warning) in [
        ("x.csv", "hsa_queue_create", "calls", ""),
        ("x.csv", "CopyHostToDevice", "copies", ""),
        ("x.csv", "MEMORY_COPY_HOST_TO_DEVICE", "copies", ""),
        ("x.csv", "hipSaxpy", "kernels", ""),
        ("x.csv", "HIP_API", "", "x.csv:1: not used: these are statistics of whole domains"),
        ("o_marker_api_stats.csv", "step", "ranges", ""),
        ("o_rocjpeg_api_stats.csv", "rocJpegCreate", "", "another library's calls"),
    ] {
        let (found, warnings) = sections(name, table(row));
        assert!(found == expected && warnings.contains(warning), "{row}: {found}: {warnings}");
    }
    assert_eq!(sections("joined.csv", table("k") + &table("hipFree")).0, "kernels calls");
}

#[test]
fn a_pipe_or_device_is_refused_for_what_it_is() {
    Outcome::among(&[("in.csv", CLEAN)], "diff /dev/null in.csv").failed(2, "save it as a file");
}

#[test]
fn text_in_a_heading_or_a_property_stays_one_field() {
    let run = convert("Index,KernelName,sig,obj,\"two\nlines\"\n0,k,\"a,b\",=1+1,-1.5\n");
    assert_eq!(run.columns("r.csv", &["sig", "obj", "two\nlines"]), ["a,b|'=1+1|-1.5"]);
}
