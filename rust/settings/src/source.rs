//! Reads a hand-edited text file, in UTF-8 or in UTF-16 with a byte-order mark.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The size limit of one input with its includes. AMD's metric definitions take 0.2 MiB.
pub const MAX_BYTES: usize = 4 << 20;

/// Returns the file's text with LF line endings, and subtracts its size from `budget`.
pub fn read(path: &Path, budget: &mut usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(*budget as u64 + 1).read_to_end(&mut bytes)?;
    *budget = budget.checked_sub(bytes.len()).ok_or_else(|| {
        io::Error::other(format!("the input is larger than the limit of {} MiB", MAX_BYTES >> 20))
    })?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}
