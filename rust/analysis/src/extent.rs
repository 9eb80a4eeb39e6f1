//! When each process and each machine began and ended.

use rocprof_model::{ProcessId, Run, Span, Timing, timing};

/// From the first record to the last.
#[derive(Debug)]
pub struct Extents {
    /// By process. `None` for one that has no record with a time.
    pub processes: Vec<Option<Span>>,
    /// By clock.
    pub clocks: Vec<Option<Span>>,
    /// For each clock, the time from which offsets count. A narrowed run keeps the whole run's.
    pub origins: Vec<u64>,
    /// For each process, what must be added to its GPUs' times to compare them with the CPU's.
    /// `None` if they are too far apart to be from one run of the program.
    pub offsets: Vec<Option<u64>>,
}

fn extend(whole: &mut Option<Span>, span: Span) {
    if span.begin <= span.end {
        span.add_to(whole);
    }
}

impl Extents {
    /// Only the times that are on a timeline count.
    pub fn of(run: &Run) -> Self {
        let mut processes = vec![None; run.processes.len()];
        let mut add = |process: ProcessId, span| extend(&mut processes[process as usize], span);
        run.calls.iter().for_each(|call| add(call.process, call.span));
        run.ranges.iter().for_each(|range| add(range.process, range.span));
        let samples = run.samples.iter().filter(|sample| sample.is_on_timeline);
        samples.for_each(|sample| add(sample.process, sample.span));
        for work in run.gpu_work().filter(|work| work.is_on_timeline()) {
            // A launch time of 0 was never filled in.
            let launched = work.launched.filter(|&at| at > 0 && work.timing == Timing::Consistent);
            let begin = launched.map_or(work.span.begin, |at| at.min(work.span.begin));
            add(work.process, Span { begin, end: work.span.end });
        }
        // A period may begin or end in a gap, where there is no record.
        for (process, window) in (0..).zip(run.selection.iter().flat_map(|it| &it.windows)) {
            window.iter().for_each(|&window| add(process, window));
        }
        let count = run.processes.iter().map(|process| process.clock + 1).max().unwrap_or(0);
        let mut clocks = vec![None; count as usize];
        for (process, span) in run.processes.iter().zip(&processes) {
            span.iter().for_each(|&span| extend(&mut clocks[process.clock as usize], span));
        }
        let origins = match &run.selection {
            Some(selection) => selection.origins.clone(),
            None => clocks.iter().map(|span| span.unwrap_or_default().begin).collect(),
        };
        let credible = |offset| Some(offset).filter(|&offset| offset <= timing::MAX_OFFSET_NS);
        let offsets = timing::offsets(run).into_iter().map(credible).collect();
        Self { processes, clocks, origins, offsets }
    }

    /// The length of one process, without what was not selected.
    pub fn length_ns(&self, run: &Run, process: ProcessId) -> u64 {
        self.processes[process as usize].map_or(0, |span| run.selected_ns(process, span))
    }

    /// The time from the beginning of the run, on a process's machine.
    pub fn offset_ns(&self, run: &Run, process: ProcessId, time: u64) -> u64 {
        time.saturating_sub(self.origins[run.process(process).clock as usize])
    }
}
