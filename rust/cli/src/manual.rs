//! Writes the man pages and shell completions. The build runs this hidden subcommand.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap_complete::Shell;

const NAME: &str = "rocprof-rs";
const COMPLETIONS: [(Shell, &str); 4] = [
    (Shell::Bash, "bash-completion/completions/rocprof-rs"),
    (Shell::Zsh, "zsh/site-functions/_rocprof-rs"),
    // Debian's zsh looks only here.
    (Shell::Zsh, "zsh/vendor-completions/_rocprof-rs"),
    (Shell::Fish, "fish/vendor_completions.d/rocprof-rs.fish"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that will be installed as share/.
    share: PathBuf,
}

impl Arguments {
    pub fn execute(self, command: clap::Command) -> anyhow::Result<ExitCode> {
        self.write(command).with_context(|| format!("cannot write to {}", self.share.display()))?;
        Ok(ExitCode::SUCCESS)
    }

    fn write(&self, command: clap::Command) -> std::io::Result<()> {
        let pages = self.share.join("man/man1");
        fs::create_dir_all(&pages)?;
        let command = without_hidden_subcommands(&command);
        clap_mangen::generate_to(command.clone(), &pages)?;
        for page in fs::read_dir(pages)? {
            // The examples are aligned in columns, which filling would destroy.
            let path = page?.path();
            let text = fs::read_to_string(&path)?;
            let text = text.replace(".SH EXTRA\nExamples:\n", ".SH EXAMPLES\n.nf\n");
            fs::write(path, text)?;
        }
        for (shell, name) in COMPLETIONS {
            let (path, mut script) = (self.share.join(name), Vec::new());
            // The bash generator mistakes a hyphen in the program's name for a subcommand
            // separator.
            let generator_name = if shell == Shell::Bash { "rocprof_rs" } else { NAME };
            clap_complete::generate(
                shell,
                &mut command.clone().name(generator_name),
                generator_name,
                &mut script,
            );
            let script =
                String::from_utf8_lossy(&script).replace(" rocprof_rs\n", &format!(" {NAME}\n"));
            fs::create_dir_all(path.parent().expect("each name has a folder"))?;
            fs::write(path, script)?;
        }
        Ok(())
    }
}

/// The completions' generators would offer the helper processes too.
fn without_hidden_subcommands(command: &clap::Command) -> clap::Command {
    clap::Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .about(command.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(command.get_subcommands().filter(|it| !it.is_hide_set()).cloned())
}
