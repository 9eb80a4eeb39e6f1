//! Decides which source files may be read.
//!
//! A code object can name any path, and users share the output. So a file is read only if it has a
//! source extension and, after resolving links, is in a folder that the user chose.

use std::fs;
use std::path::{Path, PathBuf};

use crate::code::INLINED_AT;

const MAX_FILE_SIZE: u64 = 64 << 20;

const EXTENSIONS: &[&str] = &[
    "asm", "c", "c++", "cc", "cl", "cpp", "cu", "cuh", "cxx", "f", "f03", "f08", "f77", "f90",
    "f95", "h", "hh", "hip", "hpp", "hxx", "inc", "inl", "ipp", "jl", "ll", "mlir", "mojo", "py",
    "rs", "s", "tcc", "tpp", "ttgir", "ttir",
];

/// The paths and lines in a source column, from the innermost.
pub fn locations(source: &str) -> impl Iterator<Item = (&str, usize)> {
    source.split(INLINED_AT).filter_map(|location| {
        let (path, line) = location.rsplit_once(':')?;
        Some((path, line.parse().ok()?))
    })
}

pub enum ReadError {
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

    pub fn read(&self, path: &str) -> Result<Vec<u8>, ReadError> {
        let real = Path::new(path).canonicalize().map_err(|_| ReadError::Missing)?;
        let extension = real.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let is_small_file =
            real.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_SIZE);
        if !is_small_file || !EXTENSIONS.contains(&&*extension) {
            Err(ReadError::NotSource)
        } else if !self.roots.iter().any(|root| real.starts_with(root)) {
            Err(ReadError::Outside)
        } else {
            fs::read(real).map_err(|_| ReadError::Missing)
        }
    }

    /// The text of the innermost line that may be read.
    pub fn line(&self, source: &str) -> Option<String> {
        locations(source).find_map(|(path, line)| {
            let file = self.read(path).ok()?;
            let text = file.split(|&byte| byte == b'\n').nth(line.checked_sub(1)?)?;
            Some(String::from_utf8_lossy(text.trim_ascii()).into_owned())
        })
    }
}
