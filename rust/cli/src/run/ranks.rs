//! Decides which ranks of a launch write a report, and which one prints the summary.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use log::{error, info, warn};
use rocprof_launch::{Rank, RankGroup};
use rocprof_settings::tags::Scope;

use super::outputs::{Outputs, ReportStatus};
use super::raw::{self, RawFolder};

/// This rank's groups. In each, a rank's data file holds the path of its raw folder.
pub struct Ranks {
    /// The ranks that share this one's outputs, unless those have the rank in their name.
    same_name: Option<RankGroup>,
    /// The ranks that share this one's raw folder.
    launch: RankGroup,
    /// A folder with a file for each name that those ranks give their outputs.
    names: PathBuf,
    size: Option<u32>,
}

impl Ranks {
    /// Returns `None` if the ranks have no way to find each other.
    pub fn join(rank: &Rank, outputs: &Outputs, raw: &RawFolder) -> anyhow::Result<Option<Self>> {
        let Some(launch_id) = &rank.launch_id else { return Ok(None) };
        let join = |first: &Path| {
            let group = RankGroup::join(rank.number, "path", |run| raw::numbered(first, run))?;
            fs::write(group.data_file(rank.number), raw.folder.as_os_str().as_bytes())?;
            io::Result::Ok(group)
        };
        let stem = &outputs.stem;
        let mut name = stem.file_name().unwrap_or_default().to_owned();
        name.push(".ranks");
        let beside = stem.with_file_name(format!("{}{launch_id}", raw::PREFIX)).join(name);
        let same_name = (outputs.scope < Scope::Rank).then(|| join(&beside)).transpose();
        let same_name =
            same_name.with_context(|| format!("cannot write beside {}", stem.display()))?;

        let names = raw.root.join(".names");
        let digest = format!("{:x}", md5::compute(stem.as_os_str().as_bytes()));
        let launch = (fs::create_dir_all(&names).and_then(|()| fs::write(names.join(digest), "")))
            .and_then(|()| join(&raw.root.join(".ranks")))
            .with_context(|| format!("cannot write into {}", raw.root.display()))?;
        Ok(Some(Self { same_name, launch, names, size: rank.size }))
    }

    /// Returns `None` if other ranks do all the reporting. If the ranks' outputs have several names,
    /// each report is silent, and the last rank prints one summary of all.
    pub fn report(&self, outputs: &Outputs, raw: &RawFolder) -> Option<ReportStatus> {
        let names_differ = || fs::read_dir(&self.names).is_ok_and(|it| it.take(2).count() == 2);
        let silent = outputs.without_summary();
        let own = || if names_differ() { &silent } else { outputs };
        let written = match &self.same_name {
            Some(group) => if_last(group, |ranks| {
                self.report_on(ranks, !names_differ(), |folders| own().write(folders))
            }),
            None => Some(own().write_own(raw)),
        };
        let summarized = if_last(&self.launch, |ranks| match names_differ() {
            true => self.report_on(ranks, true, |folders| outputs.summarize(folders)),
            false => ReportStatus::Clean,
        });
        written.max(summarized)
    }

    fn report_on(
        &self,
        raw_folders: Vec<PathBuf>,
        prints_count: bool,
        report: impl FnOnce(&[PathBuf]) -> ReportStatus,
    ) -> ReportStatus {
        let (present, absent): (Vec<_>, Vec<_>) =
            raw_folders.into_iter().partition(|folder| folder.is_dir());
        if prints_count {
            let of_size = self.size.map_or(String::new(), |size| format!(" of {size}"));
            info!("reporting on {}{of_size} ranks", present.len());
        }
        let report_status = report(&present);
        let Some(first) = absent.first() else { return report_status };
        let (count, first) = (absent.len(), first.display());
        warn!("left out {count} ranks whose raw files this machine lacks, such as {first}");
        report_status.max(ReportStatus::HadWarnings)
    }
}

/// Leaves the group. If no other rank is running, reports on the raw folders of all.
fn if_last(
    group: &RankGroup,
    report: impl Fn(Vec<PathBuf>) -> ReportStatus,
) -> Option<ReportStatus> {
    let leave = || {
        let Some(mut ranks) = group.leave()? else { return Ok(None) };
        loop {
            let raw_folder =
                |&rank| Ok(OsString::from_vec(fs::read(group.data_file(rank))?).into());
            let report_status = report(ranks.iter().map(raw_folder).collect::<io::Result<_>>()?);
            // A late rank may have finished meanwhile, and we may have overwritten its report.
            let finished = group.finished_ranks()?;
            if finished == ranks {
                return io::Result::Ok(Some(report_status));
            }
            ranks = finished;
        }
    };
    leave().unwrap_or_else(|error| {
        error!("cannot tell which ranks have finished: {error}");
        Some(ReportStatus::Failed)
    })
}
