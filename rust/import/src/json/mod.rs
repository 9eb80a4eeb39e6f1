//! Walks through a JSON file of any size, and keeps what came before a cut or damage.
//!
//! Only the few outer objects are walked here. serde parses the values in them, and the elements of
//! the long arrays are parsed on several cores.

mod elements;
pub mod values;

use std::collections::VecDeque;
use std::io::Read;
use std::path::Path;

use rocprof_model::Run;
use rocprof_parallel::Progress;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::Error;
use crate::file::{self, Reader};
use crate::warnings::FileWarnings;
pub use elements::Batch;

/// The file is read in steps that grow from the first size to the second, so that a short array or
/// value costs little.
const MIN_PIECE_BYTES: usize = 4 << 10;
const MAX_PIECE_BYTES: usize = 512 << 10;
/// A value that is no array of objects is held whole.
const MAX_VALUE_BYTES: usize = 256 << 20;

/// Why the walk ends early.
pub enum Stop {
    /// The file ends inside a value.
    Cut,
    Damaged(String),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A place in the file. A trace may be one long line, so messages give the byte too.
#[derive(Clone, Copy, Default)]
struct Position {
    line_feeds: u64,
    bytes: u64,
}

impl Position {
    fn after(self, text: &[u8]) -> Self {
        let line_feeds = self.line_feeds + memchr::memchr_iter(b'\n', text).count() as u64;
        Self { line_feeds, bytes: self.bytes + text.len() as u64 }
    }

    fn plus(self, other: Self) -> Self {
        Self { line_feeds: self.line_feeds + other.line_feeds, bytes: self.bytes + other.bytes }
    }

    fn show(self, path: &Path) -> String {
        format!("{}:{}: at byte {}", path.display(), self.line_feeds + 1, self.bytes)
    }
}

/// The text of a file, in steps.
struct Input<'a> {
    path: &'a Path,
    /// What was read too early, and comes again.
    unread: VecDeque<u8>,
    /// `None` after the end.
    reader: Option<Reader<'a>>,
    gzip_damage: Option<String>,
}

impl Input<'_> {
    /// Appends up to `count` bytes, and returns whether there were any.
    fn read(&mut self, out: &mut Vec<u8>, count: usize) -> Result<bool, Error> {
        if !self.unread.is_empty() {
            let (front, _) = self.unread.as_slices();
            let length = count.min(front.len());
            out.extend_from_slice(&front[..length]);
            self.unread.drain(..length);
            return Ok(true);
        }
        let (Some(reader), before) = (&mut self.reader, out.len()) else { return Ok(false) };
        out.reserve(count);
        if let Err(error) = reader.take(count as u64).read_to_end(out) {
            let damage = file::gzip_damage(&error);
            self.gzip_damage = Some(damage.ok_or_else(|| Error::Read(self.path.into(), error))?);
        }
        if out.len() - before < count || self.gzip_damage.is_some() {
            self.reader = None;
        }
        Ok(out.len() > before)
    }

    /// Makes a text the next to be read.
    fn unread(&mut self, text: &[u8]) {
        self.unread.extend(text);
        self.unread.rotate_right(text.len());
    }
}

pub struct Json<'a> {
    input: Input<'a>,
    /// The text from `start` on has not been walked yet.
    buffer: Vec<u8>,
    start: usize,
    position: Position,
    warnings: FileWarnings,
}

/// The message of a parser's error, without its line and column, which count from the value.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    rocprof_text::truncate(cause, 200).into_owned()
}

impl<'a> Json<'a> {
    pub fn open(path: &'a Path, progress: &'a dyn Progress) -> Result<Self, Error> {
        let reader = Some(file::open_text_with(path, progress).map_err(Error::reading(path))?);
        let (buffer, position, warnings) = Default::default();
        let input = Input { path, unread: VecDeque::new(), reader, gzip_damage: None };
        Ok(Self { input, buffer, start: 0, position, warnings })
    }

    /// Takes the outcome of the whole walk, and reports what was wrong with the file.
    pub fn finish(mut self, outcome: Result<(), Stop>, run: &mut Run) -> Result<(), Error> {
        let end = outcome.and_then(|()| match self.peek() {
            Ok(_) => Err(Stop::Damaged("there is more text after the end of the JSON".into())),
            Err(Stop::Cut) => Ok(()),
            Err(other) => Err(other),
        });
        let problem = match (end, self.input.gzip_damage.take()) {
            (Err(Stop::Failed(error)), _) => return Err(error),
            (Ok(()), None) => None,
            (Ok(()), Some(damage)) => Some(damage),
            (Err(_), Some(cause)) | (Err(Stop::Damaged(cause)), None) => {
                Some(format!("{cause}; only what comes before is read"))
            }
            (Err(Stop::Cut), None) => {
                Some("the file is cut off; only what comes before is read".into())
            }
        };
        self.warnings.finish(self.input.path, run);
        let place = self.position.show(self.input.path);
        run.warnings.extend(problem.map(|problem| format!("{place}: {problem}")));
        Ok(())
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn consume(&mut self, count: usize) {
        self.position = self.position.after(&self.rest()[..count]);
        self.start += count;
    }

    /// At least doubles the text ahead, so that a long value is not parsed too often.
    fn fill(&mut self) -> Result<bool, Error> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let count = self.buffer.len().max(MIN_PIECE_BYTES);
        self.input.read(&mut self.buffer, count)
    }

    /// Moves to the next byte that is no white space, and returns it.
    pub fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            self.consume(self.rest().len() - self.rest().trim_ascii_start().len());
            match self.rest().first().copied() {
                Some(byte) => return Ok(byte),
                None if self.fill()? => {}
                None => return Err(Stop::Cut),
            }
        }
    }

    fn take_if(&mut self, byte: u8) -> Result<bool, Stop> {
        let is_next = self.peek()? == byte;
        self.consume(is_next.into());
        Ok(is_next)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Stop> {
        let missing = || Stop::Damaged(format!("expected `{}`", char::from(byte)));
        self.take_if(byte)?.then_some(()).ok_or_else(missing)
    }

    /// The length of the next value, all of which is then in the buffer.
    fn value_length(&mut self) -> Result<usize, Stop> {
        self.peek()?;
        loop {
            let mut values = serde_json::Deserializer::from_slice(self.rest()).into_iter();
            let (value, length) = (values.next(), values.byte_offset());
            // A number that ends with the buffer may have further digits.
            let is_followed = length < self.rest().len();
            match value {
                Some(Ok(IgnoredAny)) if is_followed => return Ok(length),
                Some(Err(error)) if !error.is_eof() => return Err(Stop::Damaged(cause(&error))),
                _ if self.rest().len() > MAX_VALUE_BYTES => {
                    return Err(Stop::Damaged("a value is longer than 256 MiB".into()));
                }
                _ if self.fill()? => {}
                _ => return Err(Stop::Cut),
            }
        }
    }

    /// Parses the next value. One of another type gives a warning, and the default.
    pub fn value<T: DeserializeOwned + Default>(&mut self) -> Result<T, Stop> {
        let length = self.value_length()?;
        let value = serde_json::from_str(&String::from_utf8_lossy(&self.rest()[..length]));
        let value = value.unwrap_or_else(|error| {
            let place = self.position.show(self.input.path);
            self.warnings.add(place, format_args!("skipped a value: {}", cause(&error)));
            T::default()
        });
        self.consume(length);
        Ok(value)
    }

    /// Passes over the next value.
    pub fn skip(&mut self) -> Result<(), Stop> {
        self.value_length().map(|length| self.consume(length))
    }

    /// Calls `visit` at each item between two brackets. It must move past the item.
    fn items(
        &mut self,
        [open, close]: [u8; 2],
        mut visit: impl FnMut(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.expect(open)?;
        while !self.take_if(close)? {
            visit(self)?;
            if self.peek()? != close {
                self.expect(b',')?;
            }
        }
        Ok(())
    }

    /// Calls `visit` at each element of a short array. It must move past the element.
    pub fn array(&mut self, visit: impl FnMut(&mut Self) -> Result<(), Stop>) -> Result<(), Stop> {
        self.items(*b"[]", visit)
    }

    /// Calls `visit` with each key of an object. It must move past the key's value.
    pub fn object(
        &mut self,
        mut visit: impl FnMut(&mut Self, &str) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.items(*b"{}", |json| {
            if json.peek()? != b'"' {
                return Err(Stop::Damaged("expected a key".into()));
            }
            let key: String = json.value()?;
            json.expect(b':')?;
            visit(json, &key)
        })
    }
}
