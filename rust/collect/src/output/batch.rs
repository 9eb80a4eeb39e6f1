//! Records that are waiting to be written with one system call.

use std::io;

use rocprof_guest::os;
use rocprof_records::RecordFile;

#[derive(Default)]
pub struct Batch {
    text: Vec<u8>,
    records: u64,
}

/// A write that failed, perhaps after some of its records.
pub struct PartialWrite {
    pub written: u64,
    pub error: io::Error,
}

impl From<io::Error> for PartialWrite {
    fn from(error: io::Error) -> Self {
        Self { written: 0, error }
    }
}

impl Batch {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { text: Vec::with_capacity(bytes), records: 0 }
    }

    /// Adds the record that `format` appends: one line, and perhaps indented lines after it.
    #[inline]
    pub fn push(&mut self, format: impl FnOnce(&mut Vec<u8>)) {
        format(&mut self.text);
        self.records += 1;
    }

    /// Adds text that does not count as a record.
    pub fn push_heading(&mut self, format: impl FnOnce(&mut Vec<u8>)) {
        format(&mut self.text);
    }

    #[inline]
    pub fn records(&self) -> u64 {
        self.records
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.text.clear();
        self.records = 0;
    }

    /// If the file has no room for the whole batch, it gets the records that fit.
    #[inline]
    pub fn append_to(&self, file: &mut RecordFile) -> Result<(), PartialWrite> {
        file.append(&self.text).or_else(|_| self.append_each(file))
    }

    #[cold]
    fn append_each(&self, file: &mut RecordFile) -> Result<(), PartialWrite> {
        let records = self.text.chunk_by(|&byte, &next| byte != b'\n' || next == b' ');
        for (count, record) in (0..).zip(records) {
            // A file of headings has lines but no records.
            let written = self.records.min(count);
            file.append(record).map_err(|error| PartialWrite { written, error })?;
        }
        Ok(())
    }

    pub fn print(&self) -> Result<(), PartialWrite> {
        Ok(os::write_stdout(&self.text)?)
    }
}
