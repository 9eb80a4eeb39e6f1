//! rocprofv3's options, and what each of them means here.

mod period;
mod unsupported;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Arg, ValueEnum};
use log::info;
use period::{Period, Unit};
#[cfg(test)]
pub use unsupported::all as unsupported_options;
pub use unsupported::refuse;
pub use words::{Removed, normalise};

use super::Arguments;
use super::arguments::{output_name, setting};
use crate::report::Output;

const HEADING: &str = "rocprofv3's options; with any of them, -d names the outputs' folder";

/// `#[arg(switch = true)]` makes an option a flag that may also be given a boolean. The method has
/// a parameter only because clap's attributes always pass one.
trait Switch {
    fn switch(self, is_switch: bool) -> Self;
}

impl Switch for Arg {
    fn switch(self, _: bool) -> Self {
        let flag = self.num_args(0..=1).require_equals(true).default_missing_value("true");
        flag.value_name("BOOL").value_parser(setting::<bool>)
    }
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = HEADING)]
pub struct Options {
    /// Time each dispatch.
    #[arg(long, switch = true)]
    kernel_trace: Option<bool>,
    /// Trace copies, which takes --hip-trace.
    #[arg(long, switch = true)]
    memory_copy_trace: Option<bool>,
    /// As --roctx-trace.
    #[arg(long, switch = true)]
    marker_trace: Option<bool>,
    /// As --hip-trace.
    #[arg(long, switch = true)]
    hip_runtime_trace: Option<bool>,
    /// Trace HSA calls, of the core and the extensions alike.
    #[arg(long, aliases = ["hsa-amd-trace", "hsa-image-trace", "hsa-finalizer-trace"], switch = true)]
    hsa_core_trace: Option<bool>,
    /// Trace RCCL calls. Only rocprofiler-sdk can.
    #[arg(long, switch = true)]
    rccl_trace: Option<bool>,
    /// Kernels, copies, HIP calls and ranges, and with rocprofiler-sdk also RCCL calls.
    #[arg(short, long, switch = true)]
    runtime_trace: Option<bool>,
    /// As --kernel-include.
    #[arg(long, value_name = "REGEX", conflicts_with = "kernel_include")]
    kernel_include_regex: Option<String>,
    /// As --kernel-exclude.
    #[arg(long, value_name = "REGEX", conflicts_with = "kernel_exclude")]
    kernel_exclude_regex: Option<String>,
    /// These calls of each kernel, from 1 and with both ends: 3, 3-9 or [1,3-9].
    #[arg(long, value_name = "RANGE", value_parser = kernel_calls, conflicts_with = "kernel_calls")]
    kernel_iteration_range: Option<String>,
    /// After DELAY, collect for LENGTH: once if REPEAT is 1, and again and again if it is 0.
    #[arg(short = 'P', long, value_name = "DELAY:LENGTH:REPEAT", value_parser = Period::parse,
          conflicts_with_all = ["delay", "duration", "trace_period"])]
    collection_period: Option<Period>,
    /// The unit of those times [default: sec]
    #[arg(long, value_name = "UNIT", requires = "collection_period")]
    collection_period_unit: Option<Unit>,
    /// Collect only after roctxProfilerResume, as --trace-start off does.
    #[arg(long, switch = true)]
    selected_regions: Option<bool>,
    /// The outputs, in rocprof's layouts: csv, json, pftrace or rocpd.
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        ignore_case = true,
        hide_possible_values = true,
        conflicts_with = "no_report"
    )]
    output_format: Vec<Format>,
    /// The outputs' folder.
    #[arg(long, value_name = "DIR")]
    output_directory: Option<PathBuf>,
    /// As -o.
    #[arg(long, value_name = "FILE", conflicts_with = "output",
          value_parser = OsStringValueParser::new().try_map(output_name))]
    output_file: Option<OsString>,
    /// Print the summary, which has a table for each kind of record [default: true]
    #[arg(short = 'S', long, short_alias = 'D', alias = "summary-per-domain", switch = true)]
    summary: Option<bool>,
    /// As --basenames on.
    #[arg(short = 'T', long, switch = true)]
    truncate_kernels: Option<bool>,
    /// As --mangled-names on.
    #[arg(short = 'M', long, switch = true)]
    mangled_kernels: Option<bool>,
    /// As --roctx-rename, with the traces that it needs.
    #[arg(long, switch = true)]
    kernel_rename: Option<bool>,
    /// As --list-basic and --list-derived.
    #[arg(short = 'L', long, alias = "list-metrics")]
    list_avail: bool,
    #[arg(skip)]
    pub removed: Removed,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    Json,
    Pftrace,
    Rocpd,
}

impl Options {
    /// Whether the command is one of rocprofv3's.
    pub fn is_used(&self) -> bool {
        *self != Self::default()
    }

    pub fn traces_kernels(&self) -> bool {
        self.kernel_trace == Some(true)
    }

    pub fn asks_for_rccl(&self) -> bool {
        self.rccl_trace == Some(true)
    }

    /// Whether RCCL's calls are to be traced where that is possible, if an option says.
    pub fn traces_rccl(&self, sys_trace: bool) -> Option<bool> {
        let is_implied = self.runtime_trace == Some(true) || sys_trace && self.is_used();
        self.rccl_trace.or(is_implied.then_some(true))
    }

    pub fn names_formats(&self) -> bool {
        !self.output_format.is_empty()
    }
}

impl Arguments {
    /// Sets our options from rocprofv3's. Those that both tools have take rocprofv3's meaning if
    /// the command has any that only rocprofv3 has.
    pub fn adopt_rocprofv3(&mut self) -> anyhow::Result<()> {
        if self.rocprofv3.is_used() {
            unsupported::warn(&self.rocprofv3.removed.unsupported);
            self.adopt_traces();
            self.adopt_outputs();
            let options = &self.rocprofv3;
            self.kernel_include =
                self.kernel_include.take().or(options.kernel_include_regex.clone());
            self.kernel_exclude =
                self.kernel_exclude.take().or(options.kernel_exclude_regex.clone());
            self.kernel_calls = self.kernel_calls.take().or(options.kernel_iteration_range.clone());
            self.list_basic |= options.list_avail;
            self.list_derived |= options.list_avail;
            self.trace_start = self.trace_start.or(options.selected_regions.map(|is_on| !is_on));
            if let Some(period) = options.collection_period {
                period.apply(options.collection_period_unit.unwrap_or(Unit::Sec), self)?;
            }
        }
        Ok(())
    }

    fn adopt_traces(&mut self) {
        let options = &mut self.rocprofv3;
        let all = self.sys_trace || options.runtime_trace == Some(true);
        let renames = options.kernel_rename == Some(true);
        // A flag that is set to false takes its part out of --runtime-trace and --sys-trace.
        let hip = options.hip_runtime_trace.unwrap_or(all || self.hip_trace);
        let copies = options.memory_copy_trace.unwrap_or(all);
        let hsa = options.hsa_core_trace.unwrap_or(self.sys_trace || self.hsa_trace);
        options.kernel_trace = Some(options.kernel_trace.unwrap_or(all));
        self.roctx_trace |= options.marker_trace.unwrap_or(all) || renames;
        self.roctx_rename |= renames;
        // Copies come with either trace. With both of v1's options, HIP's kernels would not be traced.
        let hip = hip || renames || copies && !hsa;
        (self.hip_trace, self.hsa_trace, self.sys_trace) = (hip && !hsa, hsa && !hip, hip && hsa);
    }

    fn adopt_outputs(&mut self) {
        let options = &self.rocprofv3;
        self.output = self.output.take().or(options.output_file.clone());
        let folder = options.output_directory.clone();
        if let Some(folder) = folder.or_else(|| self.data_dir.take().map(PathBuf::from)) {
            let input = self.input().and_then(Path::file_stem);
            let name = self.output.as_deref().or(input).unwrap_or("results".as_ref());
            self.output = Some(folder.join(name).into());
        }
        self.format.extend(options.output_format.iter().map(|format| match format {
            Format::Csv => Output::Csv,
            Format::Json => Output::Json,
            Format::Pftrace => Output::Perfetto,
            Format::Rocpd => Output::Db,
        }));
        if options.output_format.iter().any(|&format| format != Format::Pftrace) {
            info!("the outputs have rocprof v1's names and layouts, and not rocprofv3's");
        }
        self.basenames = self.basenames.or(options.truncate_kernels);
        self.mangled_names = self.mangled_names.or(options.mangled_kernels);
        if options.summary == Some(false) {
            self.top = 0;
        }
    }
}

/// rocprofv3 counts a kernel's calls from 1 and includes a range's end. `--kernel-calls` does neither.
fn kernel_calls(text: &str) -> Result<String, String> {
    let number = |text: &str| text.parse::<u64>().ok().filter(|&number| number > 0);
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let ends = number(first).zip(number(last)).filter(|(first, last)| first <= last);
        let (first, last) =
            ends.ok_or_else(|| format!("expected N or FIRST-LAST, from 1; found '{part}'"))?;
        Ok(format!("{}:{last}", first - 1))
    };
    let parts = text.split(['[', ']', ',', ' ']).filter(|part| !part.is_empty());
    let ranges = parts.map(range).collect::<Result<Vec<_>, String>>()?;
    if ranges.is_empty() { Err("the range is empty".into()) } else { Ok(ranges.join(",")) }
}
