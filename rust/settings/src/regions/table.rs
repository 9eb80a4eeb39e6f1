//! The table of the region library, and the defaults that depend on other settings.

use std::path::PathBuf;
use std::time::Duration;

use super::flavour::Flavour;
use super::upstream;
use super::values::{Backend, Component, Digits, Frequency, MemoryUnit, Mode, TimeUnit};
use crate::table::table;
use crate::{Origin, Setting, Value};

table! {
    /// The settings of the region library. Each name follows `ROCPROFSYS_` or `OMNITRACE_`.
    pub struct RegionSettings {
        /// The [configuration files](config-files.md), separated by `:` or `;`. Inside a file, it
        /// includes other files.
        config_file: Option<PathBuf> = "", ["CONFIG_FILE"],
            categories: "config", unset: "those in `$HOME`";
        /// Read no configuration file. It works only in the environment.
        suppress_config: bool = "off", ["SUPPRESS_CONFIG"], categories: "config";
        /// Report each key and variable that is not a setting. If off, they are ignored silently.
        /// Neither stops the program.
        strict_config: bool = "on", ["STRICT_CONFIG"], categories: "config";

        /// If off, nothing is recorded or written.
        enabled: bool = "on", ["ENABLED"], categories: "backend";
        /// Write a Perfetto trace.
        trace: bool = "on", ["TRACE", "USE_PERFETTO"], categories: "backend perfetto",
            unset: "on, unless `PROFILE` is on in the environment";
        /// Write a call-tree profile.
        profile: bool = "off", ["PROFILE", "USE_TIMEMORY"], categories: "backend timemory",
            unset: "the opposite of `TRACE`";
        /// Whether each thread starts with recording on. `start_trace` and related functions change
        /// that.
        init_enabled: bool = "on", ["INIT_ENABLED"], categories: "instrumentation";
        /// Record nothing for this many seconds after the library is loaded.
        trace_delay: Duration = "0", ["TRACE_DELAY"], categories: "instrumentation";
        /// Record only for this many seconds after that delay; 0 for no limit.
        trace_duration: Duration = "0", ["TRACE_DURATION"], categories: "instrumentation";
        /// Each thread records one push in this many; 0 acts as 1.
        instrumentation_interval: u64 = "1", ["INSTRUMENTATION_INTERVAL"],
            categories: "instrumentation";
        /// Record only these categories, such as `user`, `host`, `python` or the program's own.
        enable_categories: Vec<String> = "", ["ENABLE_CATEGORIES", "PERFETTO_CATEGORIES"],
            categories: "instrumentation data", unset: "all";
        /// Do not record these categories.
        disable_categories: Vec<String> = "", ["DISABLE_CATEGORIES"],
            categories: "instrumentation data";

        /// The folder for the results, with [tags](config-files.md#path-tags).
        output_path: PathBuf = "omnitrace-%tag%-output", ["OUTPUT_PATH"], categories: "io";
        /// What every file's name starts with. It may hold tags and folders.
        output_prefix: PathBuf = "", ["OUTPUT_PREFIX"], categories: "io";
        /// Put the results in a subfolder named after the time of the launch.
        time_output: bool = "on", ["TIME_OUTPUT"], categories: "io";
        /// How that subfolder and `%launch_time%` are written, as for `strftime`.
        time_format: String = "%F_%H.%M", ["TIME_FORMAT"], categories: "io";
        /// End each file's name with the rank, or without one the process id.
        use_pid: bool = "on", ["USE_PID"], categories: "io";

        /// The trace's name in the output folder or, with a `/`,
        /// [its whole path](region-files.md#file-names).
        perfetto_file: Option<PathBuf> = "", ["PERFETTO_FILE", "OUTPUT_FILE"],
            categories: "perfetto io", unset: "`perfetto-trace.proto`";
        /// Add `begin_ns`, `end_ns` and the program's own annotations to the trace.
        perfetto_annotations: bool = "on", ["PERFETTO_ANNOTATIONS"], categories: "perfetto data";
        /// The memory limit, in KiB, for events that wait to be written. No event is dropped.
        buffer_size_kb: u64 = "1024000", ["PERFETTO_BUFFER_SIZE_KB", "BUFFER_SIZE_KB"],
            categories: "perfetto data";
        /// How often, in milliseconds, buffered events are written. A killed process loses at most
        /// one period.
        flush_period_ms: u64 = "40", ["PERFETTO_FLUSH_PERIOD_MS"], categories: "perfetto data";
        /// Where the trace goes: to a file (`inprocess`), to a
        /// [running `traced`](system-backend.md) (`system`), or to both (`all`).
        backend: Backend = "inprocess", ["PERFETTO_BACKEND", "BACKEND"], categories: "perfetto",
            unset: "`inprocess`, or `system` if `PERFETTO_BACKEND_SYSTEM` is on";
        /// Make `system` the default of `PERFETTO_BACKEND`.
        backend_system: bool = "off", ["PERFETTO_BACKEND_SYSTEM", "BACKEND_SYSTEM"],
            categories: "perfetto";
        /// The memory, in KiB, to ask `traced` to share. It gives 32768 at most.
        shmem_size_hint_kb: u64 = "40960", ["PERFETTO_SHMEM_SIZE_HINT_KB", "SHMEM_SIZE_HINT_KB"],
            categories: "perfetto data";

        /// What each region measures: any of `wall_clock`, `cpu_clock`, `thread_cpu_clock` and
        /// `peak_rss`.
        timemory_components: Vec<String> = "wall_clock", ["TIMEMORY_COMPONENTS"],
            categories: "timemory component";
        /// One row for each name, without a hierarchy.
        flat_profile: bool = "off", ["FLAT_PROFILE"], categories: "timemory data_layout";
        /// One row for each call.
        timeline_profile: bool = "off", ["TIMELINE_PROFILE"], categories: "timemory data_layout";
        /// Leave out the rows that lie deeper than this.
        max_depth: u64 = "65535", ["MAX_DEPTH"], categories: "timemory data_layout";
        /// Merge the threads' equal rows.
        collapse_threads: bool = "off", ["COLLAPSE_THREADS"], categories: "timemory data_layout";
        /// Also write [profiles that merge the ranks' equal rows](region-files.md#merged-profiles).
        collapse_processes: bool = "off", ["COLLAPSE_PROCESSES"],
            categories: "timemory data_layout";
        /// If off, no file of the profile is written.
        file_output: bool = "on", ["FILE_OUTPUT"], categories: "timemory io";
        /// Write the profile as a text table.
        text_output: bool = "on", ["TEXT_OUTPUT"], categories: "timemory io";
        /// Write the profile's rows to its JSON file.
        json_output: bool = "on", ["JSON_OUTPUT"], categories: "timemory io";
        /// Write the profile's tree, which Hatchet reads, to its JSON file.
        tree_output: bool = "on", ["TREE_OUTPUT"], categories: "timemory io";
        /// Also write each profile of times as a flame graph, in a file that ends in
        /// `.flamegraph.json`. Perfetto opens it.
        flamegraph_output: bool = "off", ["FLAMEGRAPH_OUTPUT"], categories: "timemory io";
        /// Print the text table on standard output.
        cout_output: bool = "off", ["COUT_OUTPUT"], categories: "timemory io";
        /// The unit of times: `nsec`, `usec`, `msec`, `csec`, `dsec`, `sec`, `min` or `hr`.
        timing_units: TimeUnit = "sec", ["TIMING_UNITS"], categories: "timemory format";
        /// The unit of memory: `B`, `KB`, `MB`, `GB`, `TB`, `KiB`, `MiB`, `GiB` or `TiB`.
        memory_units: MemoryUnit = "MB", ["MEMORY_UNITS"], categories: "timemory format";
        /// The decimals of times in the text table.
        timing_precision: Digits = "-1", ["TIMING_PRECISION"], categories: "timemory format",
            unset: "-1: as `PRECISION`, or else 6";
        /// The decimals of memory in the text table.
        memory_precision: Digits = "-1", ["MEMORY_PRECISION"], categories: "timemory format",
            unset: "-1: as `PRECISION`, or else 3";
        /// The decimals of both times and memory.
        precision: Digits = "-1", ["PRECISION"], categories: "timemory format", unset: "-1: not set";

        /// Below 0, only mistakes are reported. From 1, the settings are printed at start-up.
        verbose: i64 = "0", ["VERBOSE"], categories: "debugging";
        /// Print what the library does, and the settings with their descriptions.
        debug: bool = "off", ["DEBUG"], categories: "debugging";
        /// Print each push.
        debug_push: bool = "off", ["DEBUG_PUSH"], categories: "debugging", unset: "as `DEBUG`";
        /// Print each pop.
        debug_pop: bool = "off", ["DEBUG_POP"], categories: "debugging", unset: "as `DEBUG`";
        /// Print each push and pop of a `user` region.
        debug_user_regions: bool = "off", ["DEBUG_USER_REGIONS"],
            categories: "debugging", unset: "as `DEBUG`";
        /// Print the settings at start-up, with their descriptions.
        settings_desc: bool = "off", ["SETTINGS_DESC"], categories: "debugging";
        /// Print the settings at start-up, as Markdown.
        settings_desc_markdown: bool = "off", ["SETTINGS_DESC_MARKDOWN"], categories: "debugging";
        /// Exit with status 1 if the regions do not balance.
        ci: bool = "off", ["CI"], categories: "debugging";

        /// Sample every thread's call stack.
        use_sampling: bool = "off", ["USE_SAMPLING"], categories: "sampling backend";
        /// Samples for each second of a thread's CPU time. The kernel's tick rate (100, 250 or
        /// 1,000) is the limit, and asking for more gives a warning.
        sampling_frequency: Frequency = "10", ["SAMPLING_FREQ"],
            categories: "sampling";
        /// The time before the first sample; at least 0.001 seconds.
        sampling_delay: Duration = "0.05", ["SAMPLING_DELAY"], categories: "sampling";
        /// Give the samples' profiles a row for each function instead of each call path. A
        /// recursive function counts once in a sample.
        flat_sampling: bool = "off", ["FLAT_SAMPLING"],
            categories: "sampling data_layout", unset: "as `FLAT_PROFILE`";
        /// Give the samples' profiles rows for each sample, in order of time.
        timeline_sampling: bool = "off", ["TIMELINE_SAMPLING"],
            categories: "sampling data_layout", unset: "as `TIMELINE_PROFILE`";
        /// `trace`, or `sampling`, which switches `USE_SAMPLING` on and makes `TRACE`, `PROFILE`
        /// and `USE_ROCM` off by default. `causal` and `coverage` are upstream's, and have no effect.
        mode: Mode = "trace", ["MODE"], categories: "sampling backend";

        /// Record HIP calls and GPU activity.
        use_roctracer: bool = "on", ["USE_ROCM", "USE_ROCTRACER"],
            categories: "roctracer backend";
        /// Profile the kernels without a hierarchy.
        roctracer_flat_profile: bool = "off", ["ROCTRACER_FLAT_PROFILE"],
            categories: "roctracer data_layout", unset: "as `FLAT_PROFILE`";
        /// One row for each run of a kernel.
        roctracer_timeline_profile: bool = "off", ["ROCTRACER_TIMELINE_PROFILE"],
            categories: "roctracer data_layout", unset: "as `TIMELINE_PROFILE`";
        /// Record HIP calls. Off is the same as disabling the category `rocm_hip`.
        roctracer_hip_api: bool = "on", ["ROCTRACER_HIP_API"], categories: "roctracer";
        /// Record HIP's kernels and copies. Off is the same as disabling the category `device_hip`.
        roctracer_hip_activity: bool = "on", ["ROCTRACER_HIP_ACTIVITY"], categories: "roctracer";
        /// Record HSA's asynchronous copies, as `async-copy`. A HIP copy that makes one then
        /// appears twice.
        roctracer_hsa_activity: bool = "off", ["ROCTRACER_HSA_ACTIVITY"],
            categories: "roctracer";
        /// Record HSA calls.
        roctracer_hsa_api: bool = "off", ["ROCTRACER_HSA_API"],
            categories: "roctracer";
        /// Record only these HSA calls, such as `hsa_queue_create`. An unknown name gets a warning.
        roctracer_hsa_api_types: Vec<String> = "", ["ROCTRACER_HSA_API_TYPES"],
            categories: "roctracer", unset: "all";
        /// Record [MPI calls](region-records.md#mpi-calls) as regions.
        use_mpip: bool = "off", ["USE_MPIP"], categories: "mpi backend";

        /// Find the chains of work that set the run's length.
        critical_trace: bool = "off", ["CRITICAL_TRACE"],
            categories: "critical_trace feature";
        /// How many chains of the CPU, and how many of the GPU, to write; 0 for all.
        critical_trace_count: i64 = "0", ["CRITICAL_TRACE_COUNT"],
            categories: "critical_trace data";
        /// How many chains share a track of the trace, the longest first; 0 for all.
        critical_trace_per_row: i64 = "0", ["CRITICAL_TRACE_PER_ROW"],
            categories: "critical_trace io";
        /// How many records a thread or a GPU queue holds before it writes them.
        critical_trace_buffer_count: u64 = "2000", ["CRITICAL_TRACE_BUFFER_COUNT"],
            categories: "critical_trace data";
        /// How many threads sort the records of the program's threads at exit.
        thread_pool_size: u64 = "8", ["THREAD_POOL_SIZE", "CRITICAL_TRACE_NUM_THREADS"],
            categories: "critical_trace parallelism", unset: "one for each CPU, up to 8";
        /// Print the counts of records, batches, workers, parts and chains, and the time taken.
        critical_trace_debug: bool = "off", ["CRITICAL_TRACE_DEBUG"],
            categories: "critical_trace debugging", unset: "as `DEBUG`";
        /// Put the region's name in each record that is written.
        critical_trace_serialize_names: bool = "off", ["CRITICAL_TRACE_SERIALIZE_NAMES"],
            categories: "critical_trace debugging", unset: "as `DEBUG`";
    }
}

impl RegionSettings {
    /// The defaults for this machine and flavour.
    pub(super) fn initial(flavour: Flavour) -> Self {
        let mut settings = Self::default();
        if flavour == Flavour::RocprofSys {
            settings.output_path.value = "rocprofsys-%tag%-output".into();
        }
        let processors = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
        settings.thread_pool_size.value = settings.thread_pool_size.value.min(processors);
        settings
    }

    /// Gives each setting that nothing assigned the default that the others imply.
    pub(super) fn derive_defaults(&mut self) {
        // Upstream decides this before it reads any file, so a file that only turns on the profile
        // still gives a trace too.
        let profile_alone =
            self.profile.value && matches!(self.profile.origin, Origin::Variable(_));
        if self.mode.value == Mode::Sampling {
            // Generated files spell out `USE_SAMPLING = false`, which must not undo the mode.
            if !self.use_sampling.value {
                self.use_sampling = Setting { value: true, origin: Origin::Follows("MODE") };
            }
            for setting in [&mut self.trace, &mut self.profile, &mut self.use_roctracer] {
                follow(setting, "MODE", false);
            }
        } else {
            follow(&mut self.trace, "PROFILE", !profile_alone);
            follow(&mut self.profile, "TRACE", !self.trace.value);
        }
        if self.backend_system.value {
            follow(&mut self.backend, "PERFETTO_BACKEND_SYSTEM", Backend::System);
        }
        for setting in [&mut self.flat_sampling, &mut self.roctracer_flat_profile] {
            follow(setting, "FLAT_PROFILE", self.flat_profile.value);
        }
        for setting in [&mut self.timeline_sampling, &mut self.roctracer_timeline_profile] {
            follow(setting, "TIMELINE_PROFILE", self.timeline_profile.value);
        }
        for setting in [
            &mut self.debug_push,
            &mut self.debug_pop,
            &mut self.debug_user_regions,
            &mut self.critical_trace_debug,
            &mut self.critical_trace_serialize_names,
        ] {
            follow(setting, "DEBUG", self.debug.value);
        }
    }

    /// What each region measures, without duplicates. Falls back to wall-clock time if no listed
    /// component is supported.
    pub fn components(&self) -> Vec<Component> {
        let mut components = Vec::new();
        let listed = self.timemory_components.value.iter();
        for component in listed.filter_map(|name| Component::parse(name.as_ref())) {
            if !components.contains(&component) {
                components.push(component);
            }
        }
        if components.is_empty() { vec![Component::WallClock] } else { components }
    }

    /// Whether `category` is recorded at the start. A list of nothing but misspelt names does not
    /// turn everything off.
    pub fn category_enabled(&self, category: &str) -> bool {
        let lists = |names: &[String]| names.iter().any(|name| name.eq_ignore_ascii_case(category));
        let enabled = &self.enable_categories.value;
        let all = enabled.iter().all(|name| upstream::misspelt_category(name).is_some());
        let is_on = match category {
            "rocm_hip" => self.roctracer_hip_api.value,
            "device_hip" => self.roctracer_hip_activity.value,
            _ => true,
        };
        is_on && (all || lists(enabled)) && !lists(&self.disable_categories.value)
    }

    /// The decimals of a time in the text table.
    pub fn timing_digits(&self) -> usize {
        self.timing_precision.value.0.or(self.precision.value.0).map_or(6, usize::from)
    }

    /// The decimals of an amount of memory in the text table.
    pub fn memory_digits(&self) -> usize {
        self.memory_precision.value.0.or(self.precision.value.0).map_or(3, usize::from)
    }
}

fn follow<T: PartialEq>(setting: &mut Setting<T>, source_name: &'static str, value: T) {
    if !setting.origin.is_assigned() && setting.value != value {
        *setting = Setting { value, origin: Origin::Follows(source_name) };
    }
}
