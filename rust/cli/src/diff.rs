//! `rocprof-rs diff`.

#[derive(clap::Args)]
pub struct Arguments {}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("this command is not written yet")
    }
}
