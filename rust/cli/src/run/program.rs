//! The user's command, run once for each pass.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rocprof_launch::command::Launcher;

pub struct Program {
    path: PathBuf,
    words: Vec<OsString>,
    pub launcher: Option<Launcher>,
    /// Standard input and its initial offset, if it is a file.
    input: Option<(File, u64)>,
}

impl Program {
    /// With `through_shell`, the words are joined and evaluated, as by `rocprof --cmd-qts off`.
    pub fn find(words: &[OsString], through_shell: bool) -> io::Result<Self> {
        let words = match through_shell {
            true => vec!["bash".into(), "-c".into(), words.join(OsStr::new(" "))],
            false => words.to_vec(),
        };
        let input = io::stdin().as_fd().try_clone_to_owned().map(File::from).ok();
        let input = input.and_then(|mut file| file.stream_position().ok().map(|at| (file, at)));
        Ok(Self {
            path: locate(Path::new(&words[0]))?,
            launcher: Launcher::in_command(&words),
            words,
            input,
        })
    }

    /// The command for the next pass. Rewinds standard input if it is a file.
    pub fn command(&mut self) -> Command {
        if let Some((file, start)) = &mut self.input {
            let _ = file.seek(SeekFrom::Start(*start));
        }
        let mut command = Command::new(&self.path);
        command.arg0(&self.words[0]).args(&self.words[1..]);
        command
    }
}

/// The status that a shell returns for a program that it cannot start.
pub fn failure_status(error: &io::Error) -> u8 {
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}

/// Searches the working folder before `PATH`, as `rocprof` does.
fn locate(name: &Path) -> io::Result<PathBuf> {
    let check = |path: PathBuf| match path.metadata()? {
        found if found.is_file() && found.permissions().mode() & 0o111 != 0 => Ok(path),
        _ => Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not an executable file")),
    };
    let here = check(Path::new(".").join(name));
    if here.is_ok() || name.as_os_str().as_encoded_bytes().contains(&b'/') {
        // A script sees this path as `$0`, so a path that the user gave is kept as it is.
        return here.map(|found| if name.iter().count() > 1 { name.into() } else { found });
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).find_map(|folder| check(folder.join(name)).ok());
    found.map_or(here, Ok)
}

/// Shell-quotes a word for a message.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::try_quote(&word).map_or_else(|_| word.to_string(), Into::into)
}
