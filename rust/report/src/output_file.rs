//! Files that appear whole or not at all, and never in place of raw data.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use parking_lot::Mutex;
use rocprof_model::Run;
use rocprof_parallel::Progress;
use tempfile::NamedTempFile;

/// The endings of all formats' files.
pub const ENDINGS: [&str; 15] = [
    ".csv",
    ".stats.csv",
    ".hip_stats.csv",
    ".hsa_stats.csv",
    ".copy_stats.csv",
    ".db",
    ".json",
    ".sysinfo.txt",
    ".html",
    ".pftrace",
    ".summary.csv",
    ".summary.json",
    ".critical_path.csv",
    ".parquet",
    ".gpus.csv",
];

/// An output has a name with this prefix and this suffix until it is whole.
pub const PARTIAL_PREFIX: &str = ".rocprof-rs-";
pub const PARTIAL_SUFFIX: &str = ".partial";

/// Why an output could not be made.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {0}: {1}")]
pub struct WriteError(PathBuf, io::Error);

/// What became of a request. One output's failure does not stop the others.
#[derive(Debug, Default)]
pub struct Written {
    /// The files, which are whole.
    pub files: Vec<PathBuf>,
    /// The dataset of which this task has written its share, if another task will complete it.
    pub left_to_other_tasks: Option<PathBuf>,
    /// What they lack.
    pub warnings: Vec<String>,
    /// Why others were not written. Any earlier files of their names are as they were.
    pub errors: Vec<WriteError>,
}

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

    pub fn warn(&self, warning: String) {
        self.written.lock().warnings.push(warning);
    }

    /// Makes the file with this ending, if `fill` succeeds.
    pub fn create(&self, ending: &str, fill: impl FnOnce(&mut OutputFile) -> io::Result<()>) {
        self.create_with(ending, |path| self.try_create(path, fill).map(|()| true));
    }

    /// Makes an output that is no single file. `create` returns whether it is complete.
    pub fn create_with(&self, ending: &str, create: impl FnOnce(&Path) -> io::Result<bool>) {
        debug_assert!(ENDINGS.contains(&ending));
        let mut path = self.stem.as_os_str().to_owned();
        path.push(ending);
        let path = PathBuf::from(path);
        match create(&path) {
            Ok(true) => self.written.lock().files.push(path),
            Ok(false) => self.written.lock().left_to_other_tasks = Some(path),
            Err(cause) => self.written.lock().errors.push(WriteError(path, cause)),
        }
    }

    fn try_create(
        &self,
        path: &Path,
        fill: impl FnOnce(&mut OutputFile) -> io::Result<()>,
    ) -> io::Result<()> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        if let existing @ Some(_) = identity(path)
            && self.run.input_files.iter().any(|raw| identity(raw) == existing)
        {
            return Err(io::Error::other(
                "it is one of the run's raw files, or belongs to an input",
            ));
        }
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it exists and is not a regular file"));
        }
        // A link stays a link, and the file that it leads to is replaced.
        let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
        let temporary = temporary_file_in(path.parent().unwrap_or(&path))?;
        let mut file = OutputFile { temporary, progress: self.progress };
        fill(&mut file)?;
        file.temporary.persist(path)?;
        Ok(())
    }

    pub fn finish(self) -> Written {
        let mut written = self.written.into_inner();
        written.files.sort();
        written
    }
}

/// A file with the usual permissions, which is removed unless it gets another name.
pub fn temporary_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(PARTIAL_PREFIX)
        .suffix(PARTIAL_SUFFIX)
        .permissions(Permissions::from_mode(0o666));
    Ok(builder.tempfile_in(folder).map_err(|cause| cause.kind())?)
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
        rocprof_parallel::in_order(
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
