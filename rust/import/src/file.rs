//! Opens an input file, which may be gzipped.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A longer record is cut, and so reported as damaged.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

pub type Reader = Box<dyn Read + Send>;

/// A file's bytes, and whether they are being decompressed.
pub fn open(path: &Path) -> io::Result<(Reader, bool)> {
    let mut file = BufReader::new(File::open(path)?);
    Ok(if file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        (Box::new(MultiGzDecoder::new(file)), true)
    } else {
        (Box::new(file), false)
    })
}

/// Reads a file as UTF-8, or as its byte order mark says.
pub fn open_text(path: &Path) -> io::Result<Reader> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.utf8_passthru(true).strip_bom(true).build(open(path)?.0)))
}

/// A file's name without `.gz`.
pub fn name(path: &Path) -> &OsStr {
    let is_gzipped = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    if is_gzipped { path.file_stem() } else { path.file_name() }.unwrap_or_default()
}
