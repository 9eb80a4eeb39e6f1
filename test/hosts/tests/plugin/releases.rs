//! `process.json` must keep the fields that an earlier release wrote.

use rocprof_test_hosts::roctracer::Tracer;
use rocprof_test_support::{assert_keeps_fields, files_ending, fixture};

#[test]
fn process_json_keeps_every_field() {
    let traced = Tracer::new().then("initialize launch scale finalize").quietly();
    let old = &files_ending(&fixture("stored/hip"), "_process.json")[0];
    assert_keeps_fields(old, &traced.file("process.json"));
}
