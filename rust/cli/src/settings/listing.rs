//! The settings as tables, one for each library.

use rocprof_settings::Origin;
use rocprof_settings::layout::{self, code};
use rocprof_text::{align, printable};

use super::libraries::Row;

/// One long path should not push every other row's columns off the screen.
const WIDEST_CELL: usize = 48;

pub fn tables(rows: &[Row], describe: bool, as_markdown: bool) -> String {
    let tables = rows.chunk_by(|a, b| a.library == b.library).map(|rows| {
        let heading = ["Setting", "Value", "Origin", if describe { "Meaning" } else { "" }];
        let mut table = vec![heading.map(String::from).to_vec()];
        let protect = if as_markdown { code } else { |text: &str| printable(text).into() };
        table.extend(rows.iter().map(|row| cells(row, describe, protect)));
        let title = rows[0].library.title();
        if as_markdown {
            return format!("## Settings of {title}\n\n{}", layout::markdown(&table));
        }
        align(&mut table, 0, WIDEST_CELL);
        let lines = table.iter().map(|row| format!("  {}\n", row.join("  ").trim_end()));
        format!("Settings of {title}\n{}", lines.collect::<String>())
    });
    tables.collect::<Vec<_>>().join("\n")
}

fn cells(row: &Row, describe: bool, protect: fn(&str) -> String) -> Vec<String> {
    let origin = match &row.origin {
        Origin::Default => row.origin.to_string(),
        named => protect(&named.to_string()),
    };
    let remark = if describe { row.definition.plain_meaning() } else { String::new() };
    vec![protect(&row.name()), protect(&row.value), origin, remark]
}
