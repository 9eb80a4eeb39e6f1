//! Lets only one of a run's processes print a warning that many of them have.
//!
//! The first to create a file that is named after the text prints it. That is atomic on network file
//! systems too, and no process waits.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process;

use crate::identity::inherited;

/// The variable that names the run's folder of such files. The first warning creates the folder.
pub const FOLDER: &str = "ROCP_WARNINGS_DIR";

/// A run's record of the warnings that have been printed.
pub struct Once {
    folder: PathBuf,
    /// This rank's raw folder, which differs between warnings that are otherwise the same.
    own_folder: String,
}

impl Once {
    /// `own_folder` is where this rank's raw files are.
    pub fn new(folder: PathBuf, own_folder: &Path) -> Self {
        Self { folder, own_folder: own_folder.to_string_lossy().into() }
    }

    pub(super) fn of_this_run() -> Option<Self> {
        Some(Self::new(inherited(FOLDER)?.into(), inherited("ROCPROFILER_SESS")?.as_ref()))
    }

    /// Whether no process has had this text yet, apart from its pid and folder. If that cannot be
    /// told, the text is printed.
    pub fn is_first(&self, text: &str) -> bool {
        let (text, pid) = (text.replace(&self.own_folder, ""), process::id());
        let text = text.replace(&format!("process {pid}"), "").replace(&format!("[{pid}]"), "");
        let mut hasher = DefaultHasher::new();
        hasher.write(text.as_bytes());
        let _ = fs::create_dir(&self.folder);
        let created = File::create_new(self.folder.join(format!("{:016x}", hasher.finish())));
        !created.is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }
}
