//! Reads the CSV files of one process, or of several whose databases were converted together.

use std::path::Path;

use csv::ByteRecord;
use foldhash::HashMap;
use rocprof_model::{Api, Gpu, NameId, ProcessId, Span, Specification};
use rocprof_parallel::Progress;
use rocprof_text::from_bytes;

use super::header::{Header, Table};
use super::records::{Common, Dispatch, Domain, Records, Transfer};
use crate::Error;
use crate::dispatch_rows::{Launch, counter_column};
use crate::sheet::notes::Notes;
use crate::sheet::numbers::Whole::{self, Exact, Rounded};
use crate::sheet::{Fault, Fields, Sheet, is_missing};
use crate::warnings::FileWarnings;

/// A kernel begins within this time of some HIP call of its run.
const MAX_GAP_NS: u64 = 1_000_000_000;

/// The times of a file's first row whose times are wanted.
fn find_span(path: &Path, is_wanted: impl Fn(&Span) -> bool) -> Option<Span> {
    let (sheet, header) = Sheet::find(path, Header::of).ok()??;
    sheet.find_row(|record| {
        let fields = Fields::of(record, header.width, header.name).ok()?;
        let row = Row { sheet: &sheet, header: &header, fields };
        row.span(&mut Notes::default()).ok()?.filter(&is_wanted)
    })
}

/// Whether the first dispatch that has counters ran at a time when none of the trace did.
pub fn are_of_two_runs(counters: &Path, kernels: &Path) -> bool {
    find_span(counters, |_| true).is_some_and(|first| {
        find_span(kernels, |span| span.begin <= first.end && first.begin <= span.end).is_none()
    })
}

/// Reads the files, which must be in the order of [`Table`]. `pid` is the one in their names, or 0.
pub fn read(
    files: &[&Path],
    pid: u32,
    records: &mut Records,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let first_process = records.run.processes.len();
    let mut set = Set { pid, ..Set::default() };
    for path in files {
        set.read_file(path, records, progress)?;
        set.check_one_run(path)?;
    }
    let processes = &mut records.run.processes[first_process..];
    processes.iter_mut().for_each(|process| process.gpus = set.gpus.clone());
    Ok(())
}

/// What the files of a set say about each other's rows.
#[derive(Default)]
struct Set {
    pid: u32,
    gpus: Vec<Gpu>,
    /// The files of kernels and copies have no pid. The others say which process has each thread,
    /// and each database that a row was converted from.
    first_process: Option<ProcessId>,
    by_thread: HashMap<u32, ProcessId>,
    by_guid: HashMap<Vec<u8>, ProcessId>,
    latest: Option<((u32, Option<u32>), ProcessId)>,
    /// From the first HIP call to the last, and likewise for the dispatches.
    calls_span: Option<Span>,
    dispatches_span: Option<Span>,
    /// The number of rows so far, which stands for a missing `Dispatch_Id`.
    count: u64,
    /// The text of each name that has been seen. Looking it up is quicker than checking it again.
    names: HashMap<Box<[u8]>, NameId>,
    domains: HashMap<Box<[u8]>, Option<Domain>>,
    columns: HashMap<Box<[u8]>, u32>,
}

/// One row, with what is needed to read its numbers.
struct Row<'a> {
    sheet: &'a Sheet<'a>,
    header: &'a Header,
    fields: Fields<'a>,
}

impl Row<'_> {
    fn text(&self, column: Option<usize>) -> &[u8] {
        column.map_or(&[], |column| self.fields.get(column))
    }

    #[inline]
    fn whole(&self, column: Option<usize>) -> Result<Option<Whole>, Fault> {
        column.map_or(Ok(None), |column| self.sheet.whole(self.fields.get(column)))
    }

    #[inline]
    fn number(&self, column: Option<usize>) -> Result<Option<u64>, Fault> {
        Ok(self.whole(column)?.map(Whole::value))
    }

    fn id(&self, column: Option<usize>) -> Result<Option<u32>, Fault> {
        Ok(self.number(column)?.map(|id| id as u32))
    }

    /// An agent is a number, after `Agent`, `CPU` or `GPU` in later releases.
    fn agent(&self, column: Option<usize>) -> Result<Option<u32>, Fault> {
        let digits = self.text(column).rsplit(|&byte| byte == b' ').next().unwrap_or_default();
        Ok(self.sheet.whole(digits)?.map(|agent| agent.value() as u32))
    }

    fn size(&self, [x, y, z]: [Option<usize>; 3]) -> Result<[Option<u64>; 3], Fault> {
        Ok([self.number(x)?, self.number(y)?, self.number(z)?])
    }

    fn launch(&self) -> Result<Launch, Fault> {
        let [lds, scratch, arch_vgprs, accum_vgprs, sgprs] = self.header.resources;
        Ok(Launch {
            lds_bytes: self.number(lds)?,
            scratch_bytes: self.number(scratch)?,
            arch_vgprs: self.number(arch_vgprs)?,
            accum_vgprs: self.number(accum_vgprs)?,
            sgprs: self.number(sgprs)?,
            ..Launch::sized(self.size(self.header.grid)?, self.size(self.header.workgroup)?)
        })
    }

    /// `None` if counters come without usable times.
    fn span(&self, notes: &mut Notes) -> Result<Option<Span>, Fault> {
        const ROUNDED: &str = "the timestamps were rounded, as spreadsheets save long numbers";
        let has_counters = self.header.table == Table::Counters;
        match [self.whole(self.header.times[0])?, self.whole(self.header.times[1])?] {
            [Some(Exact(begin)), Some(Exact(end))] if begin <= end => Ok(Some(Span { begin, end })),
            [Some(Exact(_)), Some(Exact(_))] if !has_counters => {
                Err(Fault::Damaged("it ends before it begins, as a cut row does".into()))
            }
            [Some(Exact(_)), Some(Exact(_))] => {
                notes.once("a dispatch that ends before it begins is left without times".into());
                Ok(None)
            }
            [Some(Rounded(_)), _] | [_, Some(Rounded(_))] if has_counters => {
                notes.once(format!("{ROUNDED}, so only the counters are read"));
                Ok(None)
            }
            [Some(Rounded(_)), _] | [_, Some(Rounded(_))] => {
                Err(Fault::Fatal(format!("{ROUNDED}; use the file that rocprofv3 wrote")))
            }
            [None, None] if has_counters => Ok(None),
            _ => Err(Fault::Damaged("expected Start_Timestamp and End_Timestamp".into())),
        }
    }

    /// `None` if the value is missing.
    fn value(&self) -> Result<Option<f64>, Fault> {
        let field = self.text(self.header.value);
        if is_missing(field) {
            return Ok(None);
        }
        let damaged = || Fault::Damaged("expected a number as Counter_Value".into());
        self.sheet.real(field)?.map(Some).ok_or_else(damaged)
    }
}

impl Set {
    /// With a fixed prefix, a later run replaces only the files that it writes itself. Its kernels
    /// would then be tied to the earlier run's calls. `path` is the file that was read last.
    fn check_one_run(&self, path: &Path) -> Result<(), Error> {
        let Some((calls, dispatches)) = self.calls_span.zip(self.dispatches_span) else {
            return Ok(());
        };
        let gap = calls.begin.max(dispatches.begin).saturating_sub(calls.end.min(dispatches.end));
        if gap > MAX_GAP_NS {
            return Err(Error::SeveralRuns(format!(
                "{}: its dispatches are {} s apart from all HIP calls in the files beside it, so \
                 they are of separate runs; name the files of one of them",
                path.display(),
                gap / MAX_GAP_NS
            )));
        }
        Ok(())
    }

    fn read_file(
        &mut self,
        path: &Path,
        records: &mut Records,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        let sheet = Sheet::open(path, |row| Header::of(row).is_some())?;
        let (mut warnings, mut notes, mut header) =
            (FileWarnings::default(), Notes::default(), None);
        self.count = 0;
        let ending = sheet.rows(progress, |record, line| {
            Error::check_count(records.count(), path)?;
            notes.line = line;
            let add = |header| self.add(record, (&sheet, header), records, &mut notes);
            let cause = match header.as_ref().map(add) {
                Some(Ok(())) => return Ok(()),
                Some(Err(Fault::Fatal(cause))) => return Err(Error::Csv(path.into(), line, cause)),
                Some(Err(Fault::Damaged(cause))) => Some(cause),
                None => None,
            };
            // Files that were joined have further headers.
            match (Header::of(record), cause) {
                (Some(next), _) => header = Some(next),
                (None, Some(cause)) => sheet.skip(record, line, &cause, &mut warnings),
                (None, None) => {}
            }
            Ok(())
        })?;
        notes.report(path, &mut warnings);
        warnings.finish(path, records.run);
        records.run.warnings.extend(ending);
        Ok(())
    }

    fn process(
        &mut self,
        row: &Row,
        thread: Option<u32>,
        records: &mut Records,
    ) -> Result<ProcessId, Fault> {
        let guid = row.text(row.header.guid);
        let Some(pid) = row.id(row.header.pid)? else {
            let of_thread = || self.by_thread.get(&thread?);
            if let Some(&known) = self.by_guid.get(guid).or_else(of_thread) {
                return Ok(known);
            }
            if guid.is_empty() {
                let new = || records.run.process(records.source, self.pid, 0);
                return Ok(*self.first_process.get_or_insert_with(new));
            }
            let process = records.run.process(records.source, 0, self.by_guid.len() as u32);
            return Ok(*self.by_guid.entry(guid.into()).or_insert(process));
        };
        if let Some((_, process)) = self.latest.filter(|latest| latest.0 == (pid, thread)) {
            return Ok(process);
        }
        let process = records.run.process(records.source, pid, 0);
        self.first_process.get_or_insert(process);
        self.by_thread.extend(thread.map(|thread| (thread, process)));
        self.by_guid.extend((!guid.is_empty()).then(|| (guid.into(), process)));
        self.latest = Some(((pid, thread), process));
        Ok(process)
    }

    #[inline]
    fn name(&mut self, text: &[u8], records: &mut Records) -> NameId {
        if let Some(&known) = self.names.get(text) {
            return known;
        }
        *self.names.entry(text.into()).or_insert(records.run.name(&from_bytes(text)))
    }

    fn column(&mut self, row: &Row, records: &mut Records) -> Result<u32, Fault> {
        let text = row.text(row.header.counter);
        if let Some(&known) = self.columns.get(text) {
            return Ok(known);
        }
        if text.is_empty() {
            return Err(Fault::Damaged("expected a Counter_Name".into()));
        }
        let column = counter_column(records.run, &from_bytes(text));
        let column = column.ok_or_else(|| Fault::Fatal("too many different counters".into()))?;
        Ok(*self.columns.entry(text.into()).or_insert(column))
    }

    fn add(
        &mut self,
        record: &ByteRecord,
        (sheet, header): (&Sheet, &Header),
        records: &mut Records,
        notes: &mut Notes,
    ) -> Result<(), Fault> {
        let row = Row { sheet, header, fields: Fields::of(record, header.width, header.name)? };
        let text = row.fields.name();
        if header.table == Table::Agents {
            let node_id = row.agent(header.agents[0])?.unwrap_or(0);
            let [target, name] = [&*text, row.text(header.product)].map(|it| from_bytes(it).into());
            let sizes = Specification::new(row.id(header.cus)?, row.id(header.clock)?);
            let specification = Specification { xcds: row.id(header.xcds)?, ..sizes };
            let gpu = Gpu { node_id, target, name, specification };
            let is_gpu = row.text(header.agent_type).eq_ignore_ascii_case(b"GPU");
            self.gpus.extend(Some(gpu).filter(|gpu| is_gpu && !self.gpus.contains(gpu)));
            return Ok(());
        }
        let domain = row.text(header.domain);
        let kind = if header.table == Table::Calls { self.domain(domain) } else { None };
        if text.trim_ascii().is_empty() && kind != Some(Domain::Marker) {
            return Err(Fault::Damaged("expected a name".into()));
        }
        let (span, thread) = (row.span(notes)?, row.id(header.thread)?);
        let correlation = row.number(header.correlation)?.unwrap_or(0);
        let common =
            Common { process: self.process(&row, thread, records)?, thread, correlation, span };
        match header.table {
            Table::Calls => match (kind, self.name(&text, records)) {
                (Some(Domain::Call(api)), name) => {
                    if let Some(span) = span.filter(|_| api == Api::Hip) {
                        span.add_to(&mut self.calls_span);
                    }
                    records.call(common, api, name, None);
                }
                (Some(markers), name) => records.marker(common, markers, name, ""),
                (None, _) => records.skip(&from_bytes(domain), 1),
            },
            Table::Copies => {
                let agents = [row.agent(header.agents[0])?, row.agent(header.agents[1])?];
                let (stream, bytes) = (row.id(header.stream)?, row.number(header.bytes)?);
                let name = self.name(&text, records);
                records.copy(common, name, Transfer { agents, stream, bytes });
            }
            Table::Kernels | Table::Counters => {
                self.count += 1;
                if let Some(span) = span.filter(|span| span.end > 0) {
                    span.add_to(&mut self.dispatches_span);
                }
                let dispatch = Dispatch {
                    index: row.number(header.dispatch)?.unwrap_or(self.count),
                    gpu: row.agent(header.agents[0])?,
                    queue: row.number(header.queue)?.unwrap_or(0),
                    stream: row.id(header.stream)?,
                };
                let value = row.value()?;
                let (launch, name) = (row.launch()?, self.name(&text, records));
                records.dispatch(common, name, dispatch, launch);
                if let Some(value) = value {
                    let column = self.column(&row, records)?;
                    records.counter(column, value);
                }
            }
            Table::Agents | Table::Other => {}
        }
        Ok(())
    }

    fn domain(&mut self, text: &[u8]) -> Option<Domain> {
        if let Some(&known) = self.domains.get(text) {
            return known;
        }
        *self.domains.entry(text.into()).or_insert(Domain::of(&from_bytes(text)))
    }
}
