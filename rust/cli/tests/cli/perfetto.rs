//! The Perfetto trace, decoded with Perfetto's published schema.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Read;

use perfetto_schema::debug_annotation::Value;
use perfetto_schema::track_event::Type;
use perfetto_schema::{DebugAnnotation, Trace, TracePacket};
use protobuf::Message;
use rocprof_report_tests::command;
use rocprof_report_tests::synthetic::Recipe;
use rocprof_test_support::{outside_data, run};

use crate::harness::{Outcome, dispatch, raw};
use crate::summary::TRACE;

fn packets(bytes: &[u8]) -> Vec<TracePacket> {
    let inflate = |packet: TracePacket| {
        assert_eq!(packet.unknown_fields().iter().count(), 0);
        if !packet.has_compressed_packets() {
            return vec![packet];
        }
        let mut inner = Vec::new();
        flate2::read::ZlibDecoder::new(packet.compressed_packets())
            .read_to_end(&mut inner)
            .unwrap();
        packets(&inner)
    };
    Trace::parse_from_bytes(bytes).unwrap().packet.into_iter().flat_map(inflate).collect()
}

#[derive(Default)]
pub struct Decoded {
    /// `track path: name begin-end key=value...`, as they begin.
    pub slices: Vec<String>,
    /// The slices that each arrow joins, as `name@begin`.
    pub flows: BTreeMap<u64, Vec<String>>,
}

pub fn decode(run: &Outcome) -> Decoded {
    decode_bytes(&fs::read(run.path().join("r.pftrace")).unwrap())
}

pub fn decode_bytes(trace: &[u8]) -> Decoded {
    let mut decoded = Decoded::default();
    let (mut tracks, mut open) = (HashMap::<u64, String>::new(), HashMap::<u64, Vec<usize>>::new());
    let [mut names, mut keys, mut texts] = [(); 3].map(|()| HashMap::<u64, String>::new());
    for packet in packets(trace) {
        if packet.sequence_flags() & 1 != 0 {
            [&mut names, &mut keys, &mut texts].into_iter().for_each(HashMap::clear);
        }
        let new = &packet.interned_data;
        names.extend(new.event_names.iter().map(|name| (name.iid(), name.name().into())));
        keys.extend(new.debug_annotation_names.iter().map(|key| (key.iid(), key.name().into())));
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
        texts.extend(
            new.debug_annotation_string_values.iter().map(|value| (value.iid(), text(value.str()))),
        );
        if packet.has_track_descriptor() {
            let track = packet.track_descriptor();
            let path = match (track.process.as_ref(), track.thread.as_ref()) {
                (Some(process), _) => process.pid().to_string(),
                (_, Some(thread)) => format!("{}/{}", thread.pid(), thread.tid()),
                _ => format!("{}/{}", tracks[&track.parent_uuid()], track.name()),
            };
            assert_eq!(tracks.insert(track.uuid(), path), None);
        } else if packet.has_track_event() {
            let (event, time) = (packet.track_event(), packet.timestamp());
            let stack = open.entry(event.track_uuid()).or_default();
            if event.type_() == Type::TYPE_SLICE_END {
                let slice = &mut decoded.slices[stack.pop().unwrap()];
                *slice = slice.replace("-?", &format!("-{time}"));
                continue;
            }
            let (name, is_open) =
                (&names[&event.name_iid()], event.type_() == Type::TYPE_SLICE_BEGIN);
            let mut slice = format!(
                "{}: {name} {time}{}",
                tracks[&event.track_uuid()],
                if is_open { "-?" } else { "" }
            );
            for annotation in &event.debug_annotations {
                let show = |one: &DebugAnnotation| match one.value.as_ref().unwrap() {
                    Value::UintValue(count) => count.to_string(),
                    Value::DoubleValue(real) => real.to_string(),
                    Value::StringValueIid(iid) => texts[iid].clone(),
                    other => panic!("{other:?}"),
                };
                let value = match &annotation.array_values[..] {
                    [] => show(annotation),
                    array => array.iter().map(show).collect::<Vec<_>>().join(","),
                };
                slice += &format!(" {}={value}", keys[&annotation.name_iid()]);
            }
            stack.extend(is_open.then_some(decoded.slices.len()));
            decoded.slices.push(slice);
            for &id in &event.flow_ids {
                decoded.flows.entry(id).or_default().push(format!("{name}@{time}"));
            }
        }
    }
    assert!(open.values().all(Vec::is_empty));
    decoded
}

#[test]
fn a_hip_trace_has_its_tracks_ranges_and_arrows() {
    let Decoded { slices, flows } = decode(&Outcome::report(raw(&TRACE), "perfetto"));
    assert_eq!(slices.len(), 15);
    for expected in [
        "7/7: step 900-2700",
        "7/7: step 1900-2200",
        "7/7: here 2800",
        "7/8: hipLaunchKernel 2500-2600 kernel=b() arguments=(stream=1)",
        "7/Ranges: run 100-13001",
        // These two overlap, and must not swap their ends.
        "7/GPU 2/GPU 2 stream 1: a(int) 3000-6000 range=step",
        "7/GPU 2/GPU 2 stream 1: b() 5500-6500",
        "7/GPU 2/GPU 2 stream 2: CopyHostToDevice 9000-11000 bytes=4000",
        "7/GPU 2/GPU 2 stream 2 barriers: <barrier packet> 11000-11500",
    ] {
        assert!(slices.contains(&expected.into()), "no {expected} in {slices:#?}");
    }
    let flows: Vec<_> = flows.into_values().map(|ends| ends.join(" > ")).collect();
    assert_eq!((flows.len(), &*flows[2]), (5, "hipLaunchKernel@2500 > b()@5500"));
}

#[test]
fn kernels_carry_their_counters_and_processes_with_one_pid_stay_apart() {
    let record = dispatch(
        3,
        7,
        "k",
        ", time(1,628584618590744,628584618590745,628584618590749)\n  T[1] (8)\n  B (0.2500000000)\n  T[0] (5)",
    );
    let folder = raw(&[("7_results.txt", &record), ("10000007_results.txt", &record)]);
    let Decoded { slices, flows } = decode(&Outcome::report(folder, "perfetto"));
    let kernel =
        "GPU 2/GPU 2 queue 0: k 628584618590744-628584618590745 Index=3 grd=64 T=5,8 B=0.25";
    assert_eq!([&slices[1], &slices[3]], [&format!("7/{kernel}"), &format!("10000008/{kernel}")]);
    assert_eq!(flows.into_values().next().unwrap(), ["dispatch@1", "k@628584618590744"]);
}

#[test]
fn names_survive_a_fresh_dictionary() {
    let long = "x".repeat(1 << 20);
    let marks: String = (0..20).map(|at| format!("{at} 7:7 0:0:\"{}{long}\"\n", at % 10)).collect();
    let slices = decode(&Outcome::report(raw(&[("roctx_trace.txt", marks)]), "perfetto")).slices;
    assert!(slices.into_iter().eq((0..20).map(|at| format!("7/7: {}{long} {at}", at % 10))));
}

fn runs() -> impl Iterator<Item = Outcome> {
    let timed = Recipe { launches: 2000, more_processes: 1, timestamps: true, ..Recipe::default() };
    let recipes = [
        Recipe { hip: true, roctx: true, ..timed },
        Recipe { hsa: true, ..timed },
        Recipe { counters: 8, ..timed },
    ];
    recipes.into_iter().map(|recipe| {
        let folder = tempfile::tempdir().unwrap();
        recipe.write(folder.path());
        Outcome::report(folder, "json,perfetto")
    })
}

#[test]
fn it_has_every_slice_in_a_fifth_of_the_jsons_size() {
    for run in runs() {
        let [ours, json] =
            ["r.pftrace", "r.json"].map(|name| run.path().join(name).metadata().unwrap().len());
        assert!(ours * 5 <= json, "{ours} bytes against {json}");
        let is_recorded =
            |slice: &&String| !slice.contains(": dispatch ") && !slice.starts_with("hsa_dispatch");
        let [ours, json] =
            [decode(&run).slices, run.slices()].map(|all| all.iter().filter(is_recorded).count());
        assert_eq!(ours, json);
    }
}

#[test]
fn perfettos_trace_processor_loads_it_without_errors() {
    let Some(tools) = outside_data("tools") else { return };
    for outcome in runs() {
        let mut query = command(tools.join("query-perfetto"));
        query.arg(outcome.path().join("r.pftrace")).args([
            "SELECT name FROM stats WHERE severity != 'info' AND value > 0",
            "SELECT count(*) FROM slice WHERE dur >= 0",
            "SELECT count(*) FROM flow",
        ]);
        let (answer, decoded) = (run(&mut query), decode(&outcome));
        assert_eq!(
            answer.stdout,
            format!("{}\n{}\n", decoded.slices.len(), decoded.flows.len()),
            "{answer:?}"
        );
    }
}
