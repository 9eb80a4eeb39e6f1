//! Waits that the order of the calls alone does not explain.

use crate::script::Script;

const A: u64 = 0xa0;
const B: u64 = 0xb0;
const EVENT: u64 = 0xe0;

#[test]
fn a_copy_that_outlasts_its_call_still_waited_for_its_stream() {
    let mut run = Script::default();
    run.launch(0, 0, "k", [1, 80]).call("hipMemcpy", 1, 85).runs("Copy", 0, 84, 90);
    run.region("after", 85, 100);
    assert_eq!(run.path(), "launch hipLaunchKernel 1, kernel k 79, sync hipMemcpy 5, cpu after 15");
}

#[test]
fn a_copy_is_waited_for_though_the_clocks_disagree_a_little() {
    for function in ["hipMemcpy", "hipMemcpyAsync"] {
        let mut run = Script::default();
        run.launch(0, 0, "k", [1, 40]).call_with(function, [1, 80], Some(0), 0);
        run.runs("Copy", 0, 40, 81).region("after", 80, 90);
        assert_eq!(run.path(), "launch hipLaunchKernel 1, kernel k 39, copy Copy 40, cpu after 10");
    }
}

#[test]
fn a_launch_that_loses_the_race_with_a_wait_is_not_waited_for() {
    for function in ["hipStreamSynchronize", "hipDeviceSynchronize", "hipFree", "hipMemcpy"] {
        let mut run = Script::default();
        run.launch(0, 0, "mine", [1, 80]).call_with(function, [3, 82], Some(0), 0);
        run.region("after", 82, 500).thread(1).call_with("hipLaunchKernel", [2, 5], Some(0), 0);
        let expected = format!("launch hipLaunchKernel 1, kernel mine 79, sync {function} 2");
        assert_eq!(run.runs("other", 0, 83, 120).path(), expected + ", cpu after 418");
    }
}

/// HIP reports each thread's default stream as the null stream.
#[test]
fn threads_with_default_streams_of_their_own_wait_for_their_own_work() {
    let mut run = Script::default();
    run.region("set-up", 0, 9).call_with("hipLaunchKernel", [9, 10], Some(0), 0);
    run.runs("mine", 1, 10, 80).call_with("hipStreamSynchronize", [10, 82], Some(0), 0);
    run.region("after", 82, 500).thread(1).call_with("hipLaunchKernel", [1, 2], Some(0), 0);
    let expected = "cpu set-up 9, launch hipLaunchKernel 1, kernel mine 70, \
                    sync hipStreamSynchronize 2, cpu after 418";
    assert_eq!(run.runs("other", 2, 2, 200).path(), expected);
}

#[test]
fn an_event_in_a_blocking_stream_comes_after_the_null_stream() {
    let path = |flags| {
        let mut run = Script::default();
        run.call_with("hipStreamCreateWithFlags", [0, 0], Some(A), flags);
        run.launch(0, 0, "k", [1, 40]).call_with("hipEventRecord", [1, 2], Some(A), EVENT);
        run.call_with("hipEventSynchronize", [2, 45], None, EVENT).path()
    };
    assert_eq!(path(0), "launch hipLaunchKernel 1, kernel k 39, sync hipEventSynchronize 5");
    assert!(path(1).ends_with("call hipEventSynchronize 43"), "{}", path(1));
}

/// `hipExtLaunchKernel` records events itself.
#[test]
fn an_event_of_unknown_origin_stands_for_what_finished_last() {
    let mut run = Script::default();
    run.call_with("hipExtLaunchKernel", [0, 1], Some(A), 0).runs("k", A, 1, 40);
    run.launch(1, B, "beside", [2, 70]).call_with("hipEventSynchronize", [2, 45], None, EVENT);
    let expected =
        "launch hipExtLaunchKernel 1, kernel k 39, sync hipEventSynchronize 5, cpu after 55";
    assert_eq!(run.region("after", 45, 100).path(), expected);
}

#[test]
fn polling_the_null_stream_waits_for_the_blocking_streams() {
    let path = |flags| {
        let mut run = Script::default();
        run.call_with("hipStreamCreateWithFlags", [0, 0], Some(A), flags);
        run.launch(0, A, "k", [1, 35]);
        for at in [10, 20, 30, 40] {
            run.call_with("hipStreamQuery", [at, at + 1], Some(0), 0);
        }
        run.path()
    };
    assert!(path(0).starts_with("launch hipLaunchKernel 1, kernel k 34, sync "), "{}", path(0));
    assert!(!path(1).contains("kernel k"), "{}", path(1));
}
