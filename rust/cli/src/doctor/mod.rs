//! `rocprof-rs doctor`: makes `run`'s checks one by one, and names a remedy for each that fails.

mod backends;
mod machine;
mod rocm;
mod variables;
mod verify;

use std::fmt::Write;
use std::process::ExitCode;

use rocprof_text::printable;
pub use verify::workload;

use crate::run::backend::Choice;
use crate::run::installation;
use crate::terminal::print;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Ok,
    /// Nothing is wrong, but the user may expect otherwise.
    Note,
    /// Something will be missing from a profile, or will distort it.
    Warning,
    /// `rocprof-rs run` cannot work.
    Error,
}

/// The results so far.
#[derive(Default)]
struct Checks(Vec<(Verdict, &'static str, String)>);

impl Checks {
    /// As in `run`'s errors, a remedy follows the first semicolon of `text`.
    fn add(&mut self, verdict: Verdict, subject: &'static str, text: impl Into<String>) {
        self.0.push((verdict, subject, text.into()));
    }

    /// Adds what was found, or else the error with the verdict `otherwise`.
    fn add_result(
        &mut self,
        subject: &'static str,
        found: anyhow::Result<String>,
        otherwise: Verdict,
    ) {
        match found {
            Ok(text) => self.add(Verdict::Ok, subject, text),
            Err(error) => self.add(otherwise, subject, format!("{error:#}")),
        }
    }

    fn worst(&self) -> Verdict {
        self.0.iter().map(|check| check.0).max().unwrap_or(Verdict::Ok)
    }

    fn text(&self) -> String {
        let width = self.0.iter().map(|check| check.1.len()).max().unwrap_or(0);
        let mut out = String::new();
        for (verdict, subject, text) in &self.0 {
            let label = ["ok", "note", "warning", "error"][*verdict as usize];
            let text = printable(text);
            let parts = text.split_once("; ").filter(|_| *verdict != Verdict::Ok);
            let _ =
                writeln!(out, "{label:7}  {subject:width$}  {}", parts.map_or(&*text, |it| it.0));
            if let Some((_, remedy)) = parts {
                let _ = writeln!(out, "{:7}  {:width$}  remedy: {remedy}", "", "");
            }
        }
        out + match self.worst() {
            Verdict::Ok | Verdict::Note => "\nProfiling can work: try 'rocprof-rs run ./app'.\n",
            Verdict::Warning => "\nProfiling can work, with the limits that the warnings name.\n",
            Verdict::Error => "\nProfiling cannot work until the errors are mended.\n",
        }
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Profile kernels with known counts on every GPU, and print a table for a bug report.
    #[arg(long)]
    verify: bool,
    /// The interface of ROCm to check [default: each one that is installed]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    backend: Option<Choice>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        crate::run::signals::reset_sigchld();
        if self.verify {
            installation::require_our_libraries()?;
            return verify::execute(self.backend);
        }
        check_installation(self.backend)
    }
}

fn check_installation(named: Option<Choice>) -> anyhow::Result<ExitCode> {
    let mut checks = Checks::default();
    if let Err(error) = installation::require_our_libraries() {
        checks.add(Verdict::Ok, "reading", "report, analyze and diff need nothing more");
        checks.add(Verdict::Error, "collecting", error.to_string());
    } else {
        let found = rocm::check(&mut checks, named);
        variables::check(&mut checks, &found);
        machine::check(&mut checks);
    }
    print(&checks.text())?;
    Ok(if checks.worst() == Verdict::Error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
