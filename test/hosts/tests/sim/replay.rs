//! Real profiles, replayed, give their rows back.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_test_hosts::rocprofiler::replay::{Replay, rocprof_name};
use rocprof_test_support::{Record, files_ending, outside_data, run};

use crate::harness::Sim;

/// Made up: two GPUs, a gap in the indexes, a grid past 32 bits and an address used twice.
const OWN_PROFILE: &str = "\
Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,wave_size,sig,obj,SQ_WAVES,TCC_HIT[3],L2CacheHit,DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs
1,fill.kd,2,0,0,40,41,1024,256,0,0,44,92,112,64,0x0,0x7f00,16,5,99.9475003684,100,200,350,400,150
2,\"f<'\"\"', 2>(int, int) [clone .kd]\",5,2,7,40,42,12884705280,64,1536,16,256,0,128,32,0x7a80,0x7e40,9,0,0.0,500,600,700,800,100
6,copy.kd,2,0,4,40,41,64,64,0,0,8,0,16,64,0x0,0x7f00,1,2,50,900,910,920,930,10
";

/// What the record has for a column, or `None` for one that a replay cannot give back.
fn cell(record: &Record, column: &str) -> Option<String> {
    let times = || record.times.expect("the record has times");
    Some(match column {
        "pid" => return None,
        "Index" => record.index.to_string(),
        "KernelName" => String::from_utf8(record.name.clone()).unwrap(),
        "DispatchNs" => times().dispatch.to_string(),
        "BeginNs" => times().begin.to_string(),
        "EndNs" => times().end.to_string(),
        "CompleteNs" => times().complete.to_string(),
        "DurationNs" => (times().end - times().begin).to_string(),
        _ => record.field(column).into(),
    })
}

/// Some of the files have passed through pandas, which drops a fraction's last zeros.
fn without_zeros(text: &str) -> &str {
    let is_fraction = text.contains('.') && text.parse::<f64>().is_ok();
    if is_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { text }
}

/// Returns the number of rows.
fn assert_replays(sim: Sim, csv: &Path) -> usize {
    println!("replaying {}", csv.display());
    let converted =
        run(Command::new(env!("CARGO_BIN_EXE_sim-replay")).arg(csv).arg(sim.path("replay")));
    assert_eq!((converted.status, &*converted.stderr), (0, ""));
    let output = sim.path("out");
    let sim = sim.shell("cd replay").env("ROCP_INPUT", "input.xml").env("ROCP_OUTPUT_DIR", output);
    let outcome = sim.script_file("replay.sim");
    assert_eq!(outcome.status, 0);
    let records = outcome.records();

    let mut reader = csv::Reader::from_path(csv).unwrap();
    let header = reader.headers().unwrap().clone();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(records.len(), rows.len());
    outcome.warns(if rows.is_empty() { &["recorded nothing"] } else { &[] });
    for (record, row) in records.iter().zip(&rows) {
        for (column, expected) in header.iter().map(rocprof_name).zip(row) {
            if let Some(found) = cell(record, column) {
                let index = record.index;
                // AMD's library rounds to 512 bytes on RDNA too, which allocates blocks of 1,024.
                if column == "lds" && record.field("sgpr") == "128" {
                    let bytes: u64 = expected.parse().unwrap();
                    assert_eq!(record.number("lds"), bytes.next_multiple_of(1024), "of {index}");
                    continue;
                }
                assert_eq!(without_zeros(&found), without_zeros(expected), "{column} of {index}");
            }
        }
    }
    rows.len()
}

#[test]
fn a_profile_of_our_own() {
    let sim = Sim::new().file("results.csv", OWN_PROFILE);
    let csv = sim.path("results.csv");
    assert_eq!(assert_replays(sim, &csv), 3);
}

#[test]
fn every_collected_profile() {
    let Some(corpus) = outside_data("corpus/csv") else { return };
    let mut profiles = files_ending(&corpus, ".csv");
    profiles.retain(|path| !path.to_string_lossy().ends_with("stats.csv"));
    let rows: usize = profiles.iter().map(|csv| assert_replays(Sim::new(), csv)).sum();
    assert!(rows > 0, "{} has no dispatches", corpus.display());
}

#[test]
fn rows_that_no_program_could_give_are_refused() {
    for (from, to, message) in [
        ("\n6,", "\n2,", "line 4: Index 2 is out of order"),
        (",8,0,16,", ",7,0,16,", "line 4: no target gives"),
        (",5,2,7,", ",5,0,7,", "line 3: queue-id 0 is too high, or on two GPUs"),
        (",1536,", ",much,", "line 3: lds is 'much', not a whole number"),
        ("sgpr,", "other,", "no column 'sgpr'"),
    ] {
        let error = Replay::from_csv(OWN_PROFILE.replace(from, to).as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
    }
}

#[test]
fn an_existing_folder_is_left_alone() {
    let sim = Sim::new().file("replay/input.xml", "existing");
    let replay = Replay::from_csv(OWN_PROFILE.as_bytes()).unwrap();
    assert_eq!(
        replay.save(&sim.path("replay")).unwrap_err().kind(),
        std::io::ErrorKind::AlreadyExists
    );
    assert_eq!(fs::read(sim.path("replay/input.xml")).unwrap(), b"existing");
}
