//! Reads what ran on the GPUs, and tells kernels from copies and barriers.

use rocprof_model::{
    Api, BARRIER_NAME, Builder, Direction, Kernel, MemoryCopy, NameId, Operation, Span, Work,
};
use rocprof_parallel::Progress;
use rocprof_records::trace::{parse_async_copy, parse_operation};

use super::files::{Kind, RawFile};
use super::numbering::{PieceNames, Processes};
use super::pieces::{Lines, Parser, parse_files};
use crate::Error;

/// The name of HSA's copies.
const ASYNC_COPY: &str = "async-copy";

/// The calls must have been read.
pub fn read(files: &[&RawFile], run: &mut Builder, progress: &dyn Progress) -> Result<(), Error> {
    let (mut first_without_call, mut without_call) = (None, 0);
    parse_files(&OperationParser, files, run, progress, |run, (rows, names), place, _| {
        let mut processes = Processes::of(place.file);
        let works: Vec<_> = names.iter().map(|name| runtime_work(name)).collect();
        for (line, mut operation) in rows {
            let raw = operation.name.0 as usize;
            operation.process = processes.id(run, operation.process);
            operation.call = run.find_call(&operation, &names[raw]);
            (operation.work, operation.name) =
                classify(&names[raw], works[raw], operation.call, run);
            if operation.call.is_none() {
                first_without_call.get_or_insert(place.plus(line));
                without_call += 1;
            }
            run.operation(operation);
        }
        Ok(())
    })?;
    if let Some(place) = first_without_call {
        run.warnings.push(format!(
            "{place}: no launching call was recorded for this operation ({without_call} in all); \
             each is kept, without a thread or stream"
        ));
    }
    Ok(())
}

/// The work that the runtime means by a name, if it is one of the runtime's own.
pub fn runtime_work(name: &str) -> Option<Work> {
    let direction = Direction::of_name(name);
    if direction.is_some() || name == ASYNC_COPY {
        return Some(Work::Copy(MemoryCopy { direction, ..MemoryCopy::default() }));
    }
    matches!(name, "Marker" | "hcCommandMarker" | "StreamWait" | "StreamWrite")
        .then_some(Work::Barrier)
}

/// The call decides, so a kernel may have any name. `by_name` counts only where a call launches
/// several kinds of work, as a graph does, or where there is no call.
pub fn classify(
    raw_name: &str,
    by_name: Option<Work>,
    call: Option<u32>,
    run: &mut Builder,
) -> (Work, NameId) {
    let call = call.map(|row| run.calls.get(row));
    if let Some(kernel) = call.and_then(|call| call.kernel)
        && (by_name.is_none()
            || rocprof_records::basename(run.names[kernel].as_bytes()) == raw_name.as_bytes())
    {
        return (Work::Kernel(Kernel::default()), kernel);
    }
    let work = by_name.unwrap_or_else(|| {
        let function = call.map_or("", |call| &run.names[call.name]);
        if function.contains("Memcpy") || function.contains("Memset") {
            Work::Copy(MemoryCopy::default())
        } else {
            Work::Kernel(Kernel::default())
        }
    });
    let is_marker = work == Work::Barrier && raw_name.ends_with("Marker");
    (work, run.name(if is_marker { BARRIER_NAME } else { raw_name }))
}

/// Whether `part` is `whole` without some of its last digits.
fn is_cut_from(whole: u32, part: u32) -> bool {
    part != whole && whole.to_string().starts_with(&part.to_string())
}

struct OperationParser;

impl Parser for OperationParser {
    /// Operations with their lines, and the piece's names. Each `process` is still a pid, and
    /// `work` is not set yet.
    type Parsed = (Vec<(u32, Operation)>, Vec<String>);

    fn parse(&self, file: &RawFile, lines: &mut Lines) -> Self::Parsed {
        let (mut rows, mut names) = (Vec::new(), PieceNames::default());
        let api = if file.kind == Kind::Operations { Api::Hip } else { Api::Hsa };
        while let Some(line) = lines.next_trimmed() {
            let parsed = if api == Api::Hip {
                parse_operation(line).map(|op| {
                    (op.begin, op.end, op.name, op.correlation, op.pid, Some(op.device), op.queue)
                })
            } else {
                parse_async_copy(line).map(|copy| {
                    (
                        copy.begin,
                        copy.end,
                        ASYNC_COPY.as_bytes(),
                        copy.correlation,
                        copy.pid,
                        None,
                        0,
                    )
                })
            };
            match parsed {
                Ok((.., pid, _, _)) if lines.is_unterminated && is_cut_from(file.pid(), pid) => {
                    lines.skip(line, format_args!("expected the pid {}", file.pid()));
                }
                Ok((begin, end, name, correlation, pid, gpu, queue)) => {
                    lines.check_times(name, begin, end);
                    let row =
                        Operation::new(Work::Barrier, names.id(name), pid, Span { begin, end });
                    rows.push((lines.number, Operation { api, correlation, gpu, queue, ..row }));
                }
                Err(cause) => lines.skip(line, cause),
            }
        }
        (rows, names.into_restored())
    }
}
