//! What we add to the database and the JSON. Their rows have only a pid, so without this a reader
//! would take the GPUs and the clocks of several machines for those of one.

use foldhash::HashMap;
use rocprof_model::{Description, Run, Span};

/// The processes of the first pass. It is empty if they are on one machine and have no ranks, so
/// that such a run's files are exactly rocprof's.
pub fn describe(run: &Run) -> Vec<Description> {
    let mut ids = run.processes_in_order();
    ids.retain(|&id| run.source_of(id).pass == 0);
    let says_more = |&id: &u32| {
        let process = run.process(id);
        process.rank.is_some() || process.clock != run.process(ids[0]).clock
    };
    if !ids.iter().any(says_more) {
        return Vec::new();
    }
    let mut counts = HashMap::<_, u32>::default();
    ids.iter().for_each(|&id| *counts.entry(run.process(id).pid).or_default() += 1);
    let spans = if counts.len() < ids.len() { spans(run) } else { Vec::new() };
    let description = |&id: &u32| {
        let process = run.process(id);
        let span = (counts[&process.pid] > 1).then(|| spans[id as usize]).flatten();
        Description {
            pid: process.pid,
            rank: process.rank,
            host: run.machine(id),
            command: process.command.join(" "),
            begin: span.map(|span| span.begin),
            end: span.map(|span| span.end),
        }
    };
    ids.iter().map(description).collect()
}

/// For each process, the time from its first record to its last.
fn spans(run: &Run) -> Vec<Option<Span>> {
    let operations = run.operations.iter().chain(super::tables::dispatches(run).iter());
    let records = (run.calls.iter().map(|call| (call.process, call.span)))
        .chain(run.ranges.iter().map(|range| (range.process, range.span)))
        .chain(operations.filter(|row| row.has_timestamps()).map(|row| (row.process, row.span)));
    let mut spans = vec![None::<Span>; run.processes.len()];
    for (process, span) in records {
        span.add_to(&mut spans[process as usize]);
    }
    spans
}
