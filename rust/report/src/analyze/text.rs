//! A screen for each kernel, the advice, and what is missing.

use std::fmt::Write;

use rocprof_analysis::statistics::sum;
use rocprof_metrics::{Analysis, Finding, Group, Kernel, Limiter, Point, Value};
use rocprof_text::readable::{counted, readable_bytes, readable_count, readable_time};
use rocprof_text::{align, printable, shorten};

use super::estimates::{legend, margin, named, percent_range, suffix, unestimated};
use super::{gaps, verdict};
use crate::terminal::{MAX_PROSE_WIDTH, paragraph};

const LABEL_WIDTH: usize = 16;

/// Three or four digits.
fn short(value: f64) -> String {
    match value.abs() {
        100.0.. => format!("{value:.0}"),
        1.0.. => readable_count((value * 100.0).round() / 100.0),
        _ => readable_count(value),
    }
}

fn or_dash(value: Option<f64>, format: impl Fn(f64) -> String) -> String {
    value.map_or("-".into(), format)
}

fn percent(value: f64) -> String {
    format!("{value:.1}%")
}

/// Lines whose first cell is aligned to the left, and the others to the right.
fn table(mut rows: Vec<Vec<String>>) -> Vec<String> {
    rows.iter_mut().for_each(|row| row.rotate_left(1));
    let numbers = rows[0].len() - 1;
    align(&mut rows, numbers, usize::MAX);
    let names = rows.iter().map(|row| row[numbers].trim_end().len()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        format!("{:names$}  {}", row[numbers].trim_end(), row[..numbers].join("  "))
    };
    rows.iter().map(line).collect()
}

fn group(kernel: &Kernel, group: Group) -> Vec<Value> {
    kernel.metrics.iter().copied().filter(|value| value.metric.group == group).collect()
}

/// In two columns if they fit, so that a kernel takes one screen.
fn speed_of_light(kernel: &Kernel, width: usize) -> Vec<String> {
    let row = |value: &Value| {
        let name = format!("{}, {}", value.metric.title, value.metric.unit);
        let mut row = vec![name, short(value.value)];
        row.extend(value.estimate.map(margin));
        row.extend([or_dash(value.peak, short), or_dash(value.percent(), percent)]);
        row
    };
    let lines = |title: &str, values: &[Value]| {
        let mut heading = [title, "value", "peak", "of peak"].map(String::from).to_vec();
        if kernel.sampled.is_some() {
            heading.insert(2, "interval".into());
        }
        table([heading].into_iter().chain(values.iter().map(row)).collect())
    };
    let values = group(kernel, Group::SpeedOfLight);
    let (left, right) = values.split_at(values.len().div_ceil(2));
    let [left, right] = [lines("Speed of light", left), lines("", right)];
    match values.len() {
        0 => Vec::new(),
        12.. if left[0].len() + right[0].len() + 6 <= width => {
            let right = right.iter().map(|line| format!("    {line}")).chain([String::new()]);
            left.into_iter().zip(right).map(|(left, right)| left + &right).collect()
        }
        _ => lines("Speed of light", &values),
    }
}

fn roofline(kernel: &Kernel) -> Vec<String> {
    let row = |point: &Point, unit: &str| {
        let ceiling = point.ceiling.map(|ceiling| ceiling.0);
        let source = point.ceiling.map_or("-", |it| if it.1 { "measured" } else { "data sheet" });
        vec![
            format!("{}, {unit}", point.roof.title),
            or_dash(point.rate, short) + &suffix(point.estimates[0]),
            or_dash(ceiling, short),
            or_dash(point.rate.zip(ceiling).map(|(rate, most)| 100.0 * rate / most), percent),
            or_dash(point.intensity, short) + &suffix(point.estimates[1]),
            source.into(),
        ]
    };
    let heading = ["Roofline", "rate", "ceiling", "of ceiling", "FLOP/byte", "ceiling is"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(kernel.levels.iter().map(|point| row(point, "GB/s")));
    rows.extend(kernel.pipes.iter().map(|point| row(point, "GFLOP/s")));
    let says_something = |point: &Point| point.rate.or(point.intensity).is_some();
    if kernel.levels.iter().chain(&kernel.pipes).any(says_something) { table(rows) } else { vec![] }
}

fn occupancy(kernel: &Kernel) -> String {
    let Some(occupancy) = &kernel.occupancy else { return String::new() };
    let mut text = format!("{} of {} waves a SIMD", short(occupancy.waves), occupancy.max_waves);
    if occupancy.limiter != Limiter::None {
        let _ = write!(text, ", limited by {}", occupancy.limiter.names()[1]);
    }
    if let Some((waves, change)) = &occupancy.next {
        let _ = write!(text, "; {} need {change}", short(*waves));
    }
    text
}

fn launch(kernel: &Kernel) -> String {
    let launch = kernel.launch;
    let sizes = launch.workgroups().zip(launch.workgroup);
    let resources = [
        (launch.vgprs, "VGPRs"),
        // A count below 8 comes only from rounding, so it is not shown.
        (launch.agprs.filter(|&count| count >= 8), "AGPRs"),
        (launch.sgprs, "SGPRs"),
        (launch.lds, "bytes of LDS"),
        (launch.scratch, "bytes of scratch"),
    ];
    let resources = resources.map(|(count, noun)| match count? {
        0 => Some(format!("no {}", noun.trim_start_matches("bytes of "))),
        count => Some(format!("{count} {noun}")),
    });
    let sizes = sizes.map(|(count, size)| format!("{count} workgroups of {size}"));
    Vec::from_iter(sizes.into_iter().chain(resources.into_iter().flatten())).join(", ")
}

/// The counters of a single run that gives no metric. Nothing else would show their means.
fn estimated_counters(kernel: &Kernel) -> String {
    let has_metrics = kernel.metrics.iter().any(|it| it.metric.group != Group::Other);
    let counters = kernel.sampled.iter().filter(|_| !has_metrics).flat_map(|it| &it.counters);
    let known = counters.filter_map(|(name, outcome)| {
        let estimate = outcome.ok()?;
        Some(format!("{} {} ({})", printable(name), short(estimate.value), margin(estimate)))
    });
    Vec::from_iter(known).join(", ")
}

/// The figures that have no estimate, although others of the kernel do.
fn too_variable(kernel: &Kernel) -> String {
    let Some(sampled) = kernel.sampled.as_ref().filter(|it| it.reason.is_none()) else {
        return String::new();
    };
    let metrics = sampled.metrics.iter().filter(|it| it.1.is_err()).map(|it| &*it.0.title);
    named(metrics.chain(sampled.counters.iter().filter(|it| it.1.is_err()).map(|it| it.0)), 60)
}

fn screen(out: &mut String, kernel: &Kernel, width: usize) {
    let _ = writeln!(out, "{}", shorten(&printable(kernel.name), width));
    let list = |items: Vec<String>| items.join(", ");
    let values = |which, format: fn(f64) -> String| {
        let item =
            |it: &Value| format!("{} {}{}", it.metric.title, format(it.value), suffix(it.estimate));
        list(group(kernel, which).iter().map(item).collect())
    };
    let mut time = counted(kernel.calls, "call");
    if let (Some(mean), Some(share)) = (kernel.mean_ns(), kernel.share_percent) {
        let _ = write!(time, " of {}, {share:.1}% of all kernels' time", readable_time(mean));
    }
    time.extend(kernel.gpu.iter().map(|gpu| format!(", on {}", printable(gpu))));
    let loads = kernel.loads.iter().map(|load| {
        let least = if load.is_partial { "at least " } else { "" };
        let range = load.estimate.map(|it| format!(" ({})", percent_range(it)));
        format!("{} {least}{:.0}%{}", load.unit.title, load.percent, range.unwrap_or_default())
    });
    let mut lines = vec![("Time", time), ("Bound by", verdict(kernel))];
    lines.extend(kernel.doubts.iter().map(|doubt| ("In doubt", doubt.text.clone())));
    lines.extend([
        ("Load", list(loads.collect())),
        ("Launch", launch(kernel)),
        ("Occupancy", occupancy(kernel)),
        ("Bytes a call", values(Group::Traffic, readable_bytes)),
        ("Mix a wave", values(Group::Instructions, short)),
        ("Counters", estimated_counters(kernel)),
        ("Vary too much", too_variable(kernel)),
    ]);
    for (label, text) in lines.iter().filter(|(_, text)| !text.is_empty()) {
        let label = format!("{:LABEL_WIDTH$}", format!("  {label}"));
        paragraph(out, &label, text, width.min(MAX_PROSE_WIDTH));
    }
    for lines in [speed_of_light(kernel, width), roofline(kernel)] {
        out.extend((!lines.is_empty()).then_some('\n'));
        out.extend(lines.iter().map(|line| format!("  {line}\n")));
    }
}

/// Advice that could save less than a thousandth of the time is left to the JSON.
fn advice(out: &mut String, analysis: &Analysis, max_findings: usize, width: usize) {
    let all_ns = analysis.all_kernels_ns;
    let shown_ns = sum(analysis.kernels.iter().filter_map(|kernel| kernel.total_ns));
    let matters = |it: &&Finding| it.saving_ns.is_none_or(|saving| saving > shown_ns / 1000);
    let findings: Vec<_> = analysis.findings.iter().filter(matters).collect();
    *out += if findings.is_empty() { "Advice: none\n" } else { "Advice\n" };
    for (number, finding) in (1..).zip(findings.iter().take(max_findings)) {
        let Finding { kernel, text, saving_ns, .. } = finding;
        let saving = saving_ns.map_or(String::new(), |saving| {
            let (time, share) =
                (readable_time(saving as f64), 100.0 * saving as f64 / all_ns as f64);
            format!("Up to {time} ({share:.1}% of all kernels' time) in ")
        });
        let name = printable(kernel);
        let name = shorten(&name, width.saturating_sub(saving.len() + 6).max(24));
        let _ = writeln!(out, "  {number:>2}. {saving}{name}");
        paragraph(out, "      ", &printable(text), width);
    }
    if findings.len() > max_findings {
        let _ = writeln!(out, "  and {} more", findings.len() - max_findings);
    }
}

/// The first `max_kernels` kernels and findings, for a terminal of `width` columns. `program` is the
/// profiled command, quoted for a shell.
pub fn text(analysis: &Analysis, program: &str, max_kernels: usize, width: usize) -> String {
    let mut out = String::new();
    if analysis.kernels.iter().any(|kernel| kernel.sampled.is_some()) {
        let note = format!("The counters took turns, so figures are estimates: {}.", legend());
        for text in [note].into_iter().chain(unestimated(&analysis.kernels)) {
            paragraph(&mut out, "", &text, width.min(MAX_PROSE_WIDTH));
        }
        out.push('\n');
    }
    for kernel in analysis.kernels.iter().take(max_kernels) {
        screen(&mut out, kernel, width);
        out.push('\n');
    }
    if let Some(more @ 1..) = analysis.kernels.len().checked_sub(max_kernels) {
        let _ = writeln!(out, "And {more} more; --top and --kernel show them.\n");
    }
    let width = width.min(MAX_PROSE_WIDTH);
    advice(&mut out, analysis, max_kernels, width);
    for (at, gap) in gaps(&analysis.missing, program).iter().enumerate() {
        out += if at == 0 { "\nMissing\n" } else { "" };
        paragraph(&mut out, "  ", &gap.text, width);
        out.extend(gap.command.iter().map(|command| format!("    {}\n", printable(command))));
    }
    out
}
