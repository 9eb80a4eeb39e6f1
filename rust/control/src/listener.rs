//! The thread of a profiled process that carries out `rocprof-rs control`.
#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixListener;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::time::Duration;
use std::{fs, io, process, thread};

use rocprof_guest::identity::inherited;
use rocprof_guest::{Thread, fork};

use crate::process::{Process, Status};
use crate::socket::{self, Action, Command, Connection, Message, Reply, SHORT_TIMEOUT};
use crate::switch::{Request, Switch};
use crate::variables::RUN_SOCKET;

const THREAD_NAME: &str = "rocprof-control";
/// How often the thread checks that the program still has threads of its own.
const CHECK_PERIOD_MS: i32 = 1000;

/// The socket's descriptor and inode. The program may close it, and use the number for another file.
static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
static INODE: AtomicU64 = AtomicU64::new(0);

/// Listens, unless another library of this process does, or it is not under `rocprof-rs run`.
/// `has_state` says that it was forked just now, and so has no command to catch up with.
pub fn start(switch: Switch, has_state: bool) -> io::Result<()> {
    let Some(run) = inherited(RUN_SOCKET).filter(|_| switch.is_shared()) else { return Ok(()) };
    if !switch.claim_listening() {
        return Ok(());
    }
    // The socket is opened before the state is asked for, so no command can fall between the two.
    let listener = socket::listen().and_then(|(listener, _)| {
        listener.set_nonblocking(true)?;
        Ok(listener)
    });
    let last = if has_state { None } else { last_command(&run.to_string_lossy()) };
    if let Some(command) = last.filter(|command| command.time_ns > switch.last_request_ns()) {
        act(switch, command.action);
    }
    let listener = listener?;
    static CLOSES_IN_CHILD: AtomicBool = AtomicBool::new(false);
    if !CLOSES_IN_CHILD.swap(true, SeqCst) {
        fork::in_child(close);
    }
    INODE.store(inode(listener.as_raw_fd()).unwrap_or(0), SeqCst);
    DESCRIPTOR.store(listener.as_raw_fd(), SeqCst);
    let listener = ManuallyDrop::new(listener);
    let work = move || {
        serve(&listener, switch, last);
        close();
    };
    Thread::start(THREAD_NAME, work).map(drop).inspect_err(|_| close())
}

/// Asks `rocprof-rs run` or, where that is on another machine, the nearest ancestor that listens.
fn last_command(run: &str) -> Option<Command> {
    let ask = |name: String| {
        let mut connection = Connection::to(&name, SHORT_TIMEOUT).ok()?;
        connection.send(&Message::Join).ok()?;
        match connection.receive().ok()? {
            Reply::Last(command) => Some(command),
            _ => None,
        }
    };
    let ancestors = || Process::of(process::id()).into_iter().flat_map(Process::and_ancestors);
    ask(run.into()).or_else(|| ancestors().skip(1).map(socket::name_of).find_map(ask))?
}

/// Returns false after a flush that could not be confirmed.
fn act(switch: Switch, action: Action) -> bool {
    match action {
        Action::Start => switch.request(Request::Start),
        Action::Stop => switch.request(Request::ControlStop),
        Action::Flush => return switch.flush(),
    }
    true
}

fn serve(listener: &UnixListener, switch: Switch, mut last: Option<Command>) {
    loop {
        let mut wanted =
            libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `wanted` is one valid entry.
        let is_ready = unsafe { libc::poll(&raw mut wanted, 1, CHECK_PERIOD_MS) } > 0;
        if !is_still_ours(wanted.fd) || !is_ready && has_program_ended() {
            return;
        } else if !is_ready {
            continue;
        }
        let Ok(mut connection) = Connection::accept(listener) else {
            // Without a free descriptor the connection stays queued, and `poll` returns at once.
            thread::sleep(Duration::from_millis(10));
            continue;
        };
        let reply = match connection.receive() {
            Ok(Message::Act(action)) => {
                last = Command::of(action).or(last);
                let is_complete = act(switch, action);
                Reply::Collector { off: switch.cause().map(|it| it.to_string()), is_complete }
            }
            Ok(Message::Join | Message::Remember(..)) => Reply::Last(last),
            Err(_) => continue,
        };
        let _ = connection.send(&reply);
    }
}

/// Whether the main thread has left by `pthread_exit`, and only ours keep the process alive.
fn has_program_ended() -> bool {
    let pid = process::id();
    let is_of_program = |task: fs::DirEntry| {
        let name = fs::read(task.path().join("comm")).unwrap_or_default();
        task.file_name().to_str() != Some(&pid.to_string()) && !name.starts_with(b"rocprof-")
    };
    Status::of(pid).is_some_and(|status| status.is_zombie)
        && !fs::read_dir("/proc/self/task").into_iter().flatten().flatten().any(is_of_program)
}

fn inode(descriptor: RawFd) -> Option<u64> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is valid for writing, and is read only if it was filled.
    let status = unsafe {
        (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init())?
    };
    (status.st_mode & libc::S_IFMT == libc::S_IFSOCK).then_some(status.st_ino)
}

fn is_still_ours(descriptor: RawFd) -> bool {
    inode(descriptor) == Some(INODE.load(SeqCst))
}

/// A forked child calls this too, or it would keep its parent's socket open.
extern "C" fn close() {
    let descriptor = DESCRIPTOR.swap(-1, SeqCst);
    if descriptor >= 0 && is_still_ours(descriptor) {
        // SAFETY: the descriptor is our socket, which nothing uses from now on.
        unsafe { libc::close(descriptor) };
    }
}
