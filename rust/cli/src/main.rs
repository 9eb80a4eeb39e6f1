//! `rocprof-rs`: reads the arguments, shows progress and prints what the libraries report.

mod progress;
mod report;
mod tblextr;

use std::process::ExitCode;

use clap::Parser;
use rocprof_report::printable;

/// AMD GPU profiling: post-processing for rocprof's raw files.
#[derive(Parser)]
#[command(name = "rocprof-rs", version)]
enum Command {
    /// Summarise raw rocprof output, or convert it to CSV, SQLite, JSON and Perfetto.
    Report(report::Arguments),
    /// Stand in for tblextr.py: ROCP_PYTHON_VERSION="rocprof-rs tblextr" rocprof ...
    Tblextr(tblextr::Arguments),
}

/// Prints a message that may hold text from the user's files. A closed stderr stops nothing.
fn say(level: &str, message: impl std::fmt::Display) {
    let line = format!("rocprof-rs: {level}: {}\n", printable(&message.to_string()));
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}

fn main() -> ExitCode {
    let job = match Command::parse() {
        Command::Report(arguments) => arguments.into_job(),
        Command::Tblextr(arguments) => arguments.into_job(),
    };
    job.and_then(report::Job::run).unwrap_or_else(|error| {
        say("error", format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
