//! The few fields that we need from rocprofv3's `<prefix>_results.json`, which may be gigabytes
//! long.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Results>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Results {
    pub code_objects: Vec<Load>,
    strings: Strings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Load {
    pub code_object_id: u64,
    pub uri: String,
    pub load_base: Option<u64>,
    pub load_delta: Option<i64>,
    pub load_size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strings {
    #[serde(alias = "att_files")]
    att_filenames: Vec<serde_json::Value>,
    code_object_snapshot_filenames: Vec<String>,
    code_object_snapshot_files: Vec<Snapshot>,
}

#[derive(Deserialize)]
struct Snapshot {
    key: u64,
    value: String,
}

/// Drops the folders, which are those of the machine that recorded the trace.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Results {
    pub fn read(path: &Path) -> io::Result<Self> {
        let text = DecodeReaderBytesBuilder::new().build(File::open(path)?);
        let document: Document = serde_json::from_reader(BufReader::new(text))?;
        Ok(document.processes.into_iter().next().unwrap_or_default())
    }

    pub fn trace_names(&self) -> impl Iterator<Item = &str> {
        self.strings.att_filenames.iter().filter_map(|name| name.as_str().map(file_name))
    }

    /// The name of the copy that was made of a code object.
    pub fn snapshot_name(&self, id: u64) -> Option<&str> {
        let older = self.strings.code_object_snapshot_files.iter().find(|entry| entry.key == id);
        let name = self.strings.code_object_snapshot_filenames.get(id as usize);
        name.or(older.map(|entry| &entry.value)).map(|name| file_name(name))
    }
}
