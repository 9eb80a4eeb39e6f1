//! The process's memory mappings, from `/proc`.

use std::ops::Range;
use std::{fs, io};

/// One line of the `maps` file.
pub struct Mapping<'a> {
    /// Its addresses.
    pub range: Range<u64>,
    /// A mask of `PROT_READ`, `PROT_WRITE` and `PROT_EXEC`.
    pub access: libc::c_int,
    /// Where in its file it starts.
    pub offset: u64,
    /// Its file, or a name such as `[vdso]`, or nothing.
    pub path: &'a [u8],
}

impl Mapping<'_> {
    /// Whether it may be executed.
    pub fn is_code(&self) -> bool {
        self.access & libc::PROT_EXEC != 0
    }
}

/// Reads the calling thread's `maps` file, because the process's is empty once the main thread has
/// ended.
pub fn read() -> io::Result<Vec<u8>> {
    fs::read("/proc/thread-self/maps")
}

/// Parses what [`read`] returned. The mappings are in order of address.
pub fn mappings(list: &[u8]) -> impl DoubleEndedIterator<Item = Mapping<'_>> {
    list.split(|&byte| byte == b'\n').filter_map(parse)
}

fn parse(line: &[u8]) -> Option<Mapping<'_>> {
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let ((start, end), letters, offset) = (text()?.split_once('-')?, text()?, text()?);
    let rights = letters.bytes().zip([libc::PROT_READ, libc::PROT_WRITE, libc::PROT_EXEC]);
    let path = fields.nth(2)?.trim_ascii_start();
    Some(Mapping {
        range: hexadecimal(start)?..hexadecimal(end)?,
        access: rights.filter(|&(letter, _)| letter != b'-').map(|(_, right)| right).sum(),
        offset: hexadecimal(offset)?,
        path: path.strip_suffix(b" (deleted)").unwrap_or(path),
    })
}
