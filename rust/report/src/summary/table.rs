//! A table of the summary, and how its numbers are written.

use rocprof_analysis::statistics::Spread;
use rocprof_text::readable::{readable_bandwidth, readable_bytes, readable_time};
use serde_json::Value;

use crate::terminal::text_table;
use Number::{Real, Whole};

/// The terminal leaves out these columns if they are 0 in every row.
const SHOWN_UNLESS_ZERO: [&str; 6] = [
    "unfinished",
    "startup_ns",
    "communication_ns",
    "exposed_communication_ns",
    "copy_ns",
    "exposed_copy_ns",
];

#[derive(Debug)]
pub struct Section {
    /// Its name in CSV and JSON.
    pub key: &'static str,
    pub title: &'static str,
    /// The keys of its numbers. Each ends in its unit, unless it is a count.
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Row {
    pub name: String,
    /// `None` where the run does not tell.
    pub numbers: Vec<Option<Number>>,
    /// Fields that only the JSON has.
    pub nested: Vec<(&'static str, Value)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Whole(u64),
    Real(f64),
}

impl Number {
    pub fn as_f64(self) -> f64 {
        match self {
            Whole(value) => value as f64,
            Real(value) => value,
        }
    }
}

pub fn row(name: impl Into<String>, numbers: &[&[Option<Number>]]) -> Row {
    Row { name: name.into(), numbers: numbers.concat(), nested: Vec::new() }
}

pub fn wholes<const N: usize>(values: [u64; N]) -> [Option<Number>; N] {
    values.map(|value| Some(Whole(value)))
}

pub fn ratio(part: u64, whole: u64, scale: f64) -> Option<Number> {
    (whole > 0).then(|| Real(part as f64 * scale / whole as f64))
}

/// The count, and then the columns from `min_ns` to `deviation_ns`.
pub fn spread(Spread { count, min, median, max, mean, deviation }: Spread) -> [Option<Number>; 6] {
    [Whole(count as u64), Whole(min), Real(median), Whole(max), Real(mean), Real(deviation)]
        .map(Some)
}

pub fn exact(number: Option<Number>) -> Option<String> {
    number.map(|number| match number {
        Number::Whole(value) => value.to_string(),
        Number::Real(value) => value.to_string(),
    })
}

fn readable(column: &str, number: Option<Number>) -> String {
    let Some(value) = number.map(Number::as_f64) else { return "-".into() };
    match column.rsplit('_').next().unwrap_or(column) {
        "ns" => readable_time(value),
        "bytes" => readable_bytes(value),
        "second" => readable_bandwidth(value),
        "percent" => format!("{value:.1}%"),
        "ratio" => format!("{value:.2}x"),
        _ => value.to_string(),
    }
}

pub fn heading(column: &str) -> String {
    let units = ["_ns", "_percent", "_ratio"];
    match column {
        "bytes_per_second" => "bandwidth".into(),
        "busy_percent" => "use".into(),
        "gpu_ns" => "GPU time".into(),
        "startup_ns" => "start-up".into(),
        "warm_up" => "warm-up".into(),
        "exposed_communication_ns" | "exposed_copy_ns" => "exposed".into(),
        _ => units
            .iter()
            .find_map(|unit| column.strip_suffix(unit))
            .unwrap_or(column)
            .replace('_', " "),
    }
}

impl Section {
    pub fn text(&self, max_rows: usize, width: usize) -> String {
        let rows = &self.rows[..self.rows.len().min(max_rows)];
        // The mean is left to the files, so that there is more room for the names.
        let is_shown = |&(at, column): &(usize, &&str)| {
            let says_nothing = |number: Option<Number>| {
                number.is_none_or(|n| SHOWN_UNLESS_ZERO.contains(column) && n.as_f64() == 0.0)
            };
            *column != "mean_ns" && !rows.iter().all(|row| says_nothing(row.numbers[at]))
        };
        let shown: Vec<_> = self.columns.iter().enumerate().filter(is_shown).collect();
        let headings: Vec<_> = shown.iter().map(|(_, column)| heading(column)).collect();
        let cells = |row: &Row| {
            shown.iter().map(|&(at, column)| readable(column, row.numbers[at])).collect()
        };
        let rows = rows.iter().map(|row| (cells(row), &*row.name)).collect();
        text_table(self.title, &headings, rows, self.rows.len(), width)
    }
}
