//! Leaves out the traces of later passes. Each pass runs the program again, at other times.

use rocprof_model::{Operation, Packed, ProcessId, Run, Table};

/// Keeps the rows of the first pass, and returns the process of one that is not.
fn keep_first<T: Packed>(
    table: &mut Table<T>,
    is_later: &[bool],
    process: impl Fn(&T) -> ProcessId,
) -> Option<ProcessId> {
    let dropped = table.iter().map(|row| process(&row)).find(|&id| is_later[id as usize])?;
    *table = table.iter().filter(|row| !is_later[process(row) as usize]).collect();
    Some(dropped)
}

/// For a reader that has added traces before the passes were known. `operations` are those that it
/// has still to add.
pub fn drop_later_traces(run: &mut Run, operations: &mut Table<Operation>) {
    let pass = |process: &rocprof_model::Process| run.sources[process.source as usize].pass;
    let is_later: Vec<_> = run.processes.iter().map(|process| pass(process) > 0).collect();
    if !is_later.contains(&true) {
        return;
    }
    let dropped = [
        keep_first(&mut run.calls, &is_later, |call| call.process),
        keep_first(&mut run.ranges, &is_later, |range| range.process),
        keep_first(operations, &is_later, |operation| operation.process),
    ];
    if let Some(process) = dropped.into_iter().flatten().next() {
        let path = run.source_of(process).path.display();
        run.warnings
            .push(format!("{path}: its trace is not used, nor is any other of a later pass"));
    }
}
