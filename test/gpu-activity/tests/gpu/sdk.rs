//! Starting rocprofiler-sdk, and sharing it with other clients.

use std::fs;

use rocprof_test_support::build_target;

use crate::host::{Host, LAUNCH, SCRIPT, assert_warns, kernels, of_category, region_library};

with_sdk!(
    the_sdk_is_loaded_only_when_it_is_needed,
    children_are_not_made_to_load_the_sdk,
    hip_may_come_first_in_the_search_order,
    hip_may_be_loaded_after_hsa_init,
    a_library_that_is_opened_locally_records_what_it_can,
    a_child_forked_after_a_range_has_the_gpu,
    a_programs_own_client_comes_first,
    the_sdk_client_of_rocprof_rs_may_be_there_too,
    a_fill_is_not_shown_as_a_kernel,
    runtimes_that_do_not_reach_the_sdk_are_reported,
);

const INPUT: &str = "<metric name=SQ_WAVES ></metric>\n";
const IS_LOADED: &str = "print-if-loaded:librocprofiler-sdk.so";

fn the_sdk_is_loaded_only_when_it_is_needed(host: Host) {
    let steps = format!("push:a {IS_LOADED} launch sync {IS_LOADED} pop:a");
    for (settings, loaded) in [("", true), ("USE_ROCM=off", false), ("ENABLED=off", false)] {
        let run = host.script_with(&[host.hip(), host.roctx()], 0, &steps).set(settings).run();
        assert_eq!((run.messages(), &run.stdout), (vec![], &format!("false\n{loaded}\n")));
    }
}

fn children_are_not_made_to_load_the_sdk(host: Host) {
    let run = host.script(0, "launch print-variable:ROCPROFILER_REGISTER_FORCE_LOAD").run();
    assert_eq!((&*run.stdout, kernels(&run)), ("unset\n", 1));
}

/// As with `-lamdhip64 -lomnitrace-user`, rocprofiler-register then precedes `librocprof-regions`.
fn hip_may_come_first_in_the_search_order(host: Host) {
    let run = host.preloading(SCRIPT, &[host.hip(), region_library()]).arguments(["launch"]).run();
    assert_eq!((run.messages(), run.trace().names()[0]), (vec![], "hipModuleLoad"));
}

fn hip_may_be_loaded_after_hsa_init(host: Host) {
    let run = host.script(0, "hsa_init launch sync").run();
    assert_eq!((run.messages(), kernels(&run)), (vec![], 1));
}

/// Python's `ctypes` opens it so. Its definition of rocprofiler-register's function is then unused.
fn a_library_that_is_opened_locally_records_what_it_can(host: Host) {
    let run = |preloaded: &[_], steps: &str| {
        let program = host.preloading(SCRIPT, preloaded).arguments(steps.split(' '));
        program.variable("REGION_LIBRARY", region_library()).run()
    };
    let after_hip = run(&[host.hip()], "push:a launch:0:2 pop:a");
    assert_eq!((after_hip.messages(), kernels(&after_hip)), (vec![], 2));
    assert_eq!(after_hip.trace().names()[..2], ["a", "hipModuleLoad"]);

    let before_hip = run(&[], "push:a launch:0:2 pop:a");
    assert_warns(&before_hip, "the HIP call that started ROCm is not recorded");
    assert_eq!((before_hip.trace().totals()[LAUNCH].0, kernels(&before_hip)), (2, 2));

    let too_late = run(&[], "launch push:a launch sync pop:a");
    assert_warns(&too_late, "cannot be started once ROCm runs");
    assert_eq!(too_late.trace().names(), ["a"]);
}

fn a_child_forked_after_a_range_has_the_gpu(host: Host) {
    let run = host.script(0, "roctxMarkA:m fork sleep:1 fork launch:0:2").run();
    assert_eq!(run.messages(), [""; 0]);
    assert_eq!(run.profile("roctracer").totals()[host.kernel()].0, 2);
}

fn a_programs_own_client_comes_first(host: Host) {
    let run = host.script_with(&[host.hip()], 0, "push:a own-client launch sync pop:a").run();
    assert_warns(&run, "another tool has started rocprofiler-sdk");
    assert_eq!((&*run.stdout, run.trace().names()), ("finalized\n", vec!["a"]));
}

/// `rocprof-rs run` sets these variables.
fn the_sdk_client_of_rocprof_rs_may_be_there_too(host: Host) {
    let run = |domains| {
        let client = build_target("sdk-tool", None).join("libsdk-tool.so");
        let program = host.script(0, "push:a launch:0:3 sync pop:a").file("in.xml", INPUT);
        let program = program.variable("ROCP_TOOL_LIBRARIES", client);
        let program = program.variable("ROCP_INPUT", "in.xml").variable("ROCP_OUTPUT_DIR", ".");
        program.variable("ROCP_SDK_DOMAINS", domains).run()
    };
    let counting = run("dispatches");
    let records = fs::read_to_string(counting.file("", "results.txt")).unwrap();
    assert_eq!((records.matches("SQ_WAVES (1)").count(), kernels(&counting)), (3, 3), "{records}");

    let tracing = run("hip,operations");
    assert_warns(&tracing, "rocprof is tracing this process");
    let calls = fs::read_to_string(tracing.file("", "hip_api_trace.txt")).unwrap();
    assert_eq!((calls.matches(LAUNCH).count(), tracing.trace().names()), (3, vec!["a"]));
}

fn a_fill_is_not_shown_as_a_kernel(host: Host) {
    let trace = host.script(0, "fill").run().trace();
    let [fill] = of_category(&trace, "device_hip")[..] else { panic!("{:?}", trace.names()) };
    assert_eq!((&*fill.name, &fill.flows), ("FillBuffer", &trace.slice("hipMemset").flows));
    assert!(fill.annotations.contains(&"bytes=1048576".into()), "{fill:?}");
}

fn runtimes_that_do_not_reach_the_sdk_are_reported(host: Host) {
    let program = host.script(0, "push:a launch sync pop:a");
    let run = program.variable("ROCPROFILER_REGISTER_ENABLED", "0").run();
    assert!(run.stderr.contains("did not pass the functions of hip on"), "{}", run.stderr);
    assert_eq!(run.trace().names(), ["a"]);
}

#[test]
fn a_rocm_with_neither_source_is_reported() {
    let (host, prefix) = (Host::SdkStandIn, tempfile::tempdir().unwrap());
    fs::create_dir(prefix.path().join("lib")).unwrap();
    for name in ["libamdhip64.so.7", "libhsa-runtime64.so.1", "librocprofiler-register.so.0"] {
        fs::copy(host.library(name), prefix.path().join("lib").join(name)).unwrap();
    }
    let program = host.script(0, "push:a launch sync pop:a");
    let run = program.variable("ROCM_PATH", prefix.path()).run();
    assert_warns(&run, "and no librocprofiler-sdk.so");
    assert_eq!(run.trace().names(), ["a"]);
}

#[test]
fn roctracer_is_preferred_to_the_sdk() {
    let steps = format!("hsa_init {IS_LOADED}");
    let program = Host::SdkStandIn.script(0, &steps);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libroctracer64.so.4"), "").unwrap();
    let run = program.variable("LD_LIBRARY_PATH", folder.path()).run();
    assert_warns(&run, "libroctracer64.so.4");
    assert_eq!(run.stdout, "false\n");
}

/// The real ROCr refuses the second copy of `copies_and_fills_have_their_kinds_and_sizes`.
#[test]
fn a_refused_copy_is_shown_once_and_does_not_hold_the_exit() {
    let program = Host::SdkStandIn.script(0, "copy-back").set("ROCTRACER_HSA_ACTIVITY=on");
    let run = program.variable("VGPU_FAULT", "refused_copies").run();
    assert_eq!(run.messages(), [""; 0]);
    assert_eq!(run.trace().names(), ["hipMalloc", "hipMemcpy", "CopyDeviceToHost"]);
}
