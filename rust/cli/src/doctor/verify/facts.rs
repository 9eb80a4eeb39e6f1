//! The versions and the hardware that a bug report needs.

use std::path::Path;
use std::{env, fs};

use super::workload::Gpu;
use crate::run::installation::{RUNTIME, Rocm};
use crate::run::sdk;

/// The name of a part, and what it is.
type Fact = (String, String);

/// Variables that change what the runtime makes of a GPU.
const VARIABLES: [&str; 2] = ["HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK"];

fn first_line(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.lines().next()?.trim().into())
}

pub fn of_machine() -> Vec<Fact> {
    let linux = first_line("/proc/sys/kernel/osrelease").unwrap_or("unknown".into());
    // Only AMD's separately packaged driver has a version of its own.
    let driver = match first_line("/sys/module/amdgpu/version") {
        Some(version) => version,
        None if Path::new("/sys/module/amdgpu").exists() => "the one in this Linux".into(),
        None => "not loaded".into(),
    };
    let mut facts = vec![
        ("rocprof-rs".into(), env!("CARGO_PKG_VERSION").into()),
        ("Linux".into(), format!("{linux}, {}", env::consts::ARCH)),
        ("amdgpu driver".into(), driver),
    ];
    facts.extend(VARIABLES.into_iter().filter_map(|it| Some((it.into(), env::var(it).ok()?))));
    facts
}

/// The libraries' file names have their versions, also in a ROCm that has no `.info/version`.
pub fn of_rocm(rocm: &Rocm) -> Vec<Fact> {
    let version = first_line(rocm.root.join(".info/version")).unwrap_or("unknown".into());
    let libraries = [
        ("runtime", RUNTIME),
        ("rocprofiler v1", "librocprofiler64.so"),
        ("rocprofiler-sdk", sdk::LIBRARY),
    ];
    let libraries = libraries.into_iter().filter_map(|(part, name)| {
        let path = rocm.library(name)?.canonicalize().ok()?;
        Some((part.into(), path.file_name()?.to_string_lossy().into()))
    });
    [("ROCm".into(), version)].into_iter().chain(libraries).collect()
}

pub fn of_gpus(gpus: &[Gpu]) -> Vec<Fact> {
    let fact = |(number, gpu): (usize, &Gpu)| {
        let Gpu { product, compute_units, wavefront_size, .. } = gpu;
        let mut parts = vec![product.clone(), gpu.target().into()];
        parts.push(format!("{compute_units} CUs, wave{wavefront_size}"));
        parts.extend(power_state(gpu).map(|state| format!("power state {state}")));
        parts.extend(setting(gpu, "current_compute_partition").map(|it| format!("partition {it}")));
        parts.retain(|part| !part.is_empty());
        (format!("GPU {number}"), parts.join(", "))
    };
    gpus.iter().enumerate().map(fact).collect()
}

fn setting(gpu: &Gpu, name: &str) -> Option<String> {
    first_line(Path::new("/sys/bus/pci/devices").join(&gpu.pci_address).join(name))
}

fn power_state(gpu: &Gpu) -> Option<String> {
    setting(gpu, "power_dpm_force_performance_level")
}

/// Why this GPU's counters may be wrong under any profiler.
pub fn counter_caveat(gpu: &Gpu) -> Option<String> {
    caveat(gpu, power_state(gpu).as_deref())
}

/// AMD's manuals ask for a stable power state on RDNA, whose counters may otherwise read zero.
fn caveat(gpu: &Gpu, power_state: Option<&str>) -> Option<String> {
    let is_stable = power_state.is_some_and(|state| state.starts_with("profile_"));
    (gpu.wavefront_size == 32 && !is_stable).then(|| {
        "RDNA counts reliably only in a stable power state; set it with 'sudo amd-smi set -g GPU -l \
         stable_std', and verify again"
            .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rdna_outside_a_stable_power_state_has_a_caveat() {
        for (wavefront_size, state, has_caveat) in [
            (64, Some("auto"), false),
            (32, Some("auto"), true),
            (32, None, true),
            (32, Some("profile_standard"), false),
        ] {
            assert_eq!(
                caveat(&Gpu { wavefront_size, ..Gpu::default() }, state).is_some(),
                has_caveat
            );
        }
    }
}
