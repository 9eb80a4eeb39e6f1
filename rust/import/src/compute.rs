//! The workload folders of rocprofiler-compute, which was called Omniperf.
//!
//! A folder has a CSV for each of some passes, and `pmc_perf.csv`, in which most or all of them are
//! merged. All times are taken from one file, and each counter from the first file that has it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocprof_model::{Builder, Gpu, Process, Work};
use rocprof_parallel::Progress;
use rocprof_text::from_bytes;

use crate::content::Content;
use crate::rocprofv3::{self, Format, Table};
use crate::sheet::{Sheet, heading_key, trimmed};
use crate::v1::{self, Header, Meaning};
use crate::{Error, file, passes, paths};

const MERGED: &str = "pmc_perf";
const TIMESTAMPS: &str = "timestamps";
const ACCUMULATOR: &str = "SQ_ACCUM_PREV";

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

    /// The file that describes the machine.
    pub fn description(&self) -> Option<PathBuf> {
        let paths = ["sysinfo.csv", "sysinfo.csv.gz"].map(|name| self.folder.join(name));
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
    if let Some(path) = workload.description() {
        let gpu = run.dispatches.iter().find_map(|dispatch| dispatch.gpu);
        match describe(&path, gpu) {
            Ok(Process { host, command, gpus, .. }) => run.processes.iter_mut().for_each(|it| {
                (it.host, it.command, it.gpus) = (host.clone(), command.clone(), gpus.clone());
            }),
            Err(error) => run.warnings.push(format!("the machine is not described: {error}")),
        }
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
    let mut known = BTreeSet::new();
    for (path, _) in files {
        let (source, has_times) = (run.source(path.clone(), None), run.dispatches.is_empty());
        run.sources[source as usize].pass = source as usize;
        let level = Some(file::stem(path)).filter(|stem| is_of_level(stem));
        let adapt = |header: &mut Header| {
            (header.may_be_rounded, header.repeats) = (true, Vec::new());
            let mut own = BTreeSet::new();
            for column in &mut header.columns {
                if let (Meaning::Counter(name), Some(level)) = (&mut *column, &level)
                    && name.starts_with(ACCUMULATOR)
                {
                    *name = format!("{name}_of_{}", level.to_uppercase());
                }
                let is_wanted = match column {
                    Meaning::Time(_) => has_times,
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
    passes::join(run, true);
    Ok(())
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

/// What `sysinfo.csv` says of the process. `gpu` is the number of the GPU that it used.
fn describe(path: &Path, gpu: Option<u32>) -> Result<Process, Error> {
    let is_header = |row: &csv::ByteRecord| row.iter().any(|it| heading_key(it) == "workloadname");
    let unknown = || Error::Unusable(path.into(), "it has no column workload_name".into());
    let (sheet, ()) = Sheet::find(path, |row| is_header(row).then_some(()))?.ok_or_else(unknown)?;
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    sheet.rows(&(), |row, _| {
        if is_header(row) {
            keys = row.iter().map(heading_key).collect();
        } else if !keys.is_empty() && values.is_empty() {
            values = row.iter().map(|field| from_bytes(trimmed(field)).into_owned()).collect();
        }
        Ok(())
    })?;
    // The later name of each is that of 2022.
    let value = |names: &[&str]| {
        let at = names.iter().find_map(|name| keys.iter().position(|key| key == name))?;
        values.get(at).cloned().filter(|value| !value.is_empty())
    };
    let gpus = value(&["gpuarch", "gpusoc"]).map(|target| Gpu {
        node_id: gpu.unwrap_or(0),
        name: value(&["gpumodel", "name"]).unwrap_or_default().to_uppercase(),
        target,
    });
    Ok(Process {
        host: value(&["hostname"]),
        command: value(&["command"])
            .iter()
            .flat_map(|it| it.split(' '))
            .map(String::from)
            .collect(),
        gpus: Vec::from_iter(gpus),
        ..Process::default()
    })
}
