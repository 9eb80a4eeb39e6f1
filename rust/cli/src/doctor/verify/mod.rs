//! `rocprof-rs doctor --verify`: profiles kernels whose counts are known, and checks the results.
//!
//! Each run is a real `rocprof-rs run` of a [`workload`] that uses every GPU, and its CSV is what gets
//! checked.

mod anonymous;
mod child;
mod facts;
mod judge;
mod schedule;
mod table;
pub mod workload;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anonymous::Anonymiser;
use anyhow::{Context, ensure};
use clap::ValueEnum;
use judge::{COUNTERS, Check, Expectation, Record, Verdict, WAVES};
use log::info;
use rocprof_input::survey::Survey;
use table::Table;
use workload::{Gpu, Outcome};

use crate::logger::STATUS;
use crate::run::backend::{self, Choice};
use crate::run::installation::Rocm;
use crate::run::{probe, sdk};
use crate::terminal::print;

/// One way to profile the workload.
struct Run {
    name: &'static str,
    /// The runtime through which the workload launches its kernels.
    runtime: &'static str,
    has_counters: bool,
    options: &'static [&'static str],
}

const REUSE_ON: &[&str] = &["--timestamp", "on", "--ctx-reuse", "on"];
const REUSE_OFF: &[&str] = &["--timestamp", "on", "--ctx-reuse", "off"];

const RUNS: [Run; 5] = [
    Run { name: "counters, reuse on", runtime: "hsa", has_counters: true, options: REUSE_ON },
    Run { name: "counters, reuse off", runtime: "hsa", has_counters: true, options: REUSE_OFF },
    Run { name: "times, reuse on", runtime: "hsa", has_counters: false, options: REUSE_ON },
    Run { name: "times, reuse off", runtime: "hsa", has_counters: false, options: REUSE_OFF },
    Run { name: "HIP, no options", runtime: "hip", has_counters: false, options: &[] },
];

struct Verification<'a> {
    folder: &'a Path,
    anonymiser: Anonymiser,
    gpus: Vec<Gpu>,
    table: Table,
}

pub fn execute(named: Option<Choice>) -> anyhow::Result<ExitCode> {
    let folder = tempfile::Builder::new().prefix("rocprof-verify-").tempdir();
    let folder = folder.context("cannot make a temporary folder; set TMPDIR")?;
    let mut verification = Verification {
        folder: folder.path(),
        anonymiser: Anonymiser::for_this_process(),
        gpus: Vec::new(),
        table: Table::default(),
    };
    verification.table.facts = facts::of_machine();
    if let Err(error) = verification.all(named) {
        verification.add_error("", "preparation", &error);
    }
    let Verification { table, gpus, .. } = verification;
    let is_success = table.is_success();
    print(&table.into_text())?;
    if is_success {
        return Ok(ExitCode::SUCCESS);
    }
    if !gpus.is_empty() {
        let name = folder.keep().file_name().unwrap_or_default().to_owned();
        info!("each run's messages and files stay in {} in the temporary folder", name.display());
    }
    Ok(ExitCode::FAILURE)
}

impl Verification<'_> {
    fn all(&mut self, named: Option<Choice>) -> anyhow::Result<()> {
        let rocm = Rocm::find()?;
        self.table.facts.extend(facts::of_rocm(&rocm));
        probe::check(&rocm, None, None)?;
        info!(target: STATUS, "compiling the kernels");
        child::compile(self.folder)?;
        self.gpus = workload::read_gpus(self.folder)?;
        self.table.facts.extend(facts::of_gpus(&self.gpus));
        for choice in self.choose_backends(&rocm, named) {
            let backend = choice.to_possible_value().expect("each has a name");
            self.backend(&rocm, choice, backend.get_name());
        }
        Ok(())
    }

    /// Every back end that is installed, unless one is named. Adds a row if v1 has to be left out.
    fn choose_backends(&mut self, rocm: &Rocm, named: Option<Choice>) -> Vec<Choice> {
        let unknown = self.gpus.iter().map(Gpu::target).find(|it| !backend::is_known_to_v1(it));
        match (named, rocm.v1_host().is_ok(), rocm.library(sdk::LIBRARY).is_some(), unknown) {
            (Some(choice), ..) => vec![choice],
            (None, _, false, _) => vec![Choice::V1],
            (None, false, true, _) => vec![Choice::Sdk],
            (None, true, true, None) => vec![Choice::V1, Choice::Sdk],
            (None, true, true, Some(target)) => {
                let reason = format!("rocprofiler v1 does not support {target}");
                self.table.add("v1", "all", None, Check::skipped("all", reason));
                vec![Choice::Sdk]
            }
        }
    }

    fn backend(&mut self, rocm: &Rocm, choice: Choice, backend: &str) {
        let survey = match (backend::Options { backend: Some(choice) }).survey(rocm, None) {
            Ok(survey) => survey,
            Err(error) => return self.add_error(backend, "preparation", &error),
        };
        for (run, number) in RUNS.iter().zip(1..) {
            info!(target: STATUS, "{backend}: {}", run.name);
            let outputs = self.folder.join(format!("{backend}-{number}"));
            if let Err(error) = self.run(backend, &survey, run, &outputs) {
                self.add_error(backend, run.name, &error);
            }
        }
    }

    fn run(
        &mut self,
        backend: &str,
        survey: &Survey,
        run: &Run,
        outputs: &Path,
    ) -> anyhow::Result<()> {
        let chosen = self.choose_gpus(backend, survey, run);
        if chosen.is_empty() {
            return Ok(());
        }
        let mut options: Vec<String> =
            ["--backend", backend].iter().chain(run.options).map(|&it| it.into()).collect();
        let mut counters = Vec::new();
        if run.has_counters {
            let is_common = |name: &&str| chosen.iter().all(|&gpu| has_counter(survey, gpu, name));
            counters.extend(COUNTERS.into_iter().filter(is_common));
            options.extend(["--pmc"].iter().chain(&counters).map(|&it| it.into()));
            if chosen.len() < self.gpus.len() {
                let list = Vec::from_iter(chosen.iter().map(usize::to_string)).join(",");
                options.extend(["--gpu".into(), list]);
            }
        }
        let csv = child::profile(&options, run.runtime, self.folder, outputs)?;
        let batches = match workload::take_outcome(self.folder)? {
            Outcome::Ran(batches) => batches,
            Outcome::Skipped(reason) => {
                self.table.add(backend, run.name, None, Check::skipped("all", reason));
                return Ok(());
            }
        };
        let records = read_records(&csv)?;
        for gpu in chosen {
            let caveat = facts::counter_caveat(&self.gpus[gpu]);
            let expectation = Expectation {
                gpu,
                wavefront_size: self.gpus[gpu].wavefront_size,
                batches: &batches,
                counters: &counters,
                counter_caveat: caveat.as_deref(),
            };
            let absent =
                COUNTERS.into_iter().filter(|it| run.has_counters && !counters.contains(it));
            let absent =
                absent.map(|it| Check::skipped(it, "this ROCm does not define it for every GPU"));
            for check in expectation.judge(&records).into_iter().chain(absent) {
                self.table.add(backend, run.name, Some(gpu), check);
            }
        }
        Ok(())
    }

    /// Returns the GPUs that can take part in a run, and adds a row for each of the others.
    fn choose_gpus(&mut self, backend: &str, survey: &Survey, run: &Run) -> Vec<usize> {
        let mut chosen = Vec::new();
        for (number, gpu) in self.gpus.iter().enumerate() {
            let reason = match &gpu.compile_error {
                Some(error) => {
                    format!("no kernels for {}: {}", gpu.target(), self.anonymiser.apply(error))
                }
                None if run.has_counters && !has_counter(survey, number, WAVES) => {
                    format!("this back end has no {WAVES} for {}", gpu.target())
                }
                None => {
                    chosen.push(number);
                    continue;
                }
            };
            self.table.add(backend, run.name, Some(number), Check::skipped("all", reason));
        }
        chosen
    }

    fn add_error(&mut self, backend: &str, run: &'static str, error: &anyhow::Error) {
        let measured = self.table.note(&self.anonymiser.apply(&format!("{error:#}")));
        let check =
            Check { name: "errors", expected: "none".into(), measured, verdict: Verdict::Failed };
        self.table.add(backend, run, None, check);
    }
}

fn has_counter(survey: &Survey, gpu: usize, name: &str) -> bool {
    let metrics = survey.gpus.get(gpu).and_then(|target| survey.metrics.get(target)?.as_ref().ok());
    metrics.is_some_and(|metrics| metrics.iter().any(|metric| metric.name == name))
}

fn read_records(csv: &Path) -> anyhow::Result<Vec<Record>> {
    ensure!(csv.is_file(), "the run wrote no CSV");
    judge::read_records(&fs::read(csv)?).context("the run's CSV is damaged")
}
