//! `rocprof-rs` on the region library's files: recovery after a kill, and reading the results.

mod folders;
mod harness;

use std::fs;
use std::path::{Path, PathBuf};

use rocprof_profile::journal::{self, Regions, State};
use rocprof_sampling::SavedSamples;
use rocprof_test_support::{Finished, files_ending};

use harness::{killed_run, rocprof_rs};

const REGIONS: &str = "unfinished-10000.regions";
const SAMPLES: &str = "unfinished-10000.samples";

fn report(folder: &Path) -> Finished {
    rocprof_rs("report", &[folder])
}

/// The label, the count and the sum of each row.
fn rows(folder: &Path, name: &str) -> Vec<String> {
    let text = fs::read_to_string(folder.join(format!("{name}-1.txt"))).unwrap();
    let row = |line: &str| {
        let cells: Vec<_> = line.split(" | ").map(str::trim).collect();
        format!("{} {} {}", &cells[0][2..], cells[1], cells[5])
    };
    text.lines().filter(|line| line.contains(">>>")).map(row).collect()
}

fn assert_is_whole(folder: &Path) {
    let regions = rows(folder, "wall_clock");
    assert_eq!(regions[..2], ["|0>>> main 1 0.690733", "|0>>> |_solve 1 0.007025"]);
    assert_eq!(regions[6..], ["|1>>> |_work 1 0.000004"]);
    assert_eq!(rows(folder, "roctracer")[2], "|0>>>   |_empty(float*) 2 0.001999");
    assert_eq!(rows(folder, "sampling_wall_clock")[0], "|0>>> app+0x21260 7 0.626087");
    let trace = fs::read(folder.join("perfetto-trace-1-recovered.proto")).unwrap();
    let trace = String::from_utf8_lossy(&trace);
    assert!(trace.contains("epoch") && trace.contains("Samples of thread 0"));
    assert_eq!(trace.matches("unfinished").count(), 2);
}

#[test]
fn journals_of_version_1_give_the_trace_and_the_profiles() {
    let folder = killed_run();
    let done = report(folder.path());
    assert_eq!(done.status, 0, "{done:?}");
    assert!(done.stderr.contains("regions still open end there: 2 ('main', 'epoch')"), "{done:?}");
    assert_is_whole(folder.path());
}

#[test]
fn a_process_on_another_machine_may_be_suspended_so_its_files_stay_as_they_are() {
    let folder = killed_run();
    let [regions, samples, trace] =
        [REGIONS, SAMPLES, "perfetto-trace-1.proto"].map(|name| folder.path().join(name));
    let read = || [&regions, &samples, &trace].map(|path| fs::read(path).unwrap());
    let whole = read();
    // The process was suspended in the middle of its writes.
    fs::write(&regions, &whole[0][..whole[0].len() - 200]).unwrap();
    fs::write(&trace, &whole[2][..whole[2].len() - 200]).unwrap();
    let suspended = read();
    let done = report(folder.path());
    assert!(done.status == 0 && done.stderr.contains("may only be suspended"), "{done:?}");
    assert!(read() == suspended);

    fs::write(&regions, &whole[0]).unwrap();
    fs::write(&trace, &whole[2]).unwrap();
    assert_eq!(report(folder.path()).status, 0);
    assert_is_whole(folder.path());
    assert!(read() == whole);
}

#[test]
fn ranks_on_another_machine_are_merged_and_keep_their_places() {
    let folder = killed_run();
    let part = files_ending(&folder.path().join(".ranks"), "1.json").remove(0);
    let merged = folder.path().join("wall_clock-all.txt");
    assert!(report(folder.path()).status == 0 && !merged.exists());
    fs::copy(&part, part.with_file_name("0.json")).unwrap();
    assert_eq!(report(folder.path()).status, 0);
    let text = fs::read_to_string(merged).unwrap();
    let main = text.lines().find(|line| line.contains(">>> main")).unwrap();
    assert_eq!(main.split(" | ").nth(1).unwrap().trim(), "2");
    assert_eq!(files_ending(part.parent().unwrap(), "").len(), 2);
}

fn compact<S: State>(path: PathBuf) {
    let (bytes, mut state) = (fs::read(&path).unwrap(), S::default());
    let mut input = &*bytes;
    let (header, offset) = journal::read_header(&mut input).unwrap().unwrap();
    journal::read_records(&mut input, offset, &mut state).unwrap();
    let mut shorter = header.lines();
    state.into_records().for_each(|record| journal::encode(&record, &mut shorter));
    fs::write(path, shorter).unwrap();
}

#[test]
fn compacted_journals_give_the_same() {
    let folder = killed_run();
    compact::<Regions>(folder.path().join(REGIONS));
    compact::<SavedSamples>(folder.path().join(SAMPLES));
    assert_eq!(report(folder.path()).status, 0);
    assert_is_whole(folder.path());
}

#[test]
fn a_damaged_file_is_named_and_the_journals_stay() {
    type Damage = fn(&mut Vec<u8>);
    let cases: [(&str, Damage, &str); 4] = [
        (REGIONS, |bytes| *bytes.last_mut().unwrap() ^= 1, ".regions: the record at byte "),
        (
            REGIONS,
            |bytes| bytes[24] = b'3',
            "it has version 3, and this release reads up to version 2",
        ),
        (REGIONS, |bytes| bytes[26] = b'x', ".regions: line 2 is not that of a journal"),
        ("perfetto-trace-1.proto", |bytes| bytes.push(0xff), ".proto is damaged at byte "),
    ];
    for (name, damage, message) in cases {
        let folder = killed_run();
        let path = folder.path().join(name);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, &bytes).unwrap();
        let done = report(folder.path());
        assert!(done.status == 1 && done.stderr.contains(message), "{done:?}");
        assert!(folder.path().join(REGIONS).exists() && fs::read(path).unwrap() == bytes);
    }
}
