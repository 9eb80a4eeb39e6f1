//! The events of a trace as records, whose names are numbered within their batch.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rocprof_model::{
    Api, Call, Collective, Direction, IndexMap, IndexSet, Inputs, Kernel, MemoryCopy, NameId,
    Names, Operation, Range, RangeKind, Span, Work,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::arguments;
use crate::dispatch_rows::Launch;
use crate::json::Batch;
use crate::json::values::{nanoseconds, unquoted, whole};

type Raw<'a> = Option<&'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event<'a> {
    #[serde(borrow)]
    ph: Cow<'a, str>,
    #[serde(borrow)]
    cat: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    pid: Raw<'a>,
    #[serde(borrow)]
    tid: Raw<'a>,
    #[serde(borrow)]
    ts: Raw<'a>,
    #[serde(borrow)]
    dur: Raw<'a>,
    #[serde(borrow)]
    args: Arguments<'a>,
}

/// Versions of PyTorch differ in the types of these, so each is parsed only where it is used.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Arguments<'a> {
    correlation: Raw<'a>,
    device: Raw<'a>,
    stream: Raw<'a>,
    grid: Raw<'a>,
    block: Raw<'a>,
    bytes: Raw<'a>,
    size: Raw<'a>,
    name: Raw<'a>,
    #[serde(rename = "Input Dims")]
    shapes: Raw<'a>,
    #[serde(rename = "Input type")]
    types: Raw<'a>,
    #[serde(rename = "Collective name")]
    collective: Raw<'a>,
    #[serde(rename = "In msg nelems")]
    elements: Raw<'a>,
    #[serde(rename = "Group size")]
    group_size: Raw<'a>,
    dtype: Raw<'a>,
}

/// The records of one batch. None has its process yet.
#[derive(Default)]
pub struct Events {
    pub names: Names,
    pub inputs: IndexSet<Inputs>,
    pub ranges: Vec<Range>,
    /// A call's `stream` is set only if the trace gives it. Its grid is as the trace gives it.
    pub calls: Vec<(Call, Launch)>,
    pub operations: Vec<(Operation, Launch)>,
    /// The pids of the calls.
    pub calling_pids: BTreeSet<u32>,
    /// The pid of the first operator or annotation.
    pub pid: Option<u32>,
    /// The pid and id of each named thread. A GPU's streams are among them.
    pub thread_names: Vec<(u32, u32, String)>,
    /// The number of slices in each category that is not known.
    pub unknown: IndexMap<String, u64>,
    /// What [`Self::compact`] gave for each text. Most shapes come again and again.
    compacted: foldhash::HashMap<Box<str>, NameId>,
}

/// Old versions give a thread's `pthread_t`, which may be negative, or text such as `stream 7`.
fn thread_id(tid: Raw) -> u32 {
    let digits = || unquoted(tid?).rsplit([' ', '-']).next()?.parse::<u64>().ok();
    whole(tid).or_else(|| Some((digits()? % i32::MAX as u64) as u32)).unwrap_or(0)
}

fn parsed<T: for<'a> Deserialize<'a>>(value: Raw) -> Option<T> {
    serde_json::from_str(value?.get()).ok()
}

/// The bytes of one element of PyTorch's scalar type of this name.
fn element_bytes(name: &str) -> Option<u64> {
    Some(match name {
        "Byte" | "Char" | "Bool" => 1,
        "Half" | "BFloat16" | "Short" | "UInt16" => 2,
        "Float" | "Int" | "UInt32" | "ComplexHalf" => 4,
        "Double" | "Long" | "UInt64" | "ComplexFloat" => 8,
        "ComplexDouble" => 16,
        _ if name.starts_with("Float8") => 1,
        _ => return None,
    })
}

/// The direction in a name such as `Memcpy HtoD (Host -> Device)`.
fn direction(name: &str) -> Option<Direction> {
    let [from, b't', b'o', to] = name.split(' ').nth(1)?.as_bytes() else { return None };
    Some(Direction::between(*from == b'H', *to == b'H'))
}

impl Arguments<'_> {
    fn launch(&self) -> Launch {
        let size = |size| parsed(size).map_or([None; 3], |size: [u64; 3]| size.map(Some));
        Launch::sized(size(self.grid), size(self.block))
    }
}

impl Event<'_> {
    fn span(&self) -> Result<Span, &'static str> {
        let begin = nanoseconds(self.ts).ok_or("expected a time in ts")?;
        let end = nanoseconds(self.dur).and_then(|duration| begin.checked_add(duration));
        Ok(Span { begin, end: end.ok_or("expected a duration of 0 or more in dur")? })
    }
}

impl Events {
    /// JSON without the white space between its values, so that equal values have one name.
    fn compact(&mut self, value: Raw) -> Option<NameId> {
        let text = value?.get();
        if let Some(&known) = self.compacted.get(text) {
            return Some(known);
        }
        let mut compact = String::new();
        for (at, part) in text.split('"').enumerate() {
            if at % 2 == 0 {
                compact.extend(part.split_ascii_whitespace());
            } else {
                compact.extend(["\"", part, "\""]);
            }
        }
        Some(*self.compacted.entry(text.into()).or_insert(self.names.id(&compact)))
    }

    fn inputs(&mut self, arguments: &Arguments) -> Option<u32> {
        let collective = parsed::<String>(arguments.collective).map(|name| {
            let element = arguments.dtype.map(unquoted).and_then(element_bytes);
            let bytes = element.and_then(|bytes| bytes.checked_mul(whole(arguments.elements)?));
            Collective {
                name: self.names.id(&name),
                bytes,
                group_size: whole(arguments.group_size),
            }
        });
        let (shapes, types) = (self.compact(arguments.shapes), self.compact(arguments.types));
        let inputs = Inputs { shapes, types, collective };
        (inputs != Inputs::default()).then(|| self.inputs.insert_full(inputs).0 as u32)
    }

    fn range(&mut self, event: &Event, kind: RangeKind) -> Result<(), &'static str> {
        let name = self.names.id(&event.name);
        let range = Range::new(kind, name, 0, thread_id(event.tid), event.span()?);
        let inputs = if kind == RangeKind::Operator { self.inputs(&event.args) } else { None };
        if self.pid.is_none() && kind != RangeKind::Function {
            self.pid = whole(event.pid);
        }
        self.ranges.push(Range { inputs, ..range });
        Ok(())
    }

    fn call(&mut self, event: &Event) -> Result<(), &'static str> {
        let (name, arguments) = (self.names.id(&event.name), &event.args);
        let mut call = Call::new(Api::Hip, name, 0, thread_id(event.tid), event.span()?);
        // An operation without an id has 0, and must not be taken for this call's.
        call.correlation = whole(arguments.correlation).unwrap_or(u32::MAX.into());
        if arguments::is_transfer(&event.name) {
            call.bytes = whole(arguments.bytes.or(arguments.size));
        }
        if let Some(handle) = arguments.stream.map(unquoted).and_then(arguments::number) {
            call.stream = rocprof_model::Stream::of(&event.name, Some(handle));
        }
        self.calling_pids.extend(whole::<u32>(event.pid));
        self.calls.push((call, arguments.launch()));
        Ok(())
    }

    fn operation(&mut self, event: &Event, work: Work) -> Result<(), &'static str> {
        let (name, arguments) = (self.names.id(&event.name), &event.args);
        let stream = whole(arguments.stream).unwrap_or_else(|| thread_id(event.tid));
        let operation = Operation {
            gpu: whole(arguments.device).or_else(|| whole(event.pid)),
            queue: stream.into(),
            stream_number: Some(stream),
            correlation: whole(arguments.correlation).unwrap_or(0),
            ..Operation::new(work, name, 0, event.span()?)
        };
        self.operations.push((operation, arguments.launch()));
        Ok(())
    }

    fn copy(&mut self, event: &Event, direction: Option<Direction>) -> Result<(), &'static str> {
        let copy = MemoryCopy { bytes: whole(event.args.bytes), direction, is_size_of_call: false };
        self.operation(event, Work::Copy(copy))
    }
}

impl Batch for Events {
    type Element<'a> = Event<'a>;

    #[inline]
    fn add(&mut self, event: Event) -> Result<(), &'static str> {
        if event.ph == "M" && event.name == "thread_name" {
            let name = whole(event.pid).zip(parsed(event.args.name));
            self.thread_names.extend(name.map(|(pid, name)| (pid, thread_id(event.tid), name)));
        }
        if event.ph != "X" {
            return Ok(());
        }
        // The names with capitals are those of PyTorch before 1.12.
        match &*event.cat {
            "cpu_op" | "Operator" => self.range(&event, RangeKind::Operator),
            "python_function" => self.range(&event, RangeKind::Function),
            "user_annotation" => self.range(&event, RangeKind::Pushed),
            "cuda_runtime" | "cuda_driver" | "Runtime" => self.call(&event),
            "kernel" | "Kernel" => self.operation(&event, Work::Kernel(Kernel::default())),
            "gpu_memcpy" | "Memcpy" => self.copy(&event, direction(&event.name)),
            "gpu_memset" | "Memset" => self.copy(&event, Some(Direction::Fill)),
            // These repeat annotations and waits on the GPU's tracks, or are the profiler's own.
            "gpu_user_annotation" | "cuda_sync" | "Trace" | "overhead" => Ok(()),
            other => {
                *self.unknown.entry(other.into()).or_default() += 1;
                Ok(())
            }
        }
    }
}
