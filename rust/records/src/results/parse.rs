//! Reads the lines of `results.txt`, in any of its layouts.

use std::borrow::Cow;

use memchr::memmem;

use super::{DispatchIndex, Times};
use crate::escape;

/// One line of the file.
#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// The start of a record.
    Dispatch(DispatchLine<'a>),
    /// A counter of the last dispatch.
    Counter {
        /// The counter's name.
        name: &'a [u8],
        /// The number as it was written, `-nan` and `inf` included.
        value: &'a str,
    },
    /// Part of a thread trace's sizes.
    Trace,
    /// Nothing but white space.
    Blank,
}

/// A dispatch line, split into its parts.
#[derive(Debug, PartialEq, Eq)]
pub struct DispatchLine<'a> {
    /// The dispatch's place in its process.
    pub index: DispatchIndex,
    /// The `key(value)` fields before the name, in order.
    pub properties: Vec<(&'a str, &'a str)>,
    /// The kernel's name, with its escapes undone.
    pub name: Cow<'a, [u8]>,
    /// The times, if they were recorded.
    pub times: Option<Times>,
}

/// What is wrong with a line.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct ParseError(&'static str);

/// Reads one line, with or without its line ending.
pub fn parse_line(line: &[u8]) -> Result<Line<'_>, ParseError> {
    let line = line.trim_ascii();
    if let Some(rest) = line.strip_prefix(b"dispatch[") {
        return parse_dispatch(rest).map(Line::Dispatch);
    }
    if line.is_empty() {
        return Ok(Line::Blank);
    }
    let is_size = line.ends_with(b")") && memmem::find(line, b" size(").is_some();
    if is_size || line == b")" || line.ends_with(b" (") {
        return Ok(Line::Trace);
    }
    parse_counter(line).ok_or(ParseError("a dispatch line or NAME (VALUE)"))
}

fn parse_counter(line: &[u8]) -> Option<Line<'_>> {
    let open = memchr::memrchr(b'(', line)?;
    let name = line[..open].strip_suffix(b" ")?.trim_ascii_end();
    let value = str::from_utf8(line[open + 1..].strip_suffix(b")")?).ok()?;
    (!name.contains(&b' ') && value.parse::<f64>().is_ok()).then_some(Line::Counter { name, value })
}

fn parse_dispatch(text: &[u8]) -> Result<DispatchLine<'_>, ParseError> {
    let no_name = || ParseError("a whole kernel-name(\"...\")");
    // AMD's library leaves quotes in a name as they are, so the name ends at the last one.
    let open = memchr::memchr(b'"', text).ok_or_else(no_name)?;
    let close = memchr::memrchr(b'"', text).filter(|&close| close > open).ok_or_else(no_name)?;
    let head = str::from_utf8(&text[..open]).map_err(|_| no_name())?;
    let head = (head.strip_suffix(", kernel-name(").or(head.strip_suffix(", kernel_name(")))
        .ok_or_else(no_name)?;
    let tail = text[close + 1..].strip_prefix(b")").ok_or_else(no_name)?;

    let mut fields = head.split(", ");
    let index = fields.next().and_then(|index| index.strip_suffix(']')?.parse().ok());
    let properties = fields.map(|field| {
        let (key, value) = field.strip_suffix(')')?.split_once('(')?;
        let is_word =
            |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_');
        (is_word(key) && is_word(value)).then_some((key, value))
    });
    Ok(DispatchLine {
        index: DispatchIndex(index.ok_or(ParseError("a number in dispatch[...]"))?),
        properties: properties.collect::<Option<_>>().ok_or(ParseError("fields as key(value)"))?,
        name: escape::restore(&text[open + 1..close]),
        times: match tail {
            [] => None,
            _ => Some(parse_times(tail).ok_or(ParseError("four numbers in time(...)"))?),
        },
    })
}

fn parse_times(text: &[u8]) -> Option<Times> {
    let list = str::from_utf8(text.strip_prefix(b", time(")?.strip_suffix(b")")?).ok()?;
    let mut numbers = list.split(',');
    let mut next = || numbers.next()?.parse().ok();
    let times = Times { dispatch: next()?, begin: next()?, end: next()?, complete: next()? };
    numbers.next().is_none().then_some(times)
}
