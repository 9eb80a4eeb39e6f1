//! Reads HIP and HSA calls.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use rocprof_records::trace::parse_call;

use super::pieces::{Lines, Parser, parse_files};
use super::sources::RawFile;
use super::{PieceNames, Processes, adopt_names};
use crate::model::{Call, Calls, Span};
use crate::names::{IndexSet, Texts};
use crate::{Error, Progress, Run};

/// `streams` holds the addresses of the streams seen so far, in order.
pub fn read(
    files: &[&RawFile],
    streams: &mut IndexSet<Box<str>>,
    run: &mut Run,
    progress: &dyn Progress,
) -> Result<Option<Calls>, Error> {
    let mut calls = Calls::default();
    let mut renumbered = String::new();
    let mut with_ids = foldhash::HashSet::default();
    parse_files(&CallParser, files, run, progress, |run, mut piece, place, warnings| {
        let first_text = calls.arguments.len();
        let mut numbers = Vec::with_capacity(piece.streams.len());
        for (text, stream) in piece.arguments.iter().zip(piece.streams) {
            let Some(Range { start, end }) = stream else {
                calls.arguments.push(text);
                numbers.push(0);
                continue;
            };
            let address = &text[start..end];
            let number = match streams.get_index_of(address) {
                Some(known) => known + 1,
                None if address.eq_ignore_ascii_case("nil") => 0,
                None => streams.insert_full(address.into()).0 + 1,
            };
            renumbered.clear();
            renumbered.extend([&text[..start], &number.to_string(), &text[end..]]);
            calls.arguments.push(&renumbered);
            numbers.push(number as u32);
        }
        let (name, mut processes) = (adopt_names(run, &piece.names), Processes::of(place.file));
        for same_process in piece.rows.chunk_by(|a, b| a.process == b.process) {
            if same_process.iter().any(|call| call.correlation != 0) {
                with_ids.insert(processes.id(run, same_process[0].process));
            }
        }
        // Nothing closes a kernel's name, so only the missing id shows a cut in it.
        let (mut doubtful, mut rows) = (piece.launches_without_id.iter().peekable(), 0);
        piece.rows.retain(|call| {
            rows += 1;
            let cut = doubtful
                .next_if(|&&(row, _)| row + 1 == rows)
                .filter(|_| with_ids.contains(&processes.id(run, call.process)));
            if let Some(&(_, line)) = cut {
                warnings.add(place.plus(line), "skipped a cut line: expected :CORRELATION");
            }
            cut.is_none()
        });
        for same_process in piece.rows.chunk_by(|a, b| a.process == b.process) {
            let process = processes.id(run, same_process[0].process);
            let count = calls.per_process.entry(process).or_default();
            for call in same_process {
                *count += 1;
                calls.rows.push(Call {
                    // Old tracers wrote no id, and counted the calls instead.
                    correlation: if call.correlation == 0 { *count } else { call.correlation },
                    process,
                    function: name(call.function),
                    kernel: call.kernel.map(&name),
                    arguments: first_text + call.arguments,
                    stream: numbers[call.arguments as usize],
                    ..*call
                });
            }
        }
        Ok(())
    })?;
    Ok((!files.is_empty()).then_some(calls))
}

struct CallParser;

struct Piece {
    /// Each `process` is still a pid.
    rows: Vec<Call>,
    /// Each one's row and line.
    launches_without_id: Vec<(usize, u32)>,
    names: Texts,
    arguments: Texts,
    /// Where each text of arguments names a stream.
    streams: Vec<Option<Range<usize>>>,
}

impl Parser for CallParser {
    type Parsed = Piece;

    fn parse(&self, _: &RawFile, lines: &mut Lines) -> Piece {
        let (mut names, mut arguments) = (PieceNames::default(), PieceNames::default());
        let mut rows: Vec<Call> = Vec::new();
        let mut launches_without_id = Vec::new();
        while let Some(line) = lines.next_trimmed() {
            match parse_call(line) {
                Err(cause) => lines.skip(line, cause),
                Ok(call)
                    if lines.is_unterminated
                        && call.correlation.is_none()
                        && rows
                            .last()
                            .map_or(call.kernel.is_some(), |row| row.correlation != 0) =>
                {
                    lines.skip(line, "expected :CORRELATION");
                }
                Ok(call) => {
                    lines.check_times(call.function, call.begin, call.end);
                    if call.kernel.is_some() && call.correlation.is_none() {
                        launches_without_id.push((rows.len(), lines.number));
                    }
                    rows.push(Call {
                        span: Span { begin: call.begin, end: call.end },
                        correlation: call.correlation.unwrap_or(0),
                        process: call.pid,
                        tid: call.tid,
                        function: names.id(call.function),
                        kernel: call.kernel.map(|kernel| names.id(kernel)),
                        arguments: arguments.id(call.arguments).0,
                        stream: 0,
                    });
                }
            }
        }
        let arguments = arguments.into_restored_texts();
        let streams = arguments.iter().map(find_stream).collect();
        Piece { rows, launches_without_id, names: names.into_restored_texts(), arguments, streams }
    }
}

/// Where the value of the argument `stream` or `hStream` is.
fn find_stream(arguments: &str) -> Option<Range<usize>> {
    const ENDING: &str = "tream=";
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(ENDING));
    let is_whole_key = |&at: &usize| {
        let before = &arguments[..at];
        let before = before.strip_suffix('s').or(before.strip_suffix("hS"));
        before.is_some_and(|before| before == "(" || before.ends_with(' '))
    };
    let start = FINDER.find_iter(arguments.as_bytes()).find(is_whole_key)? + ENDING.len();
    let length = arguments.as_bytes()[start..].iter().position(|byte| b",)}".contains(byte))?;
    Some(start..start + length)
}
