//! `rocprof-rs`: reads the arguments, shows progress and prints what the libraries report.

mod analyze;
mod att;
mod control;
mod counters;
mod diff;
mod doctor;
mod heap;
mod logger;
mod manual;
mod progress;
mod recover;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod released_names;
mod report;
mod rocprof;
mod run;
mod selection;
mod settings;
mod share;
mod tblextr;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use log::error;
use run::rocprofv3;

/// AMD GPU profiling, from a command line to an answer.
#[derive(Parser)]
#[command(name = "rocprof-rs", version)]
enum Command {
    /// Profile a program, and show where its time went. It takes rocprof's and rocprofv3's options.
    Run(Box<run::Arguments>),
    /// Start, stop or flush the collection of a program that 'rocprof-rs run' is running.
    Control(control::Arguments),
    /// List and search the GPU's counters and derived metrics.
    Counters(counters::Arguments),
    /// Summarise raw rocprof output, or convert it to CSV, SQLite, JSON, Perfetto, HTML and Parquet.
    Report(report::Arguments),
    /// Say why each kernel is slow, and what to change.
    Analyze(analyze::Arguments),
    /// Compare two runs kernel by kernel.
    Diff(diff::Arguments),
    /// Decode thread traces into hot instructions and viewer files.
    Att(att::Arguments),
    /// List the libraries' settings with their values, or write a configuration file.
    Settings(settings::Arguments),
    /// Check that this machine can profile, and say how to mend what is wrong.
    Doctor(doctor::Arguments),
    /// Replace rocprof's tblextr.py, if ROCP_PYTHON_VERSION is 'rocprof-rs tblextr'.
    Tblextr(tblextr::Arguments),
    #[command(hide = true)]
    WriteManual(manual::Arguments),
    /// The helper process in which `run` and `counters` load ROCm to check it.
    #[command(hide = true)]
    ProbeRuntime { runtime: PathBuf, libraries: Vec<PathBuf> },
    /// A helper process in which `att` runs a decoder or a disassembler.
    #[command(hide = true)]
    AttHelper,
    /// The helper process that `doctor --verify` profiles.
    #[command(hide = true)]
    VerifyWorkload(doctor::workload::Arguments),
}

/// Parses the command line, and starts the logger that suits it.
fn parse() -> anyhow::Result<Command> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if rocprof::is_called(&words) {
        logger::init();
        return Ok(Command::Run(Box::new(rocprof::parse(&words)?)));
    }
    if words.get(1).is_none_or(|word| word != "run") {
        let command = Command::parse_from(words);
        match command {
            Command::ProbeRuntime { .. } | Command::AttHelper | Command::VerifyWorkload(_) => {
                logger::init_in_helper()
            }
            _ => logger::init(),
        }
        return Ok(command);
    }
    logger::init();
    let definition = Command::command();
    let definition = definition.find_subcommand("run").expect("run is a subcommand");
    let (rest, removed) = rocprofv3::normalise(definition, words.drain(2..));
    rocprofv3::refuse(&removed.unsupported)?;
    let mut command = Command::parse_from(words.into_iter().chain(rest));
    if let Command::Run(arguments) = &mut command {
        arguments.rocprofv3.removed = removed;
    }
    Ok(command)
}

fn main() -> ExitCode {
    let outcome = parse().and_then(|command| match command {
        Command::Run(arguments) => arguments.execute(),
        Command::Control(arguments) => arguments.execute(),
        Command::Counters(arguments) => arguments.execute(),
        Command::Report(arguments) => arguments.execute(),
        Command::Analyze(arguments) => arguments.execute(),
        Command::Diff(arguments) => arguments.execute(),
        Command::Att(arguments) => arguments.execute(),
        Command::Settings(arguments) => arguments.execute(),
        Command::Doctor(arguments) => arguments.execute(),
        Command::Tblextr(arguments) => arguments.execute(),
        Command::WriteManual(arguments) => arguments.execute(Command::command()),
        Command::ProbeRuntime { runtime, libraries } => run::hsa::probe(&runtime, &libraries),
        Command::AttHelper => att::serve_as_helper(),
        Command::VerifyWorkload(arguments) => arguments.execute(),
    });
    outcome.unwrap_or_else(|error| {
        error!("{error:#}");
        ExitCode::FAILURE
    })
}
