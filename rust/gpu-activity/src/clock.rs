//! Converts ROCr's timestamps to the host's clock.
//!
//! Which of the kernel's clocks ROCr reads depends on its version, and the two may drift. So they
//! are compared all through the run, and times between two comparisons are interpolated.

use std::collections::VecDeque;

/// An operation that began before the oldest comparison takes that one's offset.
const MAX_COMPARISONS: usize = 8192;
/// Beyond this many, comparisons are kept [`MIN_GAP_NS`] apart, so that they cover hours.
const MAX_CLOSE_COMPARISONS: usize = 64;
const MIN_GAP_NS: u64 = 1_000_000_000;
const TRIES: usize = 5;

#[derive(Clone, Copy)]
struct Comparison {
    gpu_ns: u64,
    host_ns: u64,
}

#[derive(Default)]
pub struct Clock(VecDeque<Comparison>);

impl Clock {
    /// Reads both clocks several times, and keeps the quickest reading. `gpu` returns `None` while
    /// ROCr is not running.
    pub fn compare(&mut self, host: impl Fn() -> u64, gpu: impl Fn() -> Option<u64>) {
        let read = |_| {
            let (before, gpu_ns, after) = (host(), gpu()?, host());
            Some((after - before, Comparison { gpu_ns, host_ns: before.midpoint(after) }))
        };
        let Some((_, new)) =
            (0..TRIES).filter_map(read).min_by_key(|(uncertainty, _)| *uncertainty)
        else {
            return;
        };
        if self.0.back().is_none_or(|last| last.gpu_ns < new.gpu_ns && last.host_ns < new.host_ns) {
            let is_near = |earlier: &Comparison| new.host_ns - earlier.host_ns < MIN_GAP_NS;
            if self.0.len() > MAX_CLOSE_COMPARISONS
                && self.0.iter().nth_back(1).is_some_and(is_near)
            {
                self.0.pop_back();
            }
            if self.0.len() == MAX_COMPARISONS {
                self.0.pop_front();
            }
            self.0.push_back(new);
        }
    }

    /// `None` before the first comparison.
    pub fn to_host(&self, gpu_ns: u64) -> Option<u64> {
        let next = self.0.partition_point(|known| known.gpu_ns <= gpu_ns);
        let from = self.0.get(next.saturating_sub(1))?;
        let mut elapsed = i128::from(gpu_ns) - i128::from(from.gpu_ns);
        if let Some(to) = self.0.get(next).filter(|_| next > 0) {
            elapsed *= i128::from(to.host_ns - from.host_ns);
            elapsed /= i128::from(to.gpu_ns - from.gpu_ns);
        }
        u64::try_from(i128::from(from.host_ns) + elapsed).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn drift_is_followed() {
        let mut clock = Clock::default();
        clock.compare(|| 1, || None);
        assert_eq!(clock.to_host(5), None);
        for (host_ns, gpu_ns) in [(1000, 50_000), (2000, 52_000), (3000, 52_500)] {
            clock.compare(|| host_ns, || Some(gpu_ns));
        }
        let converted = [0, 49_900, 51_000, 52_250, 52_600].map(|gpu_ns| clock.to_host(gpu_ns));
        assert_eq!(converted, [None, Some(900), Some(1500), Some(2500), Some(3100)]);
    }

    #[test]
    fn an_interrupted_reading_is_not_used() {
        let (mut clock, now) = (Clock::default(), Cell::new(0));
        let gpu = || {
            let read = now.get() + 10;
            now.set(read + if read == 10 { 9000 } else { 10 });
            Some(read + 700_000)
        };
        clock.compare(|| now.get(), gpu);
        assert_eq!(clock.to_host(712_345), Some(12_345));
    }
}
