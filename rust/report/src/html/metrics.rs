//! What bounds each of the page's kernels, the advice, and the ceilings of the roofline.

use foldhash::HashMap;
use rocprof_metrics::{Analysis, Bound, Group, Kernel, Limiter, Point, metrics};
use rocprof_model::IndexMap;
use serde_json::{Value, json};

use super::bounds::{Budget, LABEL_CHARS, NAME_CHARS, clipped, rounded};
use crate::analyze::verdict;

const METRIC_BYTES: usize = 1_500_000;
const MAX_ROOFLINES: usize = 8;

/// The names and units, which the kernels' values refer to by place.
pub fn definitions() -> Value {
    let group = |group| match group {
        Group::SpeedOfLight => "speed_of_light",
        Group::Instructions => "instructions",
        Group::Traffic => "traffic",
        Group::Other => "other",
    };
    let definitions = metrics().iter().map(
        |it| json!({ "name": it.name, "title": it.title, "unit": it.unit, "group": group(it.group) }),
    );
    definitions.collect()
}

/// Gives each kernel its metrics and advice. Returns the number of kernels for which they fitted.
pub fn add_to(rows: &mut IndexMap<&str, Value>, analysis: &Analysis) -> usize {
    let mut by_name = HashMap::<_, (Vec<_>, Vec<_>)>::default();
    analysis.kernels.iter().for_each(|it| by_name.entry(it.name).or_default().0.push(it));
    analysis.findings.iter().for_each(|it| by_name.entry(it.kernel).or_default().1.push(it));
    let (mut budget, mut fitted) = (Budget(METRIC_BYTES), 0);
    for (name, row) in rows {
        let (kernels, findings) = by_name.remove(name).unwrap_or_default();
        let kernels: Vec<_> = kernels.into_iter().filter(|it| says_something(it)).map(of).collect();
        let advice = findings
            .iter()
            .map(|it| json!({ "text": clipped(&it.text, NAME_CHARS), "saving_ns": it.saving_ns }));
        let both = budget.admit(json!([kernels, Vec::from_iter(advice)]));
        fitted += usize::from(both.is_some());
        let mut both = both.unwrap_or(json!([[], []]));
        (row["metrics"], row["advice"]) = (both[0].take(), both[1].take());
    }
    fitted
}

fn says_something(kernel: &Kernel) -> bool {
    !kernel.metrics.is_empty() || kernel.occupancy.is_some() || bound(kernel).is_some()
}

fn bound(kernel: &Kernel) -> Option<&'static str> {
    Some(kernel.bound()).filter(|it| !matches!(it, Bound::Unknown)).map(|it| it.names()[1])
}

fn gpu_name(kernel: &Kernel) -> Option<String> {
    kernel.gpu.as_ref().map(|name| clipped(name, LABEL_CHARS))
}

fn of(kernel: &Kernel) -> Value {
    let loads = kernel.loads.iter();
    let loads = loads.map(|it| json!([it.unit.title, rounded(it.percent), it.is_partial]));
    let values = kernel.metrics.iter().filter(|it| it.metric.group != Group::Other).map(|it| {
        let place = metrics().iter().position(|metric| std::ptr::eq(metric, it.metric));
        json!([place, rounded(it.value), it.peak.map(rounded)])
    });
    let levels = kernel.levels.iter().map(|it| {
        let numbers = [it.rate, it.ceiling.map(|ceiling| ceiling.0), it.intensity];
        let [rate, ceiling, intensity] = numbers.map(|number| number.map(rounded));
        json!([it.roof.name, rate, ceiling, intensity])
    });
    let occupancy = kernel.occupancy.as_ref().map(|it| {
        let limiter = (it.limiter != Limiter::None).then(|| it.limiter.names()[1]);
        json!({ "waves": it.waves, "max_waves": it.max_waves, "limiter": limiter, "next": it.next })
    });
    json!({
        "gpu": gpu_name(kernel),
        "bound": bound(kernel),
        "verdict": verdict(kernel),
        "is_in_doubt": !kernel.doubts.is_empty(),
        "loads": Vec::from_iter(loads),
        "values": Vec::from_iter(values),
        "levels": Vec::from_iter(levels),
        "occupancy": occupancy,
    })
}

/// For each kind of GPU, the levels of memory and the pipes that any of its kernels used.
pub fn rooflines(analysis: &Analysis) -> Value {
    let mut gpus = IndexMap::<_, [IndexMap<&str, &Point>; 2]>::default();
    for kernel in analysis.kernels.iter().filter(|kernel| !kernel.pipes.is_empty()) {
        let roofs = gpus.entry(gpu_name(kernel)).or_default();
        for (roofs, points) in roofs.iter_mut().zip([&kernel.levels, &kernel.pipes]) {
            roofs.extend(points.iter().map(|point| (point.roof.name.as_str(), point)));
        }
    }
    let roof = |Point { roof, ceiling, .. }: &Point| {
        json!({
            "name": roof.name,
            "title": roof.title,
            "ceiling": ceiling.map(|ceiling| rounded(ceiling.0)),
            "is_measured": ceiling.is_some_and(|ceiling| ceiling.1),
        })
    };
    let rooflines = gpus.into_iter().take(MAX_ROOFLINES).map(|(gpu, roofs)| {
        let [levels, pipes] = roofs.map(|roofs| Vec::from_iter(roofs.into_values().map(roof)));
        json!({ "gpu": gpu, "levels": levels, "pipes": pipes })
    });
    rooflines.collect()
}
