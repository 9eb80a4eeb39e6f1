//! When collection was on in one process. A collector that is never off writes no such file.
//!
//! ```text
//! periods 1
//! schedule BEGIN END FIRST LENGTH PERIOD
//! off TIME CAUSE
//! on TIME
//! ```
//!
//! Times are nanoseconds on the clock of the collector's records. Collection was on wherever both
//! the `on` and `off` lines and the last schedule say so. It is on before the first `off`.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

/// Changes when a line is removed or takes another meaning; a new kind of line does not change it.
pub const FORMAT_VERSION: u32 = 1;
/// The kind of the tool library's file, which has the number of its `run.json`.
pub const OF_DISPATCHES: &str = "dispatch_periods.txt";
/// The kind of the plugin's file, which has the number of its `process.json`.
pub const OF_TRACES: &str = "trace_periods.txt";

/// The name of the region library's file. `execs` counts the earlier programs of the same process.
pub fn of_regions(pid: u32, rank: Option<u32>, execs: u32) -> String {
    let rank = rank.map_or(String::new(), |rank| format!("-rank{rank}"));
    let execs = if execs > 0 { format!("-exec{execs}") } else { String::new() };
    format!("periods-{pid}{rank}{execs}.txt")
}

/// The times at which the clock allows collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The end of the delay.
    pub begin: u64,
    /// The end of the duration.
    pub end: u64,
    /// When the first period begins.
    pub first: u64,
    /// For how much of each period collection is on.
    pub length: u64,
    /// Zero for one endless period.
    pub period: u64,
}

impl Schedule {
    /// The schedule that limits nothing.
    pub const ALWAYS: Self = Self { begin: 0, end: u64::MAX, first: 0, length: 0, period: 0 };

    /// Whether it allows collection at this moment.
    #[inline]
    pub fn contains(&self, time: u64) -> bool {
        (self.begin.max(self.first)..self.end).contains(&time)
            && (self.period == 0 || (time - self.first) % self.period < self.length)
    }

    /// The parts of `times` in which it allows collection, in order.
    pub fn within(self, times: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let Self { first, length, period, .. } = self;
        let begin = times.start.max(self.begin).max(first);
        let end = if period > 0 && length == 0 { 0 } else { times.end.min(self.end) };
        let is_endless = length >= period;
        let start = if is_endless { begin } else { begin - (begin - first) % period };
        let next = move |start: &u64| start.checked_add(period).filter(|_| !is_endless);
        let starts = std::iter::successors(Some(start), next).take_while(move |&start| start < end);
        let part = move |start: u64| {
            start.max(begin)..if is_endless { end } else { start.saturating_add(length).min(end) }
        };
        starts.map(part).filter(|part| !part.is_empty())
    }

    /// The same moments on a clock that is ahead by `offset`.
    pub fn shifted(self, offset: i64) -> Self {
        let [begin, end, first] = [self.begin, self.end, self.first].map(|it| shifted(it, offset));
        Self { begin, end, first, ..self }
    }
}

/// A moment on a clock that is ahead by `offset`. 0 and the highest time stand for "always".
pub fn shifted(time: u64, offset: i64) -> u64 {
    if time == 0 || time == u64::MAX { time } else { time.saturating_add_signed(offset) }
}

/// Appends the first line.
pub fn write_heading(out: &mut Vec<u8>) {
    let _ = writeln!(out, "periods {FORMAT_VERSION}");
}

/// Appends a schedule, which replaces any earlier one.
pub fn write_schedule(out: &mut Vec<u8>, schedule: Schedule) {
    let Schedule { begin, end, first, length, period } = schedule;
    let _ = writeln!(out, "schedule {begin} {end} {first} {length} {period}");
}

/// Appends a change: to off if there is a cause, which must be one line of text.
pub fn write_change(out: &mut Vec<u8>, time: u64, cause: Option<impl Display>) {
    let _ = match cause {
        Some(cause) => writeln!(out, "off {time} {cause}"),
        None => writeln!(out, "on {time}"),
    };
}

/// The contents of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Periods {
    /// When nothing but the schedule could keep collection off. The last may have no end.
    pub started: Vec<Range<u64>>,
    /// The last schedule.
    pub schedule: Schedule,
    /// Why collection was off the last time, unless that was for the schedule.
    pub last_cause: Option<String>,
}

impl Periods {
    /// Reads a file. A last line that was cut short is left out.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        match lines.next().and_then(|line| line.strip_prefix("periods ")?.parse::<u32>().ok()) {
            Some(..=FORMAT_VERSION) => {}
            Some(newer) => return Err(format!("format version {newer} needs a newer rocprof-rs")),
            None => return Err("it does not begin with 'periods' and a version".into()),
        }
        let mut periods = Self { started: vec![], schedule: Schedule::ALWAYS, last_cause: None };
        let mut on_since = Some(0);
        for (line, number) in lines.zip(2..) {
            let damaged = || format!("line {number} is damaged");
            let time = |word: &str| word.parse::<u64>().map_err(|_| damaged());
            match line.split_once(' ').ok_or_else(damaged)? {
                ("on", rest) => on_since = on_since.or(Some(time(rest)?)),
                ("off", rest) => {
                    let (end, cause) = rest.split_once(' ').ok_or_else(damaged)?;
                    let end = time(end)?;
                    periods
                        .started
                        .extend(on_since.take().filter(|&it| it < end).map(|it| it..end));
                    periods.last_cause = Some(cause.into());
                }
                ("schedule", rest) => {
                    let times: Vec<_> = rest.split(' ').map(time).collect::<Result<_, _>>()?;
                    let [begin, end, first, length, period] =
                        times.try_into().map_err(|_| damaged())?;
                    periods.schedule = Schedule { begin, end, first, length, period };
                }
                _ => {}
            }
        }
        periods.started.extend(on_since.map(|begin| begin..u64::MAX));
        Ok(periods)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file as version 1 wrote it. It must open in every later release.
    const VERSION_1: &str =
        "periods 1\nschedule 5 90 0 0 0\noff 0 it starts off\non 10\noff 20 a b\non 30\n";

    #[test]
    fn version_1_is_written_and_read() {
        let (mut out, schedule) = (Vec::new(), Schedule { begin: 5, end: 90, ..Schedule::ALWAYS });
        write_heading(&mut out);
        write_schedule(&mut out, schedule);
        for (time, cause) in [(0, Some("it starts off")), (10, None), (20, Some("a b")), (30, None)]
        {
            write_change(&mut out, time, cause);
        }
        assert_eq!(out, VERSION_1.as_bytes());
        let started = vec![10..20, 30..u64::MAX];
        let expected = Periods { started, schedule, last_cause: Some("a b".into()) };
        assert_eq!(Periods::parse(&format!("{VERSION_1}off 4")), Ok(expected));
    }

    #[test]
    fn damage_and_newer_versions_are_refused() {
        for text in ["", "periods 2\n", "periods 1\non x\n", "periods 1\nschedule 1 2\n"] {
            assert!(Periods::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_parts_of_a_schedule_are_the_moments_that_it_contains() {
        for (first, length, period) in [(0, 0, 0), (7, 0, 0), (3, 2, 5), (12, 4, 4), (1, 0, 3)] {
            let schedule = Schedule { begin: 4, end: 29, first, length, period };
            for times in [0..40, 9..14, 20..20] {
                let parts: Vec<_> = schedule.within(times.clone()).flatten().collect();
                let moments: Vec<_> = times.filter(|&time| schedule.contains(time)).collect();
                assert_eq!(parts, moments, "{schedule:?}");
            }
        }
    }
}
