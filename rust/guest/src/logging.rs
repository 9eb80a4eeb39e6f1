//! The `log` backend for libraries inside a profiled process.
//!
//! Each message is one write to C's `stderr`, so it keeps its place among the program's lines. The
//! backend has no lock, buffer or destructor, so it works in a forked child and during exit. It
//! ignores `RUST_LOG`, which is the program's. `rocprof-rs run` may set [`QUIET`] and [`once::FOLDER`].
//!
//! A shared library has a private copy of `log`. It calls [`Logger::install`] when it is loaded,
//! and then uses `log`'s macros.
//!
//! The region library is also a crate, and a Rust program that links it shares `log`'s global
//! logger and level with it. Those belong to the program, and even `log::warn!(logger: ...)` obeys
//! the global level. So the region library and the crates under it install nothing. They use this
//! crate's [`error!`](crate::error), [`warn!`](crate::warn) and [`info!`](crate::info), which pass
//! their record straight to the backend.

pub mod once;

use std::{fmt, panic, process};

pub use log::Level;
use log::{LevelFilter, Log, Metadata, Record};
use rocprof_text::printable;

use crate::identity::inherited;
use crate::{guard, os};

const MAX_LEVEL: LevelFilter = LevelFilter::Info;

/// With this variable, a library prints only warnings and errors.
pub const QUIET: &str = "ROCP_QUIET";

/// Whether [`QUIET`] is set.
pub fn is_quiet() -> bool {
    inherited(QUIET).is_some()
}

/// Prints one of rocprof's banners on standard output, unless [`QUIET`] is set.
pub fn banner(text: impl AsRef<[u8]>) {
    if !is_quiet() {
        os::print(text);
    }
}

/// The backend. The variant chooses the prefix of each message.
#[derive(Clone, Copy, Debug)]
pub enum Logger {
    /// `ROCProfiler: warning: `
    Tool,
    /// `ROCtracer: warning: `
    Plugin,
    /// `[rocprof-regions][pid] warning: `. A message is one line, whatever names it holds.
    Regions,
}

impl Logger {
    /// Makes this the global logger, and logs panics through it. Only a library with private copies
    /// of `log` and std may call this. A second call does nothing.
    pub fn install(&'static self) {
        if log::set_logger(self).is_ok() {
            log::set_max_level(MAX_LEVEL);
            panic::set_hook(Box::new(|panic| log::error!("the profiler {panic}")));
        }
    }

    /// Logs a message without consulting `log`'s global logger or level.
    pub fn log_directly(self, level: Level, message: fmt::Arguments) {
        self.log(&Record::builder().level(level).args(message).build());
    }

    fn line(self, record: &Record) -> String {
        let message = record.args();
        let label = match record.level() {
            Level::Error => "error: ",
            Level::Warn => "warning: ",
            Level::Info | Level::Debug | Level::Trace => "",
        };
        match self {
            Self::Tool => format!("ROCProfiler: {label}{message}\n"),
            Self::Plugin => format!("ROCtracer: {label}{message}\n"),
            Self::Regions => {
                let (pid, message) = (process::id(), message.to_string());
                format!("[rocprof-regions][{pid}] {label}{}\n", printable(&message))
            }
        }
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= MAX_LEVEL
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        guard::uninterrupted(|| {
            let line = self.line(record);
            let is_printed = match record.level() {
                Level::Error => true,
                Level::Warn => once::Once::of_this_run().is_none_or(|once| once.is_first(&line)),
                _ => !is_quiet(),
            };
            if is_printed {
                // If stderr cannot be written, there is nowhere left to report that.
                let _ = os::write_stderr(line.as_bytes());
            }
        });
    }

    fn flush(&self) {}
}

/// `log::error!` for the region library. See [`logging`](crate::logging).
#[macro_export]
macro_rules! error {
    ($($message:tt)+) => {
        $crate::logging::Logger::Regions
            .log_directly($crate::logging::Level::Error, format_args!($($message)+))
    };
}

/// `log::warn!` for the region library. See [`logging`](crate::logging).
#[macro_export]
macro_rules! warn {
    ($($message:tt)+) => {
        $crate::logging::Logger::Regions
            .log_directly($crate::logging::Level::Warn, format_args!($($message)+))
    };
}

/// `log::info!` for the region library. See [`logging`](crate::logging).
#[macro_export]
macro_rules! info {
    ($($message:tt)+) => {
        $crate::logging::Logger::Regions
            .log_directly($crate::logging::Level::Info, format_args!($($message)+))
    };
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::{Command, Stdio};

    use super::*;

    /// Runs the named test again in a new process, and returns its pid and stderr. In that process
    /// it runs `work` and returns `None`.
    fn stderr_of(test: &str, work: fn()) -> Option<(u32, String)> {
        if env::var_os("LOGGING_TEST_CHILD").is_some() {
            work();
            return None;
        }
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", &format!("logging::tests::{test}")])
            .envs([("LOGGING_TEST_CHILD", "1"), ("RUST_LOG", "off")])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (pid, output) = (child.id(), child.wait_with_output().unwrap());
        assert!(output.status.success(), "{output:?}");
        Some((pid, String::from_utf8(output.stderr).unwrap()))
    }

    #[test]
    fn an_installed_logger_ignores_rust_log() {
        let work = || {
            Logger::Tool.install();
            log::warn!("two\nlines");
            log::debug!("hidden");
            log::error!("last");
        };
        if let Some((_, stderr)) = stderr_of("an_installed_logger_ignores_rust_log", work) {
            assert_eq!(stderr, "ROCProfiler: warning: two\nlines\nROCProfiler: error: last\n");
        }
    }

    #[test]
    fn the_program_keeps_its_logger() {
        let work = || {
            crate::warn!("one\nline");
            assert_eq!(log::max_level(), LevelFilter::Off);
            log::set_logger(&Logger::Plugin).unwrap();
            crate::info!("wrote {}", 1);
        };
        if let Some((pid, stderr)) = stderr_of("the_program_keeps_its_logger", work) {
            let prefix = format!("[rocprof-regions][{pid}]");
            assert_eq!(stderr, format!("{prefix} warning: one\\nline\n{prefix} wrote 1\n"));
        }
    }
}
