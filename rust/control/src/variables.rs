//! The internal variables through which `rocprof-rs run` says when to collect.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use rocprof_guest::identity::inherited;
use rocprof_guest::os::now_ns;

/// The name of `--in-range`. The preloaded library reads it.
pub const IN_RANGE: &str = "ROCP_IN_RANGE";
/// The longest name that the preloaded library has room for.
pub const MAX_RANGE_NAME_BYTES: usize = 1024;
/// When `--delay` and `--duration` end, as `BEGIN:END` in nanoseconds since 1970. That clock is the
/// only one that the machines of a job share.
pub const WINDOW: &str = "ROCP_WINDOW";
/// The name of the socket of `rocprof-rs run`. Collectors listen for `control` only if it is set.
pub const RUN_SOCKET: &str = "ROCP_CONTROL";

/// A duration in nanoseconds, or the highest number.
pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn wall_clock_ns() -> u64 {
    nanoseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// The time after `delay` from `origin`, for `duration` or for ever.
pub fn window_after(origin: u64, delay: Duration, duration: Option<Duration>) -> Range<u64> {
    let begin = origin.saturating_add(nanoseconds(delay));
    begin..duration.map_or(u64::MAX, |duration| begin.saturating_add(nanoseconds(duration)))
}

/// The value of [`WINDOW`] for a program that starts now.
pub fn window_value(delay: Duration, duration: Option<Duration>) -> String {
    let Range { start, end } = window_after(wall_clock_ns(), delay, duration);
    // Without a delay, a machine whose clock is behind must not lose its first records.
    format!("{}:{end}", if delay.is_zero() { 0 } else { start })
}

/// The window that this process was given, on `CLOCK_MONOTONIC`.
pub(crate) fn window() -> Option<Range<u64>> {
    let value = inherited(WINDOW)?;
    let (begin, end) = value.to_str()?.split_once(':')?;
    let ahead = wall_clock_ns().saturating_sub(now_ns());
    let convert = |text: &str| {
        text.parse()
            .ok()
            .map(|time: u64| if time == u64::MAX { time } else { time.saturating_sub(ahead) })
    };
    Some(convert(begin)?..convert(end)?)
}
