//! What only AMD's own libraries and headers can show.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use rocprof_gpu_activity::LAYOUTS;
use rocprof_model::Role;
use rocprof_regions_tests::Program;
use rocprof_test_support::{run, skip};

use crate::host::{Host, MILLISECOND, SCRIPT, kernels, of_category};

fn workload(command: &str) -> Option<Program> {
    workload_like(&[Host::StandIn, Host::SdkStandIn], command)
}

/// Returns `None` unless the real ROCm has the source of one of these stand-ins.
fn workload_like(stand_ins: &[Host], command: &str) -> Option<Program> {
    Host::rocm_like(stand_ins)?;
    let (program, arguments) = command.split_once(' ').unwrap();
    Some(Host::Rocm.program(program, &[]).arguments(arguments.split(' ')))
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_offsets_are_those_of_the_installed_header() {
    if !Host::Rocm.has_roctracer() {
        return skip("needs roctracer");
    }
    let mut source = "#include <hip/hip_runtime.h>\n\
                      #include <hip/hip_deprecated.h>\n#include <hip/amd_detail/hip_prof_str.h>\n\
                      static_assert(offsetof(hip_api_data_t, phase) == 8);\n"
        .to_owned();
    let include = Host::Rocm.prefix().join("include");
    let header = fs::read_to_string(include.join("hip/amd_detail/hip_prof_str.h")).unwrap();
    // That function was added after HIP 6.1.
    let exists = |name| name != "hipEventRecordWithFlags" || header.contains(name);
    for layout in LAYOUTS.iter().filter(|layout| exists(layout.function)) {
        let function = layout.function;
        let is_extended =
            ["hipExtModule", "hipHccModule"].iter().any(|it| function.starts_with(it));
        let stream = (if is_extended { "hStream" } else { "stream" }, layout.stream);
        for (field, offset) in
            [stream, (Role::of(function).argument().unwrap_or(""), layout.argument)]
        {
            if let Some(offset) = offset {
                let found = format!("offsetof(hip_api_data_t, args.{function}.{field})");
                writeln!(source, "static_assert({found} == 16 + {offset});").unwrap();
            }
        }
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("offsets.cpp"), source).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "offsets.cpp", "-I"]);
    let compiled = run(compiler.arg(&include).current_dir(&folder));
    assert_eq!(compiled.status, 0, "{}", compiled.stderr);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn every_kernel_of_a_busy_compiled_program_is_recorded() {
    for ending in ["wait=1", "wait=0", "wait=0 end=exit"] {
        let command =
            format!("hip_workload dispatches=5000 threads=3 streams=2 gpus=2 roctx=1 {ending}");
        let Some(program) = workload(&command) else { return };
        let run = program.set("CRITICAL_TRACE=on").run();
        let trace = run.trace();
        assert_eq!((run.messages(), of_category(&trace, "device_hip").len()), (vec![], 15_000));
        assert_eq!(run.profile("roctracer").totals()["scale(float*, float)"].0, 3000);
        assert_eq!(trace.totals()["whole run"].0, 3);
        // Threads share HSA's queues, and each kernel must still find its own launch.
        let work = of_category(&trace, "device_hip");
        assert_eq!(BTreeSet::from_iter(work.iter().map(|kernel| &kernel.flows)).len(), 15_000);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn each_kernel_of_a_graph_belongs_to_its_replay() {
    let steps = "launch:1 sync capture:1 push:build launch:1:3 pop:build \
                 push:replay replay:1:2 pop:replay sync:1";
    let Some(program) = workload(&format!("{SCRIPT} {steps}")) else { return };
    let length = (200 * MILLISECOND).to_string();
    let run = program.variable("VGPU_KERNEL_NS", length).set("CRITICAL_TRACE=on").run();
    assert_eq!(run.messages(), [""; 0]);

    let trace = run.trace();
    let calls = of_category(&trace, "rocm_hip");
    let replays = calls.iter().filter(|slice| slice.name == "hipGraphLaunch");
    let expected: Vec<_> = replays.flat_map(|replay| [&replay.flows; 3]).collect();
    let kernels = &of_category(&trace, "device_hip")[1..];
    assert_eq!((kernels.len(), expected.len()), (6, 6), "{kernels:#?}");
    assert_eq!(Vec::from_iter(kernels.iter().map(|kernel| &kernel.flows)), expected);
    // The order of the rows depends on when the first kernel is reported.
    let mut outline = run.profile("roctracer").outline();
    outline.sort();
    assert_eq!(outline, ["|0>>> empty x1", "|0>>> replay x6", "|0>>> |_empty x6"]);

    let table = fs::read_to_string(run.file("critical-trace", ".txt")).unwrap();
    let row = table.lines().find(|row| row.ends_with("kernel  replay > hipGraphLaunch > empty"));
    let seconds = row.and_then(|row| row.split_whitespace().nth(1)?.parse::<f64>().ok());
    assert!(seconds.is_some_and(|seconds| (seconds - 1.2).abs() < 0.01), "{table}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn launches_during_the_exit_do_no_harm() {
    let Some(program) = workload("hip_workload dispatches=50 linger=1 late=20") else { return };
    let run = program.run();
    assert!(of_category(&run.trace(), "device_hip").len() >= 50);
    assert!(run.stderr.contains("launches came while the process was ending"), "{}", run.stderr);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn endless_work_neither_hangs_nor_crashes_the_exit() {
    // HIP 7 itself waits at exit for its kernels.
    let command = match Host::Rocm.has_roctracer() {
        true => format!("{SCRIPT} launch:0:600"),
        false => "hsa_workload stuck=1 wait=0 destroy=0 shut_down=0".into(),
    };
    let Some(program) = workload(&command) else { return };
    let run = program.variable("VGPU_KERNEL_NS", "500000000").run();
    assert!(run.stderr.contains("still running after 10 s"), "{}", run.stderr);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn hsa_may_be_shut_down_and_started_again() {
    let Some(program) = workload("hsa_workload rounds=3") else { return };
    let run = program.set("ROCTRACER_HSA_API=on ROCTRACER_HSA_API_TYPES=hsa_queue_create").run();
    assert_eq!((run.messages(), run.trace().names()), (vec![], vec!["hsa_queue_create"; 3]));
}

/// Without our guard, about every second run crashes.
#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn hip_may_exit_while_its_handler_runs() {
    let Some(host) = Host::rocm_like(&[Host::SdkStandIn]) else { return };
    for _ in 0..8 {
        let run = host.script_with(&["libslow_threads.so".into()], 0, "launch").run();
        assert_eq!(kernels(&run), 1);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn no_handler_outlives_the_last_shutdown() {
    let Some(program) = workload("hsa_workload rounds=2 handler=1") else { return };
    assert_eq!(program.run().messages(), [""; 0]);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn rocprof_keeps_its_trace() {
    let Some(program) =
        workload_like(&[Host::StandIn], "rocprof --hip-trace hip_workload dispatches=7")
    else {
        return;
    };
    let run = program.run();
    // The script joins the program's two streams.
    assert!(run.stdout.contains("rocprof is tracing this process"), "{}", run.stdout);
    let statistics = fs::read_to_string(run.file("results.stats", ".csv")).unwrap();
    let calls = |row: &str| row.rsplit(',').nth(3).unwrap().parse::<u32>().unwrap();
    assert_eq!(statistics.lines().skip(1).map(calls).sum::<u32>(), 7);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn rocprof_may_collect_counters_meanwhile() {
    let Some(program) =
        workload_like(&[Host::StandIn], "rocprof -i in.txt hip_workload dispatches=7")
    else {
        return;
    };
    let run = program.file("in.txt", "pmc: SQ_WAVES\n").run();
    assert_eq!(fs::read_to_string(run.file("in", ".csv")).unwrap().lines().count(), 8);
    assert_eq!(of_category(&run.trace(), "device_hip").len(), 7);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn kernels_behind_a_full_queue_keep_their_launches() {
    let Some(program) = workload(&format!("{SCRIPT} push:all launch:0:300 pop:all")) else {
        return;
    };
    let run =
        program.variable("VGPU_KERNEL_NS", "5000000").variable("ROC_AQL_QUEUE_SIZE", "64").run();
    assert_eq!(run.messages(), [""; 0]);
    assert_eq!(run.profile("roctracer").outline(), ["|0>>> all x300", "|0>>> |_empty x300"]);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn copies_and_fills_have_their_kinds_and_sizes() {
    let Some(program) = workload(&format!("{SCRIPT} copy copy-back fill")) else { return };
    let run = program.run();
    assert_eq!(run.messages(), [""; 0]);
    let trace = run.trace();
    let work = of_category(&trace, "device_hip");
    let names = Vec::from_iter(work.iter().map(|slice| &*slice.name));
    assert_eq!(names, ["CopyHostToDevice", "CopyDeviceToHost", "FillBuffer"]);
    assert!(work.iter().all(|it| it.annotations.contains(&"bytes=1048576".into())), "{work:?}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn rocprofv3_keeps_its_trace() {
    let command = "rocprofv3 --kernel-trace --output-format csv -o v3 -- hip_workload dispatches=7";
    let Some(program) = workload_like(&[Host::SdkStandIn], command) else { return };
    let run = program.run();
    assert!(run.stderr.contains("another tool has started rocprofiler-sdk"), "{}", run.stderr);
    let kernels = fs::read_to_string(run.file("v3_kernel_trace", ".csv")).unwrap();
    assert_eq!(kernels.lines().count(), 8);
}
