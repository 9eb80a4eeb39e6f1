//! Which operation each `hipStreamSynchronize` waited for.

use foldhash::HashMap;
use rocprof_model::{Api, Call, Operation, Run, Stream, Work};

/// False for a barrier that the runtime adds to a call which orders no work, such as
/// `hipStreamDestroy` or `hipEventRecord`.
#[inline]
pub fn orders_work(run: &Run, operation: &Operation) -> bool {
    const ORDERING: [&str; 8] = [
        "hipMemcpy",
        "hipMemset",
        "hipGraphLaunch",
        "WaitEvent",
        "hipStreamSynchronize",
        "hipDeviceSynchronize",
        "hipStreamWaitValue",
        "hipStreamWriteValue",
    ];
    let orders = |call: Call| {
        call.kernel.is_some() || ORDERING.iter().any(|part| run.names[call.name].contains(part))
    };
    operation.work != Work::Barrier || operation.call.is_none_or(|row| orders(run.calls.get(row)))
}

/// A call that waited for an operation.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// A row of [`Run::operations`].
    pub operation: u32,
    /// A row of [`Run::calls`].
    pub call: u32,
}

/// The waits for streams, in the order of the calls.
pub fn for_streams(run: &Run) -> Vec<Wait> {
    let span_of = |operation: u32| run.operations.get(operation).span;
    // These are the rows of each launching call and of its operation.
    let mut launches = Vec::new();
    for (row, operation) in run.operations.numbered() {
        if operation.span.duration().is_some() && orders_work(run, &operation) {
            launches.extend(operation.call.map(|call| (call, row)));
        }
    }
    launches.sort_unstable();
    let mut launches = launches.chunk_by(|a, b| a.0 == b.0).peekable();

    let is_wait: Vec<_> =
        run.names.iter().map(|name| name.starts_with("hipStreamSynchronize")).collect();
    let (mut last_of_stream, mut waits) = (HashMap::default(), Vec::new());
    for (row, call) in run.calls.numbered() {
        let launched = launches.next_if(|same| same[0].0 == row).unwrap_or_default();
        let stream = (call.process, call.stream_number);
        // Without its arguments, nothing says which stream a call used.
        if call.api != Api::Hip || (call.stream, call.text) == (Stream::Unknown, None) {
            continue;
        } else if call.kernel.is_none() && is_wait[call.name.0 as usize] {
            let had_begun = |&last: &u32| span_of(last).begin < call.span.end;
            let awaited = last_of_stream.remove(&stream).filter(had_begun);
            let awaited = awaited.filter(|_| call.span.duration().is_some());
            waits.extend(awaited.map(|operation| Wait { operation, call: row }));
        } else if let Some(&(_, last)) = launched.iter().max_by_key(|launch| span_of(launch.1).end)
        {
            last_of_stream.insert(stream, last);
        }
    }
    waits
}
