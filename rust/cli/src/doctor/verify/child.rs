//! Starts the helper processes and the runs, and keeps what they print in files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, bail};
use log::debug;
use rocprof_launch::variables::is_per_rank;

use crate::run::environment::is_setting;

const HELPER: &str = "verify-workload";

/// A run takes seconds. A profiler that hangs must still end in a table.
const TIMEOUT: Duration = Duration::from_secs(180);
/// How many of a failed process's last lines are quoted.
const QUOTED_LINES: usize = 5;
/// The starts of lines that say nothing about a failure.
const ROUTINE: [&str; 4] =
    ["rocprof-rs: back end", "rocprof-rs: raw files", "rocprof-rs: wrote", "rocprof-rs: note"];

/// These would make HIP number the GPUs differently from the runtime.
const HIP_VISIBILITY: [&str; 3] =
    ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

pub fn compile(folder: &Path) -> anyhow::Result<()> {
    let mut command = this_program()?;
    command.args([HELPER, "compile"]).arg(folder);
    finish(command, &folder.join("compile.log"))
}

/// Runs the workload in `folder` under `rocprof-rs run`, and returns the path of the CSV.
pub fn profile(
    options: &[String],
    runtime: &str,
    folder: &Path,
    outputs: &Path,
) -> anyhow::Result<PathBuf> {
    fs::create_dir(outputs)?;
    let (mut command, csv) = (this_program()?, outputs.join("results.csv"));
    command.arg("run").args(options).args(["--top", "0", "-d"]).arg(outputs).arg("-o").arg(&csv);
    command.arg("--").arg(env::current_exe()?).args([HELPER, runtime]).arg(folder);
    finish(command, &outputs.join("run.log")).map(|()| csv)
}

fn this_program() -> anyhow::Result<Command> {
    let mut command = Command::new(env::current_exe().context("cannot tell where rocprof-rs is")?);
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if changes_the_run(&name) {
            command.env_remove(name);
        }
    }
    Ok(command)
}

/// A setting may leave dispatches out or load another tool. Under srun, a rank's variables would
/// make the run rename its outputs.
fn changes_the_run(variable: &str) -> bool {
    is_setting(variable)
        || is_per_rank(variable)
        || variable == "HSA_TOOLS_LIB"
        || HIP_VISIBILITY.contains(&variable)
}

fn finish(mut command: Command, log: &Path) -> anyhow::Result<()> {
    let file = File::create(log)?;
    command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
    debug!("starting {command:?}");
    let (mut child, start) = (command.spawn().context("cannot start a process")?, Instant::now());
    let problem = loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => break format!("it ended with {status}"),
            None if start.elapsed() < TIMEOUT => thread::sleep(Duration::from_millis(10)),
            None => {
                // The workload dies with `run`. Nothing waits for it, because it may be stuck in
                // the driver.
                child.kill()?;
                break format!("it had not ended after {TIMEOUT:?}");
            }
        }
    };
    let printed = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let is_routine = |line: &str| line.is_empty() || ROUTINE.iter().any(|it| line.starts_with(it));
    let lines: Vec<_> = printed.lines().map(str::trim).filter(|line| !is_routine(line)).collect();
    bail!(
        "{problem}. Its last lines: {}",
        lines[lines.len().saturating_sub(QUOTED_LINES)..].join(" / ")
    )
}
