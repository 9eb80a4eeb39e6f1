//! The signal handler neither allocates nor locks.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use rocprof_regions_tests::Program;
use rocprof_sampling_tests::Tree;

use crate::{Sampled, compile, plugin, sampled};

fn stress(scenario: &str) -> Program {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("stress", "stress", &[]));
    sampled(&PROGRAM, scenario).set("SAMPLING_FREQ=1000")
}

/// `ROCPROF_TEST_STRESS_SECONDS` makes it longer.
#[test]
fn a_program_busy_in_malloc_dlopen_fork_and_threads_runs_to_its_end() {
    let seconds = std::env::var("ROCPROF_TEST_STRESS_SECONDS").unwrap_or("4".into());
    let plugins = ["churned", "rechurned"].map(|name| plugin(name, &[]));
    let outcome = stress("churn").arguments([seconds]).arguments(plugins).set("TRACE=on").run();
    // Some of its children have profiles too, but they did not exit and so have no totals.
    let pid_if_exited = |path: PathBuf| {
        let whole: serde_json::Value = fs::read_to_string(path).ok()?.parse().ok()?;
        let metadata = &whole["omnitrace"]["metadata"];
        metadata["totals"].is_object().then(|| metadata["info"]["pid"].clone())
    };
    let mut described = outcome.files(".json");
    described.retain(|path| path.to_string_lossy().contains("/metadata-"));
    let (name, pid) =
        ("sampling_cpu_clock", described.into_iter().find_map(pid_if_exited).unwrap());
    let cpu = Tree::read(&outcome.file(name, &format!("-{pid}.json")), name);
    for path in
        [&["allocate", "malloc"][..], &["load_libraries"], &["throw_exceptions"], &["short_lived"]]
    {
        assert!(cpu.sum(path) > 0.0, "no sample in {path:?}");
    }
    let roots = || cpu.0.iter().filter(|row| row.path.len() == 1);
    let lost = cpu.sum(&["[unknown callers]"]) / roots().map(|row| row.sum).sum::<f64>();
    assert!(lost < 0.1, "{lost} of the stacks are incomplete");
}

#[test]
fn samples_that_find_the_buffer_full_are_counted_and_their_time_is_kept() {
    let outcome = stress("overflow").run();
    outcome.assert_says("samples were dropped because a buffer was full");
    outcome.cpu().assert_time(&["overflow"], 1.4);
}
