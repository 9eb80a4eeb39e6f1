//! The rows of a CSV that has one for each dispatch.

use rocprof_model::{Builder, Cell, RowBatch, Timing};
use rocprof_records::results::Times;

use super::header::{Header, Meaning};
use crate::sheet::notes::Notes;
use crate::sheet::numbers::Whole::{self, Exact, Rounded};
use crate::sheet::{Fault, Sheet, is_missing};
use crate::v1::cells;
use crate::v1::dispatches::{Properties, Row, add_batch};
use crate::v1::files::RawFile;

/// A batch is added to the run once its cells or its rows reach these sizes.
const BATCH_BYTES: u32 = 1 << 20;
const BATCH_ROWS: usize = 1 << 13;
/// Spreadsheets keep 15 digits, and timestamps have up to 19.
const MAX_ROUNDING_NS: u64 = 20_000;

/// Adds the rows under one header to a run.
pub struct Dispatches {
    /// For each of the header's columns, the run's number once it has had a value.
    columns: Vec<Option<u32>>,
    batch: RowBatch,
    rows: Vec<Row>,
    /// Where the next dispatch goes if its times are lost, which keeps the calls in order.
    now: u64,
    count: u64,
    may_be_rounded: bool,
    has_mean_times: bool,
}

/// A time in nanoseconds. rocprofiler-compute gives the mean of its passes', with a fraction.
fn time(field: &[u8], sheet: &Sheet, notes: Option<&mut Notes>) -> Result<Option<Whole>, Fault> {
    sheet.whole(field).or_else(|fault| {
        let plain = sheet.plain(field, false)?.filter(|plain| !plain.contains(['e', 'E']));
        let time = plain.and_then(|plain| plain.split_once('.')?.0.parse().ok()).ok_or(fault)?;
        if let Some(notes) = notes {
            let note = "times with a fraction are means over several passes; name the workload's \
                        folder to get those of one pass";
            notes.once(note.into());
        }
        Ok(Some(Exact(time)))
    })
}

impl Dispatches {
    pub fn new(header: &Header) -> Self {
        let columns = vec![None; header.columns.len()];
        let Header { may_be_rounded, has_mean_times, .. } = *header;
        let (batch, rows) = Default::default();
        Self { columns, batch, rows, now: 1, count: 0, may_be_rounded, has_mean_times }
    }

    pub fn add<'r>(
        &mut self,
        name: &str,
        fields: impl Iterator<Item = (&'r Meaning, &'r [u8])>,
        (sheet, file): (&Sheet, &RawFile),
        run: &mut Builder,
        notes: &mut Notes,
    ) -> Result<(), Fault> {
        let offset = self.batch.offset();
        let (mut index, mut times, mut counter_count) = (None, [None; 5], 0_u16);
        let mut properties = Properties::default();
        let mut read = |(at, (meaning, field)): (usize, (&Meaning, &[u8]))| {
            let plain;
            let (column, cell) = match meaning {
                Meaning::Index => return sheet.whole(field).map(|value| index = value),
                &Meaning::Time(at) => {
                    let notes = (!self.has_mean_times).then_some(&mut *notes);
                    return time(field, sheet, notes).map(|value| times[at] = value);
                }
                _ if is_missing(field) => return Ok(()),
                &Meaning::Property(key @ ("sig" | "obj")) => (key, cells::parse(field)),
                &Meaning::Property(key) => {
                    let value = sheet.whole(field)?.map_or(0, Whole::value);
                    if let Some(place) = Properties::place_of(key.as_bytes()) {
                        properties.0[place] = value;
                    }
                    (key, Cell::Integer(value))
                }
                Meaning::Counter(key) => {
                    let cell = match cells::parse(field) {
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
                            cells::parse(plain.as_bytes())
                        }
                        number => number,
                    };
                    counter_count = counter_count.saturating_add(1);
                    (key.as_str(), cell)
                }
                _ => return Ok(()),
            };
            let is_property = matches!(meaning, Meaning::Property(_));
            self.columns[at].get_or_insert_with(|| run.counters.column(column, is_property));
            self.batch.push(at, cell);
            Ok(())
        };
        let outcome = fields.enumerate().try_for_each(&mut read);
        let (times, timing) = outcome
            .and_then(|()| self.times(times, notes))
            .inspect_err(|_| self.batch.truncate(offset))?;
        self.batch.end_row();
        let (name, index) = (run.name(name), index.map_or(self.count, Whole::value));
        self.rows.push(Row { name, times, timing, offset, index, counter_count, properties });
        self.count += 1;
        if self.batch.offset() >= BATCH_BYTES || self.rows.len() >= BATCH_ROWS {
            self.flush(file, run);
        }
        Ok(())
    }

    /// A row's times, and whether they say when it ran as well as for how long.
    fn times(
        &mut self,
        [dispatch, begin, end, complete, duration]: [Option<Whole>; 5],
        notes: &mut Notes,
    ) -> Result<(Option<Times>, Timing), Fault> {
        let known = |time| if let Some(Exact(time)) = time { time } else { 0 };
        match (begin, end, duration.map(Whole::value)) {
            (Some(Exact(begin)), Some(Exact(mut end)), duration) => {
                let stated = duration.map_or(end, |duration| begin.saturating_add(duration));
                let is_rounded =
                    [begin, end].iter().all(|time| time % 10 == 0 && *time >= 10_u64.pow(15));
                if is_rounded && stated.abs_diff(end) <= MAX_ROUNDING_NS {
                    end = stated;
                } else if stated != end {
                    notes.once("DurationNs is not EndNs less BeginNs, and is ignored".into());
                }
                if end < begin {
                    let note = "a dispatch that ends before it begins is left out of statistics and \
                                timelines";
                    notes.once(note.into());
                }
                let (dispatch, complete) = (known(dispatch), known(complete));
                Ok((Some(Times { dispatch, begin, end, complete }), Timing::Consistent))
            }
            (.., Some(duration)) => {
                notes.once(
                    "BeginNs and EndNs are missing or rounded, as spreadsheets save them; \
                     DurationNs is used, and there is no timeline and no GPU use"
                        .into(),
                );
                let begin = self.now;
                self.now = begin.saturating_add(duration);
                Ok((
                    Some(Times { dispatch: 0, begin, end: self.now, complete: 0 }),
                    Timing::DurationOnly,
                ))
            }
            (Some(Rounded(_)), ..) | (_, Some(Rounded(_)), _) if self.may_be_rounded => {
                notes.once(
                    "the timestamps were rounded, as spreadsheets save long numbers, so only the \
                     counters are read"
                        .into(),
                );
                Ok((None, Timing::Untimed))
            }
            (Some(Rounded(_)), ..) | (_, Some(Rounded(_)), _) => Err(Fault::Fatal(
                "BeginNs and EndNs were rounded, as spreadsheets save long numbers, and there is \
                 no DurationNs; use the file that rocprof wrote"
                    .into(),
            )),
            (None, None, None) => Ok((None, Timing::Untimed)),
            _ => Err(Fault::Damaged("expected both BeginNs and EndNs".into())),
        }
    }

    /// Adds the rows so far to the run.
    pub fn flush(&mut self, file: &RawFile, run: &mut Builder) {
        let columns: Vec<_> = self.columns.iter().map(|column| column.unwrap_or(0)).collect();
        add_batch(run, file, (&self.batch, &columns), self.rows.drain(..));
        self.batch.truncate(0);
    }

    /// The run's number for each column that has had a value.
    pub fn columns(&self) -> impl Iterator<Item = u32> {
        self.columns.iter().flatten().copied()
    }
}
