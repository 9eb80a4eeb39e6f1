//! Leaves out the records of the time in which collection was off.
//!
//! HIP's calls and work are stopped before they reach roctracer. The other records arrive whatever
//! the state, and much later, so they are judged by their times.

use std::cell::Cell;
use std::collections::BTreeMap;

use rocprof_collect::{MarkerFilter, Stream, TraceOutput};
use rocprof_control::{KeptCalls, Switch, has_been_off, was_on};
use rocprof_records::periods::shifted;

thread_local! {
    /// Whether the thread is making the plugin's own calls, which must always reach roctracer.
    pub static IS_INTERNAL: Cell<bool> = const { Cell::new(false) };
}

/// Whether roctracer is to see the HIP call that this thread begins.
pub extern "C" fn admits_hip_call() -> bool {
    Switch::current().is_on() || IS_INTERNAL.get()
}

#[derive(Default)]
pub struct PeriodFilter {
    pub markers: MarkerFilter,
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
                for line in lines {
                    output.write(stream, |out| out.extend_from_slice(&line));
                }
            }
        }
    }
}

impl PeriodFilter {
    fn monotonic(&self, time: u64) -> u64 {
        shifted(time, self.markers.clock_offset.saturating_neg())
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

    /// Writes what was held back and is known to count, once roctracer has delivered everything.
    pub fn write_held_back(&mut self, output: &mut TraceOutput) {
        self.hip.write_waiting(u64::MAX, Stream::Operations, output);
        self.hsa.write_waiting(u64::MAX, Stream::Copies, output);
        self.markers.write_held_back(output);
    }
}
