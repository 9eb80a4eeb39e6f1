//! Prints the `log` messages of the command and its libraries on standard error.
//!
//! `error!`, `warn!` and `info!` print `rocprof-rs: error: ...`, `warning: ...` and `note: ...`.

use std::io::{self, Write};
use std::sync::LazyLock;

use env_logger::{Builder, Env, Target};
use indicatif::MultiProgress;
use log::{Level, LevelFilter};
use rocprof_text::printable;

/// Holds the filter. It is not `RUST_LOG`, because the profiled program may use that.
pub const VARIABLE: &str = "ROCPROF_RS_LOG";

/// The target of messages that start with a label of their own, such as `wrote: results.csv`.
pub const STATUS: &str = "status";

/// Progress bars are added here, so that they are hidden while a message is printed.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn init() {
    Builder::new()
        .filter_level(LevelFilter::Info)
        .parse_env(Env::new().filter(VARIABLE))
        .format(|out, record| {
            let label = match record.level() {
                _ if record.target() == STATUS => "",
                Level::Error => "error: ",
                Level::Warn => "warning: ",
                Level::Info => "note: ",
                Level::Debug | Level::Trace => "debug: ",
            };
            // A message may quote the user's files, which may contain control characters.
            writeln!(out, "rocprof-rs: {label}{}", printable(&record.args().to_string()))
        })
        .target(Target::Pipe(Box::new(AboveBars)))
        .init();
}

/// A helper process prints only errors, without a prefix, because its parent quotes them.
pub fn init_in_helper() {
    Builder::new()
        .filter_level(LevelFilter::Error)
        .format(|out, record| writeln!(out, "{}", record.args()))
        .init();
}

/// Standard error, written above the progress bars.
struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
