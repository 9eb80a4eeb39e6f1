//! Reads what our tool library says about each process, and reports what it says was lost.

use std::io::{self, BufReader};
use std::path::Path;

use rocprof_records::run_info::{FORMAT_VERSION, RunInfo};

use super::Processes;
use super::pieces::open_text;
use super::sources::RawFile;
use crate::Run;

/// Call it before passes are joined, while each process still has its rows.
pub fn read(results: &[&RawFile], run: &mut Run) {
    let mut rows = vec![0_u64; run.processes.len() + results.len()];
    run.dispatches.rows.iter().for_each(|row| rows[row.process as usize] += 1);
    for file in results {
        let Some(path) = file.run_info_path().filter(|path| path.exists()) else { continue };
        let info = match parse(&path) {
            Ok(info) => info,
            Err(cause) => {
                run.warnings.push(format!("{}: ignored: {cause}", path.display()));
                continue;
            }
        };
        let process = Processes::of(file).id(run, info.pid) as usize;
        let (counts, read) = (info.dispatches, rows[process]);
        let mut warn = |problem| run.warnings.push(format!("{}: {problem}", path.display()));
        if counts.lost > 0 {
            warn(format!("the process lost {} of its {} dispatches", counts.lost, counts.seen));
        }
        if !info.finished {
            warn("the process did not finish, so its last dispatches may be missing".into());
        } else if read < counts.written {
            warn(format!("the process wrote {} dispatches, but {read} were read", counts.written));
        }
        run.processes[process] = Some(info);
    }
}

fn parse(path: &Path) -> io::Result<RunInfo> {
    let info: RunInfo = serde_json::from_reader(BufReader::new(open_text(path)?))?;
    match info.format_version {
        ..=FORMAT_VERSION => Ok(info),
        newer => Err(io::Error::other(format!("format version {newer} needs a newer rocprof-rs"))),
    }
}
