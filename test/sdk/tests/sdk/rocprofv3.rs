//! Our records beside those of AMD's rocprofv3, for the same programs on the real sdk.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_records::trace::MarkerKind;
use serde_json::Value;

use crate::host::Host;
use crate::job::{GEMM, Job, SCALE};

/// Both jobs, on a GPU whose copies the real HIP makes with the copy engine in both directions.
fn both(ours: &str, amds: &str, program: &str) -> (Job, Job) {
    let gpus = "VGPU_TARGET=gfx908 VGPU_GPUS=2 VGPU_KERNEL_NS=30000";
    let rocprofv3 = format!("rocprofv3 --output-format csv json -d . -o v3 {amds}");
    let amds = Host::Rocm.job(&format!("{gpus} gpu {rocprofv3} -- {program}"));
    amds.ends_with(0);
    (Host::Rocm.clean(&format!("{gpus} run {ours} -- {program}")), amds)
}

fn program() -> String {
    format!(
        "app roctxMarkA:first roctxRangePushA:outer launch:{SCALE}:2:3 box roctxRangeStartA:across \
         to-gpu:1048576 stream chevrons:{GEMM}:5 sync to-host:524288 fill roctxRangePop allreduce:3 \
         sync device:1 stream launch:k00:7:2 roctxRangeStop:1 sync"
    )
}

/// Those columns of one of rocprofv3's tables, in the order of the first one's numbers.
fn rows<const N: usize>(job: &Job, table: &str, names: [&str; N]) -> Vec<[String; N]> {
    let columns = names.map(|name| job.column(&format!("v3_{table}.csv"), name));
    let row = |at: usize| columns.each_ref().map(|column| column[at].clone());
    let mut rows = Vec::from_iter((0..columns[0].len()).map(row));
    rows.sort_by_key(|row| number(&row[0]));
    assert!(!rows.is_empty(), "{table}");
    rows
}

fn number(text: &str) -> u64 {
    text.trim_start_matches("Agent ").parse().unwrap()
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn kernels_are_rocprofv3s() {
    for program in [&program(), "hip_workload dispatches=25 gpus=2 streams=2", "hsa_workload"] {
        let (ours, amds) = both("--timestamp on", "--kernel-trace", program);
        let column = |name: &str| {
            rows(&amds, "kernel_trace", ["Dispatch_Id", name]).into_iter().map(|[_, cell]| cell)
        };
        let numbers = |name: &str| Vec::from_iter(column(name).map(|cell| number(&cell)));
        let records = ours.records();
        let own = |name| Vec::from_iter(records.iter().map(|record| record.number(name)));
        // As in v1, our names end as the kernel's symbol does.
        let name = |it: &String| it.trim_end_matches(" [clone .kd]").replace(".kd", "");
        let names = Vec::from_iter(ours.column("results.csv", "KernelName").iter().map(name));
        assert_eq!(names, Vec::from_iter(column("Kernel_Name")));
        for (field, theirs) in [
            ("gpu-id", "Agent_Id"),
            ("scr", "Scratch_Size"),
            ("arch_vgpr", "VGPR_Count"),
            ("accum_vgpr", "Accum_VGPR_Count"),
            ("sgpr", "SGPR_Count"),
        ] {
            assert_eq!(own(field), numbers(theirs), "{program}: {field}");
        }
        for (field, size) in [("grd", "Grid_Size"), ("wgr", "Workgroup_Size")] {
            let [x, y, z] = ["X", "Y", "Z"].map(|axis| numbers(&format!("{size}_{axis}")));
            assert!((0..x.len()).map(|at| x[at] * y[at] * z[at]).eq(own(field)), "{field}");
        }
        let [begins, ends] = ["Start_Timestamp", "End_Timestamp"].map(numbers);
        let lengths = records.iter().map(|it| it.times.unwrap()).map(|it| it.end - it.begin);
        assert!(lengths.eq(ends.iter().zip(begins).map(|(end, begin)| end - begin)), "{program}");
        // The queues are numbered differently, but each of ours is one of theirs.
        let (own, theirs) = (own("queue-id"), numbers("Queue_Id"));
        let pairs = BTreeSet::from_iter(own.iter().zip(&theirs)).len();
        assert_eq!([&own, &theirs].map(|ids| BTreeSet::from_iter(ids).len()), [pairs; 2]);
    }
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn counters_are_rocprofv3s() {
    for names in [
        "SQ_WAVES SQ_INSTS_VALU GRBM_COUNT TCC_HIT TCC_MISS_sum TA_TA_BUSY TA_BUSY_avr",
        "VALUInsts VALUUtilization GPUBusy L2CacheHit FetchSize MemUnitBusy LDSBankConflict",
    ] {
        let (ours, amds) = both(&format!("--pmc {names}"), &format!("--pmc {names}"), &program());
        let theirs =
            rows(&amds, "counter_collection", ["Dispatch_Id", "Counter_Name", "Counter_Value"]);
        for name in names.split(' ') {
            let own = ours.numbers("results.csv", name);
            let theirs = theirs.iter().filter(|row| row[1] == name);
            let theirs = Vec::from_iter(theirs.map(|row| row[2].parse::<f64>().unwrap()));
            // rocprofv3 writes six decimals.
            let is_near = own.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-6);
            assert!(is_near && own.len() == 9 && theirs.len() == 9, "{name}: {own:?} {theirs:?}");
        }
    }
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn calls_copies_and_ranges_are_rocprofv3s() {
    let options =
        "--hip-runtime-trace --kernel-trace --memory-copy-trace --marker-trace --rccl-trace";
    let (ours, amds) = both("", options, &program());
    let calls = |api| rows(&amds, api, ["Start_Timestamp", "Function", "Correlation_Id"]);
    for (api, table) in [("hip", "hip_api_trace"), ("rccl", "rccl_api_trace")] {
        // As in v1, our trace also has the calls with which the compiler passes on a launch's sizes.
        let mut own = ours.functions(api);
        own.retain(|name| !name.ends_with("CallConfiguration"));
        assert_eq!(own, Vec::from_iter(calls(table).into_iter().map(|[_, name, _]| name)));
    }

    // Each kernel and copy belongs to a call of the same function.
    let function_of =
        BTreeMap::from_iter(calls("hip_api_trace").into_iter().map(|[_, name, id]| (id, name)));
    let work = ["kernel_trace", "memory_copy_trace"].map(|it| rows(&amds, it, ["Correlation_Id"]));
    let mut work = work.concat();
    work.sort_by_key(|[id]| number(id));
    let own_calls =
        BTreeMap::from_iter(ours.calls("hip").into_iter().map(|it| (it.correlation, it)));
    assert_eq!(
        Vec::from_iter(ours.operations().iter().map(|it| &own_calls[&it.correlation].function)),
        Vec::from_iter(work.iter().map(|[id]| &function_of[id]))
    );

    let trace: Value = serde_json::from_str(&amds.read("v3_results.json")).unwrap();
    let copies = trace["rocprofiler-sdk-tool"][0]["buffer_records"]["memory_copy"].as_array();
    let details = ours.lines("trace_details.jsonl");
    let size =
        |line: &String| serde_json::from_str::<Value>(line).unwrap()["copy"]["bytes"].as_u64();
    assert_eq!(
        Vec::from_iter(details.iter().filter_map(size)),
        Vec::from_iter(copies.unwrap().iter().map(|copy| copy["bytes"].as_u64().unwrap()))
    );
    let directions = rows(&amds, "memory_copy_trace", ["Start_Timestamp", "Direction"]);
    let directions = directions.iter().map(|[_, it]| it.replace("MEMORY_", "").replace('_', ""));
    let own = ours.operation_names().into_iter().filter(|name| name.starts_with("Copy"));
    assert_eq!(Vec::from_iter(own.map(|name| name.to_uppercase())), Vec::from_iter(directions));

    // The beginnings and ends of ranges come in the same order.
    let ranges = rows(&amds, "marker_api_trace", ["Start_Timestamp", "End_Timestamp", "Function"]);
    let mut events = BTreeMap::new();
    for [begin, end, name] in ranges {
        events.extend([(number(&end), None), (number(&begin), Some(name))]);
    }
    let is_end = |kind| matches!(kind, MarkerKind::Pop | MarkerKind::Stop);
    let own = ours.markers().into_iter().map(|(kind, name, _)| (!is_end(kind)).then_some(name));
    assert_eq!(Vec::from_iter(own), Vec::from_iter(events.into_values()));
}

/// HIP's own use of HSA depends on timing, so this program calls HSA itself.
#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn hsa_calls_are_rocprofv3s() {
    let (ours, amds) = both("--hsa-trace", "--hsa-trace --kernel-trace", "hsa_workload batch=1");
    let theirs = rows(&amds, "hsa_api_trace", ["Start_Timestamp", "Function"]);
    let mut calls = [ours.functions("hsa"), Vec::from_iter(theirs.into_iter().map(|[_, it]| it))];
    // The program polls a signal for as long as a kernel takes.
    calls.iter_mut().for_each(|calls| calls.retain(|name| name != "hsa_signal_load_scacquire"));
    assert!(calls[0].len() > 30);
    assert_eq!(calls[0], calls[1]);
}
