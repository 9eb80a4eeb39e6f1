//! Hands a program's trace to Perfetto's `traced`. The region library starts it, with a socket for
//! its standard input; `rocprof_perfetto::live::relay` says what passes there.
//!
//! The SDK runs here and not in the program, because it does not survive a fork, aborts when it is
//! in trouble, and has a thread that never ends.

mod os;
mod sessions;

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{env, process};

use env_logger::Target;
use log::{LevelFilter, error};
use rocprof_perfetto::live::relay::{FAREWELL, GREETING, Translator};
use sessions::Sessions;

/// After this long without input, the written packets are committed to the daemon.
const IDLE: Duration = Duration::from_millis(100);

fn main() {
    let numbers: Result<Vec<u64>, _> = env::args().skip(1).map(|word| word.parse()).collect();
    let (Ok(&[shared_kb, flush_period_ms]), Ok(program)) = (numbers.as_deref(), os::socket())
    else {
        start_logger(Target::Stderr);
        error!("rocprof-traced-relay is started by the region library, for BACKEND=system");
        process::exit(2);
    };
    let program: &'static UnixStream = Box::leak(Box::new(program));
    // The region library prints each line that it receives as a warning.
    start_logger(Target::Pipe(Box::new(program)));
    if let Err(error) = serve(program, shared_kb, Duration::from_millis(flush_period_ms)) {
        error!("{error}");
    }
    // The SDK's thread may still use its static objects.
    rocprof_guest::os::exit_without_handlers(0);
}

fn start_logger(target: Target) {
    env_logger::Builder::new()
        .filter_level(LevelFilter::Warn)
        .format(|out, record| writeln!(out, "{}", record.args()))
        .target(target)
        .init();
}

fn serve(mut program: &UnixStream, shared_kb: u64, flush_period: Duration) -> io::Result<()> {
    os::detach(program)?;
    let mut sessions = Sessions::join(shared_kb, flush_period)?;
    writeln!(program, "{GREETING}")?;
    sessions.await_first();

    program.set_read_timeout(Some(IDLE))?;
    let (mut translator, mut packets) = (Translator::default(), Vec::new());
    let mut bytes = vec![0; 256 << 10];
    loop {
        let read = program.read(&mut bytes);
        sessions.watch_daemon();
        match read {
            Ok(length @ 1..) => {
                translator.feed(&bytes[..length], &mut packets)?;
                sessions.send(&translator, &packets);
                packets.clear();
                translator.forget_ended();
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                sessions.commit();
            }
            // The program has finished, or was killed.
            _ => break,
        }
        sessions.release_stopped(&translator);
    }
    sessions.leave(&translator);
    writeln!(program, "{FAREWELL}")
}
