//! `<number>_run.json`: what a report needs to know about the process behind a results file.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::results::Layout;
use crate::{InfoFile, file_name};

/// Changes when a field is removed or takes another meaning; a new field does not change it.
pub const FORMAT_VERSION: u32 = 1;

/// The contents of the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInfo {
    /// [`FORMAT_VERSION`] when the file was written.
    pub format_version: u32,
    /// False while the process runs, and so after it was killed. The counts are then out of date.
    pub finished: bool,
    /// What became of the dispatches.
    pub dispatches: Counts,
    /// The name of the results file, which is in the same folder.
    pub results: String,
    /// The layout of its dispatch lines.
    pub layout: Layout,
    /// The machine's name.
    pub host: String,
    /// The process id.
    pub pid: u32,
    /// The MPI or Slurm rank, if the process has one.
    pub rank: Option<u32>,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The GPUs that the process sees, in the order in which the `gpu` filter counts them.
    pub gpus: Vec<GpuInfo>,
    /// The sets of counters that took turns over each kernel's dispatches, if any did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counter_sets: Vec<Vec<String>>,
}

/// What became of a process's dispatches: `seen = filtered + written + lost`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// All that the host reported.
    pub seen: u64,
    /// Those left out on request, or because their GPU lacks the counters.
    pub filtered: u64,
    /// Those in the results file.
    pub written: u64,
    /// Those that should be there and are not.
    pub lost: u64,
}

/// One GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuInfo {
    /// The driver's node id, which is `gpu-id` from ROCm 5.4.
    pub node_id: u32,
    /// The instruction set, such as `gfx90a`.
    pub target: String,
    /// The product's name.
    pub name: String,
    /// Its compute units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cus: Option<u32>,
    /// Their highest clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_mhz: Option<u32>,
}

/// The open file.
pub type RunInfoFile = InfoFile<RunInfo>;

impl RunInfoFile {
    /// Creates the file beside the results file that `info` names, which is in `folder`.
    pub fn create(folder: &Path, info: RunInfo) -> io::Result<Self> {
        let prefix = info.results.trim_end_matches(file_name::RESULTS);
        Self::at(folder.join([prefix, file_name::RUN_INFO].concat()), info)
    }

    /// Stores the latest counts.
    pub fn update(&mut self, dispatches: Counts, finished: bool) -> io::Result<()> {
        self.change(|info| (info.dispatches, info.finished) = (dispatches, finished))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file as version 1 wrote it. It must open, whole, in every later release.
    const VERSION_1: &str = r#"{
      "format_version": 1, "finished": true,
      "dispatches": {"seen": 9, "filtered": 2, "written": 6, "lost": 1},
      "results": "77_results.txt", "layout": "5.3", "host": "node7", "pid": 77, "rank": 3,
      "command": ["./app", "a \"b\""],
      "gpus": [{"node_id": 2, "target": "gfx90a", "name": "AMD Instinct MI210"}]
    }"#;

    #[test]
    fn version_1_opens_whole() {
        let info: RunInfo = serde_json::from_str(VERSION_1).unwrap();
        let stored: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
        assert_eq!(serde_json::to_value(&info).unwrap(), stored);
    }

    #[test]
    fn an_update_never_grows_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("77_run.json");
        let mut file =
            RunInfoFile::create(folder.path(), serde_json::from_str(VERSION_1).unwrap()).unwrap();
        let length = path.metadata().unwrap().len();
        let most = Counts { seen: u64::MAX, filtered: u64::MAX, written: u64::MAX, lost: u64::MAX };
        for counts in [most, Counts::default()] {
            file.update(counts, false).unwrap();
            let text = std::fs::read(&path).unwrap();
            assert_eq!(text.len() as u64, length);
            assert_eq!(serde_json::from_slice::<RunInfo>(&text).unwrap().dispatches, counts);
        }
    }
}
