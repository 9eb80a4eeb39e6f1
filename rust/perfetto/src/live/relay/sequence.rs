//! Makes each packet self-contained, by resolving its interned names, relative time and default
//! track.
//!
//! A begin event is held back until its slice ends, because only then is its lane certain. Perfetto
//! sorts by time but keeps events of equal time in order of arrival, so those are held back behind
//! it.

use std::ops::Range;
use std::rc::Rc;
use std::{io, iter};

use foldhash::HashMap;
use prost::encoding::{uint32, uint64};

use super::{Field, Incoming, Outgoing, invalid};
use crate::live::annotations::delimited;
use crate::live::{LANE_BITS, field};
use crate::schema::{EventType, InternedText};

/// `CLOCK_MONOTONIC`. The daemon records how that relates to the clock of its trace.
const MONOTONIC_CLOCK: u32 = 3;
const NAME: u32 = 23;
const CATEGORY: u32 = 22;
const TRACK_DESCRIPTOR: u32 = 60;

#[derive(Default)]
struct Texts(HashMap<u64, Rc<str>>);

impl Texts {
    fn add(&mut self, texts: Vec<InternedText>) {
        self.0.extend(texts.into_iter().map(|one| (one.iid, one.text.into())));
    }

    fn get(&self, iid: u64) -> io::Result<&Rc<str>> {
        self.0.get(&iid).ok_or_else(|| invalid("a name was never given"))
    }
}

#[derive(Default)]
struct Event {
    kind: u64,
    time_ns: u64,
    track: u64,
    category: Option<Rc<str>>,
    /// The encoded fields, except for the track.
    fields: Vec<u8>,
}

impl Event {
    fn packet(&self) -> Outgoing {
        let mut event = Vec::with_capacity(self.fields.len() + 16);
        uint64::encode(field::TRACK_UUID, &self.track, &mut event);
        event.extend_from_slice(&self.fields);
        let mut bytes = Vec::with_capacity(event.len() + 24);
        uint64::encode(field::TIMESTAMP, &self.time_ns, &mut bytes);
        uint32::encode(field::TIMESTAMP_CLOCK_ID, &MONOTONIC_CLOCK, &mut bytes);
        delimited(field::TRACK_EVENT, &event, &mut bytes);
        Outgoing { bytes, category: self.category.clone() }
    }
}

struct OpenSlice {
    begin: Event,
    /// The byte range of its packet in the file.
    place: Range<u64>,
    /// Later events of the same time.
    waiting: Vec<Outgoing>,
}

#[derive(Default)]
pub struct SequenceState {
    pub tracks: Vec<Outgoing>,
    pub has_ended: bool,
    latest_ns: u64,
    main_track: u64,
    categories: Texts,
    names: Texts,
    annotation_names: Texts,
    open: Vec<OpenSlice>,
}

impl SequenceState {
    pub fn read(
        &mut self,
        packet: Incoming,
        place: Range<u64>,
        out: &mut Vec<Outgoing>,
    ) -> io::Result<()> {
        if let Some(defaults) = packet.defaults.and_then(|defaults| defaults.track_event) {
            self.main_track = defaults.track_uuid;
        }
        if let Some(new) = packet.interned_data {
            self.categories.add(new.categories);
            self.names.add(new.event_names);
            self.annotation_names.add(new.annotation_names);
        }
        if let Some(descriptor) = packet.track_descriptor {
            let mut track = Outgoing { bytes: Vec::new(), category: None };
            delimited(TRACK_DESCRIPTOR, &descriptor, &mut track.bytes);
            out.push(track.clone());
            self.tracks.push(track);
        }
        let Some(fields) = packet.track_event else { return Ok(()) };
        let time_ns = match packet.timestamp_clock_id {
            Some(_) => packet.timestamp,
            None => self.latest_ns.wrapping_add(packet.timestamp),
        };
        self.latest_ns = self.latest_ns.max(time_ns);
        let mut event = self.expand(&fields, time_ns)?;
        if event.kind == EventType::SliceBegin as u64 {
            self.open.push(OpenSlice { begin: event, place, waiting: Vec::new() });
            return Ok(());
        }
        if event.kind == EventType::SliceEnd as u64 {
            let depth = self.open.iter().rposition(|slice| slice.begin.track == event.track);
            let depth = depth.ok_or_else(|| invalid("an end has no beginning"))?;
            let OpenSlice { begin, waiting, .. } = self.open.remove(depth);
            self.queue(depth, &begin, out).extend(iter::once(begin.packet()).chain(waiting));
            event.category = begin.category;
        }
        self.queue(self.open.len(), &event, out).push(event.packet());
        Ok(())
    }

    /// Where an event goes that came after the first `depth` of the open slices.
    fn queue<'a>(
        &'a mut self,
        depth: usize,
        event: &Event,
        out: &'a mut Vec<Outgoing>,
    ) -> &'a mut Vec<Outgoing> {
        // A slice that began out of order will move to a lane, and may lie between the others.
        let outer = self.open[..depth].iter_mut().rev();
        let mut later = outer.take_while(|slice| slice.begin.time_ns >= event.time_ns);
        let tied = later.find(|slice| slice.begin.time_ns == event.time_ns);
        tied.map_or(out, |slice| &mut slice.waiting)
    }

    fn expand(&self, mut fields: &[u8], time_ns: u64) -> io::Result<Event> {
        let mut event = Event { time_ns, track: self.main_track, ..Event::default() };
        let out = &mut event.fields;
        out.reserve(fields.len() + 64);
        while let Some(one) = Field::take(&mut fields) {
            match one.number {
                field::TRACK_UUID => event.track = one.value,
                field::NAME_IID => delimited(NAME, self.names.get(one.value)?.as_bytes(), out),
                field::CATEGORY_IID => {
                    let category = event.category.insert(self.categories.get(one.value)?.clone());
                    delimited(CATEGORY, category.as_bytes(), out);
                }
                field::ANNOTATION => delimited(one.number, &self.annotation(one.contents)?, out),
                field::TYPE => {
                    event.kind = one.value;
                    out.extend_from_slice(one.whole);
                }
                _ => out.extend_from_slice(one.whole),
            }
        }
        Ok(event)
    }

    fn annotation(&self, mut fields: &[u8]) -> io::Result<Vec<u8>> {
        let mut out = Vec::with_capacity(fields.len() + 16);
        while let Some(one) = Field::take(&mut fields) {
            if one.number == field::ANNOTATION_NAME_IID {
                let name = self.annotation_names.get(one.value)?;
                delimited(field::ANNOTATION_NAME, name.as_bytes(), &mut out);
            } else {
                out.extend_from_slice(one.whole);
            }
        }
        Ok(out)
    }

    /// Changes the lane of the slice whose beginning is at `offset`, if it is of this sequence.
    pub fn move_slice(&mut self, offset: u64, [low, high]: [u8; 2]) -> bool {
        let index = self.open.partition_point(|slice| slice.place.end <= offset);
        let slice = self.open.get_mut(index).filter(|slice| slice.place.contains(&offset));
        let Some(OpenSlice { begin, .. }) = slice else { return false };
        let lane = u64::from(low & 0x7f) | u64::from(high & 0x7f) << 7;
        begin.track = begin.track >> LANE_BITS << LANE_BITS | lane;
        true
    }

    pub fn unfinished(&self) -> impl Iterator<Item = Outgoing> {
        self.open
            .iter()
            .flat_map(|slice| iter::once(slice.begin.packet()).chain(slice.waiting.clone()))
    }

    pub fn is_finished(&self) -> bool {
        self.has_ended && self.open.is_empty()
    }
}
