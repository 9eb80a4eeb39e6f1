//! What the parts of the page share: the numbers of the colours, and text of bounded length.

use rocprof_text::{printable, shorten};
use serde_json::Value;

/// The greatest kernels each have a colour. Then comes one for the others, and one for copies.
pub const COLOURED_KERNELS: usize = 7;
pub const OTHER_KERNELS: usize = COLOURED_KERNELS;
pub const COPIES: usize = COLOURED_KERNELS + 1;

pub const LABEL_CHARS: usize = 120;
const KERNEL_LABEL_CHARS: usize = 56;

/// JSON that cannot end the element around it.
pub fn script_text(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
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

/// A kernel's short name, for a chart.
pub fn label(name: &str) -> String {
    shorten(&printable(name.strip_prefix("void ").unwrap_or(name)), KERNEL_LABEL_CHARS)
}
