//! Reads dispatches and their counters.

use std::collections::BTreeSet;

use memchr::memmem;
use rocprof_model::{Builder, Cell, IndexSet, RowBatch, Timing};
use rocprof_parallel::Progress;
use rocprof_records::escape;
use rocprof_records::results::{Line, ParseError, Times, parse_line, split_dispatch};
use rocprof_text::from_bytes;

use super::cells;
use super::dispatches::{Properties, Row, add_batch};
use super::files::RawFile;
use super::numbering::{PieceNames, adopt_names};
use super::pieces::{Lines, Parser, parse_files, trim};
use crate::Error;
use crate::dispatch_rows::MAX_COLUMNS;

const DISPATCH: &[u8] = b"dispatch[";
/// The length of a record with a short name and no counter.
const SHORT_RECORD_BYTES: usize = 256;

/// Reads the files into `run`, and returns the counters' columns of each folder with dispatches.
pub fn read(
    files: &[&RawFile],
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<Vec<Option<BTreeSet<u32>>>, Error> {
    let mut counters = vec![None; run.sources.len()];
    parse_files(&ResultsParser, files, run, progress, |run, piece, place, _| {
        if piece.rows.is_empty() {
            return Ok(());
        }
        let counters = counters[place.file.folder as usize].get_or_insert_with(BTreeSet::new);
        let mut columns = Vec::new();
        for (name, is_property) in &piece.columns {
            let column = run.counters.column(name, *is_property);
            columns.push(column);
            counters.extend((!is_property).then_some(column));
        }
        if run.counters.columns.len() > MAX_COLUMNS {
            return Err(Error::Limit(place.file.path.clone(), MAX_COLUMNS, "different counters"));
        }
        let name = adopt_names(run, &piece.names);
        let rows = piece.rows.into_iter().map(|row| Row { name: name(row.name), ..row });
        add_batch(run, place.file, (&piece.batch, &columns), rows);
        Ok(())
    })?;
    Ok(counters)
}

struct ResultsParser;

struct Piece {
    rows: Vec<Row>,
    batch: RowBatch,
    names: Vec<String>,
    /// Each column's name, and whether it is a property.
    columns: Vec<(String, bool)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A property, with its index in [`Properties`] if it has one.
    Property(Option<usize>),
    Counter,
}

#[derive(Default)]
struct PieceReader<'a> {
    rows: Vec<Row>,
    batch: RowBatch,
    names: PieceNames<'a>,
    columns: IndexSet<&'a [u8]>,
    /// Each column's name and role. A `Vec` is quicker to index than the set.
    roles: Vec<(&'a [u8], Role)>,
    /// Records repeat their columns, so the one after the latest is tried first.
    expected: usize,
    /// Whether counters belong to the last row.
    is_open: bool,
    /// The first line and the count of the latest counters that belong to no row.
    orphans: Option<(u32, usize)>,
    /// The line of a `NAME (`, which is a cut counter unless a thread trace's sizes follow.
    unclosed: Option<u32>,
}

impl Parser for ResultsParser {
    type Parsed = Piece;

    fn starts_record(line: &[u8]) -> bool {
        trim(&line[..line.len().min(32)]).starts_with(DISPATCH)
    }

    fn parse(&self, file: &RawFile, lines: &mut Lines) -> Piece {
        // Buffers that grow step by step cost copies and page faults.
        let mut reader = PieceReader {
            rows: Vec::with_capacity(lines.unread_bytes() / SHORT_RECORD_BYTES),
            batch: RowBatch::for_text(lines.unread_bytes()),
            ..PieceReader::default()
        };
        while let Some(line) = lines.next_line() {
            reader.any_line(line, file, lines);
            while reader.expected_counter(lines).is_some() {}
        }
        reader.end_record(lines);
        let PieceReader { rows, batch, names, roles, .. } = reader;
        let names = names.0.iter().map(|name| from_bytes(&escape::restore(name)).into_owned());
        let columns =
            roles.iter().map(|&(name, role)| (from_bytes(name).into(), role != Role::Counter));
        Piece { rows, batch, names: names.collect(), columns: columns.collect() }
    }
}

impl<'a> PieceReader<'a> {
    fn column(&mut self, name: &'a [u8], role: Role) -> usize {
        let (column, is_new) = self.columns.insert_full(name);
        if is_new {
            self.roles.push((name, role));
        }
        column
    }

    #[inline(always)]
    fn push_counter(&mut self, column: usize, cell: Cell) {
        self.batch.push(column, cell);
        self.expected = column + 1;
        if let Some(row) = self.rows.last_mut() {
            row.counter_count = row.counter_count.saturating_add(1);
        }
    }

    /// Takes the next line if it is the counter that should come, with an ordinary number.
    #[inline(always)]
    fn expected_counter(&mut self, lines: &mut Lines) -> Option<()> {
        let &(name, Role::Counter) = self.roles.get(self.expected).filter(|_| self.is_open)? else {
            return None;
        };
        let cell = lines.next_if(|text| {
            let cell = cells::take_decimal(text.skip(b"  ")?.skip(name)?.skip(b" (")?)?;
            text.skip(b")\n").map(|_| cell)
        })?;
        self.push_counter(self.expected, cell);
        Some(())
    }

    fn any_line(&mut self, whole: &'a [u8], file: &RawFile, lines: &mut Lines) {
        let line = trim(whole);
        if line.starts_with(DISPATCH) {
            self.end_record(lines);
            if let Err(cause) = self.dispatch(line, file, lines) {
                self.damaged(whole, cause, file, lines);
            }
            return;
        }
        match parse_line(line) {
            Ok(Line::Counter { name, value }) if self.is_open => {
                let column = self.column(name, Role::Counter);
                self.push_counter(column, cells::parse(value.as_bytes()));
            }
            Ok(Line::Counter { .. }) => self.orphans.get_or_insert((lines.number, 0)).1 += 1,
            Ok(Line::Trace) if line.ends_with(b"(") => {
                self.report_unclosed(lines);
                self.unclosed = Some(lines.number);
            }
            Ok(Line::Trace) => self.unclosed = None,
            Ok(Line::Blank | Line::Dispatch(_)) => {}
            Err(cause) => self.damaged(whole, cause, file, lines),
        }
    }

    #[cold]
    fn damaged(
        &mut self,
        whole: &'a [u8],
        cause: impl std::fmt::Display,
        file: &RawFile,
        lines: &mut Lines,
    ) {
        let line = trim(whole);
        lines.skip(line, cause);
        // The counters after a lost dispatch line must not go to the dispatch before it.
        let is_counter = whole.starts_with(b" ") && !line.contains(&b',') && !line.contains(&b'"');
        if !is_counter {
            self.end_record(lines);
        }
        // Joining files puts the next file's first line on the end of a cut one.
        if let Some(start @ 1..) = memmem::rfind(line, DISPATCH) {
            self.end_record(lines);
            let _ = self.dispatch(&line[start..], file, lines);
        }
    }

    fn report_unclosed(&mut self, lines: &mut Lines) {
        if let Some(line) = self.unclosed.take() {
            lines.warn_at(line, "skipped a cut line: expected a value after NAME (");
        }
    }

    fn end_record(&mut self, lines: &mut Lines) {
        if std::mem::take(&mut self.is_open) {
            self.batch.end_row();
        }
        self.report_unclosed(lines);
        if let Some((line, count)) = self.orphans.take() {
            lines.warn_at(
                line,
                format_args!("skipped {count} counters that follow no whole dispatch line"),
            );
        }
    }

    fn dispatch(
        &mut self,
        line: &'a [u8],
        file: &RawFile,
        lines: &mut Lines,
    ) -> Result<(), String> {
        let (offset, known_columns) = (self.batch.offset(), self.roles.len());
        let row = self.parse_row(line, file).inspect_err(|_| {
            self.batch.truncate(offset);
            self.columns.truncate(known_columns);
            self.roles.truncate(known_columns);
        })?;
        let Times { begin, end, .. } = row.times.unwrap_or_default();
        lines.check_times(self.names.0[row.name.0 as usize], begin, end);
        self.rows.push(row);
        self.is_open = true;
        Ok(())
    }

    fn parse_row(&mut self, line: &'a [u8], file: &RawFile) -> Result<Row, String> {
        let explain = |error: ParseError| error.to_string();
        let mut parts = split_dispatch(line).map_err(explain)?;
        let name = parts.escaped_name;
        if memchr::memchr(b'"', name).is_some() && memmem::find(name, b"name(\"").is_some() {
            return Err("expected one kernel-name(\"...\")".into());
        }
        let mut row = Row {
            name: self.names.id(name),
            times: parts.times,
            timing: Timing::Consistent,
            offset: self.batch.offset(),
            index: parts.index.0,
            counter_count: 0,
            properties: Properties([file.pid().into(), 0, 0, 0, 0]),
        };
        self.expected = 0;
        loop {
            let key = self.roles.get(self.expected).map(|&(key, _)| key);
            let (column, cell) = if let Some(number) =
                key.and_then(|key| parts.properties.next_number_if(key))
            {
                (self.expected, Cell::Integer(number))
            } else if let Some(value) = key.and_then(|key| parts.properties.next_if(key)) {
                (self.expected, cells::parse(value))
            } else if let Some((key, value)) =
                parts.properties.next().transpose().map_err(explain)?
            {
                (self.column(key, Role::Property(Properties::place_of(key))), cells::parse(value))
            } else {
                return Ok(row);
            };
            if let (Cell::Integer(number), Role::Property(Some(place))) =
                (cell, self.roles[column].1)
            {
                row.properties.0[place] = number;
            }
            self.batch.push(column, cell);
            self.expected = column + 1;
        }
    }
}
