//! Where each of a process's code objects is kept, and where it was loaded.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use log::warn;

use super::results::Results;
use crate::code::check_header;
use crate::records::Pc;

/// An ELF file, which may lie inside a program or a library.
#[derive(Clone)]
pub struct ObjectFile {
    pub path: PathBuf,
    offset: u64,
    size: u64,
}

impl ObjectFile {
    pub fn whole(path: PathBuf) -> Self {
        Self { path, offset: 0, size: u64::MAX }
    }

    /// From `file://<path>[#offset=<n>&size=<n>]`.
    fn from_uri(uri: &str) -> Option<Self> {
        let rest = uri.strip_prefix("file://")?;
        let (path, fields) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
        let path = OsString::from_vec(percent_encoding::percent_decode_str(path).collect());
        let field = |name: &str| {
            let value = fields.split('&').find_map(|field| field.strip_prefix(name))?;
            value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
        };
        let (offset, size) = (field("offset=").unwrap_or(0), field("size=").unwrap_or(u64::MAX));
        Some(Self { path: path.into(), offset, size })
    }

    pub fn read(&self, max_bytes: u64) -> io::Result<Vec<u8>> {
        super::regular_size(&self.path)?;
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.offset))?;
        file.take(self.size.min(max_bytes)).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Checks only the header, because a large program loads hundreds of code objects and few are
    /// traced.
    pub fn check(&self) -> Result<(), String> {
        check_header(&self.read(64).map_err(|error| error.to_string())?)
    }
}

#[derive(Clone)]
struct LoadedRange {
    id: u64,
    addresses: Range<u64>,
    /// The difference between GPU addresses and the file's addresses.
    delta: u64,
}

#[derive(Clone, Default)]
pub struct CodeObjects {
    pub files: BTreeMap<u64, ObjectFile>,
    loaded: Vec<LoadedRange>,
}

impl CodeObjects {
    /// Adds the load addresses from a results file, and the code objects that were not found by
    /// file name.
    pub fn add_from_results(&mut self, folder: &Path, results: &Results, results_path: &Path) {
        for load in results.code_objects.iter().filter(|load| load.code_object_id != 0) {
            let id = load.code_object_id;
            let delta = load.load_delta.map(i64::cast_unsigned);
            if let (Some(base), Some(delta)) = (load.load_base.or(delta), delta.or(load.load_base))
            {
                let addresses = base..base.saturating_add(load.load_size);
                self.loaded.push(LoadedRange { id, addresses, delta });
            }
            let copy = results.snapshot_name(id).map(|name| folder.join(name));
            if let Some(copy) = copy.filter(|copy| copy.is_file()) {
                self.files.insert(id, ObjectFile::whole(copy));
            } else if let Entry::Vacant(entry) = self.files.entry(id) {
                match ObjectFile::from_uri(&load.uri) {
                    Some(file) => _ = entry.insert(file),
                    None => {
                        let (path, uri) = (results_path.display(), &load.uri);
                        warn!("{path}: code object {id} ({uri}) was not saved to a file");
                    }
                }
            }
        }
    }

    pub fn drop_broken(&mut self) {
        self.files.retain(|id, file| {
            let path = file.path.display();
            file.check().inspect_err(|cause| warn!("{path}: code object {id}: {cause}")).is_ok()
        });
    }

    /// Adds a code object with the next free id. Its size is unknown, so it extends to the next
    /// object.
    pub fn add_loaded(&mut self, file: ObjectFile, address: u64) {
        let ids = self.files.keys().copied().chain(self.loaded.iter().map(|range| range.id));
        let id = ids.max().unwrap_or(0).saturating_add(1);
        self.files.insert(id, file);
        self.loaded.push(LoadedRange { id, addresses: address..u64::MAX, delta: address });
    }

    /// Turns a GPU virtual address into an address in a code object, if one was loaded there.
    pub fn locate(&self, pc: Pc) -> Pc {
        if pc.code_object_id != 0 {
            return pc;
        }
        let containing = self.loaded.iter().filter(|range| range.addresses.contains(&pc.address));
        containing.max_by_key(|range| (range.addresses.start, range.id)).map_or(pc, |range| Pc {
            address: pc.address.wrapping_sub(range.delta),
            code_object_id: range.id,
        })
    }
}
