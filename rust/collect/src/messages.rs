//! The wording of the banner, the summary and the explanations that go with it.
//!
//! Scripts read the banner and the summary's first line, so those keep rocprof's spelling.

use std::fmt::Write;
use std::path::Path;

use rocprof_control::Cause;
use rocprof_input::{FilterKind, Request};
use rocprof_records::run_info::Counts;
use rocprof_settings::tool::{LayoutChoice, Schedule, ToolSettings};

use crate::backend::DispatchLabel;
use crate::options::Options;
use crate::selection::{History, SkipReason};

/// How many kernels a message names.
const MAX_EXAMPLES: usize = 5;

/// The part of the banner that follows the name of the input file.
pub(crate) fn banner(request: &Request, settings: &ToolSettings) -> String {
    use FilterKind::{Calls, Exclude, Gpu, Include, Kernel, Range};
    let mut text = String::new();
    let set = request.set.as_ref().map(|set| ("set", set.value.as_str()));
    let filters = [Gpu, Kernel, Range, Include, Exclude, Calls].into_iter();
    let filters = filters.filter_map(|kind| Some((kind.attribute(), request.filters.text(kind)?)));
    for (name, value) in set.into_iter().chain(filters) {
        let _ = writeln!(text, "  {name} = {value}");
    }

    let names: Vec<&str> = request.counters.iter().map(|name| name.value.as_str()).collect();
    let _ = writeln!(text, "  {} metrics", names.len());
    if !names.is_empty() {
        let _ = writeln!(text, "    {}", names.join(", "));
    }
    if let Some(trace) = &request.trace {
        let parameters =
            trace.parameters.iter().map(|p| format!("\n      {} = {:#x}", p.name, p.value));
        let last_line = if trace.parameters.is_empty() { "" } else { "\n    " };
        let parameters: String = parameters.collect();
        let _ = writeln!(text, "  1 traces\n    {} ({parameters}{last_line})", trace.name);
    } else if settings.layout.value == LayoutChoice::Of2018 {
        text += "  0 traces\n";
    }

    match settings.schedule.value {
        Some(Schedule::StartOff) => text + "ROCProfiler: trace start disabled\n",
        Some(Schedule::Periodic { delay, length, period }) => {
            let [delay, length, rate] = [delay, length, period].map(|time| time.as_micros());
            text + &format!(
                "ROCProfiler: trace control: delay({delay}us), length({length}us), rate({rate}us)\n"
            )
        }
        None => text,
    }
}

/// The line of `--heartbeat`. A `limit` of 0 stands for none.
pub fn progress(dispatches: u64, in_flight: usize, limit: u64) -> String {
    format!("ROCProfiler: count({dispatches}), outstanding({in_flight}/{limit})\n")
}

/// The lines that end a run on standard output.
pub fn summary(counts: Counts, folder: Option<&Path>) -> String {
    let mut text = format!("\nROCPRofiler: {} contexts collected", counts.written);
    if let Some(folder) = folder {
        let _ = write!(text, ", output directory {}", folder.display());
    }
    if counts.lost > 0 {
        let Counts { lost, seen, .. } = counts;
        let _ = write!(text, "\nROCProfiler: {lost} records lost, of {seen} dispatches seen");
    }
    text + "\n"
}

pub(crate) fn why_nothing_was_recorded(history: &History, options: &Options) -> String {
    if history.seen == 0 {
        let cause = match (options.schedule, options.switch.requested_cause()) {
            (Some(Schedule::StartOff), Some(Cause::Stopped(_))) => {
                "collection starts off, and no dispatch came after a start, such as roctracer_start"
            }
            _ if rocprof_control::has_been_off() => {
                "no kernel dispatch was seen while collection was on"
            }
            _ => "no kernel dispatch was seen",
        };
        return format!("process {} recorded nothing: {cause}", std::process::id());
    }
    let (pid, seen) = (std::process::id(), history.seen);
    let mut text = format!("process {pid} recorded nothing: of {seen} dispatches seen,");
    for &(reason, count) in &history.skipped {
        let reason = match reason {
            SkipReason::NotCollecting(cause) => cause.to_string(),
            SkipReason::GpuLacksCounters => "because their GPU lacks the counters".into(),
            SkipReason::Filter(kind) => {
                let note = match kind {
                    FilterKind::Range | FilterKind::Calls => {
                        " (counted from 0, the end excluded)".into()
                    }
                    FilterKind::Gpu => {
                        format!(" (counted from 0; the process sees {})", options.gpus.len())
                    }
                    _ => String::new(),
                };
                let written = options.filters.text(kind).unwrap_or_default();
                format!("by {} = {written}{note}", kind.attribute())
            }
        };
        let _ = write!(text, "\n  {count} removed {reason}");
    }
    if history.calls.is_empty() {
        return text;
    }
    text += "\n  kernels that ran:";
    text + &examples(history.calls.keys().map(|name| String::from_utf8_lossy(name).into()))
}

/// Names the dispatches that were given up on, earliest first, if there are any.
pub(crate) fn unfinished(
    mut dispatches: Vec<DispatchLabel>,
    backlog: u64,
    circumstances: &str,
) -> Option<String> {
    dispatches.sort_unstable();
    let lines = dispatches
        .iter()
        .map(|(index, name)| format!("dispatch[{}] {}", index.0, String::from_utf8_lossy(name)));
    let mut list = examples(lines);
    if backlog > 0 {
        let _ = write!(list, "\n    {backlog} packets that had not reached the GPU");
    }
    (!list.is_empty())
        .then(|| format!("kernels were unfinished {circumstances}. These have no record:{list}"))
}

fn examples(lines: impl ExactSizeIterator<Item = String>) -> String {
    let more = lines.len().saturating_sub(MAX_EXAMPLES);
    let lines = lines.take(MAX_EXAMPLES).chain((more > 0).then(|| format!("and {more} more")));
    lines.flat_map(|line| ["\n    ".into(), line]).collect()
}
