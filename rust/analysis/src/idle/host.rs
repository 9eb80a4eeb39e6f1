//! What the host's threads were doing at a given time.

use std::cell::RefCell;
use std::cmp::Reverse;

use foldhash::HashMap;
use rocprof_model::{
    Api, Call, NameId, Nesting, ProcessId, RangeKind, Run, Sample, Span, Timer,
    partition_point_near, sort_by_key,
};

use crate::times::runtime_api;

/// The sampler looks at a thread at least this often, so a longer record is several equal samples.
const MAX_SAMPLE_NS: u64 = 50_000_000;

/// What kind of record says where a thread was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    /// A traced function.
    Call,
    /// The innermost pushed range.
    Range,
    /// A framework's outermost operator.
    Operator,
    /// The innermost Python function, or the innermost sampled function that is the program's own.
    Function,
}

impl Site {
    /// Its name in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Range => "range",
            Self::Operator => "operator",
            Self::Function => "function",
        }
    }

    /// Such as `range 'load'`, or a call's bare name.
    pub fn describe(self, name: &str) -> String {
        if self == Self::Call { name.into() } else { format!("{} '{name}'", self.name()) }
    }
}

/// A process and one of its threads.
pub type Thread = (ProcessId, u32);

/// A thread, with the names of the range and of the call that it is in.
type Situation = (Thread, Option<NameId>, Option<NameId>);

#[derive(Default)]
struct Calls {
    /// The rows of a thread's outermost calls, in order of time.
    rows: Vec<u32>,
    /// Where the last search ended.
    hint: usize,
}

pub struct Host<'a> {
    run: &'a Run,
    calls: HashMap<Thread, Calls>,
    /// The rows of each thread's samples, in order of time.
    samples: HashMap<Thread, Vec<u32>>,
    /// The function of the latest sample that was taken in each situation while a GPU idled.
    last_sampled: RefCell<HashMap<Situation, NameId>>,
    ranges: Nesting<'a>,
    operators: Nesting<'a>,
    functions: Nesting<'a>,
}

impl<'a> Host<'a> {
    pub fn of(run: &'a Run) -> Self {
        let (mut calls, runtime) = (HashMap::<_, Calls>::default(), runtime_api(run));
        for (row, call) in run.calls.numbered() {
            // HIP calls HSA also on threads of its own.
            if (call.api != Api::Hsa || runtime == Api::Hsa) && call.span.duration().is_some() {
                calls.entry((call.process, call.thread)).or_default().rows.push(row);
            }
        }
        for Calls { rows, .. } in calls.values_mut() {
            let span = |row| run.calls.get(row).span;
            sort_by_key(rows, |row| (span(row).begin, Reverse(span(row).end)));
            let mut until = 0;
            rows.retain(|&row| {
                let is_outermost = span(row).end > until;
                until = span(row).end.max(until);
                is_outermost
            });
        }
        let on_timeline = || run.samples.numbered().filter(|(_, sample)| sample.is_on_timeline);
        // Only real time goes on while a thread sleeps or waits for a file.
        let timer = on_timeline().map(|(_, sample)| sample.timer).max().unwrap_or(Timer::Real);
        let mut samples = HashMap::<_, Vec<_>>::default();
        for (row, sample) in on_timeline().filter(|(_, sample)| sample.timer == timer) {
            samples.entry((sample.process, sample.thread)).or_default().push(row);
        }
        let [ranges, operators, functions] =
            [RangeKind::Pushed, RangeKind::Operator, RangeKind::Function]
                .map(|kind| Nesting::of(&run.ranges, kind));
        Self { run, calls, samples, last_sampled: RefCell::default(), ranges, operators, functions }
    }

    pub fn has_calls(&self, thread: Thread) -> bool {
        self.calls.contains_key(&thread)
    }

    /// Appends the thread's calls that overlap `span`, and before them the last that does not.
    pub fn find_calls(&mut self, thread: Thread, span: Span, found: &mut Vec<Call>) {
        let (table, Some(Calls { rows, hint })) = (&self.run.calls, self.calls.get_mut(&thread))
        else {
            return;
        };
        let is_before = |&row: &u32| table.get(row).span.end <= span.begin;
        *hint = partition_point_near(rows, *hint, is_before).saturating_sub(1);
        let calls = rows[*hint..].iter().map(|&row| table.get(row));
        found.extend(calls.take_while(|call| call.span.begin < span.end));
    }

    /// The range, the operator and the function that a thread was in, at a time in `period`: a call,
    /// or a pause between calls. Python's functions are too short for one moment to tell, so that one
    /// must hold the whole of `around`.
    pub fn sites(
        &self,
        thread @ (process, id): Thread,
        time: u64,
        period: Span,
        around: Span,
    ) -> [(Site, Option<NameId>); 3] {
        /// Real operators nest a few deep, and a damaged trace must not make each search long.
        const MAX_DEPTH: usize = 16;
        let (run, moment) = (self.run, Span { begin: time, end: time });
        let name = |row: Option<u32>| row.map(|row| run.ranges.get(row).name);
        let innermost = self.operators.around(process, id, moment);
        let operators = std::iter::successors(innermost, |&row| self.operators.around_range(row));
        let function = name(self.functions.around(process, id, around));
        let range = self.range(thread, time);
        [
            (Site::Range, range),
            (Site::Operator, name(operators.take(MAX_DEPTH).last())),
            (Site::Function, function.or_else(|| self.sampled(thread, range, time, period))),
        ]
    }

    /// The innermost pushed range that a thread was in, or else the main thread.
    pub fn range(&self, (process, id): Thread, time: u64) -> Option<NameId> {
        let moment = Span { begin: time, end: time };
        let own = self.ranges.around_work(&self.run.processes, process, id, moment);
        // A thread that only launches mostly waits for the main thread.
        let row =
            own.or_else(|| self.ranges.around(process, self.run.process(process).pid, moment))?;
        Some(self.run.ranges.get(row).name)
    }

    fn call_at(&self, thread: Thread, time: u64) -> Option<NameId> {
        let (rows, table) = (&self.calls.get(&thread)?.rows, &self.run.calls);
        let at = rows.partition_point(|&row| table.get(row).span.end <= time);
        Some(table.get(*rows.get(at)?)).filter(|call| call.span.begin <= time).map(|call| call.name)
    }

    /// A sample shows where its thread was at the end of its span, which may be long after a short
    /// period. A period without a sample of its own gets the function of the last similar one.
    fn sampled(
        &self,
        thread: Thread,
        range: Option<NameId>,
        time: u64,
        period: Span,
    ) -> Option<NameId> {
        let (run, rows) = (self.run, self.samples.get(&thread)?);
        let sample_at = |at: usize| Some(run.samples.get(*rows.get(at)?));
        let function = |Sample { frame, .. }| {
            run.own_functions.get(&frame).copied().unwrap_or(run.frames[frame as usize].name)
        };
        let at = rows.partition_point(|&row| run.samples.get(row).span.end <= time);
        let next = sample_at(at).filter(|it| it.span.begin <= time)?;
        let previous = at.checked_sub(1).and_then(sample_at);
        let call = self.call_at(thread, time);
        let is_in_same_call = self.call_at(thread, next.span.end) == call;
        let is_long = next.span.end - time > MAX_SAMPLE_NS;
        let own = (Some(next).filter(|it| it.span.end <= period.end))
            .or(previous.filter(|it| it.span.end > period.begin))
            .or((is_long && is_in_same_call).then_some(next));
        let (mut last_sampled, situation) = (self.last_sampled.borrow_mut(), (thread, range, call));
        last_sampled.extend(own.map(|sample| (situation, function(sample))));
        last_sampled.get(&situation).copied().or(is_in_same_call.then(|| function(next)))
    }
}
