//! rocprofv3's `--collection-period`: wait, collect, and repeat both a given number of times.

use std::time::Duration;

use anyhow::Context;
use clap::ValueEnum;

use crate::run::{Arguments, arguments};

#[derive(Clone, Copy, PartialEq)]
pub struct Period {
    delay: u32,
    length: u32,
    repeats_forever: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Unit {
    Hour,
    Min,
    Sec,
    Msec,
    Usec,
    Nsec,
}

impl Period {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.split(':').map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>().as_deref()
        {
            Some(&[delay, length @ (1..), repeat @ (0 | 1)]) => {
                Ok(Self { delay, length, repeats_forever: repeat == 0 })
            }
            _ => {
                Err("expected one DELAY:LENGTH:REPEAT of whole numbers; only a REPEAT of 1, or 0 \
                      for no end, is supported")
            }
        }
    }

    pub fn apply(self, unit: Unit, to: &mut Arguments) -> anyhow::Result<()> {
        let unit = match unit {
            Unit::Hour => Duration::from_secs(3600),
            Unit::Min => Duration::from_secs(60),
            Unit::Sec => Duration::from_secs(1),
            Unit::Msec => Duration::from_millis(1),
            Unit::Usec => Duration::from_micros(1),
            Unit::Nsec => Duration::from_nanos(1),
        };
        let (delay, length) = (unit * self.delay, unit * self.length);
        if self.repeats_forever {
            let times = [delay, length, delay + length].map(|it| format!("{}us", it.as_micros()));
            let period = arguments::period(&times.join(":")).map_err(anyhow::Error::msg);
            to.trace_period = Some(period.context("--collection-period")?);
        } else {
            (to.when.delay, to.when.duration) = (Some(delay), Some(length));
        }
        Ok(())
    }
}
