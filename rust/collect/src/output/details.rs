//! The mangled names and the dimensions that go beside a process's dispatch records.

use std::path::{Path, PathBuf};
use std::{fs, io};

use indexmap::IndexMap;
use log::warn;
use rocprof_records::RecordFile;
use rocprof_records::details::{Detail, FORMAT_VERSION};
use rocprof_records::results::Launch;

/// The last dimensions that were stored for each name in the records.
#[derive(Default)]
pub struct Shapes(IndexMap<Box<[u8]>, Option<Shape>>);

/// The grid's y and z, and the workgroup.
type Shape = ([u32; 2], [u16; 3]);

impl Shapes {
    /// The number of a name, which is added if it is new.
    pub fn number(&mut self, name: &[u8]) -> usize {
        let entry = self.0.entry(name.into());
        let number = entry.index();
        entry.or_default();
        number
    }

    /// Whether a launch needs a line. Launches must come in the order of their indexes.
    #[inline]
    pub fn changes(&mut self, number: usize, launch: &Launch) -> bool {
        let shape = Some(([launch.grid[1], launch.grid[2]], launch.workgroup));
        std::mem::replace(&mut self.0[number], shape) != shape
    }
}

/// The line that gives a launch's dimensions.
pub fn shape(kernel: usize, &Launch { index, grid: [_, y, z], workgroup, .. }: &Launch) -> Detail {
    Detail::Shape { index: index.0, kernel, grid_yz: [y, z], workgroup }
}

/// The file is created when it gets its first line.
#[derive(Default)]
pub struct DetailsFile {
    /// `None` if nothing is to be written.
    path: Option<PathBuf>,
    file: Option<RecordFile>,
    buffer: Vec<u8>,
}

impl DetailsFile {
    pub fn at(path: PathBuf) -> Self {
        Self { path: Some(path), ..Self::default() }
    }

    /// A missing line would give later dispatches wrong dimensions, so a failure removes the file.
    pub fn write(&mut self, detail: &Detail) {
        let Some(path) = self.path.take() else { return };
        match self.append(&path, detail) {
            Ok(()) => self.path = Some(path),
            Err(error) => {
                let _ = self.file.take().map(|_| fs::remove_file(&path));
                let path = path.display();
                warn!(
                    "cannot write '{path}': {error}. The records will lack mangled names and \
                        dimensions"
                );
            }
        }
    }

    fn append(&mut self, path: &Path, detail: &Detail) -> io::Result<()> {
        self.buffer.clear();
        let file = match &mut self.file {
            Some(file) => file,
            absent => {
                Detail::FormatVersion(FORMAT_VERSION).write(&mut self.buffer);
                absent.insert(RecordFile::create(path.into())?)
            }
        };
        detail.write(&mut self.buffer);
        file.append(&self.buffer)
    }
}
