//! Which part of a Parquet export is this process's, when a launcher has started several.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;

use rocprof_import::Sources;
use rocprof_launch::Rank;
use rocprof_report::{Share, Task};

/// This process's rank, if other tasks run the same command.
///
/// The shell of `srun --pty` has a rank too, but nobody types its commands into the other tasks.
/// Launchers give their tasks no terminal to read.
pub fn rank() -> Option<Rank> {
    Rank::of_this_process().filter(|_| !io::stdin().is_terminal())
}

/// Reduces the sources to the share of `task`, which has this rank.
pub fn take(sources: &mut Sources, task: Task, rank: &Rank) -> Share {
    let inputs_digest = digest(sources, task.count);
    sources.keep_share(task.number, task.count);
    // Without a launch id, the tasks find each other by their inputs. Any parts that a killed
    // export left under that name are the same as the new ones.
    let export_id = rank.launch_id_or_address().unwrap_or_else(|| inputs_digest.clone());
    Share { task, export_id, inputs_digest }
}

/// A digest of all that decides what the tasks write.
fn digest(sources: &Sources, tasks: u32) -> String {
    let mut digest = md5::Context::new();
    digest.consume(format!("{} {tasks}", env!("CARGO_PKG_VERSION")));
    for path in BTreeSet::from_iter(sources.paths()) {
        let state = path.metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
        digest.consume(format!("{path:?} {state:?}"));
    }
    format!("{:x}", digest.finalize())
}
