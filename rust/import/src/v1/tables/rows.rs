//! The rows of rocprof's tables as records. Every value comes as text, under its column's name.

use std::collections::BTreeSet;

use csv::ByteRecord;
use foldhash::HashMap;
use rocprof_model::{
    Api, Builder, Call, Description, NameId, Operation, ProcessId, Range, RangeKind, Role, Span,
    Stream, Table, Work,
};
use rocprof_text::from_bytes;

use super::processes::Owners;
use crate::sheet::notes::Notes;
use crate::sheet::{Fault, Sheet, unquoted};
use crate::v1::csv::{Dispatches, Header};
use crate::v1::files::RawFile;
use crate::v1::numbering::Processes;
use crate::warnings::FileWarnings;
use crate::{Error, arguments};

/// What a row is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Range,
    Call(Api),
    Operation,
    Dispatch,
}

/// A row's values, and the names of its columns.
#[derive(Default)]
pub struct Row {
    pub keys: ByteRecord,
    pub values: ByteRecord,
}

impl Row {
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.values.get(self.keys.iter().position(|own| own == key.as_bytes())?)
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        str::from_utf8(self.get(key)?).ok()?.parse().ok()
    }

    fn span(&self) -> Result<Span, Fault> {
        let times = self.number("BeginNs").zip(self.number("EndNs"));
        let (begin, end) = times.ok_or(Fault::Damaged("expected BeginNs and EndNs".into()))?;
        Ok(Span { begin, end })
    }
}

/// The kernel in a HIP call's arguments, and the others as roctracer wrote them. The tables have
/// `( kernel(k) a(1) b(2))` for `(a=1, b=2)`.
fn restore_arguments(text: &str, has_backslashes: bool) -> (Option<&str>, String) {
    let Some(mut inside) = text.strip_prefix("( ").and_then(|text| text.strip_suffix("))")) else {
        return (None, text.into());
    };
    let kernel = inside.strip_prefix("kernel(").and_then(|rest| {
        let mut depth = 0_i64;
        let mut closings = rest.char_indices().filter(|&(_, c)| {
            depth += i64::from(c == '(') - i64::from(c == ')');
            depth < 0
        });
        let end = closings.next().map(|(at, _)| at).or_else(|| rest.find(") "))?;
        inside = rest[end + 1..].trim_start();
        Some(&rest[..end])
    });
    let mut restored = inside.replace('(', "=").replace(')', ",");
    if has_backslashes {
        let parts: Vec<_> = restored.split(r"\\").map(|part| part.replace("\\\"", "\"")).collect();
        restored = parts.join("\\");
    }
    (kernel, format!("({restored})"))
}

/// The records of one file.
pub struct Rows<'a> {
    pub file: &'a RawFile,
    pub run: &'a mut Builder,
    pub operations: Table<Operation>,
    pub descriptions: Vec<Description>,
    /// Before ROCm 5, `pid` was the number of a section of the timeline, and ranges were quoted.
    pub is_old: bool,
    /// The real pid in such a file, which only its operations and dispatches have.
    pid: Option<u32>,
    processes: Processes<'a>,
    /// The latest header of dispatches, with the keys that it was made from.
    dispatches: Option<(ByteRecord, Header, Dispatches)>,
    counters: Option<BTreeSet<u32>>,
    /// The JSON has no indexes or correlation ids, so each process's records are counted.
    counts: HashMap<(ProcessId, Option<Api>), u64>,
    /// The streams by their numbers in the tables, and each process's null stream.
    streams: HashMap<(ProcessId, u64), Stream>,
    null_streams: HashMap<ProcessId, u64>,
    notes: Notes,
    warnings: FileWarnings,
}

impl<'a> Rows<'a> {
    pub fn new(file: &'a RawFile, run: &'a mut Builder) -> Self {
        let (operations, descriptions, counts, streams, null_streams) = Default::default();
        let (dispatches, counters, notes, warnings) = Default::default();
        Self {
            file,
            run,
            operations,
            descriptions,
            is_old: false,
            pid: None,
            processes: Processes::of(file),
            dispatches,
            counters,
            counts,
            streams,
            null_streams,
            notes,
            warnings,
        }
    }

    /// Adds a row, and returns whether it is whole. `lane` is its track within its section.
    /// `place` says where it is in the file.
    pub fn add(
        &mut self,
        (subject, lane): (Subject, Option<i64>),
        row: &Row,
        place: impl Fn() -> String,
    ) -> Result<bool, Error> {
        let added = match subject {
            Subject::Range => self.range(row, lane),
            Subject::Call(api) => self.call(row, api),
            Subject::Operation => self.operation(row),
            Subject::Dispatch => self.dispatch(row),
        };
        Error::check_count(
            self.run.record_count() + u64::from(self.operations.len()),
            &self.file.path,
        )?;
        match &added {
            Ok(()) => {}
            Err(Fault::Damaged(cause)) => {
                let path = self.file.path.display();
                self.warnings
                    .add(format_args!("{path}: {}", place()), format_args!("skipped: {cause}"));
            }
            Err(Fault::Fatal(cause)) => {
                return Err(Error::Unusable(
                    self.file.path.clone(),
                    format!("{}: {cause}", place()),
                ));
            }
        }
        Ok(added.is_ok())
    }

    fn process(&mut self, row: &Row) -> ProcessId {
        let own = row.number("proc-id");
        (self.pid, self.is_old) = (self.pid.or(own), self.is_old || own.is_some());
        self.processes.id(self.run, own.or_else(|| row.number("pid")).unwrap_or(0))
    }

    /// The row's `Index`, or else its number among the like rows of its process.
    fn index(&mut self, row: &Row, process: ProcessId, api: Option<Api>) -> u64 {
        row.number("Index").unwrap_or_else(|| {
            let count = self.counts.entry((process, api)).or_insert(api.is_some().into());
            std::mem::replace(count, *count + 1)
        })
    }

    fn name(&mut self, name: Option<&[u8]>) -> Result<NameId, Fault> {
        Ok(self.run.name(&from_bytes(name.ok_or(Fault::Damaged("expected a Name".into()))?)))
    }

    fn range(&mut self, row: &Row, lane: Option<i64>) -> Result<(), Fault> {
        let (span, thread) = (row.span()?, row.number("tid").unwrap_or(0));
        let is_finished = row.number("unfinished") != Some(1);
        let kind = match lane {
            Some(0) => RangeKind::Started,
            _ if span.duration() == Some(1) && is_finished => RangeKind::Mark,
            _ => RangeKind::Pushed,
        };
        let name =
            self.name(row.get("Name").map(|it| if self.is_old { unquoted(it) } else { it }))?;
        let range = Range::new(kind, name, self.process(row), thread, span);
        let index = row.number("Index").unwrap_or(self.run.ranges.len());
        self.run.range(Range { index, is_finished, ..range });
        Ok(())
    }

    fn call(&mut self, row: &Row, api: Api) -> Result<(), Fault> {
        // rocprof makes this up for each dispatch, and so does our writer.
        if row.get("Name") == Some(b"hsa_dispatch") {
            return Ok(());
        }
        let (span, name, process) = (row.span()?, self.name(row.get("Name"))?, self.process(row));
        let stored = from_bytes(row.get("args").unwrap_or_default());
        let (kernel, text) = restore_arguments(&stored, row.get("Index").is_some());
        let call = Call::new(api, name, process, row.number("tid").unwrap_or(0), span);
        let mut call = arguments::apply(call, &self.run.names[name], &text, None);
        if let Some(number) = arguments::stream(&text) {
            (call.stream, call.stream_number) = (self.stream(&call, number), number as u32);
        }
        call.kernel = kernel.map(|kernel| self.run.name(kernel));
        (call.text, call.correlation) =
            (Some(self.run.texts.push(&text)), self.index(row, process, Some(api)));
        self.run.call(call);
        Ok(())
    }

    /// The tables have numbers in place of handles. The first stream that is used without having
    /// been created is taken for the null stream.
    fn stream(&mut self, call: &Call, number: u64) -> Stream {
        *self.streams.entry((call.process, number)).or_insert_with(|| {
            let mut is_null = || *self.null_streams.entry(call.process).or_insert(number) == number;
            if call.role != Role::CreateStream && (number == 0 || is_null()) {
                Stream::Null
            } else {
                Stream::Created(number)
            }
        })
    }

    fn operation(&mut self, row: &Row) -> Result<(), Fault> {
        let (span, process) = (row.span()?, self.process(row));
        let is_barrier = |name: &&[u8]| unquoted(name) == rocprof_model::BARRIER_NAME.as_bytes();
        let name =
            self.name(row.get("Name").map(|it| if is_barrier(&it) { unquoted(it) } else { it }))?;
        let gpu = row.number("dev-id");
        self.operations.push(Operation {
            gpu,
            queue: row.number("queue-id").unwrap_or(0),
            api: if gpu.is_some() { Api::Hip } else { Api::Hsa },
            correlation: row.number("Index").unwrap_or(0),
            ..Operation::new(Work::Barrier, name, process, span)
        });
        Ok(())
    }

    /// A dispatch is read as the row of a results CSV.
    fn dispatch(&mut self, row: &Row) -> Result<(), Fault> {
        let needs_index = row.get("Index").is_none();
        if self.dispatches.as_ref().is_none_or(|(keys, ..)| *keys != row.keys) {
            self.flush();
            let keys = row.keys.iter().chain(needs_index.then_some(&b"Index"[..])).collect();
            let header = Header::of_table(&keys).map_err(|cause| Fault::Fatal(cause.into()))?;
            let dispatches = Dispatches::new(&header);
            self.dispatches = Some((row.keys.clone(), header, dispatches));
        }
        self.pid = self.pid.or(row.number("pid"));
        let process = self.process(row);
        let index = self.index(row, process, None).to_string();
        let Some((_, header, dispatches)) = &mut self.dispatches else { return Ok(()) };
        // Only the database quotes the name.
        let name = &row.values[header.name];
        let name = from_bytes(if needs_index { name } else { unquoted(name) });
        let fields = header.columns.iter().zip(row.values.iter().chain([index.as_bytes()]));
        let sheet = Sheet::with_decimal_points(&self.file.path);
        dispatches.add(&name, fields, (&sheet, self.file), self.run, &mut self.notes)
    }

    fn flush(&mut self) {
        if let Some((.., mut dispatches)) = self.dispatches.take() {
            dispatches.flush(self.file, self.run);
            let is_counter = |&at: &u32| !self.run.counters.columns[at as usize].is_property;
            self.counters.get_or_insert_default().extend(dispatches.columns().filter(is_counter));
        }
    }

    /// Returns the counters' columns if there are dispatches, and the operations.
    pub fn finish(mut self, owners: &mut Owners) -> (Option<BTreeSet<u32>>, Table<Operation>) {
        self.flush();
        for (note, (_, count)) in self.notes.seen {
            self.warnings.add(self.file.path.display(), format_args!("{note} ({count} in all)"));
        }
        self.warnings.finish(&self.file.path, self.run);
        if self.is_old {
            owners.replace_sections(self.run, self.file.folder, self.pid.unwrap_or(0));
        }
        owners.describe(self.run, self.file.folder, self.descriptions);
        (self.counters, self.operations)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn arguments_are_restored_around_a_kernel_with_parentheses() {
        let stored =
            r#"( kernel(f<(anonymous namespace)::T>(int) const) a(0x1) s(\"x\") stream(2))"#;
        let (kernel, text) = super::restore_arguments(stored, true);
        assert_eq!(kernel, Some("f<(anonymous namespace)::T>(int) const"));
        assert_eq!(text, r#"(a=0x1, s="x", stream=2)"#);
    }
}
