//! Samples in the trace: a track for each thread, where a function is one slice for as long as
//! consecutive samples have it.

use foldhash::HashMap;
use rocprof_perfetto::Value;
use rocprof_perfetto::live::{Annotations, Event, Lane, Owner, Process, Sequence};
use rocprof_sampling::{Frame, Recording, Thread};
use rocprof_settings::regions::RegionSettings;

const CATEGORY: &str = "timer_sampling";
/// This is far above the sequence numbers of the threads and tracks.
pub const FIRST_SEQUENCE: u32 = 1 << 30;
const BUFFER_BYTES: usize = 256 << 10;

/// Whether the settings ask for the tracks.
pub fn has_tracks(settings: &RegionSettings) -> bool {
    settings.trace.value && settings.category_enabled(CATEGORY)
}

/// Passes the tracks to `append`, as whole packets.
pub fn write_tracks(
    process: Process,
    recording: &Recording,
    indices: &[u32],
    annotates: bool,
    append: &mut dyn FnMut(&[u8]),
) {
    for (thread, index) in recording.threads.iter().zip(indices) {
        if !thread.timeline.is_empty() {
            let name = format!("Samples of thread {index} ({}, {})", thread.name, thread.tid);
            let sequence = Sequence::new(process, FIRST_SEQUENCE + index, Owner::Process, &name);
            write_thread(append, sequence, recording, thread, annotates);
        }
    }
}

fn write_thread(
    append: &mut dyn FnMut(&[u8]),
    mut sequence: Sequence,
    recording: &Recording,
    thread: &Thread,
    annotates: bool,
) {
    sequence.describe_category(0, CATEGORY);
    let (mut labels, mut open) = (HashMap::default(), Vec::<&Frame>::new());
    let mut event = Event { time_ns: thread.start_ns, is_stamped: false, annotate: None };
    for sample in &thread.timeline {
        let frames =
            if sample.is_pause() { Vec::new() } else { recording.frames(thread, sample.stack) };
        let kept = open.iter().zip(&frames).take_while(|(a, b)| a.function == b.function).count();
        (kept..open.len()).for_each(|_| sequence.end(Lane::MAIN, event));
        for frame in &frames[kept..] {
            let name = &*frame.function;
            let label = *labels.entry(name).or_insert_with(|| sequence.label(name, 0));
            let describe = |annotations: &mut Annotations| describe(frame, annotations);
            sequence.begin(label, Event { annotate: annotates.then_some(&describe), ..event });
        }
        (open, event.time_ns) = (frames, sample.time_ns);
        if sequence.buffered() > BUFFER_BYTES {
            append(sequence.buffer().bytes());
            sequence.buffer().clear();
        }
    }
    open.iter().for_each(|_| sequence.end(Lane::MAIN, event));
    append(sequence.buffer().bytes());
}

fn describe(frame: &Frame, annotations: &mut Annotations) {
    if let Some(module) = &frame.module {
        annotations.add("module", Value::Text(module));
    }
    if let Some((file, line)) = &frame.source {
        annotations.add("file", Value::Text(file));
        annotations.add("line", Value::Count((*line).into()));
    }
    let flags =
        [("inlined", frame.is_inlined), ("python", frame.is_python), ("runtime", frame.is_runtime)];
    for (name, _) in flags.into_iter().filter(|&(_, is_set)| is_set) {
        annotations.add(name, Value::Count(1));
    }
}
