//! Runs the program as a child that gets our signals, and ends this process as the child ended.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, io, mem, ptr, thread};

/// After one of these, no further pass begins.
const STOPPING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// Schedulers send these as a warning, or to ask for a checkpoint.
const NOTICES: [c_int; 5] =
    [libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGURG, libc::SIGXCPU];

/// How long a sender may take to go through the processes of a job.
const SENDING_TIME: Duration = Duration::from_millis(50);

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set, and the numbers are signals.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
        set
    }
}

/// Gives the mask as it was.
fn change_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are valid. The call is safe between `fork` and `exec`.
    unsafe { libc::pthread_sigmask(how, set, &raw mut before) };
    before
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with a null action, the call only fills the zeroed struct.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Takes the blocked signals that have come, of those that are passed on.
fn take_pending() -> Vec<c_int> {
    let (set, now) = (set_of(STOPPING.into_iter().chain(NOTICES)), libc::timespec::default());
    // SAFETY: the set and the time are valid, and no details are asked for.
    let take = || unsafe { libc::sigtimedwait(&raw const set, ptr::null_mut(), &raw const now) };
    std::iter::repeat_with(take).take_while(|&signal| signal > 0).collect()
}

/// Holds signals back from its creation on, so it must be made while there is one thread.
pub struct Supervisor {
    original_mask: libc::sigset_t,
    stop: Option<c_int>,
}

impl Supervisor {
    fn watched() -> libc::sigset_t {
        set_of(STOPPING.into_iter().chain(NOTICES).chain([libc::SIGCHLD]))
    }

    pub fn new() -> Self {
        Self { original_mask: change_mask(libc::SIG_BLOCK, &Self::watched()), stop: None }
    }

    /// The signal that has asked the run to end, if one has.
    pub fn stop(&mut self) -> Option<c_int> {
        self.note(&take_pending());
        self.stop
    }

    fn note(&mut self, signals: &[c_int]) {
        let stops = |signal: &c_int| STOPPING.contains(signal) && !is_ignored(*signal);
        self.stop = self.stop.or(signals.iter().copied().find(stops));
    }

    /// Runs the command to its end. It stays in our process group, and so keeps the terminal.
    pub fn run(&mut self, mut command: Command) -> io::Result<ExitStatus> {
        let mask = self.original_mask;
        // SAFETY: the closure makes only system calls.
        unsafe {
            command.pre_exec(move || {
                change_mask(libc::SIG_SETMASK, &mask);
                // The one signal that we cannot pass on.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let mut child = command.spawn()?;
        let mut witness = Witness::start();
        let (pid, watched) = (child.id() as libc::pid_t, Self::watched());
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // SAFETY: the set is valid, and no details are asked for.
            let first = unsafe { libc::sigwaitinfo(&raw const watched, ptr::null_mut()) };
            if first < 0 || first == libc::SIGCHLD {
                continue;
            }
            thread::sleep(SENDING_TIME);
            let mut signals = take_pending();
            if !signals.contains(&first) {
                signals.insert(0, first);
            }
            self.note(&signals);
            let seen = mem::replace(&mut witness, Witness::start()).pending();
            // SAFETY: plain system calls. The child has not been reaped, so the pid is its own.
            unsafe {
                let shares_group = libc::getpgid(pid) == libc::getpgrp();
                signals.retain(|signal| !shares_group || seen >> (signal - 1) & 1 == 0);
                signals.into_iter().for_each(|signal| _ = libc::kill(pid, signal));
            }
        }
    }

    /// Lets a further Ctrl-C end this process. A scheduler's notices stay blocked, and an output
    /// past `ulimit -f` is an error and no signal.
    pub fn release(self) {
        take_pending();
        change_mask(libc::SIG_BLOCK, &set_of([libc::SIGXFSZ]));
        change_mask(libc::SIG_UNBLOCK, &set_of(STOPPING));
    }
}

/// A pipe that the program and its children inherit, which hangs up when the last of them has ended.
pub struct Tether(PipeReader, PipeWriter);

impl Tether {
    /// How long the program's helpers may take to follow it.
    const GRACE_MS: c_int = 1000;

    pub fn tie(command: &mut Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let end = writer.as_raw_fd();
        // SAFETY: the closure makes one system call, which keeps the end open through `exec`.
        unsafe {
            command.pre_exec(move || {
                libc::fcntl(end, libc::F_SETFD, 0);
                Ok(())
            });
        }
        Ok(Self(reader, writer))
    }

    /// Whether the program, which has ended, left processes running.
    pub fn stays_held(self) -> bool {
        drop(self.1);
        let mut pipe = libc::pollfd { fd: self.0.as_raw_fd(), events: 0, revents: 0 };
        // SAFETY: there is one valid entry. A hang-up is reported without being asked for.
        unsafe { libc::poll(&raw mut pipe, 1, Self::GRACE_MS) == 0 }
    }
}

/// An idle process beside the program, with our signals blocked.
///
/// A terminal, `mpirun` and Slurm signal a whole group, and the program must not get such a signal
/// twice: a second one often means "stop without saving". Nothing in a signal says to whom else it
/// went, but one that is pending here was not for us alone.
struct Witness(Option<Child>);

impl Witness {
    fn start() -> Self {
        let (mut cat, blocked) = (Command::new("cat"), Supervisor::watched());
        cat.env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // SAFETY: the closure makes one system call.
        unsafe {
            cat.pre_exec(move || {
                change_mask(libc::SIG_BLOCK, &blocked);
                Ok(())
            });
        }
        Self(cat.spawn().ok())
    }

    /// A bit for each signal, from 1. Without a witness, every signal is passed on.
    fn pending(self) -> u64 {
        let read = |child: &Child| {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
            let bits = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
            u64::from_str_radix(bits.trim(), 16).ok()
        };
        self.0.as_ref().and_then(read).unwrap_or(0)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// A parent that ignores SIGCHLD would have the kernel throw our children's statuses away.
pub fn keep_child_statuses() {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Gives the same exit code, or dies of the same signal: only that stops a shell's loop.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: plain system calls. Not being dumpable keeps our core from replacing the program's.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
