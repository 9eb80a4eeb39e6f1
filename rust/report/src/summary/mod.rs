//! Where the time went: a few tables, as text for people, as CSV and as JSON.

mod counters;
pub(crate) mod sections;

use std::fmt::Write;

use rocprof_model::{IndexSet, Run};
use rocprof_text::csv;
use rocprof_text::readable::{readable_bytes, readable_time, scaled};
use serde_json::Value;

use crate::terminal::text_table;
use counters::KernelCounters;
use sections::{Number, Row, Section};

/// Changes when a field is removed or takes another meaning; a new field does not change it.
const FORMAT_VERSION: u32 = 1;

/// The tables that say where a run's time went.
#[derive(Debug)]
pub struct Summary {
    sections: Vec<Section>,
    counters: Vec<KernelCounters>,
    warnings: Vec<String>,
}

fn exact(number: Option<Number>) -> Option<String> {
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
        "second" => scaled(value, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
        "percent" => format!("{value:.1}%"),
        "ratio" => format!("{value:.2}x"),
        _ => value.to_string(),
    }
}

pub(crate) fn heading(column: &str) -> String {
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
    fn text(&self, out: &mut String, max_rows: usize, width: usize) {
        let rows = &self.rows[..self.rows.len().min(max_rows)];
        // The mean is left to the files, so that there is more room for the names.
        let is_shown = |&(at, column): &(usize, &&str)| {
            let says_nothing = |number: Option<Number>| {
                number.is_none_or(|n| *column == "unfinished" && n.as_f64() == 0.0)
            };
            *column != "mean_ns" && !rows.iter().all(|row| says_nothing(row.numbers[at]))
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

impl Summary {
    /// Runs the analyses of the summary.
    pub fn of(run: &Run) -> Self {
        std::thread::scope(|scope| {
            let counters = scope.spawn(|| counters::of(run));
            let mut sections = vec![sections::kernels(run)];
            sections.extend(sections::others(run));
            sections.extend(sections::processes(run));
            let counters = counters.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Self { sections, counters, warnings: run.warnings.clone() }
        })
    }

    /// The first `max_rows` of each table, for a terminal of `width` columns.
    pub fn text(&self, max_rows: usize, width: usize) -> String {
        let mut out = String::new();
        let min_rows = |section: &Section| if section.key == "processes" { 2 } else { 1 };
        for section in
            self.sections.iter().filter(|section| section.rows.len() >= min_rows(section))
        {
            out.extend((!out.is_empty()).then_some('\n'));
            section.text(&mut out, max_rows, width);
        }
        if !self.counters.is_empty() {
            out += &format!("\n{}", counters::text(&self.counters, max_rows, width));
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
        if !self.counters.is_empty() {
            let _ = writeln!(out, "  \"kernel_counters\": {},", counters::json(&self.counters));
        }
        let _ = writeln!(out, "  \"warnings\": {}\n}}", Value::from(self.warnings.clone()));
        out
    }
}
