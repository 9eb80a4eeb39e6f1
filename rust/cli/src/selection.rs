//! The options that narrow a run, which `report`, `analyze` and `diff` share.

use std::path::Path;

use anyhow::Context;
use rocprof_analysis::selection::Request;
use rocprof_model::{Run, Span};

#[derive(Clone, Default, clap::Args)]
pub struct Selection {
    /// Only what was launched or called inside the ranges, operators or Python functions of this name.
    #[arg(long, value_name = "NAME")]
    in_range: Option<String>,
    /// Only this period, from the run's first record, as in 1.5:2, 300ms:450ms or 2s: (to the end).
    #[arg(long, value_name = "FROM:TO", value_parser = period)]
    time: Option<Span>,
}

/// Seconds, unless there is a unit.
fn nanoseconds(text: &str) -> Option<u64> {
    const UNITS: [(&str, f64); 8] = [
        ("", 1e9),
        ("ns", 1.0),
        ("us", 1e3),
        ("µs", 1e3),
        ("ms", 1e6),
        ("s", 1e9),
        ("min", 60e9),
        ("h", 3600e9),
    ];
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_lowercase();
    let (_, scale) = UNITS.into_iter().find(|&(name, _)| name == unit)?;
    let value = number.trim().parse::<f64>().ok().filter(|&value| value >= 0.0)?;
    Some((value * scale).round() as u64)
}

fn period(text: &str) -> Result<Span, String> {
    let (from, to) = text.split_once(':').ok_or("expected FROM:TO, such as 1.5:2 or 300ms:")?;
    let parse = |text: &str, default| match text.trim() {
        "" => Ok(default),
        text => nanoseconds(text)
            .ok_or(format!("'{text}' is no time, such as 1.5 (seconds), 300ms, 20us or 2min")),
    };
    let span = Span { begin: parse(from, 0)?, end: parse(to, Span::OPEN)? };
    if span.begin < span.end { Ok(span) } else { Err("the period must end after it begins".into()) }
}

impl Selection {
    fn request(&self) -> Request {
        Request { range: self.in_range.clone(), time: self.time }
    }

    pub fn is_empty(&self) -> bool {
        self.request().is_empty()
    }

    pub fn apply(&self, mut run: Run) -> anyhow::Result<Run> {
        let input =
            run.sources.first().map_or(Path::new("the input"), |source| &source.path).to_owned();
        self.request().apply(&mut run).with_context(|| input.display().to_string())?;
        Ok(run)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_as_people_type_them() {
        for (text, begin, end) in [
            ("1.5:2", 1_500_000_000, 2_000_000_000),
            ("300ms:", 300_000_000, Span::OPEN),
            (":20 US", 0, 20_000),
            (" 1e3ns : 1min", 1000, 60_000_000_000),
        ] {
            assert_eq!(period(text), Ok(Span { begin, end }), "{text}");
        }
        for text in ["5", "2:1", "-1:2", "1m:2m", "1,5:2", "1:2:3", "inf:", "nan:"] {
            assert!(period(text).is_err(), "{text}");
        }
    }
}
