//! The rows of a CSV that has one for each dispatch.

use rocprof_records::results::Times;

use super::header::{Header, Meaning};
use super::numbers::Whole::{self, Exact, Rounded};
use super::sheet::{Fault, Sheet, is_missing};
use super::{Notes, RawFile};
use crate::Run;
use crate::cells::{Block, Cell, RowPlace};
use crate::model::{Dispatch, Timing};

/// Keeps a row's offset well within its 32 bits.
const BLOCK_BYTES: usize = 1 << 20;
/// Spreadsheets keep 15 digits, and timestamps have up to 19.
const MOST_ROUNDING_NS: u64 = 20_000;

/// Adds the rows under one header to a run.
pub struct Dispatches {
    /// For each of the header's columns, the run's number once it has had a value.
    columns: Vec<Option<u32>>,
    block: Block,
    /// Where the next dispatch goes if its times are lost, which keeps the calls in order.
    now: u64,
    rows: u64,
}

impl Dispatches {
    pub fn new(header: &Header) -> Self {
        Self { columns: vec![None; header.columns.len()], block: Block::default(), now: 1, rows: 0 }
    }

    pub fn add<'r>(
        &mut self,
        name: &str,
        fields: impl Iterator<Item = (&'r Meaning, &'r [u8])>,
        (sheet, file): (&Sheet, &RawFile),
        run: &mut Run,
        notes: &mut Notes,
    ) -> Result<(), Fault> {
        let offset = self.block.bytes.len();
        let (mut index, mut times, mut counters) = (None, [None; 5], 0_u16);
        let [mut pid, mut tid, mut gpu, mut queue, mut grid] = [0; 5];
        let mut read = |(at, (meaning, field)): (usize, (&Meaning, &[u8]))| {
            let plain;
            let (column, cell) = match meaning {
                Meaning::Index => return sheet.whole(field).map(|value| index = value),
                &Meaning::Time(time) => return sheet.whole(field).map(|value| times[time] = value),
                _ if is_missing(field) => return Ok(()),
                &Meaning::Property(key @ ("sig" | "obj")) => (key, Cell::parse(field)),
                &Meaning::Property(key) => {
                    let value = sheet.whole(field)?.map_or(0, Whole::value);
                    match key {
                        "pid" => pid = value as u32,
                        "tid" => tid = value as u32,
                        "gpu-id" => gpu = value as u32,
                        "queue-id" => queue = value as u32,
                        "grd" => grid = value as u32,
                        _ => {}
                    }
                    (key, Cell::Integer(value))
                }
                Meaning::Counter(key) => {
                    let cell = match Cell::parse(field) {
                        Cell::Text(word) if word.parse().is_ok_and(|n: f64| !n.is_finite()) => {
                            Cell::Text(word)
                        }
                        Cell::Text(_) => {
                            plain = sheet.plain(field, false)?;
                            let Some(plain) = &plain else {
                                notes.once(format!(
                                    "{key} has values that are no numbers, which are left out"
                                ));
                                return Ok(());
                            };
                            Cell::parse(plain.as_bytes())
                        }
                        number => number,
                    };
                    counters = counters.saturating_add(1);
                    (key.as_str(), cell)
                }
                _ => return Ok(()),
            };
            let is_property = matches!(meaning, Meaning::Property(_));
            self.columns[at].get_or_insert_with(|| run.dispatches.column(column, is_property));
            self.block.push(at, cell);
            Ok(())
        };
        let outcome = fields.enumerate().try_for_each(&mut read);
        let (times, is_placed) = outcome
            .and_then(|()| self.times(times, notes))
            .inspect_err(|_| self.block.bytes.truncate(offset))?;
        self.block.end_row();
        let row = Dispatch {
            index: index.map_or(self.rows, Whole::value),
            times: times.unwrap_or(Times { dispatch: 0, begin: 0, end: 0, complete: 0 }),
            is_timed: times.is_some(),
            is_placed,
            timing: if is_placed { Timing::Consistent } else { Timing::DurationOnly },
            counters,
            place: RowPlace { block: run.dispatches.blocks.len() as u32, offset: offset as u32 },
            name: run.names.id(name),
            process: run.process_id(file.process(pid)),
            tid,
            gpu,
            queue,
            grid,
        };
        run.dispatches.rows.push(row);
        self.rows += 1;
        if self.block.bytes.len() >= BLOCK_BYTES {
            self.finish(run);
        }
        Ok(())
    }

    /// A row's times, and whether they say when it ran as well as for how long.
    fn times(
        &mut self,
        [dispatch, begin, end, complete, duration]: [Option<Whole>; 5],
        notes: &mut Notes,
    ) -> Result<(Option<Times>, bool), Fault> {
        let known = |time| if let Some(Exact(time)) = time { time } else { 0 };
        match (begin, end, duration.map(Whole::value)) {
            (Some(Exact(begin)), Some(Exact(mut end)), duration) => {
                let stated = duration.map_or(end, |duration| begin.saturating_add(duration));
                let is_rounded =
                    [begin, end].iter().all(|time| time % 10 == 0 && *time >= 10_u64.pow(15));
                if is_rounded && stated.abs_diff(end) <= MOST_ROUNDING_NS {
                    end = stated;
                } else if stated != end {
                    notes.once("DurationNs is not EndNs less BeginNs, and is ignored".into());
                }
                if end < begin {
                    notes.once("a dispatch that ends before it begins is left out of statistics and timelines".into());
                }
                let (dispatch, complete) = (known(dispatch), known(complete));
                Ok((Some(Times { dispatch, begin, end, complete }), true))
            }
            (.., Some(duration)) => {
                notes.once(
                    "BeginNs and EndNs are missing or rounded, as spreadsheets save them; \
                     DurationNs is used, and there is no timeline and no GPU use"
                        .into(),
                );
                let begin = self.now;
                self.now = begin.saturating_add(duration);
                Ok((Some(Times { dispatch: 0, begin, end: self.now, complete: 0 }), false))
            }
            (Some(Rounded(_)), ..) | (_, Some(Rounded(_)), _) => Err(Fault::Fatal(
                "BeginNs and EndNs were rounded, as spreadsheets save long numbers, and there is \
                 no DurationNs; use the file that rocprof wrote"
                    .into(),
            )),
            (None, None, None) => Ok((None, true)),
            _ => Err(Fault::Damaged("expected both BeginNs and EndNs".into())),
        }
    }

    /// Hands the cells so far to the run.
    pub fn finish(&mut self, run: &mut Run) {
        let mut block = std::mem::take(&mut self.block);
        block.columns = self.columns.iter().map(|column| column.unwrap_or(0)).collect();
        block.seal();
        run.dispatches.blocks.push(block);
    }

    /// The run's number for each column that has had a value.
    pub fn columns(&self) -> impl Iterator<Item = u32> {
        self.columns.iter().flatten().copied()
    }
}
