//! The options of `rocprof-rs run`: all of rocprof v1's, and ours.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;
use clap::builder::{OsStringValueParser, TypedValueParser};
use rocprof_input::plan::Requested;
use rocprof_input::{FilterKind, Location, text};
use rocprof_metrics::Preset;
use rocprof_settings::Value;

use super::cpu::CpuOptions;
use super::when::When;
use super::{backend, presets, rocprofv3, single_run};
use crate::report::{DEFAULT_TOP, Output};

const EXAMPLES: &str = "\
Examples:
  rocprof-rs run ./app                                  where the time goes, and what to try
  rocprof-rs run -f perfetto ./app                      a trace for ui.perfetto.dev as well
  rocprof-rs run --kernel-trace -d out -- ./app         as with rocprofv3
  rocprof-rs run -i input.txt -o out.csv ./app 64       as with rocprof
  rocprof-rs run --pmc SQ_WAVES FetchSize -- ./app      counters, in as few passes as fit
  rocprof-rs run --preset all ./app                     what 'rocprof-rs analyze' needs
  rocprof-rs run --dry-run --pmc L2CacheHit -- ./app    only the plan
  rocprof-rs run --stats --kernel gemm --kernel-calls 1:4 ./app
  rocprof-rs run mpirun -n 4 ./app                      all ranks, in one report
  mpirun -n 4 rocprof-rs run --stats -o r%rank%.csv ./app
  alias rocprof='rocprof-rs run'

Unless an option says what to collect, kernels, copies, HIP calls and ranges are timed.
ROCM_PATH names the ROCm to use [default: /opt/rocm]. 'rocprof-rs counters' lists the counters.";

pub(super) const COLLECT: &str = "What to collect";
const FILTERS: &str = "Filters, which replace those of the input file";
const OUTPUT: &str = "Output";
const TRACES: &str = "Traces";
const OTHERS: &str = "Others";

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = EXAMPLES, version)]
pub struct Arguments {
    /// The program, or a launcher such as mpirun, and its arguments.
    #[arg(
        value_name = "PROGRAM",
        trailing_var_arg = true,
        required_unless_present_any = ["list_basic", "list_derived", "merge_traces", "dry_run", "pmc", "list_avail"]
    )]
    pub command: Vec<OsString>,

    /// An input file, .txt or .xml. Each pmc line is a pass, or several if it does not fit.
    #[arg(short, long, value_name = "FILE", help_heading = COLLECT)]
    input: Option<OsString>,
    /// Counters and metrics, in as few passes as fit. End the list with -- or another option.
    ///
    /// They are collected in addition to those of -i. 'rocprof-rs counters' lists the names.
    #[arg(long, value_name = "NAME", num_args = 1.., value_parser = counter, help_heading = COLLECT)]
    pub pmc: Vec<String>,
    /// The counters that 'rocprof-rs analyze' uses, for the GPU at hand, and the kernels' times.
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = presets::parser(), ignore_case = true,
          conflicts_with = "no_check", help_heading = COLLECT)]
    pub preset: Vec<&'static Preset>,
    /// Let the counters of all pmc lines share passes, which may reorder the columns.
    #[arg(long, help_heading = COLLECT)]
    pub pack: bool,
    #[command(flatten)]
    pub single_run: single_run::Options,
    /// Time the kernels, and write NAME.stats.csv, NAME.db and NAME.json.
    #[arg(long, help_heading = COLLECT)]
    pub stats: bool,
    /// Add four timestamps to each dispatch [default: off]
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = COLLECT)]
    pub timestamp: Option<bool>,
    /// Definitions of counters and metrics, in place of ROCm's.
    #[arg(short, long, value_name = "FILE", help_heading = COLLECT)]
    pub metrics: Option<PathBuf>,
    /// Also write the hardware counters that the metrics are made of.
    #[arg(long, help_heading = COLLECT)]
    pub verbose: bool,
    /// Let kernels overlap while counters are read. ROCm can crash in this mode.
    #[arg(long, help_heading = COLLECT)]
    pub parallel_kernels: bool,
    /// Show the passes, outputs and variables, and run nothing.
    #[arg(long, help_heading = COLLECT)]
    pub dry_run: bool,

    /// Kernels whose name contains this signature, or one of these comma-separated words.
    ///
    /// Text with a parenthesis, an angle bracket or a space counts as one signature. The option can
    /// be repeated.
    #[arg(long, value_name = "TEXT", help_heading = FILTERS)]
    kernel: Vec<String>,
    /// Only kernels whose full demangled name matches this regular expression.
    #[arg(long, value_name = "REGEX", help_heading = FILTERS)]
    pub kernel_include: Option<String>,
    /// Leave out kernels whose full demangled name matches this regular expression.
    #[arg(long, value_name = "REGEX", help_heading = FILTERS)]
    pub kernel_exclude: Option<String>,
    /// Only these calls of each kernel, counted from 0.
    ///
    /// `3` selects one call, `3:` that one and all later ones, and `3:9` stops before 9. Commas
    /// make a list, as in `0,5:8`.
    #[arg(long, value_name = "RANGE", help_heading = FILTERS)]
    pub kernel_calls: Option<String>,
    /// Only these dispatches of each process, written as for --kernel-calls.
    #[arg(long, value_name = "RANGE", help_heading = FILTERS)]
    range: Option<String>,
    /// Only these GPUs, counted from 0 among those that the process sees.
    #[arg(long, value_name = "RANGE", help_heading = FILTERS)]
    gpu: Option<String>,

    /// NAME.csv, which may have %rank%, %pid% and %hostname% [default: the input's name, or results]
    #[arg(short, long, value_name = "FILE", help_heading = OUTPUT,
          value_parser = OsStringValueParser::new().try_map(output_name))]
    pub output: Option<OsString>,
    /// Outputs in addition to rocprof's, as for 'rocprof-rs report': html, perfetto, summary-csv, all, ...
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', hide_possible_values = true,
          help_heading = OUTPUT)]
    pub format: Vec<Output>,
    /// Keep the raw files, in a new folder below this one.
    #[arg(short, long, value_name = "DIR", help_heading = OUTPUT)]
    pub data_dir: Option<OsString>,
    /// Where raw files go that are removed after a clean run [default: $TMPDIR, or /tmp]
    #[arg(short, long, value_name = "DIR", help_heading = OUTPUT)]
    pub temp_dir: Option<OsString>,
    /// Shorten kernel names to the bare function name [default: off]
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = OUTPUT)]
    pub basenames: Option<bool>,
    /// The maximum number of rows in each summary table; 0 for no summary.
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP, help_heading = OUTPUT)]
    pub top: u32,
    /// Only keep the raw files, for 'rocprof-rs report' to read later.
    #[arg(long, conflicts_with = "format", help_heading = OUTPUT)]
    pub no_report: bool,

    /// Trace HIP calls, kernels and copies.
    #[arg(long, help_heading = TRACES)]
    pub hip_trace: bool,
    /// Trace HSA calls, kernels and copies.
    #[arg(long, help_heading = TRACES)]
    pub hsa_trace: bool,
    /// As --hip-trace, with HSA calls too.
    #[arg(long, help_heading = TRACES)]
    pub sys_trace: bool,
    /// Trace roctx ranges and marks.
    #[arg(long, help_heading = TRACES)]
    pub roctx_trace: bool,
    /// In NAME.json, name each HIP kernel after the roctx range around its launch.
    #[arg(long, help_heading = TRACES)]
    pub roctx_rename: bool,
    /// Write mangled kernel names in traces [default: off]
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = TRACES)]
    pub mangled_names: Option<bool>,
    /// Off: collect nothing until the program asks for it [default: on]
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = TRACES)]
    pub trace_start: Option<bool>,
    /// After DELAY, collect for LENGTH of every PERIOD. Times end in m, s, ms or us.
    #[arg(long, value_name = "DELAY:LENGTH:PERIOD", value_parser = period, help_heading = TRACES)]
    pub trace_period: Option<String>,
    /// How often trace records are written; 0 for only at exit [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = microseconds, help_heading = TRACES)]
    pub flush_rate: Option<u32>,

    #[command(flatten)]
    pub cpu: CpuOptions,

    #[command(flatten)]
    pub when: When,

    #[command(flatten, next_help_heading = OTHERS)]
    pub backend: backend::Options,
    /// Wait at exit for the kernels in flight [default: on]
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = OTHERS)]
    pub ctx_wait: Option<bool>,
    /// The maximum number of dispatches in flight [default: 0, no limit]
    #[arg(long, value_name = "N", value_parser = validated::<u64>, help_heading = OTHERS)]
    pub ctx_limit: Option<String>,
    /// Reuse profiling contexts [default: on]
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = OTHERS)]
    pub ctx_reuse: Option<bool>,
    /// Stop waiting when no kernel has finished for this long; 0 for no limit [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = validated::<Duration>, help_heading = OTHERS)]
    pub kernel_timeout: Option<String>,
    /// Print progress this often, in seconds.
    #[arg(long, value_name = "TIME", value_parser = validated::<Duration>, help_heading = OTHERS)]
    pub heartbeat: Option<String>,
    /// Off has no effect: ROCm always tracks code objects.
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = OTHERS)]
    pub obj_tracking: Option<bool>,
    /// Off: join the arguments with spaces, and have bash evaluate them [default: on]
    #[arg(long, value_name = "on|off", value_parser = setting::<bool>, help_heading = OTHERS)]
    pub cmd_qts: Option<bool>,
    /// Do not check ROCm and the GPUs first. Counters are then neither checked nor split.
    #[arg(long, conflicts_with = "pack", help_heading = OTHERS)]
    pub no_check: bool,
    /// List the hardware counters in rocprof's layout.
    #[arg(long, help_heading = OTHERS)]
    pub list_basic: bool,
    /// List the derived metrics in rocprof's layout.
    #[arg(long, help_heading = OTHERS)]
    pub list_derived: bool,
    /// Run nothing, and report on raw folders: `--merge-traces -o DIR RAW...` writes
    /// `DIR/results.*`.
    #[arg(long, requires = "output", help_heading = OTHERS)]
    pub merge_traces: bool,
    /// The version of rocprof's options, which must be 1. For version 2, run rocprofv2 itself.
    #[arg(long, value_name = "N", value_parser = tool_version, help_heading = OTHERS)]
    tool_version: Option<u8>,

    #[command(flatten)]
    pub rocprofv3: rocprofv3::Options,

    /// Whether the command was called as `rocprof`, which collects only what its options name.
    #[arg(skip)]
    pub is_rocprof: bool,
}

impl Arguments {
    /// Scripts pass `-i ""` for no input.
    pub fn input(&self) -> Option<&Path> {
        self.input.as_deref().filter(|name| !name.is_empty()).map(Path::new)
    }

    /// Whether an input file or an option may ask for counters.
    pub fn may_have_counters(&self) -> bool {
        self.input().is_some() || !self.pmc.is_empty() || !self.preset.is_empty()
    }

    /// The filters that the command line sets, with their options.
    pub fn filters(&self) -> impl Iterator<Item = (FilterKind, &'static str, String)> {
        let part = |text: &String| {
            let is_signature = text.contains(['(', '<', ' ']) && !text.contains('"');
            if is_signature { format!("\"{text}\"") } else { text.clone() }
        };
        let kernels = self.kernel.iter().map(part).reduce(|all, next| format!("{all},{next}"));
        [
            (FilterKind::Range, "--range", self.range.clone()),
            (FilterKind::Gpu, "--gpu", self.gpu.clone()),
            (FilterKind::Kernel, "--kernel", kernels),
            (FilterKind::Include, "--kernel-include", self.kernel_include.clone()),
            (FilterKind::Exclude, "--kernel-exclude", self.kernel_exclude.clone()),
            (FilterKind::Calls, "--kernel-calls", self.kernel_calls.clone()),
        ]
        .into_iter()
        .filter_map(|(kind, option, text)| Some((kind, option, text?)))
    }

    /// The input file, with the command line's counters and filters.
    pub fn requested(&self) -> anyhow::Result<Requested> {
        let is_xml = |path: &Path| path.extension().is_some_and(|e| e.eq_ignore_ascii_case("xml"));
        let mut requested = match self.input() {
            None => Requested::default(),
            Some(path) if text::has_txt_extension(path) || is_xml(path) => Requested::read(path)?,
            Some(path) => {
                let is_rocprofv3 =
                    ["json", "yaml", "yml"].iter().any(|it| path.extension() == Some(it.as_ref()));
                let cause = match is_rocprofv3 {
                    true => "rocprofv3's JSON and YAML inputs are not supported; use its options",
                    false => "an input file's name must end in .txt or .xml",
                };
                bail!("{}: {cause}", path.display())
            }
        };
        let option = |name: &str| Location::file(name.as_ref());
        if !self.pmc.is_empty() {
            requested.add_line(&self.pmc.join(" "), &option("--pmc"))?;
        }
        for (kind, name, text) in self.filters() {
            let filters = &mut requested.common.filters;
            filters.set(kind, &text).map_err(|cause| option(name).problem(cause))?;
        }
        Ok(if self.pack { requested.merged() } else { requested })
    }
}

/// Parses an option with the same syntax as the variable that it sets.
pub fn setting<T: Value>(text: &str) -> Result<T, String> {
    T::parse(text.as_ref()).ok_or_else(|| format!("expected {}", T::EXPECTED))
}

fn validated<T: Value>(text: &str) -> Result<String, String> {
    setting::<T>(text).map(|_| text.into())
}

/// Rejects an empty name: with `NAME` unset, `-o "$NAME.csv"` would write hidden files.
pub fn output_name(name: OsString) -> Result<OsString, &'static str> {
    let last = name.as_encoded_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    match last {
        b"." | b".." => Ok(Path::new(&name).join("").into()),
        _ if name.is_empty() || last.eq_ignore_ascii_case(b".csv") => Err("the name is empty"),
        _ => Ok(name),
    }
}

fn counter(text: &str) -> Result<String, &'static str> {
    match text.contains('/') {
        true => Err("this is not a counter; put -- between the counters and the program"),
        false => Ok(text.into()),
    }
}

/// Requires a unit, because a bare number means microseconds to rocprof and seconds to us.
fn microseconds(text: &str) -> Result<u32, String> {
    let has_unit = text == "0" || text.ends_with(char::is_alphabetic);
    let time = setting::<Duration>(text).ok().filter(|_| has_unit);
    let time = time.ok_or_else(|| format!("expected a time in m, s, ms or us, found '{text}'"))?;
    // roctracer stores times in 32 bits, and the highest value means "never".
    let microseconds =
        u32::try_from((time.as_nanos() + 500) / 1000).ok().filter(|&us| us < u32::MAX);
    microseconds.ok_or_else(|| format!("'{text}' is longer than roctracer's limit of 71 minutes"))
}

pub fn period(text: &str) -> Result<String, String> {
    match text.split(':').map(microseconds).collect::<Result<Vec<_>, _>>()?[..] {
        [delay, length, period] if length <= period => Ok(format!("{delay}:{length}:{period}")),
        [_, _, _] => Err("the length is more than the period".into()),
        _ => Err("expected three times, such as 1s:10ms:100ms".into()),
    }
}

fn tool_version(text: &str) -> Result<u8, &'static str> {
    match text {
        "1" => Ok(1),
        _ => Err("rocprof-rs takes the options of version 1; for version 2, run rocprofv2 itself"),
    }
}
