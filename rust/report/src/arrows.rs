//! Which operation each `hipStreamSynchronize` waited for.

use foldhash::HashMap;

use crate::Run;
use crate::tables::is_listed;

/// Pairs of a HIP operation and the call that waited for it, by their places, in call order.
pub fn waits(run: &Run) -> Vec<(usize, usize)> {
    let Some(calls) = &run.hip else { return Vec::new() };
    let operations = run.hip_operations();
    let mut last_of_call: Vec<Option<u32>> = vec![None; calls.rows.len()];
    for (at, operation) in operations.iter().enumerate() {
        if let Some(call) = operation
            .call
            .filter(|_| operation.span.duration().is_some() && is_listed(run, operation))
        {
            let last = &mut last_of_call[call as usize];
            if last.is_none_or(|last| operations[last as usize].span.end <= operation.span.end) {
                *last = Some(at as u32);
            }
        }
    }
    let mut last_of_stream = HashMap::default();
    let mut waits = Vec::new();
    for (at, (call, last)) in calls.rows.iter().zip(last_of_call).enumerate() {
        let stream = (call.process, call.stream);
        if call.kernel.is_none() && run.names[call.function].starts_with("hipStreamSynchronize") {
            let ended = |&last: &usize| operations[last].span.begin < call.span.end;
            let awaited = last_of_stream.remove(&stream).filter(ended);
            waits.extend(awaited.filter(|_| call.span.duration().is_some()).map(|last| (last, at)));
        } else if let Some(last) = last {
            last_of_stream.insert(stream, last as usize);
        }
    }
    waits
}
