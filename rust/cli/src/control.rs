//! `rocprof-rs control`: starts, stops or flushes the collection of a program that is running.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use log::{error, warn};
use rocprof_control::process::{Process, Status};
use rocprof_control::socket::{self, Action, Connection, Message, Reply};
use rocprof_settings::Value;

use crate::terminal::print;

const EXAMPLES: &str = "\
Example:
  rocprof-rs run --trace-start off -d raw ./server &
  rocprof-rs control $! start; ./client; rocprof-rs control $! stop
  rocprof-rs control $! flush && rocprof-rs report raw";

/// How many processes act at once. Each takes a descriptor.
const MAX_CONNECTIONS: usize = 256;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The pid of 'rocprof-rs run', of the program, or of any parent of its workers.
    pid: u32,
    /// What that process and all below it are to do.
    #[arg(ignore_case = true)]
    action: Verb,
    /// How long to wait for each process's answer.
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = timeout)]
    timeout: Duration,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Verb {
    /// Start collecting.
    Start,
    /// Stop collecting. The program runs on.
    Stop,
    /// Write all records so far to the raw folder.
    Flush,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let time = Duration::parse(text.as_ref()).filter(|time| !time.is_zero());
    time.ok_or("expected a time above zero, such as 30s")
}

/// What the processes have answered.
#[derive(Default)]
struct Answers {
    /// Whether a `rocprof-rs run` has taken note, for the processes that begin to collect later.
    has_run: bool,
    /// The processes that collect, by why they are off.
    collectors: BTreeMap<Option<String>, usize>,
    errors: Vec<String>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let pid = self.pid;
        let target = Process::of(pid).with_context(|| format!("there is no process {pid}"))?;
        ensure!(
            target.is_of_this_user(),
            "process {pid} belongs to another user, and only its own user can control it"
        );
        let action = match self.action {
            Verb::Start => Action::Start,
            Verb::Stop => Action::Stop,
            Verb::Flush => Action::Flush,
        };
        let answers = self.tell_all(target, action);
        answers.errors.iter().for_each(|text| error!("{text}"));
        if answers.collectors.is_empty() && answers.errors.is_empty() {
            ensure!(answers.has_run, "process {pid} is not running under 'rocprof-rs run'");
            print(match action {
                Action::Flush => "no process has begun to collect, so there is nothing to flush\n",
                _ => "no process has begun to collect; those that do will follow this command\n",
            })?;
        } else if !answers.has_run && action != Action::Flush && answers.errors.is_empty() {
            warn!(
                "'rocprof-rs run' is not above process {pid} on this machine, so a process that \
                 starts later may not follow this command"
            );
        }
        for (off, count) in &answers.collectors {
            let processes =
                if *count == 1 { "1 process".into() } else { format!("{count} processes") };
            print(&match off {
                _ if action == Action::Flush => format!("flushed {processes}\n"),
                None => format!("collection is on in {processes}\n"),
                Some(_) if action == Action::Stop => format!("collection is off in {processes}\n"),
                Some(cause) => format!("started {processes}, but collection is off {cause}\n"),
            })?;
        }
        Ok(if answers.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Tells the run first, and looks for processes until no new one answers. A process that starts
    /// meanwhile is then either found, or learns the state from the run.
    fn tell_all(&self, target: Process, action: Action) -> Answers {
        let mut answers = Answers::default();
        for ancestor in target.and_ancestors().skip(1).filter(|it| it.is_of_this_user()) {
            let sent = self.send(ancestor, Message::Remember(action, target));
            answers.add(ancestor, sent.and_then(|mut it| it.receive()), self.timeout);
        }
        let (mut told, mut roots) = (BTreeSet::new(), BTreeSet::from([target]));
        loop {
            let mut waiting = with_descendants(&roots);
            waiting.retain(|process| !told.contains(process) && process.is_of_this_user());
            let (told_before, had_run) = (told.len(), answers.has_run);
            for processes in waiting.chunks(MAX_CONNECTIONS) {
                let send = |&process| (process, self.send(process, Message::Act(action)));
                for (process, sent) in processes.iter().map(send).collect::<Vec<_>>() {
                    let reply = sent.and_then(|mut connection| connection.receive());
                    if let Ok(Reply::Run { members }) = &reply {
                        roots.extend(members);
                    }
                    if answers.add(process, reply, self.timeout) {
                        told.insert(process);
                    }
                }
            }
            // A process that began to collect after a flush was asked for has nothing to add to it.
            let is_last = action == Action::Flush && told_before > 0 && had_run == answers.has_run;
            if told.len() == told_before || is_last {
                return answers;
            }
        }
    }

    fn send(&self, process: Process, message: Message) -> io::Result<Connection> {
        let mut connection = Connection::to(&socket::name_of(process), self.timeout)?;
        connection.send(&message)?;
        Ok(connection)
    }
}

impl Answers {
    /// Returns false if the process does not listen, or has ended.
    fn add(&mut self, process: Process, reply: io::Result<Reply>, timeout: Duration) -> bool {
        let pid = process.pid;
        match reply.map_err(|error| (error.kind(), error)) {
            Ok(Reply::Run { .. }) => self.has_run = true,
            Ok(Reply::Last(_)) => {}
            Ok(Reply::Collector { off, is_complete: true }) => {
                *self.collectors.entry(off).or_default() += 1;
            }
            Ok(Reply::Collector { .. }) => self.errors.push(format!(
                "process {pid} may hold more records: GPU work has not finished within \
                 --kernel-timeout, or the trace has no --flush-rate, or a file cannot be written"
            )),
            Err((ErrorKind::ConnectionRefused, _)) => return false,
            Err((ErrorKind::WouldBlock | ErrorKind::TimedOut, _)) => self.errors.push(format!(
                "process {pid} has not answered within {timeout:?}; it may be suspended, and act later"
            )),
            Err(_) if Status::of(pid).is_none_or(|now| now.process != process || now.is_zombie) => {
                return false;
            }
            Err((_, error)) => self.errors.push(format!("process {pid} cannot be reached: {error}")),
        }
        true
    }
}

/// Parents come before their children.
fn with_descendants(roots: &BTreeSet<Process>) -> Vec<Process> {
    let mut children = BTreeMap::<u32, Vec<Process>>::new();
    for Status { process, parent, .. } in Status::all() {
        children.entry(parent).or_default().extend((!roots.contains(&process)).then_some(process));
    }
    let mut found: Vec<_> = roots.iter().copied().filter(|root| root.exists()).collect();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.pid).unwrap_or_default());
        next += 1;
    }
    found
}
