//! The types that only the region library's settings have.

use std::ffi::{OsStr, OsString};

use crate::Value;
use crate::value::{choice, normalized};

choice! {
    /// What a region can measure.
    pub enum Component, expected "wall_clock, cpu_clock, thread_cpu_clock or peak_rss" {
        WallClock = "wall_clock" | "real_clock" | "virtual_clock",
        CpuClock = "cpu_clock",
        ThreadCpuClock = "thread_cpu_clock",
        PeakRss = "peak_rss",
    }
}

choice! {
    /// Where the trace goes.
    pub enum Backend, expected "inprocess, system or all" {
        InProcess = "inprocess" | "in_process",
        System = "system",
        All = "all",
    }
}

choice! {
    /// How upstream's launchers run a program.
    pub enum Mode, expected "trace, sampling, causal or coverage" {
        Trace = "trace",
        Sampling = "sampling",
        Causal = "causal",
        Coverage = "coverage",
    }
}

choice! {
    /// The unit of times in a profile.
    pub enum TimeUnit, expected "nsec, usec, msec, csec, dsec, sec, min or hr" {
        Nanosecond = "nsec" | "ns" | "nanosecond" | "nanoseconds",
        Microsecond = "usec" | "us" | "microsecond" | "microseconds",
        Millisecond = "msec" | "ms" | "millisecond" | "milliseconds",
        Centisecond = "csec" | "cs" | "centisecond" | "centiseconds",
        Decisecond = "dsec" | "ds" | "decisecond" | "deciseconds",
        Second = "sec" | "s" | "second" | "seconds",
        Minute = "min" | "minute" | "minutes",
        Hour = "hr" | "h" | "hour" | "hours",
    }
}

impl TimeUnit {
    /// How long the unit is.
    pub fn nanoseconds(self) -> u64 {
        match self {
            Self::Nanosecond => 1,
            Self::Microsecond => 1_000,
            Self::Millisecond => 1_000_000,
            Self::Centisecond => 10_000_000,
            Self::Decisecond => 100_000_000,
            Self::Second => 1_000_000_000,
            Self::Minute => 60_000_000_000,
            Self::Hour => 3_600_000_000_000,
        }
    }
}

choice! {
    /// The unit of memory in a profile.
    pub enum MemoryUnit, expected "B, KB, MB, GB, TB, KiB, MiB, GiB or TiB" {
        Byte = "B" | "byte" | "bytes",
        Kilobyte = "KB" | "kilobyte" | "kilobytes",
        Megabyte = "MB" | "megabyte" | "megabytes",
        Gigabyte = "GB" | "gigabyte" | "gigabytes",
        Terabyte = "TB" | "terabyte" | "terabytes",
        Kibibyte = "KiB" | "kibibyte" | "kibibytes",
        Mebibyte = "MiB" | "mebibyte" | "mebibytes",
        Gibibyte = "GiB" | "gibibyte" | "gibibytes",
        Tebibyte = "TiB" | "tebibyte" | "tebibytes",
    }
}

impl MemoryUnit {
    /// How large the unit is.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Byte => 1,
            Self::Kilobyte => 1_000,
            Self::Megabyte => 1_000_000,
            Self::Gigabyte => 1_000_000_000,
            Self::Terabyte => 1_000_000_000_000,
            Self::Kibibyte => 1 << 10,
            Self::Mebibyte => 1 << 20,
            Self::Gibibyte => 1 << 30,
            Self::Tebibyte => 1 << 40,
        }
    }
}

/// A number of decimals, or none to leave it to another setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digits(pub Option<u8>);

impl Value for Digits {
    const KIND: &'static str = "number";
    const EXPECTED: &'static str = "0 to 20 decimals, or -1";

    fn parse(text: &OsStr) -> Option<Self> {
        let digits = i64::parse(text).filter(|digits| (-1..=20).contains(digits))?;
        Some(Self(digits.try_into().ok()))
    }

    fn text(&self) -> OsString {
        self.0.map_or(-1, i64::from).text()
    }
}

/// A frequency in hertz; finite and above 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frequency(pub f64);

impl Value for Frequency {
    const KIND: &'static str = "number";
    const EXPECTED: &'static str = "a number above 0, such as 300 or 0.5";

    fn parse(text: &OsStr) -> Option<Self> {
        let text = normalized(text)?;
        let hertz: f64 = text.strip_suffix("hz").unwrap_or(&text).trim_end().parse().ok()?;
        (hertz > 0.0 && hertz.is_finite()).then_some(Self(hertz))
    }

    fn text(&self) -> OsString {
        self.0.to_string().into()
    }
}
