//! What the trace and the profile show.

use std::collections::BTreeSet;

use rocprof_regions_tests::{Slice, Trace};

use crate::host::{Host, LAUNCH, MILLISECOND, end, of_category};

with_either_source!(
    calls_and_work_join_the_regions_on_one_clock,
    each_device_and_queue_has_a_track,
    arrows_need_no_annotations_and_no_call_is_left_out,
    gpu_time_hangs_under_the_region_of_its_launch,
    the_profile_can_be_flat_or_a_timeline,
    roctx_ranges_are_regions,
    hsa_is_recorded_as_asked,
    categories_can_be_switched_off,
    preloading_alone_gives_samples_gpu_activity_and_the_critical_path,
);

/// Checks that each operation has an arrow from a call that began before it. Returns the calls.
fn launchers<'a>(trace: &'a Trace, category: &str) -> Vec<&'a str> {
    let launcher = |operation: &Slice| {
        assert_eq!(operation.flows.len(), 1);
        let first = trace.0.iter().find(|slice| slice.flows == operation.flows).unwrap();
        assert!(first.category.starts_with("rocm_"), "no call is before {operation:?}");
        &*first.name
    };
    of_category(trace, category).into_iter().map(launcher).collect()
}

fn calls_and_work_join_the_regions_on_one_clock(host: Host) {
    let run = host.script(20, "push:step launch:0:2 sync copy pop:step").run();
    assert_eq!(run.messages(), [""; 0]);
    let trace = run.trace();
    let work = of_category(&trace, "device_hip");
    let names: Vec<_> = work.iter().map(|slice| &*slice.name).collect();
    assert_eq!(names, [host.kernel(), host.kernel(), "CopyHostToDevice"]);
    assert_eq!(launchers(&trace, "device_hip"), [LAUNCH, LAUNCH, "hipMemcpy"]);
    assert!(work[2].annotations.contains(&"bytes=1048576".into()), "{:?}", work[2]);

    let (step, copy) = (trace.slice("step"), trace.slice("hipMemcpy"));
    assert_eq!((&copy.track, copy.depth, &*copy.category), (&step.track, 1, "rocm_hip"));
    assert!(end(work[1]) <= end(trace.slice("hipDeviceSynchronize")));
    assert!(copy.begin_ns <= work[2].begin_ns && end(work[2]) <= end(copy));
    assert!((end(work[0]) - work[0].begin_ns).abs_diff(20 * MILLISECOND) < MILLISECOND);
}

fn each_device_and_queue_has_a_track(host: Host) {
    let trace = host.script(1, "launch:1:2 launch:2 sync device:1 launch sync").run().trace();
    let mut tracks: Vec<_> =
        of_category(&trace, "device_hip").iter().map(|it| &*it.track).collect();
    tracks.sort();
    let same: Vec<_> = tracks.chunk_by(|a, b| a == b).collect();
    let devices = same.iter().map(|same| (same[0].split(", Queue ").next().unwrap(), same.len()));
    let [first, second] = ["HIP Activity Device 1", "HIP Activity Device 2"];
    assert_eq!(devices.collect::<Vec<_>>(), [(first, 2), (first, 1), (second, 1)]);
}

fn arrows_need_no_annotations_and_no_call_is_left_out(host: Host) {
    let program = host.script(0, "launch:0:5 sync");
    let trace = program.set("PERFETTO_ANNOTATIONS=off INSTRUMENTATION_INTERVAL=3").run().trace();
    assert_eq!(launchers(&trace, "device_hip"), [LAUNCH; 5]);
    assert!(trace.0.iter().all(|slice| slice.annotations.is_empty()));
}

fn gpu_time_hangs_under_the_region_of_its_launch(host: Host) {
    // The kernels run after their regions have closed.
    let steps = "push:main push:a launch:0:2 pop:a push:idle pop:idle push:b launch pop:b \
                 [ push:worker launch:1 pop:worker ] join sync pop:main";
    let run = host.script(10, steps).run();
    let profile = run.profile("roctracer");
    let expected = [
        "|0>>> main x3",
        "|0>>> |_a x2",
        "|0>>>   |_K x2",
        "|0>>> |_b x1",
        "|0>>>   |_K x1",
        "|1>>> worker x1",
        "|1>>> |_K x1",
    ];
    assert_eq!(profile.outline(), expected.map(|row| row.replace('K', host.kernel())));
    let totals = profile.totals();
    assert_eq!(totals[host.kernel()], run.trace().totals()[host.kernel()]);
    assert_eq!(totals["main"].1 + totals["worker"].1, totals[host.kernel()].1);
    assert_eq!(run.profile("wall_clock").totals()[LAUNCH].0, 4);
}

fn the_profile_can_be_flat_or_a_timeline(host: Host) {
    let outline = |settings| {
        let run = host.script(0, "push:a launch:0:2 pop:a launch sync").set(settings).run();
        run.profile("roctracer")
            .outline()
            .join(", ")
            .replace(host.kernel(), "K")
            .replace("|0>>> ", "")
    };
    assert_eq!(outline("ROCTRACER_FLAT_PROFILE=on"), "K x3");
    assert_eq!(outline("ROCTRACER_TIMELINE_PROFILE=on"), "a x2, |_K x1, |_K x1, K x1");
    assert_eq!(outline("FLAT_PROFILE=on TIMELINE_PROFILE=on"), "K x1, K x1, K x1");
    assert_eq!(outline("FLAT_PROFILE=on ROCTRACER_FLAT_PROFILE=off"), "a x2, |_K x2, K x1");
}

fn roctx_ranges_are_regions(host: Host) {
    let steps = "sync roctxRangeStartA:first roctxRangeStartA:endless roctxRangePushA:outer \
                 roctxRangePushA:inner launch roctxRangePop roctxMarkA:mark roctxRangePop \
                 [ roctxRangeStop:1 ] join sync";
    let run = host.script(0, steps).run();
    assert_eq!(
        run.messages(),
        ["warning: roctx ranges never stopped: 1, the first being 'endless'"]
    );
    let trace = run.trace();
    let ranges = of_category(&trace, "rocm_roctx");
    let shown: Vec<_> =
        ranges.iter().map(|it| (&*it.name, it.track == "roctx ranges", it.depth)).collect();
    let expected = [
        ("first", true, 0),
        ("endless", true, 0),
        ("outer", false, 0),
        ("inner", false, 1),
        ("mark", false, 1),
    ];
    assert_eq!(shown, expected);
    assert!(end(ranges[2]) <= end(ranges[0]) && end(ranges[0]) < end(ranges[1]));
    assert_eq!(run.profile("roctracer").outline()[..2], ["|0>>> outer x1", "|0>>> |_inner x1"]);
}

fn hsa_is_recorded_as_asked(host: Host) {
    let run = |settings| host.script(0, "launch copy").set(settings).run();
    let names = |trace: &Trace| -> BTreeSet<_> {
        of_category(trace, "rocm_hsa").iter().map(|it| it.name.clone()).collect()
    };
    let plain = run("").trace();
    assert!(names(&plain).is_empty() && of_category(&plain, "device_hsa").is_empty());

    let all = run("ROCTRACER_HSA_API=on ROCTRACER_HSA_ACTIVITY=on").trace();
    assert!(names(&all).len() > 1 && names(&all).contains("hsa_queue_create"));
    assert!(launchers(&all, "device_hsa")[0].starts_with("hsa_amd_memory_async_copy"));
    assert_eq!(all.slice("async-copy").track, "HSA Activity");
    assert_eq!(launchers(&all, "device_hip"), [LAUNCH, "hipMemcpy"]);

    let chosen = run("ROCTRACER_HSA_API=on ROCTRACER_HSA_API_TYPES=hsa_queue_create,queue_make");
    let unknown = format!(
        "warning: ROCTRACER_HSA_API_TYPES: this {} knows no HSA function \"queue_make\"",
        host.source()
    );
    assert_eq!(chosen.messages(), [unknown]);
    assert_eq!(Vec::from_iter(names(&chosen.trace())), ["hsa_queue_create"]);
}

fn categories_can_be_switched_off(host: Host) {
    let categories = |settings| {
        let run = host.script(0, "push:a launch roctxMarkA:m sync pop:a").set(settings).run();
        assert_eq!(run.messages(), [""; 0]);
        Vec::from_iter(
            run.trace().0.into_iter().map(|slice| slice.category).collect::<BTreeSet<_>>(),
        )
    };
    assert_eq!(categories("DISABLE_CATEGORIES=rocm_hip,rocm_roctx"), ["device_hip", "user"]);
    assert_eq!(categories("ROCTRACER_HIP_API=off"), ["device_hip", "rocm_roctx", "user"]);
    assert_eq!(categories("ROCTRACER_HIP_ACTIVITY=off"), ["rocm_hip", "rocm_roctx", "user"]);
    assert_eq!(categories("USE_ROCTRACER=off"), ["user"]);
}

fn preloading_alone_gives_samples_gpu_activity_and_the_critical_path(host: Host) {
    let settings = "USE_SAMPLING=on SAMPLING_FREQ=100 SAMPLING_DELAY=0 CRITICAL_TRACE=on";
    let run = host.script(500, "launch:0:2 sync").set(settings).run();
    let trace = run.trace();
    assert_eq!(launchers(&trace, "device_hip"), [LAUNCH; 2]);
    let on_path = of_category(&trace, "device-critical-trace");
    assert!(on_path.iter().any(|slice| slice.name == host.kernel()), "{on_path:?}");

    let samples = of_category(&trace, "timer_sampling");
    let wait = *of_category(&trace, "rocm_hip").last().unwrap();
    // The real runtimes have no symbols for their inner functions.
    let is_waiting = |slice: &Slice| match host {
        Host::Rocm => slice.annotations.iter().any(|it| it.contains("libhsa-runtime64")),
        _ => slice.name.contains(&wait.name),
    };
    let shows_the_wait = |slice: &&Slice| {
        is_waiting(slice) && slice.begin_ns < end(wait) && wait.begin_ns < end(slice)
    };
    assert!(samples.iter().any(shows_the_wait), "{samples:?}");
    assert!(!samples.iter().any(|slice| slice.track.contains("(gpu-flush")), "{samples:?}");
}
