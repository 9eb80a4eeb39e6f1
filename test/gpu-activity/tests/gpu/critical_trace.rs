//! Programs whose critical path is known, and the files that show it.
//!
//! A busy machine stretches CPU work but no kernel, so each program leaves wide margins.

use std::collections::BTreeSet;
use std::fs;

use rocprof_regions_tests::{Outcome, Slice};
use serde_json::Value;

use crate::host::{Host, LAUNCH, MILLISECOND, end, of_category};

with_either_source!(
    only_the_kernels_that_are_waited_for_are_on_the_path,
    cpu_work_can_hide_a_kernel,
    the_files_and_the_track_agree,
);

const ON: &str = "CRITICAL_TRACE=on CRITICAL_TRACE_SERIALIZE_NAMES=on";
/// Makes the streams and loads the kernel, which takes HIP long.
const WARM_UP: &str = "launch:1 launch:2 launch:3 record:1:1 sync";

fn document(run: &Outcome, name: &str) -> Value {
    let whole: Value = serde_json::from_slice(&fs::read(run.file(name, ".json")).unwrap()).unwrap();
    assert_eq!(whole["omnitrace"]["format_version"], 1);
    whole["omnitrace"].clone()
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn nanoseconds(entry: &Value) -> u64 {
    entry["critical_ns"].as_u64().unwrap()
}

/// Each chain as `kind outer/inner`, with its time.
fn chains(run: &Outcome, file: &str) -> Vec<(String, u64)> {
    let show = |chain: &Value| {
        let names: Vec<_> =
            elements(chain).iter().map(|link| link["name"].as_str().unwrap()).collect();
        let last = elements(chain).last().unwrap();
        (format!("{} {}", last["kind"].as_str().unwrap(), names.join("/")), nanoseconds(last))
    };
    elements(&document(run, file)["critical_trace"]).iter().map(show).collect()
}

/// The time of the chains that start like this, in whole `units` of milliseconds.
fn time_in(unit_ms: u64, chains: &[(String, u64)], start: &str) -> u64 {
    let (matching, unit) =
        (chains.iter().filter(|it| it.0.starts_with(start)), unit_ms * MILLISECOND);
    (matching.map(|chain| chain.1).sum::<u64>() + unit / 2) / unit
}

fn only_the_kernels_that_are_waited_for_are_on_the_path(host: Host) {
    let steps = format!(
        "{WARM_UP} push:produce launch:1:4 record:1:1 pop:produce push:beside launch:3:2 pop:beside \
         push:consume wait:2:1 launch:2:2 pop:consume push:hidden sleep:20 pop:hidden sync:2 copy"
    );
    let run = host.script(400, &steps).set(ON).run();
    assert_eq!(run.messages(), [""; 0]);
    let chains = chains(&run, "critical-trace");
    let times = ["kernel produce/", "kernel consume/", "kernel beside/", "cpu hidden"];
    assert_eq!(times.map(|start| time_in(10, &chains, start)), [160, 80, 0, 0], "{chains:#?}");
    for expected in ["sync hipStreamSynchronize", "copy hipMemcpy/CopyHostToDevice"] {
        assert!(chains.iter().any(|(name, _)| name == expected), "{chains:#?}");
    }
}

/// HIP 6.1 lacks the function.
#[test]
fn an_event_that_is_recorded_with_flags_is_followed() {
    let steps =
        "push:produce launch:1:2 record-with-flags:1:1 pop:produce wait:2:1 launch:2 sync:2";
    let chains = chains(&Host::StandIn.script(400, steps).set(ON).run(), "critical-trace");
    assert_eq!(time_in(10, &chains, "kernel produce/"), 80, "{chains:#?}");
}

fn cpu_work_can_hide_a_kernel(host: Host) {
    let steps = format!("{WARM_UP} push:step launch:1 push:work sleep:1000 pop:work sync pop:step");
    let chains = chains(&host.script(5, &steps).set(ON).run(), "critical-trace");
    assert!(time_in(1, &chains, "cpu step/work") >= 1000, "{chains:#?}");
    assert!(!chains.iter().any(|(name, _)| name.starts_with("kernel step")), "{chains:#?}");
}

fn the_files_and_the_track_agree(host: Host) {
    let run = host.script(300, "push:all launch:0:3 sync pop:all").set("CRITICAL_TRACE=on").run();
    let (trace, in_order) = (run.trace(), document(&run, "call-chain"));
    let (all, parts) = (trace.slice("all"), elements(&in_order["call_chain"]));
    let names = elements(&in_order["hash_map"]);
    let name =
        |part: &Value| &names.iter().find(|known| known["key"] == part["hash"]).unwrap()["value"];
    let slices: Vec<_> = trace.0.iter().filter(|slice| slice.track == "Critical path").collect();
    assert_eq!(slices.len(), parts.len());
    let mut time = all.begin_ns;
    for (slice, part) in slices.iter().zip(parts) {
        assert!(slice.begin_ns == time && part["begin_ns"] == time && part["end_ns"] == end(slice));
        assert!(*name(part) == slice.name && part.get("name").is_none());
        assert_eq!(part["device"] == 2, slice.category == "device-critical-trace");
        time = end(slice);
    }
    assert_eq!(time, end(all));
    assert!(
        (parts.iter().map(|part| part["share"].as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9
    );

    let graph = document(&run, "call-graph");
    let [root] = elements(&graph["call_graph"]) else { panic!("{graph}") };
    assert_eq!(nanoseconds(&root["node"]), end(all) - all.begin_ns);
    assert!(elements(&root["children"]).iter().any(|child| name(&child["node"]) == LAUNCH));
    let table = fs::read_to_string(run.file("critical-trace", ".txt")).unwrap();
    assert!(table.contains(&format!("kernel  all > {LAUNCH} > {}\n", host.kernel())), "{table}");
}

#[test]
fn the_path_follows_the_slowest_worker_without_a_gpu() {
    let steps = "push:join [ push:quick sleep:10 pop:quick ] [ push:slow sleep:4000 pop:slow ] join pop:join";
    let chains =
        chains(&Host::StandIn.script(0, steps).set(ON).set("TRACE=off").run(), "critical-trace");
    assert!(chains[0].0 == "cpu slow" && chains[0].1 >= 4000 * MILLISECOND, "{chains:#?}");
}

#[test]
fn the_count_and_the_rows_can_be_chosen() {
    let steps = "push:long sleep:2000 pop:long push:gpu launch:0:4 sync copy pop:gpu";
    let run = |settings| Host::StandIn.script(250, steps).set(ON).set(settings).run();
    let rows = |run: &Outcome| {
        let trace = run.trace();
        let parts =
            ["host", "device"].map(|side| of_category(&trace, &format!("{side}-critical-trace")));
        let show = |slice: &&Slice| format!("{}: {}", slice.track, slice.name);
        Vec::from_iter(parts.concat().iter().map(show).collect::<BTreeSet<_>>())
    };
    let one = run("CRITICAL_TRACE_COUNT=1");
    let names = |file| chains(&one, file).into_iter().map(|chain| chain.0).collect::<Vec<_>>();
    assert_eq!(names("critical-trace-cpu"), ["cpu long"]);
    assert_eq!(names("critical-trace-gpu"), [format!("kernel gpu/{LAUNCH}/empty(float*)")]);
    assert!(!one.listing().contains(&"out/critical-trace-N.json".into()));
    assert_eq!(rows(&one), ["Critical path: empty(float*)", "Critical path: long"]);
    let apart = rows(&run("CRITICAL_TRACE_COUNT=1 CRITICAL_TRACE_PER_ROW=1"));
    assert_eq!(apart, ["Critical path 1: long", "Critical path 2: empty(float*)"]);
}

#[test]
fn batches_and_workers_are_as_set() {
    let steps = "push:a pop:a push:a pop:a push:a pop:a [ push:b pop:b ] [ push:c pop:c ] join";
    for (settings, expected) in [
        ("CRITICAL_TRACE_NUM_THREADS=1", "5 records of 3 threads came in 3 batches; 1 workers"),
        ("CRITICAL_TRACE_NUM_THREADS=2 CRITICAL_TRACE_BUFFER_COUNT=2", "in 4 batches; 2 workers"),
    ] {
        let run = Host::StandIn
            .script(0, steps)
            .set(ON)
            .set("CRITICAL_TRACE_DEBUG=on")
            .set(settings)
            .run();
        assert!(run.stderr.contains(expected), "{}", run.stderr);
    }
}
