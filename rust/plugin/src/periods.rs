//! Leaves out the records of the time in which collection was off.
//!
//! HIP's calls and work are stopped before they reach roctracer. The other records arrive whatever
//! the state, and much later, so they are judged by their times.

use std::cell::Cell;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rocprof_collect::{Stream, TraceOutput};
use rocprof_control::{KeptCalls, Switch, has_been_off, was_on, was_on_during};
use rocprof_records::periods::shifted;
use rocprof_records::trace::{Marker, MarkerKind, write_marker};

/// Beyond this, ranges that are never closed are written, so that they do not fill the memory.
const MAX_UNWRITTEN: usize = 65_536;

thread_local! {
    /// Whether the thread is making the plugin's own calls, which must always reach roctracer.
    pub static IS_INTERNAL: Cell<bool> = const { Cell::new(false) };
}

/// Whether roctracer is to see the HIP call that this thread begins.
pub extern "C" fn admits_hip_call() -> bool {
    Switch::current().is_on() || IS_INTERNAL.get()
}

/// The line that opens a range, and its time on `CLOCK_MONOTONIC`.
type Opening = (Vec<u8>, u64);

#[derive(Default)]
pub struct PeriodFilter {
    /// By how much the records' clock is ahead of `CLOCK_MONOTONIC`.
    pub clock_offset: i64,
    /// By thread, the innermost pushed ranges that opened while collection was off. Each is written
    /// once it is known to reach into a time in which collection was on.
    pushed: HashMap<u32, Vec<Opening>>,
    /// The same for started ranges, by id.
    started: BTreeMap<u64, Opening>,
    hip: Launches,
    hsa: Launches,
}

/// Which of an API's calls are kept, so that their GPU work is too, whenever it runs.
#[derive(Default)]
struct Launches {
    kept: KeptCalls,
    newest: u64,
    /// The lines of the work that has arrived before its call.
    waiting: BTreeMap<u64, Vec<Vec<u8>>>,
}

impl Launches {
    fn write_waiting(&mut self, last: u64, stream: Stream, output: &mut TraceOutput) {
        while let Some(entry) = self.waiting.first_entry().filter(|entry| *entry.key() <= last) {
            let (id, lines) = entry.remove_entry();
            if self.kept.contains(id) {
                lines.iter().for_each(|line| write_line(output, stream, line));
            }
        }
    }
}

fn write_line(output: &mut TraceOutput, stream: Stream, line: &[u8]) {
    output.write(stream, |out| out.extend_from_slice(line));
}

impl PeriodFilter {
    fn monotonic(&self, time: u64) -> u64 {
        shifted(time, self.clock_offset.saturating_neg())
    }

    /// The launches behind a stream of calls or of work, and the stream of their work. `None` if
    /// all of those records are kept.
    #[inline]
    fn launches(&mut self, stream: Stream) -> Option<(&mut Launches, Stream)> {
        match stream {
            _ if !has_been_off() => None,
            Stream::HsaCalls | Stream::Copies => Some((&mut self.hsa, Stream::Copies)),
            _ if Switch::current().is_hip_gated() => None,
            _ => Some((&mut self.hip, Stream::Operations)),
        }
    }

    /// A call is kept if it began while collection was on.
    #[inline]
    pub fn keeps_call(
        &mut self,
        stream: Stream,
        id: u64,
        begin: u64,
        output: &mut TraceOutput,
    ) -> bool {
        let begin = self.monotonic(begin);
        let Some((launches, work)) = self.launches(stream) else { return true };
        let is_kept = was_on(begin);
        launches.kept.add(id, is_kept);
        launches.newest = launches.newest.max(id);
        launches.write_waiting(launches.newest, work, output);
        is_kept
    }

    /// Writes GPU work if its call is kept. Returns false if the stream has lost a line.
    #[inline]
    pub fn write_work(
        &mut self,
        stream: Stream,
        (id, begin): (u64, u64),
        output: &mut TraceOutput,
        format: impl FnOnce(&mut Vec<u8>),
    ) -> bool {
        let begin = self.monotonic(begin);
        let is_kept = match self.launches(stream) {
            None => true,
            Some(_) if id == 0 => was_on(begin),
            Some((launches, _)) if id <= launches.newest => launches.kept.contains(id),
            Some((launches, _)) => {
                let mut line = Vec::new();
                format(&mut line);
                launches.waiting.entry(id).or_default().push(line);
                return true;
            }
        };
        !is_kept || output.write(stream, format)
    }

    /// Writes a range if collection was on at any time in it, and a mark if it was on then. Returns
    /// false if the stream has lost a line.
    #[inline]
    pub fn write_marker(&mut self, marker: &Marker, output: &mut TraceOutput) -> bool {
        let is_kept = !has_been_off() || self.keeps_marker(marker, output);
        !is_kept || output.write(Stream::Roctx, |out| write_marker(out, marker))
    }

    fn keeps_marker(&mut self, marker: &Marker, output: &mut TraceOutput) -> bool {
        let time = self.monotonic(marker.time);
        let opening = || {
            let mut line = Vec::new();
            write_marker(&mut line, marker);
            (line, time)
        };
        let was_on_since = |begin: u64| was_on_during(begin..time.saturating_add(1));
        match marker.kind {
            MarkerKind::Mark => was_on(time),
            MarkerKind::Start if was_on(time) || self.started.len() == MAX_UNWRITTEN => true,
            MarkerKind::Start => {
                self.started.insert(marker.id, opening());
                false
            }
            MarkerKind::Stop => self.started.remove(&marker.id).is_none_or(|(line, begin)| {
                was_on_since(begin).then(|| write_line(output, Stream::Roctx, &line)).is_some()
            }),
            MarkerKind::Push | MarkerKind::Pop => {
                let mut open = self.pushed.remove(&marker.tid).unwrap_or_default();
                let is_push = marker.kind == MarkerKind::Push;
                let is_kept = match open.last() {
                    _ if is_push => was_on(time) || open.len() == MAX_UNWRITTEN,
                    innermost => innermost.is_none_or(|&(_, begin)| was_on_since(begin)),
                };
                match is_kept {
                    true => open.drain(..).for_each(|it| write_line(output, Stream::Roctx, &it.0)),
                    false if is_push => open.push(opening()),
                    false => drop(open.pop()),
                }
                if !open.is_empty() {
                    self.pushed.insert(marker.tid, open);
                }
                is_kept
            }
        }
    }

    /// Writes what was held back and is known to count, once roctracer has delivered everything.
    pub fn write_held_back(&mut self, output: &mut TraceOutput) {
        self.hip.write_waiting(u64::MAX, Stream::Operations, output);
        self.hsa.write_waiting(u64::MAX, Stream::Copies, output);
        let now = rocprof_guest::os::now_ns();
        let mut is_written = |(line, begin): &Opening| {
            was_on_during(*begin..now).then(|| write_line(output, Stream::Roctx, line)).is_some()
        };
        self.pushed.values_mut().for_each(|open| open.retain(|range| !is_written(range)));
        self.started.retain(|_, range| !is_written(range));
    }
}
