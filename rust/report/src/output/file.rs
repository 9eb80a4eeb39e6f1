//! Files that appear whole or not at all, and never in place of raw data.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use super::Written;
use crate::read::folder_of;
use crate::{Error, Progress, Run, parallel};

/// Rows are formatted in batches of about this many values, which fit a core's cache.
const BATCH_VALUES: usize = 16_384;

/// The files of one request.
pub struct Outputs<'a> {
    run: &'a Run,
    stem: &'a Path,
    progress: &'a dyn Progress,
    written: Mutex<Written>,
}

/// An output that does not have its name yet.
pub struct OutputFile<'a> {
    temporary: NamedTempFile,
    pub progress: &'a dyn Progress,
}

impl<'a> Outputs<'a> {
    pub fn new(run: &'a Run, stem: &'a Path, progress: &'a dyn Progress) -> Self {
        Self { run, stem, progress, written: Mutex::default() }
    }

    fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn warn(&self, warning: String) {
        self.written().warnings.push(warning);
    }

    /// Makes the file with this ending, if `fill` succeeds.
    pub fn create(&self, ending: &str, fill: impl FnOnce(&mut OutputFile) -> io::Result<()>) {
        debug_assert!(super::ENDINGS.contains(&ending));
        let mut path = self.stem.as_os_str().to_owned();
        path.push(ending);
        let path = PathBuf::from(path);
        match self.try_create(&path, fill) {
            Ok(()) => self.written().files.push(path),
            Err(cause) => self.written().errors.push(Error::Write(path, cause)),
        }
    }

    fn try_create(
        &self,
        path: &Path,
        fill: impl FnOnce(&mut OutputFile) -> io::Result<()>,
    ) -> io::Result<()> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        if let existing @ Some(_) = identity(path)
            && self.run.raw_files.iter().any(|raw| identity(raw) == existing)
        {
            return Err(io::Error::other(
                "it is one of the run's raw files, or belongs to an input",
            ));
        }
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it exists and is not a regular file"));
        }
        // A link stays a link, and the file that it leads to is replaced.
        let path = fs::canonicalize(path).unwrap_or(path.into());
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(".rocprof-rs-")
            .suffix(".partial")
            .permissions(Permissions::from_mode(0o666));
        let temporary = builder.tempfile_in(folder_of(&path)).map_err(|cause| cause.kind())?;
        let mut file = OutputFile { temporary, progress: self.progress };
        fill(&mut file)?;
        file.temporary.persist(path)?;
        Ok(())
    }

    pub fn finish(self) -> Written {
        let mut written = std::mem::take(&mut *self.written());
        written.files.sort();
        written
    }
}

impl OutputFile<'_> {
    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Writes `rows` rows of `width` values, which `format` turns into text on several cores.
    pub fn write_rows(
        &mut self,
        rows: usize,
        width: usize,
        format: impl Fn(&mut Vec<u8>, Range<usize>) + Sync,
    ) -> io::Result<()> {
        let step = BATCH_VALUES.div_ceil(width);
        let mut batches = (0..rows).step_by(step).map(|start| start..rows.min(start + step));
        parallel::in_order(
            |_| Ok(batches.next()),
            |text: &mut Vec<u8>, batch| {
                text.clear();
                format(text, batch.clone());
                batch.len() as u64
            },
            |text, rows| self.write_all(text).map(|()| self.progress.advance(rows)),
        )
    }
}

impl Write for OutputFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temporary.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
