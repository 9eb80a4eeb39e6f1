//! The kernels' analysis as text for people, as JSON and as CSV.

mod data;
pub(crate) mod estimates;
mod text;

pub use data::{write_csv, write_dispatches, write_json};
use rocprof_metrics::{Bound, Kernel, Missing};
use rocprof_text::readable::readable_count;
pub use text::text;

/// What bounds a kernel, with the figure that shows it.
pub(crate) fn verdict(kernel: &Kernel) -> String {
    let bound = kernel.bound();
    let busiest = kernel.loads.first().map_or(0.0, |load| load.percent);
    let reason = kernel.sampled.as_ref().and_then(|sampled| sampled.reason);
    let evidence = match bound {
        Bound::Unit(load) => {
            let range = load.estimate.map(|it| format!(": {}", estimates::percent_range(it)));
            format!("{:.0}% of its ceiling{}", load.percent, range.unwrap_or_default())
        }
        Bound::TooLittleWork => "most CUs get no workgroup".into(),
        Bound::Latency => format!("no unit is above {busiest:.0}% of its ceiling"),
        Bound::Occupancy => {
            let waves = kernel.occupancy.as_ref().map_or(0.0, |occupancy| occupancy.waves);
            format!("{} waves a SIMD, and no unit above {busiest:.0}%", readable_count(waves))
        }
        Bound::Unknown if kernel.is_collective() => "a collective waits for other ranks".into(),
        Bound::Unknown if reason.is_some() => reason.map_or("", |it| it.names()[1]).into(),
        Bound::Unknown if !kernel.doubts.is_empty() => "the counters are in doubt".into(),
        Bound::Unknown if kernel.gpu.is_none() => "the GPU is not known".into(),
        Bound::Unknown if kernel.total_ns.is_none() => "it was not timed".into(),
        Bound::Unknown => "the counters do not tell".into(),
    };
    format!("{} ({evidence})", bound.names()[1])
}

/// Something that the input lacks.
#[derive(serde::Serialize)]
struct Gap {
    kind: &'static str,
    text: String,
    command: Option<String>,
}

/// `program` is the profiled command, quoted for a shell.
fn gaps(missing: &Missing, program: &str) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if missing.gpu {
        let text = "The input does not say which GPU it is from, or how large that is. Name it with \
                    --gpu, as in --gpu MI250X, for the peaks and the occupancy.";
        gaps.push(Gap { kind: "gpu", text: text.into(), command: None });
    }
    let mut lacks: Vec<_> = missing.presets.iter().map(|preset| preset.gives.as_str()).collect();
    lacks.extend(missing.times.then_some("the kernels' times"));
    lacks.extend(missing.registers.then_some("their registers"));
    if !lacks.is_empty() {
        let presets: Vec<_> = missing.presets.iter().map(|preset| preset.name.as_str()).collect();
        // Every preset also takes the times and the registers.
        let (kind, option) = match presets.len() {
            0 => ("times", "--stats".into()),
            count if count + 1 == rocprof_metrics::presets().len() => {
                ("counters", "--preset all".into())
            }
            _ => ("counters", format!("--preset {}", presets.join(","))),
        };
        let text = format!("Another run would give: {}.", lacks.join("; "));
        gaps.push(Gap {
            kind,
            text,
            command: Some(format!("rocprof-rs run {option} -- {program}")),
        });
    }
    gaps
}
