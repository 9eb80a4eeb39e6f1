//! Variables and settings that hide GPUs, load another profiler, or change what a profile shows.

use std::env;

use rocprof_guest::identity::inherited;
use rocprof_input::rc;

use super::backends::Found;
use super::{Checks, Verdict};

/// HIP's, which choose among the GPUs that the runtime sees.
const HIP_VISIBILITY: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

/// Names, separated by spaces, and what they do unless they are 0.
const CONFLICTS: [(&str, &str); 4] = [
    (
        "ROCP_KERNEL_INCLUDE ROCP_KERNEL_EXCLUDE ROCP_KERNEL_CALLS ROCP_CTRL_RATE \
         OMNITRACE_TRACE_DELAY OMNITRACE_TRACE_DURATION \
         ROCPROFSYS_TRACE_DELAY ROCPROFSYS_TRACE_DURATION",
        "leaves kernels out",
    ),
    (
        "AMD_SERIALIZE_KERNEL AMD_SERIALIZE_COPY HIP_LAUNCH_BLOCKING",
        "makes HIP wait for each operation, which changes the timeline",
    ),
    ("AMD_LOG_LEVEL", "makes HIP's calls slower"),
    ("HSA_OVERRIDE_GFX_VERSION", "may give the GPU the counters of another"),
];

const CONFLICTS_WITH_V1: &[(&str, &str)] = &[
    ("HSA_TOOLS_LIB ROCP_TOOL_LIB", "names a tool, which 'run' replaces with its own"),
    ("ROCP_TOOL_LIBRARIES", "loads a rocprofiler-sdk tool, which cannot share a process with ours"),
    ("ROCTRACER_PLUGIN_LIB", "replaces our trace plugin"),
];

const CONFLICTS_WITH_SDK: &[(&str, &str)] = &[
    (
        "HSA_TOOLS_LIB",
        "names a tool, which the runtime may ignore once it has loaded rocprofiler-sdk",
    ),
    ("ROCP_TOOL_LIBRARIES", "loads another tool beside ours, and only one can collect counters"),
];

/// Parts of the names of other profilers' libraries.
const PROFILERS: [&str; 4] =
    ["librocprofiler", "libroctracer_tool", "libomnitrace", "librocprof-sys"];

pub fn check(checks: &mut Checks, found: &Found) {
    check_visibility(checks, found.gpu_count);
    let before = checks.0.len();
    let of_backend = if found.is_sdk { CONFLICTS_WITH_SDK } else { CONFLICTS_WITH_V1 };
    for (names, effect) in of_backend.iter().chain(&CONFLICTS) {
        for name in names.split(' ') {
            if let Some(value) = inherited(name).filter(|value| value != "0") {
                let text = format!("{name}={} {effect}; unset it", value.display());
                checks.add(Verdict::Warning, "variables", text);
            }
        }
    }
    let preloaded = inherited("LD_PRELOAD").unwrap_or_default();
    for library in preloaded.to_string_lossy().split([':', ' ']) {
        if PROFILERS.iter().any(|name| library.contains(name)) {
            let text = format!("LD_PRELOAD has the profiler {library}; take it out");
            checks.add(Verdict::Warning, "variables", text);
        }
    }
    let rc::Loaded { warnings, errors, .. } = rc::load(|name| env::var_os(name));
    let remedy = "correct it; 'rocprof-rs settings -d' describes the settings";
    for warning in warnings {
        checks.add(Verdict::Warning, "settings", format!("{warning}; {remedy}"));
    }
    for error in errors {
        checks.add(Verdict::Error, "settings", format!("{error}; {remedy}"));
    }
    if checks.0.len() == before {
        checks.add(Verdict::Ok, "variables", "none is in the way");
    }
}

fn check_visibility(checks: &mut Checks, gpu_count: Option<usize>) {
    if let Some(value) = env::var_os("ROCR_VISIBLE_DEVICES") {
        let text = format!("ROCR_VISIBLE_DEVICES='{}' limits the GPUs", value.display());
        checks.add(Verdict::Note, "visibility", text);
    }
    // HIP reads only the first of its variables that is set.
    let Some((name, value)) = HIP_VISIBILITY.iter().find_map(|name| Some((name, inherited(name)?)))
    else {
        return;
    };
    let value = value.to_string_lossy();
    // It ignores the list from the first number that names no GPU.
    let first = value.split(',').next().and_then(|first| first.trim().parse::<i64>().ok());
    let (verdict, text) = match first.zip(gpu_count) {
        Some((first, count)) if !(0..count as i64).contains(&first) => (
            Verdict::Error,
            format!(
                "{name}='{value}' leaves HIP no GPU; unset it, or count from 0 among the {count} that \
                 the runtime sees"
            ),
        ),
        _ => (Verdict::Note, format!("{name}='{value}' limits HIP's GPUs")),
    };
    checks.add(verdict, "visibility", text);
}
