//! Markdown tables of settings, with users' text escaped.

use rocprof_text::printable;

/// `text` as code in the cell of a Markdown table.
pub fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let text = printable(text).replace('|', "\\|");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let gap = if longest_run > 0 { " " } else { "" };
    format!("{fence}{gap}{text}{gap}{fence}")
}

/// A Markdown table whose first row is its heading. A column that is empty below it is left out.
pub fn table(rows: &[Vec<String>]) -> String {
    let Some((heading, body)) = rows.split_first() else { return String::new() };
    let used = |&column: &usize| body.iter().any(|row| !row[column].is_empty());
    let columns: Vec<usize> = (0..heading.len()).filter(used).collect();
    let line = |row: &Vec<String>| {
        let cells = columns.iter().map(|&column| match row[column].as_str() {
            "" => "| ".into(),
            cell => format!("| {cell} "),
        });
        cells.collect::<String>() + "|\n"
    };
    line(heading)
        + &"|---".repeat(columns.len())
        + "|\n"
        + &body.iter().map(line).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_leave_its_cell() {
        assert_eq!(code("a|<b>\n"), r"`a\|<b>\n`");
        assert_eq!(code("`x``"), "``` `x`` ```");
    }
}
