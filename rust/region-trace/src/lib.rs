//! Reads the region library's Perfetto trace. An event's category says what kind of record it is.
//!
//! The other readers are in `rocprof-import`. This one is apart because the region library uses it
//! too, and must not carry SQLite and the rest into a profiled process.

use std::io::{self, BufRead};

use foldhash::HashMap;
use rocprof_model::{
    Api, Builder, Call, Direction, IndexSet, Kernel, MemoryCopy, NameId, Operation, ProcessId,
    Range, RangeKind, Role, Sample, Span, Stream, Timer, Work,
};
use rocprof_perfetto::live::UNFINISHED;
use rocprof_perfetto::live::read::{
    Contents, OpenSlice, ReadEvent, ReadSequence, Step, TraceHeader,
};

/// What the slices of a category stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Region,
    Call(Api),
    Operation(Api),
    StackFrame,
    /// A part of the critical path, which is derived from the other slices.
    Derived,
}

impl Kind {
    fn of(slice: &OpenSlice, sequence: &ReadSequence) -> Self {
        let category = sequence.categories.get(&slice.category).map_or("", String::as_str);
        match (category, sequence.tid.is_some()) {
            ("rocm_hip", true) => Self::Call(Api::Hip),
            ("rocm_hsa", true) => Self::Call(Api::Hsa),
            ("mpi", true) => Self::Call(Api::Mpi),
            ("device_hip", false) => Self::Operation(Api::Hip),
            ("device_hsa", false) => Self::Operation(Api::Hsa),
            ("timer_sampling", false) => Self::StackFrame,
            ("host-critical-trace" | "device-critical-trace", false) => Self::Derived,
            _ => Self::Region,
        }
    }
}

/// What is known of a slice at its beginning.
#[derive(Clone, Copy)]
struct Begun {
    kind: Kind,
    name: NameId,
    begin_ns: u64,
    is_stamped: bool,
    correlation: u64,
    bytes: Option<u64>,
    /// For a stack frame, its index in the model.
    frame: Option<u32>,
    /// For a stack frame, the program's function that it works for, and whether that is Python's.
    own_function: Option<(NameId, bool)>,
}

/// One thread or track of the trace.
struct Track {
    /// A track that belongs to no thread has the main thread's id.
    thread: u32,
    is_thread: bool,
    /// The GPU and the queue, if it is a track of HIP's operations.
    queue: Option<(u32, u64)>,
    /// The model's id for each of the sequence's names that has been looked up.
    names: Vec<Option<NameId>>,
    /// In the order of [`ReadSequence::open`].
    open: Vec<Begun>,
    /// On a track of samples, when the stack last changed.
    changed_ns: u64,
}

impl Track {
    fn new(sequence: &ReadSequence, pid: u32) -> Self {
        let tid = sequence.tid.map(|tid| tid as u32);
        Self {
            thread: tid.or_else(|| sampled_thread(&sequence.track_name)).unwrap_or(pid),
            is_thread: tid.is_some(),
            queue: gpu_and_queue(&sequence.track_name),
            names: Vec::new(),
            open: Vec::new(),
            changed_ns: 0,
        }
    }

    fn name(
        &mut self,
        slice: &OpenSlice,
        sequence: &ReadSequence,
        builder: &mut Builder,
    ) -> NameId {
        let index = slice.name as usize;
        self.names.resize(sequence.names.len(), None);
        *self.names[index].get_or_insert_with(|| builder.name(&sequence.names[index]))
    }
}

/// Parses `HIP Activity Device 2, Queue 1`.
fn gpu_and_queue(track_name: &str) -> Option<(u32, u64)> {
    let (gpu, queue) = track_name.strip_prefix("HIP Activity Device ")?.split_once(", Queue ")?;
    gpu.parse().ok().zip(queue.parse().ok())
}

/// Takes the thread's id from `Samples of thread 1 (worker, 4712)`.
fn sampled_thread(track_name: &str) -> Option<u32> {
    let rest = track_name.strip_prefix("Samples of thread ")?.strip_suffix(')')?;
    rest.rsplit_once(", ")?.1.parse().ok()
}

/// Adds one process's records to the model.
struct Records<'a> {
    builder: &'a mut Builder,
    process: ProcessId,
    /// What is added to each time.
    offset_ns: i64,
    /// The library stamps the times that it takes itself, unless annotations are off.
    has_stamps: bool,
    /// The handles of the streams that the program created, in order of first use.
    streams: IndexSet<u64>,
}

/// Adds the events that follow `header` to a process of the model. Slices that never end are closed
/// at the time of the trace's last event, and are still listed as open in the result. `offset_ns` is
/// added to the records' times, to put them on another clock.
pub fn read_trace(
    input: &mut impl BufRead,
    header: &TraceHeader,
    builder: &mut Builder,
    process: ProcessId,
    offset_ns: i64,
) -> io::Result<Contents> {
    let streams = IndexSet::default();
    let mut records = Records { builder, process, offset_ns, has_stamps: false, streams };
    let (mut tracks, pid) = (HashMap::default(), header.pid as u32);
    let contents = Contents::read(input, header, |event| {
        let track = tracks.entry(event.number).or_insert_with(|| Track::new(event.sequence, pid));
        records.add(track, &event);
    })?;

    let threads = contents.sequences.values().filter_map(|it| Some((it.tid? as u32, it)));
    let names = threads.map(|(tid, sequence)| (tid, sequence.track_name.clone()));
    records.builder.processes[process as usize].thread_names.extend(names);
    let last_ns = contents.sequences.values().map(|it| it.latest_stamp_ns).max().unwrap_or(0);
    for (number, sequence) in &contents.sequences {
        let Some(track) = tracks.get_mut(number) else { continue };
        let end_ns = last_ns.max(sequence.latest_ns);
        records.add_sample(track, end_ns);
        while let Some(begun) = track.open.pop() {
            records.end(track, begun, end_ns, None);
        }
    }
    Ok(contents)
}

impl Records<'_> {
    fn span(&self, begin_ns: u64, end_ns: u64) -> Span {
        let [begin, end] = [begin_ns, end_ns].map(|ns| ns.saturating_add_signed(self.offset_ns));
        Span { begin, end }
    }

    fn add(&mut self, track: &mut Track, event: &ReadEvent) {
        self.has_stamps |= event.is_stamped;
        match event.step {
            Step::Begin(slice) => {
                self.add_sample(track, slice.begin_ns);
                let begun = self.begin(track, &slice, event);
                track.open.push(begun);
            }
            Step::End { above, time_ns, .. } => {
                self.add_sample(track, time_ns);
                let begun = track.open.remove(track.open.len() - 1 - above.len());
                self.end(track, begun, time_ns, Some(event));
            }
            Step::Instant(slice) => {
                let name = track.name(&slice, event.sequence, self.builder);
                let span = self.span(slice.begin_ns, slice.begin_ns);
                let mark = Range::new(RangeKind::Mark, name, self.process, track.thread, span);
                self.builder.range(mark);
            }
        }
    }

    fn begin(&mut self, track: &mut Track, slice: &OpenSlice, event: &ReadEvent) -> Begun {
        let kind = Kind::of(slice, event.sequence);
        let name = track.name(slice, event.sequence, self.builder);
        let caller = track.open.last();
        let frame = (kind == Kind::StackFrame)
            .then(|| self.builder.frame(name, caller.and_then(|caller| caller.frame)));
        let inherited = caller.and_then(|caller| caller.own_function);
        let own_function = frame.and_then(|frame| self.own_function(frame, inherited, event));
        Begun {
            kind,
            name,
            begin_ns: slice.begin_ns,
            is_stamped: slice.is_stamped,
            // With annotations off, only the flow ties a launch to its work.
            correlation: event.annotation("corr_id").or(event.flow()).unwrap_or(0),
            bytes: event.annotation("bytes"),
            frame,
            own_function,
        }
    }

    /// The program's function that a frame works for, given its caller's. Native code that Python
    /// has called works for the Python function.
    fn own_function(
        &mut self,
        frame: u32,
        inherited: Option<(NameId, bool)>,
        event: &ReadEvent,
    ) -> Option<(NameId, bool)> {
        let name = self.builder.frames[frame as usize].name;
        let own = if event.annotation("runtime").is_some() {
            inherited?
        } else if event.annotation("python").is_some() {
            // All lines of a function count together: `load (a.py:7)` works for `load (a.py)`.
            let without_line =
                self.builder.names[name].rsplit_once(':').map(|it| format!("{})", it.0));
            (without_line.map_or(name, |function| self.builder.name(&function)), true)
        } else {
            inherited.filter(|&(_, is_python)| is_python).unwrap_or((name, false))
        };
        if own.0 != name {
            self.builder.own_functions.insert(frame, own.0);
        }
        Some(own)
    }

    /// On a track of samples, adds the stack that the thread had until `time_ns`.
    fn add_sample(&mut self, track: &mut Track, time_ns: u64) {
        let span = self.span(track.changed_ns, time_ns);
        track.changed_ns = time_ns;
        if let Some(&Begun { frame: Some(frame), .. }) = track.open.last()
            && span.begin < span.end
        {
            let (process, thread) = (self.process, track.thread);
            let timer = Timer::Real;
            self.builder.sample(Sample {
                timer,
                process,
                thread,
                span,
                is_on_timeline: true,
                frame,
            });
        }
    }

    /// `event` is `None` if the trace ends before the slice does.
    fn end(&mut self, track: &Track, begun: Begun, end_ns: u64, event: Option<&ReadEvent>) {
        let span = self.span(begun.begin_ns, end_ns);
        match begun.kind {
            Kind::Region => {
                // The program's own times may be on any clock, so such regions enclose nothing.
                let is_stamped = begun.is_stamped || event.is_some_and(|end| end.is_stamped);
                let is_pushed = track.is_thread && (is_stamped || !self.has_stamps);
                let kind = if is_pushed { RangeKind::Pushed } else { RangeKind::Started };
                let range = Range::new(kind, begun.name, self.process, track.thread, span);
                let is_finished = event.is_some_and(|end| end.annotation(UNFINISHED).is_none());
                self.builder.range(Range { is_finished, ..range });
            }
            Kind::Call(api) => {
                let call = Call::new(api, begun.name, self.process, track.thread, span);
                let mut call = Call { correlation: begun.correlation, ..call };
                if api == Api::Hip {
                    self.add_hip_arguments(&mut call, |name| event?.annotation(name));
                }
                self.builder.call(call);
            }
            Kind::Operation(api) => self.add_operation(api, track, begun, span),
            Kind::StackFrame | Kind::Derived => {}
        }
    }

    fn add_hip_arguments(&mut self, call: &mut Call, annotation: impl Fn(&str) -> Option<u64>) {
        let function = &self.builder.names[call.name];
        let role = Role::of(function);
        let argument = role.argument().and_then(&annotation);
        // Without their handles, all events would pass for one.
        let lacks_event = role == Role::RecordEvent && argument.is_none();
        call.role = if lacks_event { Role::Plain } else { role };
        call.argument = argument.unwrap_or(0);
        call.stream = match annotation("stream") {
            // The other blocking copies imply the null stream.
            None if function.contains("WithStream") => Stream::Unknown,
            handle => Stream::of(function, handle),
        };
        if let Stream::Created(handle) = call.stream {
            call.stream_number = self.streams.insert_full(handle).0 as u32 + 1;
        }
    }

    fn add_operation(&mut self, api: Api, track: &Track, begun: Begun, span: Span) {
        let direction = Direction::of_name(&self.builder.names[begun.name]);
        let work = if api == Api::Hsa || direction.is_some() || begun.bytes.is_some() {
            let bytes = begun.bytes.filter(|&bytes| bytes > 0);
            Work::Copy(MemoryCopy { bytes, is_size_of_call: false, direction })
        } else {
            Work::Kernel(Kernel::default())
        };
        let (gpu, queue) = track.queue.unzip();
        self.builder.operation(Operation {
            api,
            gpu,
            queue: queue.unwrap_or(0),
            correlation: begun.correlation,
            ..Operation::new(work, begun.name, self.process, span)
        });
    }
}
