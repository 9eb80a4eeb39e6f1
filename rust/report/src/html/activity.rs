//! The page's chart of how busy each GPU was over time, and with what.

use rocprof_analysis::gpus::{self, Activity, Lane};
use rocprof_model::Run;
use serde_json::{Value, json};

use super::bounds::{LABEL_CHARS, clipped};
use super::colours::COPIES;

/// `None` if nothing took any time.
pub fn lanes(run: &Run, colours: &[usize]) -> Option<Value> {
    let Activity::<{ COPIES + 1 }> { span_ns, bin_ns, machines, lanes } = gpus::activity(
        run,
        |work| if work.is_kernel() { colours[work.name.0 as usize] } else { COPIES },
    )?;
    let lane = |Lane { gpus, bins }: Lane<_>| {
        let name = |at: usize| clipped(&gpus[at], LABEL_CHARS);
        let whole = bin_ns as f64 * gpus.len() as f64;
        // The thousandths of each bin are rounded up, so that a short kernel in a long run shows.
        let busy = bins.iter().map(|bin| (bin.iter().sum::<f64>() * 1000.0 / whole).ceil() as u16);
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
    let lanes: Vec<_> = lanes.into_iter().map(lane).collect();
    Some(
        json!({ "start_ns": 0, "span_ns": span_ns, "bin_ns": bin_ns, "machines": machines, "lanes": lanes }),
    )
}
