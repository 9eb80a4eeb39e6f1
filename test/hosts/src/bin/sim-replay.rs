//! `sim-replay RESULTS.csv [FOLDER]`: turns a real profile into a script for the stand-in host.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rocprof_test_hosts::rocprofiler::replay::Replay;

fn convert(results: &Path, folder: &Path) -> Result<(), String> {
    let file = File::open(results).map_err(|error| format!("{}: {error}", results.display()))?;
    let replay =
        Replay::from_csv(file).map_err(|error| format!("{}: {error}", results.display()))?;
    replay.save(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    println!("With ROCP_TOOL_LIB set to an absolute path, run this in {}:", folder.display());
    println!("  ROCP_INPUT=input.xml sim-program replay.sim");
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let result = match &arguments[..] {
        [results] => convert(results, Path::new("replay")),
        [results, folder] => convert(results, folder),
        _ => Err("usage: sim-replay RESULTS.csv [FOLDER]".into()),
    };
    result.map_or_else(
        |message| {
            eprintln!("sim-replay: {message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
