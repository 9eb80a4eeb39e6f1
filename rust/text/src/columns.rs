//! Lines up the columns of a table.

use unicode_width::UnicodeWidthStr;

use crate::printable;

/// Pads each cell to the width of its column. The first `numbers` columns are right-aligned. A cell
/// that is wider than `max_width` overflows, and does not widen its column.
pub fn align(rows: &mut [Vec<String>], numbers: usize, max_width: usize) {
    for column in 0..rows.first().map_or(0, Vec::len) {
        let widths = rows.iter().map(|row| row[column].width());
        let width = widths.filter(|&width| width <= max_width).max().unwrap_or(0);
        for cell in rows.iter_mut().map(|row| &mut row[column]) {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            cell.insert_str(if column < numbers { 0 } else { cell.len() }, &padding);
        }
    }
}

/// The rows as indented lines, [aligned](align) and [safe to print](printable).
pub fn table<R: IntoIterator<Item: AsRef<str>>>(
    rows: impl IntoIterator<Item = R>,
    numbers: usize,
    max_width: usize,
) -> String {
    let cells = |row: R| row.into_iter().map(|cell| printable(cell.as_ref()).into()).collect();
    let mut rows: Vec<Vec<String>> = rows.into_iter().map(cells).collect();
    align(&mut rows, numbers, max_width);
    rows.iter().map(|row| format!("  {}\n", row.join("  ").trim_end())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn cells_are_as_wide_as_a_terminal_shows_them() {
        let rows = [["1", "図"], ["100", "abc"], ["20", "too long"]];
        let mut rows = rows.map(|row| row.map(String::from).to_vec());
        super::align(&mut rows, 1, 5);
        assert_eq!(rows.map(|row| row.join("|")), ["  1|図 ", "100|abc", " 20|too long"]);
    }
}
