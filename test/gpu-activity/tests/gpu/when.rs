//! Starting and stopping the region library's GPU activity.

use rocprof_test_support::preload_library;

use crate::host::{Host, LAUNCH, of_category};

with_either_source!(work_counts_by_its_launch, a_delay_and_a_duration_need_no_other_library);

fn work_counts_by_its_launch(host: Host) {
    for (variable, stop_first, start, stop) in [
        ("ROCP_IN_RANGE", "", "push:x", "pop:x"),
        ("ROCP_IN_RANGE", "", "roctxRangePushA:x", "roctxRangePop"),
        (
            "UNUSED",
            "omnitrace_user_stop_trace",
            "omnitrace_user_start_trace",
            "omnitrace_user_stop_trace",
        ),
    ] {
        let steps = format!("{stop_first} launch:0:2 {start} launch:0:3 {stop} launch:0:5 sync");
        let run = host.script_with(&[preload_library()], 5, &steps).variable(variable, "x").run();
        let trace = run.trace();
        let found = (trace.totals()[LAUNCH].0, of_category(&trace, "device_hip").len());
        assert_eq!(found, (3, 3), "{steps}");
    }
}

fn a_delay_and_a_duration_need_no_other_library(host: Host) {
    for (settings, kernels) in [
        ("TRACE_DELAY=3600", 0),
        ("TRACE_DURATION=0.001", 0),
        ("TRACE_DELAY=0.001 TRACE_DURATION=3600", 2),
    ] {
        let run = host.script(0, "sleep:20 push:a launch:0:2 sync pop:a").set(settings).run();
        let trace = run.trace();
        assert_eq!(of_category(&trace, "device_hip").len(), kernels, "{settings}");
        assert_eq!(of_category(&trace, "user").len(), kernels / 2, "{settings}");
        let is_explained = run.messages().iter().any(|it| it.contains("before TRACE_DELAY"));
        assert_eq!(is_explained, settings == "TRACE_DELAY=3600");
    }
}
