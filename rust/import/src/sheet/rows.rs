//! Splits a text into rows, each with the line on which it begins.

use std::io::{self, BufRead, BufReader, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::trimmed;
use crate::file::{MAX_RECORD_BYTES, Reader};

/// A row ends here at the latest, since the CSV reader would hold any length in memory. This is
/// well past the limit, so the row is then reported as damaged.
const MAX_ROW_BYTES: usize = 2 * MAX_RECORD_BYTES;
const BUFFER_BYTES: usize = 128 << 10;
/// A batch is full once its rows took this many bytes.
const BATCH_BYTES: usize = 256 << 10;

pub fn reader<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text)
}

/// The line feeds inside a row's fields.
pub fn inner_lines(row: &ByteRecord) -> u64 {
    memchr::memchr_iter(b'\n', row.as_slice().trim_ascii_end()).count() as u64
}

/// Yields a line at a time, so that the line on which a row ends is known. The CSV reader's
/// own position is off after blank lines and CRLF.
struct ByLine<'a> {
    text: BufReader<Reader<'a>>,
    line: u64,
    is_at_start: bool,
    /// After this many more bytes, the text seems to end.
    room: usize,
}

impl Read for ByLine<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let ahead = self.text.fill_buf()?;
        let ahead = &ahead[..ahead.len().min(out.len()).min(self.room)];
        let length = memchr::memchr(b'\n', ahead).map_or(ahead.len(), |end| end + 1);
        out[..length].copy_from_slice(&ahead[..length]);
        if let Some(&last) = out[..length].last() {
            self.line += u64::from(self.is_at_start);
            self.is_at_start = last == b'\n';
        }
        self.room -= length;
        self.text.consume(length);
        Ok(length)
    }
}

/// Some rows with their lines. The records after them are kept only for their memory.
#[derive(Default)]
pub struct Batch {
    rows: Vec<(ByteRecord, u64)>,
    length: usize,
}

impl Batch {
    pub fn iter(&self) -> impl Iterator<Item = &(ByteRecord, u64)> {
        self.rows[..self.length].iter()
    }
}

pub struct Rows<'a> {
    /// `None` after the end.
    reader: Option<csv::Reader<ByLine<'a>>>,
    separator: u8,
    /// The line and the cause, if the text ended in an error.
    pub failure: Option<(u64, csv::Error)>,
}

impl<'a> Rows<'a> {
    pub fn new(text: Reader<'a>, separator: u8) -> Self {
        let text = BufReader::with_capacity(BUFFER_BYTES, text);
        let lines = ByLine { text, line: 0, is_at_start: true, room: 0 };
        Self { reader: Some(reader(lines, separator)), separator, failure: None }
    }

    /// Replaces the batch with the next rows that are not blank. Returns `false` after the end.
    pub fn fill(&mut self, batch: &mut Batch) -> bool {
        let Some(mut rows) = self.reader.take() else { return false };
        // A record keeps the memory of its longest row, which would add up over a batch.
        if batch.iter().any(|(row, _)| row.as_slice().len() + row.len() > BATCH_BYTES) {
            batch.rows.clear();
        }
        let mut bytes = 0;
        batch.length = 0;
        while bytes < BATCH_BYTES {
            batch.rows.resize_with(batch.rows.len().max(batch.length + 1), Default::default);
            let (row, line) = &mut batch.rows[batch.length];
            rows.get_mut().room = MAX_ROW_BYTES;
            let first = rows.get_ref().line + 1;
            let outcome = rows.read_byte_record(row);
            let ByLine { line: last, room, .. } = *rows.get_ref();
            match outcome {
                Ok(false) if room > 0 => return true,
                Ok(_) if row.iter().all(|field| trimmed(field).is_empty()) => {}
                Ok(_) => {
                    *line =
                        if last == first { first } else { last.saturating_sub(inner_lines(row)) };
                    batch.length += 1;
                }
                Err(cause) => {
                    self.failure = Some((first, cause));
                    return true;
                }
            }
            bytes += MAX_ROW_BYTES - room + 1;
            if room == 0 {
                let mut lines = rows.into_inner();
                if !std::mem::replace(&mut lines.is_at_start, true)
                    && let Err(cause) = lines.text.skip_until(b'\n')
                {
                    self.failure = Some((last, cause.into()));
                    return true;
                }
                rows = reader(lines, self.separator);
            }
        }
        self.reader = Some(rows);
        true
    }
}
