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
    /// When its program loaded the library.
    #[serde(default)]
    pub loaded_ns: u64,
    /// What turns its times, of `CLOCK_MONOTONIC`, into those of ROCm's clock, `CLOCK_BOOTTIME`.
    #[serde(default)]
    pub boot_offset_ns: i64,
    /// Whether its trace has all its regions, even though it did not exit.
    #[serde(default)]
    pub is_saved: bool,
}

#[derive(Deserialize)]
struct Totals {
    threads: Vec<Thread>,
    /// The key is a category.
    counts: BTreeMap<String, Counts>,
}

#[derive(Deserialize)]
struct Counts {
    pushes: u64,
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

    /// Whether the file is known to be from a process that was killed, or replaced by `exec`.
    pub fn is_unfinished(&self) -> bool {
        self.settings.is_some() && self.totals.is_none()
    }

    /// How many regions, calls and operations the process began, or 0 if that is not known.
    pub fn pushes(&self) -> u64 {
        let counts = self.totals.iter().flat_map(|totals| totals.counts.values());
        counts.map(|counts| counts.pushes).fold(0, u64::saturating_add)
    }

    /// A setting's value, or null if it is not known. `name` has no prefix.
    pub fn setting(&self, name: &str) -> &Value {
        let is_named = |key: &str| key.split_once('_').is_some_and(|(_, rest)| rest == name);
        let found = self.settings.iter().flatten().find(|(key, _)| is_named(key));
        found.map_or(&Value::Null, |(_, setting)| &setting["value"])
    }
}
