//! Events that are encoded as they happen. Each thread has a [`Sequence`] of its own.
//!
//! A sequence has one track, and *lanes* beside it for slices that do not nest there. Whether a
//! slice nests may show only at its end, so every beginning has two bytes that name its lane, and
//! they can be overwritten later: in the buffer, or in the file.
//!
//! ```
//! use rocprof_perfetto::live::{Event, Lane, Owner, Process, Sequence};
//!
//! let process = Process { pid: 7, salt: 0x5eed };
//! let mut sequence = Sequence::new(process, 0, Owner::Thread { tid: 7 }, "main");
//! let label = sequence.label("solve", 0);
//! sequence.describe_category(0, "user");
//! sequence.begin(label, Event { time_ns: 100, is_stamped: true, annotate: None });
//! sequence.end(Lane::MAIN, Event { time_ns: 250, is_stamped: true, annotate: None });
//! let file = [process.describe("app").bytes(), sequence.buffer().bytes()].concat();
//! ```

mod annotations;
mod buffer;
mod plain;
pub mod read;
pub mod relay;
#[cfg(test)]
mod tests;

pub use annotations::Annotations;
pub use buffer::Buffer;
use buffer::{Cursor, padded};
use plain::Tail;

use crate::schema::{
    self, Clock, ClockSnapshot, EventType, InternedData, InternedText, Packet, PacketDefaults,
    ProcessDescriptor, ThreadDescriptor, TrackDescriptor, TrackEventDefaults,
};

/// The numbers of the fields that are encoded by hand.
mod field {
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const TIMESTAMP_CLOCK_ID: u32 = 58;

    pub const CATEGORY_IID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const FLOW_IDS: u32 = 47;

    pub const ANNOTATION_NAME_IID: u32 = 1;
    pub const UINT_VALUE: u32 = 3;
    pub const INT_VALUE: u32 = 4;
    pub const DOUBLE_VALUE: u32 = 5;
    pub const STRING_VALUE: u32 = 6;
    pub const POINTER_VALUE: u32 = 7;
    pub const ANNOTATION_NAME: u32 = 10;
}

/// The clock of a trace that names none, so that times are shown as they are given.
const TRACE_CLOCK: u32 = 6;
/// The first id for a sequence-scoped clock. Ours is incremental: each time is relative to the
/// previous event.
const DELTA_CLOCK: u32 = 64;
const BEGIN_NS: u64 = 1;
const END_NS: u64 = 2;
const LANE_BITS: u32 = 14;
const MAX_TEXT_BYTES: usize = 1 << 20;
const PACKET_KEY: u8 = (schema::TRACE_PACKET << 3 | 2) as u8;

/// The annotation on the end of a slice that was still open when its process ended.
pub const UNFINISHED: &str = "unfinished";
/// The length of a [`padding`].
pub const PADDING_BYTES: usize = 11;

/// The header of a packet of `size` bytes that readers skip, whatever its other bytes are. The size
/// must be at least [`PADDING_BYTES`], and under 256 MB.
pub fn padding(size: usize) -> [u8; PADDING_BYTES] {
    // Field 2047 is bytes that the schema does not have.
    const UNKNOWN_KEY: [u8; 2] = [0xfa, 0x7f];
    let [a, b, c, d, ..] = padded(size as u64 - 5);
    let [e, f, g, h, ..] = padded((size - PADDING_BYTES) as u64);
    [PACKET_KEY, a, b, c, d & 0x7f, UNKNOWN_KEY[0], UNKNOWN_KEY[1], e, f, g, h & 0x7f]
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

fn interned(iid: u64, text: &str) -> InternedText {
    InternedText { iid, text: clipped(text).into() }
}

/// The process that a trace belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    /// Its id.
    pub pid: i32,
    /// A random number. It keeps tracks apart when traces are joined with `cat`.
    pub salt: u64,
}

impl Process {
    /// The uuid of a track: always eight bytes as a varint, of which the first two are the lane.
    fn uuid(self, number: u64) -> u64 {
        1 << 55 | self.salt.wrapping_add(number) << LANE_BITS & ((1 << 55) - 1)
    }

    /// The packet that a trace starts with.
    pub fn describe(self, name: &str) -> Buffer {
        let process = Some(ProcessDescriptor { pid: self.pid, name: clipped(name).into() });
        let track = TrackDescriptor { uuid: self.uuid(0), process, ..Default::default() };
        let mut buffer = Buffer::default();
        buffer.push(&Packet { track_descriptor: Some(track), ..Packet::in_sequence() });
        buffer
    }
}

/// What a sequence's track belongs to.
#[derive(Clone, Copy, Debug)]
pub enum Owner {
    /// A thread of the process.
    Thread {
        /// Its id.
        tid: i32,
    },
    /// The process itself.
    Process,
}

/// A sequence's track, or one beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane(u16);

impl Lane {
    /// The track itself.
    pub const MAIN: Self = Self(0);

    /// What to write at the offset that [`Sequence::begin`] gave, to move the slice here.
    pub fn bytes(self) -> [u8; 2] {
        let [low, high, ..] = padded(self.0.into());
        [low, high]
    }
}

/// A name that its sequence has written, and a category.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    name_iid: u64,
    /// The number given to [`Sequence::describe_category`].
    pub category: u32,
}

/// When something happened, and what else is known of it.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    /// Its time, which may be earlier than that of the event before.
    pub time_ns: u64,
    /// Whether to repeat the time as the annotation `begin_ns` or `end_ns`.
    pub is_stamped: bool,
    /// Adds further annotations.
    pub annotate: Option<&'a dyn Fn(&mut Annotations)>,
}

/// The packets of one thread or track. They must reach the file in order, and none may be left out.
#[derive(Debug)]
pub struct Sequence {
    buffer: Buffer,
    id: u32,
    tail: Tail,
    latest_ns: u64,
    uuid: u64,
    padded_uuid: [u8; 8],
    names: u64,
    /// The categories that have been described. There are only a few.
    categories: Vec<u32>,
    lanes: u16,
    lane_parent: u64,
    lane_name: String,
    annotations: Annotations,
}

impl Sequence {
    /// Starts the sequence with this `number` in its process, and a track of this name.
    pub fn new(process: Process, number: u32, owner: Owner, name: &str) -> Self {
        let (uuid, name) = (process.uuid(u64::from(number) + 1), clipped(name).to_owned());
        let (track, lane_parent, lane_name) = match owner {
            Owner::Thread { tid } => {
                let thread = Some(ThreadDescriptor { pid: process.pid, tid, name });
                (TrackDescriptor { thread, ..Default::default() }, uuid, "overlapping".into())
            }
            Owner::Process => {
                let parent_uuid = process.uuid(0);
                let track =
                    TrackDescriptor { parent_uuid, name: name.clone(), ..Default::default() };
                (track, parent_uuid, name)
            }
        };
        // Sequence id 1 is used by the process's descriptor.
        let id = number.saturating_add(2);
        let mut sequence = Self {
            buffer: Buffer::default(),
            id,
            tail: Tail::new(id),
            latest_ns: 0,
            uuid,
            padded_uuid: padded(uuid),
            names: 0,
            categories: Vec::new(),
            lanes: 0,
            lane_parent,
            lane_name,
            annotations: Annotations::default(),
        };
        // Both clocks start at zero in every sequence. Perfetto refuses snapshots that go back in
        // time, as they would in joined traces.
        let clock = |id| Clock { id, timestamp: 0, is_incremental: id == DELTA_CLOCK };
        sequence.push(Packet {
            sequence_flags: schema::INCREMENTAL_STATE_CLEARED,
            clock_snapshot: Some(ClockSnapshot {
                clocks: [TRACE_CLOCK, DELTA_CLOCK].map(clock).into(),
            }),
            defaults: Some(PacketDefaults {
                track_event: Some(TrackEventDefaults { track_uuid: uuid }),
                timestamp_clock_id: DELTA_CLOCK,
            }),
            ..Default::default()
        });
        sequence.describe(TrackDescriptor { uuid, ..track });
        let annotation_names = vec![interned(BEGIN_NS, "begin_ns"), interned(END_NS, "end_ns")];
        sequence.intern(InternedData { annotation_names, ..Default::default() });
        sequence
    }

    fn push(&mut self, packet: Packet) {
        self.buffer.push(&Packet { sequence_id: self.id, ..packet });
    }

    fn describe(&mut self, track: TrackDescriptor) {
        self.push(Packet { track_descriptor: Some(track), ..Default::default() });
    }

    fn intern(&mut self, data: InternedData) {
        self.push(Packet { interned_data: Some(data), ..Default::default() });
    }

    /// The number that its packets carry.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The packets so far. The caller may swap it for an empty one.
    pub fn buffer(&mut self) -> &mut Buffer {
        &mut self.buffer
    }

    /// How many bytes the buffer holds.
    #[inline]
    pub fn buffered(&self) -> usize {
        self.buffer.len()
    }

    /// Writes a name. The caller keeps the label, so as to write each name once.
    pub fn label(&mut self, name: &str, category: u32) -> Label {
        self.names += 1;
        let event_names = vec![interned(self.names, name)];
        self.intern(InternedData { event_names, ..Default::default() });
        Label { name_iid: self.names, category }
    }

    /// Names a category, before the first event that has it. Later calls for it do nothing.
    pub fn describe_category(&mut self, category: u32, name: &str) {
        if !self.categories.contains(&category) {
            self.categories.push(category);
            let categories = vec![interned(u64::from(category) + 1, name)];
            self.intern(InternedData { categories, ..Default::default() });
        }
    }

    /// Adds a lane, unless there are 16,383.
    pub fn add_lane(&mut self) -> Option<Lane> {
        self.lanes = Some(self.lanes + 1).filter(|lanes| lanes >> LANE_BITS == 0)?;
        let (uuid, name) = (self.uuid | u64::from(self.lanes), self.lane_name.clone());
        let parent_uuid = self.lane_parent;
        self.describe(TrackDescriptor { uuid, parent_uuid, name, ..Default::default() });
        Some(Lane(self.lanes))
    }

    /// Begins a slice on the main lane. Returns where in the buffer its [`Lane::bytes`] are.
    #[inline(always)]
    pub fn begin(&mut self, label: Label, event: Event) -> usize {
        if self.is_plain(event) && label.name_iid < 1 << 14 && label.category < 127 {
            return self.begin_plain(label, event.time_ns);
        }
        self.begin_any(label, event)
    }

    #[cold]
    fn begin_any(&mut self, label: Label, event: Event) -> usize {
        let (start, uuid) = (self.buffer.len(), self.padded_uuid);
        self.event(EventType::SliceBegin, event, |cursor| {
            write_label(cursor, label);
            cursor.padded_number(field::TRACK_UUID, uuid);
            start + usize::from(cursor.at) - uuid.len()
        })
    }

    /// Ends the slice of a lane that began last.
    #[inline(always)]
    pub fn end(&mut self, lane: Lane, event: Event) {
        if lane == Lane::MAIN && self.is_plain(event) {
            self.end_plain(event.time_ns);
        } else {
            self.end_any(lane, event);
        }
    }

    #[cold]
    fn end_any(&mut self, lane: Lane, event: Event) {
        let uuid = self.uuid | u64::from(lane.0);
        self.event(EventType::SliceEnd, event, |cursor| {
            if lane != Lane::MAIN {
                cursor.long_number(field::TRACK_UUID, uuid);
            }
        });
    }

    /// Marks a moment on the main lane.
    pub fn instant(&mut self, label: Label, event: Event) {
        self.event(EventType::Instant, event, |cursor| write_label(cursor, label));
    }

    #[inline(always)]
    fn is_plain(&self, event: Event) -> bool {
        event.is_stamped && event.annotate.is_none() && self.suits_template(event.time_ns)
    }

    #[inline(always)]
    fn event<T>(
        &mut self,
        kind: EventType,
        event: Event,
        write_fields: impl FnOnce(&mut Cursor) -> T,
    ) -> T {
        match event.annotate {
            None => self.write_event::<false, T>(kind, event, write_fields),
            Some(annotate) => self.annotated_event(kind, event, annotate, write_fields),
        }
    }

    #[inline(never)]
    fn annotated_event<T>(
        &mut self,
        kind: EventType,
        event: Event,
        annotate: &dyn Fn(&mut Annotations),
        write_fields: impl FnOnce(&mut Cursor) -> T,
    ) -> T {
        self.annotations.encoded.clear();
        annotate(&mut self.annotations);
        let result = self.write_event::<true, T>(kind, event, write_fields);
        self.buffer.extend(&self.annotations.encoded);
        result
    }

    /// Writes a packet except for the caller's annotations, which are appended afterwards.
    #[inline(always)]
    fn write_event<const ANNOTATED: bool, T>(
        &mut self,
        kind: EventType,
        event: Event,
        write_fields: impl FnOnce(&mut Cursor) -> T,
    ) -> T {
        let more = if ANNOTATED { self.annotations.encoded.len() } else { 0 };
        let (id, delta_ns) = (self.id, event.time_ns.checked_sub(self.latest_ns));
        self.latest_ns = self.latest_ns.max(event.time_ns);
        self.buffer.write(
            #[inline(always)]
            |cursor| {
                let packet = cursor.open(schema::TRACE_PACKET, ANNOTATED);
                if let Some(delta_ns) = delta_ns {
                    cursor.number(field::TIMESTAMP, delta_ns);
                } else {
                    cursor.number(field::TIMESTAMP, event.time_ns);
                    cursor.number(field::TIMESTAMP_CLOCK_ID, TRACE_CLOCK.into());
                }
                cursor.number(field::SEQUENCE_ID, id.into());
                let track_event = cursor.open(field::TRACK_EVENT, ANNOTATED);
                cursor.number(field::TYPE, kind as u64);
                let result = write_fields(cursor);
                if event.is_stamped {
                    write_stamp(cursor, kind, event.time_ns);
                }
                cursor.close(track_event, more);
                cursor.close(packet, more);
                result
            },
        )
    }
}

#[inline(always)]
fn write_label(cursor: &mut Cursor, label: Label) {
    cursor.number(field::NAME_IID, label.name_iid);
    cursor.number(field::CATEGORY_IID, u64::from(label.category) + 1);
}

#[inline(always)]
fn write_stamp(cursor: &mut Cursor, kind: EventType, time_ns: u64) {
    let name = if matches!(kind, EventType::SliceEnd) { END_NS } else { BEGIN_NS };
    let stamp = cursor.open(field::ANNOTATION, false);
    cursor.number(field::ANNOTATION_NAME_IID, name);
    cursor.long_number(field::UINT_VALUE, time_ns);
    cursor.close(stamp, 0);
}
