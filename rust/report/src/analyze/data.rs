//! The analysis for scripts.

use std::io::{self, Write};

use rocprof_analysis::durations::plain_name;
use rocprof_analysis::estimates::{Estimate, Outcome, samples};
use rocprof_metrics::{Analysis, Device, Group, Kernel, Point, each_dispatch, metrics};
use rocprof_model::{IndexMap, IndexSet, Run};
use rocprof_text::csv;
use serde_json::{Map, Value, json};

use super::estimates::{counters_json, outcome_json};
use super::{gaps, verdict};

/// Changes when a field is removed or takes another meaning; a new field does not change it.
const FORMAT_VERSION: u32 = 1;

fn point(point: &Point) -> Value {
    json!({
        "name": point.roof.name,
        "rate": point.rate,
        "ceiling": point.ceiling.map(|ceiling| ceiling.0),
        "is_ceiling_measured": point.ceiling.map(|ceiling| ceiling.1),
        "flop_per_byte": point.intensity,
    })
}

fn occupancy(Kernel { occupancy, launch, .. }: &Kernel) -> Value {
    let (occupancy, next) =
        (occupancy.as_ref(), occupancy.as_ref().and_then(|it| it.next.as_ref()));
    json!({
        "limiter": occupancy.map(|it| it.limiter.names()[0]),
        "waves_per_simd": occupancy.map(|it| it.waves),
        "max_waves_per_simd": occupancy.map(|it| it.max_waves),
        "next_waves_per_simd": next.map(|next| next.0),
        "next_needs": next.map(|next| &next.1),
        "workgroups": launch.workgroups(),
        "workgroup_size": launch.workgroup,
        "vgprs": launch.vgprs,
        "agprs": launch.agprs,
        "sgprs": launch.sgprs,
        "lds_bytes": launch.lds,
        "scratch_bytes": launch.scratch,
    })
}

/// The intervals of a single run, under the names that their figures have in the kernel.
fn estimates(kernel: &Kernel) -> Option<Value> {
    let sampled = kernel.sampled.as_ref()?;
    let known = |estimate: Option<Estimate>| estimate.map(|it| outcome_json(&Ok(it)));
    let points = |points: &[Point]| {
        let point = |it: &Point| {
            let [rate, intensity] = it.estimates.map(known);
            json!({"name": it.roof.name, "rate": rate, "flop_per_byte": intensity})
        };
        Vec::from_iter(points.iter().map(point))
    };
    let metrics =
        sampled.metrics.iter().map(|(metric, it)| (metric.name.clone(), outcome_json(it)));
    let loads = kernel.loads.iter().map(|it| (it.unit.name.clone(), known(it.estimate).into()));
    let mut all = counters_json(sampled);
    all["metrics"] = Map::from_iter(metrics).into();
    all["load_percent"] = Map::from_iter(loads).into();
    all["roofline"] = json!({"levels": points(&kernel.levels), "pipes": points(&kernel.pipes)});
    Some(all)
}

fn kernel(kernel: &Kernel) -> Value {
    let metrics = kernel.metrics.iter().map(|it| (it.metric.name.clone(), it.value.into()));
    let rows = kernel.metrics.iter().filter(|it| it.metric.group == Group::SpeedOfLight).map(|it| {
        let rocprof_metrics::Metric { name, title, unit, .. } = it.metric;
        let (value, peak, percent) = (it.value, it.peak, it.percent());
        json!({"name": name, "title": title, "unit": unit, "value": value, "peak": peak, "percent": percent})
    });
    let loads = kernel.loads.iter().map(|load| (load.unit.name.clone(), load.percent.into()));
    json!({
        "name": kernel.name,
        "gpu": kernel.gpu,
        "calls": kernel.calls,
        "total_ns": kernel.total_ns,
        "share_percent": kernel.share_percent,
        "bound": kernel.bound().names()[0],
        "verdict": verdict(kernel),
        "doubts": Vec::from_iter(kernel.doubts.iter().map(|doubt| doubt.kind)),
        "load_percent": Map::from_iter(loads),
        "metrics": Map::from_iter(metrics),
        "speed_of_light": Vec::from_iter(rows),
        "roofline": {
            "levels": Vec::from_iter(kernel.levels.iter().map(point)),
            "pipes": Vec::from_iter(kernel.pipes.iter().map(point)),
        },
        "occupancy": occupancy(kernel),
        "estimates": estimates(kernel),
    })
}

/// Every kernel and finding. `program` is the profiled command, quoted for a shell.
pub fn write_json(analysis: &Analysis, program: &str, mut out: impl Write) -> io::Result<()> {
    fn kernels<S: serde::Serializer>(all: &&[Kernel], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(all.iter().map(kernel))
    }
    #[derive(serde::Serialize)]
    struct Document<'a> {
        format_version: u32,
        #[serde(serialize_with = "kernels")]
        kernels: &'a [Kernel<'a>],
        findings: Vec<Value>,
        missing: Vec<super::Gap>,
        warnings: &'a [String],
    }
    let findings = analysis.findings.iter().map(
        |it| json!({"kind": it.kind, "kernel": it.kernel, "text": it.text, "saving_ns": it.saving_ns}),
    );
    let document = Document {
        format_version: FORMAT_VERSION,
        kernels: &analysis.kernels,
        findings: findings.collect(),
        missing: gaps(&analysis.missing, program),
        warnings: &analysis.warnings,
    };
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)
}

fn write_header(out: &mut impl Write, first: &str, last: &str) -> io::Result<()> {
    write!(out, "format_version,{first}")?;
    metrics().iter().try_for_each(|metric| write!(out, ",{}", metric.name))?;
    writeln!(out, "{last}")
}

fn write_numbers(out: &mut impl Write, all: impl Iterator<Item = Option<f64>>) -> io::Result<()> {
    let mut buffer = ryu::Buffer::new();
    for number in all {
        out.write_all(b",")?;
        let text = number.map_or("", |number| buffer.format(number));
        out.write_all(text.strip_suffix(".0").unwrap_or(text).as_bytes())?;
    }
    writeln!(out)
}

/// The ends of an interval, and the number of samples.
fn interval_cells(outcome: Option<&Outcome>) -> [Option<f64>; 3] {
    let [low, high] = [0, 1].map(|end| Some(outcome?.ok()?.interval()[end]));
    [low, high, outcome.map(|it| samples(it) as f64)]
}

/// The columns that a single run adds: the interval of each metric, and each counter with its own.
fn estimate_columns(counters: &IndexSet<&str>) -> String {
    let columns = |name: &str| ["", "_low", "_high", "_samples"].map(|it| format!("{name}{it}"));
    let of_metrics = metrics().iter().flat_map(|metric| columns(&metric.name).into_iter().skip(1));
    let of_counters = counters.iter().flat_map(|name| columns(name)).map(|it| csv::field(&it));
    of_metrics.chain(of_counters).flat_map(|name| [",".into(), name]).collect()
}

fn estimate_cells(kernel: &Kernel, counters: &IndexSet<&str>) -> Vec<Option<f64>> {
    let sampled = kernel.sampled.iter();
    let of_metric = |metric: &rocprof_metrics::Metric| {
        let found = sampled.clone().flat_map(|it| &it.metrics).find(|it| it.0.name == metric.name);
        interval_cells(found.map(|it| &it.1))
    };
    let mut cells: Vec<_> = metrics().iter().flat_map(of_metric).collect();
    let own: IndexMap<_, _> = sampled.flat_map(|it| it.counters.iter().copied()).collect();
    for outcome in counters.iter().map(|name| own.get(name)) {
        cells.push(outcome.and_then(|it| Some(it.ok()?.value)));
        cells.extend(interval_cells(outcome));
    }
    cells
}

/// A row for each kernel, and a column for each metric.
pub fn write_csv(analysis: &Analysis, mut out: impl Write) -> io::Result<()> {
    let sampled = || analysis.kernels.iter().filter_map(|kernel| kernel.sampled.as_ref());
    let counters = sampled().flat_map(|it| &it.counters).map(|counter| counter.0);
    let counters = sampled().next().map(|_| counters.collect::<IndexSet<_>>());
    write_header(
        &mut out,
        "kernel,gpu,bound,doubts,limiter,calls,total_ns,waves_per_simd,scratch_bytes",
        &counters.as_ref().map(estimate_columns).unwrap_or_default(),
    )?;
    for kernel in &analysis.kernels {
        let occupancy = kernel.occupancy.as_ref();
        write!(
            out,
            "{FORMAT_VERSION},{},{},{},{},{},{}",
            csv::field(kernel.name),
            csv::field(kernel.gpu.as_deref().unwrap_or_default()),
            kernel.bound().names()[0],
            Vec::from_iter(kernel.doubts.iter().map(|doubt| doubt.kind)).join(" "),
            occupancy.map_or("", |it| it.limiter.names()[0]),
            kernel.calls,
        )?;
        let [total, scratch] = [kernel.total_ns, kernel.launch.scratch].map(|it| Some(it? as f64));
        let first = [total, occupancy.map(|it| it.waves), scratch];
        let values = metrics().iter().map(|metric| kernel.metric(&metric.name));
        let estimates = counters.iter().flat_map(|counters| estimate_cells(kernel, counters));
        write_numbers(&mut out, first.into_iter().chain(values).chain(estimates))?;
    }
    Ok(())
}

/// A row for each dispatch of the `wanted` kernels, and a column for each metric.
pub fn write_dispatches(
    run: &Run,
    gpu: Option<&Device>,
    wanted: impl Fn(&str) -> bool,
    mut out: impl Write,
) -> io::Result<()> {
    write_header(&mut out, "kernel,dispatch,rank,pid,gpu_id,duration_ns", "")?;
    let field = |name| wanted(name).then(|| csv::field(name));
    let names: Vec<_> = run.names.iter().map(plain_name).map(field).collect();
    each_dispatch(run, gpu, |dispatch, duration, values| {
        let Some(name) = &names[dispatch.name.0 as usize] else { return Ok(()) };
        write!(out, "{FORMAT_VERSION},{name},{}", dispatch.kernel().index)?;
        let process = run.process(dispatch.process);
        let ids = [process.rank, Some(process.pid).filter(|&pid| pid != 0), dispatch.gpu];
        let first = ids.map(|id| id.map(f64::from)).into_iter().chain([duration]);
        write_numbers(&mut out, first.chain(values.iter().copied()))
    })
}
