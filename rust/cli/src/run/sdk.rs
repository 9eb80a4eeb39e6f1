//! A run through rocprofiler-sdk: its libraries, their variables, and the options that it lacks.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rocprof_guest::identity::inherited;
use rocprof_input::plan::Requested;
use rocprof_input::survey::{self, Survey};
use rocprof_settings::sdk::Domains;

use super::environment::{self, Variables};
use super::installation::{self, Rocm};
use super::{Arguments, collectors, probe};

/// Versions before 1.0 have another name, and another interface.
pub const LIBRARY: &str = "librocprofiler-sdk.so.1";
/// The variable that lists the libraries for the sdk to load.
pub const CLIENTS: &str = "ROCP_TOOL_LIBRARIES";

/// The libraries that collect everything.
pub struct Sdk {
    pub library: PathBuf,
    pub client: PathBuf,
    /// A program that is linked with roctracer's roctx reaches the sdk only if this is preloaded.
    pub roctx: Option<PathBuf>,
    /// The file of `-m`.
    metrics: Option<PathBuf>,
    /// What the first pass collects.
    pub domains: Domains,
}

impl Sdk {
    /// Finds the libraries, for a run that collects nothing yet.
    pub fn find(rocm: &Rocm, metrics: Option<&Path>) -> anyhow::Result<Self> {
        let missing = || rocm.missing(LIBRARY, "rocprofiler-sdk (of ROCm 7.0 or later)");
        let library = rocm.library(LIBRARY).with_context(missing)?;
        let client = installation::find_our_library("rocprof-rs", "libsdk-tool.so")?;
        ensure!(
            environment::can_be_preloaded(&client),
            "rocprofiler-sdk cannot load {}, whose name has a colon; move the installation",
            client.display()
        );
        Ok(Self {
            library,
            client,
            roctx: ["librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so"]
                .into_iter()
                .find_map(|name| rocm.library(name)),
            metrics: metrics.map(installation::metrics_file).transpose()?,
            domains: Domains::default(),
        })
    }

    /// Collects what v1's libraries would, with `traced` and, if `has_dispatches`, dispatch records.
    pub fn for_run(
        rocm: &Rocm,
        arguments: &Arguments,
        requested: &Requested,
        traced: collectors::Domains,
        has_dispatches: bool,
    ) -> anyhow::Result<Self> {
        let use_v1 = "needs rocprofiler v1, as with --backend v1";
        ensure!(!arguments.parallel_kernels, "--parallel-kernels {use_v1}");
        ensure!(
            requested.common.trace.is_none(),
            "a thread trace {use_v1}; or take it with 'rocprofv3 --att', and use 'rocprof-rs att'"
        );
        let lists_hsa = requested.common.api_traces.iter().any(|trace| trace.domain == "HSA");
        let domains = Domains {
            dispatches: has_dispatches,
            hip: traced.hip || traced.sys,
            hsa: traced.hsa || traced.sys || traced.hip && lists_hsa,
            rccl: arguments.rocprofv3.traces_rccl(traced.sys).unwrap_or(arguments.is_default()),
            roctx: traced.roctx,
            operations: traced.traces_kernels(),
            copies: traced.hsa,
        };
        Ok(Self { domains, ..Self::find(rocm, arguments.metrics.as_deref())? })
    }

    /// Checks that there is a GPU and that the sdk loads our client, and lists the GPUs. With
    /// `has_counters`, it lists their counters too.
    pub fn check(&self, rocm: &Rocm, has_counters: bool) -> anyhow::Result<Survey> {
        probe::check(rocm, None, None)?;
        probe::survey(rocm, self.variables(rocm), has_counters)
    }

    /// The variables that have ROCm load the sdk, and the sdk our client.
    pub fn variables(&self, rocm: &Rocm) -> Variables {
        let mut variables = Variables::default();
        // The sdk drops whatever follows the last colon of a list.
        let others = inherited(CLIENTS).into_iter().flat_map(|list| [list, ":".into()]);
        let clients: OsString = others.chain([self.client.clone().into(), ":".into()]).collect();
        variables.set(CLIENTS, clients);
        variables.set("ROCPROFILER_REGISTER_LIBRARY", &self.library);
        variables.set("ROCP_PACKAGE_DIR", &rocm.root);
        for name in ["ROCP_METRICS", "ROCP_INFO", survey::VARIABLE] {
            variables.remove(name);
        }
        self.metrics.iter().for_each(|path| variables.set("ROCP_METRICS", path));
        variables
    }

    /// What a pass collects. Only the first one is traced.
    pub fn domains_of_pass(&self, is_first: bool) -> Domains {
        let untraced = Domains { dispatches: self.domains.dispatches, ..Domains::default() };
        if is_first { self.domains } else { untraced }
    }

    /// Warnings about what this back end does otherwise, each with whether it applies.
    pub fn warnings(&self, arguments: &Arguments) -> [(bool, &'static str); 2] {
        let is_limited = arguments.ctx_limit.as_ref().is_some_and(|limit| limit != "0");
        [
            (
                is_limited
                    || arguments.ctx_wait == Some(false)
                    || arguments.obj_tracking == Some(false),
                "--ctx-limit, --ctx-wait off and --obj-tracking off have no effect with \
                 rocprofiler-sdk, which decides those itself",
            ),
            (
                self.domains.roctx && self.roctx.is_none(),
                "ROCm has no librocprofiler-sdk-roctx.so, so roctx's ranges may be missing; install \
                 its package rocprofiler-sdk-roctx",
            ),
        ]
    }
}
