//! Keeps two simultaneous runs from writing outputs of the same name.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

/// A locked file beside the outputs. The lock is released when the process ends, so it is never
/// stale.
pub struct NameLock {
    path: PathBuf,
    _lock: Option<File>,
}

impl NameLock {
    /// Returns `None` if another run holds the name. Always succeeds on a file system without
    /// locks. `folder` must exist and contain `stem`.
    pub fn acquire(folder: &Path, stem: &Path) -> Option<Self> {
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

impl Drop for NameLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
