//! The helper processes in which third-party libraries run, and the protocol for talking to them.
//!
//! A helper's standard input is a socket. Each message is a line of JSON, and some are followed by
//! raw records. Both ends are the same program, so the format needs no version.

mod decoder;
mod disassembler;
mod os;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::input::Encoding;
use crate::records::{FlatRecord, Pc, Wave};

/// Libraries of a hundred megabytes load slowly from a busy network file system.
pub(crate) const LOAD_TIMEOUT: Duration = Duration::from_secs(300);

/// A command that does nothing but call [`serve`].
pub struct Helper {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// Answered by `Result<Interface, String>`.
    ProbeDecoder { library: OsString },
    /// Answered by [`Message`]s, up to `End`.
    Decode { library: OsString, trace: OsString, encoding: Encoding, engine: u32 },
    /// Answered by `Result<(), String>`. After that, each request is a length followed by that many
    /// bytes of code, and is answered by a `Vec<Disassembled>`.
    Disassemble { library: OsString, gpu: String },
}

/// How a decoder is called, and what its records hold.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Interface {
    /// `rocprofiler_att_decoder_*`, whose callbacks also pass the engine.
    Older,
    /// `rocprof_trace_decoder_*` up to 0.1.6.
    Current,
    /// The same with the handle functions. Record type 5 is then an event, and bits that were
    /// reserved have a meaning.
    Extended,
}

impl Interface {
    /// What the names of its functions begin with.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Older => "rocprofiler_att_decoder",
            Self::Current | Self::Extended => "rocprof_trace_decoder",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    GfxMajor(u64),
    RealtimeFrequency(u64),
    Info(u32, String),
    /// This many records follow.
    Records(FlatRecord, u64),
    /// Its states follow, then its instructions.
    Wave(Wave),
    /// Answered by `Result<InstructionRun, CodeLookupError>`.
    NeedCode(Pc),
    End(Result<(), String>),
}

/// An instruction's size in bytes and its text, if the disassembler knows it.
pub(crate) type Disassembled = (u64, Option<String>);

/// Consecutive instructions. Sending a whole function saves a round trip per instruction.
#[derive(Serialize, Deserialize)]
pub(crate) struct InstructionRun {
    /// The offset of the requested instruction from the first one.
    pub bytes_before: u64,
    pub instructions: Vec<Disassembled>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum CodeLookupError {
    UnknownAddress,
    LookupFailed,
}

/// Does the task that the parent process sends.
///
/// # Errors
/// If the process was not started as a helper, or its parent has exited.
pub fn serve() -> io::Result<()> {
    os::exit_with_parent();
    let mut channel = Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into());
    match channel.receive()? {
        Task::ProbeDecoder { library } => channel.send(&decoder::probe(&library), &[]),
        Task::Decode { library, trace, encoding, engine } => {
            let bytes = encoding.read(trace.as_ref());
            decoder::serve(channel, &library, bytes, engine)
        }
        Task::Disassemble { library, gpu } => disassembler::serve(channel, &library, &gpu),
    }
}

/// A socket whose reads and writes fail after a deadline.
struct Socket {
    stream: UnixStream,
    deadline: Option<Instant>,
}

impl Socket {
    fn time_left(&self) -> io::Result<Option<Duration>> {
        match self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => Err(ErrorKind::WouldBlock.into()),
            left => Ok(left),
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.time_left()?)?;
        self.stream.read(buffer)
    }
}

pub(crate) struct Channel(BufReader<Socket>);

impl Channel {
    fn new(stream: UnixStream) -> Self {
        Self(BufReader::with_capacity(1 << 16, Socket { stream, deadline: None }))
    }

    /// Nothing is buffered, so all that was sent before a crash arrives.
    pub fn send(&mut self, message: &impl Serialize, payload: &[&[u8]]) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let socket = self.0.get_mut();
        if let Some(left) = socket.time_left()? {
            socket.stream.set_write_timeout(Some(left))?;
        }
        [&line[..]].iter().chain(payload).try_for_each(|part| socket.stream.write_all(part))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line)?;
        if line.last() != Some(&b'\n') {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(serde_json::from_slice(&line)?)
    }

    /// The count may be corrupt, so `records` grows only as they arrive.
    pub fn receive_records<T: Pod>(&mut self, count: u64, records: &mut Vec<T>) -> io::Result<()> {
        const STEP: usize = 16_384;
        let count = count as usize;
        records.truncate(count);
        for start in (0..count).step_by(STEP) {
            let end = count.min(start + STEP);
            records.resize(end.max(records.len()), T::zeroed());
            self.0.read_exact(bytemuck::cast_slice_mut(&mut records[start..end]))?;
        }
        Ok(())
    }
}

/// A running helper. Dropping this kills it.
pub(crate) struct Process {
    child: Child,
    stderr: File,
    timeout: Duration,
    pub channel: Channel,
}

impl Helper {
    pub(crate) fn start(&self, task: &Task, timeout: Duration) -> Result<Process, String> {
        let start = || {
            let (parent_end, child_end) = UnixStream::pair()?;
            let stderr = os::memory_file()?;
            let mut command = Command::new(&self.program);
            command.args(&self.arguments).stdin(OwnedFd::from(child_end)).stdout(Stdio::null());
            let child = command.stderr(stderr.try_clone()?).spawn()?;
            io::Result::Ok(Process { child, stderr, timeout, channel: Channel::new(parent_end) })
        };
        let mut process =
            start().map_err(|error| format!("cannot start {}: {error}", self.program.display()))?;
        process.set_timeout(timeout);
        process.channel.send(task, &[]).map_err(|error| process.explain(&error))?;
        Ok(process)
    }
}

impl Process {
    /// Sets the deadline, counting from now.
    pub fn set_timeout(&mut self, time: Duration) {
        self.timeout = time;
        self.channel.0.get_mut().deadline = Instant::now().checked_add(time);
    }

    /// The helper's reply or, if there is none, an error that says what happened to it.
    pub fn reply<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        self.channel.receive().unwrap_or_else(|error| Err(self.explain(&error)))
    }

    /// Kills the helper, and describes why communication with it failed.
    pub fn explain(&mut self, error: &io::Error) -> String {
        // Killing a process that is already exiting does not change its status.
        let _ = self.child.kill();
        let outcome = match (error.kind(), self.child.wait()) {
            (ErrorKind::WouldBlock, _) => {
                format!("did not finish in {} s", self.timeout.as_secs_f32())
            }
            (ErrorKind::InvalidData, _) | (_, Err(_)) => {
                format!("sent an invalid message ({error})")
            }
            (_, Ok(status)) => format!("crashed ({status})"),
        };
        match self.last_stderr_line() {
            Some(line) => format!("the library {outcome}; its last output was \"{line}\""),
            None => format!("the library {outcome}"),
        }
    }

    fn last_stderr_line(&self) -> Option<String> {
        let mut tail = [0; 400];
        let start = self.stderr.metadata().ok()?.len().saturating_sub(tail.len() as u64);
        let length = self.stderr.read_at(&mut tail, start).ok()?;
        Some(String::from_utf8_lossy(&tail[..length]).trim().lines().next_back()?.trim().into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
