//! The user's command, run once for each pass.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Programs that start their arguments as ranks, perhaps on other machines.
const LAUNCHERS: [&str; 11] = [
    "mpirun",
    "mpiexec",
    "mpirun_rsh",
    "orterun",
    "prterun",
    "srun",
    "salloc",
    "aprun",
    "jsrun",
    "ibrun",
    "flux",
];

pub struct Program {
    path: PathBuf,
    words: Vec<OsString>,
    /// Without a folder or an ending: `mpirun` for `/usr/bin/mpirun.openmpi`.
    name: OsString,
    /// Where standard input stood at the start, if it is a file.
    input: Option<(File, u64)>,
}

impl Program {
    /// With `through_shell`, the words are joined and evaluated, as by `rocprof --cmd-qts off`.
    pub fn find(words: &[OsString], through_shell: bool) -> io::Result<Self> {
        let line = words.join(OsStr::new(" "));
        let first = match through_shell {
            true => line.to_string_lossy().split_whitespace().next().unwrap_or_default().into(),
            false => words[0].clone(),
        };
        let name = Path::new(&first).file_stem().unwrap_or_default().into();
        let words =
            if through_shell { vec!["bash".into(), "-c".into(), line] } else { words.into() };
        let input = io::stdin().as_fd().try_clone_to_owned().map(File::from).ok();
        let input = input.and_then(|mut file| file.stream_position().ok().map(|at| (file, at)));
        Ok(Self { path: locate(Path::new(&words[0]))?, words, name, input })
    }

    pub fn is_launcher(&self) -> bool {
        LAUNCHERS.iter().any(|name| self.is(name))
    }

    pub fn is(&self, name: &str) -> bool {
        self.name == name
    }

    /// The command for one more pass, which reads a redirected file from the same place.
    pub fn command(&mut self) -> Command {
        if let Some((file, start)) = &mut self.input {
            let _ = file.seek(SeekFrom::Start(*start));
        }
        let mut command = Command::new(&self.path);
        command.arg0(&self.words[0]).args(&self.words[1..]);
        command
    }
}

/// As under `rocprof`, the working folder comes before `PATH`.
fn locate(name: &Path) -> io::Result<PathBuf> {
    let check = |path: PathBuf| match path.metadata()? {
        found if found.is_file() && found.permissions().mode() & 0o111 != 0 => Ok(path),
        _ => Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not an executable file")),
    };
    let here = check(Path::new(".").join(name));
    if here.is_ok() || name.as_os_str().as_encoded_bytes().contains(&b'/') {
        // A script sees this path as its name.
        return here.map(|found| if name.iter().count() > 1 { name.into() } else { found });
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).find_map(|folder| check(folder.join(name)).ok());
    found.map_or(here, Ok)
}

/// A word as a shell would need it, for messages.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::try_quote(&word).map_or_else(|_| word.to_string(), Into::into)
}
