//! What another process needs to know to symbolise this process's addresses.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::modules::{Location, MODULES};
use crate::python;

/// What symbolisation needs to know of a module.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModuleFile {
    path: Vec<u8>,
    /// Its first bytes, which show whether the file has changed since.
    pub header: Vec<u8>,
}

impl ModuleFile {
    pub fn path(&self) -> PathBuf {
        OsString::from_vec(self.path.clone()).into()
    }
}

/// The facts about locations that only the sampled process can find out.
#[derive(Default, Serialize, Deserialize)]
pub struct CodeMap {
    /// The key is the module's number.
    pub modules: HashMap<usize, ModuleFile>,
    /// The start of the function that contains a location. It serves as the name if there is no
    /// symbol.
    pub function_starts: HashMap<Location, u64>,
    /// The address of a location in Python is an index into these. They are saved apart.
    #[serde(skip)]
    pub python_lines: Vec<python::Line>,
}

impl CodeMap {
    /// Adds a location of this process. Its module is added too, if `is_new` returns true for the
    /// module's number.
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
