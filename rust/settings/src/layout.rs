//! Lays settings out for a terminal or a Markdown page, where users' text must stay text.

/// `text` on one line, with anything that could steer a terminal spelt out.
pub fn printable(text: &str) -> String {
    // `escape_debug` knows what is not printable, but would also escape these three.
    let kept = |c| matches!(c, '\'' | '"' | '\\');
    let pieces = text.split_inclusive(kept).map(|piece| {
        let head = piece.strip_suffix(kept).unwrap_or(piece);
        format!("{}{}", head.escape_debug(), &piece[head.len()..])
    });
    pieces.collect()
}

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
pub fn markdown(rows: &[Vec<String>]) -> String {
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

/// Fills each cell with blanks to the width of its column. A cell of more than `widest` characters
/// sticks out, and does not widen the column.
pub fn align(rows: &mut [Vec<String>], widest: usize) {
    for column in 0..rows.first().map_or(0, Vec::len) {
        let widths = rows.iter().map(|row| row[column].chars().count());
        let width = widths.filter(|&width| width <= widest).max().unwrap_or(0);
        for row in &mut *rows {
            row[column] = format!("{:width$}", row[column]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out_and_the_rest_stays() {
        assert_eq!(printable("a\n\x1b[2J\u{202e}"), r"a\n\u{1b}[2J\u{202e}");
        assert_eq!(printable(r#"it's "é" \ 図"#), r#"it's "é" \ 図"#);
    }

    #[test]
    fn a_value_cannot_leave_its_cell() {
        assert_eq!(code("a|<b>\n"), r"`a\|<b>\n`");
        assert_eq!(code("`x``"), "``` `x`` ```");
    }
}
