//! Opens an input file, which may be gzipped.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use rocprof_parallel::Progress;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A longer record is cut, and so reported as damaged.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

pub type Reader<'a> = Box<dyn Read + Send + 'a>;

/// Reports the bytes that are read from the disk as progress.
struct Counted<'a>(File, &'a dyn Progress);

impl Read for Counted<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).inspect(|&count| self.1.advance(count as u64))
    }
}

/// A file's bytes, and whether they are being decompressed.
pub fn open<'a>(path: &Path, progress: &'a dyn Progress) -> io::Result<(Reader<'a>, bool)> {
    let mut file = BufReader::new(Counted(File::open(path)?, progress));
    Ok(if file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        (Box::new(MultiGzDecoder::new(file)), true)
    } else {
        (Box::new(file), false)
    })
}

/// Reads a file as UTF-8, or as its byte order mark says.
pub fn open_text_with<'a>(path: &Path, progress: &'a dyn Progress) -> io::Result<Reader<'a>> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.utf8_passthru(true).strip_bom(true).build(open(path, progress)?.0)))
}

/// As [`open_text_with`], without progress.
pub fn open_text(path: &Path) -> io::Result<Reader<'static>> {
    open_text_with(path, &())
}

/// The first bytes of a file's text.
pub fn head(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    open_text(path)?.take(bytes).read_to_end(&mut head).map(|_| head)
}

/// What is wrong with a gzipped file, if that is the cause of an error. What was read before holds.
pub fn gzip_damage(error: &io::Error) -> Option<String> {
    match error.kind() {
        _ if error.raw_os_error().is_some() => None,
        ErrorKind::UnexpectedEof => Some("the gzipped file is cut off".into()),
        ErrorKind::InvalidInput | ErrorKind::InvalidData => {
            Some(format!("the gzipped file is damaged ({error})"))
        }
        _ => None,
    }
}

/// A file's name without `.gz`.
pub fn name(path: &Path) -> &OsStr {
    let is_gzipped = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    if is_gzipped { path.file_stem() } else { path.file_name() }.unwrap_or_default()
}

/// A file's name in lower case, without `.gz` and its extension.
pub fn stem(path: &Path) -> String {
    Path::new(name(path)).file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The bytes of some files together, as the total of a progress bar.
pub fn total_bytes<'a>(paths: impl IntoIterator<Item = &'a Path>) -> u64 {
    paths.into_iter().flat_map(Path::metadata).map(|file| file.len()).sum()
}
