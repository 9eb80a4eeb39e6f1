//! Reads when each process was collecting, from the files that our libraries leave beside its records.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use rocprof_model::{Periods, Process, Run, Span};
use rocprof_records::file_name::{PID_SPAN, numbered};
use rocprof_records::periods::{self, Schedule};
use rocprof_text::printable;

use crate::CPU_FOLDER;

/// The most periods that a process may have. A schedule can give any number.
const MAX_PERIODS: usize = 1 << 22;

/// The files of one process agree, so the first that exists is read.
fn candidates(run: &Run, process: &Process) -> [PathBuf; 4] {
    let number = u64::from(process.pid) + u64::from(process.pid_collisions) * PID_SPAN;
    let folder = &run.sources[process.source as usize].path;
    let of_regions = periods::of_regions(process.pid, process.rank, process.pid_collisions);
    let own_folder = format!("{}-{}", process.host.as_deref().unwrap_or_default(), process.pid);
    [
        folder.join(numbered(number, periods::OF_TRACES)),
        folder.join(numbered(number, periods::OF_DISPATCHES)),
        folder.join(CPU_FOLDER).join(own_folder).join(&of_regions),
        folder.join(of_regions),
    ]
}

/// For each process, from its first record to its last; `None` if it has no record.
fn extents(run: &Run) -> Vec<Option<Span>> {
    let mut extents = vec![None; run.processes.len()];
    let mut add = |process: u32, span: Span| {
        let span = Span { end: if span.end == Span::OPEN { span.begin } else { span.end }, ..span };
        span.add_to(&mut extents[process as usize]);
    };
    run.calls.iter().for_each(|call| add(call.process, call.span));
    run.ranges.iter().for_each(|range| add(range.process, range.span));
    run.samples.iter().for_each(|sample| add(sample.process, sample.span));
    run.gpu_work().for_each(|work| add(work.process, work.span));
    extents
}

/// What may have kept a process from recording anything.
fn causes(file: &periods::Periods) -> Vec<String> {
    let Schedule { begin, end, first, .. } = file.schedule;
    let timed = [
        (begin > 0, "during the delay"),
        (end < u64::MAX, "after the duration"),
        (first > 0, "outside the trace periods"),
    ];
    let timed = timed.into_iter().filter(|it| it.0).map(|it| it.1.into());
    file.last_cause.iter().map(|cause| printable(cause).to_string()).chain(timed).collect()
}

/// Fills in [`Process::collected`], and says why a run is empty if collection was off.
pub fn read(run: &mut Run) {
    let (mut files, mut warnings) = (Vec::new(), Vec::new());
    for (at, process) in run.processes.iter().enumerate() {
        let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
        let found =
            candidates(run, process).into_iter().find_map(|path| match fs::read_to_string(&path) {
                Err(error) if is_absent(error.kind()) => None,
                text => Some((text.map_err(|error| error.to_string()), path)),
            });
        let Some((text, path)) = found else { continue };
        match text.and_then(|text| periods::Periods::parse(&text)) {
            Ok(file) => files.push((at, path, file)),
            Err(cause) => warnings.push(ignored(&path, &cause)),
        }
    }
    let extents = if files.is_empty() { Vec::new() } else { extents(run) };
    let mut all_causes = BTreeSet::new();
    for (at, path, file) in files {
        all_causes.extend(causes(&file));
        // Work may be launched well before the first time that a record shows.
        let Span { begin, end } = extents[at].unwrap_or_default();
        let begin = begin.saturating_sub(file.schedule.period);
        let within = |on: &std::ops::Range<u64>| match file.schedule.period {
            0 => file.schedule.within(on.clone()),
            _ => file.schedule.within(on.start.max(begin)..on.end.min(end)),
        };
        let parts = file.started.iter().flat_map(within).take(MAX_PERIODS + 1);
        let spans: Vec<_> = parts.map(|part| Span { begin: part.start, end: part.end }).collect();
        if spans.len() > MAX_PERIODS {
            warnings.push(ignored(&path, &format!("it has more than {MAX_PERIODS} periods")));
        } else {
            run.processes[at].collected = Some(Periods::covering(spans));
        }
        run.input_files.push(path);
    }
    if !all_causes.is_empty() && run.record_count() == 0 && run.totals.is_empty() {
        let causes = Vec::from_iter(all_causes).join(", and ");
        warnings.push(format!("the result is empty, because collection was off {causes}"));
    }
    run.warnings.extend(warnings);
}

fn ignored(path: &std::path::Path, cause: &str) -> String {
    format!(
        "{}: ignored, so time in which collection was off may count as idle: {cause}",
        path.display()
    )
}
