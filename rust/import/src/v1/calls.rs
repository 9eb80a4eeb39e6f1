//! Reads HIP and HSA calls.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rocprof_model::{Api, Builder, Call, IndexSet, NameId, Role, Shape, Span, Stream};
use rocprof_parallel::Progress;
use rocprof_records::trace::parse_call;

use super::files::RawFile;
use super::numbering::{PieceNames, Processes, adopt_names, restore};
use super::pieces::{Lines, Parser, parse_files};
use crate::{Error, arguments};

/// `streams` holds the streams' handles as the trace spells them, in order of first appearance.
pub fn read(
    files: &[&RawFile],
    api: Api,
    streams: &mut IndexSet<Box<str>>,
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let (mut processes_with_ids, mut counts) = (HashSet::default(), HashMap::<_, u64>::default());
    let mut renumbered = String::new();
    parse_files(&CallParser, files, run, progress, |run, mut piece, place, warnings| {
        let (name, mut processes) = (adopt_names(run, &piece.names), Processes::of(place.file));
        let to_call = |signature: &Signature| {
            let (text, stream_number) = number_stream(signature, streams, &mut renumbered);
            let launch = signature.launch.map(|(grid, shape)| (grid, run.shape(shape)));
            Call {
                grid: launch.map_or(0, |(grid, _)| grid),
                shape: launch.map(|(_, shape)| shape),
                role: signature.role,
                stream: signature.stream,
                stream_number,
                argument: signature.argument,
                bytes: signature.bytes,
                text: Some(run.texts.push(text)),
                ..Call::new(api, name(signature.function), 0, 0, Span::default())
            }
        };
        let signatures: Vec<_> = piece.signatures.iter().map(to_call).collect();
        for rows in piece.rows.chunk_by(|a, b| a.pid == b.pid) {
            if rows.iter().any(|row| row.correlation.is_some_and(|id| id != 0)) {
                processes_with_ids.insert(processes.id(run, rows[0].pid));
            }
        }
        // Nothing closes a kernel's name, so only the missing id shows that the line was cut in it.
        piece.rows.retain(|row| {
            let is_cut = row.kernel.is_some()
                && row.correlation.is_none()
                && processes_with_ids.contains(&processes.id(run, row.pid));
            if is_cut {
                warnings.add(place.plus(row.line), "skipped a cut line: expected :CORRELATION");
            }
            !is_cut
        });
        for rows in piece.rows.chunk_by(|a, b| a.pid == b.pid) {
            let process = processes.id(run, rows[0].pid);
            let count = counts.entry(process).or_default();
            for row in rows {
                *count += 1;
                run.call(Call {
                    process,
                    thread: row.tid,
                    span: row.span,
                    // Old tracers wrote no id, and counted the calls instead.
                    correlation: row.correlation.filter(|&id| id != 0).unwrap_or(*count),
                    kernel: row.kernel.map(&name),
                    ..signatures[row.signature as usize]
                });
            }
        }
        Ok(())
    })
}

/// The arguments with the stream's number in place of its handle, and that number.
fn number_stream<'a>(
    signature: &'a Signature,
    streams: &mut IndexSet<Box<str>>,
    buffer: &'a mut String,
) -> (&'a str, u32) {
    let text = &signature.arguments;
    let Some(Range { start, end }) = signature.stream_text else { return (text, 0) };
    let handle = &text[start..end];
    let number = match streams.get_index_of(handle) {
        Some(known) => known + 1,
        None if handle.eq_ignore_ascii_case("nil") => 0,
        None => streams.insert_full(handle.into()).0 + 1,
    };
    buffer.clear();
    buffer.extend([&text[..start], &number.to_string(), &text[end..]]);
    (buffer, number as u32)
}

struct CallParser;

/// The names and signatures are numbered within the piece.
struct Piece {
    rows: Vec<Row>,
    names: Vec<String>,
    signatures: Vec<Signature>,
}

struct Row {
    span: Span,
    correlation: Option<u64>,
    pid: u32,
    tid: u32,
    signature: u32,
    kernel: Option<NameId>,
    line: u32,
}

/// A function with its arguments. Most calls repeat one, so each is parsed once in a piece.
struct Signature {
    function: NameId,
    arguments: String,
    /// Where `arguments` names a stream.
    stream_text: Option<Range<usize>>,
    role: Role,
    stream: Stream,
    argument: u64,
    bytes: Option<u64>,
    launch: Option<(u64, Shape)>,
}

impl Parser for CallParser {
    type Parsed = Piece;

    fn parse(&self, _: &RawFile, lines: &mut Lines) -> Piece {
        let (mut names, mut signatures) = (PieceNames::default(), IndexSet::default());
        let mut rows: Vec<Row> = Vec::new();
        while let Some(line) = lines.next_trimmed() {
            let has_id = |row: &Row| row.correlation.is_some_and(|id| id != 0);
            match parse_call(line) {
                Err(cause) => lines.skip(line, cause),
                Ok(call)
                    if lines.is_unterminated
                        && call.correlation.is_none()
                        && rows.last().map_or(call.kernel.is_some(), has_id) =>
                {
                    lines.skip(line, "expected :CORRELATION");
                }
                Ok(call) => {
                    lines.check_times(call.function, call.begin, call.end);
                    let signature = (names.id(call.function), call.arguments);
                    rows.push(Row {
                        span: Span { begin: call.begin, end: call.end },
                        correlation: call.correlation,
                        pid: call.pid,
                        tid: call.tid,
                        signature: signatures.insert_full(signature).0 as u32,
                        kernel: call.kernel.map(|kernel| names.id(kernel)),
                        line: lines.number,
                    });
                }
            }
        }
        let names = names.into_restored();
        let mut kinds = vec![None; names.len()];
        let parse = |(function, text): (NameId, &[u8])| {
            let (name, text) = (&names[function.0 as usize], restore(text));
            let (role, is_transfer) = *kinds[function.0 as usize]
                .get_or_insert_with(|| (Role::of(name), arguments::is_transfer(name)));
            let stream_text = arguments::find_stream(&text);
            let handle = stream_text.clone().and_then(|place| arguments::number(&text[place]));
            Signature {
                function,
                stream_text,
                role,
                stream: Stream::of(name, handle),
                argument: role.argument().and_then(|key| arguments::value(&text, key)).unwrap_or(0),
                bytes: is_transfer.then(|| arguments::transferred_bytes(name, &text)).flatten(),
                launch: name
                    .contains("Launch")
                    .then(|| arguments::dimensions(&text)?.split())
                    .flatten(),
                arguments: text,
            }
        };
        let signatures = signatures.into_iter().map(parse).collect();
        Piece { rows, names, signatures }
    }
}
