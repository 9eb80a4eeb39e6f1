//! Reads the lines of `results.txt`, in any of its layouts.

use std::borrow::Cow;

use memchr::memmem;

use super::{DispatchIndex, Times};
use crate::cursor::Cursor;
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
pub struct ParseError(pub(crate) &'static str);

/// Reads one line, with or without its line ending.
pub fn parse_line(line: &[u8]) -> Result<Line<'_>, ParseError> {
    let line = line.trim_ascii();
    if line.starts_with(b"dispatch[") {
        return parse_dispatch(line).map(Line::Dispatch);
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

fn parse_dispatch(line: &[u8]) -> Result<DispatchLine<'_>, ParseError> {
    let DispatchParts { index, properties, escaped_name, times } = split_dispatch(line)?;
    let word = |text| str::from_utf8(text).map_err(|_| NO_FIELD);
    let properties = properties.map(|property| {
        let (key, value) = property?;
        Ok((word(key)?, word(value)?))
    });
    let properties = properties.collect::<Result<_, _>>()?;
    Ok(DispatchLine { index, properties, name: escape::restore(escaped_name), times })
}

const NO_FIELD: ParseError = ParseError("fields as key(value)");

/// A dispatch line whose fields are not yet read, for readers that must not allocate.
#[derive(Debug)]
pub struct DispatchParts<'a> {
    /// The dispatch's place in its process.
    pub index: DispatchIndex,
    /// The `key(value)` fields before the name.
    pub properties: Properties<'a>,
    /// The kernel's name as it was written.
    pub escaped_name: &'a [u8],
    /// The times, if they were recorded.
    pub times: Option<Times>,
}

/// The keys and values of a dispatch line, in order. Both are ASCII words.
#[derive(Debug)]
pub struct Properties<'a>(Cursor<'a>);

impl<'a> Properties<'a> {
    /// The next value if its key is `key` and it is a decimal number without leading zeros.
    #[inline(always)]
    pub fn next_number_if(&mut self, key: &[u8]) -> Option<u64> {
        let mut ahead = self.0;
        let value = ahead.skip(b", ")?.skip(key)?.skip(b"(")?;
        if matches!(value.rest(), [b'0', b'0'..=b'9', ..]) {
            return None;
        }
        let number = value.number_before(b")")?;
        self.0 = ahead;
        Some(number)
    }

    /// The next value if its key is `key`, which is quicker to confirm than to read.
    #[inline]
    pub fn next_if(&mut self, key: &[u8]) -> Option<&'a [u8]> {
        let mut ahead = self.0;
        let value = ahead.skip(b", ")?.skip(key)?.skip(b"(")?.word();
        ahead.skip(b")")?;
        self.0 = ahead;
        Some(value)
    }
}

impl<'a> Iterator for Properties<'a> {
    type Item = Result<(&'a [u8], &'a [u8]), ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.0.rest().is_empty() {
            return None;
        }
        let mut ahead = self.0;
        let key = ahead.skip(b", ").map(Cursor::word);
        let property = key.and_then(|key| Some((key, self.next_if(key)?)));
        if property.is_none() {
            self.0 = Cursor::new(b"");
        }
        Some(property.ok_or(NO_FIELD))
    }
}

/// Splits a dispatch line that has no white space around it.
pub fn split_dispatch(line: &[u8]) -> Result<DispatchParts<'_>, ParseError> {
    let no_name = || ParseError("a whole kernel-name(\"...\")");
    // AMD's library leaves quotes in a name as they are, so the name ends at the last one.
    let open = memchr::memchr(b'"', line).ok_or_else(no_name)?;
    let close = memchr::memrchr(b'"', line).filter(|&close| close > open).ok_or_else(no_name)?;
    let head = &line[..open];
    let head = (head.strip_suffix(b", kernel-name(").or(head.strip_suffix(b", kernel_name(")))
        .ok_or_else(no_name)?;
    let tail = line[close + 1..].strip_prefix(b")").ok_or_else(no_name)?;

    let mut head = Cursor::new(head);
    let index = head.skip(b"dispatch[").and_then(|head| head.number_before(b"]"));
    Ok(DispatchParts {
        index: DispatchIndex(index.ok_or(ParseError("a number in dispatch[...]"))?),
        properties: Properties(head),
        escaped_name: &line[open + 1..close],
        times: match tail {
            [] => None,
            _ => Some(parse_times(tail).ok_or(ParseError("four numbers in time(...)"))?),
        },
    })
}

fn parse_times(text: &[u8]) -> Option<Times> {
    let mut text = Cursor::new(text);
    let times = Times {
        dispatch: text.skip(b", time(")?.number_before(b",")?,
        begin: text.number_before(b",")?,
        end: text.number_before(b",")?,
        complete: text.number_before(b")")?,
    };
    text.rest().is_empty().then_some(times)
}
