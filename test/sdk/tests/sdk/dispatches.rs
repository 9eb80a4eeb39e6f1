//! Dispatch records: their fields and times, and the filters.

use rocprof_test_support::read_run_infos;

use crate::host::Host;
use crate::job::{GEMM, SCALE};

on_both_hosts![
    a_record_describes_its_dispatch,
    the_default_run_times_kernels_and_writes_the_page,
    every_dispatch_of_several_threads_and_gpus_has_one_record,
    each_filter_selects_its_dispatches,
    an_input_file_has_filters_too,
    a_result_that_filters_have_emptied_says_why,
    a_program_without_kernels_says_so,
];

fn a_record_describes_its_dispatch(host: Host) {
    let job = host.clean(&format!(
        "VGPU_KERNEL_NS=250000 run --stats app say:begin launch:{SCALE}:3 box chevrons:{GEMM}:5 \
         sync say:end"
    ));
    let column = |name| job.column("results.csv", name);
    assert_eq!(
        column("KernelName"),
        [
            "scale(float*, int) [clone .kd]",
            "empty.kd",
            "void gemm<float, 4>(float*, int) [clone .kd]"
        ]
    );
    let (begin, end) = (job.moments("begin")[0], job.moments("end")[0]);
    for (name, expected) in [
        ("Index", [0, 1, 2]),
        ("gpu-id", [1; 3]),
        ("queue-id", [0; 3]),
        ("queue-index", [0, 1, 2]),
        ("pid", [begin.pid; 3]),
        ("tid", [begin.thread; 3]),
        ("grd", [3 * 64, 30 * 128, 5 * 64]),
        ("wgr", [64, 128, 64]),
        ("lds", [0, 1024, 0]),
        ("scr", [0; 3]),
        ("arch_vgpr", [4; 3]),
        ("sgpr", [16; 3]),
        ("wave_size", [64; 3]),
        ("DurationNs", [250_000; 3]),
    ] {
        assert_eq!(column(name), expected.map(|number| number.to_string()), "{name}");
    }
    for times in job.records().iter().map(|record| record.times.unwrap()) {
        assert!([begin.time, times.dispatch, times.begin, times.end, end.time].is_sorted());
        assert!(times.end <= times.complete);
    }
    assert_eq!(job.numbers("results.stats.csv", "TotalDurationNs"), [250_000.0; 3]);
    assert_eq!(job.counts(), [3, 0, 3, 0]);
    let gpu = read_run_infos(&job.path("raw")).remove(0).gpus.remove(0);
    assert_eq!((&*gpu.target, gpu.cus, gpu.clock_mhz), ("gfx90a", Some(104), Some(1700)));
}

fn the_default_run_times_kernels_and_writes_the_page(host: Host) {
    let job = host.clean(&format!(
        "VGPU_KERNEL_NS=300000 run app roctxRangePushA:solve to-gpu:1048576 launch:{SCALE}:1:4 sync \
         roctxRangePop"
    ));
    job.has_waves(1..=4).says("scale").says("solve").says("results.html");
    let [begins, ends] = ["BeginNs", "EndNs"].map(|name| job.numbers("results.csv", name));
    assert_eq!(Vec::from_iter(ends.iter().zip(begins).map(|(end, begin)| end - begin)), [3e5; 4]);
    assert_eq!(job.operation_names(), ["CopyHostToDevice", "scale", "scale", "scale", "scale"]);
    assert!(job.read("results.gpus.csv").contains("gfx90a"));
    assert!(job.read("results.html").contains("<html"));
}

fn every_dispatch_of_several_threads_and_gpus_has_one_record(host: Host) {
    let job = host.clean(
        "VGPU_GPUS=2 VGPU_KERNEL_NS=0 run --pmc SQ_WAVES --timestamp on --top 0 app \
           thread:say:a,stream,launch:k00:1:300,sync thread:say:b,stream,launch:k01:301:300,sync \
           thread:say:c,device:1,launch:k02:601:300,sync join",
    );
    let mut records = job.records();
    assert!(records.iter().map(|record| record.index).eq(0..900), "{}", job.text());
    records.sort_by_key(|record| record.number("SQ_WAVES"));
    let threads = ["a", "b", "c"].map(|name| job.moments(name)[0].thread);
    for (at, record) in records.iter().enumerate() {
        let found = ["SQ_WAVES", "gpu-id", "tid"].map(|name| record.number(name));
        assert_eq!(found, [at as u64 + 1, [1, 1, 2][at / 300], threads[at / 300]]);
        assert_eq!(record.name, format!("k0{}.kd", at / 300).as_bytes());
    }
}

/// Dispatch `i` has `i + 1` wavefronts. The last two are on the second GPU.
fn eight_kernels() -> String {
    format!(
        "app launch:{SCALE}:1:3 launch:{GEMM}:4:2 launch:k00:6 sync device:1 launch:{SCALE}:7 \
         launch:k01:8 sync"
    )
}

fn each_filter_selects_its_dispatches(host: Host) {
    for (filters, expected) in [
        ("--kernel gemm,k01", &[4, 5, 8][..]),
        ("--kernel 'gemm<float, 4>'", &[4, 5]),
        ("--kernel-include '^k0[0-9]'", &[6, 8]),
        ("--kernel-exclude 'scale|k00'", &[4, 5, 8]),
        ("--kernel-calls 1:3", &[2, 3, 5]),
        ("--range 0,5:7", &[1, 6, 7]),
        ("--gpu 1", &[7, 8]),
        ("--gpu 0 --kernel scale --range 1: --kernel-calls 0:2", &[2]),
    ] {
        let script = format!("VGPU_GPUS=2 run --pmc SQ_WAVES {filters} -- {}", eight_kernels());
        let job = host.clean(&script);
        job.has_waves(expected.iter().copied());
        let indexes = Vec::from_iter(expected.iter().map(|waves| (waves - 1).to_string()));
        assert_eq!(job.column("results.csv", "Index"), indexes, "{filters}");
        let written = expected.len() as u64;
        assert_eq!(job.counts(), [8, 8 - written, written, 0], "{filters}");
    }
}

fn an_input_file_has_filters_too(host: Host) {
    for (name, input) in [
        ("in.txt", r"pmc: SQ_WAVES\nrange: 1:7\ngpu: 0\nkernel: scale k0"),
        ("in.xml", r"<metric name=SQ_WAVES range=1:7 gpu_index=0 kernel=scale,k0 ></metric>"),
    ] {
        let program = eight_kernels();
        host.clean(&format!("printf '{input}' > {name}; VGPU_GPUS=2 run -i {name} {program}"))
            .has_waves([2, 3, 6]);
    }
}

fn a_result_that_filters_have_emptied_says_why(host: Host) {
    let job = host.job(&format!("run --stats --kernel absent app launch:{SCALE}:1:2 sync"));
    job.ends_with(0).has_waves([]).says("recorded nothing: of 2 dispatches seen");
    job.says("2 removed by kernel").says("scale(float*, int)");
}

fn a_program_without_kernels_says_so(host: Host) {
    host.job("run --stats app hipInit").ends_with(0).says("no kernel");
    host.job("run --stats app sleep:0").ends_with(0).says("no process used a GPU");
}
