//! The fast path for the begin and end events of nearly every region. Such an event is on the main
//! lane, has only the time annotation, and is not earlier than the previous one. It is filled in
//! from a template, whose variable-length fields come last.

use super::buffer::{Window, padded};
use super::{BEGIN_NS, END_NS, Label, Sequence, field};
use crate::schema::{EventType, TRACE_PACKET};

#[inline(always)]
const fn number(field: u32) -> u8 {
    (field << 3) as u8
}

#[inline(always)]
const fn message(field: u32) -> u8 {
    number(field) | 2
}

/// The size of the time annotation, with its key and length.
const STAMP_BYTES: usize = 13;

#[inline(always)]
const fn stamp(name_iid: u64) -> [u8; 5] {
    let (name, value) = (number(field::ANNOTATION_NAME_IID), number(field::UINT_VALUE));
    [message(field::ANNOTATION), STAMP_BYTES as u8 - 2, name, name_iid as u8, value]
}

/// The packet's length is filled in later.
#[inline(always)]
const fn head(kind: EventType, event_end: usize) -> [u8; 6] {
    let (packet, event) = (message(TRACE_PACKET), message(field::TRACK_EVENT));
    [packet, 0, event, event_end as u8 - 4, number(field::TYPE), kind as u8]
}

/// The bytes between the event and the packet's time, which are the same all through a sequence.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tail {
    bytes: [u8; 8],
    len: u8,
}

impl Tail {
    pub fn new(sequence_id: u32) -> Self {
        let mut bytes = vec![number(field::SEQUENCE_ID)];
        prost::encoding::encode_varint(sequence_id.into(), &mut bytes);
        bytes.push(number(field::TIMESTAMP));
        Self {
            bytes: std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)),
            len: bytes.len() as u8,
        }
    }
}

impl Sequence {
    #[inline(always)]
    pub(super) fn suits_template(&self, time_ns: u64) -> bool {
        (self.latest_ns..1 << 56).contains(&time_ns)
    }

    /// The label must have a name under 2^14 and a category under 127.
    #[inline(always)]
    pub(super) fn begin_plain(&mut self, label: Label, time_ns: u64) -> usize {
        const UUID_AT: usize = 12;
        const STAMP_AT: usize = UUID_AT + 8;
        let (start, uuid) = (self.buffer.len(), self.padded_uuid);
        let (name, category) = (label.name_iid, label.category as u8 + 1);
        let window = self.buffer.window();
        put(window, 0, head(EventType::SliceBegin, STAMP_AT + STAMP_BYTES));
        put(window, 6, [number(field::NAME_IID), name as u8 | 0x80, (name >> 7) as u8]);
        put(window, 9, [number(field::CATEGORY_IID), category, number(field::TRACK_UUID)]);
        put(window, UUID_AT, uuid);
        put(window, STAMP_AT, stamp(BEGIN_NS));
        let size = finish(window, STAMP_AT, self.tail, time_ns, &mut self.latest_ns);
        self.buffer.advance(size);
        start + UUID_AT
    }

    #[inline(always)]
    pub(super) fn end_plain(&mut self, time_ns: u64) {
        const STAMP_AT: usize = 6;
        let window = self.buffer.window();
        put(window, 0, head(EventType::SliceEnd, STAMP_AT + STAMP_BYTES));
        put(window, STAMP_AT, stamp(END_NS));
        let size = finish(window, STAMP_AT, self.tail, time_ns, &mut self.latest_ns);
        self.buffer.advance(size);
    }
}

#[inline(always)]
fn put<const N: usize>(window: &mut Window, at: usize, bytes: [u8; N]) {
    *window[at..].first_chunk_mut().expect("a template is far shorter") = bytes;
}

/// Writes the time into the stamp, and what follows. Returns the size of the packet.
#[inline(always)]
fn finish(
    window: &mut Window,
    stamp_at: usize,
    tail: Tail,
    time_ns: u64,
    latest_ns: &mut u64,
) -> usize {
    let event_end = stamp_at + STAMP_BYTES;
    put(window, event_end - 8, padded(time_ns));
    put(window, event_end, tail.bytes);
    let mut at = event_end as u8 + tail.len;
    let mut delta_ns = time_ns - std::mem::replace(latest_ns, time_ns);
    while delta_ns >= 0x80 {
        window[usize::from(at)] = delta_ns as u8 | 0x80;
        (at, delta_ns) = (at + 1, delta_ns >> 7);
    }
    window[usize::from(at)] = delta_ns as u8;
    window[1] = at - 1;
    usize::from(at) + 1
}
