//! The settings as tables, one for each library.

use rocprof_settings::Origin;
use rocprof_settings::markdown::{self, code};
use rocprof_text::table;

use super::libraries::Row;

/// One long path should not push every other row's columns off the screen.
const MAX_CELL_WIDTH: usize = 48;

pub fn tables(rows: &[Row], describe: bool, as_markdown: bool) -> String {
    let tables = rows.chunk_by(|a, b| a.library == b.library).map(|rows| {
        let heading = ["Setting", "Value", "Origin", if describe { "Meaning" } else { "" }];
        let mut lines = vec![heading.map(String::from).to_vec()];
        let quote = if as_markdown { code } else { str::to_owned };
        lines.extend(rows.iter().map(|row| cells(row, describe, quote)));
        let title = rows[0].library.title();
        if as_markdown {
            format!("## Settings of {title}\n\n{}", markdown::table(&lines))
        } else {
            format!("Settings of {title}\n{}", table(lines, 0, MAX_CELL_WIDTH))
        }
    });
    tables.collect::<Vec<_>>().join("\n")
}

fn cells(row: &Row, describe: bool, quote: fn(&str) -> String) -> Vec<String> {
    let origin = match &row.origin {
        Origin::Default => row.origin.to_string(),
        named => quote(&named.to_string()),
    };
    let description = if describe { row.definition.plain_description() } else { String::new() };
    vec![quote(&row.name()), quote(&row.value), origin, description]
}
