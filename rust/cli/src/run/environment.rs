//! The variables through which ROCm loads the libraries, and the libraries get their settings.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rocprof_guest::exit::MAX_IMMEDIATE_EXIT_WAIT;
use rocprof_guest::identity::inherited;
use rocprof_guest::logging;
use rocprof_input::survey;

use super::Arguments;
use super::collectors::Collectors;
use super::installation::{Profiler, Rocm, Tracer};
use super::sdk::Sdk;

/// roctracer's default of 2 Mi records for each domain touches 3.7 GB. It adds buffers as needed.
const TRACE_BUFFER_RECORDS: &str = "16384";
/// Without periodic flushes, a crash or a signal would lose the whole trace.
const FLUSH_MICROSECONDS: u32 = 100_000;
/// The time allowed for writing the last records, in addition to the waits for the GPU.
const WRITE_TIME: Duration = Duration::from_secs(10);
/// How the variables begin through which a user gives settings to a run's libraries.
const SETTING_PREFIXES: [&str; 4] = ["ROCP_", "ROCTRACER_", "OMNITRACE_", "ROCPROFSYS_"];

/// Changes to the environment that we inherit; `None` removes a variable.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, Option<OsString>>);

impl Variables {
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.0.insert(name.into(), Some(value.as_ref().into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.insert(name.into(), None);
    }

    fn set_unless_inherited(&mut self, name: &str, value: impl AsRef<OsStr>) {
        if inherited(name).is_none() {
            self.set(name, value);
        }
    }

    /// Appends to a colon-separated list, which was set here or is inherited.
    fn append(&mut self, name: &str, item: impl AsRef<OsStr>) {
        let before = self.0.get(name).cloned().unwrap_or_else(|| inherited(name));
        let items: Vec<_> = before.as_deref().into_iter().chain([item.as_ref()]).collect();
        self.set(name, items.join(OsStr::new(":")));
    }

    /// The variables that are set, and not removed.
    pub fn assigned(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }

    /// The names of the variables set here, and of the user's variables for the same libraries.
    pub fn names_for_other_machines(&self) -> Vec<String> {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let user_names = names.filter(|name| is_setting(name) && !self.0.contains_key(name));
        user_names.chain(self.assigned().map(|(name, _)| name.into())).collect()
    }

    pub fn apply(&self, command: &mut Command) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// What the `rocprof` script sets for the host, with our tool library.
    pub fn for_profiler(rocm: &Rocm, profiler: &Profiler) -> Self {
        let mut variables = Self::default();
        variables.set("HSA_TOOLS_LIB", &profiler.host);
        variables.set("HSA_TOOLS_REPORT_LOAD_FAILURE", "1");
        variables.set("ROCP_TOOL_LIB", &profiler.tool);
        variables.set("ROCP_METRICS", &profiler.metrics);
        variables.set("ROCP_PACKAGE_DIR", &rocm.root);
        variables.set("ROCP_HSA_INTERCEPT", "1");
        variables.set("ROCP_SPM_KFD_MODE", "1");
        variables.set("AQLPROFILE_READ_API", "0");
        for name in ["ROCP_PROXY_QUEUE", "ROCP_INFO", "ROCPROFILER_SESS", survey::VARIABLE] {
            variables.remove(name);
        }
        variables
    }

    /// The variables of a pass, except for the paths of its files. Only the first pass is traced.
    pub fn for_pass(arguments: &Arguments, collectors: &Collectors, is_first: bool) -> Self {
        let Collectors { rocm, preload, profiler, tracer, sdk, .. } = collectors;
        let tracer = tracer.as_ref().filter(|_| is_first);
        let mut variables = match (sdk, profiler) {
            (Some(sdk), _) => sdk.variables(rocm),
            (None, Some(profiler)) => Self::for_profiler(rocm, profiler),
            (None, None) => Self::default(),
        };
        variables.add_preloads(preload, tracer);
        match sdk {
            Some(sdk) => variables.add_sdk_domains(sdk, is_first),
            None => variables.add_tools(preload, profiler.as_ref(), tracer),
        }
        variables.set("ROCP_PRELOAD_TIMEOUT_MS", flush_timeout(arguments).as_millis().to_string());
        if let Some(tracer) = tracer {
            variables.add_tracer(tracer, &collectors.domains.variable());
        }
        if let Some(library) = &collectors.region_library {
            variables.preload(library);
            arguments.cpu.add_settings(&mut variables, is_first);
        }
        variables.add_options(arguments);
        if collectors.takes_times_from_trace(arguments) {
            variables.set("ROCP_TIMESTAMP_WITHOUT_HIP", "1");
        } else if collectors.needs_times {
            variables.set("ROCP_TIMESTAMP_ON", "1");
        }
        variables
    }

    /// Turns the libraries' banners off. Those of roctracer's tool can be kept back only if the
    /// preloaded library loads it, and not the runtime.
    pub fn quieten(&mut self, collectors: &Collectors) {
        self.set(logging::QUIET, "1");
        if collectors.tracer.as_ref().is_some_and(|tracer| tracer.library.is_some()) {
            self.set("HSA_TOOLS_LIB", escaped(&collectors.preload));
        }
    }

    /// Lists the libraries to load twice: for the runtime, and for `preload` in case the program
    /// overwrites `HSA_TOOLS_LIB`.
    fn add_tools(&mut self, preload: &Path, profiler: Option<&Profiler>, tracer: Option<&Tracer>) {
        // rocprof's script preloads librocprofiler64, which then misses kernels launched by late
        // exit handlers. Listing it here starts it at the same point: after roctracer's tool, and
        // before roctracer itself.
        let host = profiler.map(|profiler| &profiler.host);
        let tools = match tracer {
            Some(Tracer { roctx, tool, library: Some(library), .. }) => {
                vec![roctx.as_ref(), Some(tool), host, Some(library)]
            }
            _ => vec![host, tracer.map(|tracer| &tracer.tool)],
        };
        let tools: Vec<&OsStr> = tools.into_iter().flatten().map(|path| path.as_os_str()).collect();
        let tools = tools.join(OsStr::new(" "));
        self.set("HSA_TOOLS_LIB", [&*escaped(preload), &tools].join(OsStr::new(" ")));
        self.set("ROCP_PRELOAD_TOOLS", tools);
        self.set("HSA_TOOLS_REPORT_LOAD_FAILURE", "1");
    }

    fn preload(&mut self, preload: &Path) {
        let mut entry = preload.as_os_str();
        // LD_PRELOAD has no way to escape a space, but the loader's search path may have one.
        if let (Some(folder), Some(name)) = (preload.parent(), preload.file_name())
            && entry.as_bytes().contains(&b' ')
            && can_be_preloaded(preload)
        {
            self.append("LD_LIBRARY_PATH", folder);
            entry = name;
        }
        if can_be_preloaded(preload) {
            self.append("LD_PRELOAD", entry);
        }
    }

    fn add_preloads(&mut self, preload: &Path, tracer: Option<&Tracer>) {
        self.preload(preload);
        // With roctx there from the start, `preload` can keep the ranges that precede the runtime.
        for library in tracer.iter().flat_map(|tracer| tracer.library.iter().chain(&tracer.roctx)) {
            self.append("LD_PRELOAD", library);
        }
        // A program built with AddressSanitizer otherwise refuses to start behind any preload.
        self.append("ASAN_OPTIONS", "verify_asan_link_order=0");
    }

    fn add_tracer(&mut self, tracer: &Tracer, domains: &str) {
        self.set("ROCTRACER_DOMAIN", domains);
        if let Some(plugin) = &tracer.plugin {
            self.set("ROCTRACER_PLUGIN_LIB", relative_to_folder_of(&tracer.tool, plugin));
        }
        self.set_unless_inherited("ROCTRACER_BUFFER_SIZE", TRACE_BUFFER_RECORDS);
        self.set_unless_inherited("ROCP_FLUSH_RATE", FLUSH_MICROSECONDS.to_string());
    }

    fn add_sdk_domains(&mut self, sdk: &Sdk, is_first: bool) {
        let domains = sdk.domains_of_pass(is_first);
        self.set(rocprof_settings::sdk::VARIABLE, domains.text());
        if domains.has_traces() {
            self.set_unless_inherited("ROCP_FLUSH_RATE", FLUSH_MICROSECONDS.to_string());
        }
        // At exit, the sdk would print a warning for each copy that ROCr has refused.
        if domains.operations || domains.copies {
            self.set_unless_inherited("ROCPROFILER_LOG_LEVEL", "error");
        }
        if let Some(roctx) = sdk.roctx.as_ref().filter(|_| domains.roctx) {
            self.append("LD_PRELOAD", roctx);
        }
    }

    fn add_options(&mut self, arguments: &Arguments) {
        let boolean = |value: Option<bool>| value.map(|on| u8::from(on).to_string());
        let flag = |on: bool| boolean(on.then_some(true));
        let start_off = (arguments.trace_start == Some(false)).then(|| "-1:0:0".into());
        for (name, value) in [
            ("ROCP_TIMESTAMP_ON", boolean(arguments.timestamp)),
            ("ROCP_TRUNCATE_NAMES", boolean(arguments.basenames)),
            ("ROCP_MANGLED_NAMES", boolean(arguments.mangled_names)),
            ("ROCP_OUTSTANDING_WAIT", boolean(arguments.ctx_wait)),
            ("ROCP_OUTSTANDING_MAX", arguments.ctx_limit.clone()),
            ("ROCP_OUTSTANDING_MON", arguments.heartbeat.clone()),
            ("ROCP_CONTEXT_REUSE", boolean(arguments.ctx_reuse)),
            ("ROCP_KERNEL_TIMEOUT", arguments.kernel_timeout.clone()),
            ("ROCP_OBJ_TRACKING", boolean(arguments.obj_tracking)),
            ("ROCP_VERBOSE_MODE", flag(arguments.verbose)),
            ("ROCP_K_CONCURRENT", flag(arguments.parallel_kernels)),
            ("AQLPROFILE_READ_API", flag(arguments.parallel_kernels)),
            ("ROCP_CTRL_RATE", arguments.trace_period.clone().or(start_off)),
        ] {
            value.into_iter().for_each(|value| self.set(name, value));
        }
        match arguments.flush_rate {
            Some(0) => {
                self.remove("ROCP_FLUSH_RATE");
                self.set("ROCP_AUTO_FLUSH", "0");
            }
            Some(rate) => self.set("ROCP_FLUSH_RATE", rate.to_string()),
            None => {}
        }
        // Filter options are written to the input file, so an inherited variable would override
        // them.
        for (kind, ..) in arguments.filters() {
            if kind.attribute().starts_with("kernel_") {
                self.remove(&format!("ROCP_{}", kind.attribute().to_ascii_uppercase()));
            }
        }
    }
}

/// How long `_exit` and `exec` wait for the records to be saved. The tool library and the plugin
/// may each wait for kernels, and the plugin twice for roctracer's flush.
fn flush_timeout(arguments: &Arguments) -> Duration {
    let inherited_rate = || inherited("ROCP_FLUSH_RATE")?.to_str()?.parse().ok();
    let rate = arguments.flush_rate.or_else(inherited_rate).unwrap_or(FLUSH_MICROSECONDS);
    2 * (MAX_IMMEDIATE_EXIT_WAIT + Duration::from_micros(rate.into())) + WRITE_TIME
}

/// Whether a variable of this name is a setting of one of a run's libraries.
pub fn is_setting(name: &str) -> bool {
    SETTING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A colon cannot be escaped in `LD_PRELOAD` or in `LD_LIBRARY_PATH`.
pub fn can_be_preloaded(library: &Path) -> bool {
    !library.as_os_str().as_bytes().contains(&b':')
}

/// Escapes a path for the space-separated list in `HSA_TOOLS_LIB`.
fn escaped(path: &Path) -> OsString {
    let escape = |&byte: &u8| b" \"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    OsString::from_vec(path.as_os_str().as_bytes().iter().flat_map(escape).collect())
}

/// roctracer looks for the plugin relative to the folder of its tool, so the path first climbs to
/// the root.
fn relative_to_folder_of(tool: &Path, plugin: &Path) -> PathBuf {
    let folder = tool.parent().unwrap_or(tool);
    let depth = folder.canonicalize().as_deref().unwrap_or(folder).iter().count() - 1;
    std::iter::repeat_n("..".as_ref(), depth).chain(plugin.iter().skip(1)).collect()
}
