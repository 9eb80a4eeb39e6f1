//! Records that are waiting to be written with one system call.

use std::io;

use rocprof_guest::os;
use rocprof_records::RecordFile;

#[derive(Default)]
pub struct Batch {
    text: Vec<u8>,
    /// The offset in `text` at which each record ends.
    ends: Vec<usize>,
}

/// A write that failed, perhaps after some of its records.
pub struct PartialWrite {
    pub written: usize,
    pub error: io::Error,
}

impl From<io::Error> for PartialWrite {
    fn from(error: io::Error) -> Self {
        Self { written: 0, error }
    }
}

impl Batch {
    pub fn with_capacity(bytes: usize, records: usize) -> Self {
        Self { text: Vec::with_capacity(bytes), ends: Vec::with_capacity(records) }
    }

    /// Adds the record that `format` appends.
    #[inline]
    pub fn push(&mut self, format: impl FnOnce(&mut Vec<u8>)) {
        format(&mut self.text);
        self.ends.push(self.text.len());
    }

    /// Adds text that does not count as a record.
    pub fn push_heading(&mut self, format: impl FnOnce(&mut Vec<u8>)) {
        format(&mut self.text);
    }

    #[inline]
    pub fn records(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    /// If the file has no room for the whole batch, it gets the records that fit.
    #[inline]
    pub fn append_to(&self, file: &mut RecordFile) -> Result<(), PartialWrite> {
        file.append(&self.text).or_else(|_| self.append_each(file))
    }

    #[cold]
    fn append_each(&self, file: &mut RecordFile) -> Result<(), PartialWrite> {
        let mut start = 0;
        // The last piece is a heading that no record follows, or is empty.
        for (written, &end) in self.ends.iter().chain([&self.text.len()]).enumerate() {
            file.append(&self.text[start..end]).map_err(|error| PartialWrite { written, error })?;
            start = end;
        }
        Ok(())
    }

    pub fn print(&self) -> Result<(), PartialWrite> {
        Ok(os::write_stdout(&self.text)?)
    }
}
