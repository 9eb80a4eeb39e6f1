//! The helper process that compiles the kernels, and the one that runs them under the profiler.

mod hip;
mod hsa;
mod library;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Context;
use rocprof_comgr::Comgr;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::schedule::{self, BATCHES, Dispatch, KERNELS};
use crate::run::installation::Rocm;

/// The time between batches. It exceeds the judge's tolerance, so that another batch's times are wrong.
pub const PAUSE: Duration = Duration::from_millis(5);

const GPUS_FILE: &str = "gpus.json";
const OUTCOME_FILE: &str = "outcome.json";

/// A GPU, as the runtime describes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gpu {
    /// Such as `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`.
    pub isa: String,
    pub product: String,
    pub compute_units: u32,
    pub wavefront_size: u32,
    /// Its name in `/sys/bus/pci/devices`.
    pub pci_address: String,
    /// Why it has no kernels.
    pub compile_error: Option<String>,
}

impl Gpu {
    /// The ISA without its triple, such as `gfx90a:sramecc+:xnack-`.
    pub fn target(&self) -> &str {
        self.isa.rsplit("--").next().unwrap_or_default()
    }
}

/// When a batch began and when it had finished, in nanoseconds on the runtime's clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Interval {
    pub begin: u64,
    pub end: u64,
}

/// What the workload did.
#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Ran(Vec<Interval>),
    /// It could not run, for a reason that is not the profiler's fault.
    Skipped(String),
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Step {
    Compile,
    Hsa,
    Hip,
}

#[derive(clap::Args)]
pub struct Arguments {
    step: Step,
    /// The folder that the steps share.
    folder: PathBuf,
}

/// One GPU's queue or stream, with its kernels loaded.
trait Queue {
    /// Only the last dispatch of a batch can be waited for.
    fn launch(&self, dispatch: &Dispatch, is_last: bool) -> anyhow::Result<()>;
    fn wait(&self) -> anyhow::Result<()>;
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let rocm = Rocm::find()?;
        match self.step {
            Step::Compile => self.write(GPUS_FILE, &self.compile(&rocm)?)?,
            Step::Hsa => self.write(OUTCOME_FILE, &self.run_with_hsa(&rocm)?)?,
            Step::Hip => self.write(OUTCOME_FILE, &self.run_with_hip(&rocm)?)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn write(&self, name: &str, value: &impl Serialize) -> anyhow::Result<()> {
        fs::write(self.folder.join(name), serde_json::to_vec(value)?)
            .with_context(|| format!("cannot write {name}"))
    }

    fn code_object(&self, gpu: usize) -> PathBuf {
        self.folder.join(format!("gpu{gpu}.hsaco"))
    }

    /// ROCm's own compiler knows every GPU that its runtime does, and HIP cannot work without it.
    fn compile(&self, rocm: &Rocm) -> anyhow::Result<Vec<Gpu>> {
        let runtime = hsa::Runtime::start(&rocm.runtime())?;
        let agents = runtime.gpus()?.into_iter();
        let mut gpus = agents.map(|it| runtime.describe(it)).collect::<Result<Vec<_>, _>>()?;
        let folder = rocm.runtime().parent().map(PathBuf::from).unwrap_or_default();
        let comgr = Comgr::load(&folder).ok();
        let comgr = comgr.with_context(|| rocm.missing("libamd_comgr.so that loads", "comgr"))?;

        let names = (0..gpus.len()).flat_map(kernel_names);
        let source: String = names.map(|name| format!("kernel void {name}(void) {{}}\n")).collect();
        let mut compiled = BTreeMap::new();
        for (number, gpu) in gpus.iter_mut().enumerate() {
            // RDNA can run both sizes of wavefront, and the expected counts assume the GPU's own.
            let size = if gpu.wavefront_size == 32 {
                c"-mno-wavefrontsize64"
            } else {
                c"-mwavefrontsize64"
            };
            let isa = CString::new(gpu.isa.as_str())?;
            let compile =
                |isa: &CString| comgr.compile(&source, isa, &[c"-O2", c"-nogpulib", size]);
            match compiled.entry(isa).or_insert_with_key(compile) {
                Ok(code) => fs::write(self.code_object(number), code)?,
                Err(error) => gpu.compile_error = Some(error.to_string()),
            }
        }
        Ok(gpus)
    }

    /// The number and the code object of each GPU that has one. The runtimes go on reading the bytes
    /// until the process has ended.
    fn code_objects(&self, gpus: &[Gpu]) -> anyhow::Result<Vec<(usize, &'static [u8])>> {
        let usable = (0..gpus.len()).filter(|&number| gpus[number].compile_error.is_none());
        usable.map(|number| Ok((number, &*fs::read(self.code_object(number))?.leak()))).collect()
    }

    fn run_with_hsa(&self, rocm: &Rocm) -> anyhow::Result<Outcome> {
        let runtime = hsa::Runtime::start(&rocm.runtime())?;
        let (agents, mut queues) = (runtime.gpus()?, Vec::new());
        for (number, code) in self.code_objects(&read_gpus(&self.folder)?)? {
            let agent = *agents.get(number).context("the profiler hides a GPU")?;
            queues.push((number, runtime.queue(agent, code, &kernel_names(number))?));
        }
        run(&queues, &runtime)
    }

    fn run_with_hip(&self, rocm: &Rocm) -> anyhow::Result<Outcome> {
        let Some(path) = hip::SONAMES.into_iter().find_map(|name| rocm.library(name)) else {
            return Ok(Outcome::Skipped("this ROCm has no HIP".into()));
        };
        let (hip, gpus) = (hip::Runtime::start(&path)?, read_gpus(&self.folder)?);
        if hip.device_count()? != gpus.len() {
            return Ok(Outcome::Skipped(
                "HIP does not support every GPU; leave the others out with ROCR_VISIBLE_DEVICES"
                    .into(),
            ));
        }
        let mut streams = Vec::new();
        for (number, code) in self.code_objects(&gpus)? {
            streams.push((number, hip.null_stream(number, code, &kernel_names(number))?));
        }
        run(&streams, &hsa::Runtime::start(&rocm.runtime())?)
    }
}

fn kernel_names(gpu: usize) -> Vec<String> {
    (0..KERNELS).map(|kernel| schedule::kernel_name(gpu, kernel)).collect()
}

/// A GPU's counters count all of its queues, so each GPU gets only one.
fn run(queues: &[(usize, impl Queue)], clock: &hsa::Runtime) -> anyhow::Result<Outcome> {
    let mut intervals = Vec::new();
    for batch in 0..BATCHES.len() {
        thread::sleep(PAUSE);
        let begin = clock.now_ns()?;
        for (gpu, queue) in queues {
            let all = schedule::dispatches(*gpu);
            let mut dispatches = all.iter().filter(|it| it.batch == batch).peekable();
            while let Some(dispatch) = dispatches.next() {
                queue.launch(dispatch, dispatches.peek().is_none())?;
            }
        }
        for (gpu, queue) in queues {
            queue.wait().with_context(|| format!("GPU {gpu}, batch {batch}"))?;
        }
        intervals.push(Interval { begin, end: clock.now_ns()? });
    }
    Ok(Outcome::Ran(intervals))
}

fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let text = fs::read(path).context("the workload did not finish")?;
    Ok(serde_json::from_slice(&text)?)
}

pub fn read_gpus(folder: &Path) -> anyhow::Result<Vec<Gpu>> {
    read(&folder.join(GPUS_FILE))
}

/// Removes the file, so that it cannot be taken for the next run's.
pub fn take_outcome(folder: &Path) -> anyhow::Result<Outcome> {
    let outcome = read(&folder.join(OUTCOME_FILE))?;
    fs::remove_file(folder.join(OUTCOME_FILE))?;
    Ok(outcome)
}
