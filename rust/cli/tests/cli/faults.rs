//! Inputs that `tblextr.py` gets wrong, each with the right result. They are in `test/report/faults`.

use rocprof_report_tests::compare::file_names;

use crate::harness::{Outcome, fault_folder};

#[track_caller]
fn csv(fault: &str) -> Outcome {
    Outcome::hook("r.csv", &[fault_folder(fault).join("results.txt")], &[])
}

#[track_caller]
fn db(fault: &str) -> Outcome {
    Outcome::hook("r.db", &[fault_folder(fault).join("results.txt")], &[])
}

const TRACE_FILES: [&str; 6] =
    ["r.copy_stats.csv", "r.db", "r.hip_stats.csv", "r.json", "r.stats.csv", "r.sysinfo.txt"];

#[test]
fn barrier_as_kernel() {
    let run = db("barrier-as-kernel");
    assert_eq!(run.warns(&[]).columns("r.stats.csv", &["Name", "Percentage"]), ["a()|100.0"]);
    assert_eq!(run.slices()[2], "<barrier packet> 520:1 13+6");
    assert_eq!(run.arrows()[0], "2:100@11 > 520:1@13");
}

#[test]
fn counter_block_event() {
    let run = csv("counter-block-event");
    assert_eq!(run.warns(&[]).columns("r.csv", &["SQ:4", "TCC[0]:3", "SQ_WAVES"]), ["16|9|16"]);
}

#[test]
fn counters_without_time() {
    let run = db("counters-without-time");
    assert_eq!(run.columns("r.csv", &["KernelName", "SQ_WAVES"]), ["alpha|1"]);
    assert!(!run.text("r.csv").contains("Ns"));
    assert_eq!(run.warns(&["no times"]).slices(), ["m 0:100 1+0.001"]);
}

#[test]
fn csv_formula() {
    let run = db("csv-formula");
    assert!(run.text("r.csv").contains(",\"'=1+1\","));
    assert_eq!(run.totals("r.stats.csv"), ["'=1+1|1000"]);
    assert_eq!(run.query("SELECT KernelName FROM KERN"), ["\"=1+1\""]);
    assert_eq!(run.slices(), ["=1+1 8:100 10+1"]);
    assert_eq!(csv("csv-formula").columns("r.csv", &["KernelName"]), ["'=1+1"]);
}

#[test]
fn end_before_begin() {
    let run = db("end-before-begin");
    run.warns(&["results.txt:2: beta has bad timestamps"]);
    assert_eq!(run.columns("r.stats.csv", &["Name", "Percentage"]), ["alpha|100.0"]);
    assert_eq!(run.columns("r.csv", &["EndNs", "DurationNs"]), ["15000|5000", "17000|None"]);
}

#[test]
fn flow_copy_order() {
    assert_eq!(db("flow-copy-order").arrows(), ["3:100@10 > 1:100@20", "3:100@1 > 1:100@50"]);
}

#[test]
fn flow_graph() {
    assert_eq!(db("flow-graph").arrows(), ["2:100@11 > 8:1@13", "2:100@11 > 8:1@23"]);
}

#[test]
fn flow_sync() {
    assert_eq!(db("flow-sync").arrows(), ["2:100@11 > 8:1@13", "8:1@20 > 2:100@20"]);
}

#[test]
fn kernel_name_cut() {
    let expected = [
        "void k<void (int) const, float>(int)|6000",
        "void k<f(T const&)::{lambda(int)#1}, std::array<char*, 2ul> >(int) [clone .kd]|2000",
        "void k<void (int) const, double>(int)|1000",
    ];
    assert_eq!(db("kernel-name-cut").totals("r.stats.csv"), expected);
}

#[test]
fn kernel_named_copy() {
    let run = db("kernel-named-copy");
    assert_eq!(run.totals("r.stats.csv"), ["FillBuffer(float*)|6000", "gemm(float*)|1000"]);
    assert_eq!(run.totals("r.copy_stats.csv"), [""; 0]);
}

#[test]
fn kernel_quote() {
    let rows = csv("kernel-quote").columns("r.csv", &["KernelName", "SQ_WAVES"]);
    assert_eq!(rows, ["alpha|1", "k<&operator\"\" _km>()|2"]);
}

#[test]
fn kernel_quote_trace() {
    let run = db("kernel-quote-trace");
    assert_eq!(run.totals("r.stats.csv"), ["k<Name{\"x\"}>()|6000"]);
    assert_eq!(run.slices()[1], "k<Name{\"x\"}>() 8:1 13+6");
}

#[test]
fn no_final_newline() {
    let run = csv("no-final-newline");
    assert_eq!(run.warns(&[]).columns("r.csv", &["SQ_WAVES", "GRBM_COUNT"]), ["1|5"]);
}

#[test]
fn op_name_colon() {
    assert_eq!(db("op-name-colon").totals("r.stats.csv"), ["ns::k(int)|6000"]);
}

#[test]
fn op_unlisted_api() {
    let run = db("op-unlisted-api");
    let sql = "SELECT HIP.Name, COPY.DurationNs, COPY.tid FROM COPY JOIN HIP USING (\"Index\")";
    assert_eq!(run.warns(&[]).query(sql), ["hipDrvMemcpy3DAsync|6000|100"]);
    assert_eq!(run.arrows(), ["2:100@11 > 1:1@13"]);
}

#[test]
fn op_without_api() {
    for variables in [&[][..], &[("ROCP_CTRL_RATE", "1:2:3")]] {
        let run = Outcome::hook("r.db", &[fault_folder("op-without-api")], variables);
        run.warns(&["hcc_ops_trace.txt:2: no launching call"]);
        assert_eq!(run.totals("r.stats.csv"), ["alpha()|6000", "beta|1000"]);
    }
}

#[test]
fn passes_reordered() {
    let inputs = ["pass0", "pass1"]
        .map(|pass| fault_folder("passes-reordered").join(pass).join("results.txt"));
    let run = Outcome::hook("r.csv", &inputs, &[]);
    let rows = run.columns("r.csv", &["KernelName", "pid", "SQ_WAVES", "GRBM_COUNT"]);
    assert_eq!(rows, ["alpha|100|1|1000", "beta|100|2|2000"]);
    run.warns(&["pid 200: dispatch 0 (beta) and 1 more: pass mismatch: in another order"]);
}

#[test]
fn processes_overwrite() {
    let rows = csv("processes-overwrite").columns("r.csv", &["KernelName", "pid", "SQ_WAVES"]);
    assert_eq!(rows, ["alpha|100|11", "beta|200|22"]);
}

#[test]
fn roctx_escapes() {
    assert_eq!(db("roctx-escapes").slices(), ["load \"a.bin\" now 0:100 1+4"]);
}

#[test]
fn roctx_extra_pop() {
    let run = db("roctx-extra-pop");
    assert_eq!(
        run.warns(&["roctx_trace.txt:3: skipped an extra roctx pop"]).slices(),
        ["a 0:100 1+4"]
    );
}

#[test]
fn roctx_id_collision() {
    let rows = db("roctx-id-collision").query("SELECT Name, pid, BeginNs, EndNs FROM rocTX");
    assert_eq!(rows, ["a|100|1000|5000", "b|200|2000|9000"]);
}

#[test]
fn roctx_newline() {
    assert_eq!(db("roctx-newline").warns(&[]).slices(), ["step 1\n 0:100 1+4"]);
}

#[test]
fn roctx_unclosed() {
    let run = db("roctx-unclosed");
    run.warns(&["roctx_trace.txt:1: range \"outer\" never ends"]);
    let rows = run.query("SELECT Name, BeginNs, EndNs, unfinished FROM rocTX");
    assert_eq!(rows, ["inner|2000|5000|0", "outer|1000|19001|1"]);
    assert_eq!(run.events("X")[1]["args"]["unfinished"], "1");
    assert_eq!(run.query("SELECT Name, \"roctx-range\" FROM OPS"), ["alpha()|outer"]);
}

#[test]
fn sub_microsecond() {
    assert_eq!(db("sub-microsecond").slices(), ["alpha 8:100 10.1+0.3", "beta 8:100 10.5+1.999"]);
}

#[test]
fn truncated_api() {
    let run = db("truncated-api");
    assert_eq!(
        run.warns(&["hip_api_trace.txt:2: skipped a cut line"]).totals("r.stats.csv"),
        ["alpha()|6000"]
    );
    assert_eq!(file_names(run.path()), TRACE_FILES);
}

#[test]
fn truncated_ops() {
    let run = db("truncated-ops");
    assert_eq!(
        run.warns(&["hcc_ops_trace.txt:2: skipped a cut line"]).totals("r.stats.csv"),
        ["alpha()|6000"]
    );
    assert_eq!(run.columns("r.hip_stats.csv", &["Calls"]), ["2"]);
    assert_eq!(file_names(run.path()), TRACE_FILES);
}

#[test]
fn truncated_results() {
    let run = db("truncated-results");
    assert_eq!(
        run.warns(&["results.txt:2: skipped a cut line"]).totals("r.stats.csv"),
        ["alpha|1000"]
    );
    assert_eq!(run.columns("r.csv", &["KernelName"]), ["alpha"]);
    assert_eq!(run.slices(), ["alpha 8:100 10+1"]);
}

#[test]
fn value_first_row() {
    let rows = csv("value-first-row").columns("r.csv", &["A", "B", "C", "D"]);
    assert_eq!(rows, ["-1.5000000000|-nan|inf|4", "1.0000000000|2.0000000000|3.0000000000|5"]);
}

#[test]
fn value_later_row() {
    let run = db("value-later-row");
    assert_eq!(run.columns("r.csv", &["A"]), ["1", "nan"]);
    assert_eq!(run.query("SELECT A FROM KERN"), ["1", "nan"]);
    assert_eq!(run.totals("r.stats.csv"), ["alpha|1000", "beta|1000"]);
}

#[test]
fn zero_dispatches() {
    let run = db("zero-dispatches");
    assert_eq!(run.warns(&["nothing was recorded"]).text("r.csv"), "\"Index\",\"KernelName\"\n");
    assert_eq!(run.text("r.stats.csv").lines().count(), 1);
    assert_eq!(csv("zero-dispatches").text("r.csv"), "Index,KernelName\n");
}
