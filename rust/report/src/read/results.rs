//! Reads dispatches and their counters.

use std::collections::BTreeSet;

use memchr::memmem;
use rocprof_records::escape;
use rocprof_records::results::{Line, ParseError, Times, parse_line, split_dispatch};

use super::pieces::{Lines, Parser, parse_files, trim};
use super::sources::RawFile;
use super::{PieceNames, Processes, adopt_names};
use crate::cells::{Block, Cell, RowPlace};
use crate::model::{Dispatch, Timing};
use crate::names::{IndexSet, Texts, text};
use crate::{Error, Progress, Run};

/// Ten times what Omniperf collects. Every row of the CSV has every column.
pub const MOST_COLUMNS: usize = 16_384;
const DISPATCH: &[u8] = b"dispatch[";

/// Reads the files into `run`, and gives the counters' columns of each folder that has dispatches.
pub fn read(
    files: &[&RawFile],
    run: &mut Run,
    progress: &dyn Progress,
) -> Result<Vec<Option<BTreeSet<u32>>>, Error> {
    let mut counters = vec![None; run.folders.len()];
    parse_files(&ResultsParser, files, run, progress, |run, mut piece, place, _| {
        if piece.rows.is_empty() {
            return Ok(());
        }
        let counters = counters[place.file.folder as usize].get_or_insert_with(BTreeSet::new);
        let table = &mut run.dispatches;
        for (name, &is_property) in piece.columns.iter().zip(&piece.is_property) {
            let column = table.column(name, is_property);
            piece.block.columns.push(column);
            if !is_property {
                counters.insert(column);
            }
        }
        if table.columns.len() > MOST_COLUMNS {
            return Err(Error::Limit(place.file.path.clone(), MOST_COLUMNS, "different counters"));
        }
        let block = table.blocks.len() as u32;
        table.blocks.push(piece.block);
        let (name, mut processes) = (adopt_names(run, &piece.names), Processes::of(place.file));
        for mut row in piece.rows {
            (row.name, row.place.block) = (name(row.name), block);
            row.process = processes.id(run, row.process);
            run.dispatches.rows.push(row);
        }
        Ok(())
    })?;
    Ok(counters)
}

struct ResultsParser;

struct Piece {
    /// Each `process` is still a pid.
    rows: Vec<Dispatch>,
    block: Block,
    names: Texts,
    columns: Texts,
    is_property: Vec<bool>,
}

/// The properties that the model needs apart from the rest.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Pid,
    Tid,
    Gpu,
    Queue,
    Grid,
    OtherProperty,
    Counter,
}

impl Role {
    fn of_property(key: &[u8]) -> Self {
        match key {
            b"pid" => Self::Pid,
            b"tid" => Self::Tid,
            b"gpu-id" => Self::Gpu,
            b"queue-id" => Self::Queue,
            b"grd" => Self::Grid,
            _ => Self::OtherProperty,
        }
    }
}

#[derive(Default)]
struct Builder<'a> {
    rows: Vec<Dispatch>,
    block: Block,
    names: PieceNames<'a>,
    columns: IndexSet<&'a [u8]>,
    /// Each column again, where it is quicker to reach.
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
        let mut builder = Builder::default();
        while let Some(line) = lines.next_line() {
            builder.any_line(line, file, lines);
            while builder.expected_counter(lines).is_some() {}
        }
        builder.end_record(lines);
        let Builder { rows, mut block, names, roles, .. } = builder;
        block.seal();
        Piece {
            rows,
            block,
            names: names.0.iter().map(|name| text(&escape::restore(name)).into_owned()).collect(),
            columns: roles.iter().map(|(name, _)| text(name)).collect(),
            is_property: roles.iter().map(|&(_, role)| role != Role::Counter).collect(),
        }
    }
}

impl<'a> Builder<'a> {
    fn column(&mut self, name: &'a [u8], role: Role) -> usize {
        let (column, is_new) = self.columns.insert_full(name);
        if is_new {
            self.roles.push((name, role));
        }
        column
    }

    #[inline(always)]
    fn push_counter(&mut self, column: usize, cell: Cell) {
        self.block.push(column, cell);
        self.expected = column + 1;
        if let Some(row) = self.rows.last_mut() {
            row.counters = row.counters.saturating_add(1);
        }
    }

    /// Takes the next line if it is the counter that should come, with an ordinary number.
    #[inline(always)]
    fn expected_counter(&mut self, lines: &mut Lines) -> Option<()> {
        let &(name, Role::Counter) = self.roles.get(self.expected).filter(|_| self.is_open)? else {
            return None;
        };
        let cell = lines.next_if(|text| {
            let cell = Cell::take_decimal(text.skip(b"  ")?.skip(name)?.skip(b" (")?)?;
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
                self.push_counter(column, Cell::parse(value.as_bytes()));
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
        // What follows a lost dispatch line is not the counters of the one before it.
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
            self.block.end_row();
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
        let (offset, known_columns) = (self.block.bytes.len(), self.roles.len());
        let row = self.parse_row(line, file).inspect_err(|_| {
            self.block.bytes.truncate(offset);
            self.columns.truncate(known_columns);
            self.roles.truncate(known_columns);
        })?;
        lines.check_times(self.names.0[row.name.0 as usize], row.times.begin, row.times.end);
        self.rows.push(row);
        self.is_open = true;
        Ok(())
    }

    fn parse_row(&mut self, line: &'a [u8], file: &RawFile) -> Result<Dispatch, String> {
        let explain = |error: ParseError| error.to_string();
        let mut parts = split_dispatch(line).map_err(explain)?;
        let name = parts.escaped_name;
        if memchr::memchr(b'"', name).is_some() && memmem::find(name, b"name(\"").is_some() {
            return Err("expected one kernel-name(\"...\")".into());
        }
        let mut row = Dispatch {
            index: parts.index.0,
            times: parts.times.unwrap_or(Times { dispatch: 0, begin: 0, end: 0, complete: 0 }),
            is_timed: parts.times.is_some(),
            is_placed: true,
            timing: Timing::Consistent,
            counters: 0,
            place: RowPlace { block: 0, offset: self.block.bytes.len() as u32 },
            name: self.names.id(name),
            process: file.pid(),
            tid: 0,
            gpu: 0,
            queue: 0,
            grid: 0,
        };
        self.expected = 0;
        loop {
            let key = self.roles.get(self.expected).map(|&(key, _)| key);
            let (column, cell) =
                if let Some(number) = key.and_then(|key| parts.properties.next_number_if(key)) {
                    (self.expected, Cell::Integer(number))
                } else if let Some(value) = key.and_then(|key| parts.properties.next_if(key)) {
                    (self.expected, Cell::parse(value))
                } else if let Some((key, value)) =
                    parts.properties.next().transpose().map_err(explain)?
                {
                    (self.column(key, Role::of_property(key)), Cell::parse(value))
                } else {
                    return Ok(row);
                };
            if let Cell::Integer(number) = cell {
                match self.roles[column].1 {
                    Role::Pid => row.process = number as u32,
                    Role::Tid => row.tid = number as u32,
                    Role::Gpu => row.gpu = number as u32,
                    Role::Queue => row.queue = number as u32,
                    Role::Grid => row.grid = number as u32,
                    Role::OtherProperty | Role::Counter => {}
                }
            }
            self.block.push(column, cell);
            self.expected = column + 1;
        }
    }
}
