//! What the tables have in common: the ids that join them, and the columns that every row has.

use rocprof_model::{NameId, Nesting, ProcessId, Range, RangeKind, Run, Span, Work};
use rocprof_parallel::Progress;

use super::file::Column;
use super::folder::Task;

/// A row of any table.
pub struct Row<Record> {
    pub process: ProcessId,
    pub thread: Option<u32>,
    pub gpu: Option<u32>,
    /// The row in [`Run::ranges`] of the innermost pushed range around it.
    pub range: Option<u32>,
    /// That range's name, if the source gives it directly.
    pub range_name: Option<NameId>,
    pub record: Record,
}

impl Row<()> {
    /// The same place with a record.
    pub fn with<Record>(&self, record: Record) -> Row<Record> {
        let Self { process, thread, gpu, range, range_name, record: () } = *self;
        Row { process, thread, gpu, range, range_name, record }
    }
}

/// The columns that say what a record was, and when.
pub struct Event {
    /// Its row in the model's table.
    pub number: u32,
    pub name: NameId,
    /// `None` unless it is on its process's timeline.
    pub span: Option<Span>,
    pub duration: Option<u64>,
}

impl Event {
    /// A span that ends before it begins gives no time at all.
    pub fn new(number: u32, name: NameId, span: Span) -> Self {
        let duration = span.duration();
        Self { number, name, span: duration.map(|_| span), duration }
    }
}

pub struct Context<'a> {
    pub run: &'a Run,
    pub progress: &'a dyn Progress,
    pushed_ranges: Nesting<'a>,
    task: Task,
    /// For each call, the row in [`Run::operations`] of the first kernel or copy that it launched.
    first_launched: Vec<Option<u32>>,
    /// The path of each of [`Run::sources`].
    inputs: Vec<String>,
}

impl<'a> Context<'a> {
    pub fn new(run: &'a Run, task: Task, progress: &'a dyn Progress) -> Self {
        let mut first_launched = vec![None; run.calls.len() as usize];
        for (row, operation) in run.operations.numbered() {
            if let Some(call) = operation.call.filter(|_| operation.work != Work::Barrier) {
                first_launched[call as usize].get_or_insert(row);
            }
        }
        let inputs = run.sources.iter().map(|source| source.path.display().to_string()).collect();
        let pushed_ranges = Nesting::of(&run.ranges, RangeKind::Pushed);
        Self { run, progress, pushed_ranges, task, first_launched, inputs }
    }

    /// The row of the innermost pushed range around what a thread did.
    pub fn range_around(&self, process: ProcessId, thread: u32, span: Span) -> Option<u32> {
        self.pushed_ranges.around_work(&self.run.processes, process, thread, span)
    }

    /// The row of the innermost pushed range around the range at `row`.
    pub fn range_around_range(&self, row: u32) -> Option<u32> {
        self.pushed_ranges.around_range(row).or_else(|| {
            let Range { process, thread, span, .. } = self.run.ranges.get(row);
            self.range_around(process, thread, span)
        })
    }

    pub fn first_launched_by(&self, call: u32) -> Option<u32> {
        self.first_launched[call as usize]
    }

    /// A column of ids. Each task numbers its own records, and no two tasks make the same id.
    pub fn id<R>(
        &self,
        name: &'static str,
        number: impl Fn(&R) -> Option<u32> + Sync + 'a,
    ) -> Column<'a, R> {
        let (task, tasks) = (u64::from(self.task.number), u64::from(self.task.count));
        Column::integer(name, move |row| Some(u64::from(number(row)?) * tasks + task))
    }

    /// A column of the run's names.
    pub fn name<R>(
        &self,
        name: &'static str,
        id: impl Fn(&R) -> Option<NameId> + Sync + 'a,
    ) -> Column<'a, R> {
        let names = &self.run.names;
        Column::text(name, move |row| Some(&names[id(row)?]))
    }

    /// The first columns of every table but `counters`.
    pub fn event_columns<T: 'a>(&'a self) -> Vec<Column<'a, Row<(Event, T)>>> {
        fn event<T>(row: &Row<(Event, T)>) -> &Event {
            &row.record.0
        }
        vec![
            self.id("id", |row| Some(event(row).number)),
            self.name("name", |row| Some(event(row).name)),
            Column::integer("start_ns", |row| Some(event(row).span?.begin)),
            Column::integer("end_ns", |row| Some(event(row).span?.end)),
            Column::integer("duration_ns", |row| event(row).duration),
        ]
    }

    /// The last columns of every table. The model has 0 for a pid or a thread that is not known.
    pub fn common_columns<T: 'a>(&'a self) -> [Column<'a, Row<T>>; 9] {
        let run = self.run;
        let process = |row: &Row<T>| run.process(row.process);
        let range_name =
            |row: &Row<T>| row.range_name.or(row.range.map(|at| run.ranges.get(at).name));
        [
            Column::integer("rank", move |row| process(row).rank),
            self.id("process_id", |row: &Row<T>| Some(row.process)),
            Column::integer("pid", move |row| Some(process(row).pid).filter(|&pid| pid != 0)),
            Column::text("machine", move |row| process(row).host.as_deref()),
            Column::text("input", move |row| Some(&*self.inputs[process(row).source as usize])),
            Column::integer("thread", |row: &Row<T>| row.thread.filter(|&thread| thread != 0)),
            Column::integer("gpu", |row: &Row<T>| row.gpu),
            self.name("range", range_name),
            self.id("range_id", |row: &Row<T>| row.range),
        ]
    }
}
