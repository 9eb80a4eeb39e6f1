//! Reads back the trace of a process that ended without completing it.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};

use prost::Message;

use super::{BEGIN_NS, Buffer, END_NS, PACKET_KEY, Process, TRACE_CLOCK, UNFINISHED};
use crate::schema::{Annotation, EventType, Packet, TrackEvent};

/// A slice that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenSlice {
    /// The place of its name among those of its sequence.
    pub name: u32,
    /// When it began.
    pub begin_ns: u64,
    /// Whether it has the annotation `begin_ns`.
    pub is_stamped: bool,
    track_uuid: u64,
}

/// A beginning or an end.
pub enum Step<'a> {
    /// This slice begins.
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
}

/// What one sequence has written.
#[derive(Default)]
pub struct ReadSequence {
    /// Its names, in order.
    pub names: Vec<String>,
    /// The slices that have not ended, in the order of their beginnings.
    pub open: Vec<OpenSlice>,
    /// The latest of its times.
    pub latest_ns: u64,
    /// The latest of those that are repeated as `begin_ns` or `end_ns`.
    pub latest_stamp_ns: u64,
    track_uuid: u64,
    clock_ns: u64,
}

/// What a file holds.
#[derive(Default)]
pub struct Contents {
    /// By the number that each was made with.
    pub sequences: BTreeMap<u32, ReadSequence>,
    /// Where the last whole packet ends.
    pub length: u64,
    /// Whether something follows there that a write which was cut short cannot have left.
    pub is_damaged: bool,
}

impl Contents {
    /// Reads a trace, and passes each step to `visit` with the number and the names of its
    /// sequence. `None` if the trace is not of this process.
    pub fn read(
        mut input: impl BufRead,
        process: Process,
        mut visit: impl FnMut(u32, &[String], Step),
    ) -> io::Result<Option<Self>> {
        let (mut contents, mut bytes) = (Self::default(), Vec::new());
        while let Some(size) = read_packet(&mut input, &mut bytes, &mut contents.is_damaged)? {
            let Ok(packet) = Packet::decode(&*bytes) else {
                contents.is_damaged = true;
                break;
            };
            let uuid = packet.track_descriptor.as_ref().map(|track| track.uuid);
            if contents.length == 0 && uuid != Some(process.uuid(0)) || packet.sequence_id == 0 {
                // Padding belongs to no sequence, and is the last packet.
                break;
            }
            if let Some(number) = packet.sequence_id.checked_sub(2)
                && contents
                    .sequences
                    .entry(number)
                    .or_default()
                    .add(number, packet, &mut visit)
                    .is_none()
            {
                contents.is_damaged = true;
                break;
            }
            contents.length += size;
        }
        Ok((contents.length > 0).then_some(contents))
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

/// Returns the packet's size in the file, or `None` if no whole packet follows.
fn read_packet(
    input: &mut impl BufRead,
    bytes: &mut Vec<u8>,
    is_damaged: &mut bool,
) -> io::Result<Option<u64>> {
    let mut head = input.by_ref().bytes();
    match head.next().transpose()? {
        Some(PACKET_KEY) => {}
        // A zero is where a write to a mapped file was cut short.
        key => {
            *is_damaged = key.is_some_and(|key| key != 0);
            return Ok(None);
        }
    }
    let mut length = 0;
    for place in 0..5 {
        let Some(byte) = head.next().transpose()? else { return Ok(None) };
        length |= u64::from(byte & 0x7f) << (7 * place);
        if byte < 0x80 {
            bytes.clear();
            let is_whole = input.take(length).read_to_end(bytes)? as u64 == length;
            return Ok(is_whole.then_some(2 + place + length));
        }
    }
    *is_damaged = true;
    Ok(None)
}

impl ReadSequence {
    /// Returns `None` if the packet does not fit the earlier ones.
    fn add(
        &mut self,
        number: u32,
        packet: Packet,
        visit: &mut impl FnMut(u32, &[String], Step),
    ) -> Option<()> {
        if let Some(defaults) = packet.defaults.and_then(|defaults| defaults.track_event) {
            self.track_uuid = defaults.track_uuid;
        }
        let names = packet.interned_data.into_iter().flat_map(|data| data.event_names);
        self.names.extend(names.map(|name| name.text));
        let Some(event) = packet.track_event else { return Some(()) };
        let mut time_ns = packet.timestamp?;
        if packet.timestamp_clock_id.is_none() {
            self.clock_ns = self.clock_ns.checked_add(time_ns)?;
            time_ns = self.clock_ns;
        }
        self.latest_ns = self.latest_ns.max(time_ns);
        let is_stamped =
            event.annotations.iter().any(|own| matches!(own.name_iid, BEGIN_NS | END_NS));
        if is_stamped {
            self.latest_stamp_ns = time_ns;
        }
        let track_uuid = if event.track_uuid == 0 { self.track_uuid } else { event.track_uuid };
        if event.kind == EventType::SliceBegin as i32 {
            let name = event.name_iid.checked_sub(1).filter(|&at| at < self.names.len() as u64)?;
            let slice = OpenSlice { name: name as u32, begin_ns: time_ns, is_stamped, track_uuid };
            self.open.push(slice);
            visit(number, &self.names, Step::Begin(slice));
        } else if event.kind == EventType::SliceEnd as i32 {
            let place = self.open.iter().rposition(|open| open.track_uuid == track_uuid)?;
            let slice = self.open.remove(place);
            visit(number, &self.names, Step::End { slice, above: &self.open[place..], time_ns });
        }
        Some(())
    }
}
