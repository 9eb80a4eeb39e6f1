//! `metadata.json`: the process, its threads, its counts and its settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, fs};

use rocprof_guest::{lock, os};
use rocprof_profile::journal::ProcessId;
use serde::Serialize;
use serde_json::{Value, json};

use crate::category::{Category, Counts};
use crate::config::Config;
use crate::os::output_file::{OutputFile, report_write_error};

/// The version changes only if a reader of the earlier layout would misread the file.
const VERSION: u32 = 1;

/// A thread's lifetime, counted from its first region.
#[derive(Clone, Serialize)]
pub struct ThreadTimer {
    pub index: u32,
    pub tid: i32,
    name: String,
    pub begin_ns: u64,
    end_ns: u64,
}

impl ThreadTimer {
    pub fn start(index: u32, tid: i32, name: String) -> Self {
        let now_ns = os::now_ns();
        Self { index, tid, name, begin_ns: now_ns, end_ns: now_ns }
    }

    pub fn stopped(&self) -> Self {
        Self { end_ns: os::now_ns(), ..self.clone() }
    }
}

impl fmt::Display for ThreadTimer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (pid, seconds) = (std::process::id(), (self.end_ns - self.begin_ns) as f64 / 1e9);
        write!(formatter, "omnitrace/process/{pid}/thread/{}: {seconds:.6} sec", self.index)
    }
}

/// The file is written at the start as well as at the end. That reveals an unwritable folder at
/// once, and the file's lock tells other processes that these file names are taken.
pub struct Metadata(Mutex<OutputFile>);

impl Metadata {
    pub fn create(config: &Config) -> Option<Self> {
        let next_path = |count| {
            config.exec_count.store(count, Relaxed);
            config.after_exec(config.loaded.output_path("metadata", "json"))
        };
        let path = (0..).map(next_path).find(|path| !is_of_this_process(path))?;
        let file =
            OutputFile::create(&path).inspect_err(|error| report_write_error(&path, error)).ok()?;
        if file.path() != path {
            config.name_clash_pid.store(std::process::id(), Relaxed);
        }
        let metadata = Self(Mutex::new(file));
        metadata.note_saved(config, ProcessId::current_is_forked()).map(|_| metadata)
    }

    /// Says whether the trace has all regions if the process ends now, without its exit handlers.
    /// That always holds for a forked process.
    pub fn note_saved(&self, config: &Config, is_saved: bool) -> Option<PathBuf> {
        self.write(config, is_saved, None)
    }

    pub fn complete(
        &self,
        config: &Config,
        counts: impl Iterator<Item = (Category, Counts)>,
        threads: &[ThreadTimer],
    ) -> Option<PathBuf> {
        let counts = counts.map(|(category, counts)| (category.name(), counts)).collect();
        self.write(config, true, Some(Totals { counts, threads }))
    }

    fn write(&self, config: &Config, is_saved: bool, totals: Option<Totals>) -> Option<PathBuf> {
        let metadata = json!({
            "version": VERSION,
            "info": info(config, is_saved),
            "totals": totals,
            "settings": serde_json::from_str::<Value>(&config.loaded.to_json_settings()).ok(),
        });
        let text = format!("{:#}\n", json!({ "omnitrace": { "metadata": metadata } }));
        let mut file = lock(&self.0);
        let written = file
            .replace(text.as_bytes())
            .inspect_err(|error| report_write_error(file.path(), error));
        written.ok().map(|()| file.path().into())
    }
}

/// What identifies the process, and relates its clock to ROCm's.
pub fn info(config: &Config, is_saved: bool) -> Value {
    let about = &config.loaded.process;
    let command: Vec<_> = about.command.iter().map(|word| word.to_string_lossy()).collect();
    json!({
        "pid": std::process::id(),
        "start_ticks": ProcessId::current_start_ticks(),
        "rank": about.rank,
        "host": about.host_name,
        "command": command,
        "loaded_ns": config.loaded_ns,
        "boot_offset_ns": boot_offset_ns(),
        "is_saved": is_saved,
    })
}

/// By how much `CLOCK_BOOTTIME` is ahead of `CLOCK_MONOTONIC`. The two run at one rate, and differ
/// by the time that the machine has been suspended and by a container's offsets.
fn boot_offset_ns() -> i64 {
    const TRIES: usize = 5;
    let compare = |_| {
        let (before, boot_ns, after) =
            (os::now_ns(), os::clock_ns(libc::CLOCK_BOOTTIME)?, os::now_ns());
        // Clocks that cannot be told apart are taken to be equal.
        let ours_ns =
            if (before..=after).contains(&boot_ns) { boot_ns } else { before.midpoint(after) };
        Some((after - before, boot_ns.wrapping_sub(ours_ns) as i64))
    };
    (0..TRIES).filter_map(compare).min().map_or(0, |(_, offset_ns)| offset_ns)
}

fn is_of_this_process(path: &Path) -> bool {
    let text = path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    let earlier: Value = serde_json::from_slice(&text).unwrap_or_default();
    let info = &earlier["omnitrace"]["metadata"]["info"];
    info["pid"] == std::process::id()
        && info["start_ticks"].as_u64() == ProcessId::current_start_ticks()
}

#[derive(Serialize)]
struct Totals<'a> {
    counts: BTreeMap<&'a str, Counts>,
    threads: &'a [ThreadTimer],
}
