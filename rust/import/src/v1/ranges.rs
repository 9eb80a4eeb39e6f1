//! Reads roctx calls, and pairs them into ranges.

use rocprof_model::{Builder, IndexMap, NameId, Names, ProcessId, Range, RangeKind, Span};
use rocprof_parallel::Progress;
use rocprof_records::trace::{Marker, MarkerKind, parse_marker, starts_marker};
use rocprof_text::{from_bytes, shorten};

use super::files::RawFile;
use super::numbering::{Processes, adopt_names};
use super::pieces::{Lines, Parser, Place, parse_files, trim};
use crate::Error;
use crate::warnings::FileWarnings;

/// The ranges that are open, each with the line that opened it.
#[derive(Default)]
struct Pairing<'a> {
    stacks: IndexMap<(ProcessId, u32), Vec<(Range, Place<'a>)>>,
    started: IndexMap<(ProcessId, u64), (Range, Place<'a>)>,
    /// Started ranges whose id was used again before they stopped.
    abandoned: Vec<(Range, Place<'a>)>,
}

impl<'a> Pairing<'a> {
    fn add(
        &mut self,
        call: RoctxCall,
        place: Place<'a>,
        run: &mut Builder,
        warnings: &mut FileWarnings,
    ) {
        let RoctxCall { time, process, tid: thread, name, id, .. } = call;
        let span = Span { begin: time, end: time.saturating_add(1) };
        // rocprof numbers a pushed range by how many had ended at its push, and others at their end.
        let index = run.ranges.len();
        let new = |kind| {
            let is_finished = kind == RangeKind::Mark;
            Range { index, is_finished, ..Range::new(kind, name, process, thread, span) }
        };
        let opened = match call.kind {
            MarkerKind::Mark => return run.range(new(RangeKind::Mark)),
            MarkerKind::Start => {
                let replaced = self.started.insert((process, id), (new(RangeKind::Started), place));
                return self.abandoned.extend(replaced);
            }
            MarkerKind::Push => {
                let stack = self.stacks.entry((process, thread)).or_default();
                return stack.push((new(RangeKind::Pushed), place));
            }
            MarkerKind::Pop => {
                let stack = self.stacks.get_mut(&(process, thread));
                stack.and_then(Vec::pop).ok_or("an extra roctx pop: its thread has no open range")
            }
            MarkerKind::Stop => (self.started.swap_remove(&(process, id)))
                .ok_or("a roctx stop: its process has started no range with this id"),
        };
        match opened {
            Ok((range, _)) => {
                let span = Span { end: time, ..range.span };
                if span.duration().is_none() {
                    let problem = "bad timestamps: the range ends before it begins; \
                                   it is left out of statistics and timelines";
                    warnings.add(place, problem);
                }
                let index = if range.kind == RangeKind::Pushed { range.index } else { index };
                run.range(Range { span, thread, index, is_finished: true, ..range });
            }
            Err(what) => warnings.add(place, format_args!("skipped {what}")),
        }
    }
}

pub fn read(files: &[&RawFile], run: &mut Builder, progress: &dyn Progress) -> Result<(), Error> {
    let Some(first) = files.first() else { return Ok(()) };
    let mut pairing = Pairing::default();
    parse_files(&MarkerParser, files, run, progress, |run, (calls, names), place, warnings| {
        let (name, mut processes) = (adopt_names(run, &names), Processes::of(place.file));
        for mut call in calls {
            (call.name, call.process) = (name(call.name), processes.id(run, call.process));
            pairing.add(call, place.plus(call.line), run, warnings);
        }
        Ok(())
    })?;
    let Pairing { stacks, started, abandoned } = pairing;
    let pushed = stacks.into_values().flat_map(|stack| stack.into_iter().rev());
    let mut warnings = FileWarnings::default();
    for (range, place) in pushed.chain(started.into_values()).chain(abandoned) {
        let name = shorten(&run.names[range.name], 60);
        warnings.add(place, format_args!("range \"{name}\" never ends; it is shown as unfinished"));
        run.range(Range { span: Span { end: Span::OPEN, ..range.span }, ..range });
    }
    warnings.finish(&first.path, run);
    Ok(())
}

#[derive(Clone, Copy)]
struct RoctxCall {
    time: u64,
    id: u64,
    /// This is a pid until the piece is merged.
    process: ProcessId,
    tid: u32,
    name: NameId,
    line: u32,
    kind: MarkerKind,
}

struct MarkerParser;

impl Parser for MarkerParser {
    type Parsed = (Vec<RoctxCall>, Vec<String>);

    fn starts_record(line: &[u8]) -> bool {
        starts_marker(trim(line))
    }

    fn parse(&self, _: &RawFile, lines: &mut Lines) -> Self::Parsed {
        let (mut calls, mut names) = (Vec::new(), Names::default());
        let mut joined = Vec::new();
        while let Some(whole) = lines.next_line() {
            let (mut record, line) = (trim(whole), lines.number);
            if record.is_empty() {
                continue;
            }
            let further = continuation(record, lines);
            if further > 0 {
                joined.clear();
                joined.extend_from_slice(record);
                joined.extend_from_slice(&whole[whole.trim_ascii_end().len()..]);
                for _ in 0..further {
                    joined.push(b'\n');
                    joined.extend_from_slice(lines.next_line().unwrap_or_default());
                }
                record = joined.trim_ascii_end();
            }
            match parse_marker(record) {
                Ok(Marker { time, pid, tid, kind, id, message }) => {
                    let name = names.id(&from_bytes(&message));
                    calls.push(RoctxCall { time, id, process: pid, tid, name, line, kind });
                }
                Err(cause) => lines.skip(record, cause),
            }
        }
        (calls, names.iter().map(String::from).collect())
    }
}

/// How many of the next lines belong to the message that `line` begins.
fn continuation(line: &[u8], lines: &Lines) -> usize {
    // A message may hold quotes, and so a line of it may end with one. They mostly come in pairs.
    let quotes = |line: &[u8]| line.iter().filter(|&&byte| byte == b'"').count();
    let mut count = quotes(line);
    if line.ends_with(b"\"") && count % 2 == 0 || !starts_marker(line) {
        return 0;
    }
    let mut further = 0;
    for (at, next) in lines.ahead().map(trim).take_while(|next| !starts_marker(next)).enumerate() {
        count += quotes(next);
        if next.ends_with(b"\"") {
            further = at + 1;
            if count % 2 == 0 {
                break;
            }
        }
    }
    further
}
