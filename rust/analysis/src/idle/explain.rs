//! Divides one gap among its causes.
//!
//! Until the operation that ends a gap was launched, the GPU waited for the host, and the launching
//! thread's records say why. From then on it waited for something on a device.

use foldhash::HashMap;
use rocprof_model::{Call, NameId, Operation, ProcessId, RangeKind, Role, Run, Span, sort_by_key};

use super::cause::{ByCause, Cause};
use super::host::{Host, Site, Thread};
use crate::extent::Extents;
use crate::ranks::is_waiting_range;

/// A framework needs up to about this long from one launch to the next. More is host work.
const MAX_LAUNCH_INTERVAL_NS: u64 = 200_000;
/// A shorter pause is never host work.
const MIN_HOST_WORK_NS: u64 = 40_000;
/// A GPU starts work that is ready within this time.
const MAX_LATENCY_NS: u64 = 200_000;
/// A GPU whose queue had run empty may need this long to begin again.
const MAX_WAKING_NS: u64 = 10_000_000;
/// A shorter wait is the usual latency, even if other work happens to end in it.
const MIN_WAIT_NS: u64 = 50_000;
/// How far the GPU's clock may be from the CPU's in a sound trace.
const SKEW_NS: u64 = 10_000;
/// Host work is looked up at this many evenly spaced moments of a gap.
const MOMENTS: u64 = 32;

/// The causes of one gap.
#[derive(Default)]
pub struct Account {
    pub times: ByCause,
    /// Where the host was, and for how long.
    pub sites: Vec<(Cause, Site, NameId, u64)>,
    /// Whether the gap would have ended at the same time if the work before it had been quicker.
    pub hides_earlier_work: bool,
}

pub struct Explainer<'a> {
    run: &'a Run,
    extents: &'a Extents,
    host: Host<'a>,
    has_operators: bool,
    /// The cause that each name has as a function's, once it was needed.
    causes: Vec<Option<Cause>>,
    /// For each process with several GPUs, or with HSA's copies, its work in order of ending.
    work_by_end: HashMap<ProcessId, Vec<u32>>,
    /// Buffers for the calls in a gap, and for the time between them.
    calls: Vec<Call>,
    pauses: Vec<(Thread, Span)>,
}

/// What the calls in a gap show.
#[derive(Default)]
struct Calls {
    /// The call that was holding up its thread when the GPU ran out of work.
    blocker: Option<(Cause, Call)>,
    /// The longest call that is not a launch, with its time in the gap.
    longest: Option<(Cause, Call, u64)>,
    /// For how long the thread had been outside any call when the gap began.
    earlier_pause_ns: u64,
}

fn work_by_end(run: &Run) -> HashMap<ProcessId, Vec<u32>> {
    let mut first_gpus = vec![None; run.processes.len()];
    let mut by_process = HashMap::<_, Vec<_>>::default();
    for Operation { process, gpu, .. } in run.gpu_work() {
        if *first_gpus[process as usize].get_or_insert(gpu) != gpu {
            by_process.entry(process).or_default();
        }
    }
    if !by_process.is_empty() {
        for (number, work) in run.numbered_gpu_work().filter(|(_, work)| work.is_on_timeline()) {
            by_process.entry(work.process).and_modify(|numbers| numbers.push(number));
        }
        for numbers in by_process.values_mut() {
            sort_by_key(numbers, |number| run.gpu_work_at(number).span.end);
        }
    }
    by_process
}

impl<'a> Explainer<'a> {
    pub fn new(run: &'a Run, extents: &'a Extents) -> Self {
        let (host, causes, work_by_end) =
            (Host::of(run), run.names.table_of(None), work_by_end(run));
        let has_operators = run.ranges.iter().any(|range| range.kind == RangeKind::Operator);
        Self {
            run,
            extents,
            host,
            has_operators,
            causes,
            work_by_end,
            calls: Vec::new(),
            pauses: Vec::new(),
        }
    }

    /// Replaces the account with that of the time from the end of `before` to `next`, or a part of it.
    pub fn explain(
        &mut self,
        gap: Span,
        before: &Operation,
        next: &Operation,
        account: &mut Account,
    ) {
        (account.times, account.hides_earlier_work) = (ByCause::default(), false);
        account.sites.clear();
        let offset = self.extents.offsets[next.process as usize]
            .filter(|&offset| gap.end.checked_add(offset).is_some());
        let (Some(offset), Some(launched @ 1..)) = (offset, next.launched) else {
            let waited_for = self.other_work(next.process, gap);
            account.times[waited_for.map_or(Cause::Unknown, |it| it.0)] = gap.nanoseconds();
            return;
        };
        let returned = next.call.map_or(launched, |row| self.run.calls.get(row).span.end);
        let ready = returned.saturating_sub(offset).clamp(gap.begin, gap.end);
        let queued = Span { begin: ready, end: gap.end };
        let mut overhead = None;
        if ready > gap.begin {
            let late = Span { begin: gap.begin + offset, end: ready + offset };
            overhead = Some(self.explain_host(late, before, next, account));
        }
        let cause = match (self.other_work(next.process, queued), overhead) {
            (Some((cause, _)), _) => cause,
            (_, Some(cause)) if cause != Cause::Host && queued.nanoseconds() <= MAX_WAKING_NS => {
                cause
            }
            _ if queued.nanoseconds() > MAX_LATENCY_NS && !next.is_copy() => Cause::Unknown,
            (_, Some(cause)) => cause,
            _ if before.is_copy() || next.is_copy() => Cause::Copy,
            _ if (before.queue, before.stream_number) != (next.queue, next.stream_number) => {
                Cause::Stream
            }
            _ => Cause::Queue,
        };
        account.times[cause] += queued.nanoseconds();
        let own = account.sites.iter_mut().filter(|site| site.0 == cause && cause != Cause::Host);
        own.for_each(|site| site.3 += queued.nanoseconds());
    }

    /// Replaces the account with where the thread that launched `work` was during a span.
    /// Returns the length of `span` without the time in which collection was off.
    pub fn locate(&mut self, span: Span, work: &Operation, account: &mut Account) -> u64 {
        *account = Account::default();
        let thread = self.thread_of(work);
        self.pauses = match &self.run.process(work.process).collected {
            Some(collected) => collected.within(span).map(|part| (thread, part)).collect(),
            None => vec![(thread, span)],
        };
        let length_ns = self.pauses.iter().map(|(_, part)| part.nanoseconds()).sum();
        self.locate_host_work(length_ns, account);
        length_ns
    }

    fn thread_of(&self, work: &Operation) -> Thread {
        (work.process, work.thread.unwrap_or(self.run.process(work.process).pid))
    }

    /// If work elsewhere ended near the end of a wait: its cause, and when it ended.
    fn other_work(&self, process: ProcessId, wait: Span) -> Option<(Cause, u64)> {
        if wait.nanoseconds() < MIN_WAIT_NS {
            return None;
        }
        let (run, numbers) = (self.run, self.work_by_end.get(&process)?);
        let ended = numbers.partition_point(|&it| run.gpu_work_at(it).span.end <= wait.end);
        let last = run.gpu_work_at(numbers[ended.checked_sub(1)?]);
        let cause = if last.gpu.is_none() { Cause::Copy } else { Cause::Stream };
        let end = last.span.end;
        let is_near = wait.end - end <= MAX_LATENCY_NS.max(wait.nanoseconds() / 2);
        (is_near && end > wait.begin.saturating_add(SKEW_NS)).then_some((cause, end))
    }

    /// Accounts for the time until the launch. Returns the cause that exposed the launch's own cost.
    fn explain_host(
        &mut self,
        late: Span,
        before: &Operation,
        next: &Operation,
        account: &mut Account,
    ) -> Cause {
        let thread = self.thread_of(next);
        let has_calls = self.host.has_calls(thread);
        self.pauses.clear();
        let calls = self.read_calls(thread, late, before, account);
        let paused_ns: u64 = self.pauses.iter().map(|(_, pause)| pause.nanoseconds()).sum();
        let is_long = paused_ns.saturating_add(calls.earlier_pause_ns) >= MAX_LAUNCH_INTERVAL_NS;
        if is_long || paused_ns >= MIN_HOST_WORK_NS && self.is_short_host_work(thread, late, &calls)
        {
            self.locate_host_work(paused_ns, account);
        } else {
            account.times[Cause::Launch] += paused_ns;
        }
        // Without calls, a launch that comes long after the last one, and just after the GPU has
        // finished, shows that the host was waiting.
        let since_last = before.launched.map_or(0, |launched| late.end.saturating_sub(launched));
        let seems_to_wait = !has_calls
            && paused_ns < MAX_LAUNCH_INTERVAL_NS
            && since_last >= MAX_LAUNCH_INTERVAL_NS;
        let exposer = match calls.blocker {
            Some((cause, _)) => cause,
            None if seems_to_wait => Cause::Sync,
            None => account.times.greatest(),
        };
        account.times.shift(Cause::Launch, exposer);
        account.hides_earlier_work =
            if has_calls { calls.blocker.is_none() } else { exposer == Cause::Launch };

        let longest =
            calls.longest.filter(|&(cause, ..)| calls.blocker.is_none_or(|it| it.0 != cause));
        for (cause, call) in calls.blocker.into_iter().chain(longest.map(|it| (it.0, it.1))) {
            let nanoseconds = account.times[cause];
            account.sites.push((cause, Site::Call, call.name, nanoseconds));
            let own = (call.process, call.thread);
            let sites = self.host.sites(own, call.span.begin, call.span, call.span);
            account.add_sites(cause, sites, nanoseconds);
        }
        if exposer == Cause::Launch {
            let range = self.host.range(thread, late.begin);
            account
                .sites
                .extend(range.map(|name| (exposer, Site::Range, name, account.times[exposer])));
        }
        exposer
    }

    /// A pause that a framework might need is still host work if it has a range of its own, or if it
    /// follows a wait in a program that has no framework.
    fn is_short_host_work(&self, thread: Thread, late: Span, calls: &Calls) -> bool {
        let longest = self.pauses.iter().max_by_key(|(_, pause)| pause.nanoseconds());
        let range = longest.and_then(|&(own, it)| self.host.range(own, it.begin.midpoint(it.end)));
        let has_own_range = range.is_some() && range != self.host.range(thread, late.end - 1);
        has_own_range || calls.blocker.is_some() && !self.has_operators
    }

    /// Accounts for the time in calls, and lists the pauses between them.
    fn read_calls(
        &mut self,
        thread: Thread,
        late: Span,
        before: &Operation,
        account: &mut Account,
    ) -> Calls {
        let mut calls = std::mem::take(&mut self.calls);
        calls.clear();
        self.host.find_calls(thread, late, &mut calls);
        // If the launches pass from one thread to another, the first has the gap's beginning.
        let earlier = before.thread.map(|id| (before.process, id));
        if let Some(earlier) = earlier.filter(|&other| other.0 == thread.0 && other != thread) {
            let first = calls.iter().find(|call| call.span.end > late.begin);
            let end = first.map_or(late.end, |call| call.span.begin);
            if end > late.begin {
                calls.retain(|call| call.span.end > late.begin);
                let count = calls.len();
                self.host.find_calls(earlier, Span { end, ..late }, &mut calls);
                calls.rotate_left(count);
            }
        }

        let (mut found, mut now, mut last_thread) = (Calls::default(), late.begin, None);
        let mut was_poll = false;
        for &call in &calls {
            let cause = *self.causes[call.name.0 as usize]
                .get_or_insert_with(|| Cause::of_function(&self.run.names[call.name]));
            if call.span.begin <= late.begin {
                found.earlier_pause_ns = late.begin.saturating_sub(call.span.end);
                if found.earlier_pause_ns < SKEW_NS && cause != Cause::Launch {
                    found.blocker = Some((cause, call));
                }
            }
            let is_poll = matches!(call.role, Role::PollStream | Role::PollEvent);
            // The time from one poll to the next is part of the wait, even if the thread sleeps.
            if std::mem::replace(&mut was_poll, is_poll) && is_poll && call.span.begin > now {
                (found.blocker, found.earlier_pause_ns) =
                    (found.blocker.or(Some((cause, call))), 0);
                account.times[Cause::Sync] +=
                    call.span.begin - std::mem::replace(&mut now, call.span.begin);
            }
            let own = (call.process, call.thread);
            let paused = last_thread.replace(own).unwrap_or(own);
            let Some(part) = call.span.intersection(Span { begin: now, end: late.end }) else {
                continue;
            };
            self.pauses.push((paused, Span { begin: now, end: part.begin }));
            now = part.end;
            let waited_for = self.other_work(call.process, part).filter(|_| cause == Cause::Sync);
            let (other, end) = waited_for.unwrap_or((cause, part.begin));
            account.times[other] += end - part.begin;
            account.times[cause] += part.end - end;
            if cause != Cause::Launch && found.longest.is_none_or(|it| it.2 < part.nanoseconds()) {
                found.longest = Some((cause, call, part.nanoseconds()));
            }
        }
        self.pauses.push((thread, Span { begin: now, end: late.end }));
        self.calls = calls;
        found
    }

    /// Accounts for the pauses as host work, or as a wait if their range's name says so.
    fn locate_host_work(&self, paused_ns: u64, account: &mut Account) {
        let edge = |at: u64| (u128::from(paused_ns) * u128::from(at) / u128::from(MOMENTS)) as u64;
        let (mut pauses, mut skipped_ns) = (self.pauses.iter().peekable(), 0);
        for at in 0..MOMENTS {
            let (middle, nanoseconds) = (edge(at).midpoint(edge(at + 1)), edge(at + 1) - edge(at));
            while let Some((_, pause)) =
                pauses.next_if(|(_, it)| skipped_ns + it.nanoseconds() <= middle)
            {
                skipped_ns += pause.nanoseconds();
            }
            let Some(&&(thread, pause)) = pauses.peek() else { break };
            let quarter = pause.nanoseconds() / 4;
            let around = Span { begin: pause.begin + quarter, end: pause.end - quarter };
            let sites = self.host.sites(thread, pause.begin + (middle - skipped_ns), pause, around);
            let waits = sites[0].1.is_some_and(|range| is_waiting_range(&self.run.names[range]));
            let cause = if waits { Cause::Rank } else { Cause::Host };
            account.times[cause] += nanoseconds;
            account.add_sites(cause, sites, nanoseconds);
        }
    }
}

impl Account {
    fn add_sites(&mut self, cause: Cause, sites: [(Site, Option<NameId>); 3], nanoseconds: u64) {
        for (site, name) in sites {
            let Some(name) = name else { continue };
            match self.sites.iter_mut().find(|it| (it.0, it.1, it.2) == (cause, site, name)) {
                Some(known) => known.3 += nanoseconds,
                None => self.sites.push((cause, site, name, nanoseconds)),
            }
        }
    }

    /// Counts the time of `from` as start-up.
    pub fn count_as_startup(&mut self, from: Cause) {
        self.times.shift(from, Cause::Startup);
        let own = self.sites.iter_mut().filter(|site| site.0 == from);
        own.for_each(|site| site.0 = Cause::Startup);
    }
}
