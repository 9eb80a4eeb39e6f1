//! timemory's text table.

use std::io::{self, Write};

use super::metric::Metric;
use super::table::{Row, Table};

const HEADINGS: [&str; 12] = [
    "LABEL", "COUNT", "DEPTH", "METRIC", "UNITS", "SUM", "MEAN", "MIN", "MAX", "VAR", "STDDEV",
    "% SELF",
];
const TEXT_COLUMNS: [usize; 3] = [0, 3, 4];

/// Longer labels are written whole, but do not widen every other row.
const MAX_COLUMN_WIDTH: usize = 200;

fn cells(metric: &Metric, table: &Table, row: &Row) -> [String; 12] {
    let all = &row.measure.inclusive;
    let number = |value: f64| format!("{:.*}", metric.digits, metric.scaled(value));
    let self_share =
        if all.sum == 0 { 1.0 } else { row.measure.exclusive.sum as f64 / all.sum as f64 };
    [
        table.label(row),
        all.count.to_string(),
        row.depth.to_string(),
        metric.name.into(),
        metric.unit.into(),
        number(all.sum as f64),
        number(all.mean()),
        number(all.min as f64),
        number(all.max as f64),
        number(metric.scaled(all.variance())),
        number(all.variance().sqrt()),
        format!("{:.1}", 100.0 * self_share),
    ]
}

/// Writes a table as text.
pub fn write(out: &mut impl Write, metric: &Metric, table: &Table) -> io::Result<()> {
    // The cells are made twice, since a timeline may have millions of rows.
    let rows = || table.rows.iter().map(|row| cells(metric, table, row));
    let mut widths = HEADINGS.map(|heading| heading.len().max(6));
    for row in rows() {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, MAX_COLUMN_WIDTH);
        }
    }
    let inner = widths.iter().map(|width| width + 3).sum::<usize>() - 1;
    let rule = format!("|{}|", "-".repeat(inner));
    writeln!(out, "{rule}\n|{:^inner$}|\n{rule}", metric.description.to_uppercase())?;
    for (heading, width) in HEADINGS.iter().zip(widths) {
        write!(out, "| {heading:^width$} ")?;
    }
    writeln!(out, "|\n|{}|", widths.map(|width| "-".repeat(width + 2)).join("|"))?;
    for row in rows() {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            match TEXT_COLUMNS.contains(&column) {
                true => write!(out, "| {cell:<width$} ")?,
                false => write!(out, "| {cell:>width$} ")?,
            }
        }
        writeln!(out, "|")?;
    }
    writeln!(out, "{rule}")
}
