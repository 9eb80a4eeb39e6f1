//! Sends the trace to Perfetto's `traced`, through a `rocprof-traced-relay` that this process
//! starts.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::mem::ManuallyDrop;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rocprof_guest::{error, warn};
use rocprof_perfetto::live::relay::{FAREWELL, GREETING};
use rocprof_settings::regions::Backend;

use crate::config::Config;
use crate::os;

const PROGRAM: &str = "rocprof-traced-relay";
/// How long the program waits for a relay that makes no progress.
const TIMEOUT: Duration = Duration::from_secs(10);
/// A write splits [`TIMEOUT`] into this many waits, so that a suspension of the whole job uses up
/// only one.
const WAITS: u32 = 20;

static LIBRARY: LazyLock<Option<PathBuf>> = LazyLock::new(library_path);

pub struct Relay {
    /// Only [`Self::close`] closes this, because the program may have reused its number.
    socket: ManuallyDrop<BufReader<UnixStream>>,
    inode: Option<(u64, u64)>,
    /// `Some` after a failure.
    lost_bytes: Option<u64>,
}

impl Relay {
    /// Looks up this library's path at load time. Later the program may have changed its working
    /// folder, or a constructor may hold the loader's lock while it waits for us.
    pub fn prepare() {
        LazyLock::force(&LIBRARY);
    }

    /// Starts a relay if `BACKEND` asks for one. On failure it warns, and the trace goes to its
    /// file.
    pub fn start(config: &Config) -> Option<Self> {
        if config.loaded.settings.backend.value == Backend::InProcess {
            return None;
        }
        let warn = |error: &io::Error| {
            warn!("PERFETTO_BACKEND: {error}; the trace goes to a file only");
        };
        Self::launch(config).inspect_err(warn).ok()
    }

    fn launch(config: &Config) -> io::Result<Self> {
        let path = find_program().ok_or_else(|| {
            io::Error::other(format!(
                "this build cannot reach traced, as it has no {PROGRAM} \
                 (CMake's -DROCPROF_SYSTEM_BACKEND=ON adds it)"
            ))
        })?;
        // A duplicate never gets the number of a standard stream, which the program may have
        // closed.
        let (our_end, relay_end) = UnixStream::pair()
            .and_then(|(our_end, relay_end)| Ok((our_end.try_clone()?, relay_end)))?;
        our_end.set_read_timeout(Some(TIMEOUT))?;
        our_end.set_write_timeout(Some(TIMEOUT / WAITS))?;
        let settings = &config.loaded.settings;
        let numbers = [settings.shmem_size_hint_kb.value, settings.flush_period_ms.value];
        // `LD_PRELOAD` must not be passed on, or the relay would be traced too.
        let passed = ["PERFETTO_PRODUCER_SOCK_NAME", "LD_LIBRARY_PATH"];
        // Given a full path, std uses `posix_spawn`. A `fork` would wait for a lock that we hold.
        let mut command = Command::new(&path);
        command
            .args(numbers.map(|number| number.to_string()))
            .env_clear()
            .envs(passed.into_iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .stdin(OwnedFd::from(relay_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        spawn_detached(command)
            .map_err(|error| io::Error::other(format!("cannot run {}: {error}", path.display())))?;
        let (inode, socket) = (inode(&our_end), ManuallyDrop::new(BufReader::new(our_end)));
        let mut relay = Self { socket, inode, lost_bytes: None };
        match relay.read_line() {
            Ok(line) if line == GREETING => Ok(relay),
            other => {
                relay.close();
                Err(other.map_or_else(|error| error, io::Error::other))
            }
        }
    }

    /// Fails if the program has closed the socket, as a daemon does. Its number may then be in
    /// other use.
    fn socket(&self) -> io::Result<&UnixStream> {
        let socket = Some(self.socket.get_ref()).filter(|socket| inode(socket) == self.inode);
        socket.ok_or_else(|| io::Error::other("the program has closed the library's socket"))
    }

    fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.socket.read_line(&mut line).map_err(explain)? {
            0 => Err(explain(ErrorKind::BrokenPipe.into())),
            _ => Ok(line.trim_end().into()),
        }
    }

    /// Prints the relay's warnings now, so that a long job does not end before the user sees them.
    fn print_warnings(&mut self) {
        while self
            .socket()
            .is_ok_and(|socket| !self.socket.buffer().is_empty() || has_input(socket))
            && let Ok(line) = self.read_line()
        {
            warn!("{line}");
        }
    }

    pub fn send(&mut self, bytes: &[u8]) {
        if let Some(lost_bytes) = &mut self.lost_bytes {
            *lost_bytes += bytes.len() as u64;
            return;
        }
        let sent = self.socket().and_then(|socket| send_all(socket, bytes));
        self.print_warnings();
        if let Err(error) = sent {
            error!("{}; traced gets no more events", explain(error));
            // The shutdown tells a relay that resumes later that no more data will come.
            let _ = self.socket().and_then(|socket| socket.shutdown(Shutdown::Write));
            self.lost_bytes = Some(bytes.len() as u64);
        }
    }

    /// Waits until the daemon has the whole trace, or prints what is missing.
    pub fn finish(mut self) {
        if let Some(lost_bytes) = self.lost_bytes {
            error!("at least {lost_bytes} bytes did not reach traced");
        } else if let Err(error) = self.shut_down() {
            error!("{error}; traced may lack events");
        }
        self.close();
    }

    fn shut_down(&mut self) -> io::Result<()> {
        // Closing is not enough, because forked children hold the socket too.
        self.socket()?.shutdown(Shutdown::Write)?;
        loop {
            match self.read_line()? {
                line if line == FAREWELL => break,
                line => warn!("{line}"),
            }
        }
        // Wait for the relay to exit. Otherwise a session that stops would ask it to flush, and
        // time out.
        let _ = self.read_line();
        Ok(())
    }

    fn close(self) {
        if self.socket().is_ok() {
            drop(ManuallyDrop::into_inner(self.socket));
        }
    }
}

fn explain(error: io::Error) -> io::Error {
    io::Error::other(match error.kind() {
        ErrorKind::WouldBlock => format!("{PROGRAM} has not answered for {TIMEOUT:?}"),
        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => format!("{PROGRAM} has ended"),
        _ => return error,
    })
}

/// Runs a command without making it the program's child. Otherwise the program would get a
/// `SIGCHLD` for it, and `wait` would block on it. `exec` resets the exit signal to `SIGCHLD`, so
/// an intermediate process without an exit signal spawns the command and exits. The caller must
/// have signals blocked.
fn spawn_detached(mut command: Command) -> io::Result<()> {
    unsafe extern "C" {
        /// ThreadSanitizer takes a call by the plain name for a fork.
        #[link_name = "__clone"]
        fn clone(
            run: extern "C" fn(*mut c_void) -> c_int,
            stack_end: *mut c_void,
            flags: c_int,
            argument: *mut c_void,
            ...
        ) -> c_int;
    }
    extern "C" fn intermediate(command: *mut c_void) -> c_int {
        // SAFETY: the thread that lent the command sleeps until this returns.
        let spawned = unsafe { &mut *command.cast::<Command>() }.spawn();
        spawned.err().map_or(0, |error| error.raw_os_error().unwrap_or(libc::EINVAL))
    }
    // SAFETY: it returns a constant C string.
    if is_too_old(&unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy()) {
        return Err(io::Error::other("that takes glibc 2.25 or later"));
    }
    let (mut stack, mut status) = (vec![0_u128; 16 << 10], 0);
    // SAFETY: as after `vfork`, this thread sleeps while the intermediate process runs on a
    // separate stack.
    let has_run = unsafe {
        let (end, flags) = (stack.as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK);
        let pid = clone(intermediate, end.cast(), flags, (&raw mut command).cast());
        pid > 0 && libc::waitpid(pid, &raw mut status, libc::__WCLONE) == pid
    };
    match libc::WEXITSTATUS(status) {
        _ if !has_run => Err(io::Error::last_os_error()),
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// In such a glibc, `clone` overwrites the caller's thread id, and std forks instead of spawning.
fn is_too_old(glibc: &str) -> bool {
    glibc.split('.').map(|number| number.parse().unwrap_or(0_u32)).lt([2, 25])
}

/// The shared library, or the Rust program, that this is part of.
fn library_path() -> Option<PathBuf> {
    let library = os::library_name()
        .and_then(|name| fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok());
    library.or_else(|| env::current_exe().ok())
}

/// Looks in `libexec`, and then beside the library.
fn find_program() -> Option<PathBuf> {
    let folder = LIBRARY.as_ref()?.parent()?;
    let places = [folder.join("../libexec/rocprof-tool"), folder.into()];
    places.into_iter().map(|folder| folder.join(PROGRAM)).find(|path| path.is_file())
}

fn inode(socket: &UnixStream) -> Option<(u64, u64)> {
    // SAFETY: the file is only asked about, and never closed.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(socket.as_raw_fd()) });
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn has_input(socket: &UnixStream) -> bool {
    let (mut byte, flags) = (0_u8, libc::MSG_PEEK | libc::MSG_DONTWAIT);
    // SAFETY: there is room for one byte.
    unsafe { libc::recv(socket.as_raw_fd(), (&raw mut byte).cast(), 1, flags) == 1 }
}

/// As `write_all`, but it raises no SIGPIPE.
fn send_all(socket: &UnixStream, mut bytes: &[u8]) -> io::Result<()> {
    let mut waits = 0;
    while !bytes.is_empty() {
        let (start, length) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: `length` bytes can be read at `start`.
        let sent = unsafe { libc::send(socket.as_raw_fd(), start, length, libc::MSG_NOSIGNAL) };
        match usize::try_from(sent).map_err(|_| io::Error::last_os_error()) {
            Ok(sent) => (bytes, waits) = (&bytes[sent..], 1),
            Err(error) if error.kind() == ErrorKind::WouldBlock && waits + 1 < WAITS => waits += 1,
            // A stop and a continue interrupt the call even while signals are blocked.
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_of_glibc_are_compared_by_number() {
        let old = ["2.5", "2.24", "2.25", "2.40.9000", "3.0"].map(super::is_too_old);
        assert_eq!(old, [true, true, false, false, false]);
    }
}
