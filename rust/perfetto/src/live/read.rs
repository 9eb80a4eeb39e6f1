//! Reads back a trace that [`Sequence`](super::Sequence)s wrote, even if a kill cut it short.
//!
//! This is not a reader for any Perfetto trace. It relies on how the sequences number their names,
//! tracks and clocks.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};

use prost::Message;

use super::{BEGIN_NS, Buffer, END_NS, PACKET_KEY, Process, TRACE_CLOCK, UNFINISHED};
use crate::schema::{Annotation, EventType, Packet, TrackEvent};

/// What the first packet of a trace says.
#[derive(Clone, Debug)]
pub struct TraceHeader {
    /// The process's id.
    pub pid: i32,
    /// Its program.
    pub name: String,
    /// A random number, which only copies of the trace share.
    pub uuid: u64,
    packet_size: u64,
}

impl TraceHeader {
    /// Returns `None` if the input does not start as our traces do.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        /// The packet holds little more than a name, which has at most 1 MiB.
        const MAX_BYTES: u64 = 2 << 20;
        Ok(match read_packet(&mut input.take(MAX_BYTES), &mut Vec::new())? {
            Next::Packet(packet, size) => Self::of(&packet, size),
            Next::End | Next::Cut | Next::Damage => None,
        })
    }

    fn of(packet: &Packet, packet_size: u64) -> Option<Self> {
        let track = packet.track_descriptor.as_ref().filter(|track| track.uuid >> 55 == 1)?;
        let process = track.process.as_ref()?;
        Some(Self { pid: process.pid, name: process.name.clone(), uuid: track.uuid, packet_size })
    }

    /// Whether the trace is this process's.
    pub fn is_of(&self, process: Process) -> bool {
        self.uuid == process.uuid(0)
    }
}

/// The beginning of a slice, or an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenSlice {
    /// An index into [`ReadSequence::names`].
    pub name: u32,
    /// A key of [`ReadSequence::categories`].
    pub category: u64,
    /// When it began.
    pub begin_ns: u64,
    /// Whether it has the annotation `begin_ns`.
    pub is_stamped: bool,
    track_uuid: u64,
}

/// What an event does.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// A slice begins.
    Begin(OpenSlice),
    /// A slice ends.
    End {
        /// The slice.
        slice: OpenSlice,
        /// The slices of its sequence that began later and are still open.
        above: &'a [OpenSlice],
        /// When it ends.
        time_ns: u64,
    },
    /// A moment is marked.
    Instant(OpenSlice),
}

/// An event that has been read.
#[derive(Clone, Copy)]
pub struct ReadEvent<'a> {
    /// The number that its sequence was created with.
    pub number: u32,
    /// The sequence's state after the event.
    pub sequence: &'a ReadSequence,
    /// What it does.
    pub step: Step<'a>,
    /// Whether it has the annotation `begin_ns` or `end_ns`.
    pub is_stamped: bool,
    event: &'a TrackEvent,
}

impl ReadEvent<'_> {
    /// The value of an annotation that is a count or an address.
    pub fn annotation(&self, name: &str) -> Option<u64> {
        let found = self.event.annotations.iter().find(|annotation| annotation.name == name)?;
        found.uint_value.or(found.pointer_value)
    }

    /// The id of its first flow.
    pub fn flow(&self) -> Option<u64> {
        self.event.flow_ids.first().copied()
    }
}

/// What one sequence has written.
#[derive(Default)]
pub struct ReadSequence {
    /// The id of its thread, or `None` if its track belongs to the process.
    pub tid: Option<i32>,
    /// The name of its thread or track.
    pub track_name: String,
    /// The names of its events. A name may occur more than once.
    pub names: Vec<String>,
    /// The names of its categories.
    pub categories: BTreeMap<u64, String>,
    /// The slices that have not ended, in the order in which they began.
    pub open: Vec<OpenSlice>,
    /// The time of its latest event.
    pub latest_ns: u64,
    /// The time of its latest event that has the annotation `begin_ns` or `end_ns`.
    pub latest_stamp_ns: u64,
    track_uuid: u64,
    clock_ns: u64,
}

/// What one process's trace holds.
#[derive(Default)]
pub struct Contents {
    /// The key is the number that the sequence was created with.
    pub sequences: BTreeMap<u32, ReadSequence>,
    /// The number of bytes up to the end of the last whole packet.
    pub length: u64,
    /// Whether the bytes after that are something other than an interrupted write.
    pub is_damaged: bool,
    /// Whether the file ends inside a packet.
    pub is_cut: bool,
    /// The header of the next trace, if several were joined with `cat`.
    pub next: Option<TraceHeader>,
}

impl Contents {
    /// Reads the packets that follow `header`, and passes each event to `visit`.
    pub fn read(
        input: &mut impl BufRead,
        header: &TraceHeader,
        mut visit: impl FnMut(ReadEvent),
    ) -> io::Result<Self> {
        let (mut contents, mut bytes) = (Self::default(), Vec::new());
        contents.length = header.packet_size;
        while !contents.is_damaged && !contents.is_cut && contents.next.is_none() {
            match read_packet(input, &mut bytes)? {
                Next::Packet(packet, size) => contents.add(packet, size, &mut visit),
                Next::Damage => contents.is_damaged = true,
                Next::Cut => contents.is_cut = true,
                Next::End => break,
            }
        }
        Ok(contents)
    }

    fn add(&mut self, packet: Packet, size: u64, visit: &mut impl FnMut(ReadEvent)) {
        match packet.sequence_id.checked_sub(2) {
            // This is the next trace's header, or the padding at the end of a mapped file.
            None => self.next = TraceHeader::of(&packet, size),
            Some(number) => {
                match self.sequences.entry(number).or_default().add(number, packet, visit) {
                    Some(()) => self.length += size,
                    None => self.is_damaged = true,
                }
            }
        }
    }

    /// The packets that end the open slices at `end_ns`, each with the annotation `unfinished`.
    pub fn endings(&self, end_ns: u64) -> Buffer {
        let mut buffer = Buffer::default();
        for (number, sequence) in &self.sequences {
            for slice in sequence.open.iter().rev() {
                let name = UNFINISHED.into();
                let event = TrackEvent {
                    kind: EventType::SliceEnd as i32,
                    track_uuid: slice.track_uuid,
                    annotations: vec![Annotation {
                        name,
                        uint_value: Some(1),
                        ..Default::default()
                    }],
                    ..Default::default()
                };
                buffer.push(&Packet {
                    sequence_id: number + 2,
                    timestamp: Some(end_ns.max(sequence.latest_ns)),
                    timestamp_clock_id: Some(TRACE_CLOCK),
                    track_event: Some(event),
                    ..Default::default()
                });
            }
        }
        buffer
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly every value is a packet")]
enum Next {
    /// A packet, and its size in the file.
    Packet(Packet, u64),
    /// The end of the file, or of what was written before a kill.
    End,
    /// The file ends inside a packet.
    Cut,
    Damage,
}

/// `bytes` is a buffer that the caller keeps for its memory.
fn read_packet(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<Next> {
    let mut head = input.by_ref().bytes();
    match head.next().transpose()? {
        Some(PACKET_KEY) => {}
        // An interrupted write to a mapped file leaves a zero.
        None | Some(0) => return Ok(Next::End),
        Some(_) => return Ok(Next::Damage),
    }
    let mut length = 0;
    for index in 0..5 {
        let Some(byte) = head.next().transpose()? else { return Ok(Next::Cut) };
        length |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            bytes.clear();
            if (input.take(length).read_to_end(bytes)? as u64) < length {
                return Ok(Next::Cut);
            }
            let packet = Packet::decode(&**bytes);
            return Ok(packet.map_or(Next::Damage, |it| Next::Packet(it, 2 + index + length)));
        }
    }
    Ok(Next::Damage)
}

impl ReadSequence {
    /// Returns `None` if the packet contradicts the earlier ones.
    fn add(
        &mut self,
        number: u32,
        packet: Packet,
        visit: &mut impl FnMut(ReadEvent),
    ) -> Option<()> {
        let Some(event) = &packet.track_event else {
            self.add_definitions(packet);
            return Some(());
        };
        let mut time_ns = packet.timestamp?;
        if packet.timestamp_clock_id.is_none() {
            self.clock_ns = self.clock_ns.checked_add(time_ns)?;
            time_ns = self.clock_ns;
        }
        self.latest_ns = self.latest_ns.max(time_ns);
        let is_stamped =
            event.annotations.iter().any(|it| matches!(it.name_iid, BEGIN_NS | END_NS));
        if is_stamped {
            self.latest_stamp_ns = time_ns;
        }
        let track_uuid = if event.track_uuid == 0 { self.track_uuid } else { event.track_uuid };
        let step = if event.kind == EventType::SliceEnd as i32 {
            let index = self.open.iter().rposition(|open| open.track_uuid == track_uuid)?;
            let slice = self.open.remove(index);
            Step::End { slice, above: &self.open[index..], time_ns }
        } else {
            let name = event.name_iid.checked_sub(1).filter(|&at| at < self.names.len() as u64)?;
            let (name, category) = (name as u32, event.category_iid);
            let slice = OpenSlice { name, category, begin_ns: time_ns, is_stamped, track_uuid };
            if event.kind == EventType::SliceBegin as i32 {
                self.open.push(slice);
                Step::Begin(slice)
            } else {
                Step::Instant(slice)
            }
        };
        visit(ReadEvent { number, sequence: self, step, is_stamped, event });
        Some(())
    }

    fn add_definitions(&mut self, packet: Packet) {
        if let Some(defaults) = packet.defaults.and_then(|defaults| defaults.track_event) {
            self.track_uuid = defaults.track_uuid;
        }
        if let Some(track) = packet.track_descriptor.filter(|track| track.uuid == self.track_uuid) {
            self.tid = track.thread.as_ref().map(|thread| thread.tid);
            self.track_name = track.thread.map_or(track.name, |thread| thread.name);
        }
        if let Some(interned) = packet.interned_data {
            self.names.extend(interned.event_names.into_iter().map(|name| name.text));
            self.categories.extend(interned.categories.into_iter().map(|it| (it.iid, it.text)));
        }
    }
}
