//! A CSV file as a profiler wrote it or a spreadsheet saved it: its header, rows and numbers.

pub mod notes;
pub mod numbers;

use std::cell::OnceCell;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use csv::{ByteRecord, Reader, ReaderBuilder};
use rocprof_text::{from_bytes, shorten};

use crate::Error;
use crate::file::{MAX_RECORD_BYTES, open_text};
use numbers::{Reading, Whole};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header may have a title and notes above it.
const MAX_ROWS_TO_HEADER: usize = 20;

pub struct Sheet<'a> {
    path: &'a Path,
    separator: u8,
    /// The decimal mark of the file's unambiguous numbers, if they all have the same.
    decimal_mark: OnceCell<Option<char>>,
}

/// Why a row cannot be read.
pub enum Fault {
    /// Only this row is lost.
    Damaged(String),
    /// The other rows would be misread too, so reading stops.
    Fatal(String),
}

fn reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text)
}

/// Yields a line at a time, so that the line on which a row ends is known. The CSV reader's
/// own position is off after blank lines and CRLF.
struct ByLine<R> {
    text: R,
    line: u64,
    is_at_start: bool,
}

impl<R: BufRead> Read for ByLine<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let ahead = self.text.fill_buf()?;
        let length = memchr::memchr(b'\n', ahead).map_or(ahead.len(), |end| end + 1).min(out.len());
        out[..length].copy_from_slice(&ahead[..length]);
        self.line += u64::from(self.is_at_start && length > 0);
        self.is_at_start = out[..length].ends_with(b"\n");
        self.text.consume(length);
        Ok(length)
    }
}

/// Spreadsheets pad with no-break spaces too.
pub fn trimmed(field: &[u8]) -> &[u8] {
    match field {
        [b'!'..=b'~', .., b'!'..=b'~'] => field,
        _ => str::from_utf8(field).map_or(field, |text| text.trim().as_bytes()),
    }
}

/// rocprof writes `None`. Spreadsheets and pandas write the other words.
pub fn is_missing(field: &[u8]) -> bool {
    ["", "None", "NA", "N/A", "#N/A", "null", "-"]
        .iter()
        .any(|word| field.eq_ignore_ascii_case(word.as_bytes()))
}

impl<'a> Sheet<'a> {
    /// Finds the separator: the one with which an early row is a header.
    pub fn open(path: &'a Path, is_header: impl Fn(&ByteRecord) -> bool) -> Result<Self, Error> {
        for separator in SEPARATORS {
            let text = open_text(path).map_err(Error::reading(path))?;
            let rows = reader(text.take(MAX_RECORD_BYTES as u64), separator).into_byte_records();
            for row in rows.take(MAX_ROWS_TO_HEADER) {
                let row = row.map_err(|cause| Error::Read(path.into(), cause.into()))?;
                if is_header(&row) {
                    return Ok(Self { path, separator, decimal_mark: OnceCell::new() });
                }
            }
        }
        Err(Error::NoHeader(path.into()))
    }

    /// Calls `visit` with each row that is not blank, with its line and the bytes read so far.
    pub fn rows(
        &self,
        mut visit: impl FnMut(&ByteRecord, u64, u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let text = open_text(self.path).map_err(Error::reading(self.path))?;
        let mut rows = reader(
            ByLine { text: BufReader::new(text), line: 0, is_at_start: true },
            self.separator,
        );
        let mut row = ByteRecord::new();
        let failed = |cause: csv::Error| Error::Read(self.path.into(), cause.into());
        while rows.read_byte_record(&mut row).map_err(failed)? {
            if row.iter().any(|field| !trimmed(field).is_empty()) {
                let inner = memchr::memchr_iter(b'\n', row.as_slice().trim_ascii_end()).count();
                visit(
                    &row,
                    rows.get_ref().line.saturating_sub(inner as u64),
                    rows.position().byte(),
                )?;
            }
        }
        Ok(())
    }

    fn decimal_mark(&self) -> Option<char> {
        *self.decimal_mark.get_or_init(|| {
            let mut marks = Vec::new();
            let scan = self.rows(|row, _, _| {
                for field in row.iter().filter(|field| memchr::memchr2(b'.', b',', field).is_some())
                {
                    match numbers::read(&from_bytes(trimmed(field))) {
                        Some(Reading::Clear(_, Some(mark))) if !marks.contains(&mark) => {
                            marks.push(mark)
                        }
                        _ => {}
                    }
                }
                Ok(())
            });
            scan.ok().and(marks.pop()).filter(|_| marks.is_empty())
        })
    }

    /// A number's text with a decimal point and no grouping. `None` if it is no number.
    pub fn plain(&self, field: &[u8], is_whole: bool) -> Result<Option<String>, Fault> {
        let field = from_bytes(field);
        let (mark, decimal, whole) = match numbers::read(&field) {
            None => return Ok(None),
            Some(Reading::Clear(plain, _)) => return Ok(Some(plain)),
            Some(Reading::Ambiguous(mark, decimal, whole)) => (mark, decimal, whole),
        };
        match self.decimal_mark() {
            Some(known) => Ok(Some(if known == mark { decimal } else { whole })),
            None if is_whole => Ok(Some(whole)),
            None if (self.separator, mark) == (b',', '.') => Ok(Some(decimal)),
            None => Err(Fault::Fatal(format!(
                "{field} may be {decimal} or {whole}, and no other number shows which; \
                 save the file with commas between columns, decimal points and no digit grouping"
            ))),
        }
    }

    /// `None` if the value is missing.
    pub fn whole(&self, field: &[u8]) -> Result<Option<Whole>, Fault> {
        if let Some(value) = str::from_utf8(field).ok().and_then(|text| text.parse().ok()) {
            return Ok(Some(Whole::Exact(value)));
        }
        if is_missing(field) {
            return Ok(None);
        }
        let whole = self.plain(field, true)?.as_deref().and_then(Whole::of);
        let excerpt = || shorten(&from_bytes(field), 40);
        whole
            .map(Some)
            .ok_or_else(|| Fault::Damaged(format!("expected a whole number: {}", excerpt())))
    }
}
