//! Tracks, slices and flows, streamed to a Perfetto trace with nanosecond times.
//!
//! [`Trace`] writes slices whose ends are known, and compresses them. [`live`] records events as
//! they happen, on any number of threads.
//!
//! ```
//! use rocprof_perfetto::{Label, Slice, Trace, Value};
//!
//! let mut file = Vec::new();
//! let mut trace = Trace::new(&mut file);
//! let process = trace.process(7, "app")?;
//! let mut track = trace.flat_track(process, "GPU 0")?;
//! let label = Label { name: "gemm", arguments: &[("waves", Value::Count(4))], flows: &[] };
//! trace.slice(&mut track, Slice { begin_ns: 100, end_ns: 250 }, label)?;
//! trace.close(track)?;
//! trace.finish()?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod lanes;
pub mod live;
mod schema;
mod stream;

use std::io::{self, Write};

use foldhash::HashMap;

use lanes::Lanes;
pub use lanes::Slice;
use schema::{
    Annotation, EventType, InternedData, InternedText, Packet, ProcessDescriptor, ThreadDescriptor,
    TrackDescriptor, TrackEvent,
};
use stream::Stream;

/// Texts are forgotten, and so written again, once this many bytes of them are remembered.
const INTERNED_BYTES: usize = 8 << 20;

/// A track that others can be put under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrackId(u64);

/// A track that takes slices. Those that do not fit on it go to further tracks beside it.
#[derive(Debug)]
pub struct Track {
    parent: TrackId,
    name: String,
    /// One for each lane.
    ids: Vec<TrackId>,
    lanes: Lanes,
}

/// The value of an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// An integer that is never negative.
    Count(u64),
    /// An integer that may be.
    Integer(i64),
    /// A pointer, which is shown in hexadecimal.
    Address(u64),
    /// Any other number.
    Real(f64),
    /// Text, which a [`Trace`] stores once however often it occurs.
    Text(&'a str),
}

/// What a slice shows.
#[derive(Clone, Copy, Debug)]
pub struct Label<'a> {
    /// Its name.
    pub name: &'a str,
    /// Names and values, which queries find under `debug.NAME`. Neighbours with one name form an
    /// array, which is found under `debug.NAME[n]` and stores the name once.
    pub arguments: &'a [(&'a str, Value<'a>)],
    /// An arrow joins the slices that share one of these numbers, from the earlier to the later.
    pub flows: &'a [u64],
}

/// The numbers that stand for one kind of text.
#[derive(Default)]
struct Interned(HashMap<Box<str>, u64>);

impl Interned {
    fn id(&mut self, text: &str, new: &mut Vec<InternedText>, bytes: &mut usize) -> u64 {
        self.0.get(text).copied().unwrap_or_else(|| {
            let iid = self.0.len() as u64 + 1;
            self.0.insert(text.into(), iid);
            new.push(InternedText { iid, text: text.into() });
            *bytes += text.len() + size_of::<(Box<str>, u64)>();
            iid
        })
    }
}

#[derive(Default)]
struct Dictionary {
    names: Interned,
    keys: Interned,
    values: Interned,
    bytes: usize,
}

/// A trace that is being written.
pub struct Trace<W> {
    stream: Stream<W>,
    /// `None` until the first packet, which must declare a fresh start.
    dictionary: Option<Dictionary>,
    tracks: u64,
}

impl<W: Write> Trace<W> {
    /// Starts a trace. It is whole only after [`Self::finish`].
    pub fn new(out: W) -> Self {
        Self { stream: Stream::new(out), dictionary: None, tracks: 0 }
    }

    fn describe(&mut self, descriptor: TrackDescriptor) -> io::Result<TrackId> {
        self.tracks += 1;
        let track_descriptor = Some(TrackDescriptor { uuid: self.tracks, ..descriptor });
        self.stream.push(&Packet { track_descriptor, ..Packet::in_sequence() })?;
        Ok(TrackId(self.tracks))
    }

    /// Adds a process. No two may have one `pid`.
    pub fn process(&mut self, pid: i32, name: &str) -> io::Result<TrackId> {
        let process = Some(ProcessDescriptor { pid, name: name.into() });
        self.describe(TrackDescriptor { process, ..Default::default() })
    }

    /// Adds a track that only holds others.
    pub fn group(&mut self, parent: TrackId, name: &str) -> io::Result<TrackId> {
        let (parent_uuid, name) = (parent.0, name.into());
        self.describe(TrackDescriptor { parent_uuid, name, ..Default::default() })
    }

    /// Adds a thread of `process`, whose id is `pid`. Its slices nest.
    pub fn thread(
        &mut self,
        process: TrackId,
        pid: i32,
        tid: i32,
        name: &str,
    ) -> io::Result<Track> {
        let thread = Some(ThreadDescriptor { pid, tid, name: name.into() });
        let id = self.describe(TrackDescriptor { thread, ..Default::default() })?;
        Ok(Track { parent: process, name: name.into(), ids: vec![id], lanes: Lanes::nesting() })
    }

    /// Adds a track whose slices never nest, as two kernels that run at once do not.
    pub fn flat_track(&mut self, parent: TrackId, name: &str) -> io::Result<Track> {
        let ids = vec![self.group(parent, name)?];
        Ok(Track { parent, name: name.into(), ids, lanes: Lanes::flat() })
    }

    /// Adds a track whose slices nest, as a thread's do.
    pub fn nested_track(&mut self, parent: TrackId, name: &str) -> io::Result<Track> {
        Ok(Track { lanes: Lanes::nesting(), ..self.flat_track(parent, name)? })
    }

    /// Adds a slice. Those of a track must come in order of beginning, the longer first.
    pub fn slice(&mut self, track: &mut Track, slice: Slice, label: Label) -> io::Result<()> {
        self.end_slices(track, slice.begin_ns)?;
        let lane = track.lanes.place(slice);
        if lane == track.ids.len() {
            track.ids.push(self.group(track.parent, &track.name)?);
        }
        let mut packet = Packet { timestamp: Some(slice.begin_ns), ..Packet::in_sequence() };
        if self.dictionary.as_ref().is_none_or(|known| known.bytes > INTERNED_BYTES) {
            packet.sequence_flags = schema::INCREMENTAL_STATE_CLEARED;
            self.dictionary = None;
        }
        let Dictionary { names, keys, values, bytes } = self.dictionary.get_or_insert_default();
        packet.sequence_flags |= schema::NEEDS_INCREMENTAL_STATE;

        let mut new = InternedData::default();
        let annotations = label.arguments.chunk_by(|a, b| a.0 == b.0).map(|same| {
            let name_iid = keys.id(same[0].0, &mut new.annotation_names, bytes);
            let mut unnamed = |&(_, value): &(&str, Value)| {
                let mut annotation = Annotation::default();
                match value {
                    Value::Count(count) => annotation.uint_value = Some(count),
                    Value::Integer(integer) => annotation.int_value = Some(integer),
                    Value::Address(address) => annotation.pointer_value = Some(address),
                    Value::Real(real) => annotation.double_value = Some(real),
                    Value::Text(text) => {
                        annotation.text_iid = values.id(text, &mut new.annotation_values, bytes);
                    }
                }
                annotation
            };
            match same {
                [single] => Annotation { name_iid, ..unnamed(single) },
                _ => Annotation {
                    name_iid,
                    array_values: same.iter().map(unnamed).collect(),
                    ..Default::default()
                },
            }
        });
        let is_instant = slice.begin_ns == slice.end_ns;
        packet.track_event = Some(TrackEvent {
            annotations: annotations.collect(),
            kind: if is_instant { EventType::Instant } else { EventType::SliceBegin }.into(),
            name_iid: names.id(label.name, &mut new.event_names, bytes),
            track_uuid: track.ids[lane].0,
            flow_ids: label.flows.to_vec(),
            category_iid: 0,
        });
        packet.interned_data = (new != InternedData::default()).then_some(new);
        self.stream.push(&packet)
    }

    fn end_slices(&mut self, track: &mut Track, until_ns: u64) -> io::Result<()> {
        while let Some((lane, end_ns)) = track.lanes.pop_ended(until_ns) {
            let (kind, track_uuid) = (EventType::SliceEnd.into(), track.ids[lane].0);
            let track_event = Some(TrackEvent { kind, track_uuid, ..Default::default() });
            let timestamp = Some(end_ns);
            self.stream.push(&Packet { timestamp, track_event, ..Packet::in_sequence() })?;
        }
        Ok(())
    }

    /// Ends the slices that are still open on a track.
    pub fn close(&mut self, mut track: Track) -> io::Result<()> {
        self.end_slices(&mut track, u64::MAX)
    }

    /// Writes what is still buffered.
    pub fn finish(self) -> io::Result<()> {
        self.stream.finish()
    }
}
