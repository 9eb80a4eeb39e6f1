//! The options of rocprofv3 whose feature we lack, and what to say about each.

use anyhow::ensure;
use log::warn;

/// What follows an option's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    /// Nothing, or a boolean.
    Boolean,
    Value,
    List,
}

pub struct Unsupported {
    /// Separated by spaces. A name that ends in `*` is a prefix.
    names: &'static str,
    pub takes: Takes,
    /// Whether the run would be another than the user wants, and not just have less in it.
    is_essential: bool,
    advice: &'static str,
}

const fn skipped(names: &'static str, takes: Takes, advice: &'static str) -> Unsupported {
    Unsupported { names, takes, is_essential: false, advice }
}

const fn refused(names: &'static str, takes: Takes, advice: &'static str) -> Unsupported {
    Unsupported { names, takes, is_essential: true, advice }
}

const USE_ROCPROFV3: &str = "run rocprofv3 itself; 'rocprof-rs report' reads its files";
const THREAD_TRACES: &str =
    "an XML input takes thread traces, and 'rocprof-rs att' decodes them, also rocprofv3's";

const OPTIONS: &[Unsupported] = {
    use Takes::{Boolean, List, Value};
    &[
        skipped("--memory-allocation-trace", Boolean, "--hip-trace has the calls that allocate"),
        skipped("--scratch-memory-trace", Boolean, "each dispatch has its scratch size, as scr"),
        skipped(
            "--hip-compiler-trace --hip-graph-trace --hip-event-trace",
            Boolean,
            "--hip-trace has the calls of HIP's runtime",
        ),
        skipped("--kokkos-trace", Boolean, "set KOKKOS_TOOLS_LIBS to Kokkos's roctx connector"),
        skipped(
            "--kfd-* --rocdecode-trace --rocjpeg-trace --rocshmem-trace --hipfile-trace",
            Boolean,
            "these are not traced",
        ),
        skipped("--ompt-trace", List, "--kernel-trace times OpenMP's kernels"),
        skipped("--summary-groups", List, "the summary has a table for each kind of record"),
        skipped("--summary-output-file", Value, "-f summary-csv writes the summary to a file"),
        skipped("-u --summary-units", Value, "each time in the summary has its own unit"),
        skipped("--perfetto-*", Value, "the Perfetto trace is written after the run, and whole"),
        skipped("--log-level", Value, "ROCPROF_RS_LOG chooses the messages"),
        skipped("--output-config", Boolean, "--dry-run prints the configuration"),
        skipped("-A --agent-index", Value, "GPUs have the driver's numbers"),
        skipped("--group-by-queue", Boolean, "the traces have a fixed layout"),
        skipped("--minimum-output-data", Value, "the outputs are written whatever their size"),
        skipped("--disable-signal-handlers", Boolean, "the program's handlers are left alone"),
        skipped("--process-sync", Boolean, "each process writes its records as it goes"),
        refused("--output-format=otf2", Boolean, USE_ROCPROFV3),
        refused("--att --advanced-thread-trace", Boolean, THREAD_TRACES),
        refused("--att-*", List, THREAD_TRACES),
        refused("--pc-sampling-* --spm --spm-*", List, USE_ROCPROFV3),
        refused(
            "--replay-mode --kernel-replay-*",
            List,
            "--single-run collects all counters in one run",
        ),
        refused(
            "-p --pid --attach --attach-*",
            List,
            "start the program under 'rocprof-rs run', and use 'rocprof-rs control'",
        ),
        refused("-E --extra-counters", Value, "-m takes definitions in rocprof v1's XML"),
        refused("--selected-regions-ref-count", Boolean, "pauses and resumes do not nest"),
        refused(
            "--profile-mpi-ranks --mpi-world-*",
            Value,
            "have a wrapper script start 'rocprof-rs run' in those ranks only",
        ),
        refused("--preload", List, "set LD_PRELOAD"),
        refused("--rocm-root --sdk-*", Value, "set ROCM_PATH"),
        refused("--doctor", Boolean, "run 'rocprof-rs doctor'"),
    ]
};

pub fn find(option: &str) -> Option<&'static Unsupported> {
    let matches = |name: &str| {
        name.strip_suffix('*').map_or(name == option, |start| option.starts_with(start))
    };
    OPTIONS.iter().find(|known| known.names.split(' ').any(matches))
}

/// Fails at the first option that the run cannot do without.
pub fn refuse(options: &[String]) -> anyhow::Result<()> {
    for (option, known) in options.iter().filter_map(|option| Some((option, find(option)?))) {
        ensure!(!known.is_essential, "rocprofv3's {option} is not supported; {}", known.advice);
    }
    Ok(())
}

pub fn warn(options: &[String]) {
    for (option, known) in options.iter().filter_map(|option| Some((option, find(option)?))) {
        warn!("rocprofv3's {option} is not supported, and is left out; {}", known.advice);
    }
}

/// Each entry's names, whether it is refused, and its advice, for the reference.
#[cfg(test)]
pub fn all() -> impl Iterator<Item = (&'static str, bool, &'static str)> {
    OPTIONS.iter().map(|known| (known.names, known.is_essential, known.advice))
}
