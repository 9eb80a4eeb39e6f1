use rocprof_analysis::critical_path::{Kind, Path};

use crate::script::Script;

const A: u64 = 0xa0;
const B: u64 = 0xb0;
const EVENT: u64 = 0xe0;

#[test]
fn nested_time_counts_once() {
    let mut run = Script::default();
    run.region("inner", 20, 50).region("outer", 10, 60).region("main", 0, 100);
    assert_eq!(run.path(), "cpu main 10, cpu outer 10, cpu inner 30, cpu outer 10, cpu main 40");
}

#[test]
fn regions_may_overlap_or_leave_gaps() {
    let mut run = Script::default();
    run.region("a", 0, 20).region("b", 10, 30).region("c", 40, 50).region("backwards", 70, 60);
    assert_eq!(run.path(), "cpu a 10, cpu b 20, cpu (outside regions) 10, cpu c 10");
}

#[test]
fn cpu_work_beside_a_longer_kernel_is_not_on_the_path() {
    let mut run = Script::default();
    run.launch(0, 0, "k", [5, 90]).region("hidden", 1, 60).call("hipDeviceSynchronize", 60, 93);
    assert_eq!(run.path(), "launch hipLaunchKernel 5, kernel k 85, sync hipDeviceSynchronize 3");
}

#[test]
fn a_kernel_beside_longer_cpu_work_is_not_on_the_path() {
    let mut run = Script::default();
    run.launch(0, 0, "k", [5, 50]).region("work", 1, 60).call("hipDeviceSynchronize", 60, 62);
    assert_eq!(run.path(), "launch hipLaunchKernel 1, cpu work 59, call hipDeviceSynchronize 2");
}

#[test]
fn a_stream_runs_in_order_until_it_runs_dry() {
    let mut run = Script::default();
    run.launch(0, A, "early", [2, 10]).region("prepare", 1, 20);
    run.launch(20, A, "first", [23, 50]).launch(21, A, "second", [52, 80]);
    run.call_with("hipStreamSynchronize", [22, 81], Some(A), 0);
    let expected = "launch hipLaunchKernel 1, cpu prepare 19, launch hipLaunchKernel 3, \
                    kernel first 27, queue second 2, kernel second 28, sync hipStreamSynchronize 1";
    assert_eq!(run.path(), expected);
}

#[test]
fn a_wait_for_one_stream_ignores_another_that_ends_later() {
    let mut run = Script::default();
    run.launch(0, A, "mine", [1, 80]).launch(1, B, "other", [2, 84]);
    run.call_with("hipStreamSynchronize", [2, 85], Some(A), 0);
    assert_eq!(run.path(), "launch hipLaunchKernel 1, kernel mine 79, sync hipStreamSynchronize 5");
}

#[test]
fn a_wait_for_a_device_ignores_other_devices() {
    let mut run = Script::default();
    run.launch(0, 0, "mine", [1, 80]).call_with("hipSetDevice", [1, 2], None, 1);
    run.call_with("hipLaunchKernel", [2, 3], Some(0), 0).runs("other", 7, 3, 84);
    run.call_with("hipSetDevice", [3, 4], None, 0).call("hipDeviceSynchronize", 4, 85);
    assert_eq!(run.path(), "launch hipLaunchKernel 1, kernel mine 79, sync hipDeviceSynchronize 5");
}

#[test]
fn an_event_stands_for_the_work_before_its_recording() {
    let mut run = Script::default();
    run.launch(0, A, "before", [1, 40]).call_with("hipEventRecord", [1, 2], Some(A), EVENT);
    run.launch(2, A, "after", [40, 42]).call_with("hipEventSynchronize", [3, 45], None, EVENT);
    assert_eq!(
        run.path(),
        "launch hipLaunchKernel 1, kernel before 39, sync hipEventSynchronize 5"
    );
}

#[test]
fn an_event_leads_from_one_stream_to_another() {
    let mut run = Script::default();
    run.launch(0, A, "producer", [1, 40]).call_with("hipEventRecord", [1, 2], Some(A), EVENT);
    run.call_with("hipStreamWaitEvent", [2, 3], Some(B), EVENT).launch(3, B, "consumer", [44, 60]);
    run.launch(4, A, "beside", [40, 43]).call_with("hipStreamSynchronize", [5, 61], Some(B), 0);
    let expected = "launch hipLaunchKernel 1, kernel producer 39, queue consumer 4, \
                    kernel consumer 16, sync hipStreamSynchronize 1";
    assert_eq!(run.path(), expected);
}

#[test]
fn a_blocking_copy_waits_for_blocking_streams_only() {
    let path = |flags| {
        let mut run = Script::default();
        run.call_with("hipStreamCreateWithFlags", [0, 0], Some(A), flags).launch(
            0,
            A,
            "k",
            [1, 40],
        );
        run.call("hipMemcpy", 1, 60).runs("CopyDeviceToHost", 0, 42, 58).path()
    };
    let end = "copy CopyDeviceToHost 16, sync hipMemcpy 2";
    let blocked = format!("launch hipLaunchKernel 1, kernel k 39, queue CopyDeviceToHost 2, {end}");
    assert_eq!(path(0), blocked);
    assert_eq!(path(1), format!("launch hipLaunchKernel 1, launch hipMemcpy 41, {end}"));
}

#[test]
fn an_asynchronous_copy_is_waited_for_only_if_it_ends_within_its_call() {
    let path = |end| {
        let mut run = Script::default();
        run.call_with("hipMemcpyAsync", [0, 20], Some(A), 0).runs("Copy", A, 5, end);
        run.region("work", 20, 50).path()
    };
    assert_eq!(
        path(18),
        "launch hipMemcpyAsync 5, copy Copy 13, sync hipMemcpyAsync 2, cpu work 30"
    );
    assert_eq!(path(30), "launch hipMemcpyAsync 20, cpu work 30");
}

#[test]
fn freeing_memory_waits_for_the_device() {
    let mut run = Script::default();
    run.launch(0, A, "k", [1, 40]).call("hipFree", 1, 45);
    assert_eq!(run.path(), "launch hipLaunchKernel 1, kernel k 39, sync hipFree 5");
}

#[test]
fn quick_queries_are_a_wait_and_rare_ones_are_not() {
    let kernel_time = |period: u64| {
        let mut run = Script::default();
        run.launch(0, A, "k", [1, 3 * period + 5]);
        for at in (1..=4).map(|query| query * period) {
            run.call_with("hipStreamQuery", [at, at + 1], Some(A), 0);
        }
        run.analyse(1).time_of(Kind::Kernel)
    };
    assert_eq!((kernel_time(100), kernel_time(5_000_000)), (304, 0));
}

#[test]
fn clocks_that_disagree_a_little_keep_the_path() {
    let mut run = Script::default();
    run.launch(0, A, "a", [1, 42]).launch(1, A, "b", [40, 82]);
    run.call_with("hipStreamSynchronize", [2, 80], Some(A), 0).region("after", 80, 90);
    assert_eq!(run.path(), "launch hipLaunchKernel 1, kernel a 39, kernel b 40, cpu after 10");
}

#[test]
fn a_launch_with_an_unknown_stream_is_still_waited_for() {
    let mut run = Script::default();
    run.call("hipGraphLaunch", 0, 2).runs("a", 1, 3, 20).runs("b", 1, 20, 50);
    run.call_with("hipStreamSynchronize", [2, 51], Some(A), 0);
    let expected = "launch hipGraphLaunch 3, kernel a 17, kernel b 30, sync hipStreamSynchronize 1";
    assert_eq!(run.path(), expected);
}

#[test]
fn operations_alone_follow_their_queues() {
    let mut run = Script::default();
    run.runs("a", 1, 10, 20).runs("b", 1, 25, 50).runs("beside", 2, 0, 30);
    assert_eq!(run.path(), "cpu (outside regions) 10, kernel a 10, queue b 5, kernel b 25");
}

#[test]
fn a_stream_leads_to_the_thread_that_filled_it() {
    let mut run = Script::default();
    run.region("set-up", 0, 10).call("hipDeviceSynchronize", 35, 91);
    run.thread(1).region("produce", 10, 30).launch(30, A, "k", [31, 90]);
    let expected = "cpu set-up 10, cpu produce 20, launch hipLaunchKernel 1, kernel k 59, \
                    sync hipDeviceSynchronize 1";
    assert_eq!(run.path(), expected);
}

#[test]
fn a_join_leads_to_the_slowest_worker_of_each_round() {
    let mut run = Script::default();
    run.region("round", 0, 100).region("serial", 100, 150).region("round", 150, 250);
    run.thread(1).region("slow", 2, 98).region("quick", 152, 190);
    run.thread(2).region("quick", 3, 40).region("task", 153, 200).region("task", 201, 247);
    let expected = "cpu round 2, cpu slow 96, sync (another thread) 2, cpu serial 50, cpu round 3, \
                    cpu task 47, cpu (outside regions) 1, cpu task 46, sync (another thread) 3";
    assert_eq!(run.path(), expected);
}

#[test]
fn a_join_leads_to_a_worker_that_only_calls_hip() {
    let mut run = Script::default();
    run.region("serial", 0, 50).region("parallel", 50, 150);
    run.thread(1).call("hipMalloc", 5, 6).launch(70, A, "k", [71, 140]);
    run.call("hipDeviceSynchronize", 100, 145);
    let expected = "cpu serial 50, cpu (outside regions) 20, launch hipLaunchKernel 1, kernel k 69, \
                    sync hipDeviceSynchronize 5, sync (another thread) 5";
    assert_eq!(run.path(), expected);
}

#[test]
fn a_thread_in_the_background_is_not_waited_for() {
    let mut run = Script::default();
    run.region("compute", 0, 1000).region("more", 1000, 2000).thread(1).region("early", 10, 600);
    for tick in 13..40 {
        run.region("tick", tick * 50, tick * 50 + 5);
    }
    run.region("tick", 2500, 2500).thread(0).region("rest", 2000, 5000);
    assert_eq!(run.path(), "cpu compute 1000, cpu more 1000, cpu rest 3000");
}

#[test]
fn the_table_ranks_chains_and_sums_the_rest() {
    let mut run = Script::default();
    for at in [0, 500_000] {
        run.region("step\n", at, at + 500_000).launch(at, 0, "k", [at + 1000, at + 400_000]);
        run.call("hipDeviceSynchronize", at + 1, at + 410_000);
    }
    let expected = "\
Critical path of 0.001000 s: cpu 18.0%, launch 0.2%, kernel 79.8%, sync 2.0%

  Share      Seconds    Parts  Kind    What
 79.80%     0.000798        2  kernel  step\\n > hipLaunchKernel > k
 18.00%     0.000180        2  cpu     step\\n
  2.20%     0.000022                   (2 more)
";
    assert_eq!(run.table(2), expected);
}

#[test]
fn an_empty_run_has_an_empty_path() {
    assert_eq!(Script::default().analyse(4), Path::default());
}

/// Anything quadratic, or recursive, would not come back from these.
#[test]
fn long_and_deep_runs_are_analysed() {
    const COUNT: u64 = 100_000;
    let mut run = Script::default();
    for step in 0..COUNT {
        let at = step * 10;
        run.region("never popped", at, COUNT * 10).launch(at, A + step, "k", [at + 1, at + 9]);
        run.call("hipDeviceSynchronize", at + 1, at + 10);
    }
    let path = run.analyse(1);
    assert_eq!(path.time_of(Kind::Kernel), COUNT * 8);
    assert_eq!(path.chains.iter().map(|chain| chain.depth).max(), Some(128));
}
