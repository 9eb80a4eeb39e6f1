//! Every way to start and stop, with every kind of record at once.

use crate::host::Host;
use crate::job::Job;

on_both_hosts![
    the_programs_calls_start_and_stop_everything,
    a_range_starts_and_stops_everything,
    control_starts_and_stops_everything,
    kernels_count_by_their_launch_even_behind_a_full_queue,
    nothing_is_missed_after_a_long_stop,
    nothing_is_missed_after_a_long_delay,
    the_clock_starts_and_stops_everything,
    a_trace_period_keeps_the_launches_inside_it,
    after_a_flush_the_raw_folder_has_everything_so_far,
    a_run_that_never_starts_says_why,
];

/// Kernels take long enough to be in flight when the state changes.
const EVERYTHING: &str =
    "VGPU_KERNEL_NS=3000000 run --top 0 --pmc SQ_WAVES --sys-trace --roctx-trace";
const CONTROL: &str = "'sh:rocprof-rs control $PPID";

/// A mark, a copy and two kernels, of which the first has this many wavefronts.
fn phase(name: &str, waves: u32) -> String {
    format!("roctxMarkA:{name} to-gpu:1048576 launch:k{waves}:{waves}:2")
}

fn phases(first: &str, start: &str, stop: &str) -> String {
    let [before, inside, after] = [phase("before", 10), phase("inside", 20), phase("after", 30)];
    format!("app {first} {before} {start} {inside} {stop} {after} sync")
}

#[track_caller]
fn has_only_the_inside(job: &Job) {
    let context = job.has_waves([20, 21]).text();
    assert_eq!(job.marks(), ["inside"], "{context}");
    let count = |api, name| job.functions(api).iter().filter(|it| it.starts_with(name)).count();
    let calls = [("hip", "hipModuleLaunch"), ("hip", "hipMemcpy"), ("hsa", "hsa_amd_memory_async")];
    assert_eq!(calls.map(|(api, name)| count(api, name)), [2, 1, 1], "{context}");
    assert_eq!(job.operation_names(), ["CopyHostToDevice", "k20", "k20"], "{context}");
}

fn the_programs_calls_start_and_stop_everything(host: Host) {
    for [start, stop] in
        [["roctxProfilerResume", "roctxProfilerPause"], ["hipProfilerStart", "hipProfilerStop"]]
    {
        for (option, first) in [("--trace-start off", ""), ("", stop)] {
            let program = phases(first, start, stop);
            has_only_the_inside(&host.clean(&format!("{EVERYTHING} {option} {program}")));
        }
    }
}

fn a_range_starts_and_stops_everything(host: Host) {
    for (start, stop) in
        [("roctxRangePushA:x", "roctxRangePop"), ("roctxRangeStartA:x#7", "roctxRangeStop:1")]
    {
        let program = phases("roctxRangePushA:other", start, stop) + " roctxRangePop";
        has_only_the_inside(&host.clean(&format!("{EVERYTHING} --in-range x {program}")));
    }
}

fn control_starts_and_stops_everything(host: Host) {
    let program = phases("", &format!("{CONTROL} start'"), &format!("{CONTROL} stop'"));
    has_only_the_inside(&host.clean(&format!("{EVERYTHING} --trace-start off {program}")));
}

/// ROCr shows such a kernel to the sdk only once there is room for it, and on its own thread. The
/// sleep lets the client pause its tracing, so that it does not see the first launches.
fn kernels_count_by_their_launch_even_behind_a_full_queue(host: Host) {
    let job = host.clean(
        "ROC_AQL_QUEUE_SIZE=64 VGPU_KERNEL_NS=1000000 run --pmc SQ_WAVES --hip-trace --in-range x \
           app hipInit sleep:1500 launch:k00:1:100 roctxRangePushA:x launch:k01:101:100 \
           roctxRangePop launch:k02:201:100 sync",
    );
    assert_eq!(job.has_waves(101..=200).operation_names(), ["k01"; 100]);
    let mut launches = job.calls("hip");
    launches.retain(|call| call.function == "hipModuleLaunchKernel");
    let owners = Vec::from_iter(job.operations().iter().map(|kernel| kernel.correlation));
    assert_eq!(owners, Vec::from_iter(launches.iter().map(|call| call.correlation)));
}

/// After a second of being off, the client stops the sdk's tracing. The kernels and the stream from
/// that time must be usable afterwards.
fn nothing_is_missed_after_a_long_stop(host: Host) {
    let control = [format!("{CONTROL} start'"), format!("{CONTROL} stop'")];
    std::thread::scope(|scope| {
        for (option, start, stop) in [
            ("--trace-start off", "roctxProfilerResume", "roctxProfilerPause"),
            ("--trace-start off", &control[0], &control[1]),
            ("--in-range x", "roctxRangePushA:x", "roctxRangePop"),
        ] {
            let program = phases("hipInit sleep:1500 stream launch:k20:1", start, stop);
            let script = format!("{EVERYTHING} {option} {program}");
            scope.spawn(move || has_only_the_inside(&host.clean(&script)));
        }
    });
}

/// The program starts its runtime long before the delay is over, however slow the machine is: what
/// it launches once it has slept for as long as the delay is inside.
fn nothing_is_missed_after_a_long_delay(host: Host) {
    let program = format!("app hipInit sleep:1800 {} sync", phase("inside", 20));
    has_only_the_inside(&host.clean(&format!("{EVERYTHING} --delay 1800ms {program}")));
}

fn the_clock_starts_and_stops_everything(host: Host) {
    let program = format!("app sleep:10 hipInit sleep:10 {} sync", phase("inside", 20));
    for options in ["--delay 1ms --duration 1h", "--trace-period 1us:100ms:100ms"] {
        has_only_the_inside(&host.clean(&format!("{EVERYTHING} {options} {program}")));
    }
    for options in ["--delay 1h", "--duration 1ms", "--trace-period 0:0:100ms"] {
        let job = host.job(&format!("{EVERYTHING} {options} {program}"));
        job.ends_with(0).has_waves([]).says("because collection was off");
        assert!(job.calls("hip").is_empty() && job.operations().is_empty(), "{options}");
        assert!(job.marks().is_empty(), "{options}");
    }
}

/// Each launch is judged by the program's own readings of the clock around it. One that spans a
/// change may be on either side.
fn a_trace_period_keeps_the_launches_inside_it(host: Host) {
    let steps: String =
        (1..=60).map(|it| format!("say:at launch:k{it:02}:{it} say:at sleep:3 ")).collect();
    let job = host.clean(&format!(
        "run --stats --hip-trace --pmc SQ_WAVES --trace-period 0:20ms:50ms app {steps} sync"
    ));
    let periods = job.lines("trace_periods.txt");
    let schedule = periods.iter().rev().find_map(|line| line.strip_prefix("schedule ")).unwrap();
    let numbers = Vec::from_iter(schedule.split(' ').map(|it| it.parse::<u64>().unwrap()));
    let [_, _, first, length, period] = numbers[..] else { panic!("{schedule}") };
    assert_eq!([length, period], [20_000_000, 50_000_000]);
    let recorded = Vec::from_iter(job.records().iter().map(|record| record.number("SQ_WAVES")));
    let traced = job.operation_names();
    // A stretch is one period's time on, or its time off.
    let stretch = |time: u64| time.checked_sub(first).map(|it| (it / period, it % period < length));
    for (waves, pair) in (1..).zip(job.moments("at").chunks(2)) {
        if let Some((_, is_on)) =
            stretch(pair[0].time).filter(|&it| Some(it) == stretch(pair[1].time))
        {
            let found = [recorded.contains(&waves), traced.contains(&format!("k{waves:02}"))];
            assert_eq!(found, [is_on; 2], "launch {waves} of {recorded:?}");
        }
    }
    assert!((1..60).contains(&recorded.len()), "{recorded:?}");
}

fn after_a_flush_the_raw_folder_has_everything_so_far(host: Host) {
    let job = host.job(&format!(
        "VGPU_KERNEL_NS=20000000 run app launch:k00:1:5 \
         {CONTROL} flush && rocprof-rs report raw -o live -f stats' launch:k00:6:2 sync"
    ));
    job.ends_with(0).has_waves(1..=7).says("flushed");
    assert_eq!(job.numbers("live.stats.csv", "Calls"), [5.0]);
}

fn a_run_that_never_starts_says_why(host: Host) {
    let job = host.job("run --in-range absent app launch:k00:1:2 sync");
    job.ends_with(0).says("empty, because collection was off outside the ranges that --in-range");
}
