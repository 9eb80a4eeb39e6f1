//! The built plugin under the stand-in for roctracer.

mod endings;
mod files;
mod lines;
mod loading;
mod names;
mod releases;

use rocprof_records::process_info::ProcessInfo;
use rocprof_test_hosts::roctracer::Traced;

/// Whether the process finished, and its written, uncorrelated and lost records.
fn stored_counts(traced: &Traced) -> (bool, [u64; 3]) {
    let info: ProcessInfo = serde_json::from_str(&traced.file("process.json")).unwrap();
    (info.finished, [info.records.written, info.records.uncorrelated, info.records.lost])
}
