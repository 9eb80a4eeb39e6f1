//! Traces of HIP, HSA, roctx and RCCL.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_records::trace::{MarkerKind, parse_async_copy};
use serde_json::Value;

use crate::host::Host;
use crate::job::{Call, GEMM, Job, SCALE};

on_both_hosts![
    hip_calls_have_their_arguments_and_kernels,
    each_kernel_has_its_own_call_when_threads_share_a_queue,
    each_kernel_has_its_own_call_behind_a_full_queue,
    names_may_be_short_or_mangled,
    copies_have_their_direction_size_and_call,
    a_copy_that_rocr_refuses_is_not_waited_for,
    hsa_calls_have_their_arguments_and_copies,
    an_input_file_selects_the_calls,
    roctx_calls_are_kept_from_before_the_first_hip_call,
    rccl_calls_enclose_their_launches,
];

#[track_caller]
fn only(job: &Job, api: &str, function: &str) -> Call {
    let mut calls = job.calls(api);
    calls.retain(|call| call.function.starts_with(function));
    assert_eq!(calls.len(), 1, "{function}: {calls:?}\n{}", job.text());
    calls.remove(0)
}

impl Call {
    #[track_caller]
    fn argument(&self, name: &str) -> &str {
        let mut all = self.arguments.trim_matches(['(', ')']).split(", ");
        let found = all.find_map(|argument| argument.strip_prefix(name)?.strip_prefix('='));
        found.unwrap_or_else(|| panic!("no {name} in {self:?}"))
    }
}

fn hip_calls_have_their_arguments_and_kernels(host: Host) {
    let job = host.clean(&format!(
        "VGPU_GPUS=2 VGPU_KERNEL_NS=70000 run --hip-trace app say:begin device:1 stream box \
         chevrons:{GEMM}:5 hipSetDevice:4294967295 sync say:end"
    ));
    let calls = job.calls("hip");
    assert_eq!(
        job.functions("hip").join(" "),
        "hipSetDevice hipStreamCreate hipModuleLoad hipModuleGetFunction hipModuleLaunchKernel \
         hipLaunchKernel hipSetDevice hipDeviceSynchronize"
    );
    let (begin, end) = (job.moments("begin")[0], job.moments("end")[0]);
    let times = calls.iter().flat_map(|call| call.times);
    assert!([begin.time].into_iter().chain(times).chain([end.time]).is_sorted());
    assert!(calls.iter().all(|call| call.thread == begin.thread));

    let [device, stream, module, function, launch, chevrons, refused, sync] = &calls[..] else {
        unreachable!()
    };
    let arguments = [device, refused, sync].map(|call| &*call.arguments);
    assert_eq!(arguments, ["(deviceId=1)", "(deviceId=-1)", "()"]);
    assert!(module.argument("fname").ends_with("gfx90a.hsaco"));
    assert_eq!(function.argument("kname"), "empty");
    // What one call returns through a pointer is what a later one is given.
    assert_eq!(function.argument("module"), module.argument("module"));
    assert_eq!(launch.argument("stream"), stream.argument("stream"));
    let sizes = "gridDimX=2, gridDimY=3, gridDimZ=5, blockDimX=16, blockDimY=4, blockDimZ=2, \
                 sharedMemBytes=1024";
    assert!(launch.arguments.contains(sizes), "{launch:?}");
    let sizes = "numBlocks={z=1, y=1, x=5}, dimBlocks={z=1, y=1, x=64}";
    assert!(chevrons.arguments.contains(sizes), "{chevrons:?}");
    let kernels = [launch, chevrons, sync].map(|call| call.kernel.as_deref());
    assert_eq!(kernels, [Some("empty"), Some("void gemm<float, 4>(float*, int)"), None]);

    assert_eq!(job.operation_names(), ["empty", "gemm"]);
    for (kernel, call) in job.operations().iter().zip([launch, chevrons]) {
        let [start, stop] = kernel.times;
        assert_eq!((kernel.correlation, kernel.device), (call.correlation, 2));
        assert!(call.times[0] <= start && stop - start == 70_000 && stop <= sync.times[1]);
    }
    assert_eq!(job.numbers("results.hip_stats.csv", "Calls").iter().sum::<f64>(), 8.0);
    assert_eq!(job.numbers("results.stats.csv", "TotalDurationNs"), [70_000.0; 2]);
}

/// ROCr then shows a packet to the sdk on whichever thread next rings the queue's doorbell.
fn each_kernel_has_its_own_call_when_threads_share_a_queue(host: Host) {
    const COUNT: usize = 1500;
    let names = ["k00", "k01", "k02"];
    let threads = names.map(|it| format!("thread:say:{it},stream,launch:{it}:1:{COUNT},sync"));
    let job = host.clean(&format!(
        "GPU_MAX_HW_QUEUES=1 VGPU_KERNEL_NS=0 run --no-report app launch:k03:1 {} join",
        threads.join(" ")
    ));
    let calls = BTreeMap::from_iter(job.calls("hip").into_iter().map(|it| (it.correlation, it)));
    let (operations, records) = (job.operations(), job.records());
    for name in names {
        let thread = job.moments(name)[0].thread;
        let is_its = |call: &&Call| call.thread == thread && call.kernel.as_deref() == Some(name);
        let own = operations.iter().filter(|kernel| kernel.name == name);
        let owners = own.filter_map(|kernel| calls.get(&kernel.correlation).filter(is_its));
        assert_eq!(BTreeSet::from_iter(owners.map(|call| call.correlation)).len(), COUNT, "{name}");
        assert_eq!(records.iter().filter(|it| it.name.starts_with(name.as_bytes())).count(), COUNT);
    }
}

/// ROCr then shows a packet to the sdk on its own thread, long after the call has returned.
fn each_kernel_has_its_own_call_behind_a_full_queue(host: Host) {
    let ns = if host == Host::StandIn { 0 } else { 1_000_000 };
    let job = host.clean(&format!(
        "ROC_AQL_QUEUE_SIZE=2048 VGPU_KERNEL_NS={ns} run --hip-trace app launch:k00:1:3000 sync"
    ));
    let mut launches = job.calls("hip");
    launches.retain(|call| call.function == "hipModuleLaunchKernel");
    let mut kernels = job.operations();
    kernels.sort_by_key(|kernel| kernel.times);
    assert!(kernels.iter().map(|it| it.correlation).eq(launches.iter().map(|it| it.correlation)));
    assert_eq!(job.numbers("results.stats.csv", "Calls"), [3000.0]);
}

fn names_may_be_short_or_mangled(host: Host) {
    for (option, name) in [("--basenames on", "scale"), ("--mangled-names on", SCALE)] {
        let job = host.clean(&format!("run --hip-trace {option} app launch:{SCALE}:1 sync"));
        assert_eq!(only(&job, "hip", "hipModuleLaunchKernel").kernel.unwrap(), name);
        assert_eq!(job.operation_names(), [name]);
    }
}

/// On gfx90a, the real HIP makes a copy to the host with a kernel.
fn copies_have_their_direction_size_and_call(host: Host) {
    let job = host
        .clean("VGPU_TARGET=gfx908 run --hip-trace app to-gpu:1048576 to-host:524288 fill sync");
    assert_eq!(job.operation_names(), ["CopyHostToDevice", "CopyDeviceToHost", "FillBuffer"]);
    let calls = job.calls("hip");
    let [allocation, to_gpu, to_host, fill, _] = &calls[..] else { panic!("{calls:?}") };
    assert_eq!(allocation.argument("size"), "4194304");
    let buffers = [to_gpu.argument("dst"), to_host.argument("src"), fill.argument("dst")];
    assert_eq!(buffers, [allocation.argument("ptr"); 3]);
    assert!(to_gpu.arguments.ends_with("sizeBytes=1048576, kind=1)"), "{to_gpu:?}");
    assert!(to_host.arguments.ends_with("sizeBytes=524288, kind=2)"), "{to_host:?}");
    assert!(fill.arguments.ends_with("value=7, sizeBytes=4096)"), "{fill:?}");
    for (copy, call) in job.operations().iter().zip([to_gpu, to_host]) {
        assert_eq!((copy.correlation, copy.device), (call.correlation, 1));
        assert!([call.times[0], copy.times[0], copy.times[1], call.times[1]].is_sorted());
    }
    let details = job.lines("trace_details.jsonl");
    let size =
        |line: &String| serde_json::from_str::<Value>(line).unwrap()["copy"]["bytes"].as_u64();
    assert_eq!(Vec::from_iter(details.iter().filter_map(size)), [1_048_576, 524_288]);
    assert_eq!(job.numbers("results.copy_stats.csv", "Calls").iter().sum::<f64>(), 3.0);
}

/// HIP then copies with a kernel. The sdk would wait 30 seconds for the refused copy, and say so.
fn a_copy_that_rocr_refuses_is_not_waited_for(host: Host) {
    let fault = if host == Host::StandIn { "VGPU_FAULT=refused_copies" } else { "" };
    let job = host.clean(&format!("{fault} run --sys-trace app to-gpu:1048576 to-host:524288"));
    assert_eq!(
        job.does_not_say("timed out").operation_names(),
        ["CopyHostToDevice", "CopyDeviceToHost"]
    );
    let is_refused =
        |it: &Call| it.function.contains("async_copy") && !it.arguments.ends_with("= 0");
    assert!(job.calls("hsa").iter().any(is_refused));
}

fn hsa_calls_have_their_arguments_and_copies(host: Host) {
    let job = host.clean("run --hsa-trace app to-gpu:1048576 launch:k00:1:2 sync");
    assert!(job.has_waves([1, 2]).calls("hip").is_empty());
    let call = only(&job, "hsa", "hsa_amd_memory_async_copy");
    let (arguments, result) = call.arguments.split_once(") = ").unwrap();
    let arguments = Vec::from_iter(arguments.split(", "));
    let agent = |kind| {
        let line = job.lines("hsa_handles.txt").into_iter().find(|it| it.ends_with(kind)).unwrap();
        let handle = u64::from_str_radix(&line[2..line.find(' ').unwrap()], 16).unwrap();
        format!("{{handle={handle}}}")
    };
    assert_eq!([arguments[1], arguments[3]], [agent("gpu"), agent("cpu")]);
    assert_eq!([arguments[4], result], ["1048576", "0"]);
    let [copy] = &job.lines("async_copy_trace.txt")[..] else { panic!("{}", job.text()) };
    let copy = parse_async_copy(copy.as_bytes()).unwrap();
    assert!(copy.correlation == call.correlation && call.times[0] <= copy.begin);
    assert!(job.column("results.hsa_stats.csv", "Name").contains(&"hsa_queue_create".into()));

    let both = host.clean("run --sys-trace app to-gpu:1048576 launch:k00:1 sync");
    let (outer, inner) = (only(&both, "hip", "hipMemcpy"), only(&both, "hsa", &call.function));
    assert!([outer.times[0], inner.times[0], inner.times[1], outer.times[1]].is_sorted());
    assert_eq!(both.numbers("results.copy_stats.csv", "Calls"), [1.0]);
    assert_eq!(both.column("results.stats.csv", "Name"), ["k00"]);
}

fn an_input_file_selects_the_calls(host: Host) {
    let job = host.job(
        "echo 'hip: hipModuleLaunchKernel hipMaloc' > in.txt; run -i in.txt app launch:k00:1:2 sync",
    );
    job.ends_with(0).says("no function 'hipMaloc'").says("hipMalloc");
    assert_eq!(job.functions("hip"), ["hipModuleLaunchKernel"; 2]);
    assert_eq!(job.operation_names(), ["k00"; 2]);
}

fn roctx_calls_are_kept_from_before_the_first_hip_call(host: Host) {
    use MarkerKind::{Mark, Pop, Push, Start, Stop};
    let job = host.clean(
        r#"run --roctx-trace --hip-trace --roctx-rename app say:begin roctxMarkA:early \
             roctxRangePushA:outer roctxRangeStartA:across say:hip launch:k00:1 \
             'roctxRangePushA:a "b", c' launch:k01:1 roctxRangePop sync roctxRangeStop:1 roctxRangePop"#,
    );
    let markers = job.markers();
    let quoted = r#"a "b", c"#;
    assert_eq!(
        Vec::from_iter(markers.iter().map(|(kind, message, _)| (*kind, &**message))),
        [(Mark, "early"), (Push, "outer"), (Start, "across"), (Push, quoted)]
            .into_iter()
            .chain([(Pop, ""), (Stop, ""), (Pop, "")])
            .collect::<Vec<_>>()
    );
    let [begin, hip] = ["begin", "hip"].map(|word| job.moments(word)[0].time);
    assert!([begin, markers[0].2, markers[2].2, hip, markers[3].2].is_sorted());
    let trace: Value = serde_json::from_str(&job.read("results.json")).unwrap();
    let named =
        |name| trace["traceEvents"].as_array().unwrap().iter().filter(move |it| it["name"] == name);
    // A range is there once as itself, and once for the kernel that is named after it.
    assert_eq!([named(quoted).count(), named("outer").count(), named("across").count()], [2, 2, 1]);
}

fn rccl_calls_enclose_their_launches(host: Host) {
    let job = host.clean("run -f summary-csv app allreduce:3 sync");
    assert_eq!(job.functions("rccl"), ["ncclCommInitAll", "ncclAllReduce"]);
    let (reduce, launch) = (only(&job, "rccl", "ncclAll"), only(&job, "hip", "hipLaunchKernel"));
    assert!(reduce.arguments.contains("count=192, datatype=7, op=0, "), "{reduce:?}");
    assert_eq!(reduce.argument("sendbuff"), only(&job, "hip", "hipMalloc").argument("ptr"));
    assert!([reduce.times[0], launch.times[0], launch.times[1], reduce.times[1]].is_sorted());
    assert_eq!(job.operation_names(), ["ncclDevKernel_Generic"]);
    assert!(job.read("results.summary.csv").contains("ncclAllReduce"));

    host.clean("run --rccl-trace app allreduce:3 sync").says("RCCL calls").says("ncclAllReduce");
    assert!(host.clean("run --hip-trace app allreduce:3 sync").calls("rccl").is_empty());
}
