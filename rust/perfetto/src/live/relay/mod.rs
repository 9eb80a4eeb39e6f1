//! What the region library sends to `rocprof-traced-relay`, and the packets that become of it.
//!
//! The stream is a trace, as the file would have it, with two more fields between the packets:
//! [`lane_change`] and [`sequence_end`]. It cannot go to `traced` as it is. The daemon numbers the
//! sequences itself, lets nothing be overwritten, and may keep any part of what it is given. So a
//! [`Translator`] makes packets that need no others, apart from the descriptors of their tracks.

mod sequence;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint, message, uint32};
use sequence::SequenceState;

use crate::schema::{InternedData, PacketDefaults, TRACE_PACKET};

/// The relay's first line if it has found a daemon. The number is the version of this stream.
pub const GREETING: &str = "ready 1";
/// The relay's last line. Those between the two are warnings.
pub const FAREWELL: &str = "done";

const LANE_CHANGE: u32 = 2;
const SEQUENCE_END: u32 = 3;
/// The size of a key and a varint.
const MAX_HEADER_BYTES: usize = 11;

#[derive(Message)]
struct LaneChange {
    /// The offset in the file, which counts only packets.
    #[prost(uint64, tag = "1")]
    offset: u64,
    #[prost(bytes = "vec", tag = "2")]
    bytes: Vec<u8>,
}

/// Stands for overwriting the file at `offset` with [`Lane::bytes`](super::Lane::bytes).
pub fn lane_change(offset: u64, bytes: &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    message::encode(LANE_CHANGE, &LaneChange { offset, bytes: bytes.into() }, &mut field);
    field
}

/// Says that the sequence with this [`id`](super::Sequence::id) has no more packets.
pub fn sequence_end(id: u32) -> Vec<u8> {
    let mut field = Vec::new();
    uint32::encode(SEQUENCE_END, &id, &mut field);
    field
}

/// A packet, with the parts that are passed on left encoded.
#[derive(Message)]
struct Incoming {
    #[prost(uint64, tag = "8")]
    timestamp: u64,
    #[prost(uint32, tag = "10")]
    sequence_id: u32,
    #[prost(bytes = "vec", optional, tag = "11")]
    track_event: Option<Vec<u8>>,
    #[prost(message, optional, tag = "12")]
    interned_data: Option<InternedData>,
    #[prost(uint32, optional, tag = "58")]
    timestamp_clock_id: Option<u32>,
    #[prost(message, optional, tag = "59")]
    defaults: Option<PacketDefaults>,
    #[prost(bytes = "vec", optional, tag = "60")]
    track_descriptor: Option<Vec<u8>>,
}

/// A `TracePacket` for the daemon.
#[derive(Clone, Debug)]
pub struct Outgoing {
    /// Its fields.
    pub bytes: Vec<u8>,
    /// The category of an event, also of an end. A track's descriptor has none.
    pub category: Option<Rc<str>>,
}

/// Reads the stream.
#[derive(Default)]
pub struct Translator {
    /// The start of a field that has not arrived completely.
    unread: Vec<u8>,
    /// How long the file would be.
    offset: u64,
    /// These are ordered, so that the process is described first.
    sequences: BTreeMap<u32, SequenceState>,
}

impl Translator {
    /// Takes the next bytes, cut anywhere, and adds to `out` the packets that they complete.
    pub fn feed(&mut self, bytes: &[u8], out: &mut Vec<Outgoing>) -> io::Result<()> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut rest = &unread[..];
        while let Some(field) = Field::take(&mut rest) {
            self.read(&field, out)?;
        }
        if rest.len() >= MAX_HEADER_BYTES && Field::header(&mut { rest }).is_none() {
            return Err(invalid("no field starts here"));
        }
        unread.drain(..unread.len() - rest.len());
        self.unread = unread;
        Ok(())
    }

    fn read(&mut self, field: &Field, out: &mut Vec<Outgoing>) -> io::Result<()> {
        match field.number {
            TRACE_PACKET => {
                let packet = Incoming::decode(field.contents)?;
                let place = self.offset..self.offset + field.whole.len() as u64;
                self.offset = place.end;
                self.sequences.entry(packet.sequence_id).or_default().read(packet, place, out)
            }
            LANE_CHANGE => {
                let LaneChange { offset, bytes } = LaneChange::decode(field.contents)?;
                let bytes = bytes.try_into().map_err(|_| invalid("a lane has two bytes"))?;
                let is_found = self.sequences.values_mut().any(|one| one.move_slice(offset, bytes));
                is_found.then_some(()).ok_or_else(|| invalid("no open slice is at that offset"))
            }
            SEQUENCE_END => {
                // `tracks` must describe all that this call has put out, so the state stays until
                // `forget_ended`.
                self.sequences.entry(field.value as u32).or_default().has_ended = true;
                Ok(())
            }
            _ => Err(invalid("an unknown field")),
        }
    }

    /// The descriptors of the tracks, for a session that has missed them.
    pub fn tracks(&self) -> impl Iterator<Item = &Outgoing> {
        self.sequences.values().flat_map(|sequence| &sequence.tracks)
    }

    /// The events that are held back until their slices end, for a session that will not see those
    /// ends.
    pub fn unfinished(&self) -> Vec<Outgoing> {
        self.sequences.values().flat_map(SequenceState::unfinished).collect()
    }

    /// Frees the names and tracks of the sequences that have ended.
    pub fn forget_ended(&mut self) {
        self.sequences.retain(|_, sequence| !sequence.is_finished());
    }
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// A raw field of a message. prost would drop the fields that our structs do not declare.
struct Field<'a> {
    number: u32,
    /// The value, if it is a varint.
    value: u64,
    /// The payload, if it has any other type.
    contents: &'a [u8],
    /// The whole field, with its key.
    whole: &'a [u8],
}

impl<'a> Field<'a> {
    /// Reads up to the contents. Returns the number, the value and the length of the contents.
    fn header(bytes: &mut &[u8]) -> Option<(u32, u64, u64)> {
        match decode_key(bytes).ok()? {
            (number, WireType::Varint) => Some((number, decode_varint(bytes).ok()?, 0)),
            (number, WireType::LengthDelimited) => Some((number, 0, decode_varint(bytes).ok()?)),
            (number, WireType::SixtyFourBit) => Some((number, 0, 8)),
            (number, WireType::ThirtyTwoBit) => Some((number, 0, 4)),
            _ => None,
        }
    }

    /// Removes the first field from `bytes`, if it is all there.
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut rest = *bytes;
        let (number, value, length) = Self::header(&mut rest)?;
        let (contents, rest) = rest.split_at_checked(length.try_into().ok()?)?;
        let whole = &bytes[..bytes.len() - rest.len()];
        *bytes = rest;
        Some(Self { number, value, contents, whole })
    }
}
