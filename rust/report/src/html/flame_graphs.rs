//! The page's flame graphs, one for each timer that took samples.

use rocprof_analysis::flame_graph::FlameGraph;
use rocprof_model::{IndexSet, Run, Timer};
use serde_json::{Value, json};

use super::bounds::clipped;
use super::document::script_text;

const MAX_FRAMES: usize = 10_000;
const FUNCTION_CHARS: usize = 500;
const GRAPH_BYTES: usize = 600_000;

pub fn list(run: &Run) -> Value {
    let timers = [(Timer::Cpu, "CPU time"), (Timer::Real, "real time")];
    timers.into_iter().filter_map(|(timer, title)| fitted(run, timer, title)).collect()
}

/// The graph with as many of its greatest frames as fit.
fn fitted(run: &Run, timer: Timer, title: &str) -> Option<Value> {
    let graph = FlameGraph::of(run, timer)?;
    let limits = std::iter::successors(Some(MAX_FRAMES), |max| Some(max * 3 / 4));
    let mut attempts = limits.map(|max| {
        let mut names = IndexSet::default();
        let rows: Vec<_> = (graph.greatest(max).into_iter())
            .map(|it| json!([names.insert_full(it.name).0, it.depth, it.total_ns, it.self_ns]))
            .collect();
        json!({
            "timer": title,
            "total_ns": graph.total_ns,
            "names": Vec::from_iter(names.iter().map(|name| clipped(name, FUNCTION_CHARS))),
            "frames": { "count": graph.frame_count(), "rows": rows },
        })
    });
    attempts.find(|graph| script_text(graph).len() <= GRAPH_BYTES)
}
