//! Prints the `log` messages of the command and its libraries on standard error.
//!
//! `error!`, `warn!` and `info!` print `rocprof-rs: error: ...`, `warning: ...` and `note: ...`.

use std::io::{self, Write};
use std::sync::{LazyLock, Mutex};

use env_logger::{Builder, Env, Target};
use indicatif::MultiProgress;
use log::{Level, LevelFilter};
use rocprof_guest::lock;
use rocprof_guest::logging::once::Once;
use rocprof_text::printable;

/// Holds the filter. It is not `RUST_LOG`, because the profiled program may use that.
pub const VARIABLE: &str = "ROCPROF_RS_LOG";

/// The target of messages that start with a label of their own, such as `wrote: results.csv`.
pub const STATUS: &str = "status";

/// Progress bars are added here, so that they are hidden while a message is printed.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// What becomes of warnings and notes, which every rank of a launch may have. Errors are always printed.
enum Sharing {
    None,
    /// They wait until the ranks have a folder in common.
    Held(Vec<String>),
    /// Only the first rank that has one prints it.
    Once(Once),
}

static SHARING: Mutex<Sharing> = Mutex::new(Sharing::None);

/// Prints the messages that are still held when it is dropped.
pub struct Held;

impl Drop for Held {
    fn drop(&mut self) {
        release(None);
    }
}

/// Keeps warnings and notes back until [`release`].
pub fn hold() -> Held {
    *lock(&SHARING) = Sharing::Held(Vec::new());
    Held
}

/// Prints the held messages. With `once`, these and later ones are printed by one rank only.
pub fn release(once: Option<Once>) {
    let mut sharing = lock(&SHARING);
    if let Sharing::Held(lines) = &*sharing {
        for line in lines.iter().filter(|line| once.as_ref().is_none_or(|it| it.is_first(line))) {
            let _ = AboveBars.write_all(line.as_bytes());
        }
    }
    *sharing = once.map_or(Sharing::None, Sharing::Once);
}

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
            let line = format!("rocprof-rs: {label}{}\n", printable(&record.args().to_string()));
            let is_shared =
                matches!(record.level(), Level::Warn | Level::Info) && record.target() != STATUS;
            match &mut *lock(&SHARING) {
                Sharing::Held(lines) if is_shared => lines.push(line),
                Sharing::Once(once) if is_shared && !once.is_first(&line) => {}
                _ => out.write_all(line.as_bytes())?,
            }
            Ok(())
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
