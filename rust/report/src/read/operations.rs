//! Reads what ran on the GPUs, and ties each operation to the call that launched it.

use rocprof_records::trace::{parse_async_copy, parse_operation};

use super::pieces::{Lines, Parser, parse_files};
use super::ranges::Nesting;
use super::sources::{Kind, RawFile};
use super::{PieceNames, Processes};
use crate::model::{Call, Operation, OperationKind, Span, Timing};
use crate::names::{NameId, Texts};
use crate::{Error, Progress, Run};

/// One call that launches on several GPUs has a line for each, with one correlation id.
const MOST_CALLS_WITH_ONE_ID: usize = 64;

pub fn read(
    files: &[&RawFile],
    nesting: &Nesting,
    run: &mut Run,
    progress: &dyn Progress,
) -> Result<Option<Vec<Operation>>, Error> {
    let Some(first) = files.first() else { return Ok(None) };
    // The calls are set aside while `run` takes names and warnings.
    let calls_of = if first.kind == Kind::Operations { hip_calls } else { hsa_calls };
    let calls = calls_of(run).take();
    let index = CallIndex::new(calls.as_ref().map_or(&[], |calls| &calls.rows));
    let mut operations = Vec::new();
    let (mut first_alone, mut alone) = (None, 0);
    parse_files(&OperationParser, files, run, progress, |run, (rows, names), place, _| {
        let mut processes = Processes::of(place.file);
        let mut hint = 0;
        for (line, mut operation) in rows {
            operation.process = processes.id(run, operation.process);
            let raw_name = names.get(operation.name.0);
            operation.call = index.find(&operation, raw_name, run, &mut hint);
            let call = operation.call.map(|call| &index.calls[call as usize]);
            (operation.kind, operation.name) = classify(raw_name, call, run);
            operation.range = call.and_then(|call| nesting.around(call));
            if call.is_none() {
                first_alone.get_or_insert(place.plus(line));
                alone += 1;
            }
            operations.push(operation);
        }
        Ok(())
    })?;
    if let Some(place) = first_alone {
        run.warnings.push(format!(
            "{place}: no launching call was recorded for this operation ({alone} in all); \
             each is kept, without a thread or stream"
        ));
    }
    super::timing::check_operations(run, &mut operations, index.calls);
    *calls_of(run) = calls;
    Ok(Some(operations))
}

fn hip_calls(run: &mut Run) -> &mut Option<crate::model::Calls> {
    &mut run.hip
}

fn hsa_calls(run: &mut Run) -> &mut Option<crate::model::Calls> {
    &mut run.hsa
}

struct CallIndex<'a> {
    calls: &'a [Call],
    /// The calls in order of process and correlation id.
    sorted: Vec<u32>,
}

impl<'a> CallIndex<'a> {
    fn new(calls: &'a [Call]) -> Self {
        let mut index = Self { calls, sorted: Vec::new() };
        let mut sorted: Vec<_> = (0..calls.len() as u32).collect();
        sorted.sort_by_key(|&call| index.key(call));
        index.sorted = sorted;
        index
    }

    fn key(&self, call: u32) -> (u32, u64) {
        let call = &self.calls[call as usize];
        (call.process, call.correlation)
    }

    /// `hint` is where the last search ended, which is mostly just before this one's answer.
    fn find(&self, operation: &Operation, name: &str, run: &Run, hint: &mut usize) -> Option<u32> {
        let key = (operation.process, operation.correlation);
        let is_before = |&call: &u32| self.key(call) < key;
        let near = self.sorted.get(*hint..*hint + 16).unwrap_or_default();
        *hint = match near {
            [first, .., last] if is_before(first) && !is_before(last) => {
                *hint + near.partition_point(is_before)
            }
            _ => self.sorted.partition_point(is_before),
        };
        let same_id = self.sorted[*hint..].iter().take(MOST_CALLS_WITH_ONE_ID);
        let likelihood = |call: u32| {
            let call = &self.calls[call as usize];
            let names_it = call.kernel.is_some_and(|kernel| run.names[kernel].contains(name));
            (names_it, call.span.begin <= operation.span.begin)
        };
        (same_id.copied().take_while(|&call| self.key(call) == key))
            .reduce(|best, call| if likelihood(call) >= likelihood(best) { call } else { best })
    }
}

/// What the runtime means by one of its own names for an operation.
pub fn runtime_kind(name: &str) -> Option<OperationKind> {
    let name = name.strip_suffix("2D").unwrap_or(name);
    let route = name.strip_prefix("Copy").or(name.strip_prefix("hcMemcpy"));
    let is_place = |place| matches!(place, "Host" | "Device" | "Buffer" | "Image");
    let ends = route.and_then(|route| route.split_once("To"));
    if ends.is_some_and(|(from, to)| is_place(from) && is_place(to)) {
        return Some(OperationKind::Copy);
    }
    match name {
        "CopyImage" | "FillBuffer" | "FillImage" | "async-copy" => Some(OperationKind::Copy),
        "Marker" | "hcCommandMarker" | "StreamWait" | "StreamWrite" => Some(OperationKind::Barrier),
        _ => None,
    }
}

/// The call decides, so a kernel may have any name. The operation's own name counts only where a
/// call gives rise to several kinds, as a graph does, or where there is no call.
fn classify(raw_name: &str, call: Option<&Call>, run: &mut Run) -> (OperationKind, NameId) {
    let by_name = runtime_kind(raw_name);
    if let Some(kernel) = call.and_then(|call| call.kernel)
        && (by_name.is_none()
            || rocprof_records::basename(run.names[kernel].as_bytes()) == raw_name.as_bytes())
    {
        return (OperationKind::Kernel, kernel);
    }
    let kind = by_name.unwrap_or_else(|| {
        let function = call.map_or("", |call| &run.names[call.function]);
        let is_copy = function.contains("Memcpy") || function.contains("Memset");
        if is_copy { OperationKind::Copy } else { OperationKind::Kernel }
    });
    let is_marker = kind == OperationKind::Barrier && raw_name.ends_with("Marker");
    (kind, run.names.id(if is_marker { crate::tables::BARRIER } else { raw_name }))
}

/// Whether `part` is `whole` without some of its last digits.
fn is_cut_from(whole: u32, part: u32) -> bool {
    part != whole && whole.to_string().starts_with(&part.to_string())
}

struct OperationParser;

impl Parser for OperationParser {
    /// Operations with their lines. Each `process` is still a pid, and nothing is classified.
    type Parsed = (Vec<(u32, Operation)>, Texts);

    fn parse(&self, file: &RawFile, lines: &mut Lines) -> Self::Parsed {
        let (mut rows, mut names) = (Vec::new(), PieceNames::default());
        while let Some(line) = lines.next_trimmed() {
            let parsed = if file.kind == Kind::Operations {
                parse_operation(line).map(|op| {
                    (op.begin, op.end, op.name, op.correlation, op.pid, Some(op.device), op.queue)
                })
            } else {
                parse_async_copy(line).map(|copy| {
                    (copy.begin, copy.end, &b"async-copy"[..], copy.correlation, copy.pid, None, 0)
                })
            };
            match parsed {
                Ok((.., pid, _, _)) if lines.is_unterminated && is_cut_from(file.pid(), pid) => {
                    lines.skip(line, format_args!("expected the pid {}", file.pid()));
                }
                Ok((begin, end, name, correlation, process, gpu, queue)) => {
                    lines.check_times(name, begin, end);
                    let (span, name) = (Span { begin, end }, names.id(name));
                    let (kind, call, range) = (OperationKind::Kernel, None, None);
                    let row = Operation {
                        span,
                        correlation,
                        queue,
                        gpu,
                        process,
                        name,
                        kind,
                        timing: Timing::Consistent,
                        call,
                        range,
                    };
                    rows.push((lines.number, row));
                }
                Err(cause) => lines.skip(line, cause),
            }
        }
        (rows, names.into_restored_texts())
    }
}
