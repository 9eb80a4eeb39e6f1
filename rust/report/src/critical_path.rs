//! The critical path of each process that has a HIP trace.

use std::collections::BTreeMap;
use std::fmt::Write;

use foldhash::HashMap;
use rocprof_critical_path::{self as critical, Name, Path, Role, Stream, analyse};
use rocprof_text::{csv, printable, shorten};

use crate::Run;
use crate::model::{Call, Calls, Operation, OperationKind, ProcessId, RangeKind, Span, Timing};
use crate::names::NameId;

const COLUMNS: &str = "Process,Kind,Name,Within,Parts,DurationNs,Percentage";
/// Leaves room on a line for the figures, and for some ranges around a kernel.
const NAME_WIDTH: usize = 60;

/// What set the length of each process.
pub struct CriticalPaths<'a> {
    run: &'a Run,
    paths: Vec<(ProcessId, Path)>,
}

/// A piece of a path, as a trace shows it.
pub(crate) struct Part<'a> {
    pub span: critical::Span,
    pub name: &'a str,
    pub kind: critical::Kind,
    /// The fraction of the run that all parts of its chain have.
    pub chain_share: f64,
}

#[derive(Default)]
struct Records {
    threads: BTreeMap<u32, critical::Thread>,
    operations: Vec<critical::Operation>,
}

impl Records {
    /// From the first call's beginning to the last one's end.
    fn length_ns(&self) -> u64 {
        let spans = || self.threads.values().flat_map(|own| &own.calls).map(|call| call.span);
        let first = spans().map(|span| span.begin).min().unwrap_or(0);
        spans().map(|span| span.end.saturating_sub(first)).max().unwrap_or(0)
    }
}

fn span(Span { begin, end }: Span) -> critical::Span {
    critical::Span { begin, end }
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

/// The value of one parameter in `(a=1, b=0x2)`.
fn argument(arguments: &str, key: &str) -> Option<u64> {
    let mut parts = arguments.split(['(', ',', ')']);
    number(parts.find_map(|part| part.trim_start().strip_prefix(key)?.strip_prefix('='))?)
}

fn stream_handle(run: &Run, calls: &Calls, call: &Call) -> Option<u64> {
    match call.stream.checked_sub(1) {
        Some(at) => number(&run.streams[at as usize]),
        // `nil` has become 0.
        None => argument(calls.arguments.get(call.arguments), "stream"),
    }
}

fn records_by_process(run: &Run) -> HashMap<ProcessId, Records> {
    let (mut all, mut roles) = (HashMap::<_, Records>::default(), HashMap::default());
    let Some(calls) = &run.hip else { return all };
    for call in &calls.rows {
        let function = &run.names[call.function];
        let role = *roles.entry(call.function.0).or_insert_with(|| Role::of(function));
        let value =
            role.argument().and_then(|key| argument(calls.arguments.get(call.arguments), key));
        let thread = all.entry(call.process).or_default().threads.entry(call.tid).or_default();
        thread.calls.push(critical::Call {
            span: span(call.span),
            name: call.function.0,
            correlation: call.correlation,
            role,
            stream: Stream::of(function, stream_handle(run, calls, call)),
            argument: value.unwrap_or(0),
        });
    }
    for range in run.ranges.iter().flatten().filter(|range| range.kind == RangeKind::Pushed) {
        if let Some(records) = all.get_mut(&range.process) {
            let region = critical::Region { span: span(range.span), name: range.name.0 };
            records.threads.entry(range.tid).or_default().regions.push(region);
        }
    }
    let is_work =
        |own: &&Operation| own.kind != OperationKind::Barrier && own.timing != Timing::Impossible;
    for operation in run.hip_operations().iter().filter(is_work) {
        if let Some(records) = all.get_mut(&operation.process) {
            records.operations.push(critical::Operation {
                span: span(operation.span),
                name: operation.name.0,
                correlation: operation.correlation,
                is_copy: operation.kind == OperationKind::Copy,
                gpu: operation.gpu.unwrap_or(0),
                queue: operation.queue,
            });
        }
    }
    // A path runs through both clocks, so it is as wrong as the offset between them is large.
    let mut offsets = HashMap::<_, u64>::default();
    for operation in run.hip_operations().iter().filter(|own| own.timing == Timing::Shifted) {
        let launch = run.call_of(operation).map_or(0, |call| call.span.begin);
        let offset = offsets.entry(operation.process).or_default();
        *offset = launch.saturating_sub(operation.span.begin).max(*offset);
    }
    all.retain(|process, records| {
        offsets.get(process).is_none_or(|&offset| offset <= records.length_ns() / 100)
    });
    all
}

impl<'a> CriticalPaths<'a> {
    /// `None` without a HIP trace: nothing else says what waited for what.
    pub fn of(run: &'a Run) -> Option<Self> {
        let mut all = records_by_process(run);
        let workers = std::thread::available_parallelism().map_or(1, usize::from);
        let path_of = |process| {
            let Records { mut threads, operations } = all.remove(&process)?;
            let main = threads.remove(&run.pid(process));
            let threads = main.into_iter().chain(threads.into_values()).collect();
            Some((process, analyse(&critical::Run { threads, operations }, workers)))
        };
        let paths: Vec<_> = run.processes_in_order().into_iter().filter_map(path_of).collect();
        (!paths.is_empty()).then_some(Self { run, paths })
    }

    fn name(&self, name: Name) -> &'a str {
        &self.run.names[NameId(name)]
    }

    /// Each process with the parts of its path, in order of time.
    pub(crate) fn parts(
        &self,
    ) -> impl Iterator<Item = (ProcessId, impl Iterator<Item = Part<'a>>)> {
        self.paths.iter().map(move |(process, path)| {
            let parts = path.parts.iter().map(move |part| {
                let chain = &path.chains[part.chain];
                Part {
                    span: part.span,
                    name: path.label(part.chain, &|name| self.name(name)),
                    kind: chain.kind,
                    chain_share: path.share(chain.own_ns),
                }
            });
            (*process, parts)
        })
    }

    /// The first chains of the longest process.
    pub fn text(&self, most_rows: usize) -> String {
        let longest = self.paths.iter().min_by_key(|(_, path)| u64::MAX - path.span.nanoseconds());
        let (process, path) = longest.expect("there is at least one path");
        let short = |name| (name, shorten(self.name(name), NAME_WIDTH));
        let names: HashMap<_, _> =
            path.chains.iter().filter_map(|own| own.name).map(short).collect();
        let table = path.table(most_rows, &|name| &names[&name]);
        match self.paths.len() {
            1 => table,
            count => {
                let label = self.run.process_label(*process);
                format!("The longest of {count} processes is {}.\n{table}", printable(&label))
            }
        }
    }

    /// Every chain of every process.
    pub fn csv(&self) -> String {
        let (mut text, name) = (format!("{COLUMNS}\n"), |name| self.name(name));
        for (process, path) in &self.paths {
            let process = csv::field(&self.run.process_label(*process));
            for &at in &path.ranking {
                let chain = &path.chains[at];
                let _ = writeln!(
                    text,
                    "{process},{},{},{},{},{},{}",
                    chain.kind.word(),
                    csv::field(path.label(at, &name)),
                    csv::field(&path.surroundings(at, &name)),
                    chain.parts,
                    chain.own_ns,
                    100.0 * path.share(chain.own_ns)
                );
            }
        }
        text
    }
}
