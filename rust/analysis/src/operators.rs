//! The GPU time of a framework's operators, and of the collectives among them.

use std::cmp::Reverse;

use rocprof_model::{IndexMap, IndexSet, Inputs, NameId, Operation, Range, RangeKind, Run, Span};

use crate::statistics::sum;

/// Some calls of an operator, with the kernels and copies that they launched themselves. Work that
/// an operator inside them launched counts for that one.
#[derive(Clone, Debug, Default)]
pub struct OperatorTime<'a> {
    /// The operator, or the collective.
    pub name: &'a str,
    /// The dimensions of the inputs, where the calls are grouped by them.
    pub shapes: Option<&'a str>,
    /// How many of the calls launched anything.
    pub calls: u64,
    /// How many kernels and copies they launched.
    pub operations: u64,
    /// The time of those.
    pub gpu_ns: u64,
    /// The size of the collectives' inputs on the ranks that called them, if all are known.
    pub bytes: Option<u64>,
}

impl OperatorTime<'_> {
    fn add(&mut self, operation: Span, is_new_call: bool) {
        self.calls += u64::from(is_new_call);
        self.operations += 1;
        self.gpu_ns = sum([self.gpu_ns, operation.nanoseconds()]);
    }
}

/// By operator, the most GPU time first. The operators of a graph ran when it was captured, so a
/// launch of it that no operator made is listed under its function's name.
pub fn by_name(run: &Run) -> Vec<OperatorTime<'_>> {
    let mut all = group(run, |operator, _| Some((operator.name, None)));
    if run.ranges.iter().any(|range| range.kind == RangeKind::Operator) {
        all.extend(graph_launches(run));
        all.sort_by_key(|group| Reverse(group.gpu_ns));
    }
    all
}

fn graph_launches(run: &Run) -> Option<OperatorTime<'_>> {
    let launches_graph: Vec<_> = run.names.iter().map(|it| it.ends_with("GraphLaunch")).collect();
    let (mut time, mut calls) = (OperatorTime::default(), IndexSet::default());
    for operation in run.gpu_work().filter(|operation| operation.operator.is_none()) {
        let Some(row) = operation.call else { continue };
        let function = run.calls.get(row).name;
        if launches_graph[function.0 as usize] {
            time.name = &run.names[function];
            time.add(operation.span, calls.insert(row));
        }
    }
    (time.calls > 0).then_some(time)
}

/// By operator and the shapes of its inputs. It is empty if no shapes were recorded.
pub fn by_shapes(run: &Run) -> Vec<OperatorTime<'_>> {
    group(run, |operator, inputs| Some((operator.name, Some(inputs.shapes?))))
}

/// By kind of collective, such as `allreduce`.
pub fn collectives(run: &Run) -> Vec<OperatorTime<'_>> {
    group(run, |_, inputs| Some((inputs.collective?.name, None)))
}

/// `key` gives the name and the shapes under which a call counts, if it does.
fn group(
    run: &Run,
    key: impl Fn(&Range, &Inputs) -> Option<(NameId, Option<NameId>)>,
) -> Vec<OperatorTime<'_>> {
    let mut groups = IndexMap::<_, OperatorTime>::default();
    let mut is_counted = vec![false; run.ranges.len() as usize];
    for Operation { operator, span, .. } in run.gpu_work() {
        let Some(row) = operator else { continue };
        let operator = run.ranges.get(row);
        let inputs = operator.inputs.map(|at| run.inputs[at as usize]).unwrap_or_default();
        let Some((name, shapes)) = key(&operator, &inputs) else { continue };
        let group = groups.entry((name, shapes)).or_insert_with(|| OperatorTime {
            name: &run.names[name],
            shapes: shapes.map(|shapes| &run.names[shapes]),
            bytes: Some(0),
            ..OperatorTime::default()
        });
        let is_new = !std::mem::replace(&mut is_counted[row as usize], true);
        group.add(span, is_new);
        if is_new {
            let bytes = inputs.collective.and_then(|collective| collective.bytes);
            group.bytes = group.bytes.zip(bytes).map(|(all, own)| sum([all, own]));
        }
    }
    let mut all: Vec<_> = groups.into_values().collect();
    all.sort_by_key(|group| (Reverse(group.gpu_ns), group.name, group.shapes));
    all
}
