//! What a table of statistics counts. All have the same columns, so the rows' names must tell.

use std::path::Path;

use rocprof_model::{Api, TotalKind, Work};

use crate::v1::operations::runtime_work;

/// Every program calls a function that begins with one of these after `hip`. A kernel's name may
/// begin with `hip` too.
const HIP_FAMILIES: &str = "Ctx Device Drv Event Ext Free Func Get Graph Host Init Launch Malloc \
    Mem Module Peek Pointer Pop Push Register Runtime Set Stream Unregister";

/// The rows of rocprofv3's `domain_stats.csv` that do not end in `_API`.
const DOMAINS: [&str; 4] =
    ["KERNEL_DISPATCH", "MEMORY_COPY", "MEMORY_ALLOCATION", "SCRATCH_MEMORY"];

fn is_identifier(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn after_hip(name: &str) -> Option<&str> {
    name.trim_start_matches('_').strip_prefix("hip").filter(|rest| is_identifier(rest))
}

fn is_known_hip_call(name: &str) -> bool {
    after_hip(name).is_some_and(|rest| HIP_FAMILIES.split(' ').any(|word| rest.starts_with(word)))
}

fn is_copy(name: &str) -> bool {
    matches!(runtime_work(name), Some(Work::Copy(_))) || name.starts_with("MEMORY_COPY_")
}

/// What the rows with these names count. The error names something that we do not read.
pub fn of<'a>(
    path: &Path,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<TotalKind, &'static str> {
    let all = |holds: fn(&str) -> bool| names.clone().all(holds);
    if all(|name| after_hip(name).is_some()) && names.clone().any(is_known_hip_call) {
        Ok(TotalKind::Call(Api::Hip))
    } else if all(|name| name.starts_with("hsa_") && is_identifier(name)) {
        Ok(TotalKind::Call(Api::Hsa))
    } else if all(is_copy) {
        Ok(TotalKind::Copy)
    } else if all(|name| DOMAINS.contains(&name) || name.contains("_API") && is_identifier(name)) {
        Err("whole domains")
    } else if all(|name| DOMAINS[2..].iter().any(|domain| name.starts_with(domain))) {
        Err("allocations")
    } else {
        by_file_name(path)
    }
}

/// Ranges and the runtime's copy kernels may have any name, so only the file's name can tell.
fn by_file_name(path: &Path) -> Result<TotalKind, &'static str> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // The run's own name comes first, and may have any of these words.
    let before = name.rsplit_once("stats").and_then(|(before, _)| before.strip_suffix('_'));
    let mut words = before.unwrap_or_default().rsplit(|c: char| !c.is_alphanumeric());
    match [words.next(), words.next()].map(Option::unwrap_or_default) {
        ["hip", _] | ["api", "hip"] => Ok(TotalKind::Call(Api::Hip)),
        ["hsa", _] | ["api", "hsa"] => Ok(TotalKind::Call(Api::Hsa)),
        ["copy", _] => Ok(TotalKind::Copy),
        ["marker", _] | ["api", "marker"] => Ok(TotalKind::Range),
        ["rccl", _] | ["api", "rccl"] => Ok(TotalKind::Call(Api::Rccl)),
        ["api", _] => Err("another library's calls"),
        _ => Ok(TotalKind::Kernel),
    }
}
