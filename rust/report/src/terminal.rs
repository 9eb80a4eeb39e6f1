//! Tables and paragraphs for people to read.

use std::fmt::Write;

use rocprof_text::{align, printable, shorten};

/// Names get at least this many characters, however narrow the terminal.
const MIN_NAME_WIDTH: usize = 24;
/// Longer lines of prose are hard to read.
pub const MAX_PROSE_WIDTH: usize = 120;

/// Appends `text` after `label`, with further lines indented as far.
pub fn paragraph(out: &mut String, label: &str, text: &str, width: usize) {
    let indent = label.chars().count();
    let (mut column, mut is_first) = (indent, true);
    *out += label;
    for word in text.split(' ') {
        let length = word.chars().count();
        if !is_first && column + 1 + length > width {
            let _ = write!(out, "\n{:indent$}", "");
            column = indent;
        } else if !is_first {
            out.push(' ');
            column += 1;
        }
        *out += word;
        (column, is_first) = (column + length, false);
    }
    out.push('\n');
}

/// A table of the first of `count` rows. Each has its cells, aligned to the right, and then as much
/// of its name as `width` allows.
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
    let room = width.saturating_sub(heading.len() + 2).max(MIN_NAME_WIDTH);
    let mut out = format!("{title}\n  {heading}name\n");
    for (row, name) in cells[1..].iter().zip(&names) {
        let _ = writeln!(out, "  {}{}", line(row), shorten(&printable(name), room));
    }
    if names.len() < count {
        let _ = writeln!(out, "  and {} more", count - names.len());
    }
    out
}
