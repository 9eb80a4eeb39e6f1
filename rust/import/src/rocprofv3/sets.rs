//! Groups rocprofv3's files into sets. A set is what one process wrote in one pass.

use std::path::{Path, PathBuf};

use rocprof_model::IndexMap;

use super::header::Table;
use super::{csv, json, rocpd};
use crate::{file, paths, share};

/// What rocprofv3 adds to a process's prefix, before `_trace` or `_stats` where there is one.
const SUBJECTS: &str = "agent_info counter_collection results kernel hip_api hsa_api marker_api \
    rccl_api rocdecode_api rocjpeg_api memory_copy memory_allocation scratch_memory domain hip hsa \
    marker rccl regions";

/// One of rocprofv3's kinds of file. Those that hold more come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Rocpd,
    Json,
    Csv(Table),
    Statistics,
}

#[derive(Clone, Debug)]
pub struct Set {
    /// The folder and the prefix, or the only file.
    pub path: PathBuf,
    /// In order of format. If the first is no CSV, it is the only one.
    pub files: Vec<(PathBuf, Format)>,
    /// The files that are not read, because the first has the same records.
    pub repeats: Vec<PathBuf>,
    /// By default the prefix is the pid, in a folder that is named after the machine.
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    /// The `N` of a folder `pmc_N` or `pass_N` above it.
    pub pass: Option<u32>,
    /// Whether the user named its files. Otherwise they were found in a folder.
    pub is_named: bool,
}

/// The prefix in a file's name, and the subject after it. A renamed file has neither.
fn split(path: &Path) -> (String, &'static str) {
    let stem = file::stem(path);
    let name = stem.strip_suffix("_trace").or(stem.strip_suffix("_stats")).unwrap_or(&stem);
    let prefix = |subject| Some((name.strip_suffix(subject)?, subject));
    let is_whole = |(prefix, _): &(&str, _)| !prefix.ends_with(char::is_alphanumeric);
    let (prefix, subject) =
        SUBJECTS.split_whitespace().filter_map(prefix).find(is_whole).unwrap_or_default();
    (prefix.trim_end_matches(['_', '-', '.']).into(), subject)
}

/// Whether a file is named as rocprofv3 names its files.
pub fn has_subject(path: &Path) -> bool {
    !split(path).1.is_empty()
}

/// Whether a file of statistics adds to a set that has these other files.
fn is_needed(statistics: &Path, others: &[(PathBuf, Format)]) -> bool {
    let subject = split(statistics).1.trim_end_matches("_api");
    let is_its_trace = |(path, format): &(PathBuf, Format)| {
        *format != Format::Statistics && split(path).1.trim_end_matches("_api") == subject
    };
    ["kernel", "hip", "hsa", "marker", "rccl", "memory_copy", ""].contains(&subject)
        && !others.iter().any(is_its_trace)
}

/// The sets in order of name. Files that repeat another's records are left out.
pub fn group(mut files: Vec<(PathBuf, Format)>) -> Vec<Set> {
    files.sort_by_cached_key(|(path, format)| (*format, paths::with_padded_numbers(path)));
    let mut groups = IndexMap::<_, Vec<_>>::default();
    for (path, format) in files {
        let (folder, (prefix, subject)) = (paths::folder_of(&path), split(&path));
        let stands_alone = subject.is_empty() && format < Format::Csv(Table::Agents);
        let folder = folder.canonicalize().unwrap_or(folder.into());
        groups
            .entry((folder, prefix, stands_alone.then(|| path.clone())))
            .or_default()
            .push((path, format));
    }
    let mut sets = Vec::new();
    for ((_, prefix, _), mut files) in groups {
        if files[0].1 < Format::Csv(Table::Agents) {
            let repeats = files.drain(1..).map(|(path, _)| path).collect();
            sets.push(Set { repeats, ..Set::of(files, &prefix) });
            continue;
        }
        let all = files.clone();
        files.retain(|(path, format)| match format {
            Format::Statistics => is_needed(path, &all),
            _ => *format != Format::Csv(Table::Other),
        });
        // Two lists of dispatches of one kind are two runs' or two processes'.
        for table in [Table::Counters, Table::Kernels] {
            let is_such = |file: &(PathBuf, Format)| file.1 == Format::Csv(table);
            if files.iter().filter(|file| is_such(file)).count() > 1 {
                let apart = files.extract_if(.., |file| is_such(file));
                sets.extend(apart.map(|file| Set::of(vec![file], "")));
            }
        }
        // With a fixed prefix, a run that collects counters leaves an earlier run's trace in place.
        let find = |table| files.iter().position(|file| file.1 == Format::Csv(table));
        if let Some((counters, kernels)) = find(Table::Counters).zip(find(Table::Kernels))
            && csv::are_of_two_runs(&files[counters].0, &files[kernels].0)
        {
            sets.push(Set::of(vec![files.remove(counters)], &prefix));
        }
        if files.iter().any(|file| file.1 != Format::Csv(Table::Agents)) {
            sets.push(Set::of(files, &prefix));
        }
    }
    sets.sort_by_cached_key(|set| paths::with_padded_numbers(&set.path));
    sets
}

/// Keeps the sets that `task`, of `tasks` from 0, is to read. The passes of a rank stay together, so
/// without ranks in their names, sets that may be passes all go to task 0.
pub fn keep_share(sets: &mut Vec<Set>, task: u32, tasks: u32) {
    let has_ranks = sets.iter().all(|set| set.rank.is_some());
    // Sets with different labels may be separate runs, which only a task that has both can tell.
    let belong_together = !has_ranks
        && sets.iter().any(|set| {
            set.pass.is_some() || set.label() != sets[0].label() || set.may_have_counters()
        });
    share::keep(sets, (task, tasks), |at, set| match set.rank.filter(|_| has_ranks) {
        Some(rank) => rank as usize,
        None if belong_together => 0,
        None => at,
    });
}

impl Set {
    /// Its name without the digits, which is the same for all ranks of a run.
    pub fn label(&self) -> String {
        split(&self.files[0].0).0.replace(char::is_numeric, "")
    }

    fn may_have_counters(&self) -> bool {
        self.files.iter().any(|(path, format)| match format {
            Format::Rocpd => rocpd::may_have_counters(path),
            Format::Json => json::may_have_counters(path),
            _ => *format == Format::Csv(Table::Counters),
        })
    }

    fn of(files: Vec<(PathBuf, Format)>, prefix: &str) -> Self {
        let first = &files[0].0;
        let path = match files.len() {
            1 => first.clone(),
            _ if prefix.is_empty() => paths::folder_of(first).into(),
            _ => {
                // The prefix is in lower case, so its spelling is taken from the file's name.
                let name = file::name(first).to_string_lossy();
                first.with_file_name(format!("{}_*", name.get(..prefix.len()).unwrap_or(prefix)))
            }
        };
        let pass = ["pmc", "pass"].into_iter().find_map(|word| paths::number_after(word, first));
        Self {
            path,
            pid: prefix.parse().ok(),
            rank: paths::number_after("rank", first),
            pass,
            files,
            repeats: Vec::new(),
            is_named: true,
        }
    }
}
