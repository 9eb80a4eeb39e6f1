//! The Perfetto trace: under each process its threads, its ranges, its GPUs with their streams,
//! its samples, and on request its critical path.

mod slices;
mod tracks;

use std::io;

use rocprof_analysis::critical_path::Path;
use rocprof_analysis::samples;
use rocprof_model::{IndexMap, ProcessId, Run, Span, sort_by_key};
use rocprof_perfetto::{Label, Slice, Trace, Value};

use crate::output_file::OutputFile;
use slices::Slices;
use tracks::{Lane, Tracks};

const PROGRESS_STEP: usize = 4096;

fn slice(span: Span) -> Slice {
    Slice { begin_ns: span.begin, end_ns: span.end }
}

pub fn write(file: &mut OutputFile, run: &Run, paths: &[(ProcessId, Path)]) -> io::Result<()> {
    let (slices, progress) = (Slices::new(run), file.progress);
    let mut lanes: IndexMap<_, Vec<u32>> = IndexMap::default();
    slices.all().for_each(|item| lanes.entry(slices.lane(item)).or_default().push(item));
    // Threads come first, so that an arrow's cause precedes an effect of the same nanosecond.
    lanes.sort_keys();

    let (mut trace, mut tracks) = (Trace::new(file), Tracks::default());
    let (mut arguments, mut flows) = (Vec::new(), Vec::new());
    for ((process, lane), mut items) in lanes {
        sort_by_key(&mut items, |item| slices.order(item));
        let mut track = tracks.add(&mut trace, run, process, lane)?;
        for batch in items.chunks(PROGRESS_STEP) {
            for &item in batch {
                arguments.clear();
                flows.clear();
                let name = slices.describe(item, &mut arguments);
                slices.flows(item, &mut flows);
                let label = Label { name, arguments: &arguments, flows: &flows };
                trace.slice(&mut track, slice(slices.span(item)), label)?;
            }
            progress.advance(batch.iter().filter(|&&item| slices.is_record(item)).count() as u64);
        }
        trace.close(track)?;
    }
    for (process, thread, chart) in samples::flame_charts(run) {
        let mut track = tracks.add(&mut trace, run, process, Lane::Samples(thread))?;
        for function in chart.iter() {
            let label = Label { name: &run.names[function.name], arguments: &[], flows: &[] };
            trace.slice(&mut track, slice(function.span), label)?;
        }
        trace.close(track)?;
    }
    progress.advance(run.samples.len().into());
    for (process, path) in paths {
        let mut track = tracks.add(&mut trace, run, *process, Lane::CriticalPath)?;
        for part in path.parts.iter() {
            let (chain, name) = (&path.chains[part.chain], path.label(part.chain, &run.names));
            let arguments = &[
                ("kind", Value::Text(chain.kind.name())),
                ("chain_share", Value::Real(path.share(chain.own_ns))),
            ];
            trace.slice(&mut track, slice(part.span), Label { name, arguments, flows: &[] })?;
        }
        trace.close(track)?;
    }
    trace.finish()
}
