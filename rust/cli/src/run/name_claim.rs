//! Tells a run that another one is about to write outputs of the same name.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

/// A locked file beside the outputs. The lock ends with the process, so none is ever stale.
pub struct NameClaim {
    path: PathBuf,
    _lock: Option<File>,
}

impl NameClaim {
    /// `None` if another run has the name. Where files cannot be locked, every name is free.
    /// `folder` exists, and `stem` is in or below it.
    pub fn on(folder: &Path, stem: &Path) -> Option<Self> {
        let whole = Path::new(".").join(stem);
        let name = whole.strip_prefix(folder).unwrap_or(stem).as_os_str();
        let path =
            folder.join(format!(".rocprof-rs-{:x}.lock", md5::compute(name.as_encoded_bytes())));
        match File::options().append(true).create(true).open(&path) {
            Ok(file) if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) => None,
            opened => Some(Self { path, _lock: opened.ok() }),
        }
    }
}

impl Drop for NameClaim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
