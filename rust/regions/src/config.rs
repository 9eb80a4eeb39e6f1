//! The settings. Those that every push reads are copied into plain fields.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{info, os};
use rocprof_profile::ProfileOptions;
use rocprof_settings::regions::{Configuration, Flavour};

use crate::os::output_file::with_suffix;

pub struct Config {
    pub loaded: Configuration,
    /// When the settings were read.
    pub loaded_ns: u64,
    pub annotates: bool,
    /// `INSTRUMENTATION_INTERVAL`, which is at least 1.
    pub interval: u64,
    /// Whether any of the three flags below is set.
    pub debugs_calls: bool,
    pub debugs_push: bool,
    pub debugs_pop: bool,
    pub debugs_user: bool,
    pub buffer_bytes: usize,
    pub flush_period: Duration,
    /// `None` if there is no profile.
    pub profile: Option<ProfileOptions>,
    /// The initial state of each thread's switch. `start_trace` and `stop_trace` change it.
    pub threads_start_on: AtomicBool,
    /// Holds our pid if another running process, such as one of the same rank, uses our file names.
    /// A forked child inherits the value, but has another pid.
    pub name_clash_pid: AtomicU32,
    /// How many earlier programs of this process wrote files under our names and then called
    /// `exec`.
    pub exec_count: AtomicU32,
}

impl Config {
    /// Reads the settings, and prints any messages about them.
    pub fn load(flavour: Flavour, overrides: &[(String, OsString)]) -> Self {
        let loaded = Configuration::load(flavour, overrides);
        loaded.messages().into_iter().for_each(|message| info!("{message}"));
        if let Some(table) = loaded.startup_table() {
            let _ = uninterrupted(|| os::write_stderr(table.as_bytes()));
        }
        let settings = &loaded.settings;
        let debugs = [&settings.debug_push, &settings.debug_pop, &settings.debug_user_regions];
        let debugs @ [debugs_push, debugs_pop, debugs_user] = debugs.map(|setting| setting.value);
        Self {
            loaded_ns: os::now_ns(),
            annotates: settings.perfetto_annotations.value,
            interval: settings.instrumentation_interval.value.max(1),
            debugs_calls: debugs.contains(&true),
            debugs_push,
            debugs_pop,
            debugs_user,
            buffer_bytes: (settings.buffer_size_kb.value as usize).saturating_mul(1024),
            flush_period: Duration::from_millis(settings.flush_period_ms.value.max(1)),
            profile: settings.profile.value.then(|| ProfileOptions::of(settings)),
            threads_start_on: settings.init_enabled.value.into(),
            name_clash_pid: 0.into(),
            exec_count: 0.into(),
            loaded,
        }
    }

    /// Where one of this process's results goes.
    pub fn output_path(&self, name: &str, extension: &str) -> PathBuf {
        let (path, pid) =
            (self.after_exec(self.loaded.output_path(name, extension)), process::id());
        if self.name_clash_pid.load(Relaxed) == pid { with_suffix(&path, pid) } else { path }
    }

    /// The folder of this process's results and journals.
    pub fn output_folder(&self) -> PathBuf {
        self.output_path("metadata", "json").parent().map(Path::to_owned).unwrap_or_default()
    }

    /// Adds a suffix such as `-exec1`, so that the files of the programs before an `exec` are kept.
    pub fn after_exec(&self, path: PathBuf) -> PathBuf {
        let is_device = || path.metadata().is_ok_and(|file| !file.is_file());
        match self.exec_count.load(Relaxed) {
            count if count == 0 || is_device() => path,
            count => with_suffix(&path, format_args!("exec{count}")),
        }
    }

    /// Whether `VERBOSE` is at least `level`.
    pub fn is_verbose(&self, level: i64) -> bool {
        self.loaded.settings.verbose.value >= level || self.loaded.settings.debug.value
    }

    pub fn info(&self, level: i64, message: impl Display) {
        if self.is_verbose(level) {
            info!("{message}");
        }
    }
}
