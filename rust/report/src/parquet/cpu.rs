//! The tables `calls`, `ranges` and `samples`.

use std::fs::File;

use parquet::errors::Result;
use rocprof_model::{Api, Call, Inputs, Range, RangeKind, Run, Sample, Timer};

use super::context::{Context, Event, Row};
use super::file::{self, Column, Records};

/// HSA's ids begin at 0. For the other APIs, 0 means that there is none.
pub fn correlation(api: Api, id: u64) -> Option<u64> {
    (id != 0 || api == Api::Hsa).then_some(id)
}

/// The columns that describe what an operator was called with.
pub fn input_columns<'a, R>(
    context: &'a Context,
    operator: impl Fn(&R) -> Option<Range> + Copy + Sync + 'a,
) -> [Column<'a, R>; 5] {
    let inputs = move |row: &R| -> Option<Inputs> {
        Some(context.run.inputs[operator(row)?.inputs? as usize])
    };
    [
        context.name("input_shapes", move |row| inputs(row)?.shapes),
        context.name("input_types", move |row| inputs(row)?.types),
        context.name("collective", move |row| Some(inputs(row)?.collective?.name)),
        Column::integer("collective_bytes", move |row| inputs(row)?.collective?.bytes),
        Column::integer("collective_group_size", move |row| inputs(row)?.collective?.group_size),
    ]
}

/// The record behind a row.
fn record<T: Copy>(row: &Row<(Event, T)>) -> T {
    row.record.1
}

pub fn calls(out: &File, context: &Context) -> Result<()> {
    let run = context.run;
    let call = record::<Call>;
    let api = |api| match api {
        Api::Hip => "hip",
        Api::Hsa => "hsa",
        Api::Mpi => "mpi",
        Api::Rccl => "rccl",
    };
    let mut columns = context.event_columns();
    columns.extend([
        Column::text("api", move |row| Some(api(call(row).api))),
        Column::integer("correlation", move |row| {
            correlation(call(row).api, call(row).correlation)
        }),
        Column::integer("stream", move |row| Some(call(row).stream_number).filter(|&it| it != 0)),
        Column::integer("bytes", move |row| call(row).bytes),
        context.name("kernel", move |row| call(row).kernel),
        Column::text("arguments", move |row| Some(run.texts.bytes(call(row).text?))),
    ]);
    columns.extend(context.common_columns());
    let add_rows = |number, rows: &mut Vec<_>| {
        let call = run.calls.get(number);
        rows.push(Row {
            process: call.process,
            thread: Some(call.thread),
            gpu: context.first_launched_by(number).and_then(|row| run.operations.get(row).gpu),
            range: context.range_around(call.process, call.thread, call.span),
            range_name: None,
            record: (Event::new(number, call.name, call.span), call),
        });
    };
    let records = Records { count: run.calls.len(), max_rows_each: 1, add_rows };
    file::write(out, &columns, records, context.progress)
}

pub fn ranges(out: &File, context: &Context) -> Result<()> {
    let run = context.run;
    let range = record::<Range>;
    let kind = |kind| match kind {
        RangeKind::Mark => "mark",
        RangeKind::Pushed => "pushed",
        RangeKind::Started => "started",
        RangeKind::Operator => "operator",
        RangeKind::Function => "function",
    };
    let mut columns = context.event_columns();
    columns.extend([
        Column::text("kind", move |row| Some(kind(range(row).kind))),
        Column::boolean("is_finished", move |row| Some(range(row).is_finished)),
    ]);
    columns.extend(input_columns(context, move |row| Some(range(row))));
    columns.extend(context.common_columns());
    let add_rows = |number, rows: &mut Vec<_>| {
        let range = run.ranges.get(number);
        rows.push(Row {
            process: range.process,
            thread: Some(range.thread),
            gpu: None,
            range: context.range_around_range(number),
            range_name: None,
            record: (Event::new(number, range.name, range.span), range),
        });
    };
    let records = Records { count: run.ranges.len(), max_rows_each: 1, add_rows };
    file::write(out, &columns, records, context.progress)
}

/// A stack's functions from the outermost, with the separator that flame graph tools expect.
fn stack(run: &Run, frame: u32) -> Vec<u8> {
    let name = |frame| &run.names[run.frames[frame as usize].name];
    let mut names: Vec<_> = run.stack(frame).map(name).collect();
    names.reverse();
    names.join(";").into_bytes()
}

pub fn samples(out: &File, context: &Context) -> Result<()> {
    let run = context.run;
    let sample = record::<Sample>;
    let timer = |timer| match timer {
        Timer::Cpu => "cpu",
        Timer::Real => "real",
    };
    let mut columns = context.event_columns();
    columns.extend([
        Column::text("timer", move |row| Some(timer(sample(row).timer))),
        Column::text("stack", move |row| Some(stack(run, sample(row).frame))),
    ]);
    columns.extend(context.common_columns());
    let add_rows = |number, rows: &mut Vec<_>| {
        let sample @ Sample { process, thread, .. } = run.samples.get(number);
        let event = Event::new(number, run.frames[sample.frame as usize].name, sample.span);
        let span = event.span.filter(|_| sample.is_on_timeline);
        rows.push(Row {
            process,
            thread: Some(thread),
            gpu: None,
            range: span.and_then(|span| context.range_around(process, thread, span)),
            range_name: None,
            record: (Event { span, ..event }, sample),
        });
    };
    let records = Records { count: run.samples.len(), max_rows_each: 1, add_rows };
    file::write(out, &columns, records, context.progress)
}
