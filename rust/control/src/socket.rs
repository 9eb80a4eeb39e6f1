//! The sockets through which `rocprof-rs control` reaches a process, and what is said on them.
//!
//! They are in Linux's abstract namespace, so they vanish with their process. Anybody may connect to
//! such a socket or take its name, so each side checks the other's user with the kernel. A
//! connection carries one message and one reply, each a line of JSON.
#![allow(unsafe_code)]

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::mem;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rocprof_guest::os::{now_ns, without_write_signals};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::process::Process;

const MAX_LINE_BYTES: u64 = 1 << 20;
/// How long a listener waits for a message, and a process that starts for the state.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(5);

/// What `rocprof-rs control` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Start collecting.
    Start,
    /// Stop collecting.
    Stop,
    /// Write all records so far.
    Flush,
}

/// A start or a stop that a listener has been sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Command {
    /// Which of the two.
    pub action: Action,
    /// When it came, on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
}

impl Command {
    /// The command for an action that comes now; `None` for a flush, which has no lasting effect.
    pub fn of(action: Action) -> Option<Self> {
        (action != Action::Flush).then(|| Self { action, time_ns: now_ns() })
    }
}

/// What a listener is sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Message {
    /// An action for the listener, and for the processes that start below it later.
    Act(Action),
    /// An action that was given to this descendant of the listener.
    Remember(Action, Process),
    /// The sender has begun to collect, and asks for the last start or stop that applies to it.
    Join,
}

/// What a listener answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    /// A collector has acted.
    Collector {
        /// Why collection is off now, if it is.
        off: Option<String>,
        /// False after a flush that could not be confirmed.
        is_complete: bool,
    },
    /// `rocprof-rs run` has taken note.
    Run {
        /// The processes that have joined it, some of which may not be its descendants.
        members: Vec<Process>,
    },
    /// The answer to [`Message::Join`], and a collector's to [`Message::Remember`].
    Last(Option<Command>),
}

/// The name of a process's socket. The number is the version of the messages.
pub fn name_of(process: Process) -> String {
    format!("rocprof-rs/1/{}/{}", process.pid, process.start_ticks)
}

/// Opens the calling process's socket, and returns its name too.
pub fn listen() -> io::Result<(UnixListener, String)> {
    let process = Process::of(std::process::id());
    let name = name_of(process.ok_or_else(|| io::Error::other("/proc cannot be read"))?);
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    // It must not keep the number of a standard stream that the program has closed.
    let is_low = listener.as_raw_fd() <= libc::STDERR_FILENO;
    Ok((if is_low { listener.try_clone()? } else { listener }, name))
}

/// A connection to a process of the same user.
pub struct Connection {
    stream: UnixStream,
    /// The pid of the other side.
    pub peer: u32,
}

impl Connection {
    /// Connects to a listener. Each step may take `timeout`.
    pub fn to(name: &str, timeout: Duration) -> io::Result<Self> {
        // std's `connect` has no time limit, and waits while the listener's queue is full.
        // SAFETY: the descriptor is new, and the address is valid for the length that is passed.
        unsafe {
            let socket = libc::socket(libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, 0);
            if socket < 0 {
                return Err(io::Error::last_os_error());
            }
            let stream = UnixStream::from(OwnedFd::from_raw_fd(socket));
            stream.set_write_timeout(Some(timeout))?;
            let mut address: libc::sockaddr_un = mem::zeroed();
            address.sun_family = libc::AF_UNIX as _;
            let path = address.sun_path.get_mut(1..=name.len()).ok_or(ErrorKind::InvalidInput)?;
            path.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte as _);
            let length = mem::offset_of!(libc::sockaddr_un, sun_path) + 1 + name.len();
            if libc::connect(socket, (&raw const address).cast(), length as _) != 0 {
                return Err(io::Error::last_os_error());
            }
            Self::checked(stream, timeout)
        }
    }

    /// Takes the next connection. One from another user is closed unread.
    pub fn accept(listener: &UnixListener) -> io::Result<Self> {
        Self::checked(listener.accept()?.0, SHORT_TIMEOUT)
    }

    fn checked(stream: UnixStream, timeout: Duration) -> io::Result<Self> {
        let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
        let mut length = size_of_val(&peer) as libc::socklen_t;
        // SAFETY: `peer` is valid for writing that length, and names no user after a failure.
        let user = unsafe {
            let (socket, to) = (stream.as_raw_fd(), (&raw mut peer).cast());
            libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, to, &raw mut length);
            libc::geteuid()
        };
        if peer.uid != user {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
        }
        stream.set_read_timeout(Some(timeout))?;
        stream.set_write_timeout(Some(timeout))?;
        Ok(Self { stream, peer: peer.pid as u32 })
    }

    /// Sends a [`Message`] or a [`Reply`].
    pub fn send(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        without_write_signals(|| self.stream.write_all(&line))
    }

    /// Waits for a [`Message`] or a [`Reply`].
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        BufReader::new((&self.stream).take(MAX_LINE_BYTES)).read_until(b'\n', &mut line)?;
        Ok(serde_json::from_slice(&line)?)
    }
}
