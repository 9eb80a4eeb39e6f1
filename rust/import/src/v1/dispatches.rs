//! Dispatches as the readers of results files and of CSVs collect them, and add them to the run.

use rocprof_model::{Builder, Kernel, NameId, Operation, RowBatch, Span, Timing, Work};
use rocprof_records::results::Times;

use super::files::RawFile;
use super::numbering::Processes;

/// A dispatch whose cells are still in a batch, and whose process is still a pid.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: NameId,
    pub times: Option<Times>,
    pub timing: Timing,
    /// Where its cells are in the batch.
    pub offset: u32,
    pub index: u64,
    pub counter_count: u16,
    pub properties: Properties,
}

/// The properties that the model has as fields.
#[derive(Clone, Copy, Default)]
pub struct Properties(pub [u64; 5]);

impl Properties {
    const KEYS: [&str; 5] = ["pid", "tid", "gpu-id", "queue-id", "grd"];

    /// The index of a key among them.
    pub fn place_of(key: &[u8]) -> Option<usize> {
        Self::KEYS.iter().position(|known| known.as_bytes() == key)
    }
}

/// Adds a batch's dispatches to the run. `columns` has the run's number for each of the batch's.
pub fn add_batch(
    run: &mut Builder,
    file: &RawFile,
    (batch, columns): (&RowBatch, &[u32]),
    rows: impl Iterator<Item = Row>,
) {
    let (first, mut processes) = (run.counters.append(batch, columns), Processes::of(file));
    for Row { name, times, timing, offset, index, counter_count, properties } in rows {
        let Properties([pid, tid, gpu, queue, grid]) = properties;
        let Times { dispatch, begin, end, complete } = times.unwrap_or_default();
        let [launched, completed] = [dispatch, complete].map(|time| (time > 0).then_some(time));
        let kernel = Kernel {
            index,
            completed,
            grid,
            shape: None,
            counter_count,
            counters: Some(first.plus(offset)),
        };
        let process = processes.id(run, pid as u32);
        run.dispatches.push(Operation {
            gpu: Some(gpu as u32),
            queue,
            timing: if times.is_some() { timing } else { Timing::Untimed },
            thread: Some(tid as u32),
            launched,
            ..Operation::new(Work::Kernel(kernel), name, process, Span { begin, end })
        });
    }
}
