//! Divides the time of one process among what its GPU did or, without a GPU, among its ranges.

use std::cmp::Reverse;

use foldhash::HashMap;
use rocprof_model::{
    Api, IndexMap, NameId, Operation, ProcessId, RangeKind, Run, Span, sort_by_key,
};

use super::Kind;
use crate::durations::plain_name;
use crate::families::{Purpose, Purposes};
use crate::gpus;
use crate::idle::{Cause, Site};
use crate::overview::Overview;
use crate::ranges::unnumbered;

/// The time of one run, in parts that do not overlap.
#[derive(Default)]
pub struct Account<'a> {
    /// The GPU whose time it is.
    pub gpu: Option<String>,
    /// The calls and the summed time of each kernel that computes, by its plain name.
    pub kernels: IndexMap<&'a str, (u64, f64)>,
    /// The time during which any of those ran.
    pub compute_ns: f64,
    /// All other time. Only ranges have a name.
    pub times: IndexMap<(Kind, Option<&'a str>), f64>,
    /// What was running, or where the host was, during each kind of time.
    pub places: IndexMap<(Kind, Option<Site>, &'a str), f64>,
}

fn kind_of(cause: Cause) -> Kind {
    if cause == Cause::Startup { Kind::Startup } else { Kind::Idle(cause) }
}

/// The GPU whose time shows why the `longest` process is so long, as an index into the overview's.
pub fn gpu_of(run: &Run, overview: &Overview, longest: ProcessId) -> Option<usize> {
    let (gpus, length) = (&overview.gpus, |process| overview.extents.length_ns(run, process));
    let own = (0..gpus.len()).filter(|&at| gpus[at].processes.contains(&longest));
    let own = own.max_by_key(|&at| gpus[at].span_ns());
    // Ranks that wait for each other are equally long, and the critical one says why.
    let is_equally_long = |&at: &usize| {
        length(gpus[at].processes[0]) >= length(longest) / 10 * 9
            && own.is_none_or(|own| gpus[at].span_ns() >= gpus[own].span_ns() / 2)
    };
    // The time of a GPU that processes use one after the other is not that of any one of them.
    let is_within = |&at: &usize| gpus[at].span_ns() / 11 * 10 <= length(longest);
    overview.critical_gpu.filter(is_equally_long).or(own).filter(is_within)
}

impl<'a> Account<'a> {
    fn add(&mut self, kind: Kind, nanoseconds: u64) {
        *self.times.entry((kind, None)).or_default() += nanoseconds as f64;
    }

    /// Returns the span of the work.
    fn add_work(&mut self, run: &'a Run, work: impl Iterator<Item = Operation>) -> Option<Span> {
        let (purposes, mut whole) = (Purposes::of(run), None::<Span>);
        let mut sums = IndexMap::<NameId, (Purpose, u64, f64)>::default();
        for operation @ Operation { name, span, .. } in work {
            let sum = sums.entry(name).or_insert((purposes.of_work(&operation), 0, 0.0));
            (sum.1, sum.2) = (sum.1 + 1, sum.2 + span.nanoseconds() as f64);
            span.add_to(&mut whole);
        }
        for (name, (purpose, calls, nanoseconds)) in sums {
            let name = plain_name(&run.names[name]);
            let kind = match purpose {
                Purpose::Communication => Kind::Communication,
                Purpose::Copy => Kind::Copies,
                Purpose::Compute | Purpose::Fill => {
                    let kernel = self.kernels.entry(name).or_default();
                    *kernel = (kernel.0 + calls, kernel.1 + nanoseconds);
                    continue;
                }
            };
            *self.places.entry((kind, None, name)).or_default() += nanoseconds;
        }
        whole
    }

    pub fn kernels_ns(&self) -> f64 {
        self.kernels.values().map(|&(_, nanoseconds)| nanoseconds).sum()
    }

    /// The `span` of a process that is `longest`, which `is_whole` or that of its kernels. Unless
    /// `has_causes`, the time between kernels is not divided.
    pub fn of(
        run: &'a Run,
        overview: &Overview<'a>,
        ((longest, span), gpu): ((ProcessId, Span), Option<usize>),
        is_whole: bool,
        has_causes: bool,
    ) -> Self {
        let (mut account, length) = (Self::default(), |span| run.selected_ns(longest, span));
        let (work, process) = if let Some(at) = gpu {
            let gpu = &overview.gpus[at];
            let work = account.add_work(run, gpus::all(run, |_| ())[at].operations(run));
            account.gpu = (overview.gpus.len() > 1).then(|| gpu.name.clone());
            account.compute_ns = gpu.busy.compute_ns as f64;
            account.add(Kind::Communication, gpu.busy.exposed_communication_ns);
            if has_causes {
                account.add(Kind::Copies, gpu.busy.exposed_copy_ns);
                gpu.idle.by_cause.iter().for_each(|(cause, ns)| account.add(kind_of(cause), ns));
                for it in &gpu.idle.locations {
                    account
                        .places
                        .insert((kind_of(it.cause), Some(it.site), it.name), it.idle_ns as f64);
                }
            }
            (work, gpu.processes[0])
        } else {
            let own =
                run.gpu_work().filter(|work| work.process == longest && work.is_on_timeline());
            let work = account.add_work(run, own);
            account.compute_ns = account.kernels_ns().min(work.map_or(0, length) as f64);
            (work, longest)
        };
        let rest = match work {
            Some(work) => {
                // Another process may be on another clock, so its own extent stands for the span.
                let extent = overview.extents.processes[process as usize].unwrap_or(work);
                if is_whole {
                    let own = |begin, end| run.selected_ns(process, Span { begin, end });
                    account.add(Kind::Startup, own(extent.begin, work.begin));
                    account.add(Kind::Shutdown, own(work.end, extent.end));
                    account.add_places_outside(run, process, extent, work);
                } else if let Some(startup) = account.times.get_mut(&(Kind::Startup, None)) {
                    let first_kernel = overview.startups[process as usize].first_kernel;
                    let before = Span { end: first_kernel.unwrap_or(0), ..work };
                    *startup = (*startup - run.selected_ns(process, before) as f64).max(0.0);
                }
                if has_causes { Kind::Other } else { Kind::BetweenKernels }
            }
            None => {
                account.add_main_thread(run, longest);
                Kind::Host
            }
        };
        let known = account.compute_ns + account.times.values().sum::<f64>();
        account.times.insert((rest, None), length(span) as f64 - known);
        account
    }

    /// Notes the ranges and calls that lie before a process's GPU `work`, or after it.
    fn add_places_outside(&mut self, run: &'a Run, process: ProcessId, extent: Span, work: Span) {
        let ranges =
            run.ranges.iter().filter(|it| it.process == process && it.kind == RangeKind::Pushed);
        let calls = run.calls.iter().filter(|it| it.process == process);
        let records = (ranges.map(|it| (Site::Range, it.name, it.span)))
            .chain(calls.map(|it| (Site::Call, it.name, it.span)));
        let outside = [
            (Kind::Startup, Span { end: work.begin, ..extent }),
            (Kind::Shutdown, Span { begin: work.end, ..extent }),
        ];
        // A range around all the work says nothing of where the time went.
        for (site, name, span) in
            records.filter(|(.., span)| span.begin > work.begin || span.end < work.end)
        {
            for (kind, period) in outside {
                if let Some(part) = span.intersection(period) {
                    let key = (kind, Some(site), unnumbered(&run.names[name]));
                    *self.places.entry(key).or_default() += part.nanoseconds() as f64;
                }
            }
        }
    }

    /// Adds the MPI calls of the thread whose ranges last longest, and each range's time without
    /// those calls and the ranges inside it.
    fn add_main_thread(&mut self, run: &'a Run, process: ProcessId) {
        let record = |number: u32| match number.checked_sub(run.ranges.len()) {
            None => {
                let it = run.ranges.get(number);
                (it.kind == RangeKind::Pushed && it.process == process, it.thread, it.name, it.span)
            }
            Some(row) => {
                let it = run.calls.get(row);
                (it.api == Api::Mpi && it.process == process, it.thread, it.name, it.span)
            }
        };
        let mut numbers: Vec<_> =
            (0..run.ranges.len() + run.calls.len()).filter(|&it| record(it).0).collect();
        let mut threads = HashMap::<_, Span>::default();
        for (_, thread, _, span) in numbers.iter().map(|&number| record(number)) {
            threads.entry(thread).and_modify(|whole| *whole = whole.union(span)).or_insert(span);
        }
        let main =
            threads.into_iter().max_by_key(|&(thread, span)| (span.nanoseconds(), Reverse(thread)));
        numbers.retain(|&number| Some(record(number).1) == main.map(|(thread, _)| thread));
        // Of two ranges with one span, the later is the outer.
        sort_by_key(&mut numbers, |it| {
            (record(it).3.begin, Reverse(record(it).3.end), it >= run.ranges.len(), Reverse(it))
        });
        let mut open = Vec::<(u64, usize)>::new();
        for number in numbers {
            let (_, _, name, span) = record(number);
            let (name, nanoseconds) = (unnumbered(&run.names[name]), span.nanoseconds() as f64);
            while open.pop_if(|(end, _)| *end < span.end || *end <= span.begin).is_some() {}
            if let Some(&(_, outer)) = open.last() {
                self.times[outer] -= nanoseconds;
            }
            let key = if number < run.ranges.len() {
                (Kind::Range, Some(name))
            } else {
                *self.places.entry((Kind::Communication, Some(Site::Call), name)).or_default() +=
                    nanoseconds;
                (Kind::Communication, None)
            };
            let entry = self.times.entry(key);
            open.push((span.end, entry.index()));
            *entry.or_default() += nanoseconds;
        }
    }
}
