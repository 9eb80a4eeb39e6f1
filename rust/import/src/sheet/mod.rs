//! A CSV file as a profiler wrote it or a spreadsheet saved it: its header, rows and numbers.

pub mod notes;
pub mod numbers;
mod rows;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use csv::ByteRecord;
use rocprof_parallel::Progress;
use rocprof_records::cursor::Cursor;
use rocprof_text::csv::unescape_formula;
use rocprof_text::{from_bytes, shorten};

use crate::Error;
use crate::file::{MAX_RECORD_BYTES, gzip_damage, open_text, open_text_with};
use crate::warnings::FileWarnings;
use numbers::{Reading, Whole};
use rows::{Batch, Rows, inner_lines, reader};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header may have a title and notes above it.
const MAX_ROWS_TO_HEADER: usize = 20;

pub struct Sheet<'a> {
    path: &'a Path,
    separator: u8,
    /// The decimal mark of the file's unambiguous numbers, if they all have the same.
    decimal_mark: OnceLock<Option<char>>,
}

/// Why a row cannot be read.
pub enum Fault {
    /// Only this row is lost.
    Damaged(String),
    /// The other rows would be misread too, so reading stops.
    Fatal(String),
}

/// What is wrong with a gzipped file. Any other cause is an error.
fn damage(path: &Path, cause: csv::Error) -> Result<String, Error> {
    let damage =
        if let csv::ErrorKind::Io(cause) = cause.kind() { gzip_damage(cause) } else { None };
    damage.ok_or_else(|| Error::Read(path.into(), cause.into()))
}

/// Spreadsheets pad with no-break spaces too.
#[inline]
pub fn trimmed(field: &[u8]) -> &[u8] {
    match field {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => field,
        _ => str::from_utf8(field).map_or(field, |text| text.trim().as_bytes()),
    }
}

/// rocprof writes `None`. Spreadsheets and pandas write the other words.
pub fn is_missing(field: &[u8]) -> bool {
    ["", "None", "NA", "N/A", "#N/A", "null", "-"]
        .iter()
        .any(|word| field.eq_ignore_ascii_case(word.as_bytes()))
}

/// A heading without its letter case and separators.
pub fn heading_key(heading: &[u8]) -> String {
    let heading = from_bytes(unescape_formula(heading.trim_ascii()));
    let kept = heading.chars().filter(|c| !" \u{a0}\u{feff}_-\"".contains(*c));
    kept.map(|c| c.to_ascii_lowercase()).collect()
}

/// A row's fields as its header has them.
pub struct Fields<'r> {
    row: &'r ByteRecord,
    /// The column of the name, and the number of further fields that are pieces of it.
    name: usize,
    further: usize,
}

impl<'r> Fields<'r> {
    /// `width` is the number of the header's columns.
    #[inline]
    pub fn of(row: &'r ByteRecord, width: usize, name: usize) -> Result<Self, Fault> {
        if row.as_slice().len() > MAX_RECORD_BYTES {
            return Err(Fault::Damaged("it is longer than 16 MiB; is a quote unclosed?".into()));
        }
        let filled = (width..row.len()).rfind(|&at| !trimmed(&row[at]).is_empty());
        let further = filled.map_or(0, |last| last + 1 - width);
        // rocprof once wrote names without quotes, so further fields are pieces of the name, unless
        // that would end it in a number.
        let is_value = |field| is_missing(field) || numbers::read(&from_bytes(field)).is_some();
        if row.len() < width || further > 0 && is_value(trimmed(&row[name + further])) {
            let found = row.len().min(width + further);
            return Err(Fault::Damaged(format!("expected {width} fields, found {found}")));
        }
        Ok(Self { row, name, further })
    }

    #[inline]
    pub fn name(&self) -> Cow<'r, [u8]> {
        let mut name = Cow::from(unescape_formula(&self.row[self.name]));
        for piece in (1..=self.further).map(|at| &self.row[self.name + at]) {
            name.to_mut().extend([b",", piece].concat());
        }
        // After a separator and a space, the reader takes quotes for text.
        if name.starts_with(b" ") {
            name = unquoted(trimmed(&name)).to_vec().into();
        }
        name
    }

    #[inline(always)]
    pub fn get(&self, column: usize) -> &'r [u8] {
        match &self.row[if column > self.name { column + self.further } else { column }] {
            number @ ([b'0'..=b'9'] | [b'0'..=b'9', .., b'0'..=b'9']) => number,
            field => unquoted(trimmed(field)),
        }
    }
}

#[inline]
pub fn unquoted(field: &[u8]) -> &[u8] {
    field.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(field)
}

impl<'a> Sheet<'a> {
    /// Finds the separator: the one with which `header` accepts an early row. `None` if none does.
    pub fn find<T>(
        path: &'a Path,
        header: impl Fn(&ByteRecord) -> Option<T>,
    ) -> Result<Option<(Self, T)>, Error> {
        for separator in SEPARATORS {
            let text = open_text(path).map_err(Error::reading(path))?;
            let rows = reader(text.take(MAX_RECORD_BYTES as u64), separator).into_byte_records();
            for row in rows.take(MAX_ROWS_TO_HEADER) {
                let row = match row {
                    Ok(row) => row,
                    Err(cause) => {
                        damage(path, cause)?;
                        break;
                    }
                };
                if let Some(header) = header(&row) {
                    return Ok(Some((
                        Self { path, separator, decimal_mark: OnceLock::new() },
                        header,
                    )));
                }
            }
        }
        Ok(None)
    }

    /// As [`Self::find`], for a file that is known to have a header.
    pub fn open(path: &'a Path, is_header: impl Fn(&ByteRecord) -> bool) -> Result<Self, Error> {
        let found = Self::find(path, |row| is_header(row).then_some(()))?;
        let changed = || Error::Unusable(path.into(), "it has lost its header meanwhile".into());
        Ok(found.ok_or_else(changed)?.0)
    }

    /// For values that a program wrote into a file that is no CSV.
    pub fn with_decimal_points(path: &'a Path) -> Self {
        Self { path, separator: b',', decimal_mark: Some('.').into() }
    }

    /// Calls `visit` with each row that is not blank, and its line. Returns a warning if a gzipped
    /// file ends early.
    pub fn rows(
        &self,
        progress: &dyn Progress,
        mut visit: impl FnMut(&ByteRecord, u64) -> Result<(), Error> + Send,
    ) -> Result<Option<String>, Error> {
        let text = open_text_with(self.path, progress).map_err(Error::reading(self.path))?;
        let mut rows = Rows::new(text, self.separator);
        // One thread splits rows while another visits the ones before.
        rocprof_parallel::in_order(
            |batch: &mut Batch| Ok(rows.fill(batch).then_some(())),
            |_, ()| (),
            |batch, ()| batch.iter().try_for_each(|(row, line)| visit(row, *line)),
        )?;
        let Some((line, cause)) = rows.failure else { return Ok(None) };
        let (path, damage) = (self.path.display(), damage(self.path, cause)?);
        Ok(Some(format!("{path}:{line}: {damage}; only what comes before is read")))
    }

    /// The first value that `read` gives for a row. Damage ends the search.
    pub fn find_row<T>(&self, read: impl Fn(&ByteRecord) -> Option<T>) -> Option<T> {
        let mut rows = Rows::new(open_text(self.path).ok()?, self.separator);
        let (mut batch, mut found) = (Batch::default(), None);
        while found.is_none() && rows.fill(&mut batch) {
            found = batch.iter().find_map(|(row, _)| read(row));
        }
        found
    }

    /// Reports a row as left out.
    pub fn skip(&self, row: &ByteRecord, line: u64, cause: &str, warnings: &mut FileWarnings) {
        let lines = 1 + inner_lines(row);
        let size = if lines > 1 { format!(" of {lines} lines") } else { String::new() };
        let place = format_args!("{}:{line}", self.path.display());
        warnings.add(place, format_args!("skipped a damaged row{size}: {cause}"));
    }

    fn decimal_mark(&self) -> Option<char> {
        *self.decimal_mark.get_or_init(|| {
            let mut marks = Vec::new();
            let scan = self.rows(&(), |row, _| {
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

    /// Any number, NaN and the infinities included. `None` if it is none.
    pub fn real(&self, field: &[u8]) -> Result<Option<f64>, Fault> {
        // Only three digits after the point can be a group of a spreadsheet's.
        let is_clear = field.len() < 4 || field[field.len() - 4] != b'.';
        let direct = str::from_utf8(field).ok().filter(|_| is_clear).and_then(|it| it.parse().ok());
        match direct {
            Some(value) => Ok(Some(value)),
            None => Ok(self.plain(field, false)?.and_then(|plain| plain.parse().ok())),
        }
    }

    /// `None` if the value is missing.
    #[inline]
    pub fn whole(&self, field: &[u8]) -> Result<Option<Whole>, Fault> {
        let mut digits = Cursor::new(field);
        match digits.number().filter(|_| digits.rest().is_empty()) {
            Some(value) => Ok(Some(Whole::Exact(value))),
            None => self.saved_whole(field),
        }
    }

    #[cold]
    fn saved_whole(&self, field: &[u8]) -> Result<Option<Whole>, Fault> {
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
