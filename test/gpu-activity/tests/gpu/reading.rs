//! What `rocprof-rs report` reads from the folder of a program that has just run.

use std::collections::BTreeMap;
use std::fs;

use rocprof_analysis::{critical_path, ranges};
use rocprof_import::Sources;
use rocprof_model::{Api, Call, Role, Run, Stream, TotalKind};
use rocprof_regions_tests::Outcome;

use crate::host::{Host, LAUNCH};

with_either_source!(
    calls_have_their_streams_and_events_and_give_the_librarys_critical_path,
    kernels_find_their_launches_without_annotations,
    a_profile_alone_gives_totals,
);

const STEPS: &str = "push:produce launch:1:2 record:1:1 pop:produce push:consume wait:2:1 launch:2 \
                     pop:consume sync:2 copy sync";

fn read(outcome: &Outcome) -> Run {
    let sources = Sources::find(&[outcome.folder().into()]).unwrap();
    let run = rocprof_import::read(sources, &()).unwrap();
    assert_eq!(run.warnings, [""; 0]);
    run
}

fn calls(run: &Run, function: &str) -> Vec<Call> {
    run.calls.iter().filter(|call| &run.names[call.name] == function).collect()
}

/// How many operations were launched in each region.
fn launches(run: &Run) -> BTreeMap<&str, u64> {
    ranges::by_name(run).iter().map(|range| (range.name, range.launched.unwrap().0)).collect()
}

fn calls_have_their_streams_and_events_and_give_the_librarys_critical_path(host: Host) {
    let outcome = host.script(5, STEPS).set("CRITICAL_TRACE=on").run();
    let run = read(&outcome);
    let [record, wait] = ["hipEventRecord", "hipStreamWaitEvent"].map(|name| calls(&run, name)[0]);
    assert_eq!((record.role, wait.role), (Role::RecordEvent, Role::StreamWaitsForEvent));
    assert!(record.argument != 0 && record.argument == wait.argument);
    assert!(matches!(record.stream, Stream::Created(_)) && record.stream != wait.stream);
    let streams: Vec<_> = calls(&run, LAUNCH).iter().map(|call| call.stream).collect();
    assert_eq!(streams, [record.stream, record.stream, wait.stream]);

    let table = critical_path::of_process(&run, 0, 1).table(usize::MAX, &run.names, None);
    assert_eq!(table, fs::read_to_string(outcome.file("critical-trace", ".txt")).unwrap());
    assert!(outcome.files(".critical").is_empty());
}

fn kernels_find_their_launches_without_annotations(host: Host) {
    let run = read(&host.script(5, STEPS).set("PERFETTO_ANNOTATIONS=off").run());
    assert_eq!(launches(&run), [("consume", 1), ("produce", 2)].into());
    assert_eq!(run.operations.iter().filter(|it| it.is_copy() && it.call.is_some()).count(), 1);
}

fn a_profile_alone_gives_totals(host: Host) {
    let run = read(&host.script(5, STEPS).set("TRACE=off").run());
    let count = |kind, name: &str| {
        run.totals_of(kind).find(|total| &run.names[total.name] == name).map(|total| total.calls)
    };
    assert_eq!(count(TotalKind::Kernel, host.kernel()), Some(3));
    assert_eq!(count(TotalKind::Call(Api::Hip), LAUNCH), Some(3));
    assert_eq!(count(TotalKind::Copy, "CopyHostToDevice"), Some(1));
    assert_eq!((launches(&run), run.record_count()), ([("consume", 1), ("produce", 2)].into(), 0));
}
