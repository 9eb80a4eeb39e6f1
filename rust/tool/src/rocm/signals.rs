//! HSA's signals and clock, reached through `cpp/tool_signals.cpp`.
#![allow(unsafe_code)]

use std::slice;

use rocprof_collect::{Agent, Queue};

use crate::bridge::ffi;
use crate::host::{HostError, Signal, Signals};

const NS_PER_SECOND: u64 = 1_000_000_000;

pub struct HsaSignals {
    /// The frequency of HSA's system clock.
    ticks_per_second: u64,
}

impl HsaSignals {
    /// The shim must be bound to the host.
    pub(super) fn new() -> Self {
        Self { ticks_per_second: ffi::ticks_per_second() }
    }

    #[inline]
    fn nanoseconds(&self, ticks: u64) -> u64 {
        match self.ticks_per_second {
            // A 128-bit division would be most of the cost, and ROCr's clock counts nanoseconds.
            NS_PER_SECOND => ticks,
            rate => (u128::from(ticks) * u128::from(NS_PER_SECOND) / u128::from(rate)) as u64,
        }
    }
}

impl Signals for HsaSignals {
    fn enable_times(&self, queue: Queue) -> Result<(), HostError> {
        Ok(ffi::enable_times(queue.0)?)
    }

    #[inline]
    fn now_ns(&self) -> u64 {
        self.nanoseconds(ffi::ticks_now())
    }

    fn watch_packets(&self, queue: Queue) {
        ffi::watch_packets(queue.0);
    }

    #[inline]
    fn kernel_times(&self, gpu: Agent, signal: Signal) -> Result<Option<(u64, u64)>, HostError> {
        let ffi::KernelTicks { begin, end } = ffi::kernel_ticks(gpu.0, signal.0)?;
        Ok((end != 0).then(|| (self.nanoseconds(begin), self.nanoseconds(end))))
    }

    fn create_with_interrupt(&self) -> Result<Signal, HostError> {
        Ok(Signal(ffi::create_signal(0)?))
    }

    fn create_polled(&self, gpu: Agent) -> Result<Signal, HostError> {
        Ok(Signal(ffi::create_signal(gpu.0)?))
    }

    fn destroy(&self, signal: Signal) {
        ffi::destroy_signal(signal.0);
    }

    #[inline]
    fn value(&self, signal: Signal) -> i64 {
        ffi::signal_value(signal.0)
    }

    #[inline]
    fn rearm(&self, signal: Signal) {
        ffi::rearm_signal(signal.0);
    }

    fn fire(&self, signal: Signal) {
        ffi::fire_signal(signal.0);
    }

    fn wait_for_any(&self, signals: &[Signal]) {
        // SAFETY: `Signal` is a transparent wrapper of `u64`.
        let handles = unsafe { slice::from_raw_parts(signals.as_ptr().cast(), signals.len()) };
        ffi::wait_for_any_signal(handles);
    }

    fn forward(&self, from: Signal, to: Signal) {
        ffi::forward_signal(from.0, to.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_become_nanoseconds_without_overflow() {
        let year = 365 * 86_400;
        for ticks_per_second in [25_000_000, 100_000_000, NS_PER_SECOND] {
            let ns = HsaSignals { ticks_per_second }.nanoseconds(year * ticks_per_second);
            assert_eq!(ns, year * NS_PER_SECOND);
        }
    }
}
