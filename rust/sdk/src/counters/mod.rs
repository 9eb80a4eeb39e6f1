//! A run's counters: which set each dispatch gets, and the sdk's config for it.

pub mod accumulators;
mod definitions;
mod formula;
mod listing;
mod set;
mod translations;

use std::sync::Mutex;

use definitions::Definitions;
pub use listing::survey;
use log::warn;
use rocprof_collect::{Gpu, LoadError, Rotation, Selected};
use rocprof_guest::lock;
use rocprof_input::metrics::MetricsFile;
use rocprof_input::{Request, xml};
use rocprof_settings::tool::ToolSettings;
use set::{CounterSet, Records};

use crate::bridge::ffi::{self, CounterRecord};

/// The sdk's answers about its records.
struct SdkRecords;

impl Records for SdkRecords {
    fn counter_of(&self, record: u64) -> Result<u64, String> {
        ffi::counter_of(record).map_err(|error| error.to_string())
    }

    fn instance_of(&self, record: u64, counter: u64) -> Result<u32, String> {
        let position =
            ffi::instance_dimension(counter).and_then(|dimension| match dimension.size {
                0 => Ok(0),
                _ => ffi::position_of(record, dimension.id),
            });
        position.map(|position| position as u32).map_err(|error| error.to_string())
    }

    fn instances(&self, counter: u64) -> Result<u32, String> {
        ffi::instance_dimension(counter).map(|it| it.size).map_err(|error| error.to_string())
    }
}

/// A set on one GPU.
struct Collected {
    agent: u64,
    counters: Vec<u64>,
    /// The sdk keeps a config's packets and buffers for its next dispatch. 0 if the set is empty.
    config: u64,
    set: Mutex<CounterSet>,
}

impl Collected {
    fn new_config(&self) -> Result<u64, String> {
        match ffi::create_config(self.agent, &self.counters).map_err(|error| error.to_string())? {
            0 => Err("they are too many for one run".into()),
            config => Ok(config),
        }
    }
}

pub struct Counters {
    /// The names in each set.
    names: Vec<Vec<String>>,
    /// For each GPU its sets; `None` if it lacks their counters, and empty if it is not selected.
    of_gpus: Vec<Option<Vec<Collected>>>,
    rotation: Option<Rotation>,
    reuses_configs: bool,
}

impl Counters {
    /// Checks the counters against each selected GPU, which comes with the sdk's id for it.
    pub fn plan(
        gpus: &[(Gpu, u64)],
        request: &Request,
        settings: &ToolSettings,
    ) -> Result<Self, LoadError> {
        let all: Vec<_> = request.counters.iter().map(|name| name.value.clone()).collect();
        let mut names: Vec<_> = request.sets().into_iter().map(|set| all[set].to_vec()).collect();
        let (mut of_gpus, mut problems) = (Vec::new(), Vec::new());
        with_metrics_file(settings, |file| {
            for (index, (gpu, agent)) in gpus.iter().enumerate() {
                let is_counted = request.filters.wants_gpu(index) && !request.counters.is_empty();
                let sets = is_counted.then(|| {
                    sets_of(*agent, &gpu.target, file, &mut names, settings.verbose.value)
                });
                let sets = sets.unwrap_or(Ok(Vec::new()));
                let explain =
                    |cause| problems.push(format!("GPU {index} ({}): {cause}", gpu.target));
                of_gpus.push(sets.map_err(explain).ok());
            }
        })?;
        if !problems.is_empty() && of_gpus.iter().flatten().all(Vec::is_empty) {
            let problems = problems.join("\n  ");
            return Err(LoadError::Other(format!(
                "the counters cannot be collected:\n  {problems}"
            )));
        }
        problems.iter().for_each(|problem| warn!("no dispatch is profiled on {problem}"));
        let rotation =
            (request.rotates && names.len() > 1).then(|| Rotation::new(names.len(), request.seed));
        Ok(Self { names, of_gpus, rotation, reuses_configs: settings.context_reuse.value })
    }

    /// The indexes of the GPUs that lack the counters.
    pub fn skipped_gpus(&self) -> Vec<usize> {
        (0..self.of_gpus.len()).filter(|&gpu| self.of_gpus[gpu].is_none()).collect()
    }

    /// The sets, if they take turns.
    pub fn rotating_sets(&self) -> Vec<Vec<String>> {
        self.rotation.as_ref().map(|_| self.names.clone()).unwrap_or_default()
    }

    #[inline]
    fn collected(&self, selected: &Selected, set: usize) -> Option<&Collected> {
        self.of_gpus[selected.kernel.gpu].as_ref()?.get(set).filter(|it| !it.counters.is_empty())
    }

    /// The index of a dispatch's set and the sdk's config for it, unless the set is empty.
    #[inline]
    pub fn choose(&self, selected: &Selected) -> Result<Option<(usize, u64)>, String> {
        let set = Rotation::set_of(self.rotation.as_ref(), self.names.len(), selected);
        let Some(collected) = self.collected(selected, set) else { return Ok(None) };
        let config = if self.reuses_configs { collected.config } else { collected.new_config()? };
        Ok(Some((set, config)))
    }

    /// Appends the lines of a dispatch's counters. `chosen` is from [`Self::choose`].
    #[inline]
    pub fn write(
        &self,
        selected: &Selected,
        (set, config): (usize, u64),
        records: &[CounterRecord],
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        if !self.reuses_configs {
            ffi::destroy_config(config);
        }
        let Some(collected) = self.collected(selected, set) else { return Ok(()) };
        let records = records.iter().map(|record| (record.id, record.value));
        lock(&collected.set).write(records, &SdkRecords, out)
    }
}

/// Prepares the sets for one GPU, and corrects the spelling of their `names`.
fn sets_of(
    agent: u64,
    target: &str,
    file: Option<&MetricsFile>,
    names: &mut [Vec<String>],
    is_verbose: bool,
) -> Result<Vec<Collected>, String> {
    let listed = ffi::counters(agent).map_err(|error| error.to_string())?;
    let definitions = Definitions::new(listed, target, file);
    let prepare = |names: &mut Vec<String>| {
        *names =
            names.iter().map(|name| set::spelt(&definitions, name)).collect::<Result<_, _>>()?;
        let set = CounterSet::new(&definitions, names.clone(), is_verbose, &SdkRecords)?;
        let mut collected =
            Collected { agent, counters: set.counters(), config: 0, set: set.into() };
        if !collected.counters.is_empty() {
            collected.config = collected.new_config()?;
        }
        Ok(collected)
    };
    names.iter_mut().map(prepare).collect()
}

/// Runs `work` with the file of `-m`, if there is one.
fn with_metrics_file(
    settings: &ToolSettings,
    work: impl FnOnce(Option<&MetricsFile>),
) -> Result<(), LoadError> {
    let elements = settings.metrics.value.as_deref().map(xml::read).transpose()?;
    work(elements.as_deref().map(MetricsFile::new).as_ref());
    Ok(())
}
