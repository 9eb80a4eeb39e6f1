//! Why a GPU was idle, and which of its work set the run's length. `docs/reference/findings.md`
//! states the method.

mod cause;
mod explain;
mod host;

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rocprof_model::{IndexMap, MemoryCopy, NameId, Operation, ProcessId, Run, Span, Work};

use crate::breakdown::Coverage;
use crate::copies::Class;
use crate::durations::plain_name;
use crate::extent::Extents;
use crate::families::{Purpose, Purposes};
use crate::gpus::Gpu;
use crate::ranges::unnumbered;
use crate::startup::Startup;
use crate::statistics::sum;
pub use cause::{ByCause, Cause};
use explain::{Account, Explainer};
pub use host::Site;

/// How many of a GPU's longest gaps are listed.
pub const MAX_GAPS: usize = 10;
/// A shorter gap keeps its own cause even during start-up, since thousands of those are a fault.
const MIN_STARTUP_GAP_NS: u64 = 1_000_000;
/// rocBLAS and hipBLASLt take at least this long to load a kernel's code from its file.
const MIN_LOADING_NS: u64 = 10_000_000;

/// A time in which a GPU ran nothing.
#[derive(Clone, Debug)]
pub struct Gap<'a> {
    /// When it was, by the GPU's clock.
    pub span: Span,
    /// From the beginning of the run to its own.
    pub offset_ns: u64,
    /// The cause of most of it.
    pub cause: Cause,
    /// The operation that ended before it.
    pub before: &'a str,
    /// The operation that began after it.
    pub after: &'a str,
    /// Where the host mostly was, with at most one name for each kind of site.
    pub sites: Vec<(Site, &'a str)>,
}

/// Where the host was while a GPU was idle for one cause.
#[derive(Clone, Copy, Debug)]
pub struct Location<'a> {
    /// The cause.
    pub cause: Cause,
    /// What `name` is. Each kind covers the same time, so only those of one kind add up.
    pub site: Site,
    /// The call, range, operator or function.
    pub name: &'a str,
    /// The idle time.
    pub idle_ns: u64,
}

/// The time before a GPU's first operation, or after its last, which is no part of its idle time.
#[derive(Debug, Default)]
pub struct Outside<'a> {
    /// From or to the end of that operation's process.
    pub length_ns: u64,
    /// Where its thread was, all as [`Cause::Host`].
    pub locations: Vec<Location<'a>>,
}

/// The copies of one [`Class`]. During start-up, only small and pageable ones count.
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyCost {
    /// How many there were.
    pub count: u64,
    /// Their time beyond the work that had begun before them.
    pub added_ns: u64,
    /// The idle time that they caused.
    pub idle_ns: u64,
    /// The bytes and the nanoseconds of those whose size is known.
    pub sized: (u64, u64),
}

/// The idle time of one GPU, between its first operation and its last.
#[derive(Debug, Default)]
pub struct Idle<'a> {
    /// All of it, in nanoseconds.
    pub by_cause: ByCause,
    /// The number of gaps that each cause has a part of.
    pub gaps: ByCause,
    /// The part of [`Cause::Startup`] that comes after start-up, when a first launch loads code.
    pub late_startup_ns: u64,
    /// The longest gaps, the longest first.
    pub longest: Vec<Gap<'a>>,
    /// Where the host was, the greatest idle time first.
    pub locations: Vec<Location<'a>>,
    /// The time before the first operation.
    pub before: Outside<'a>,
    /// The time after the last.
    pub after: Outside<'a>,
    /// By [`Class`].
    pub copies: [CopyCost; Class::ALL.len()],
    /// For each kernel, by its plain name, the time by which it delayed the end of the run.
    pub critical_ns: IndexMap<&'a str, u64>,
}

impl Idle<'_> {
    /// The part of the time before or after the GPU's work that the host spends in a range in which
    /// it also keeps the GPU waiting. That is one more round of a loop, and no start-up or shutdown.
    pub fn recurring_ns(&self, outside: &Outside) -> u64 {
        let is_host_range = |it: &&Location| (it.cause, it.site) == (Cause::Host, Site::Range);
        let first = outside.locations.iter().find(is_host_range);
        let recurring = first.filter(|first| {
            self.locations
                .iter()
                .filter(is_host_range)
                .any(|it| it.name == first.name && it.idle_ns >= first.idle_ns / 2)
        });
        // The first round may also initialise the runtime, which does not recur.
        let longest = self.longest.iter().find(|gap| gap.cause == Cause::Host);
        recurring.zip(longest).map_or(0, |(it, gap)| it.idle_ns.min(gap.span.nanoseconds()))
    }
}

fn locations(
    run: &Run,
    sites: impl IntoIterator<Item = ((Cause, Site, NameId), u64)>,
) -> Vec<Location<'_>> {
    let mut merged = HashMap::<_, u64>::default();
    for ((cause, site, name), nanoseconds) in sites {
        let name =
            if site == Site::Range { unnumbered(&run.names[name]) } else { &run.names[name] };
        let time = merged.entry((cause, site, name)).or_default();
        *time = sum([*time, nanoseconds]);
    }
    let location = |((cause, site, name), idle_ns)| Location { cause, site, name, idle_ns };
    let mut all: Vec<_> = merged.into_iter().map(location).collect();
    all.sort_by_key(|it| (Reverse(it.idle_ns), it.cause, it.site, it.name));
    all
}

/// Explains the GPUs of one run.
pub(crate) struct Sweep<'a, 'b> {
    run: &'a Run,
    purposes: &'b Purposes,
    extents: &'b Extents,
    startups: &'b [Startup],
    explainer: Explainer<'b>,
    account: Account,
}

/// What is added up for one GPU.
#[derive(Default)]
struct Sums<'a> {
    idle: Idle<'a>,
    sites: HashMap<(Cause, Site, NameId), u64>,
    /// Each kernel's time on the critical path. A kernel is here once it has run.
    critical: IndexMap<NameId, KernelTime>,
    /// The places in `critical` that have pending time.
    pending: Vec<usize>,
    /// The calls whose size has been added to the cost of the copies.
    sized_calls: HashSet<Option<u32>>,
}

#[derive(Clone, Copy, Default)]
struct KernelTime {
    critical_ns: u64,
    /// The time since the host last waited for the GPU, or the GPU for the host.
    pending_ns: u64,
}

impl Sums<'_> {
    fn add_kernel(&mut self, name: NameId, nanoseconds: u64) {
        let entry = self.critical.entry(name);
        let (place, time) = (entry.index(), entry.or_default());
        if time.pending_ns == 0 && nanoseconds > 0 {
            self.pending.push(place);
        }
        time.pending_ns += nanoseconds;
    }

    fn settle(&mut self, is_critical: bool) {
        for place in self.pending.drain(..) {
            let time = &mut self.critical[place];
            let pending_ns = std::mem::take(&mut time.pending_ns);
            time.critical_ns += if is_critical { pending_ns } else { 0 };
        }
    }
}

impl<'a: 'b, 'b> Sweep<'a, 'b> {
    pub fn new(
        run: &'a Run,
        purposes: &'b Purposes,
        extents: &'b Extents,
        startups: &'b [Startup],
    ) -> Self {
        let (explainer, account) = (Explainer::new(run, extents), Account::default());
        Self { run, purposes, extents, startups, explainer, account }
    }

    /// The GPU's work must be in order of beginning.
    pub fn of(&mut self, gpu: &Gpu) -> Idle<'a> {
        let (run, mut sums, mut busy) = (self.run, Sums::default(), Coverage::default());
        let selected =
            run.selection.as_ref().and_then(|it| it.gpu_periods.get(&(gpu.clock, gpu.number)));
        let mut last = None::<Operation>;
        for next in gpu.operations(run) {
            if let Some(before) = last.as_ref().filter(|before| before.span.end < next.span.begin) {
                let gap = Span { begin: before.span.end, end: next.span.begin };
                match selected {
                    Some(periods) => periods
                        .within(gap)
                        .for_each(|part| self.add_gap(part, before, &next, &mut sums)),
                    None => self.add_gap(gap, before, &next, &mut sums),
                }
            }
            let added_ns = busy.add(next.span);
            if self.purposes.of_work(&next) == Purpose::Copy {
                self.add_copy(&next, added_ns, &mut sums);
            } else if next.is_kernel() {
                sums.add_kernel(next.name, added_ns);
            }
            if next.span.end == busy.until {
                last = Some(next);
            }
        }
        sums.settle(true);

        let Sums { mut idle, sites, critical, .. } = sums;
        for (name, time) in critical {
            *idle.critical_ns.entry(plain_name(&run.names[name])).or_default() += time.critical_ns;
        }
        idle.locations = locations(run, sites);
        let extent =
            |work: &Operation| self.extents.processes[work.process as usize].unwrap_or(work.span);
        if let Some((first, last)) = gpu.operations(run).next().zip(last) {
            let before = Span { end: first.span.begin, ..extent(&first) };
            let after = Span { begin: last.span.end, ..extent(&last) };
            (idle.before, idle.after) = (self.outside(before, &first), self.outside(after, &last));
        }
        idle
    }

    fn outside(&mut self, span: Span, work: &Operation) -> Outside<'a> {
        let length_ns = self.explainer.locate(span, work, &mut self.account);
        let sites =
            self.account.sites.iter().map(|&(_, site, name, ns)| ((Cause::Host, site, name), ns));
        Outside { length_ns, locations: locations(self.run, sites) }
    }

    fn startup_end(&self, process: ProcessId) -> u64 {
        self.startups[process as usize].span.end
    }

    fn cost_of<'c>(&self, copy: &Operation, idle: &'c mut Idle) -> Option<&'c mut CopyCost> {
        let class = Class::of(self.run, copy);
        let counts = matches!(class, Class::Small | Class::Pageable)
            || copy.span.begin >= self.startup_end(copy.process);
        counts.then(|| &mut idle.copies[class as usize])
    }

    fn add_copy(&self, operation: &Operation, added_ns: u64, sums: &mut Sums) {
        let Some(cost) = self.cost_of(operation, &mut sums.idle) else { return };
        (cost.count, cost.added_ns) = (cost.count + 1, cost.added_ns + added_ns);
        if let Work::Copy(MemoryCopy { bytes: Some(bytes), is_size_of_call, .. }) = operation.work {
            // The runtime may split a call into several copies, and its bytes must count once.
            let is_counted = is_size_of_call && !sums.sized_calls.insert(operation.call);
            let bytes = if is_counted { 0 } else { bytes };
            cost.sized =
                (sum([cost.sized.0, bytes]), sum([cost.sized.1, operation.span.nanoseconds()]));
        }
    }

    fn add_gap(&mut self, gap: Span, before: &Operation, next: &Operation, sums: &mut Sums<'a>) {
        let is_long = gap.nanoseconds() >= MIN_STARTUP_GAP_NS;
        let steady =
            if is_long { self.startup_end(next.process) } else { 0 }.clamp(gap.begin, gap.end);
        let mut times = ByCause::default();
        let mut sites = Vec::new();
        let longest = &sums.idle.longest;
        let is_listed =
            longest.get(MAX_GAPS - 1).is_none_or(|it| it.span.nanoseconds() < gap.nanoseconds());
        for (part, is_startup) in
            [(Span { end: steady, ..gap }, true), (Span { begin: steady, ..gap }, false)]
        {
            if part.nanoseconds() == 0 {
                continue;
            }
            self.explainer.explain(part, before, next, &mut self.account);
            if is_startup {
                Cause::ALL.into_iter().for_each(|cause| self.account.count_as_startup(cause));
            } else if is_long
                && self.run.selection.is_none()
                && next.is_kernel()
                && !sums.critical.contains_key(&next.name)
            {
                self.set_loading_apart(next);
            }
            if !is_startup && part.begin >= self.startup_end(next.process) {
                sums.idle.late_startup_ns += self.account.times[Cause::Startup];
            }
            self.account.times.iter().for_each(|(cause, nanoseconds)| times[cause] += nanoseconds);
            for &(cause, site, name, nanoseconds) in &self.account.sites {
                *sums.sites.entry((cause, site, name)).or_default() += nanoseconds;
            }
            if is_listed {
                sites.extend(&self.account.sites);
            }
        }
        // A gap between queued operations passes any delay on.
        if times[Cause::Queue] + times[Cause::Stream] < gap.nanoseconds() {
            sums.settle(!self.account.hides_earlier_work);
        }
        for (cause, nanoseconds) in times.iter() {
            sums.idle.by_cause[cause] += nanoseconds;
            sums.idle.gaps[cause] += u64::from(nanoseconds > 0);
        }
        if times[Cause::Copy] > 0 {
            let copy =
                [next, before].into_iter().find(|it| self.purposes.of_work(it) == Purpose::Copy);
            let cost = match copy {
                Some(copy) => self.cost_of(copy, &mut sums.idle),
                None => Some(&mut sums.idle.copies[Class::Other as usize]),
            };
            cost.into_iter().for_each(|cost| cost.idle_ns += times[Cause::Copy]);
        }
        if is_listed {
            let gap = self.describe(gap, times, sites, [before, next]);
            let longest = &mut sums.idle.longest;
            longest.insert(
                longest.partition_point(|it| it.span.nanoseconds() >= gap.span.nanoseconds()),
                gap,
            );
            longest.truncate(MAX_GAPS);
        }
    }

    /// The first launch of a kernel may load its code, long after start-up.
    fn set_loading_apart(&mut self, kernel: &Operation) {
        let times = self.account.times;
        let is_from_library = self.run.names[kernel.name].starts_with("Cijk_");
        for cause in [Cause::Host, Cause::Unknown] {
            if times[Cause::Startup] > 0 || is_from_library && times[cause] >= MIN_LOADING_NS {
                self.account.count_as_startup(cause);
            }
        }
        if times[Cause::Launch] >= MIN_STARTUP_GAP_NS {
            self.account.count_as_startup(Cause::Launch);
        }
    }

    fn describe(
        &self,
        span: Span,
        times: ByCause,
        mut sites: Vec<(Cause, Site, NameId, u64)>,
        neighbours: [&Operation; 2],
    ) -> Gap<'a> {
        let (run, cause) = (self.run, times.greatest());
        sites.retain(|site| site.0 == cause && site.3 >= times[cause] / 3);
        sites.sort_by_key(|site| (site.1, Reverse(site.3)));
        sites.dedup_by_key(|site| site.1);
        let sites = sites.into_iter().map(|site| (site.1, &run.names[site.2])).collect();
        let [before, after] = neighbours.map(|operation| plain_name(&run.names[operation.name]));
        let offset_ns = self.extents.offset_ns(run, neighbours[1].process, span.begin);
        Gap { span, offset_ns, cause, before, after, sites }
    }
}
