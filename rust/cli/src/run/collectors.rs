//! Chooses the libraries that a run needs, and warns of options that they ignore.

use std::path::PathBuf;

use rocprof_guest::identity::inherited;
use rocprof_input::FilterKind;
use rocprof_input::plan::Requested;
use rocprof_input::survey::{Backend, Survey};

use super::environment::Variables;
use super::installation::{self, Profiler, Rocm, Tracer};
use super::sdk::Sdk;
use super::{Arguments, defaults, environment, probe};

/// What roctracer traces, or would trace in the sdk's place.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Domains {
    pub roctx: bool,
    pub hip: bool,
    pub sys: bool,
    pub hsa: bool,
}

impl Domains {
    /// Without a trace option, the input file's `hip:` and `hsa:` lines choose the domains.
    fn of(arguments: &Arguments, requested: &Requested) -> Self {
        let Arguments { roctx_trace, hip_trace, sys_trace, hsa_trace, .. } = *arguments;
        let has = |name| requested.common.api_traces.iter().any(|trace| trace.domain == name);
        let roctx = roctx_trace || has("rocTX");
        if hip_trace || sys_trace || hsa_trace {
            return Self { roctx, hip: hip_trace, sys: sys_trace, hsa: hsa_trace };
        }
        // With HIP traced, roctracer adds the listed HSA calls by itself.
        Self { roctx, hip: has("HIP"), sys: false, hsa: has("GPU") || has("HSA") && !has("HIP") }
    }

    /// Whether the kernels' times come from the HIP trace, and not from the tool library.
    pub fn traces_kernels(self) -> bool {
        (self.hip || self.sys) && !self.hsa
    }

    /// The value of `ROCTRACER_DOMAIN`.
    pub fn variable(self) -> String {
        let named =
            [(self.roctx, ":roctx"), (self.hip, ":hip"), (self.sys, ":sys"), (self.hsa, ":hsa")];
        named.into_iter().filter(|&(on, _)| on).map(|(_, name)| name).collect()
    }
}

pub struct Collectors {
    pub rocm: Rocm,
    pub preload: PathBuf,
    pub region_library: Option<PathBuf>,
    pub profiler: Option<Profiler>,
    pub tracer: Option<Tracer>,
    /// With the sdk, there is neither a profiler nor a tracer.
    pub sdk: Option<Sdk>,
    pub domains: Domains,
    /// Whether the outputs need timestamps, whatever the settings say.
    pub needs_times: bool,
}

impl Collectors {
    pub fn choose(arguments: &Arguments, requested: &Requested) -> anyhow::Result<Self> {
        let rocm = Rocm::find()?;
        let backend = arguments.backend.choose(&rocm, !arguments.no_check);
        let mut collectors = match (arguments.is_default(), backend) {
            (true, Backend::V1) => defaults::collectors(arguments, rocm)?,
            (true, Backend::Sdk) => {
                let sdk = Sdk::for_run(&rocm, arguments, requested, defaults::DOMAINS, true)?;
                Self { sdk: Some(sdk), ..Self::new(arguments, rocm, defaults::DOMAINS, true)? }
            }
            (false, _) => Self::named_by_options(arguments, requested, rocm, backend)?,
        };
        if let Some(tracer) =
            collectors.tracer.as_mut().filter(|_| inherited("ROCTRACER_PLUGIN_LIB").is_some())
        {
            tracer.plugin = None;
        }
        Ok(collectors)
    }

    /// The libraries that a run needs with either back end.
    pub fn new(
        arguments: &Arguments,
        rocm: Rocm,
        domains: Domains,
        needs_times: bool,
    ) -> anyhow::Result<Self> {
        let preload = installation::preload_library()?;
        let region_library = arguments.cpu.any().then(installation::region_library).transpose()?;
        let (profiler, tracer, sdk) = (None, None, None);
        Ok(Self { rocm, preload, region_library, profiler, tracer, sdk, domains, needs_times })
    }

    fn named_by_options(
        arguments: &Arguments,
        requested: &Requested,
        rocm: Rocm,
        backend: Backend,
    ) -> anyhow::Result<Self> {
        let domains = Domains::of(arguments, requested);
        let traces = domains != Domains::default();
        let traces_kernels = domains.traces_kernels();
        let has_preset = !arguments.preset.is_empty();
        let has_kernel_trace = arguments.rocprofv3.traces_kernels();
        let needs_times =
            arguments.stats || has_preset || has_kernel_trace || traces_kernels || domains.hsa;
        let wants_dispatches = !traces || needs_times || arguments.timestamp == Some(true);
        let profiles = requested.needs_profiler()
            || has_preset
            || has_kernel_trace
            || wants_dispatches && !traces_kernels;

        if backend == Backend::Sdk {
            let sdk = Some(Sdk::for_run(&rocm, arguments, requested, domains, profiles)?);
            return Ok(Self { sdk, ..Self::new(arguments, rocm, domains, needs_times)? });
        }
        let profiler = profiles.then(|| rocm.profiler(arguments.metrics.as_deref())).transpose()?;
        let tracer = traces.then(|| rocm.tracer(domains.roctx)).transpose()?;
        Ok(Self { profiler, tracer, ..Self::new(arguments, rocm, domains, needs_times)? })
    }

    pub fn backend(&self) -> Backend {
        if self.sdk.is_some() { Backend::Sdk } else { Backend::V1 }
    }

    /// Whether the run writes dispatch records.
    pub fn has_dispatches(&self) -> bool {
        self.profiler.is_some() || self.sdk.as_ref().is_some_and(|sdk| sdk.domains.dispatches)
    }

    pub fn has_trace(&self) -> bool {
        self.tracer.is_some() || self.sdk.as_ref().is_some_and(|sdk| sdk.domains.has_traces())
    }

    /// Whether the dispatches get their times from the HIP trace. The tool library then leaves the
    /// packets alone, and so adds no delay to a wait. Filtered dispatches cannot be matched with
    /// the trace.
    pub fn takes_times_from_trace(&self, arguments: &Arguments) -> bool {
        let is_filtered = arguments.filters().next().is_some()
            || ["INCLUDE", "EXCLUDE", "CALLS"]
                .iter()
                .any(|name| inherited(&format!("ROCP_KERNEL_{name}")).is_some());
        let is_renamed = arguments.mangled_names == Some(true);
        self.profiler.is_some()
            && self.domains.traces_kernels()
            && !(arguments.may_have_counters() || is_filtered || is_renamed)
    }

    /// Checks ROCm and the GPUs. If the run has counters, also lists those that the GPUs have.
    pub fn check(&self, has_counters: bool) -> anyhow::Result<Option<Survey>> {
        if let Some(sdk) = &self.sdk {
            return Ok(Some(sdk.check(&self.rocm, has_counters)?).filter(|_| has_counters));
        }
        let profiler = self.profiler.as_ref();
        probe::check(&self.rocm, profiler, self.tracer.as_ref())?;
        let variables =
            profiler.filter(|_| has_counters).map(|it| Variables::for_profiler(&self.rocm, it));
        variables.map(|variables| probe::survey(&self.rocm, variables, true)).transpose()
    }

    /// Warnings about options and variables that have no effect in this run.
    pub fn warnings(&self, arguments: &Arguments, requested: &Requested) -> Vec<&'static str> {
        let has_plugin = self.tracer.as_ref().is_some_and(|tracer| tracer.plugin.is_some());
        let traces_hip = self.domains.traces_kernels();
        let filter =
            |kind| requested.common.filters.text(kind).is_some_and(|text| !text.is_empty());
        let for_profiler = arguments.metrics.is_some()
            || arguments.verbose
            || arguments.parallel_kernels
            || [arguments.ctx_wait, arguments.ctx_reuse, arguments.obj_tracking]
                .iter()
                .any(Option::is_some)
            || [&arguments.ctx_limit, &arguments.heartbeat].iter().any(|value| value.is_some());
        [
            (
                self.tracer.is_some() && !has_plugin && inherited("ROCTRACER_PLUGIN_LIB").is_none(),
                "ROCm's plugin writes the traces: our libfile_plugin.so needs ROCm 5.4 or later, \
                 and works only with the ROCm headers that it was built against",
            ),
            (
                !environment::can_be_preloaded(&self.preload),
                "rocprof-rs is installed in a folder whose name has a colon, from which nothing can \
                 be preloaded; move it, or records may be lost at _exit and exec",
            ),
            (
                arguments.mangled_names.is_some() && !(has_plugin || self.sdk.is_some() && self.has_trace()),
                "--mangled-names has no effect without a trace that our plugin writes",
            ),
            (
                FilterKind::ALL.into_iter().any(filter) && (traces_hip || !self.has_dispatches()),
                "filters select the CSV's dispatches, and have no effect on traces or their summary",
            ),
            (
                for_profiler && !self.has_dispatches(),
                "-m, --verbose, --parallel-kernels, --ctx-*, --heartbeat and --obj-tracking have \
                 no effect on traces",
            ),
            (
                arguments.flush_rate.is_some() && !self.has_trace(),
                "--flush-rate has no effect without a trace",
            ),
            (
                arguments.roctx_rename && !(self.domains.roctx && traces_hip),
                "--roctx-rename has no effect without --roctx-trace and --hip-trace",
            ),
            (
                arguments.timestamp == Some(false) && self.needs_times,
                "--timestamp off has no effect, because statistics and traces need the times",
            ),
            (
                arguments.trace_start == Some(false) && arguments.trace_period.is_some(),
                "--trace-start off has no effect with --trace-period",
            ),
            (
                inherited("ROCP_STATS_OPT").is_some_and(|value| value == "1"),
                "ROCP_STATS_OPT has no effect: the statistics are made from the whole trace",
            ),
            (
                arguments.rocprofv3.asks_for_rccl() && self.sdk.is_none(),
                "--rccl-trace needs rocprofiler-sdk, and is left out; RCCL's kernels are timed like \
                 any other",
            ),
        ]
        .into_iter()
        .chain(self.sdk.iter().flat_map(|sdk| sdk.warnings(arguments)))
        .filter_map(|(applies, warning)| applies.then_some(warning))
        .collect()
    }
}
