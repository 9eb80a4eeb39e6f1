//! Matches the pushes and pops of one thread or track. The trace and the profile get the same times
//! from here, so they agree.

use std::borrow::Cow;

use rocprof_control::Switch;
use rocprof_guest::{info, os, warn};
use rocprof_model::Span;
use rocprof_perfetto::live::{Event, Label};
use rocprof_profile::journal::{Record, Regions};
use rocprof_profile::{Profiler, Tree};

use super::critical_log::CriticalLog;
use super::event::RegionEvent;
use super::names::{NameId, Names, quoted};
use super::usage_errors::{MAX_OPEN, UsageErrors};
use crate::category::{Category, Counts};
use crate::config::Config;
use crate::journal::Journal;
use crate::trace::Timeline;

/// Perfetto's times are signed.
const LATEST_NS: u64 = i64::MAX as u64;

#[derive(Clone, Copy)]
struct Open {
    name: NameId,
    category: Category,
    begin_ns: u64,
    /// An unrecorded region is kept only so that its pop does not close an outer region of the same
    /// name.
    is_recorded: bool,
    is_profiled: bool,
    /// It was opened by ROCm or by the parent process, so leaving it open is not the program's
    /// fault.
    is_inherited: bool,
    /// It has the name of `--in-range`, and so keeps collection on.
    is_wanted: bool,
}

#[derive(Clone, Copy, Default)]
struct CategoryState {
    counts: Counts,
    open: u32,
}

pub struct Recorder {
    config: &'static Config,
    names: Names,
    open: Vec<Open>,
    /// Pushes past [`MAX_OPEN`] that await their pops.
    refused: u64,
    /// How many more pushes `INSTRUMENTATION_INTERVAL` skips.
    to_skip: u64,
    /// In order of category index.
    categories: Vec<CategoryState>,
    pub timeline: Option<Timeline>,
    pub tree: Option<Profiler>,
    pub critical_log: Option<Box<CriticalLog>>,
    pub usage_errors: UsageErrors,
    pub is_closed: bool,
    /// This is true if every event is recorded, none is printed, and no name switches collection.
    allows_fast_path: bool,
}

#[inline(always)]
fn plain_event(config: &Config, time_ns: u64) -> Event<'static> {
    Event { time_ns, is_stamped: config.annotates, annotate: None }
}

impl Recorder {
    pub fn new(
        config: &'static Config,
        timeline: Option<Timeline>,
        tree: Option<Profiler>,
    ) -> Self {
        Self {
            config,
            names: Names::default(),
            open: Vec::new(),
            refused: 0,
            to_skip: 0,
            categories: Vec::new(),
            timeline,
            tree,
            critical_log: None,
            usage_errors: UsageErrors::default(),
            is_closed: false,
            allows_fast_path: config.interval == 1
                && !config.debugs_calls
                && !Switch::current().has_range_name(),
        }
    }

    #[inline(always)]
    fn state(&mut self, category: Category) -> &mut CategoryState {
        let index = category.index() as usize;
        if index >= self.categories.len() {
            self.add_categories(index + 1);
        }
        &mut self.categories[index]
    }

    #[cold]
    fn add_categories(&mut self, count: usize) {
        self.categories.resize(count, CategoryState::default());
    }

    /// In order of category index.
    pub fn counts(&self) -> impl Iterator<Item = Counts> {
        self.categories.iter().map(|state| state.counts)
    }

    pub fn has_open(&self, category: Category) -> bool {
        self.categories.get(category.index() as usize).is_some_and(|state| state.open > 0)
    }

    /// The name of the category's newest open region.
    pub fn newest(&self, category: Category) -> Option<&[u8]> {
        let newest = self.open.iter().rfind(|open| open.category == category)?;
        Some(self.names.text(newest.name))
    }

    /// The recorded regions that are open, from the outermost.
    pub fn open_regions(&self) -> impl Iterator<Item = (Category, &[u8])> {
        let recorded = self.open.iter().filter(|open| open.is_recorded);
        recorded.map(|open| (open.category, self.names.text(open.name)))
    }

    /// The fast path for a plain push of a name that has been seen in this category. For any other
    /// push it does nothing and returns false.
    #[inline(always)]
    pub fn push_known(&mut self, category: Category, name: &[u8]) -> bool {
        if !self.allows_fast_path || self.open.len() >= MAX_OPEN {
            return false;
        }
        let index = category.index();
        let Some((name, label)) = self.names.find(name) else { return false };
        let Some(state) = self.categories.get_mut(index as usize) else { return false };
        let traced = match (&mut self.timeline, label) {
            (None, _) => None,
            (Some(timeline), Some(label)) if label.category == index => Some((timeline, label)),
            _ => return false,
        };
        state.open += 1;
        state.counts.pushes += 1;
        let begin_ns = os::now_ns();
        if let Some((timeline, label)) = traced {
            timeline.begin(label, plain_event(self.config, begin_ns));
        }
        if let Some(tree) = &mut self.tree {
            tree.start(name, begin_ns);
        }
        self.open.push(Open {
            name,
            category,
            begin_ns,
            is_recorded: true,
            is_profiled: self.tree.is_some(),
            is_inherited: false,
            is_wanted: false,
        });
        true
    }

    /// The fast path for a plain pop of the innermost region. See [`Self::push_known`].
    #[inline(always)]
    pub fn pop_innermost(&mut self, category: Category, name: &[u8]) -> bool {
        let Some(&open) = self.open.last() else { return false };
        let is_usual = self.allows_fast_path && self.refused == 0 && self.critical_log.is_none();
        let is_its_pop = open.category == category && self.names.has_text(open.name, name);
        if !(is_usual && open.is_recorded && is_its_pop) {
            return false;
        }
        self.open.pop();
        let state = &mut self.categories[category.index() as usize];
        state.open -= 1;
        state.counts.pops += 1;
        let end_ns = os::now_ns().max(open.begin_ns);
        if let Some(tree) = self.tree.as_mut().filter(|_| open.is_profiled) {
            tree.stop(0, end_ns);
        }
        if let Some(timeline) = &mut self.timeline
            && !timeline.end(0, open.begin_ns, plain_event(self.config, end_ns))
        {
            self.usage_errors.without_lane.add(name);
        }
        true
    }

    /// Opens a region, which is recorded only if collection is on. The region itself may turn it on.
    pub fn push_if_collecting(&mut self, event: &RegionEvent) {
        let switch = Switch::current();
        let is_now = event.time_ns.is_none() && !event.is_from_rocm;
        let is_wanted = is_now && self.open.len() < MAX_OPEN && switch.enter_range(event.name);
        self.push(&RegionEvent { is_muted: event.is_muted || !switch.is_on(), ..*event });
        if let Some(open) = self.open.last_mut().filter(|_| is_wanted) {
            open.is_wanted = true;
        }
    }

    pub fn push(&mut self, event: &RegionEvent) {
        if self.config.debugs_calls {
            self.debug("push", self.config.debugs_push, event.category, event.name);
        }
        if self.open.len() >= MAX_OPEN {
            return self.refuse(event.name);
        }
        let is_recorded =
            !event.is_muted && (event.time_ns.is_some() || event.is_from_rocm || self.is_due());
        let is_profiled = is_recorded && event.time_ns.is_none() && self.tree.is_some();
        let (name, category) = (self.name_id(event.name), event.category);
        let state = self.state(category);
        state.open += 1;
        state.counts.pushes += u64::from(is_recorded);
        let mut begin_ns = 0;
        if is_recorded {
            let label = self.label(name, category);
            begin_ns = self.time_ns(event, 0);
            let trace_event = self.trace_event(event, begin_ns);
            if let (Some(timeline), Some(label)) = (&mut self.timeline, label) {
                timeline.begin(label, trace_event);
            }
            if let Some(tree) = self.tree.as_mut().filter(|_| is_profiled) {
                tree.start(name, begin_ns);
            }
        }
        self.open.push(Open {
            name,
            category,
            begin_ns,
            is_recorded,
            is_profiled,
            is_inherited: event.is_from_rocm,
            is_wanted: false,
        });
    }

    /// Opens a region that was open when this process was forked.
    pub fn inherit(&mut self, category: Category, name: &[u8], fork_ns: u64) {
        self.push(&RegionEvent { time_ns: Some(fork_ns), ..RegionEvent::new(category, name) });
        let Some(open) = self.open.last_mut() else { return };
        open.is_inherited = true;
        // The child's copy of the switch already counts this region, so only its end is reported.
        open.is_wanted = Switch::current().enter_range(name);
        if open.is_wanted {
            Switch::current().leave_range();
        }
        if let Some(tree) = &mut self.tree {
            open.is_profiled = true;
            tree.start_at_fork(open.name, fork_ns);
        }
    }

    /// Returns the category of the region that it closed.
    pub fn pop(&mut self, event: &RegionEvent) -> Option<Category> {
        if self.config.debugs_calls {
            self.debug("pop", self.config.debugs_pop, event.category, event.name);
        }
        if self.refused > 0 {
            self.refused -= 1;
            return None;
        }
        let Some(index) = self.matching(event) else {
            // If the category is being switched off, the push was ignored, so this is no error.
            if event.category.is_on() || event.time_ns.is_some() {
                self.count_surplus_pop(event.category, event.name);
            }
            return None;
        };
        let open = self.open[index];
        self.state(open.category).counts.pops += u64::from(open.is_recorded);
        self.end(index, event);
        if open.is_wanted {
            Switch::current().leave_range();
        }
        Some(open.category)
    }

    /// Finds the newest open region of the name, preferring the pop's category.
    fn matching(&self, pop: &RegionEvent) -> Option<usize> {
        let has_name = |open: &Open| self.names.has_text(open.name, pop.name);
        let in_category =
            self.open.iter().rposition(|open| open.category == pop.category && has_name(open));
        // If the pop's category is off, its push was ignored, so another category's region must
        // stay open.
        in_category
            .or_else(|| self.open.iter().rposition(has_name).filter(|_| pop.category.is_on()))
    }

    fn end(&mut self, index: usize, event: &RegionEvent) {
        let open = self.open[index];
        self.state(open.category).open -= 1;
        let (mut recorded_above, mut profiled_above) = (0, 0);
        if index + 1 == self.open.len() {
            self.open.pop();
        } else {
            (recorded_above, profiled_above) = self.take_from_middle(index);
        }
        if !open.is_recorded {
            return;
        }
        let end_ns = self.time_ns(event, open.begin_ns);
        if let Some(tree) = self.tree.as_mut().filter(|_| open.is_profiled) {
            tree.stop(profiled_above, end_ns);
        }
        if let Some(log) = self.critical_log.as_mut().filter(|_| event.time_ns.is_none()) {
            let span = Span { begin: open.begin_ns, end: end_ns };
            log.add_region(open.category, event.name, span, event.annotate);
        }
        let trace_event = self.trace_event(event, end_ns);
        if let Some(timeline) = &mut self.timeline
            && !timeline.end(recorded_above, open.begin_ns, trace_event)
        {
            self.usage_errors.without_lane.add(event.name);
        }
    }

    /// Returns how many of the regions opened after this one are recorded, and how many profiled.
    #[cold]
    fn take_from_middle(&mut self, index: usize) -> (usize, usize) {
        self.open.remove(index);
        let above = || self.open[index..].iter();
        (
            above().filter(|open| open.is_recorded).count(),
            above().filter(|open| open.is_profiled).count(),
        )
    }

    pub fn mark(&mut self, event: &RegionEvent) {
        let (name, time_ns) = (self.name_id(event.name), self.time_ns(event, 0));
        let (label, trace_event) =
            (self.label(name, event.category), self.trace_event(event, time_ns));
        if let (Some(timeline), Some(label)) = (&mut self.timeline, label) {
            timeline.mark(label, trace_event);
        }
    }

    /// Adds the profile's changes to the journal. A caller on another thread passes the recorder's
    /// `tid`.
    pub fn save(&mut self, journal: &Journal<Regions>, tid: Option<i32>) {
        let text = |name| self.names.text(name);
        if let Some(changes) = self.tree.as_mut().and_then(|tree| tree.take_changes(text, tid)) {
            journal.add(&Record::Profile(Cow::Borrowed(changes)));
        }
    }

    /// Takes the finished call tree out of a closed recorder.
    pub fn take_tree(&mut self) -> Option<Tree> {
        let names = std::mem::take(&mut self.names);
        self.tree.take().map(|tree| tree.finish(|name| names.text(name)))
    }

    /// Closes the open regions. The recorder takes no more events.
    pub fn close(&mut self) {
        (self.is_closed, self.allows_fast_path) = (true, false);
        while let Some(&open) = self.open.last() {
            let name = self.names.text(open.name).to_vec();
            if open.is_recorded && !open.is_inherited {
                self.usage_errors.left_open.add(&name);
            }
            self.end(self.open.len() - 1, &RegionEvent::new(open.category, &name));
            if open.is_wanted {
                Switch::current().leave_range();
            }
        }
        self.critical_log.take().iter_mut().for_each(|log| log.flush());
    }

    #[inline(always)]
    fn is_due(&mut self) -> bool {
        let is_due = self.to_skip == 0;
        self.to_skip = if is_due { self.config.interval } else { self.to_skip } - 1;
        is_due
    }

    #[inline(always)]
    fn name_id(&mut self, name: &[u8]) -> NameId {
        if self.names.is_large() && self.tree.is_none() {
            self.names.keep_only(self.open.iter_mut().map(|open| &mut open.name));
        }
        self.names.id(name)
    }

    /// `None` if there is no trace.
    #[inline(always)]
    fn label(&mut self, name: NameId, category: Category) -> Option<Label> {
        Some(self.names.label(name, category, &mut self.timeline.as_mut()?.sequence))
    }

    #[inline(always)]
    fn time_ns(&mut self, event: &RegionEvent, earliest_ns: u64) -> u64 {
        let Some(given_ns) = event.time_ns else { return os::now_ns().max(earliest_ns) };
        let time_ns = given_ns.clamp(earliest_ns, LATEST_NS);
        if time_ns != given_ns {
            self.usage_errors.bad_times.add(event.name);
        }
        time_ns
    }

    #[inline(always)]
    fn trace_event<'a>(&self, event: &RegionEvent<'a>, time_ns: u64) -> Event<'a> {
        let annotates = self.config.annotates;
        let annotate = event.annotate.filter(|_| annotates || event.is_from_rocm);
        Event { time_ns, is_stamped: annotates && event.time_ns.is_none(), annotate }
    }

    #[cold]
    fn refuse(&mut self, name: &[u8]) {
        self.refused += 1;
        self.usage_errors.too_deep.add(name);
        if self.usage_errors.too_deep.count == 1 {
            warn!(
                "{MAX_OPEN} regions are open on one thread or track, so {} and others inside them \
                 are not recorded: is a pop missing?",
                quoted(name)
            );
        }
    }

    #[cold]
    fn count_surplus_pop(&mut self, category: Category, name: &[u8]) {
        self.state(category).counts.surplus_pops += 1;
        self.usage_errors.surplus_pops.add(name);
    }

    #[cold]
    fn debug(&self, verb: &str, is_wanted: bool, category: Category, name: &[u8]) {
        if is_wanted || self.config.debugs_user && category == Category::USER {
            info!("[{}][tid {}] {verb} {}", category.name(), os::thread_id(), quoted(name));
        }
    }
}
