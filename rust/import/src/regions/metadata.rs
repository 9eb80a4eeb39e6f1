//! `metadata.json`, which describes a process and its settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

/// The parts of the file that the model needs.
#[derive(Default, Deserialize)]
pub struct Metadata {
    pub info: Info,
    /// `None` until the process exits.
    totals: Option<Totals>,
    settings: Option<BTreeMap<String, Value>>,
}

#[derive(Default, Deserialize)]
pub struct Info {
    pub pid: u32,
    pub rank: Option<u32>,
    pub host: Option<String>,
    pub command: Vec<String>,
}

#[derive(Deserialize)]
struct Totals {
    threads: Vec<Thread>,
}

/// A thread that marked regions.
#[derive(Deserialize)]
pub struct Thread {
    pub index: u32,
    pub tid: u32,
    pub name: String,
}

impl Metadata {
    /// Returns `None` for a file of another tool, which may have the same name.
    pub fn read(path: &Path) -> Option<Self> {
        let whole: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        Self::deserialize(&whole["omnitrace"]["metadata"]).ok()
    }

    /// For a process that left no such file.
    pub fn of_pid(pid: u32) -> Self {
        Self { info: Info { pid, ..Info::default() }, ..Self::default() }
    }

    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.totals.iter().flat_map(|totals| &totals.threads)
    }

    /// Whether a setting is known to have been off. `name` has no prefix.
    pub fn is_off(&self, name: &str) -> bool {
        let is_named = |key: &str| key.split_once('_').is_some_and(|(_, rest)| rest == name);
        self.settings.iter().flatten().any(|(key, value)| is_named(key) && value["value"] == false)
    }
}
