//! `run.json` must keep the fields that an earlier release wrote.

use rocprof_test_support::{assert_keeps_fields, files_ending, fixture};

use crate::harness::Sim;

#[test]
fn run_json_keeps_every_field() {
    let outcome = Sim::new().run("dispatch scale");
    let new = outcome.read(format!("{}_run.json", outcome.pid));
    assert_keeps_fields(&files_ending(&fixture("stored/hsa"), "_run.json")[0], &new);
}
