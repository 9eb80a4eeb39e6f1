//! `<number>_process.json`: what a report needs to know about the process behind a set of traces.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{InfoFile, file_name};

/// Changes when a field is removed or takes another meaning; a new field does not change it.
pub const FORMAT_VERSION: u32 = 1;

/// The contents of the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessInfo {
    /// [`FORMAT_VERSION`] when the file was written.
    pub format_version: u32,
    /// False while the process runs, and so after it was killed. The records that roctracer
    /// still held are then lost, and the counts are out of date.
    pub finished: bool,
    /// What became of the records that roctracer delivered.
    pub records: Counts,
    /// The machine's name.
    pub host: String,
    /// The process id.
    pub pid: u32,
    /// The MPI or Slurm rank, if the process has one.
    pub rank: Option<u32>,
    /// The program and its arguments.
    pub command: Vec<String>,
}

/// What became of the records that roctracer delivered. Each is in one of the counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Those in the trace files.
    pub written: u64,
    /// HIP operations that belong to no traced call, which `tblextr.py` cannot read.
    pub uncorrelated: u64,
    /// Those that could not be written or are of a kind that has no file, and the kernels that HIP
    /// had not reported when the wait at the program's end ran out.
    pub lost: u64,
}

impl ProcessInfo {
    /// Creates the file beside the traces whose names begin with `number`.
    pub fn create(self, folder: &Path, number: u64) -> io::Result<InfoFile<Self>> {
        InfoFile::at(folder.join(file_name::numbered(number, file_name::PROCESS_INFO)), self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file as version 1 wrote it. It must open, whole, in every later release.
    const VERSION_1: &str = r#"{
      "format_version": 1, "finished": true,
      "records": {"written": 6, "uncorrelated": 2, "lost": 1},
      "host": "node7", "pid": 77, "rank": 3, "command": ["./app", "a \"b\""]
    }"#;

    #[test]
    fn version_1_opens_whole() {
        let info: ProcessInfo = serde_json::from_str(VERSION_1).unwrap();
        let stored: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
        assert_eq!(serde_json::to_value(&info).unwrap(), stored);
    }
}
