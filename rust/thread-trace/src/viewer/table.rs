//! Rows that are kept on disk, engine by engine, until their file can be written.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::Serialize;
use tempfile::SpooledTempFile;

/// A temporary file that stays in memory while it is small. It spills to the output folder, because
/// `/tmp` may be in memory too.
pub fn scratch_file(folder: &Path) -> SpooledTempFile {
    tempfile::spooled_tempfile_in(1 << 18, folder)
}

/// One engine's rows.
#[derive(Clone, Copy)]
pub struct Part {
    offset: u64,
    length: u64,
    pub rows: u64,
    /// The first and the last time in them.
    pub begin: i64,
    pub end: i64,
}

pub struct Table {
    file: BufWriter<SpooledTempFile>,
    length: u64,
    parts: BTreeMap<u32, Part>,
    row: Vec<u8>,
}

impl Table {
    pub fn new(folder: &Path) -> Self {
        Self {
            file: BufWriter::new(scratch_file(folder)),
            length: 0,
            parts: BTreeMap::new(),
            row: Vec::new(),
        }
    }

    /// An engine's rows must all come before the next engine's.
    pub fn push(
        &mut self,
        engine: u32,
        (begin, end): (i64, i64),
        row: &impl Serialize,
    ) -> io::Result<()> {
        let empty = Part { offset: self.length, length: 0, rows: 0, begin, end };
        let part = self.parts.entry(engine).or_insert(empty);
        self.row.clear();
        self.row.push(if part.rows == 0 { b'[' } else { b',' });
        serde_json::to_writer(&mut self.row, row)?;
        self.length += self.row.len() as u64;
        part.length = self.length - part.offset;
        part.rows += 1;
        (part.begin, part.end) = (part.begin.min(begin), part.end.max(end));
        self.file.write_all(&self.row)
    }

    /// Sorted by engine number as a string, which is the order of the JSON keys.
    pub fn parts(&self) -> Vec<(u32, Part)> {
        let mut parts: Vec<_> = self.parts.iter().map(|(&engine, &part)| (engine, part)).collect();
        parts.sort_by_cached_key(|(engine, _)| engine.to_string());
        parts
    }

    /// Writes the rows as a list. None may be pushed afterwards.
    pub fn copy(&mut self, part: Part, to: &mut impl Write) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(part.offset))?;
        io::copy(&mut self.file.get_mut().take(part.length), to)?;
        to.write_all(b"]")
    }

    /// Writes `"<prefix><engine>":[rows]` for each engine, with commas between.
    pub fn copy_all(&mut self, prefix: &str, to: &mut impl Write) -> io::Result<()> {
        for (index, (engine, part)) in self.parts().into_iter().enumerate() {
            write!(to, "{}\"{prefix}{engine}\":", if index == 0 { "" } else { "," })?;
            self.copy(part, to)?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}
