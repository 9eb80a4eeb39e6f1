//! `SQ_ACCUM_PREV_HIRES`, which is another quantity behind each counter.

use std::fs;

use crate::harness::{Outcome, dispatch, fault_folder};

const COLUMNS: [&str; 2] =
    ["SQ_ACCUM_PREV_HIRES_of_SQ_LEVEL_WAVES", "SQ_ACCUM_PREV_HIRES_of_SQ_INST_LEVEL_VMEM"];

fn passes() -> [(&'static str, String); 2] {
    let read = |name| fs::read_to_string(fault_folder("two-accumulators").join(name)).unwrap();
    [("a.csv", read("SQ_LEVEL_WAVES.csv")), ("b.csv", read("SQ_INST_LEVEL_VMEM.csv"))]
}

#[test]
fn each_gets_a_column_that_names_its_counter() {
    let raw = |level: &str, value: u32| {
        dispatch(
            0,
            7,
            "k",
            &format!("\n  {level} (0)\n  GRBM_COUNT (9)\n  SQ_ACCUM_PREV_HIRES ({value})"),
        )
    };
    let folders = [
        ("input0/results.txt", raw("SQ_LEVEL_WAVES", 111)),
        ("input1/results.txt", raw("SQ_INST_LEVEL_VMEM", 222)),
    ];
    let joined = "Index,KernelName,SQ_LEVEL_WAVES,SQ_ACCUM_PREV_HIRES,SQ_INST_LEVEL_VMEM,\
                  SQ_ACCUM_PREV_HIRES\n0,k,0,111,0,222\n";
    for (files, inputs) in
        [(&passes()[..], "a.csv b.csv"), (&folders, "."), (&[("a.csv", joined.into())], "a.csv")]
    {
        let outcome = Outcome::among(files, &format!("report {inputs} -o r -f csv"));
        assert_eq!(outcome.warns(&[]).columns("r.csv", &COLUMNS), ["111|222"], "{inputs}");
        let again = Outcome::report(outcome.path().join("r.csv"), "csv");
        assert_eq!(again.text("r.csv"), outcome.text("r.csv"));
    }
}

#[test]
fn a_single_one_keeps_its_name_and_is_not_compared_with_another() {
    let outcome = Outcome::among(&passes(), "report a.csv -o r -f csv");
    assert_eq!(outcome.columns("r.csv", &["SQ_ACCUM_PREV_HIRES"]), ["111"]);
    let diff = Outcome::among(&passes(), "diff a.csv b.csv -f csv").succeeded();
    assert!(!diff.warns(&COLUMNS).finished.stdout.contains("ACCUM"));
}
