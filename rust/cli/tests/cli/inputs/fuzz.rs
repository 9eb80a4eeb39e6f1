//! Damaged files of every format may give an error or warnings, but never a panic.

use std::collections::BTreeSet;
use std::fs;

use rocprof_analysis::critical_path;
use rocprof_import::Sources;
use rocprof_report::{Format, Request, Summary};

use super::{compute, gzipped, kineto, rocpd, rocprofv3, tables};
use crate::harness::raw;

/// What is put into a file, besides its own bytes.
const TOKENS: [&str; 16] = [
    "\"",
    ",",
    "\n",
    "{",
    "}",
    "[",
    "]",
    "\\",
    "-1",
    "0",
    "18446744073709551615",
    "4294967295",
    "1e400",
    "null",
    "é",
    "\0",
];

fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..bytes.len());
    // A database whose pages have moved is refused at once, so it keeps its length.
    if bytes.starts_with(b"SQLite") {
        let at = (at..bytes.len()).find(|&at| bytes[at] != 0).unwrap_or(at);
        bytes[at] = random.u8(..);
        return;
    }
    let near = bytes.len().min(at + random.usize(1..200));
    let token = TOKENS[random.usize(..TOKENS.len())].bytes();
    match random.u8(..12) {
        0 => bytes.truncate(at + 1),
        1 => drop(bytes.splice(at..near, token)),
        2 => drop(bytes.splice(at..at, bytes[at..near].to_vec())),
        3 => drop(bytes.splice(at..at, token)),
        4..=6 => bytes[at] = random.u8(..),
        // A number that is replaced leaves the file well formed, so the damage gets further.
        _ => {
            let start = (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit()).unwrap_or(at);
            let end = (start..bytes.len()).find(|&at| !bytes[at].is_ascii_digit()).unwrap_or(start);
            let number =
                ["0", "1", "7", "4294967295", "9223372036854775807", "18446744073709551615"];
            drop(bytes.splice(start..end, number[random.usize(..number.len())].bytes()));
        }
    }
}

/// `ROCPROF_TEST_FUZZ_CASES` sets the number of cases.
fn fuzz<T: AsRef<[u8]>>(files: &[(&str, T)]) {
    let cases = std::env::var("ROCPROF_TEST_FUZZ_CASES").map_or(40, |it| it.parse().unwrap());
    let (folder, mut read) = (raw(files), 0);
    let formats =
        [Format::Counters, Format::Statistics, Format::Chrome, Format::Perfetto, Format::Html];
    let (stem, formats) = (folder.path().join("r"), BTreeSet::from(formats));
    let request =
        Request { stem, formats, rename_kernels: false, shows_critical_path: true, share: None };
    for case in 0..cases {
        println!("case {case}");
        let mut random = fastrand::Rng::with_seed(case);
        let (name, clean) = &files[random.usize(..files.len())];
        let mut bytes = clean.as_ref().to_vec();
        (0..random.u8(1..4)).for_each(|_| damage(&mut bytes, &mut random));
        fs::write(folder.path().join(name), bytes).unwrap();
        let sources = Sources::find(&[folder.path().join("t")]);
        match sources.and_then(|sources| rocprof_import::read(sources, &())) {
            Ok(run) => {
                let (summary, paths) = (Default::default(), critical_path::of_run(&run));
                let written = rocprof_report::write(&run, &summary, &paths, &request, &());
                assert!(written.errors.is_empty(), "{:?}", written.errors);
                Summary::of(&run).json().parse::<serde_json::Value>().unwrap();
                read += 1;
            }
            Err(error) => {
                assert!(error.to_string().contains(&*folder.path().to_string_lossy()), "{error}")
            }
        }
        fs::write(folder.path().join(name), clean).unwrap();
    }
    assert!(read > cases / 10, "only {read} cases got past the first checks");
}

#[test]
fn pytorch() {
    fuzz(&[("t/a.json", kineto::TRACE.into()), ("t/b.json.gz", gzipped(kineto::TRACE))]);
}

#[test]
fn rocprofv3_csv() {
    let counters = rocprofv3::counters(20, 900, &[("A", "1.5"), ("B", "2")]);
    let pass = [("t/pmc_1/20_counter_collection.csv", &*counters)];
    fuzz(&[&rocprofv3::TRACE[..], &pass].concat());
}

#[test]
fn rocprofv3_json() {
    // This dispatch has the layout that is read without serde.
    const AS_WRITTEN: &str = concat!(
        r#""kernel_dispatch":[{"size":184,"kind":11,"operation":2,"thread_id":8,"correlation_id":"#,
        r#"{"internal":6,"external":0},"start_timestamp":40100,"end_timestamp":40200,"#,
        r#""dispatch_info":{"size":72,"agent_id":{"handle":902},"queue_id":{"handle":1},"#,
        r#""kernel_id":11,"dispatch_id":3,"private_segment_size":0,"group_segment_size":0,"#,
        r#""workgroup_size":{"x":64,"y":1,"z":1},"grid_size":{"x":64,"y":1,"z":1}},"#,
        r#""stream_id":{"handle":0}},"#,
    );
    fuzz(&[("t", rocprofv3::as_json().replace(r#""kernel_dispatch":["#, AS_WRITTEN))]);
}

#[test]
fn rocpd() {
    fuzz(&[("t", rocpd::of_one_process())]);
}

#[test]
fn workload() {
    fuzz(&compute::WORKLOAD);
}

#[test]
fn rocprof_database() {
    fuzz(&[("t", tables::database())]);
}

#[test]
fn rocprof_json() {
    fuzz(&[("t", tables::OLD_JSON)]);
}
