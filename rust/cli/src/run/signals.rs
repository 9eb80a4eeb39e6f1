//! Runs the program as a child process, forwards signals to it, and exits the way it did.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, io, mem, ptr, thread};

/// After one of these, no further pass begins.
const TERMINATION_SIGNALS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// Schedulers send these as a warning, or to ask for a checkpoint.
const SCHEDULER_SIGNALS: [c_int; 5] =
    [libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGURG, libc::SIGXCPU];

/// The time allowed for a sender to signal every process of a job.
const DELIVERY_DELAY: Duration = Duration::from_millis(50);

fn forwarded() -> impl Iterator<Item = c_int> {
    TERMINATION_SIGNALS.into_iter().chain(SCHEDULER_SIGNALS)
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set, and the numbers are signals.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
        set
    }
}

/// Returns the previous mask.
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

/// Dequeues the pending signals among those that we forward.
fn take_pending() -> Vec<c_int> {
    let (set, now) = (set_of(forwarded()), libc::timespec::default());
    // SAFETY: the set and the time are valid, and no details are asked for.
    let take = || unsafe { libc::sigtimedwait(&raw const set, ptr::null_mut(), &raw const now) };
    std::iter::repeat_with(take).take_while(|&signal| signal > 0).collect()
}

/// Blocks signals from its creation on, so it must be created while the process has one thread.
pub struct Supervisor {
    original_mask: libc::sigset_t,
    stop: Option<c_int>,
}

impl Supervisor {
    fn watched() -> libc::sigset_t {
        set_of(forwarded().chain([libc::SIGCHLD]))
    }

    pub fn new() -> Self {
        Self { original_mask: change_mask(libc::SIG_BLOCK, &Self::watched()), stop: None }
    }

    /// The signal that has asked the run to end, if one has.
    pub fn stop_signal(&mut self) -> Option<c_int> {
        self.record_stop(&take_pending());
        self.stop
    }

    fn record_stop(&mut self, signals: &[c_int]) {
        let stops = |signal: &c_int| TERMINATION_SIGNALS.contains(signal) && !is_ignored(*signal);
        self.stop = self.stop.or(signals.iter().copied().find(stops));
    }

    /// Runs the command to its end. It stays in our process group, and so keeps the terminal.
    pub fn run(&mut self, mut command: Command) -> io::Result<ExitStatus> {
        // The detector must be there before the program, which may be signalled at once.
        let mut detector = GroupSignalDetector::start();
        let (mask, status_file) = (self.original_mask, detector.status_file());
        // SAFETY: the closure makes system calls and allocates, which glibc allows after a `fork`.
        unsafe {
            command.pre_exec(move || {
                // A signal that the group got before this process existed will not be forwarded.
                let missed = pending_in(status_file.as_deref());
                for signal in forwarded().filter(|&signal| has_signal(missed, signal)) {
                    libc::kill(libc::getpid(), signal);
                }
                change_mask(libc::SIG_SETMASK, &mask);
                // We cannot forward SIGKILL, so the kernel kills the program when we die.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let mut child = command.spawn()?;
        let mut sent_to_group = 0;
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
            thread::sleep(DELIVERY_DELAY);
            let mut signals = take_pending();
            if !signals.contains(&first) {
                signals.insert(0, first);
            }
            self.record_stop(&signals);
            let used = mem::replace(&mut detector, GroupSignalDetector::start());
            sent_to_group |= pending_in(used.status_file().as_deref());
            // SAFETY: plain system calls. The child has not been reaped, so its pid has not been reused.
            unsafe {
                let shares_group = libc::getpgid(pid) == libc::getpgrp();
                signals.retain(|signal| !shares_group || !has_signal(sent_to_group, *signal));
                signals.into_iter().for_each(|signal| _ = libc::kill(pid, signal));
            }
            // The new detector has missed a signal that came just before it started.
            sent_to_group &= pending_in(Some("/proc/self/status"));
        }
    }

    /// Lets another Ctrl-C end this process. Scheduler signals stay blocked. So does SIGXFSZ, so
    /// that exceeding `ulimit -f` is only a write error.
    pub fn release(self) {
        take_pending();
        change_mask(libc::SIG_BLOCK, &set_of([libc::SIGXFSZ]));
        change_mask(libc::SIG_UNBLOCK, &set_of(TERMINATION_SIGNALS));
    }
}

/// A pipe that the program and its children inherit, which hangs up when the last of them has ended.
pub struct LivenessPipe(PipeReader, PipeWriter);

impl LivenessPipe {
    /// How long the program's children may take to exit after it.
    const GRACE_MS: c_int = 1000;

    pub fn attach(command: &mut Command) -> io::Result<Self> {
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
    pub fn has_survivors(self) -> bool {
        drop(self.1);
        let mut pipe = libc::pollfd { fd: self.0.as_raw_fd(), events: 0, revents: 0 };
        // SAFETY: there is one valid entry. A hang-up is reported without being asked for.
        unsafe { libc::poll(&raw mut pipe, 1, Self::GRACE_MS) == 0 }
    }
}

/// An idle process in our process group, with our signals blocked.
///
/// Terminals, `mpirun` and Slurm signal a whole process group. We must not forward such a signal,
/// because a second one often means "stop without saving". A signal does not show who else got it,
/// but if it is pending in this process too, it went to the group.
struct GroupSignalDetector(Option<Child>);

impl GroupSignalDetector {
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

    fn status_file(&self) -> Option<String> {
        self.0.as_ref().map(|child| format!("/proc/{}/status", child.id()))
    }
}

/// A process's pending signals, with signal 1 in bit 0. A detector that did not start has none, so
/// every signal is forwarded.
fn pending_in(status_file: Option<&str>) -> u64 {
    let read = |file| {
        let status = fs::read_to_string(file).ok()?;
        let bits = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
        u64::from_str_radix(bits.trim(), 16).ok()
    };
    status_file.and_then(read).unwrap_or(0)
}

fn has_signal(bits: u64, signal: c_int) -> bool {
    bits >> (signal - 1) & 1 == 1
}

impl Drop for GroupSignalDetector {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// Resets SIGCHLD. If we inherited it as ignored, the kernel would discard our children's statuses.
pub fn reset_sigchld() {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Returns the same exit code, or dies of the same signal. A shell stops a loop only for a signal.
pub fn exit_like(status: ExitStatus) -> ExitCode {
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
