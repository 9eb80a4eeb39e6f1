//! Holds the hand-written encoder against Perfetto's published schema.

use perfetto_schema::track_event::Type;
use perfetto_schema::{DebugAnnotation, Trace, TracePacket, TrackEvent};
use proptest::prelude::*;
use protobuf::Message;

use super::*;
use crate::Value;

/// Numbers of every length.
fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift)
}

fn packets(sequence: &mut Sequence) -> Vec<TracePacket> {
    let packets = Trace::parse_from_bytes(sequence.buffer().bytes()).unwrap().packet;
    sequence.buffer().clear();
    packets
}

/// One annotation of the kind that `bits` picks, as we take it and as the schema has it.
fn annotation<'a>(name: &str, bits: u64, text: &'a str) -> (Value<'a>, DebugAnnotation) {
    let mut expected = DebugAnnotation::new();
    expected.set_name(name.into());
    let value = match bits % 5 {
        0 => Value::Count(bits),
        1 => Value::Integer((bits as i64).wrapping_neg()),
        2 => Value::Address(bits),
        3 => Value::Real(bits as f64 / 7.0),
        _ => Value::Text(text),
    };
    match value {
        Value::Count(count) => expected.set_uint_value(count),
        Value::Integer(integer) => expected.set_int_value(integer),
        Value::Address(address) => expected.set_pointer_value(address),
        Value::Real(real) => expected.set_double_value(real),
        Value::Text(text) => expected.set_string_value(text.into()),
    }
    (value, expected)
}

proptest! {
    #![proptest_config(rocprof_test_support::seeded(2000))]

    #[test]
    fn events_decode_to_what_was_given(
        salt: u64,
        sequence_number in 0..u32::MAX - 2,
        events in prop::collection::vec(
            (
                (0..3_usize, number(), any::<bool>()),
                (number(), number().prop_map(|bits| (bits >> 28) as u32), prop_oneof![Just(0), 0..1_u16 << LANE_BITS]),
                prop::option::of(prop::collection::vec((".{0,9}", number(), ".{0,200}"), 0..4)),
            ),
            1..8,
        ),
    ) {
        let process = Process { pid: 5, salt };
        let mut sequence = Sequence::new(process, sequence_number, Owner::Process, "track");
        let uuid = packets(&mut sequence)[1].track_descriptor().uuid();
        let mut latest_ns = 0;
        for ((kind, time_ns, is_stamped), (name_iid, category, lane), given) in events {
            let kind = [Type::TYPE_SLICE_BEGIN, Type::TYPE_SLICE_END, Type::TYPE_INSTANT][kind];
            let mut expected = TrackEvent::new();
            expected.set_type(kind);
            if kind != Type::TYPE_SLICE_END {
                expected.set_name_iid(name_iid);
                expected.category_iids.push(u64::from(category) + 1);
            }
            if kind == Type::TYPE_SLICE_BEGIN || kind == Type::TYPE_SLICE_END && lane != 0 {
                expected.set_track_uuid(uuid + u64::from(lane));
            }
            if is_stamped {
                let mut stamp = DebugAnnotation::new();
                stamp.set_name_iid(if kind == Type::TYPE_SLICE_END { END_NS } else { BEGIN_NS });
                stamp.set_uint_value(time_ns);
                expected.debug_annotations.push(stamp);
            }
            let all = || given.iter().flatten().map(|(name, bits, text)| (name, annotation(name, *bits, text)));
            expected.debug_annotations.extend(all().map(|(_, (_, decoded))| decoded));
            let mut packet = TracePacket::new();
            packet.set_track_event(expected);
            packet.set_trusted_packet_sequence_id(sequence_number + 2);
            packet.set_timestamp(time_ns.checked_sub(latest_ns).unwrap_or(time_ns));
            packet.timestamp_clock_id = (time_ns < latest_ns).then_some(TRACE_CLOCK);
            latest_ns = latest_ns.max(time_ns);

            let add = |to: &mut Annotations| all().for_each(|(name, (value, _))| to.add(name, value));
            let event = Event { time_ns, is_stamped, annotate: given.as_ref().map(|_| &add as _) };
            let label = Label { name_iid, category };
            match kind {
                Type::TYPE_SLICE_BEGIN => {
                    let offset = sequence.begin(label, event);
                    sequence.buffer().overwrite(offset, &Lane(lane).bytes());
                }
                Type::TYPE_SLICE_END => sequence.end(Lane(lane), event),
                _ => sequence.instant(label, event),
            }
            prop_assert_eq!(packets(&mut sequence), [packet]);
        }
    }
}

#[test]
fn lanes_end_before_they_reach_the_next_track() {
    let process = Process { pid: 5, salt: u64::MAX };
    let mut sequence = Sequence::new(process, 0, Owner::Thread { tid: 6 }, "main");
    assert_eq!(std::iter::from_fn(|| sequence.add_lane()).count(), 16_383);
    let last = packets(&mut sequence).pop().unwrap();
    assert_eq!(last.track_descriptor().uuid() + 1, process.uuid(2));
    assert_eq!(last.track_descriptor().parent_uuid(), process.uuid(1));
}

#[test]
fn a_long_name_is_cut_between_characters() {
    let mut sequence = Sequence::new(Process { pid: 5, salt: 0 }, 0, Owner::Process, "track");
    sequence.label(&"€".repeat(MAX_TEXT_BYTES), 0);
    let last = packets(&mut sequence).pop().unwrap();
    assert_eq!(last.interned_data.event_names[0].name(), "€".repeat(MAX_TEXT_BYTES / 3));
}
