//! What keeps the page small: bounds on text, on lists and on bytes, and short forms of numbers.

use rocprof_text::printable;
use serde_json::{Value, json};

use super::document::script_text;

pub const LABEL_CHARS: usize = 120;
/// The script shortens a name itself, so it needs the part that tells the name from others.
pub const NAME_CHARS: usize = 4_000;
const MAX_WARNINGS: usize = 100;
const WARNING_CHARS: usize = 500;

/// What is left of the bytes that a part of the page may take.
pub struct Budget(pub usize);

impl Budget {
    /// Once a value has not fitted, no other does.
    pub fn admit(&mut self, value: Value) -> Option<Value> {
        self.0 = self.0.saturating_sub(script_text(&value).len() + 1);
        (self.0 > 0).then_some(value)
    }

    /// The first rows that fit, at most `max`, and how many there are in all.
    pub fn list(&mut self, rows: impl ExactSizeIterator<Item = Value>, max: usize) -> Value {
        let count = rows.len();
        let rows: Vec<_> = rows.take(max).map_while(|row| self.admit(row)).collect();
        json!({ "count": count, "rows": rows })
    }
}

/// The first rows, and how many there are in all.
pub fn listed(rows: impl ExactSizeIterator<Item = Value>, max: usize) -> Value {
    json!({ "count": rows.len(), "rows": rows.take(max).collect::<Vec<_>>() })
}

pub fn warnings(all: &[String]) -> Value {
    listed(all.iter().map(|warning| clipped(warning, WARNING_CHARS).into()), MAX_WARNINGS)
}

/// Printable text of at most `max` characters, without its middle if need be.
pub fn clipped(text: &str, max: usize) -> String {
    let text = printable(text);
    if text.chars().nth(max).is_none() {
        return text.into();
    }
    let head: String = text.chars().take(max - max / 4 - 1).collect();
    let tail = text.char_indices().rev().take(max / 4).last().map_or(text.len(), |(at, _)| at);
    format!("{head}…{}", &text[tail..])
}

/// The same number, without `.0` if it is whole.
pub fn exact(value: f64) -> Value {
    let whole = value as i64;
    if whole as f64 == value { whole.into() } else { value.into() }
}

/// Five significant digits, which is more than the page shows.
pub fn rounded(value: f64) -> Value {
    exact(format!("{value:.4e}").parse().unwrap_or(value))
}
