//! Whether a kernel's counters can be believed.

use rocprof_analysis::estimates::{MAX_MARGIN, MIN_SAMPLES, Reason, samples};
use rocprof_text::readable::{readable_count, readable_time};

use crate::kernel::{Doubt, Kernel};
use crate::readings::Reading;
use crate::table::Metric;

/// Starting and stopping the counters takes some microseconds, which they count too.
pub const MIN_DURATION_NS: f64 = 10_000.0;
/// Counters and times come from different passes, so a true value can seem this far above its peak.
const PEAK_TOLERANCE: f64 = 1.1;
/// A wave that was saved and restored is counted again, so a few more than the grid has are normal.
const WAVE_TOLERANCE: f64 = 1.1;
/// How far the passes may differ in their waves, and in their cycles.
const PASS_TOLERANCES: [(&str, f64); 2] = [("waves", WAVE_TOLERANCE), ("cycles", 2.0)];
/// A kernel cannot run without these.
const NEVER_ZERO: [&str; 2] = ["wavefronts", "busy_cycles"];

/// What a kernel's dispatches show, beyond the sums of their values.
#[derive(Default)]
pub struct Evidence {
    pub has_counters: bool,
    /// Whether any counter was not zero.
    pub has_counted: bool,
    /// The waves that were counted, and the least and the most that the grids can have.
    waves: [f64; 3],
    /// The sums of the least and of the greatest values that the passes gave.
    repeats: [[f64; 2]; 2],
}

impl Evidence {
    /// `usual_wave_size` is that of the GPU. One with waves of 32 can also run waves of 64.
    pub fn add(&mut self, reading: &Reading, waves: Option<f64>, usual_wave_size: Option<u64>) {
        self.has_counters |= reading.has_counters[0];
        self.has_counted |= reading.has_counters[1];
        for (sum, value) in self.repeats.iter_mut().flatten().zip(reading.repeats.as_flattened()) {
            *sum += value.max(0.0);
        }
        let launch = reading.launch();
        let (Some(waves), Some(grid), Some(workgroup)) = (waves, launch.grid, launch.workgroup)
        else {
            return;
        };
        let smallest = launch.wave_size.or(usual_wave_size).unwrap_or(32);
        let least = grid as f64 / launch.wave_size.unwrap_or(64) as f64;
        let most = grid.div_ceil(workgroup) as f64 * workgroup.div_ceil(smallest) as f64;
        self.waves = [self.waves[0] + waves, self.waves[1] + least, self.waves[2] + most];
    }
}

fn zero(kernel: &Kernel, is_all_zero: bool) -> Option<String> {
    let mut metrics = kernel.metrics.iter();
    let what = match metrics.find(|it| it.value == 0.0 && NEVER_ZERO.contains(&&*it.metric.name)) {
        _ if is_all_zero => "Every counter is zero".into(),
        Some(zero) => format!("The count of {} is zero", zero.metric.title.to_lowercase()),
        None => return None,
    };
    Some(format!(
        "{what}. Radeons from RDNA 3 count only at a fixed clock: try 'amd-smi set --perf-level \
         stable_std'. Otherwise another profiler may hold the counters, or a virtual machine may \
         hide them."
    ))
}

fn above_peak<'a>(
    kernel: &Kernel,
    mut limits: impl Iterator<Item = (&'a Metric, Option<f64>)>,
) -> Option<String> {
    // Both lists are in the table's order.
    kernel.metrics.iter().find_map(|value| {
        let (metric, limit) = limits.find(|(metric, _)| std::ptr::eq(*metric, value.metric))?;
        let least = value.estimate.map_or(value.value, |estimate| estimate.interval()[0]);
        let limit = limit.filter(|limit| least > PEAK_TOLERANCE * limit)?;
        let ([value, limit], Metric { title, unit, .. }) =
            ([value.value, limit].map(readable_count), metric);
        Some(format!(
            "{title} is {value} {unit}, and the GPU cannot exceed {limit}. Either the GPU is another \
             than this analysis assumes, or other work ran on it: counters count the whole GPU."
        ))
    })
}

fn waves(Evidence { waves: [counted, least, most], .. }: &Evidence) -> Option<String> {
    let (expected, cause) = if *counted > WAVE_TOLERANCE * most {
        (most, "Other work ran on the GPU at the same time, or waves were saved and restored")
    } else if *counted > 0.0 && counted * WAVE_TOLERANCE < *least {
        (
            least,
            "Only some of the GPU's dies or shader engines were counted, or a counter overflowed",
        )
    } else {
        return None;
    };
    let [counted, expected] = [*counted, *expected].map(readable_count);
    Some(format!("{counted} waves were counted, but the grids have {expected}. {cause}."))
}

fn passes(evidence: &Evidence) -> Option<String> {
    let mut all = PASS_TOLERANCES.iter().zip(evidence.repeats);
    let ((what, _), counts) = all.find(|((_, ratio), [least, most])| *most > ratio * least)?;
    let [least, most] = counts.map(readable_count);
    Some(format!(
        "One pass counted {least} {what} and another {most}. The program does not do the same in \
         every run, or it shared the GPU, so counters of different passes do not fit together."
    ))
}

fn too_short(kernel: &Kernel) -> Option<String> {
    let time = readable_time(kernel.mean_ns().filter(|&time| time < MIN_DURATION_NS)?);
    Some(format!(
        "A call takes {time}, which is too short to measure: the counters also count the launch. \
         Give it more work, or fuse it with its neighbours."
    ))
}

/// Why a kernel of a single run has no estimates.
fn unestimated(kernel: &Kernel) -> Option<Doubt> {
    let sampled = kernel.sampled.as_ref()?;
    let reason = sampled.reason?;
    let text = match reason {
        Reason::TooFewCalls => {
            let fewest = sampled.counters.iter().map(|(_, outcome)| samples(outcome)).min();
            format!(
                "It ran too seldom for estimates: each counter needs {MIN_SAMPLES} calls, and one \
                 was measured on {}. Run it more often, or collect in passes with --no-single-run.",
                fewest.unwrap_or(0)
            )
        }
        Reason::CallsDiffer => format!(
            "Its calls differ too much for estimates: most counters are uncertain by more than \
             {:.0}%. Run it more often, narrow the run with --in-range, or collect in passes with \
             --no-single-run.",
            100.0 * MAX_MARGIN
        ),
    };
    Some(Doubt { kind: reason.names()[0], text })
}

/// `limits` has the value that each metric cannot exceed. `is_all_zero` is about the whole run.
pub fn of<'a>(
    kernel: &Kernel,
    evidence: &Evidence,
    limits: impl Iterator<Item = (&'a Metric, Option<f64>)>,
    is_all_zero: bool,
) -> Vec<Doubt> {
    if !evidence.has_counters {
        return Vec::from_iter(unestimated(kernel));
    }
    let all = [
        ("counters_zero", zero(kernel, is_all_zero)),
        ("counters_above_peak", above_peak(kernel, limits)),
        ("waves_disagree", waves(evidence)),
        ("passes_disagree", passes(evidence)),
        ("too_short", too_short(kernel)),
    ];
    let others = all.into_iter().filter_map(|(kind, text)| Some(Doubt { kind, text: text? }));
    unestimated(kernel).into_iter().chain(others).collect()
}
