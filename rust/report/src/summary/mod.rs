//! Where the time went: the findings and a few tables, as text for people, as CSV and as JSON.

mod counters;
mod findings;
mod sections;
pub(crate) mod table;
mod timeline;

use std::fmt::Write;
use std::panic::resume_unwind;

use rocprof_analysis::findings::Findings;
use rocprof_analysis::overview::Overview;
use rocprof_metrics::Analysis;
use rocprof_model::{IndexSet, Run};
use rocprof_text::csv;
use serde_json::Value;

use table::{Section, exact};

/// Changes when a field is removed or takes another meaning; a new field does not change it.
const FORMAT_VERSION: u32 = 1;

/// The findings and the tables that say where a run's time went.
pub struct Summary<'a> {
    run: &'a Run,
    pub(crate) overview: Overview<'a>,
    pub(crate) analysis: Analysis<'a>,
    pub(crate) findings: Findings<'a>,
    /// In the order of the CSV, whose columns follow from it. A new table goes last.
    pub(crate) sections: Vec<Section>,
}

/// The order of the first tables on the terminal.
const FIRST_SHOWN: [&str; 8] =
    ["kernels", "families", "gpus", "idle", "iterations", "ranks", "launch_latency", "launches"];

impl<'a> Summary<'a> {
    /// Runs the analyses of the summary.
    pub fn of(run: &'a Run) -> Self {
        let (overview, analysis, ([kernels, families], mut others)) = std::thread::scope(|scope| {
            let analysis = scope.spawn(|| Analysis::of(run, None, |_| true));
            let tables = scope.spawn(|| (sections::kernels(run), sections::others(run)));
            let overview = Overview::of(run);
            let analysis = analysis.join().unwrap_or_else(|panic| resume_unwind(panic));
            (overview, analysis, tables.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        sections::add_startup(run, &overview, &mut others);
        let findings =
            Findings::of(run, &overview, analysis.all_kernels_ns, &findings::advice(&analysis));
        let mut sections = vec![kernels, timeline::gpus(&overview)];
        sections.extend(others);
        sections.extend(sections::processes(run, &overview));
        sections.extend([
            families,
            timeline::idle(&overview),
            timeline::launches(&overview),
            timeline::iterations(run, &overview),
            timeline::ranks(run, &overview),
        ]);
        Self { run, overview, analysis, findings, sections }
    }

    /// Whether a table says anything that the others do not.
    pub(crate) fn is_worth_showing(&self, section: &Section) -> bool {
        match section.key {
            "processes" => section.rows.len() > 1,
            "families" => section.rows.len() < self.sections[0].rows.len(),
            // With serialised kernels, these would show the profiler's delays.
            "idle" | "launches" | "iterations" if self.overview.is_serialised => false,
            _ => !section.rows.is_empty(),
        }
    }

    /// The findings and the first `max_rows` of each table, for a terminal of `width` columns.
    pub fn findings_and_tables(&self, max_rows: usize, width: usize) -> [String; 2] {
        let mut shown: Vec<_> =
            self.sections.iter().filter(|it| self.is_worth_showing(it)).collect();
        shown.sort_by_key(|it| {
            FIRST_SHOWN.iter().position(|&key| key == it.key).unwrap_or(usize::MAX)
        });
        let findings = (!shown.is_empty()).then(|| findings::text(&self.findings, width));
        let mut parts = Vec::new();
        for section in shown {
            parts.push(section.text(max_rows, width));
            parts.extend(
                (section.key == "idle")
                    .then(|| timeline::gaps_text(&self.overview, max_rows, width)),
            );
        }
        parts.extend(counters::text(&self.analysis, max_rows, width));
        [findings.unwrap_or_default(), parts.join("\n")]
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
        let Overview { length_ns, startup_ns, .. } = self.overview;
        let [length, startup] =
            [length_ns, startup_ns].map(|ns| Value::from((length_ns > 0).then_some(ns)));
        let _ = writeln!(out, "  \"length_ns\": {length},\n  \"startup_ns\": {startup},");
        let (healthy, verdict) =
            (Value::from(self.findings.is_healthy), Value::from(&*self.findings.verdict));
        let _ = writeln!(out, "  \"healthy\": {healthy},\n  \"verdict\": {verdict},");
        let findings: Vec<_> =
            findings::json(&self.findings).iter().map(|it| format!("\n    {it}")).collect();
        let _ = writeln!(out, "  \"findings\": [{}\n  ],", findings.join(","));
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
                row.nested.iter().for_each(|(key, value)| _ = write!(out, ", \"{key}\": {value}"));
                out.push('}');
            }
            out.push_str("\n  ],\n");
        }
        if let Some(counters) = counters::json(&self.analysis) {
            let _ = writeln!(out, "  \"kernel_counters\": {counters},");
        }
        let _ = writeln!(out, "  \"warnings\": {}\n}}", Value::from(self.run.warnings.clone()));
        out
    }
}
