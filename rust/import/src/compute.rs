//! The workload folders of rocprofiler-compute, which was called Omniperf.
//!
//! A folder has a CSV for each of some passes, and `pmc_perf.csv`, in which most or all of them are
//! merged. All times are taken from one file, and each counter from the first file that has it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rocprof_model::{Builder, NameId, Operation, Process, Span, Timing, Work};
use rocprof_parallel::Progress;

use crate::content::Content;
use crate::rocprofv3::{self, Format, Table};
use crate::v1::{self, Header, Meaning};
use crate::{Error, file, gpu_files, passes, paths};

const MERGED: &str = "pmc_perf";
const TIMESTAMPS: &str = "timestamps";
const ACCUMULATOR: &str = "SQ_ACCUM_PREV";
/// The pass of a level counts these again, which shows whether the passes ran alike.
const REPEATED: [&str; 2] = ["GRBM_GUI_ACTIVE", "SQ_WAVES"];

#[derive(Debug)]
pub struct Workload {
    pub folder: PathBuf,
    /// The passes, in the order in which they are read.
    pub files: Vec<(PathBuf, Content)>,
}

/// Whether a file holds the pass of one counter such as `SQ_LEVEL_WAVES`, which it is named after.
fn is_of_level(stem: &str) -> bool {
    stem.starts_with("sq") && stem.contains("_level")
}

impl Workload {
    /// `files` are those of one folder. `None` if it is no workload.
    pub fn of(files: &[(PathBuf, Content)]) -> Option<Self> {
        let order = |path: &Path| match &*file::stem(path) {
            TIMESTAMPS => Some(0),
            MERGED => Some(2),
            stem if stem.contains(MERGED) => Some(1),
            stem if is_of_level(stem) => Some(3),
            _ => None,
        };
        let long = Content::Rocprofv3(Format::Csv(Table::Counters));
        let mut files = files.to_vec();
        files
            .retain(|(path, it)| [Content::Dispatches, long].contains(it) && order(path).is_some());
        files.sort_by_cached_key(|(path, _)| (order(path), paths::with_padded_numbers(path)));
        // With rocpd, the merged file has a row for each counter, and has them all.
        if let Some(at) = files.iter().position(|it| it.1 == long && order(&it.0) == Some(2)) {
            files = vec![files.swap_remove(at)];
        } else {
            files.retain(|file| file.1 != long);
        }
        let has_counters = files.iter().any(|(path, _)| order(path) != Some(0));
        has_counters.then(|| Self { folder: paths::folder_of(&files[0].0).into(), files })
    }

    /// The files that describe the machine.
    pub fn descriptions(&self) -> impl Iterator<Item = PathBuf> {
        ["sysinfo", "roofline"].into_iter().filter_map(|stem| self.table(stem))
    }

    fn table(&self, stem: &str) -> Option<PathBuf> {
        let paths = ["csv", "csv.gz"].map(|ending| self.folder.join(format!("{stem}.{ending}")));
        paths.into_iter().find(|path| path.is_file())
    }
}

/// `run` must be empty.
pub fn read(workload: &Workload, run: &mut Builder, progress: &dyn Progress) -> Result<(), Error> {
    match &workload.files[..] {
        [(path, Content::Rocprofv3(format))] => {
            rocprofv3::read(&rocprofv3::group(vec![(path.clone(), *format)]), run, progress)?;
        }
        files => read_passes(files, run, progress)?,
    }
    if let Some(path) = workload.table("sysinfo") {
        let gpu = run.dispatches.iter().find_map(|dispatch| dispatch.gpu);
        match gpu_files::describe_workload(&path, gpu) {
            Ok(Process { host, command, gpus, .. }) => run.processes.iter_mut().for_each(|it| {
                (it.host, it.command, it.gpus) = (host.clone(), command.clone(), gpus.clone());
            }),
            Err(error) => run.warnings.push(format!("the machine is not described: {error}")),
        }
    }
    match workload.table("roofline").map(|path| gpu_files::ceilings(&path)) {
        Some(Ok(ceilings)) => {
            let gpus = run.processes.iter_mut().flat_map(|process| &mut process.gpus);
            gpus.for_each(|gpu| gpu.specification.ceilings = ceilings.clone());
        }
        Some(Err(error)) => run.warnings.push(format!("no measured ceilings are used: {error}")),
        None => {}
    }
    Ok(())
}

fn read_passes(
    files: &[(PathBuf, Content)],
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<(), Error> {
    progress.begin("reading", file::total_bytes(files.iter().map(|file| file.0.as_path())));
    let has_levels = files.iter().any(|(path, _)| is_of_level(&file::stem(path)));
    let has_timestamps = files.iter().any(|(path, _)| file::stem(path) == TIMESTAMPS);
    let (mut known, mut with_means) = (BTreeSet::new(), None);
    for (path, _) in files {
        let (source, has_times) = (run.source(path.clone(), None), run.dispatches.is_empty());
        run.sources[source as usize].pass = source as usize;
        // The merged file's times are then the means of those of the passes.
        let has_means = !has_times && !has_timestamps && file::stem(path) == MERGED;
        with_means = with_means.or(has_means.then_some(source));
        let level = Some(file::stem(path)).filter(|stem| is_of_level(stem));
        let adapt = |header: &mut Header| {
            (header.may_be_rounded, header.repeats) = (true, Vec::new());
            header.has_mean_times = has_means;
            let mut own = BTreeSet::new();
            for column in &mut header.columns {
                if let (Meaning::Counter(name), Some(level)) = (&mut *column, &level) {
                    if name.starts_with(ACCUMULATOR) {
                        *name = format!("{name}_of_{}", level.to_uppercase());
                    } else if REPEATED.contains(&name.as_str()) && known.contains(name) {
                        *name = format!("{name}_in_{}", level.to_uppercase());
                    }
                }
                let is_wanted = match column {
                    Meaning::Time(_) => has_times || has_means,
                    // In the merged file, nothing says what an accumulator added up.
                    Meaning::Counter(name) if name.starts_with(ACCUMULATOR) && level.is_none() => {
                        !has_levels
                    }
                    Meaning::Counter(name) => !known.contains(name) && own.insert(name.clone()),
                    _ => true,
                };
                if !is_wanted {
                    *column = Meaning::Ignored;
                }
            }
        };
        v1::read_csv(path, source, &adapt, run, progress)?;
        known.extend(run.counters.columns.keys().cloned());
    }
    align_indexes(run);
    let means = with_means.map(|source| take_durations(run, source)).unwrap_or_default();
    passes::join(run, true);
    let mean = |it: Operation| {
        let index = it.kernel().index;
        Some(((it.process, index), *means.get(&(index, it.name))?))
    };
    run.typical_durations = run.dispatches.iter().filter_map(mean).collect();
    Ok(())
}

/// Leaves one source's dispatches untimed, and returns their durations by index and name.
fn take_durations(run: &mut Builder, source: u32) -> HashMap<(u64, NameId), u64> {
    let is_own: Vec<_> = run.processes.iter().map(|process| process.source == source).collect();
    let mut durations = HashMap::default();
    run.dispatches.update(|dispatch| {
        if is_own[dispatch.process as usize] {
            let key = (dispatch.kernel().index, dispatch.name);
            durations.extend(dispatch.is_measured().then(|| (key, dispatch.span.nanoseconds())));
            (dispatch.span, dispatch.timing) = (Span::default(), Timing::Untimed);
        }
    });
    durations
}

/// Some versions count the dispatches of one pass from 1, and those of the others from 0.
fn align_indexes(run: &mut Builder) {
    let sources: Vec<_> = run.processes.iter().map(|process| process.source as usize).collect();
    let mut lowest = vec![None::<u64>; run.sources.len()];
    for dispatch in run.dispatches.iter() {
        let (lowest, index) =
            (&mut lowest[sources[dispatch.process as usize]], dispatch.kernel().index);
        *lowest = Some(lowest.map_or(index, |lowest| lowest.min(index)));
    }
    let Some(&first) = lowest.iter().flatten().min() else { return };
    run.dispatches.update(|dispatch| {
        let is_one_ahead = lowest[sources[dispatch.process as usize]] == first.checked_add(1);
        if let Work::Kernel(kernel) = &mut dispatch.work {
            kernel.index -= u64::from(is_one_ahead);
        }
    });
}
