//! `rocprof-rs att`: decodes thread traces.

mod summary;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use log::{debug, info, warn};
use rocprof_parallel::Progress;
use rocprof_settings::Value;
use rocprof_thread_trace::{
    Decoder, Disassembler, DispatchResult, Formats, Gfx9Header, Helper, Inputs, Options,
};

use crate::progress::Bar;
use crate::terminal::print;

const EXAMPLES: &str = "\
Examples:
  rocprofv3 --att -d traces -- ./app             record, with AMD's tool
  rocprof-rs att traces -o decoded               print what stalls most, and write the viewer's files
  rocprof-rs att traces -o decoded --format csv  only the statistics, which is quicker
  rocprof-rs att traces -o decoded --decoder ~/lib --source-root ~/src/app
  rocprof-rs att --list                          the decoders and disassemblers on this machine

The exit status is 1 if nothing was decoded. A file that cannot be used is skipped with a warning.";

/// More jobs than this would slow a shared login node down.
const MAX_DEFAULT_JOBS: usize = 8;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A folder for ROCprof Compute Viewer for each dispatch
    Json,
    /// What each instruction cost, in a file for each dispatch
    Csv,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The folder with the *.att or thread_trace_*.out files, which is searched recursively
    #[arg(value_name = "INPUT_DIR", required_unless_present = "list")]
    input: Option<PathBuf>,
    /// The folder to write into
    #[arg(short, long, value_name = "OUT", required_unless_present = "list")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "json,csv")]
    format: Vec<Format>,
    /// How many instructions and source lines to print for each kernel
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// How many dispatches to decode at once [default: one for each core, up to 8]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Give up on a trace after this long [default: 120, and 10 for each MB]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
    /// Read source files here too, in addition to INPUT_DIR, the current folder and ROCM_PATH
    #[arg(long, value_name = "DIR")]
    source_root: Vec<PathBuf>,
    /// The counters that were sampled, in their order, for the viewer
    #[arg(long, value_name = "NAME[:SIMD_MASK]", value_delimiter = ',')]
    counters: Vec<String>,

    /// AMD's decoder library, or its folder
    #[arg(long, value_name = "PATH", help_heading = "Libraries")]
    decoder: Option<PathBuf>,
    /// A comgr or LLVM library, or its folder
    #[arg(long, value_name = "PATH", help_heading = "Libraries")]
    disassembler: Option<PathBuf>,
    /// List the decoders and disassemblers that are found, best first
    #[arg(long, conflicts_with_all = ["input", "output"], help_heading = "Libraries")]
    list: bool,

    /// A code object, and the GPU address at which it was loaded
    #[arg(long, value_name = "FILE@ADDRESS", value_parser = parse_code_object)]
    #[arg(help_heading = "For thread_trace_*.out files")]
    code_object: Vec<(PathBuf, u64)>,
    /// Add the header that a gfx9 trace needs: the GPU and the traced CU, as in gfx90a:1
    #[arg(long, value_name = "GPU:CU", help_heading = "For thread_trace_*.out files")]
    gfx9_header: Option<Gfx9Header>,
}

fn parse_code_object(text: &str) -> anyhow::Result<(PathBuf, u64)> {
    let (file, address) = text.rsplit_once('@').context("expected FILE@ADDRESS")?;
    let address = u64::parse(address.as_ref());
    Ok((file.into(), address.context("the address is neither decimal nor hex after 0x")?))
}

pub fn serve_as_helper() -> anyhow::Result<ExitCode> {
    rocprof_thread_trace::serve()?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let helper =
            Helper { program: std::env::current_exe()?, arguments: vec!["att-helper".into()] };
        match self.input.as_ref().zip(self.output.as_ref()) {
            Some((input, output)) => self.decode(&helper, input, output)?,
            None => self.list(&helper)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn list(&self, helper: &Helper) -> anyhow::Result<()> {
        let decoders = Decoder::search(helper, self.decoder.as_deref());
        let disassemblers = Disassembler::search(helper, self.disassembler.as_deref());
        print(&summary::libraries(&decoders, &disassemblers))?;
        decoders.best()?;
        Ok(())
    }

    fn decode(&self, helper: &Helper, input: &Path, output: &Path) -> anyhow::Result<()> {
        let mut inputs = Inputs::find(input)?;
        for (file, address) in &self.code_object {
            inputs.add_code_object(file, *address)?;
        }
        let decoders = Decoder::search(helper, self.decoder.as_deref());
        let decoder = decoders.best()?;
        debug!("decoding with {}", decoder.path.display());
        decoders.rejected.iter().for_each(|text| warn!("{text}"));
        if inputs.has_hex_traces() {
            let untested = "thread_trace_*.out files have not been tested with a real decoder";
            info!("{untested}; those of a gfx9 GPU need --gfx9-header");
        } else if self.gfx9_header.is_some() {
            warn!("--gfx9-header has no effect: *.att files have their own");
        }

        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let [json, csv] = [Format::Json, Format::Csv].map(|format| self.format.contains(&format));
        if !json && !self.counters.is_empty() {
            warn!("--counters has no effect: only the viewer's files hold counters");
        }
        let options = Options {
            helper,
            decoder,
            disassembler: self.disassembler.as_deref(),
            output,
            formats: Formats { json, csv },
            source_roots: &self.source_root,
            counter_names: &self.counters,
            gfx9_header: self.gfx9_header,
            timeout: self.timeout.map(Duration::from_secs),
            jobs: self.jobs.map_or(cores.min(MAX_DEFAULT_JOBS), usize::from),
            top: self.top,
        };
        let bar = Bar::new();
        bar.begin("Decoding", inputs.bytes());
        let report = rocprof_thread_trace::decode(&inputs, &options, |bytes| bar.advance(bytes))?;
        drop(bar);

        report.warnings.iter().for_each(|text| warn!("{text}"));
        let decoded = report.dispatches.iter().any(DispatchResult::decoded);
        ensure!(decoded, "nothing was decoded from {}", input.display());
        print(&summary::report(&report, output))
    }
}
