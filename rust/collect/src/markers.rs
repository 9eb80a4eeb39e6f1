//! Leaves out the roctx ranges and marks of the time in which collection was off.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rocprof_control::{has_been_off, was_on, was_on_during};
use rocprof_records::periods::shifted;
use rocprof_records::trace::{Marker, MarkerKind, write_marker};

use crate::output::traces::{Stream, TraceOutput};

/// Beyond this, ranges that are never closed are written, so that they do not fill the memory.
const MAX_UNWRITTEN: usize = 65_536;

/// The line that opens a range, and its time on `CLOCK_MONOTONIC`.
type Opening = (Vec<u8>, u64);

/// Holds back a range that opens while collection is off, until it is known to reach into a time in
/// which collection is on.
#[derive(Default)]
pub struct MarkerFilter {
    /// By how much the records' clock is ahead of `CLOCK_MONOTONIC`.
    pub clock_offset: i64,
    /// By thread, the innermost pushed ranges that are held back.
    pushed: HashMap<u32, Vec<Opening>>,
    /// The same for started ranges, by id.
    started: BTreeMap<u64, Opening>,
}

fn write_line(output: &mut TraceOutput, line: &[u8]) {
    output.write(Stream::Roctx, |out| out.extend_from_slice(line));
}

impl MarkerFilter {
    /// Writes a range if collection was on at any time in it, and a mark if it was on then. Returns
    /// false if the stream has lost a line.
    #[inline]
    pub fn write(&mut self, marker: &Marker, output: &mut TraceOutput) -> bool {
        let is_kept = !has_been_off() || self.keeps(marker, output);
        !is_kept || output.write(Stream::Roctx, |out| write_marker(out, marker))
    }

    fn keeps(&mut self, marker: &Marker, output: &mut TraceOutput) -> bool {
        let time = shifted(marker.time, self.clock_offset.saturating_neg());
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
                was_on_since(begin).then(|| write_line(output, &line)).is_some()
            }),
            MarkerKind::Push | MarkerKind::Pop => {
                let mut open = self.pushed.remove(&marker.tid).unwrap_or_default();
                let is_push = marker.kind == MarkerKind::Push;
                let is_kept = match open.last() {
                    _ if is_push => was_on(time) || open.len() == MAX_UNWRITTEN,
                    innermost => innermost.is_none_or(|&(_, begin)| was_on_since(begin)),
                };
                match is_kept {
                    true => open.drain(..).for_each(|it| write_line(output, &it.0)),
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

    /// Writes the open ranges that were held back and are known to count by now.
    pub fn write_held_back(&mut self, output: &mut TraceOutput) {
        let now = rocprof_guest::os::now_ns();
        let mut is_written = |(line, begin): &Opening| {
            was_on_during(*begin..now).then(|| write_line(output, line)).is_some()
        };
        self.pushed.values_mut().for_each(|open| open.retain(|range| !is_written(range)));
        self.started.retain(|_, range| !is_written(range));
    }
}
