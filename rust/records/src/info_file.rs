//! A small JSON file about a process, kept open so that it can be updated on a full disk.

use std::io;
use std::path::PathBuf;

use serde::Serialize;

use crate::RecordFile;

/// Room for the counts to grow to twenty digits each without growing the file.
const SPARE_BYTES: usize = 128;

/// The file and its contents.
#[derive(Debug)]
pub struct InfoFile<T> {
    file: RecordFile,
    info: T,
}

impl<T: Serialize> InfoFile<T> {
    pub(crate) fn at(path: PathBuf, info: T) -> io::Result<Self> {
        let mut file = RecordFile::create(path)?;
        let mut text = serde_json::to_vec_pretty(&info)?;
        text.resize(text.len() + SPARE_BYTES, b' ');
        if let Err(error) = file.append(&text) {
            // An empty file would not be JSON.
            let _ = std::fs::remove_file(file.path());
            return Err(error);
        }
        Ok(Self { file, info })
    }

    /// Changes the contents, and stores them.
    pub fn change(&mut self, change: impl FnOnce(&mut T)) -> io::Result<()> {
        change(&mut self.info);
        self.file.overwrite(serde_json::to_vec_pretty(&self.info)?)
    }
}
