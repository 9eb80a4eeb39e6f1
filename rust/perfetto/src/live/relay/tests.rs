use perfetto_schema::TracePacket;
use perfetto_schema::track_event::Type;
use protobuf::Message;

use super::*;
use crate::Value;
use crate::live::{Annotations, Event, Lane, Owner, Process, Sequence};

const PROCESS: Process = Process { pid: 7, salt: 0x5eed };

fn sequence(number: u32) -> Sequence {
    let mut sequence = Sequence::new(PROCESS, number, Owner::Thread { tid: 7 }, "main");
    sequence.describe_category(0, "user");
    sequence
}

fn at(time_ns: u64) -> Event<'static> {
    Event { time_ns, is_stamped: false, annotate: None }
}

fn begin(sequence: &mut Sequence, name: &str, time_ns: u64) -> u64 {
    let label = sequence.label(name, 0);
    sequence.begin(label, at(time_ns)) as u64
}

fn drain(sequence: &mut Sequence) -> Vec<u8> {
    std::mem::take(sequence.buffer()).bytes().into()
}

fn feed(translator: &mut Translator, stream: &[u8], piece: usize) -> Vec<Outgoing> {
    let mut out = Vec::new();
    stream.chunks(piece).for_each(|piece| translator.feed(piece, &mut out).unwrap());
    out
}

/// Each event as `time lane name`, with `end` for the name of an end.
fn outline(packets: &[Outgoing]) -> Vec<String> {
    let line = |packet: &Outgoing| {
        let packet = TracePacket::parse_from_bytes(&packet.bytes).unwrap();
        let event = packet.track_event();
        let name = if event.type_() == Type::TYPE_SLICE_END { "end" } else { event.name() };
        format!("{} {} {name}", packet.timestamp(), event.track_uuid() & 0x3fff)
    };
    packets.iter().filter(|packet| packet.category.is_some()).map(line).collect()
}

#[test]
fn an_event_needs_no_other_packet_however_the_stream_is_cut() {
    let mut sequence = sequence(0);
    let label = sequence.label("solve", 0);
    let annotate = |annotations: &mut Annotations| {
        annotations.add("step", Value::Count(3));
        annotations.add_flow(9);
    };
    sequence.instant(label, at(40));
    sequence.begin(label, Event { time_ns: 100, is_stamped: true, annotate: Some(&annotate) });
    sequence.end(Lane::MAIN, at(250));
    let stream = drain(&mut sequence);
    for piece in 1..=stream.len() {
        let out = feed(&mut Translator::default(), &stream, piece);
        assert_eq!(outline(&out), ["40 0 solve", "100 0 solve", "250 0 end"]);
        assert_eq!(out[3].category.as_deref(), Some("user"));
        let [track, packet] = [0, 2].map(|n| TracePacket::parse_from_bytes(&out[n].bytes).unwrap());
        // The daemon discards a packet that names its sequence.
        assert!(
            !track.has_trusted_packet_sequence_id() && !packet.has_trusted_packet_sequence_id()
        );
        let event = packet.track_event();
        assert_eq!(event.track_uuid(), track.track_descriptor().uuid());
        assert_eq!((packet.timestamp_clock_id(), &*event.flow_ids), (3, &[9][..]));
        assert_eq!(event.categories, ["user"]);
        let annotations = event.debug_annotations.iter().map(|one| (one.name(), one.uint_value()));
        assert_eq!(annotations.collect::<Vec<_>>(), [("begin_ns", 100), ("step", 3)]);
    }
}

#[test]
fn a_slice_changes_its_lane_after_it_was_sent() {
    let (mut other, mut own) = (sequence(0), sequence(1));
    begin(&mut other, "elsewhere", 5);
    let mut stream = drain(&mut other);
    let offset = stream.len() as u64 + begin(&mut own, "a", 10);
    begin(&mut own, "b", 20);
    stream.extend(drain(&mut own));
    let lane = (0..200).filter_map(|_| own.add_lane()).last().unwrap();
    stream.extend(lane_change(offset, &lane.bytes()));
    own.end(lane, at(30));
    own.end(Lane::MAIN, at(40));
    stream.extend(drain(&mut own));
    let mut translator = Translator::default();
    let out = feed(&mut translator, &stream, 64);
    assert_eq!(outline(&out), ["10 200 a", "30 200 end", "20 0 b", "40 0 end"]);
    assert_eq!(outline(&translator.unfinished()), ["5 0 elsewhere"]);
}

#[test]
fn events_of_one_time_keep_their_order() {
    let mut sequence = sequence(0);
    begin(&mut sequence, "outer", 10);
    begin(&mut sequence, "empty", 10);
    sequence.end(Lane::MAIN, at(10));
    begin(&mut sequence, "inner", 10);
    sequence.end(Lane::MAIN, at(20));
    sequence.end(Lane::MAIN, at(20));
    let out = feed(&mut Translator::default(), &drain(&mut sequence), 64);
    let mut sorted = outline(&out);
    sorted.sort_by_key(|line| line[..2].to_owned());
    let expected = ["10 0 outer", "10 0 empty", "10 0 end", "10 0 inner", "20 0 end", "20 0 end"];
    assert_eq!(sorted, expected);
}

#[test]
fn a_sequence_that_has_ended_is_forgotten() {
    let (mut first, mut second) = (sequence(0), sequence(1));
    let stream = [drain(&mut first), drain(&mut second), sequence_end(first.id())].concat();
    let mut translator = Translator::default();
    feed(&mut translator, &stream, 64);
    assert_eq!(translator.tracks().count(), 2);
    translator.forget_ended();
    assert_eq!(translator.tracks().count(), 1);
}

#[test]
fn a_damaged_stream_is_an_error() {
    let mut sequence = sequence(0);
    sequence.end(Lane::MAIN, at(1));
    for stream in [drain(&mut sequence), lane_change(0, &[0, 0]), vec![0xff; 20]] {
        assert!(Translator::default().feed(&stream, &mut Vec::new()).is_err());
    }
}
