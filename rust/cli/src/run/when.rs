//! The options that say when to collect, and the part of `run` in `rocprof-rs control`.

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, thread};

use anyhow::Context;
use log::warn;
use rocprof_control::process::Process;
use rocprof_control::socket::{self, Command, Connection, Message, Reply};
use rocprof_control::variables;
use rocprof_guest::Thread;
use rocprof_guest::identity::inherited;

use super::arguments::setting;
use super::environment::Variables;

const HEADING: &str = "When to collect";

#[derive(clap::Args)]
pub struct When {
    /// Collect only while a roctx range or a region of this name is open. Work launched then counts,
    /// whenever it runs.
    #[arg(long, value_name = "NAME", value_parser = range_name, help_heading = HEADING)]
    in_range: Option<String>,
    /// Collect nothing for this long from the program's start: seconds, or a time such as 500ms or 2m.
    #[arg(long, value_name = "TIME", value_parser = setting::<Duration>, help_heading = HEADING)]
    pub delay: Option<Duration>,
    /// Collect only for this long after the delay. The program runs on.
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = HEADING)]
    pub duration: Option<Duration>,
}

fn range_name(text: &str) -> Result<String, String> {
    match text.len() {
        0 => Err("the name is empty".into()),
        1..=variables::MAX_RANGE_NAME_BYTES => Ok(text.into()),
        _ => Err(format!("the name is longer than {} bytes", variables::MAX_RANGE_NAME_BYTES)),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let time: Duration = setting(text)?;
    Some(time).filter(|time| !time.is_zero()).ok_or("nothing would be collected".into())
}

/// One of omnitrace's times, for which 0 means none.
fn region_setting(name: &str) -> anyhow::Result<Option<Duration>> {
    let variable = |prefix| Some(format!("{prefix}_{name}")).filter(|it| inherited(it).is_some());
    let Some(variable) = variable("ROCPROFSYS").or_else(|| variable("OMNITRACE")) else {
        return Ok(None);
    };
    let text = inherited(&variable).unwrap_or_default();
    let time = setting::<Duration>(&text.to_string_lossy()).map_err(anyhow::Error::msg);
    Ok(Some(time.with_context(|| format!("{variable} is {text:?}"))?).filter(|it| !it.is_zero()))
}

impl When {
    /// The delay and the duration, if there is either. An option overrides omnitrace's variable.
    fn window(&self) -> anyhow::Result<Option<(Duration, Option<Duration>)>> {
        let choose = |option: Option<_>, name| {
            option.map_or_else(|| region_setting(name), |it| Ok(Some(it)))
        };
        let (delay, duration) =
            (choose(self.delay, "TRACE_DELAY")?, choose(self.duration, "TRACE_DURATION")?);
        Ok((delay.is_some() || duration.is_some()).then(|| (delay.unwrap_or_default(), duration)))
    }

    /// Checks the variables, and warns of what will not follow the options.
    pub fn check(&self, passes: usize, has_foreign_plugin: bool) -> anyhow::Result<()> {
        let is_timed = self.window()?.is_some();
        if is_timed && passes > 1 {
            warn!(
                "a delay or a duration selects other dispatches in each of the {passes} passes; \
                 --in-range selects the same ones"
            );
        }
        if has_foreign_plugin && (is_timed || self.in_range.is_some()) {
            warn!("--in-range, --delay and --duration have no effect on another plugin's traces");
        }
        Ok(())
    }

    /// Adds the variables of a pass that starts now, and from then on answers `control`.
    pub fn add_variables(&self, to: &mut Variables) -> anyhow::Result<()> {
        if let Some(name) = &self.in_range {
            to.set(variables::IN_RANGE, name);
        }
        if let Some((delay, duration)) = self.window()? {
            to.set(variables::WINDOW, variables::window_value(delay, duration));
        }
        static SOCKET: OnceLock<Option<String>> = OnceLock::new();
        let explain = |error: &_| warn!("'rocprof-rs control' cannot reach this run: {error}");
        if let Some(name) = SOCKET.get_or_init(|| listen().inspect_err(explain).ok()) {
            to.set(variables::RUN_SOCKET, name);
        }
        Ok(())
    }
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
