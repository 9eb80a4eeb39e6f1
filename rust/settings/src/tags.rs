//! Tags in output paths, such as `%rank%` and `%env{USER}%`.
//!
//! A path is expanded in one pass from left to right, so a value that looks like a tag is not
//! expanded again. A `%` or `$` that starts no tag is kept.
//!
//! ```
//! use rocprof_settings::tags::{self, Process, Scope};
//!
//! let process = Process { rank: Some(3), ..Process::launching(["./bin/app", "-n"]) };
//! assert_eq!(process.expand("%tag%-100%/%rank%.csv").as_os_str(), "app-100%/3.csv");
//! assert_eq!(tags::scope("%tag%-100%/%rank%.csv"), Scope::Rank);
//! ```

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rocprof_guest::identity;
use rocprof_launch::variables as launcher;

use crate::os;

/// How `%launch_time%` is written unless a setting says otherwise.
pub const TIME_FORMAT: &str = "%F_%H.%M";

/// Leaves room for other text in a file name's 255 bytes.
const MAX_ARGUMENTS_LENGTH: usize = 200;

/// Environment variables by name.
pub type Variables = BTreeMap<String, OsString>;

/// How widely an expanded path is shared, from the widest to the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// All processes of a job may get the same path.
    Job,
    /// The path differs between machines.
    Host,
    /// The path differs between ranks.
    Rank,
    /// The path differs between processes.
    Process,
}

/// The narrowest scope among the tags of `template`.
pub fn scope(template: impl AsRef<OsStr>) -> Scope {
    let scopes = pieces(template.as_ref().as_bytes()).map(|piece| match piece {
        Piece::Tag(Tag::Pid) => Scope::Process,
        Piece::Tag(Tag::Rank | Tag::RankOrPid) => Scope::Rank,
        Piece::Tag(Tag::Variable(name)) if launcher::is_per_rank(name) => Scope::Rank,
        Piece::Tag(Tag::HostName) => Scope::Host,
        _ => Scope::Job,
    });
    scopes.max().unwrap_or(Scope::Job)
}

/// The process that the tags describe. Other values are read from the current process.
#[derive(Clone, Debug)]
pub struct Process {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The process id. With `None` it is read at each expansion, so a forked child gets its own.
    pub pid: Option<u32>,
    /// The MPI or Slurm rank.
    pub rank: Option<u32>,
    /// The machine's name.
    pub host_name: String,
    /// The text of `%launch_time%`.
    pub launch_time: OsString,
    /// The environment.
    pub variables: Variables,
}

impl Process {
    /// The calling process, launched now.
    pub fn current() -> Self {
        Self::launching(identity::command_line())
    }

    /// The calling process, as it is about to launch `command`.
    pub fn launching(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            pid: None,
            rank: identity::rank(),
            host_name: identity::host_name(),
            launch_time: os::local_time(TIME_FORMAT),
            variables: env::vars_os()
                .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
                .collect(),
        }
    }

    /// Replaces the tags of `template`, except for `%cfg{X}%`.
    pub fn expand(&self, template: impl AsRef<OsStr>) -> PathBuf {
        self.expand_with(template.as_ref(), &|_| None)
    }

    /// Replaces the tags of `template`; `setting` gives the value for `%cfg{X}%`.
    pub fn expand_with(
        &self,
        template: &OsStr,
        setting: &dyn Fn(&str) -> Option<OsString>,
    ) -> PathBuf {
        let mut path = Vec::new();
        let mut rest = template.as_bytes();
        while let Some((piece, mut after)) = first_piece(rest) {
            let written = &rest[..rest.len() - after.len()];
            match piece {
                Piece::Text => path.extend(written),
                Piece::Tag(tag) => match (self.value(tag, setting), tag) {
                    // An empty tag must not turn a relative path into one at the root.
                    (Some(value), _) if value.is_empty() && path.is_empty() => {
                        after = skip_leading(after, b"/");
                    }
                    (Some(value), _) => path.extend(value),
                    // A missing argument is dropped together with the separator after it.
                    (None, Tag::Arguments { .. }) => after = skip_leading(after, b"-/_"),
                    (None, _) => path.extend(written),
                },
            }
            rest = after;
        }
        OsString::from_vec(path).into()
    }

    /// The rank if there is one, and otherwise the process id.
    pub fn rank_or_pid(&self) -> u32 {
        self.rank.unwrap_or_else(|| self.current_pid())
    }

    /// The variable's value, unless it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(name).map(OsString::as_os_str).filter(|text| !text.is_empty())
    }

    pub(crate) fn current_pid(&self) -> u32 {
        self.pid.unwrap_or_else(std::process::id)
    }

    fn value(&self, tag: Tag, setting: &dyn Fn(&str) -> Option<OsString>) -> Option<Vec<u8>> {
        let variable = |name| Some(self.variable(name)?.to_string_lossy().into_owned());
        let text = match tag {
            Tag::Pid => self.current_pid().to_string(),
            Tag::ParentPid => parent_id().to_string(),
            Tag::Group => os::process_group().to_string(),
            Tag::Session => os::session().to_string(),
            Tag::Siblings => siblings().to_string(),
            Tag::Job => variable(launcher::JOB_ID).unwrap_or("0".into()),
            Tag::Rank => self.rank.unwrap_or(0).to_string(),
            Tag::Size => {
                launcher::size(|name| Some(self.variable(name)?.into())).unwrap_or(1).to_string()
            }
            Tag::RankOrPid => self.rank_or_pid().to_string(),
            Tag::HostName => self.host_name.clone(),
            Tag::LaunchTime => return Some(self.launch_time.as_bytes().into()),
            Tag::Variable(name) => {
                return Some(self.variable(name).unwrap_or_default().as_bytes().into());
            }
            Tag::Setting(name) => return Some(replace(setting(name)?.as_bytes(), b',', b'-')),
            Tag::Arguments { which, hashed } => {
                let mut text = self.arguments(which)?;
                let hash = format!("{:x}", md5::compute(&text));
                if hashed {
                    return Some(hash.into());
                }
                if text.len() > MAX_ARGUMENTS_LENGTH {
                    let room = &text[..MAX_ARGUMENTS_LENGTH - hash.len()];
                    let whole = room.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0);
                    text.truncate(whole);
                    text.push(b'-');
                    text.extend(hash.bytes());
                }
                return Some(text);
            }
        };
        Some(text.into())
    }

    fn arguments(&self, which: Arguments) -> Option<Vec<u8>> {
        let word = |argument: &OsString| {
            let flat = replace(argument.as_bytes().trim_ascii(), b'/', b'_');
            skip_leading(&flat, b"._").to_vec()
        };
        let from =
            |first| self.command.iter().skip(first).map(word).collect::<Vec<_>>().join(&b'_');
        let program = self.command.first().and_then(|path| Path::new(path).file_name());
        let program = program.map_or(&b"exe"[..], OsStr::as_bytes);
        Some(match which {
            Arguments::Program => program.into(),
            Arguments::All => from(0),
            // omnitrace puts nothing between the two, and scripts look for its folders.
            Arguments::ProgramAndRest => [program, &from(1)].concat(),
            Arguments::Rest => from(1),
            Arguments::Nth(index) => word(self.command.get(index)?),
        })
    }
}

/// How many children the parent has, this process included.
fn siblings() -> usize {
    let threads = fs::read_dir(format!("/proc/{}/task", parent_id())).into_iter().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
    lists.map(|list| list.split_whitespace().count()).sum::<usize>().max(1)
}

fn replace(text: &[u8], from: u8, to: u8) -> Vec<u8> {
    text.iter().map(|&byte| if byte == from { to } else { byte }).collect()
}

fn skip_leading<'a>(text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    &text[text.iter().take_while(|byte| unwanted.contains(byte)).count()..]
}

#[derive(Clone, Copy)]
enum Piece<'a> {
    Text,
    Tag(Tag<'a>),
}

#[derive(Clone, Copy)]
enum Tag<'a> {
    Pid,
    ParentPid,
    Group,
    Session,
    Siblings,
    Job,
    Rank,
    Size,
    RankOrPid,
    HostName,
    LaunchTime,
    Arguments { which: Arguments, hashed: bool },
    Variable(&'a str),
    Setting(&'a str),
}

#[derive(Clone, Copy)]
enum Arguments {
    Program,
    All,
    ProgramAndRest,
    Rest,
    Nth(usize),
}

fn pieces(mut rest: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (piece, after) = first_piece(rest)?;
        rest = after;
        Some(piece)
    })
}

/// The tag or the one byte of text that `template` starts with, and what follows.
fn first_piece(template: &[u8]) -> Option<(Piece<'_>, &[u8])> {
    let (&first, after) = template.split_first()?;
    let tag = match first {
        b'%' => lookup_tag(after, b"}%").or_else(|| long_tag(after)).or_else(|| short_tag(after)),
        b'$' => lookup_tag(after, b"}"),
        _ => None,
    };
    Some(tag.map_or((Piece::Text, after), |(tag, after)| (Piece::Tag(tag), after)))
}

/// Splits off the letters, digits and underscores that `text` starts with.
pub(crate) fn split_name(text: &[u8]) -> (&str, &[u8]) {
    let length = text.iter().take_while(|&&b| b.is_ascii_alphanumeric() || b == b'_').count();
    (str::from_utf8(&text[..length]).unwrap_or_default(), &text[length..])
}

fn lookup_tag<'a>(text: &'a [u8], end: &[u8]) -> Option<(Tag<'a>, &'a [u8])> {
    let (kind, after) = split_name(text);
    let (name, after) = split_name(after.strip_prefix(b"{")?);
    let tag = match kind {
        _ if name.is_empty() => return None,
        "env" | "ENV" => Tag::Variable(name),
        "cfg" | "CFG" => Tag::Setting(name),
        _ => return None,
    };
    Some((tag, after.strip_prefix(end)?))
}

fn long_tag(text: &[u8]) -> Option<(Tag<'_>, &[u8])> {
    let (name, after) = split_name(text);
    let after = after.strip_prefix(b"%")?;
    let tag = match name.to_ascii_lowercase().as_str() {
        "pid" => Tag::Pid,
        "ppid" => Tag::ParentPid,
        "pgid" => Tag::Group,
        "psid" => Tag::Session,
        "psize" => Tag::Siblings,
        "job" => Tag::Job,
        "rank" => Tag::Rank,
        "size" => Tag::Size,
        "nid" => Tag::RankOrPid,
        "hostname" => Tag::HostName,
        "launch_time" => Tag::LaunchTime,
        name => {
            let stem = name.strip_suffix("_hash");
            let which = match stem.unwrap_or(name) {
                "tag" => Arguments::Program,
                "argv" => Arguments::All,
                "argt" => Arguments::ProgramAndRest,
                "args" => Arguments::Rest,
                other => Arguments::Nth(other.strip_prefix("arg")?.parse().ok()?),
            };
            Tag::Arguments { which, hashed: stem.is_some() }
        }
    };
    Some((tag, after))
}

/// One-letter tags such as `%p`. Before another letter they are plain text, as in `50%sparse`.
fn short_tag(text: &[u8]) -> Option<(Tag<'_>, &[u8])> {
    let (letter, after) = text.split_first()?;
    let tag = match letter {
        _ if after.first().is_some_and(u8::is_ascii_alphabetic) => return None,
        b'p' => Tag::Pid,
        b'j' => Tag::Job,
        b'r' => Tag::Rank,
        b's' => Tag::Size,
        b'm' => Tag::Arguments { which: Arguments::ProgramAndRest, hashed: true },
        _ => return None,
    };
    Some((tag, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process() -> Process {
        Process {
            command: ["./bin/app", "-n", "/data/in.h5", "%pid%"].map(Into::into).into(),
            pid: Some(41),
            rank: Some(3),
            host_name: "node7".into(),
            launch_time: "noon".into(),
            variables: [("SLURM_JOB_ID", "77"), ("PMI_SIZE", "8"), ("SCRATCH", "/fs/me")]
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        }
    }

    fn check(process: &Process, cases: &[(&str, &str)]) {
        for (template, expected) in cases {
            assert_eq!(process.expand(template).as_os_str(), *expected, "{template}");
        }
    }

    #[test]
    fn tags_name_the_process() {
        let cases = [
            ("%pid%.%p_%rank%.%r%nid%", "41.41_3.33"),
            ("%hostname%/%launch_time%/%RANK%", "node7/noon/3"),
            ("%job%.%j %size%.%s", "77.77 8.8"),
        ];
        check(&process(), &cases);
        let alone = Process { rank: None, variables: Variables::new(), ..process() };
        check(&alone, &[("%rank% %nid% %job% %size%", "0 41 0 1")]);
    }

    #[test]
    fn the_other_ids_match_proc_stat() {
        let status = fs::read_to_string("/proc/self/stat").unwrap();
        let ids: Vec<&str> = status.rsplit(") ").next().unwrap().split(' ').collect();
        let expected = format!("{} {}", std::process::id(), ids[1..4].join(" "));
        check(&Process::current(), &[("%pid% %ppid% %pgid% %psid%", &expected)]);
    }

    #[test]
    fn arguments_become_one_file_name() {
        let cases = [
            ("%tag%", "app"),
            ("%argv%", "bin_app_-n_data_in.h5_%pid%"),
            ("%argt%", "app-n_data_in.h5_%pid%"),
            ("%args%", "-n_data_in.h5_%pid%"),
            ("%arg0%+%arg2%", "bin_app+data_in.h5"),
            ("%arg9%/out/%arg4_hash%-x", "out/x"),
            // From `printf app | md5sum`.
            ("%tag_hash%", "d2a57dc1d883fd21fb9951699df71cc7"),
        ];
        check(&process(), &cases);
        assert_eq!(process().expand("%m"), process().expand("%argt_hash%"));
    }

    #[test]
    fn long_arguments_still_fit_a_file_name_and_still_differ() {
        let [one, two] = ["1", "2"]
            .map(|last| Process::launching(["app", &"é".repeat(300), last]).expand("%args%"));
        assert_ne!(one, two);
        assert!(one.to_str().unwrap().len() <= MAX_ARGUMENTS_LENGTH);
    }

    #[test]
    fn text_that_is_not_a_tag_is_kept() {
        for text in ["100%", "%%", "50%sparse", "%pdi%", "%arg%", "$HOME", "%env{}%", "%cfg{X}%"] {
            check(&process(), &[(text, text)]);
        }
        let bytes = process().expand(OsStr::from_bytes(b"\xff%\xfe%pid%"));
        assert_eq!(bytes.as_os_str().as_bytes(), b"\xff%\xfe41");
    }

    #[test]
    fn variables_and_settings_are_looked_up() {
        let cases = [
            ("%env{SCRATCH}%/$ENV{PMI_SIZE}.$env{PMI_SIZE}", "/fs/me/8.8"),
            ("%env{NOT_SET_ANYWHERE}%/out", "out"),
        ];
        check(&process(), &cases);
        let setting = |name: &str| (name == "LIST").then(|| "a,b".into());
        let path = process().expand_with("%cfg{LIST}%/$cfg{LIST}".as_ref(), &setting);
        assert_eq!(path.as_os_str(), "a-b/a-b");
    }

    #[test]
    fn the_narrowest_tag_gives_the_scope() {
        let cases = [
            ("50%parts-%job%-%ppid%", Scope::Job),
            ("%hostname%", Scope::Host),
            ("%hostname%/%nid%", Scope::Rank),
            ("%env{PMI_RANK}%", Scope::Rank),
            ("%r/%p.csv", Scope::Process),
        ];
        for (template, expected) in cases {
            assert_eq!(scope(template), expected, "{template}");
        }
    }
}
