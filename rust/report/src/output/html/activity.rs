//! How busy each GPU was over time, and with what.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{COPIES, LABEL_CHARS, clipped};
use crate::Run;
use crate::model::Span;
use crate::summary::{Gpu, Work};

/// Further GPUs share lanes.
const MOST_LANES: usize = 16;
const MOST_BINS: usize = 8_192;
/// The bins of all lanes together.
const ALL_BINS: usize = 65_536;

/// The nanoseconds of each colour, for each bin.
struct Lane {
    bin_ns: u64,
    bins: Vec<[f64; COPIES + 1]>,
}

impl Lane {
    /// Time in which several operations ran goes to the one that began first.
    fn add_gpu(&mut self, jobs: &mut [(Span, u8)], origin: u64) {
        jobs.sort_unstable();
        let mut now = 0;
        for &mut (span, colour) in jobs {
            now = now.max(span.begin - origin);
            while now < span.end - origin {
                let step = (span.end - origin - now).min(self.bin_ns - now % self.bin_ns);
                self.bins[(now / self.bin_ns) as usize][usize::from(colour)] += step as f64;
                now += step;
            }
        }
    }

    /// For each bin, the thousandths of its time that were busy, and the colour with most of them.
    fn json(&self, name: &str, gpus: usize) -> Value {
        let whole = self.bin_ns as f64 * gpus as f64;
        // Rounded up, so that a short kernel in a long run still shows.
        let busy =
            self.bins.iter().map(|bin| (bin.iter().sum::<f64>() * 1000.0 / whole).ceil() as u16);
        let colours = self.bins.iter().map(|bin| {
            let most = (0..bin.len()).max_by(|&a, &b| bin[a].total_cmp(&bin[b]));
            char::from(b'0' + most.unwrap_or(0) as u8)
        });
        json!({
            "name": name,
            "gpus": gpus,
            "busy_ns": self.bins.iter().flatten().sum::<f64>(),
            "busy": busy.collect::<Vec<_>>(),
            "colours": colours.collect::<String>(),
        })
    }
}

/// `None` if nothing took any time.
pub fn lanes(run: &Run, colours: &[usize]) -> Option<Value> {
    let mut gpus = Gpu::all(&Work::of(run), |job| {
        (job.span, if job.is_kernel { colours[job.name.0 as usize] } else { COPIES } as u8)
    });
    // Machines share no clock, so each one's time counts from its own first operation.
    let mut machines = BTreeMap::new();
    for gpu in &gpus {
        for (span, _) in &gpu.jobs {
            let whole = machines.entry(gpu.machine).or_insert(*span);
            *whole = Span { begin: whole.begin.min(span.begin), end: whole.end.max(span.end) };
        }
    }
    let span_ns =
        machines.values().filter_map(|span| span.duration()).max().filter(|&ns| ns > 0)?;
    let per_lane = gpus.len().div_ceil(MOST_LANES);
    let most_bins = MOST_BINS.min(ALL_BINS / gpus.len().div_ceil(per_lane));
    let bin_ns = span_ns.div_ceil(most_bins as u64);

    let lanes = gpus.chunks_mut(per_lane).map(|gpus| {
        let mut lane =
            Lane { bin_ns, bins: vec![Default::default(); span_ns.div_ceil(bin_ns) as usize] };
        gpus.iter_mut().for_each(|gpu| lane.add_gpu(&mut gpu.jobs, machines[&gpu.machine].begin));
        let name = |at: usize| clipped(&gpus[at].name, LABEL_CHARS);
        match gpus.len() {
            1 => lane.json(&name(0), 1),
            count => lane.json(&format!("{} to {}", name(0), name(count - 1)), count),
        }
    });
    let lanes: Vec<_> = lanes.collect();
    Some(
        json!({ "span_ns": span_ns, "bin_ns": bin_ns, "machines": machines.len(), "lanes": lanes }),
    )
}
