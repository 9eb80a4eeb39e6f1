use proptest::prelude::*;
use rocprof_analysis::critical_path::{Kind, Place};

use crate::script::Script;

const FUNCTIONS: [&str; 13] = [
    "hipLaunchKernel",
    "hipMemcpy",
    "hipMemcpyAsync",
    "hipStreamSynchronize",
    "hipEventSynchronize",
    "hipDeviceSynchronize",
    "hipFree",
    "hipStreamQuery",
    "hipEventQuery",
    "hipEventRecord",
    "hipStreamWaitEvent",
    "hipSetDevice",
    "hipStreamCreateWithFlags",
];

/// A statement of a program with three streams and two events.
#[derive(Clone, Copy, Debug)]
enum Statement {
    Compute,
    Launch(usize),
    Record(usize, usize),
    StreamWaits(usize, usize),
    AwaitStream(usize),
    AwaitEvent(usize),
}

fn statement() -> impl Strategy<Value = Statement> {
    (0..8, 0..3usize, 0..2usize).prop_map(|(kind, stream, event)| match kind {
        0 => Statement::Compute,
        1 => Statement::Record(stream, event),
        2 => Statement::StreamWaits(stream, event),
        3 => Statement::AwaitStream(stream),
        4 => Statement::AwaitEvent(event),
        _ => Statement::Launch(stream),
    })
}

/// Runs the program on an ideal machine. Returns its records and its length.
fn simulate(program: &[(Statement, u64)]) -> (Script, u64) {
    let handle = |stream: usize| 0x100 + stream as u64;
    let (mut run, mut now, mut streams, mut events) = (Script::default(), 0, [0; 3], [0; 2]);
    for &(statement, length) in program {
        let mut call = |function, until: u64, stream: Option<usize>, event: usize| {
            let end = until.max(now) + 1;
            run.call_with(function, [now, end], stream.map(handle), event as u64);
            end
        };
        now = match statement {
            Statement::Compute => {
                run.region("compute", now, now + length);
                now + length
            }
            Statement::Launch(stream) => {
                let begin = streams[stream].max(now + 1);
                streams[stream] = begin + length;
                run.launch(now, handle(stream), "kernel", [begin, begin + length]);
                now + 1
            }
            Statement::Record(stream, event) => {
                events[event] = streams[stream];
                call("hipEventRecord", 0, Some(stream), event)
            }
            Statement::StreamWaits(stream, event) => {
                streams[stream] = streams[stream].max(events[event]);
                call("hipStreamWaitEvent", 0, Some(stream), event)
            }
            Statement::AwaitStream(own) => call("hipStreamSynchronize", streams[own], Some(own), 0),
            Statement::AwaitEvent(event) => call("hipEventSynchronize", events[event], None, event),
        };
    }
    (run, streams.into_iter().fold(now, u64::max))
}

proptest! {
    #![proptest_config(rocprof_test_support::seeded(1000))]

    /// The definition: a kernel is on the path if making it longer makes the run longer.
    #[test]
    fn the_path_has_exactly_the_kernels_that_set_the_length(
        statements in prop::collection::vec((statement(), 0..1u64 << 40), 1..30),
    ) {
        // Lengths this far apart leave no two ways equally long.
        let program: Vec<_> = statements.iter().map(|&(own, n)| (own, (n + 1) << 8)).collect();
        let (run, length) = simulate(&program);
        let path = run.analyse(1);
        prop_assert_eq!(path.span.nanoseconds(), length);
        prop_assert_eq!(path.time_of(Kind::Queue), 0);
        let launches = (0..program.len()).filter(|&at| matches!(program[at].0, Statement::Launch(_)));
        for (operation, at) in (0..).zip(launches) {
            let mut slower = program.clone();
            slower[at].1 += 1;
            let is_on_path = path.parts.iter().any(|part| part.place == Place::Operation(operation));
            prop_assert_eq!(is_on_path, simulate(&slower).1 > length, "statement {}", at);
        }
    }

    #[test]
    fn the_parts_fill_any_run_however_senseless(
        records in prop::collection::vec((0..20usize, 0..3u32, 0..40u64, 0..40u64, 0..5u64), 0..40),
    ) {
        let mut run = Script::default();
        let mut times = Vec::new();
        for (kind, thread, begin, end, handle) in records {
            run.thread(thread);
            match kind {
                0..13 => run.call_with(FUNCTIONS[kind], [begin, end], handle.checked_sub(1), handle % 2),
                13..16 => run.region(FUNCTIONS[handle as usize], begin, end),
                _ => run.runs("k", handle, begin, end),
            };
            if begin < end || (begin == end && kind < 16) {
                times.extend([begin, end]);
            }
        }
        let path = run.analyse(1);
        let length = times.iter().max().map_or(0, |last| last - times.iter().min().unwrap());
        prop_assert_eq!(path.span.nanoseconds(), length);
        let mut time = path.span.begin;
        for part in path.parts.iter() {
            prop_assert!(part.span.begin == time && part.span.end > time);
            time = part.span.end;
        }
        prop_assert_eq!(time, path.span.end);
        prop_assert_eq!(path.ranking.iter().map(|&at| path.chains[at].own_ns).sum::<u64>(), length);
        let roots = path.chains.iter().filter(|chain| chain.parent.is_none());
        prop_assert_eq!(roots.map(|chain| chain.total_ns).sum::<u64>(), length);
        prop_assert_eq!(path, run.analyse(3));
    }
}
