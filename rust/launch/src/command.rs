//! Recognises a launcher in a command line.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Programs that run their arguments, which may include a launcher.
const WRAPPERS: &[&str] = &[
    "env", "time", "timeout", "nice", "nohup", "stdbuf", "numactl", "taskset", "sh", "bash", "zsh",
];

/// A program that starts its arguments as ranks, perhaps on other machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// A name that Open MPI uses. Open MPI forwards only the variables that it is asked to.
    Mpirun,
    /// Slurm's `sbatch`, which exits before its job starts.
    Sbatch,
    /// Any other launcher.
    Other,
}

/// Whether a program is a launcher, or one of the helpers through which a launcher starts its ranks.
pub fn starts_ranks(program: &OsStr) -> bool {
    const HELPERS: [&str; 5] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "ssh"];
    let name = Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default();
    HELPERS.contains(&name) || Launcher::starting(&[name]).is_some()
}

impl Launcher {
    /// The launcher that `command` runs, also behind a wrapper, as in `env A=1 mpirun ./app`.
    pub fn in_command(command: &[OsString]) -> Option<Self> {
        let (program, arguments) = command.split_first()?;
        let arguments = arguments.join(OsStr::new(" "));
        let (program, arguments) = (program.to_string_lossy(), arguments.to_string_lossy());
        // An argument of `sh -c` is a whole script, so it is split into words too.
        let words =
            [&*program].into_iter().chain(arguments.split([' ', '\t', '\n', ';', '&', '(']));
        let names: Vec<_> =
            words.filter_map(|word| Path::new(word).file_name()?.to_str()).collect();
        let candidates = if WRAPPERS.contains(names.first()?) { names.len() } else { 1 };
        (0..candidates).find_map(|at| Self::starting(&names[at..]))
    }

    fn starting(names: &[&str]) -> Option<Self> {
        match names {
            // Distributions add a suffix to these two, as in `mpirun.openmpi`.
            [name, ..] if matches!(name.split('.').next(), Some("mpirun" | "mpiexec")) => {
                Some(Self::Mpirun)
            }
            ["orterun", ..] => Some(Self::Mpirun),
            ["sbatch", ..] => Some(Self::Sbatch),
            ["mpirun_rsh" | "prterun" | "srun" | "salloc" | "aprun" | "jsrun" | "ibrun", ..] => {
                Some(Self::Other)
            }
            // Without one of its subcommands, `flux` may be the user's own program.
            ["flux", "run" | "mini" | "alloc" | "start", ..] => Some(Self::Other),
            _ => None,
        }
    }
}
