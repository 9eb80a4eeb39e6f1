//! What the names of a raw folder and of those above it say.
//!
//! The `rocprof` script and `rocprof-rs run` write `rpl_data_<run>/input<N>_results_<time>`. Under
//! a launcher, the latter puts a folder `rank<R>` between the two.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rocprof_model::Run;

#[derive(Debug, Default)]
pub struct Layout {
    /// The `N` of a folder `input<N>*`, and the folder whose passes are numbered so.
    pub input: Option<(PathBuf, u64)>,
    pub rank: Option<u32>,
    /// The folder `rpl_data_*` above it.
    run: Option<PathBuf>,
}

fn after<'a>(prefix: &str, path: &'a Path) -> Option<&'a str> {
    path.file_name()?.to_str()?.strip_prefix(prefix)
}

impl Layout {
    pub fn of(folder: &Path) -> Self {
        let Ok(folder) = folder.canonicalize() else { return Self::default() };
        let parent = folder.parent().unwrap_or(&folder);
        let rank_of = |path| after("rank", path)?.parse().ok();
        let top = parent.parent().filter(|_| rank_of(parent).is_some()).unwrap_or(parent);
        let digits = after("input", &folder)
            .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        Self {
            input: digits.and_then(|digits| Some((top.into(), digits.parse().ok()?))),
            rank: rank_of(&folder).or(rank_of(parent)),
            run: after("rpl_data_", top).map(|_| top.into()),
        }
    }
}

/// A warning if one pass has two `rpl_data_*` folders that no ranks tell apart.
pub fn mixed_runs(run: &Run, layouts: &[Layout]) -> Option<String> {
    let mut first_with = HashMap::default();
    let mut ranks: Vec<_> = run.sources.iter().map(|source| source.rank).collect();
    for process in &run.processes {
        let rank = &mut ranks[process.source as usize];
        *rank = rank.iter().copied().chain(process.rank).min();
    }
    layouts.iter().zip(ranks).zip(&run.sources).find_map(|((layout, rank), source)| {
        let own = layout.run.as_ref()?;
        let first = *first_with.entry((source.pass, rank)).or_insert(own);
        (first != own).then(|| crate::error::mixed_runs_warning(first, own))
    })
}
