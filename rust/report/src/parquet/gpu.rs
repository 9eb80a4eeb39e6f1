//! The tables `kernels`, `copies` and `counters`.

use std::fs::File;

use parquet::errors::Result;
use rocprof_model::{
    Cell, Dimensions, Direction, MemoryCopy, NameId, Operation, Pairs, Span, Work,
};

use super::context::{Context, Event, Row};
use super::cpu::{correlation, input_columns};
use super::file::{self, Column, Records};
use crate::DIMENSIONS;

/// The column of each launch property, and the property's name in the model.
const PROPERTIES: [(&str, &str); 8] = [
    ("workgroup_size", "wgr"),
    ("lds_bytes", "lds"),
    ("scratch_bytes", "scr"),
    ("vgpr", "vgpr"),
    ("arch_vgpr", "arch_vgpr"),
    ("accum_vgpr", "accum_vgpr"),
    ("sgpr", "sgpr"),
    ("wave_size", "wave_size"),
];

/// A kernel or a copy, with what only one of the two has.
type OperationRow<Details> = Row<(Event, (Operation, Details))>;

fn operation<Details>(row: &OperationRow<Details>) -> &Operation {
    &row.record.1.0
}

fn details<Details>(row: &OperationRow<Details>) -> &Details {
    &row.record.1.1
}

/// A row that has the process, the GPU and the range of an operation.
fn place_of(context: &Context, operation: &Operation) -> Row<()> {
    let Operation { process, thread, gpu, .. } = *operation;
    let launch = match operation.call {
        Some(call) => Some(context.run.calls.get(call).span),
        // A dispatch has no call, but may say when its thread launched it.
        None if operation.is_on_timeline() => {
            operation.launched.map(|at| Span { begin: at, end: at })
        }
        None => None,
    };
    let range =
        thread.zip(launch).and_then(|(thread, span)| context.range_around(process, thread, span));
    Row { process, thread, gpu, range, range_name: operation.range, record: () }
}

fn operation_row<Details>(
    context: &Context,
    number: u32,
    operation: Operation,
    details: Details,
) -> OperationRow<Details> {
    let measured = Some(operation.span).filter(|_| operation.is_measured());
    let span = measured.filter(|_| operation.is_on_timeline());
    let duration = measured.and_then(Span::duration);
    let event = Event { number, name: operation.name, span, duration };
    place_of(context, &operation).with((event, (operation, details)))
}

/// All columns of `kernels` or `copies`, of which `own` are those that the other lacks.
fn operation_columns<'a, Details: 'a>(
    context: &'a Context,
    own: impl IntoIterator<Item = Column<'a, OperationRow<Details>>>,
) -> Vec<Column<'a, OperationRow<Details>>> {
    let operator =
        |row: &OperationRow<Details>| Some(context.run.ranges.get(operation(row).operator?));
    let latency = |row: &OperationRow<Details>| {
        operation(row).latency().filter(|_| operation(row).is_measured())
    };
    let mut columns = context.event_columns();
    columns.extend([
        Column::integer("launch_ns", move |row| latency(row).and(operation(row).launched)),
        Column::integer("launch_latency_ns", latency),
        Column::integer("stream", |row| operation(row).stream_number),
        Column::integer("queue", |row| operation(row).gpu.map(|_| operation(row).queue)),
        Column::integer("correlation", |row| {
            correlation(operation(row).api, operation(row).correlation)
        }),
        context.id("call_id", |row| operation(row).call),
    ]);
    columns.extend(own);
    columns.extend([
        context.name("operator", move |row| Some(operator(row)?.name)),
        context.id("operator_id", |row| operation(row).operator),
    ]);
    columns.extend(input_columns(context, operator));
    columns.extend(context.common_columns());
    columns
}

/// What a kernel's dispatch says about it.
#[derive(Default)]
struct Launch {
    index: Option<u64>,
    grid: Option<u64>,
    dimensions: Option<Dimensions>,
    properties: [Option<u64>; PROPERTIES.len()],
}

pub fn kernels(out: &File, context: &Context, pairs: &Pairs) -> Result<()> {
    let run = context.run;
    let launch = details::<Launch>;
    let mut own = vec![
        Column::integer("dispatch_index", move |row| launch(row).index),
        Column::integer("grid_size", move |row| launch(row).grid),
    ];
    for (at, (name, _)) in PROPERTIES.into_iter().enumerate() {
        own.push(Column::integer(name, move |row| launch(row).properties[at]));
    }
    for (at, [grid, workgroup]) in DIMENSIONS.into_iter().enumerate() {
        own.push(Column::integer(grid, move |row| Some(launch(row).dimensions?.grid[at])));
        own.push(Column::integer(workgroup, move |row| {
            Some(launch(row).dimensions?.workgroup[at])
        }));
    }
    own.push(context.name("mangled_name", |row| run.mangled_name_of(operation(row).name)));
    let position = |name: &String| PROPERTIES.iter().position(|(_, property)| property == name);
    let positions: Vec<_> = run.counters.columns.keys().map(position).collect();

    let add_rows = |number, rows: &mut Vec<_>| {
        let kernel = run.kernel_table().get(number);
        if !kernel.is_kernel() {
            return;
        }
        let dispatch = pairs.dispatch_of(number).map(|row| run.dispatches.get(row));
        let described = dispatch.unwrap_or(kernel);
        let dimensions = run.dimensions(&described.kernel()).or(run.dimensions(&kernel.kernel()));
        let mut launch = Launch {
            dimensions,
            index: dispatch.map(|dispatch| dispatch.kernel().index),
            grid: Some(described.kernel().grid).filter(|&grid| grid != 0),
            ..Launch::default()
        };
        // The first property is the workgroup's size, which a trace has only in its dimensions.
        launch.properties[0] =
            dimensions.and_then(|it| it.workgroup.into_iter().try_fold(1, u64::checked_mul));
        run.counters.read_dispatch(&described, |column, cell| {
            if let (Some(at), Cell::Integer(value)) = (positions[column], cell) {
                launch.properties[at] = Some(value);
            }
        });
        rows.push(operation_row(context, number, kernel, launch));
    };
    let records = Records { count: run.kernel_table().len(), max_rows_each: 1, add_rows };
    file::write(out, &operation_columns(context, own), records, context.progress)
}

pub fn copies(out: &File, context: &Context) -> Result<()> {
    let operations = &context.run.operations;
    let copy = details::<MemoryCopy>;
    let direction = |direction| match direction {
        Direction::HostToDevice => "host_to_device",
        Direction::DeviceToHost => "device_to_host",
        Direction::DeviceToDevice => "device_to_device",
        Direction::HostToHost => "host_to_host",
        Direction::Fill => "fill",
    };
    let own = [
        Column::integer("bytes", move |row| copy(row).bytes),
        Column::text("direction", move |row| copy(row).direction.map(direction)),
    ];
    let add_rows = |number, rows: &mut Vec<_>| {
        let operation = operations.get(number);
        let Work::Copy(mut copy) = operation.work else { return };
        // The runtime may split a call into several copies, and a sum must count its bytes once.
        let first = operation.call.and_then(|call| context.first_launched_by(call));
        if copy.is_size_of_call && first.is_some_and(|first| first != number) {
            copy.bytes = None;
        }
        rows.push(operation_row(context, number, operation, copy));
    };
    let records = Records { count: operations.len(), max_rows_each: 1, add_rows };
    file::write(out, &operation_columns(context, own), records, context.progress)
}

/// One counter of one dispatch.
struct Counter {
    column: usize,
    value: Option<f64>,
    /// The dispatch's row in [`Run::kernel_table`](rocprof_model::Run::kernel_table).
    kernel: Option<u32>,
    kernel_name: NameId,
    dispatch_index: u64,
}

pub fn counters(out: &File, context: &Context, pairs: &Pairs) -> Result<()> {
    let (run, table) = (context.run, &context.run.counters);
    let mut columns = vec![
        Column::text("name", |row: &Row<Counter>| Some(table.full_name(row.record.column))),
        Column::double("value", |row: &Row<Counter>| row.record.value),
        context.id("kernel_id", |row: &Row<Counter>| row.record.kernel),
        context.name("kernel", |row: &Row<Counter>| Some(row.record.kernel_name)),
        Column::integer("dispatch_index", |row: &Row<Counter>| Some(row.record.dispatch_index)),
    ];
    columns.extend(context.common_columns());
    let add_rows = |number, rows: &mut Vec<_>| {
        let dispatch = run.dispatches.get(number);
        let kernel = pairs.kernel_of(number);
        let operation = kernel.map_or(dispatch, |row| run.kernel_table().get(row));
        let place = place_of(context, &operation);
        let (kernel_name, dispatch_index) = (operation.name, dispatch.kernel().index);
        let mut cells = Vec::new();
        table.read_dispatch(&dispatch, |column, cell| {
            cells.extend((!table.columns[column].is_property).then_some((column, cell)));
        });
        // Where passes repeat a counter, the last value counts.
        cells.reverse();
        cells.sort_by_key(|&(column, _)| column);
        cells.dedup_by_key(|&mut (column, _)| column);
        rows.extend(cells.into_iter().map(|(column, cell)| {
            place.with(Counter {
                column,
                value: cell.number(),
                kernel,
                kernel_name,
                dispatch_index,
            })
        }));
    };
    let max_rows_each = table.columns.values().filter(|column| !column.is_property).count();
    let records = Records { count: run.dispatches.len(), max_rows_each, add_rows };
    file::write(out, &columns, records, context.progress)
}
