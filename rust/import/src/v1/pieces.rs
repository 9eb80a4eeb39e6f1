//! Cuts files into pieces of whole records, parses those in parallel, and numbers their lines.

use std::fmt::Display;
use std::io::Read;

use rocprof_model::Builder;
use rocprof_parallel::Progress;
use rocprof_records::cursor::Cursor;
use rocprof_text::from_bytes;

use super::files::RawFile;
use crate::Error;
use crate::file::{MAX_RECORD_BYTES, Reader, gzip_damage, open_text};
use crate::warnings::{FileWarnings, MAX_WARNINGS};

/// Small enough to stay in a core's cache between reading and parsing.
const PIECE_BYTES: usize = 512 << 10;
const EXCERPT_BYTES: usize = 60;

/// One kind of file.
pub trait Parser: Sync {
    /// What a piece holds. Its names and lines are numbered within the piece.
    type Parsed;

    /// Whether a record begins with this line.
    fn starts_record(_line: &[u8]) -> bool {
        true
    }

    fn parse(&self, file: &RawFile, lines: &mut Lines) -> Self::Parsed;
}

/// The lines of a piece, and what is wrong with them.
pub struct Lines<'a> {
    rest: &'a [u8],
    /// The number of the latest line in its piece, from 1.
    pub number: u32,
    /// Whether the latest line had no line feed, and so may have been cut.
    pub is_unterminated: bool,
    problems: Vec<(u32, String)>,
    unlisted: usize,
}

impl<'a> Lines<'a> {
    /// The next line, without its line ending.
    #[inline]
    pub fn next_line(&mut self) -> Option<&'a [u8]> {
        let line;
        (line, self.rest) = match memchr::memchr(b'\n', self.rest) {
            Some(end) => (&self.rest[..end], &self.rest[end + 1..]),
            None if self.rest.is_empty() => return None,
            None => {
                self.is_unterminated = true;
                (self.rest, &[][..])
            }
        };
        self.number += 1;
        Some(line.strip_suffix(b"\r").unwrap_or(line))
    }

    /// Moves past the next line if `read` accepts it. `read` must take the line feed too.
    #[inline(always)]
    pub fn next_if<T>(&mut self, read: impl FnOnce(&mut Cursor<'a>) -> Option<T>) -> Option<T> {
        let mut text = Cursor::new(self.rest);
        let found = read(&mut text)?;
        (self.rest, self.number) = (text.rest(), self.number + 1);
        Some(found)
    }

    /// The next line that is not blank, without the white space around it.
    #[inline]
    pub fn next_trimmed(&mut self) -> Option<&'a [u8]> {
        std::iter::from_fn(|| self.next_line()).map(trim).find(|line| !line.is_empty())
    }

    /// How many bytes are still to come.
    pub fn unread_bytes(&self) -> usize {
        self.rest.len()
    }

    /// The lines that are still to come.
    pub fn ahead(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.rest.split(|&byte| byte == b'\n')
    }

    #[cold]
    pub fn warn_at(&mut self, number: u32, problem: impl Display) {
        if self.problems.len() < MAX_WARNINGS {
            self.problems.push((number, problem.to_string()));
        } else {
            self.unlisted += 1;
        }
    }

    /// Reports the latest line as left out.
    #[cold]
    pub fn skip(&mut self, line: &[u8], cause: impl Display) {
        let state = if self.is_unterminated { "cut" } else { "damaged" };
        let more = if line.len() > EXCERPT_BYTES { "..." } else { "" };
        let excerpt = from_bytes(&line[..line.len().min(EXCERPT_BYTES)]);
        self.warn_at(self.number, format_args!("skipped a {state} line: {cause}: {excerpt}{more}"));
    }

    /// Reports the latest record if it ends before it begins.
    #[inline]
    pub fn check_times(&mut self, name: &[u8], begin: u64, end: u64) {
        if end < begin {
            let problem = format_args!(
                "{} has bad timestamps: it ends at {end}, before it begins at {begin}; \
                 it is left out of statistics and timelines",
                from_bytes(name)
            );
            self.warn_at(self.number, problem);
        }
    }
}

/// Also removes a byte order mark, which is left inside when saved files are concatenated.
#[inline]
pub fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// A line of a file.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a RawFile,
    pub line: u64,
}

impl Display for Place<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.file.path.display(), self.line)
    }
}

impl Place<'_> {
    pub fn plus(self, lines: u32) -> Self {
        Self { line: self.line + u64::from(lines), ..self }
    }
}

struct Splitter<'a, 'f> {
    files: std::slice::Iter<'a, &'f RawFile>,
    open: Option<(&'f RawFile, Reader<'static>)>,
    /// The beginning of the next piece.
    carried: Vec<u8>,
}

/// A buffer that stays initialised, and how much of it is a piece.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    length: usize,
}

/// What comes after a piece.
enum Next {
    Piece,
    EndOfFile,
    /// Damage to a gzipped file, beyond which nothing can be read.
    Damage(String),
}

impl<'f> Splitter<'_, 'f> {
    /// Fills `buffer` with the next piece. Returns its file, and what comes after it there.
    fn next<P: Parser>(
        &mut self,
        buffer: &mut Buffer,
    ) -> Result<Option<(&'f RawFile, Next)>, Error> {
        let (file, mut reader) = match self.open.take() {
            Some(open) => open,
            None => match self.files.next() {
                Some(&file) => (file, open_text(&file.path).map_err(Error::reading(&file.path))?),
                None => return Ok(None),
            },
        };
        let Buffer { bytes, length } = buffer;
        *length = self.carried.len();
        let mut wanted = *length + PIECE_BYTES;
        bytes.resize(bytes.len().max(wanted), 0);
        bytes[..*length].copy_from_slice(&self.carried);
        self.carried.clear();
        let cut = loop {
            match reader.read(&mut bytes[*length..wanted]) {
                Ok(0) => return Ok(Some((file, Next::EndOfFile))),
                Ok(count) => *length += count,
                Err(error) => {
                    let damage =
                        gzip_damage(&error).ok_or(Error::Read(file.path.clone(), error))?;
                    return Ok(Some((file, Next::Damage(damage))));
                }
            }
            if *length < wanted {
                continue;
            }
            let mut starts = memchr::memrchr_iter(b'\n', &bytes[..wanted]).map(|at| at + 1);
            let last_line = starts.clone().next();
            match starts.find(|&start| P::starts_record(&bytes[start..wanted])) {
                Some(start) => break start,
                None if wanted >= MAX_RECORD_BYTES => break last_line.unwrap_or(wanted),
                None => wanted *= 2,
            }
            bytes.resize(bytes.len().max(wanted), 0);
        };
        self.carried.extend_from_slice(&bytes[cut..*length]);
        *length = cut;
        self.open = Some((file, reader));
        Ok(Some((file, Next::Piece)))
    }
}

/// Parses the files, and passes each piece to `merge` in order, with the line before its first.
pub fn parse_files<'f, P: Parser>(
    parser: &P,
    files: &[&'f RawFile],
    run: &mut Builder,
    progress: &dyn Progress,
    mut merge: impl FnMut(&mut Builder, P::Parsed, Place<'f>, &mut FileWarnings) -> Result<(), Error>
    + Send,
) -> Result<(), Error> {
    let mut splitter = Splitter { files: files.iter(), open: None, carried: Vec::new() };
    let (mut line, mut warnings) = (0, FileWarnings::default());
    rocprof_parallel::in_order(
        |buffer: &mut Buffer| splitter.next::<P>(buffer),
        |buffer, (file, next)| {
            let rest = &buffer.bytes[..buffer.length];
            let mut lines =
                Lines { rest, number: 0, is_unterminated: false, problems: vec![], unlisted: 0 };
            let parsed = parser.parse(file, &mut lines);
            let whole_lines = lines.number - u32::from(lines.is_unterminated);
            (file, next, parsed, whole_lines, lines.problems, lines.unlisted)
        },
        |buffer, (file, next, parsed, whole_lines, problems, unlisted)| {
            let place = Place { file, line };
            problems.iter().for_each(|(at, problem)| warnings.add(place.plus(*at), problem));
            warnings.unlisted += unlisted;
            merge(run, parsed, place, &mut warnings)?;
            Error::check_size(run, &file.path)?;
            line += u64::from(whole_lines);
            if !matches!(next, Next::Piece) {
                line = 0;
                std::mem::take(&mut warnings).finish(&file.path, run);
            }
            if let Next::Damage(damage) = next {
                let place = place.plus(whole_lines + 1);
                run.warnings.push(format!("{place}: {damage}; only what comes before is read"));
            }
            progress.advance(buffer.length as u64);
            Ok(())
        },
    )
}
