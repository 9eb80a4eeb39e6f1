//! The summary as text for people, as CSV and as JSON.

use std::fmt::Write;

use rocprof_text::{align, csv, printable, shorten};
use serde_json::Value;

use super::{FORMAT_VERSION, Number, Row, Section, Summary};
use crate::names::IndexSet;

/// Names get at least this many characters, however narrow the terminal.
const LEAST_NAME_WIDTH: usize = 24;

impl Number {
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

fn exact(number: Option<Number>) -> Option<String> {
    number.map(|number| match number {
        Number::Whole(value) => value.to_string(),
        Number::Real(value) => value.to_string(),
    })
}

/// Three or four digits, in the largest of `units` that leaves a whole part.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = if unit == 0 || value >= 99.95 {
        0
    } else if value >= 9.995 {
        1
    } else {
        2
    };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn readable_time(nanoseconds: f64) -> String {
    scaled(nanoseconds, &["ns", "us", "ms", "s"])
}

fn readable(column: &str, number: Option<Number>) -> String {
    let Some(value) = number.map(Number::as_f64) else { return "-".into() };
    match column.rsplit('_').next().unwrap_or(column) {
        "ns" => readable_time(value),
        "bytes" => scaled(value, &["B", "kB", "MB", "GB", "TB"]),
        "second" => scaled(value, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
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
        _ => units
            .iter()
            .find_map(|unit| column.strip_suffix(unit))
            .unwrap_or(column)
            .replace('_', " "),
    }
}

impl Section {
    fn text(&self, out: &mut String, most_rows: usize, width: usize) {
        let rows = &self.rows[..self.rows.len().min(most_rows)];
        // The mean is in the files; here its room is better spent on names.
        let is_shown = |&(at, column): &(usize, &&str)| {
            let is_idle = |number: Option<Number>| {
                number.is_none_or(|n| *column == "unfinished" && n.as_f64() == 0.0)
            };
            *column != "mean_ns" && !rows.iter().all(|row| is_idle(row.numbers[at]))
        };
        let shown: Vec<_> = self.columns.iter().enumerate().filter(is_shown).collect();
        let headings: Vec<_> = shown.iter().map(|(_, column)| heading(column)).collect();
        let cells = |row: &Row| {
            shown.iter().map(|&(at, column)| readable(column, row.numbers[at])).collect()
        };
        let rows = rows.iter().map(|row| (cells(row), &*row.name)).collect();
        *out += &text_table(self.title, &headings, rows, self.rows.len(), width);
    }
}

/// The first of `count` rows: their cells to the right of each column, then as much of their
/// names as `width` allows.
pub fn text_table(
    title: &str,
    headings: &[impl AsRef<str>],
    rows: Vec<(Vec<String>, &str)>,
    count: usize,
    width: usize,
) -> String {
    let (mut cells, names): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    cells.insert(0, headings.iter().map(|heading| heading.as_ref().into()).collect());
    align(&mut cells, headings.len(), usize::MAX);
    let line = |row: &Vec<String>| row.iter().map(|cell| format!("{cell}  ")).collect::<String>();
    let heading = line(&cells[0]);
    let room = width.saturating_sub(heading.len() + 2).max(LEAST_NAME_WIDTH);
    let mut out = format!("{title}\n  {heading}name\n");
    for (row, name) in cells[1..].iter().zip(&names) {
        let _ = writeln!(out, "  {}{}", line(row), shorten(&printable(name), room));
    }
    if names.len() < count {
        let _ = writeln!(out, "  and {} more", count - names.len());
    }
    out
}

impl Summary {
    /// The first `most_rows` of each table, for a terminal of `width` columns.
    pub fn text(&self, most_rows: usize, width: usize) -> String {
        let mut out = String::new();
        let least_rows = |section: &Section| if section.key == "processes" { 2 } else { 1 };
        for section in
            self.sections.iter().filter(|section| section.rows.len() >= least_rows(section))
        {
            out.extend((!out.is_empty()).then_some('\n'));
            section.text(&mut out, most_rows, width);
        }
        out
    }

    /// All rows in one table, each with its section's columns filled.
    pub fn csv(&self) -> String {
        let columns: IndexSet<_> =
            self.sections.iter().flat_map(|section| section.columns).copied().collect();
        let mut out =
            format!("format_version,section,name,{}\n", Vec::from_iter(columns.clone()).join(","));
        for section in &self.sections {
            let places: Vec<_> = columns
                .iter()
                .map(|column| section.columns.iter().position(|own| own == column))
                .collect();
            for row in &section.rows {
                let _ = write!(out, "{FORMAT_VERSION},{},{}", section.key, csv::field(&row.name));
                for place in &places {
                    let _ = write!(
                        out,
                        ",{}",
                        place.and_then(|at| exact(row.numbers[at])).unwrap_or_default()
                    );
                }
                out.push('\n');
            }
        }
        out
    }

    /// An object with an array of rows for each section.
    pub fn json(&self) -> String {
        let mut out = format!("{{\n  \"format_version\": {FORMAT_VERSION},\n");
        for section in &self.sections {
            let _ = write!(out, "  \"{}\": [", section.key);
            for (at, row) in section.rows.iter().enumerate() {
                let comma = if at == 0 { "" } else { "," };
                let _ = write!(out, "{comma}\n    {{\"name\": {}", Value::from(&*row.name));
                for (column, &number) in section.columns.iter().zip(&row.numbers) {
                    let _ = write!(
                        out,
                        ", \"{column}\": {}",
                        exact(number).as_deref().unwrap_or("null")
                    );
                }
                out.push('}');
            }
            out.push_str("\n  ],\n");
        }
        let _ = writeln!(out, "  \"warnings\": {}\n}}", Value::from(self.warnings.clone()));
        out
    }
}
