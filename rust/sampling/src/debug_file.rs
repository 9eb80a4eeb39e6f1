//! Finds debug information that is kept apart from its program, in the places where GDB looks.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ReadCache};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

pub fn with_elf<T>(
    path: &Path,
    read: impl for<'a> FnOnce(object::File<'a, &'a ReadCache<File>>) -> Option<T>,
) -> Option<T> {
    read(object::File::parse(&ReadCache::new(File::open(path).ok()?)).ok()?)
}

fn has_build_id(path: &Path, id: &[u8]) -> bool {
    with_elf(path, |elf| Some(elf.build_id().ok()?? == id)).unwrap_or(false)
}

fn by_build_id(id: &[u8]) -> Option<PathBuf> {
    let digits: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = digits.split_at_checked(2)?;
    Some(format!("{SYSTEM_FOLDER}/.build-id/{folder}/{name}.debug").into())
}

fn checksum(path: &Path) -> Option<u32> {
    let (mut file, mut hasher) = (BufReader::new(File::open(path).ok()?), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = file.fill_buf().ok()? {
        hasher.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Some(hasher.finalize())
}

/// The debug file of the ELF file at `path`, which was loaded as `loaded_as`.
pub fn find(path: &Path, loaded_as: &Path) -> Option<PathBuf> {
    with_elf(path, |elf| {
        let (id, link) = (elf.build_id().ok()?, elf.gnu_debuglink().ok()?);
        let folder = loaded_as.parent()?;
        let in_system = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?);
        let folders = [folder.into(), folder.join(".debug"), in_system];
        let linked = link.iter().flat_map(|(name, _)| {
            folders.iter().map(|folder| folder.join(OsStr::from_bytes(name)))
        });
        let belongs = |candidate: &PathBuf| match id {
            Some(id) => candidate != loaded_as && has_build_id(candidate, id),
            None => checksum(candidate) == link.map(|(_, checksum)| checksum),
        };
        id.and_then(by_build_id).into_iter().chain(linked).find(belongs)
    })
}

/// The file into which `dwz` moved what several debug files have in common.
pub fn supplement(path: &Path) -> Option<PathBuf> {
    with_elf(path, |elf| {
        let (name, id) = elf.gnu_debugaltlink().ok()??;
        let named = path.canonicalize().ok()?.parent()?.join(OsStr::from_bytes(name));
        [named].into_iter().chain(by_build_id(id)).find(|candidate| has_build_id(candidate, id))
    })
}
