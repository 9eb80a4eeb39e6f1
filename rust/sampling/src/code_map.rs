//! What another process needs to know to symbolise this process's addresses.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::modules::{Location, MODULES};

/// A module as naming needs it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModuleFile {
    path: Vec<u8>,
    /// Its first bytes, which tell whether the file is still the same.
    pub header: Vec<u8>,
}

impl ModuleFile {
    pub fn path(&self) -> PathBuf {
        OsString::from_vec(self.path.clone()).into()
    }
}

/// What only the sampled process can tell of its locations.
#[derive(Default, Serialize, Deserialize)]
pub struct CodeMap {
    /// By number.
    pub modules: HashMap<usize, ModuleFile>,
    /// Where the function around a location begins, which names it if no symbol does.
    pub function_starts: HashMap<Location, u64>,
}

impl CodeMap {
    /// Adds a location of this process, and its module if `is_new` says so of its number.
    pub fn add(&mut self, location: Location, is_new: impl FnOnce(usize) -> bool) {
        let Some(module) = MODULES.get(location.module()) else { return };
        if is_new(location.module()) {
            let path = module.path.clone().into_os_string().into_vec();
            self.modules
                .insert(location.module(), ModuleFile { path, header: module.header.into() });
        }
        let start = module.tables.and_then(|tables| tables.function_start(location.address()));
        self.function_starts.extend(start.map(|start| (location, start)));
    }
}
