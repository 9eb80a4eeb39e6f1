//! Which of the files that a code object names may be read.
//!
//! A code object can name any path, and the output is meant to be passed on. So a file must be
//! source code by its name, and lie in a folder that the user chose, once links are followed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::code::INLINED_AT;

const LARGEST: u64 = 64 << 20;

const ENDINGS: &[&str] = &[
    "asm", "c", "c++", "cc", "cl", "cpp", "cu", "cuh", "cxx", "f", "f03", "f08", "f77", "f90",
    "f95", "h", "hh", "hip", "hpp", "hxx", "inc", "inl", "ipp", "jl", "ll", "mlir", "mojo", "py",
    "rs", "s", "tcc", "tpp", "ttgir", "ttir",
];

/// The paths and lines in a source column, from the innermost.
pub fn places(source: &str) -> impl Iterator<Item = (&str, usize)> {
    source.split(INLINED_AT).filter_map(|place| {
        let (path, line) = place.rsplit_once(':')?;
        Some((path, line.parse().ok()?))
    })
}

pub enum Unread {
    Missing,
    Outside,
    NotSource,
}

pub struct Sources {
    roots: Vec<PathBuf>,
}

impl Sources {
    pub fn under<'a>(roots: impl Iterator<Item = &'a Path>) -> Self {
        Self { roots: roots.flat_map(Path::canonicalize).collect() }
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, Unread> {
        let real = Path::new(path).canonicalize().map_err(|_| Unread::Missing)?;
        let ending = real.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let is_small_file =
            real.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST);
        if !is_small_file || !ENDINGS.contains(&&*ending) {
            Err(Unread::NotSource)
        } else if !self.roots.iter().any(|root| real.starts_with(root)) {
            Err(Unread::Outside)
        } else {
            fs::read(real).map_err(|_| Unread::Missing)
        }
    }

    /// The text of the innermost line that may be read.
    pub fn line(&self, source: &str) -> Option<String> {
        places(source).find_map(|(path, line)| {
            let file = self.read(path).ok()?;
            let text = file.split(|&byte| byte == b'\n').nth(line.checked_sub(1)?)?;
            Some(String::from_utf8_lossy(text.trim_ascii()).into_owned())
        })
    }
}
