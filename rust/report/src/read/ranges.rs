//! Reads roctx calls, and pairs them into ranges.

use foldhash::HashMap;
use rocprof_records::trace::{Marker, MarkerKind, parse_marker, starts_marker};
use rocprof_text::shorten;

use super::pieces::{FileWarnings, Lines, Parser, Place, parse_files, trim};
use super::sources::RawFile;
use super::{Processes, adopt_names};
use crate::model::{Call, ProcessId, Range, RangeKind, Span};
use crate::names::{IndexMap, NameId, Names, Texts, text};
use crate::{Error, Progress, Run};

/// Which pushed ranges were open on each thread, and when.
#[derive(Default)]
pub struct Nesting(HashMap<(ProcessId, u32), Thread>);

#[derive(Default)]
struct Thread {
    pushed: Vec<Pushed>,
    /// From each time on, the innermost open range.
    changes: Vec<(u64, Option<u32>)>,
}

struct Pushed {
    end: u64,
    name: NameId,
    outer: Option<u32>,
}

impl Thread {
    fn innermost(&self) -> Option<u32> {
        self.changes.last()?.1
    }
}

impl Nesting {
    /// The name of the innermost range that holds the whole call.
    pub fn around(&self, call: &Call) -> Option<NameId> {
        let Thread { pushed, changes } = self.0.get(&(call.process, call.tid))?;
        let latest =
            changes.partition_point(|&(time, _)| time <= call.span.begin).checked_sub(1)?;
        let mut range = &pushed[changes[latest].1? as usize];
        while call.span.end >= range.end {
            range = &pushed[range.outer? as usize];
        }
        Some(range.name)
    }
}

/// Pairs calls into ranges, which it lists as they end.
#[derive(Default)]
struct Pairing<'a> {
    ranges: Vec<Range>,
    nesting: Nesting,
    stacks: IndexMap<(ProcessId, u32), Vec<(Range, Place<'a>)>>,
    started: IndexMap<(ProcessId, u64), (Range, Place<'a>)>,
    /// Started ranges whose id was used again before they stopped.
    abandoned: Vec<(Range, Place<'a>)>,
}

impl<'a> Pairing<'a> {
    fn add(&mut self, call: RoctxCall, place: Place<'a>, warnings: &mut FileWarnings) {
        let RoctxCall { time, process, tid, name, id, .. } = call;
        let span = Span { begin: time, end: time.saturating_add(1) };
        let index = self.ranges.len() as u32;
        let new = |kind| Range {
            span,
            process,
            tid,
            name,
            kind,
            index,
            is_finished: kind == RangeKind::Mark,
        };
        let opened = match call.kind {
            MarkerKind::Mark => return self.ranges.push(new(RangeKind::Mark)),
            MarkerKind::Start => {
                let replaced = self.started.insert((process, id), (new(RangeKind::Started), place));
                return self.abandoned.extend(replaced);
            }
            MarkerKind::Push => {
                self.stacks
                    .entry((process, tid))
                    .or_default()
                    .push((new(RangeKind::Pushed), place));
                let thread = self.nesting.0.entry((process, tid)).or_default();
                let outer = thread.innermost();
                thread.changes.push((time, Some(thread.pushed.len() as u32)));
                return thread.pushed.push(Pushed { end: u64::MAX, name, outer });
            }
            MarkerKind::Pop => {
                let thread = self.nesting.0.entry((process, tid)).or_default();
                if let Some(closed) = thread.innermost() {
                    thread.pushed[closed as usize].end = time;
                    thread.changes.push((time, thread.pushed[closed as usize].outer));
                }
                let stack = self.stacks.get_mut(&(process, tid));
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
                self.ranges.push(Range { span, tid, index, is_finished: true, ..range });
            }
            Err(what) => warnings.add(place, format_args!("skipped {what}")),
        }
    }
}

pub fn read(files: &[&RawFile], run: &mut Run, progress: &dyn Progress) -> Result<Nesting, Error> {
    let Some(first) = files.first() else { return Ok(Nesting::default()) };
    let mut pairing = Pairing::default();
    parse_files(&MarkerParser, files, run, progress, |run, (calls, names), place, warnings| {
        let (name, mut processes) = (adopt_names(run, &names), Processes::of(place.file));
        for mut call in calls {
            (call.name, call.process) = (name(call.name), processes.id(run, call.process));
            pairing.add(call, place.plus(call.line), warnings);
        }
        Ok(())
    })?;
    let Pairing { mut ranges, nesting, stacks, started, abandoned } = pairing;
    let pushed = stacks.into_values().flat_map(|stack| stack.into_iter().rev());
    let mut warnings = FileWarnings::default();
    for (range, place) in pushed.chain(started.into_values()).chain(abandoned) {
        let name = shorten(&run.names[range.name], 60);
        warnings.add(place, format_args!("range \"{name}\" never ends; it is shown as unfinished"));
        ranges.push(range);
    }
    warnings.hand_over(first, run);
    run.ranges = Some(ranges);
    Ok(nesting)
}

/// Lets each unfinished range last until just after the last record of its process.
pub fn end_unfinished(run: &mut Run) {
    if run.ranges.iter().flatten().all(|range| range.is_finished) {
        return;
    }
    let calls = [&run.hip, &run.hsa].into_iter().flatten().flat_map(|calls| &calls.rows);
    let spans = (calls.map(|call| (call.process, call.span)))
        .chain(run.all_operations().map(|operation| (operation.process, operation.span)))
        .chain(run.dispatches.rows.iter().map(|row| (row.process, row.span())))
        .chain(run.ranges.iter().flatten().map(|range| (range.process, range.span)));
    let mut last = vec![0; run.processes.len()];
    spans.for_each(|(process, span)| last[process as usize] = span.end.max(last[process as usize]));
    for range in run.ranges.iter_mut().flatten().filter(|range| !range.is_finished) {
        range.span.end = last[range.process as usize].saturating_add(1);
    }
}

#[derive(Clone, Copy)]
struct RoctxCall {
    time: u64,
    id: u64,
    /// A pid while in a piece.
    process: ProcessId,
    tid: u32,
    name: NameId,
    line: u32,
    kind: MarkerKind,
}

struct MarkerParser;

impl Parser for MarkerParser {
    type Parsed = (Vec<RoctxCall>, Texts);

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
                    let name = names.id(&text(&message));
                    calls.push(RoctxCall { time, id, process: pid, tid, name, line, kind });
                }
                Err(cause) => lines.skip(record, cause),
            }
        }
        (calls, names.iter().collect())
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
