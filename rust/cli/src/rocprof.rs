//! What `rocprof-rs` does under the name `rocprof`: it stands in for AMD's script where ROCm has none.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{env, process};

use anyhow::Context;
use clap::{Args, CommandFactory, FromArgMatches};
use rocprof_guest::identity::inherited;

use crate::run::installation::Rocm;
use crate::run::{Arguments, rocprofv3, sdk};

const NAME: &str = "rocprof";

const ABOUT: &str = "Profile a program with rocprof v1's options, input files and outputs. This is \
                     rocprof-rs, standing in for AMD's script.";
const EXAMPLES: &str = "\
Examples:
  rocprof ./app                                 results.csv, with a row for each dispatch
  rocprof --stats -i input.txt -o out.csv ./app
  rocprof --hip-trace ./app

'rocprof-rs run ./app' also says where the time went, and 'rocprof-rs doctor' checks this machine.";

/// Every version of AMD's script sets this variable within this many bytes.
const SIGNATURE: (&str, u64) = ("ROCP_TOOL_LIB=", 16384);

/// Whether the command line is one for `rocprof`. If the executable itself has that name, its helper
/// processes have it too.
pub fn is_called(words: &[OsString]) -> bool {
    let is_helper =
        |word| crate::Command::command().find_subcommand(word).is_some_and(|it| it.is_hide_set());
    words.first().is_some_and(|program| Path::new(program).ends_with(NAME))
        && !words.get(1).is_some_and(is_helper)
}

pub fn parse(words: &[OsString]) -> anyhow::Result<Arguments> {
    choose_rocm_or_hand_over(words)?;
    let definition = Arguments::augment_args(clap::Command::new(NAME))
        .version(concat!("(rocprof-rs) ", env!("CARGO_PKG_VERSION")))
        .about(ABOUT)
        .after_help(EXAMPLES)
        .arg_required_else_help(true);
    let (rest, removed) = rocprofv3::normalise(&definition, words[1..].iter().cloned());
    rocprofv3::refuse(&removed.unsupported)?;
    let matches = definition.get_matches_from([NAME.into()].into_iter().chain(rest));
    let mut arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    arguments.rocprofv3.removed = removed;
    arguments.is_rocprof = true;
    Ok(arguments)
}

/// Looks at each `rocprof` that the user may have meant, in the shell's order and then in ROCm.
///
/// AMD's script is run in our place, so that we never hide it. Our link in a ROCm's `bin` profiles with
/// that ROCm, as the script would.
fn choose_rocm_or_hand_over(words: &[OsString]) -> anyhow::Result<()> {
    let named = Some(PathBuf::from(&words[0])).filter(|path| path != Path::new(NAME));
    let search_path = inherited("PATH").unwrap_or_default();
    let in_rocm = Rocm::find().ok().map(|rocm| rocm.root.join("bin"));
    let others = env::split_paths(&search_path).chain(in_rocm).map(|folder| folder.join(NAME));
    for candidate in named.into_iter().chain(others) {
        if is_amds_script(&candidate) {
            let error = process::Command::new(&candidate).args(&words[1..]).exec();
            return Err(error).with_context(|| format!("cannot run {}", candidate.display()));
        }
        if let Some(root) = rocm_of_our_link(&candidate) {
            Rocm::prefer(root);
            break;
        }
    }
    Ok(())
}

/// Another file of this name may be a wrapper that calls us, so it must not be run.
fn is_amds_script(path: &Path) -> bool {
    let ((signature, length), mut start) = (SIGNATURE, Vec::new());
    let is_read = path.is_file()
        && File::open(path).and_then(|it| it.take(length).read_to_end(&mut start)).is_ok();
    is_read && start.starts_with(b"#!") && String::from_utf8_lossy(&start).contains(signature)
}

fn rocm_of_our_link(path: &Path) -> Option<PathBuf> {
    let is_ours = path.canonicalize().ok()? == env::current_exe().ok()?;
    let rocm = Rocm { root: path.parent()?.canonicalize().ok()?.parent()?.into() };
    (is_ours && rocm.library(sdk::LIBRARY).is_some()).then_some(rocm.root)
}
