//! The thread of `run` that answers `rocprof-rs control`, and the processes that begin to collect.

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, thread};

use log::warn;
use rocprof_control::process::Process;
use rocprof_control::socket::{self, Command, Connection, Message, Reply};
use rocprof_guest::Thread;

/// The name of this run's socket. The first call starts the thread, or warns that it cannot.
pub fn socket_name() -> Option<&'static str> {
    static NAME: OnceLock<Option<String>> = OnceLock::new();
    let explain = |error: &_| warn!("'rocprof-rs control' cannot reach this run: {error}");
    NAME.get_or_init(|| listen().inspect_err(explain).ok()).as_deref()
}

fn listen() -> io::Result<String> {
    let (listener, name) = socket::listen()?;
    // This thread takes no signal, so all of them are left for the one that waits for the program.
    Thread::start("control", move || serve(&listener))?;
    Ok(name)
}

fn serve(listener: &UnixListener) {
    let mut commands = Commands::default();
    loop {
        let Ok(mut connection) = Connection::accept(listener) else {
            thread::sleep(Duration::from_millis(10));
            continue;
        };
        if let Ok(message) = connection.receive() {
            let reply = commands.answer(message, Process::of(connection.peer));
            let _ = connection.send(&reply);
        }
    }
}

/// What `control` has asked for, kept for the processes that begin to collect later.
#[derive(Default)]
struct Commands {
    /// The last start or stop for each target, oldest first. `None` stands for the whole run.
    given: Vec<(Option<Process>, Command)>,
    members: BTreeSet<Process>,
    /// How many members there were when the ended ones were last dropped.
    live_members: usize,
}

impl Commands {
    fn answer(&mut self, message: Message, sender: Option<Process>) -> Reply {
        let (target, action) = match message {
            Message::Join => return Reply::Last(self.join(sender)),
            Message::Act(action) => (None, action),
            Message::Remember(action, target) => (Some(target), action),
        };
        if let Some(command) = Command::of(action) {
            self.given.retain(|&(known, _)| known != target && known.is_none_or(Process::exists));
            self.given.push((target, command));
        }
        self.drop_ended_members();
        Reply::Run { members: self.members.iter().copied().collect() }
    }

    fn join(&mut self, process: Option<Process>) -> Option<Command> {
        self.members.extend(process);
        if self.members.len() > 2 * self.live_members + 64 {
            self.drop_ended_members();
        }
        let applies = |target| process.is_some_and(|it| it.and_ancestors().any(|it| it == target));
        self.given.iter().rfind(|(target, _)| target.is_none_or(applies)).map(|&(_, last)| last)
    }

    fn drop_ended_members(&mut self) {
        self.members.retain(|member| member.exists());
        self.live_members = self.members.len();
    }
}
