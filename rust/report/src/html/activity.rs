//! The page's chart of how busy each GPU was over time, and with what.

use std::collections::BTreeMap;

use rocprof_analysis::gpus::{self, Activity, Lane};
use rocprof_analysis::overview::Overview;
use rocprof_model::Run;
use serde_json::{Value, json};

use super::bounds::{LABEL_CHARS, clipped};
use super::colours::COPIES;

pub struct Timeline {
    activity: Activity<{ COPIES + 1 }>,
    /// By clock, the beginning of the first operation. That is the chart's left edge.
    edges: BTreeMap<u32, u64>,
}

impl Timeline {
    /// `None` if nothing took any time.
    pub fn of(run: &Run, colours: &[usize]) -> Option<Self> {
        let activity = gpus::activity(run, |work| {
            if work.is_kernel() { colours[work.name.0 as usize] } else { COPIES }
        })?;
        let mut edges = BTreeMap::new();
        for work in run.gpu_work().filter(|work| work.gpu.is_some() && work.is_on_timeline()) {
            let edge = edges.entry(run.process(work.process).clock).or_insert(u64::MAX);
            *edge = work.span.begin.min(*edge);
        }
        Some(Self { activity, edges })
    }

    /// The nanoseconds from the chart's left edge to a time, which may lie before it.
    pub fn place(&self, clock: u32, time: u64) -> f64 {
        (i128::from(time) - i128::from(self.edges.get(&clock).copied().unwrap_or(time))) as f64
    }

    /// The lane of the GPU at this index of `Overview::gpus`.
    pub fn lane_of(&self, gpu: usize) -> Option<usize> {
        Some(gpu / self.activity.lanes.first()?.gpus.len())
    }

    pub fn json(&self, overview: &Overview) -> Value {
        let Activity { span_ns, bin_ns, machines, ref lanes } = self.activity;
        let lane = |Lane { gpus, bins }: &Lane<_>| {
            let name = |at: usize| clipped(&gpus[at], LABEL_CHARS);
            let whole = bin_ns as f64 * gpus.len() as f64;
            // The thousandths of each bin are rounded up, so that a short kernel in a long run shows.
            let busy =
                bins.iter().map(|bin| (bin.iter().sum::<f64>() * 1000.0 / whole).ceil() as u16);
            let colours = bins.iter().map(|bin| {
                let greatest = (0..bin.len()).max_by(|&a, &b| bin[a].total_cmp(&bin[b]));
                char::from(b'0' + greatest.unwrap_or(0) as u8)
            });
            json!({
                "name": if gpus.len() == 1 { name(0) } else { format!("{} to {}", name(0), name(gpus.len() - 1)) },
                "gpus": gpus.len(),
                "busy_ns": bins.iter().flatten().sum::<f64>(),
                "busy": busy.collect::<Vec<_>>(),
                "colours": colours.collect::<String>(),
            })
        };

        // The axis counts from the run's beginning, as the findings and --time do.
        let clock = overview.critical_gpu.map(|at| overview.gpus[at].clock);
        let start_ns =
            clock.map_or(0.0, |clock| -self.place(clock, overview.extents.origins[clock as usize]));
        json!({
            "start_ns": start_ns.max(0.0),
            "span_ns": span_ns,
            "bin_ns": bin_ns,
            "machines": machines,
            "lanes": Vec::from_iter(lanes.iter().map(lane)),
        })
    }
}
