//! The critical paths of a run's processes, for the terminal and as CSV.

use std::fmt::Write;

use rocprof_analysis::critical_path::Path;
use rocprof_model::{ProcessId, Run};
use rocprof_text::{csv, printable};

const COLUMNS: &str = "Process,Kind,Name,Within,Parts,DurationNs,Percentage";
/// Leaves room on a line for the figures, and for some ranges around a kernel.
const NAME_WIDTH: usize = 60;

/// The first chains of the longest process. `None` if there is no path.
pub fn text(run: &Run, paths: &[(ProcessId, Path)], max_rows: usize) -> Option<String> {
    let (process, path) =
        paths.iter().min_by_key(|(_, path)| u64::MAX - path.span.nanoseconds())?;
    let table = path.table(max_rows, &run.names, Some(NAME_WIDTH));
    Some(match paths.len() {
        1 => table,
        count => {
            let label = run.process_label(*process);
            format!("The longest of {count} processes is {}.\n{table}", printable(&label))
        }
    })
}

/// Every chain of every process.
pub(crate) fn csv(run: &Run, paths: &[(ProcessId, Path)]) -> String {
    let mut text = format!("{COLUMNS}\n");
    for (process, path) in paths {
        let process = csv::field(&run.process_label(*process));
        for &at in &path.ranking {
            let (chain, mut labels) = (&path.chains[at], path.labels(at, &run.names));
            let _ = writeln!(
                text,
                "{process},{},{},{},{},{},{}",
                chain.kind.name(),
                csv::field(labels.pop().unwrap_or_default()),
                csv::field(&labels.join(" > ")),
                chain.parts,
                chain.own_ns,
                100.0 * path.share(chain.own_ns)
            );
        }
    }
    text
}
