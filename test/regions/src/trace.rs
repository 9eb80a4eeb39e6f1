//! Reads a trace with Perfetto's published schema, and pairs its events as Perfetto does: in the
//! order of time, each end with the latest beginning on its track.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use perfetto_schema::debug_annotation::Value;
use perfetto_schema::track_event::Type;
use perfetto_schema::{TracePacket, TrackDescriptor};
use protobuf::Message;

/// A slice or an instant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slice {
    /// The name of its thread or track, after those of the thread or track above that.
    pub track: String,
    /// Its category.
    pub category: String,
    /// Its name.
    pub name: String,
    /// How many slices of its track it is inside.
    pub depth: usize,
    /// When it began.
    pub begin_ns: u64,
    /// When it ended, if it did.
    pub end_ns: Option<u64>,
    /// Those of its beginning and its end, as `name=value`.
    pub annotations: Vec<String>,
    /// The arrows that its beginning is on.
    pub flows: Vec<u64>,
}

/// The slices of a file, as they began.
pub struct Trace(pub Vec<Slice>);

/// What a sequence has said so far.
#[derive(Default)]
struct Sequence {
    clock_ns: u64,
    track: u64,
    categories: HashMap<u64, String>,
    names: HashMap<u64, String>,
    keys: HashMap<u64, String>,
}

impl Sequence {
    fn learn(&mut self, packet: &TracePacket) {
        if packet.sequence_flags() & 1 != 0 {
            let track = packet.trace_packet_defaults.track_event_defaults.track_uuid();
            *self = Self { track, ..Self::default() };
        }
        let new = &packet.interned_data;
        self.categories
            .extend(new.event_categories.iter().map(|one| (one.iid(), one.name().into())));
        self.keys
            .extend(new.debug_annotation_names.iter().map(|one| (one.iid(), one.name().into())));
        for name in &new.event_names {
            assert_eq!(self.names.insert(name.iid(), name.name().into()), None);
        }
    }

    fn event(&mut self, packet: &TracePacket) -> (Type, u64, Slice) {
        let event = packet.track_event();
        let begin_ns = if packet.has_timestamp_clock_id() {
            packet.timestamp()
        } else {
            self.clock_ns += packet.timestamp();
            self.clock_ns
        };
        let annotations = event.debug_annotations.iter().map(|one| {
            let name = if one.has_name() { one.name() } else { &self.keys[&one.name_iid()] };
            match one.value.as_ref().unwrap() {
                Value::UintValue(count) => format!("{name}={count}"),
                Value::IntValue(integer) => format!("{name}={integer:+}"),
                Value::DoubleValue(real) => format!("{name}={real:?}"),
                Value::PointerValue(address) => format!("{name}={address:#x}"),
                Value::StringValue(text) => format!("{name}='{text}'"),
                other => panic!("{other:?}"),
            }
        });
        let mut slice = Slice { begin_ns, annotations: annotations.collect(), ..Slice::default() };
        if event.type_() != Type::TYPE_SLICE_END {
            slice.flows = event.flow_ids.clone();
            (slice.name, slice.category) = match &*event.categories {
                [category] => (event.name().into(), category.clone()),
                _ => (
                    self.names[&event.name_iid()].clone(),
                    self.categories[&event.category_iids[0]].clone(),
                ),
            };
        }
        (event.type_(), event.track_uuid.unwrap_or(self.track), slice)
    }
}

fn track_name(tracks: &HashMap<u64, TrackDescriptor>, uuid: u64) -> String {
    let track = &tracks[&uuid];
    match track.thread.as_ref() {
        Some(thread) => thread.thread_name().into(),
        None if tracks[&track.parent_uuid()].process.is_some() => track.name().into(),
        None => format!("{}/{}", track_name(tracks, track.parent_uuid()), track.name()),
    }
}

impl Trace {
    /// Reads a file that may end before its slices do.
    pub fn read(path: &Path) -> Self {
        let file = perfetto_schema::Trace::parse_from_bytes(&fs::read(path).unwrap());
        let (mut tracks, mut sequences) = (HashMap::new(), HashMap::<u32, Sequence>::new());
        let mut events = Vec::new();
        for packet in file.unwrap().packet {
            let sequence = sequences.entry(packet.trusted_packet_sequence_id()).or_default();
            sequence.learn(&packet);
            if packet.has_track_descriptor() {
                let track = packet.track_descriptor().clone();
                // A session of `traced` may be told of a track again.
                assert!(tracks.insert(track.uuid(), track.clone()).is_none_or(|old| old == track));
            } else if packet.has_track_event() {
                events.push(sequence.event(&packet));
            }
        }
        events.sort_by_key(|(_, _, slice)| slice.begin_ns);

        let (mut slices, mut open) = (Vec::<Slice>::new(), HashMap::<u64, Vec<usize>>::new());
        for (kind, uuid, event) in events {
            let stack = open.entry(uuid).or_default();
            if kind == Type::TYPE_SLICE_END {
                let slice = &mut slices[stack.pop().expect("a beginning for each end")];
                slice.end_ns = Some(event.begin_ns);
                slice.annotations.extend(event.annotations);
                continue;
            }
            let end_ns = (kind == Type::TYPE_INSTANT).then_some(event.begin_ns);
            slices.push(Slice {
                track: track_name(&tracks, uuid),
                depth: stack.len(),
                end_ns,
                ..event
            });
            stack.extend(end_ns.is_none().then_some(slices.len() - 1));
        }
        Self(slices)
    }

    /// Reads a file in which every slice must have ended.
    pub fn read_whole(path: &Path) -> Self {
        let trace = Self::read(path);
        assert_eq!(
            trace.0.iter().find(|slice| slice.end_ns.is_none()).map(|open| &open.name),
            None
        );
        trace
    }

    /// Each slice as `track: ..category/name`, with a dot for each slice that it is inside.
    pub fn outline(&self) -> Vec<String> {
        let line = |slice: &Slice| {
            format!("{}: {}{}/{}", slice.track, ".".repeat(slice.depth), slice.category, slice.name)
        };
        self.0.iter().map(line).collect()
    }

    /// The slices' names.
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|slice| &*slice.name).collect()
    }

    /// The first slice of this name.
    pub fn slice(&self, name: &str) -> &Slice {
        self.0.iter().find(|slice| slice.name == name).unwrap_or_else(|| panic!("no slice {name}"))
    }

    /// The count and the total length of each name.
    pub fn totals(&self) -> BTreeMap<String, (u64, u64)> {
        let mut totals = BTreeMap::<String, (u64, u64)>::new();
        for slice in &self.0 {
            let sums = totals.entry(slice.name.clone()).or_default();
            *sums = (sums.0 + 1, sums.1 + slice.end_ns.unwrap() - slice.begin_ns);
        }
        totals
    }
}
