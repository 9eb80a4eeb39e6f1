//! `rocprof-rs analyze`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use log::warn;
use regex::bytes::Regex;
use rocprof_metrics::{Analysis, Device};
use rocprof_model::Run;
use rocprof_report::analyze;

use crate::recover;
use crate::run::quoted;
use crate::selection::Selection;
use crate::terminal::{self, print_with};

const EXAMPLES: &str = "\
Examples:
  rocprof-rs run --preset all -- ./app && rocprof-rs analyze results.csv
  rocprof-rs analyze workloads/app/MI300X              a folder of rocprofiler-compute
  rocprof-rs analyze counters.csv times.csv --gpu MI250X
  rocprof-rs analyze out/ --kernel 'gemm|attn' -f json
  rocprof-rs analyze out/ --per-dispatch > metrics.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Files or folders that `report` reads, from any tool.
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The GPU, such as MI250X or gfx942, where the input does not say.
    #[arg(long, value_name = "MODEL")]
    gpu: Option<Device>,
    /// Only the kernels whose name matches.
    #[arg(long, value_name = "REGEX", value_parser = rocprof_input::name_pattern)]
    kernel: Option<Regex>,
    /// What to print [default: text, or csv with --per-dispatch]
    #[arg(short, long)]
    format: Option<Output>,
    /// Print a row for each dispatch, and a column for each metric.
    #[arg(long)]
    per_dispatch: bool,
    /// The most kernels, and the most advice, that the text shows.
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    /// A screen for each kernel, and advice.
    Text,
    /// Every kernel and finding.
    Json,
    /// A row for each kernel, and a column for each metric.
    Csv,
}

/// The command that was profiled, for a shell.
fn program(run: &Run) -> String {
    let command = run.processes.iter().map(|process| &process.command).find(|it| !it.is_empty());
    command.map_or("PROGRAM".into(), |words| Vec::from_iter(words.iter().map(quoted)).join(" "))
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let Self { inputs, gpu, kernel, format, per_dispatch, top, selection } = self;
        ensure!(
            !per_dispatch || format.is_none_or(|format| format == Output::Csv),
            "--per-dispatch prints only CSV"
        );
        let run = selection.apply(recover::and_read(&inputs)?)?;
        let wanted = |name: &str| kernel.as_ref().is_none_or(|it| it.is_match(name.as_bytes()));
        let analysis = Analysis::of(&run, gpu.as_ref(), wanted);
        analysis.warnings.iter().for_each(|warning| warn!("{warning}"));
        let which = kernel.as_ref().map(|it| format!(" that matches '{it}'")).unwrap_or_default();
        ensure!(!analysis.kernels.is_empty(), "{}: there is no kernel{which}", inputs[0].display());

        if per_dispatch {
            ensure!(
                !run.dispatches.is_empty(),
                "{}: there are no single dispatches; 'rocprof-rs run --preset all' records them",
                inputs[0].display()
            );
            if analysis.missing.gpu {
                warn!("the GPU's model is unknown, so some columns are empty; name it with --gpu");
            }
            print_with(|out| analyze::write_dispatches(&run, gpu.as_ref(), wanted, out))?;
            return Ok(ExitCode::SUCCESS);
        }
        let program = program(&run);
        print_with(|out| match format.unwrap_or(Output::Text) {
            Output::Text => {
                let text = analyze::text(&analysis, &program, top as usize, terminal::width());
                out.write_all(text.as_bytes())
            }
            Output::Json => analyze::write_json(&analysis, &program, out),
            Output::Csv => analyze::write_csv(&analysis, out),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
