//! Reads roctracer's lines, which must have no white space around them.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{AsyncCopy, Call, Marker, MarkerKind, Operation, Text};
use crate::cursor::Cursor;
use crate::results::ParseError;

const KERNEL_KEY: &[u8] = b") kernel=";
static KERNEL: LazyLock<Finder> = LazyLock::new(|| Finder::new(KERNEL_KEY));

/// Takes `A:B `.
fn pair<A: TryFrom<u64>, B: TryFrom<u64>>(text: &mut Cursor) -> Option<(A, B)> {
    Some((text.number_before(b":")?, text.number_before(b" ")?))
}

fn span(text: &mut Cursor) -> Result<(u64, u64), ParseError> {
    pair(text).ok_or(ParseError("BEGIN:END"))
}

/// Splits the number that ends `text` from what precedes `separator`.
fn last_number<'a, T: TryFrom<u64>>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], T)> {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let (before, number) = text.split_at(text.len() - digits);
    Some((before.strip_suffix(separator)?, Cursor::new(number).number()?))
}

const TWO_RECORDS: ParseError = ParseError("a line feed before the next record");

/// Whether `:END A:B ` is in `text`, as it is when a file was joined to the end of a cut line.
fn holds_record(text: &[u8]) -> bool {
    memchr::memchr_iter(b':', text).any(|at| {
        let mut rest = Cursor::new(&text[at + 1..]);
        text.get(at + 1).is_some_and(u8::is_ascii_digit)
            && rest.number_before::<u64>(b" ").and_then(|_| pair::<u64, u64>(&mut rest)).is_some()
    })
}

/// Reads a line of `hip_api_trace.txt` or `hsa_api_trace.txt`.
pub fn parse_call(line: &[u8]) -> Result<Call<'_>, ParseError> {
    let mut text = Cursor::new(line);
    let (begin, end) = span(&mut text)?;
    let (pid, tid) = pair(&mut text).ok_or(ParseError("PID:TID"))?;
    let function = text.word();
    let (rest, correlation) = match last_number(text.rest(), b" :") {
        Some((rest, correlation)) => (rest, Some(correlation)),
        None => (text.rest(), None),
    };
    let (arguments, kernel) = match KERNEL.find(rest) {
        Some(at) => (&rest[..=at], Some(&rest[at + KERNEL_KEY.len()..])),
        None => (rest, None),
    };
    let is_closed = memchr::memrchr(b')', arguments)
        .is_some_and(|close| matches!(arguments[close + 1..], [] | [b' ', b'=', b' ', _, ..]));
    if function.is_empty() || !arguments.starts_with(b"(") || !is_closed {
        return Err(ParseError("a whole function(arguments)"));
    }
    if holds_record(rest) {
        return Err(TWO_RECORDS);
    }
    Ok(Call { begin, end, pid, tid, function, arguments, kernel, correlation })
}

/// Reads a line of `hcc_ops_trace.txt`.
pub fn parse_operation(line: &[u8]) -> Result<Operation<'_>, ParseError> {
    let mut text = Cursor::new(line);
    let (begin, end) = span(&mut text)?;
    let (device, queue) = pair(&mut text).ok_or(ParseError("DEVICE:QUEUE"))?;
    let no_ids = || ParseError("NAME:CORRELATION:PID");
    let (rest, pid) = last_number(text.rest(), b":").ok_or_else(no_ids)?;
    let (name, correlation) = last_number(rest, b":").ok_or_else(no_ids)?;
    if holds_record(name) {
        return Err(TWO_RECORDS);
    }
    Ok(Operation { begin, end, device, queue, name, correlation, pid })
}

/// Reads a line of `async_copy_trace.txt`.
pub fn parse_async_copy(line: &[u8]) -> Result<AsyncCopy, ParseError> {
    let mut text = Cursor::new(line);
    let (begin, end) = span(&mut text)?;
    let mut ids = || Some((text.skip(b"async-copy:")?.number_before(b":")?, text.number()?));
    match ids() {
        Some((correlation, pid)) if text.rest().is_empty() => {
            Ok(AsyncCopy { begin, end, correlation, pid })
        }
        _ => Err(ParseError("async-copy:CORRELATION:PID")),
    }
}

/// A marker whose message is all that follows the opening quote.
fn open_marker(record: &[u8]) -> Option<(Marker<'_>, &[u8])> {
    let mut text = Cursor::new(record);
    let time = text.number_before(b" ")?;
    let (pid, tid) = pair(&mut text)?;
    let kind = MarkerKind::from_number(text.number_before(b":")?)?;
    let id = text.number_before(b":\"")?;
    Some((Marker { time, pid, tid, kind, id, message: text.rest().into() }, text.rest()))
}

/// Whether a roctx record begins here. AMD's plugin lets a message run over several lines.
pub fn starts_marker(text: &[u8]) -> bool {
    open_marker(text).is_some()
}

/// Reads a record of `roctx_trace.txt`, which is one line unless its message has line breaks.
pub fn parse_marker(record: &[u8]) -> Result<Marker<'_>, ParseError> {
    let (marker, rest) =
        open_marker(record).ok_or(ParseError("TIME PID:TID OPERATION:ID:\"MESSAGE\""))?;
    let message = rest.strip_suffix(b"\"").ok_or(ParseError("a quote to end the message"))?;
    let starts_at = |space: usize| starts_marker(&rest[space.saturating_sub(1)..]);
    if message.contains(&b'"') && memchr::memchr_iter(b' ', message).any(starts_at) {
        return Err(TWO_RECORDS);
    }
    Ok(Marker { message: Text::Message.restore(message), ..marker })
}
