//! Reads, for each dispatch, the values that the formulas of its GPU use.

use foldhash::HashMap;
use rocprof_model::{IndexSet, Operation, ProcessId, Run};

use crate::device::Device;
use crate::formula::Formula;
use crate::occupancy::Launch;
use crate::table::{Definition, TABLE};

/// The values that come before the counters. NaN stands for one that was not recorded.
const PROPERTIES: [&str; 10] = [
    "duration_ns",
    "grd",
    "wgr",
    "lds",
    "scr",
    "vgpr",
    "arch_vgpr",
    "accum_vgpr",
    "sgpr",
    "wave_size",
];
/// Up to this many counters are read even if no formula uses them, to be shown as they are.
const SHOWN_COUNTERS: usize = 8;
/// Every pass should count about the same of these.
const REPEATED: [&str; 2] = ["SQ_WAVES", "GRBM_GUI_ACTIVE"];

/// A formula whose leaves are places in [`Reading::values`].
pub type Resolved = Option<Formula<usize>>;

/// The table's formulas for one GPU, in the table's order.
pub struct Formulas {
    pub device: Device,
    pub metrics: Vec<Resolved>,
    pub levels: Vec<Resolved>,
    pub pipes: Vec<Resolved>,
    /// Each unit's load, and its lower limit.
    pub units: Vec<[Resolved; 2]>,
    pub flop: Resolved,
}

/// One dispatch.
pub struct Reading<'a> {
    pub dispatch: Operation,
    /// Its row in the run's dispatches.
    pub row: u32,
    /// An index into [`Readings::formulas`].
    pub device: usize,
    pub values: &'a [f64],
    /// Whether it has any counter, and whether any of them is not zero.
    pub has_counters: [bool; 2],
    /// The least and the greatest value that the passes gave for each of [`REPEATED`].
    pub repeats: [[f64; 2]; 2],
}

impl Reading<'_> {
    pub fn duration_ns(&self) -> Option<f64> {
        Some(self.values[0]).filter(|time| !time.is_nan())
    }

    /// A formula's value for this dispatch alone. A constant only says that the GPU lacks a unit.
    pub fn compute(&self, formula: &Resolved) -> Option<f64> {
        let formula = formula.as_ref().filter(|it| !matches!(it, Formula::Number(_)))?;
        Some(formula.compute(&|&place| self.values[place])).filter(|value| value.is_finite())
    }

    pub fn launch(&self) -> Launch {
        let [_, grid, workgroup, lds, scratch, old_vgprs, vgprs, agprs, sgprs, wave_size] =
            std::array::from_fn(|at| (self.values[at] >= 0.0).then_some(self.values[at] as u64));
        let [grid, workgroup, wave_size] =
            [grid, workgroup, wave_size].map(|value| value.filter(|&value| value > 0));
        Launch { grid, workgroup, lds, scratch, old_vgprs, vgprs, agprs, sgprs, wave_size }
    }
}

/// What is done with one of the run's columns.
#[derive(Clone, Copy)]
struct Use {
    place: Option<usize>,
    repeated: Option<usize>,
    is_counter: bool,
}

/// A run's dispatches, with the formulas for each of its kinds of GPU.
pub struct Readings<'a> {
    run: &'a Run,
    /// The first is for kernels whose GPU the input does not describe.
    pub formulas: Vec<Formulas>,
    /// The names of the values, in capitals.
    places: IndexSet<String>,
    /// The names of the run's columns, in capitals.
    recorded: IndexSet<String>,
    /// The first counters, each with its place.
    pub shown: Vec<(&'a str, usize)>,
    /// For each process, the index into `formulas` of each of its GPUs.
    devices: Vec<Vec<(u32, usize)>>,
    columns: Vec<Use>,
    pub warnings: Vec<String>,
}

impl<'a> Readings<'a> {
    /// `chosen` is the GPU that the user named.
    pub fn new(run: &'a Run, chosen: Option<&Device>) -> Self {
        let (mut kinds, mut warnings) = (vec![chosen.cloned().unwrap_or_default()], Vec::new());
        let mut kind_of = |gpu: &rocprof_model::Gpu| {
            let recorded = Device::of(gpu);
            let device = chosen.map_or(recorded.clone(), |chosen| chosen.in_place_of(&recorded));
            if !device.is_like(&recorded) && !gpu.target.ends_with('x') && warnings.is_empty() {
                let [named, own] = [&device, &recorded].map(|it| it.label().unwrap_or_default());
                warnings.push(format!("the input is from {own}, but is analysed as from {named}"));
            }
            let known = kinds.iter().position(|kind| *kind == device);
            kinds.extend(known.is_none().then_some(device));
            (gpu.node_id, known.unwrap_or(kinds.len() - 1))
        };
        let devices = run.processes.iter().map(|it| it.gpus.iter().map(&mut kind_of).collect());
        let devices = devices.collect();

        let table = &run.counters;
        let names = (0..table.columns.len()).map(|at| table.full_name(at).to_uppercase());
        let names: Vec<_> = names.collect();
        let mut recorded: IndexSet<_> = names.iter().cloned().collect();
        if run.has_traced_kernels() || run.dispatches.iter().any(|it| it.is_measured()) {
            recorded.insert(PROPERTIES[0].to_uppercase());
        }
        let mut places = PROPERTIES.iter().map(|name| name.to_uppercase()).collect();
        let formulas = kinds.into_iter().map(|it| Formulas::new(it, &recorded, &mut places));
        let formulas = formulas.collect();
        let counters = (0..names.len()).filter(|&at| !table.columns[at].is_property);
        let show = |at: usize| (table.full_name(at), places.insert_full(names[at].clone()).0);
        let shown = counters.take(SHOWN_COUNTERS).map(show).collect();
        let columns = names.iter().zip(table.columns.values()).map(|(name, column)| Use {
            place: places.get_index_of(name),
            repeated: REPEATED.iter().position(|&it| name.split("_IN_SQ_").next() == Some(it)),
            is_counter: !column.is_property,
        });
        Self {
            run,
            formulas,
            columns: columns.collect(),
            places,
            recorded,
            shown,
            devices,
            warnings,
        }
    }

    /// Whether the run has a counter or a property.
    pub fn is_recorded(&self, name: &str) -> bool {
        self.recorded.contains(&name.to_uppercase())
    }

    /// The run's column for each place of a value, if it has one.
    pub fn columns_of_places(&self) -> Vec<Option<usize>> {
        let mut columns = vec![None; self.places.len()];
        for (column, usage) in self.columns.iter().enumerate() {
            // A column that is named like the duration is not used as that.
            usage.place.into_iter().filter(|&at| at > 0).for_each(|at| columns[at] = Some(column));
        }
        columns
    }

    pub fn device_of(&self, kernel: &Operation) -> usize {
        self.device_in(kernel.process, kernel.gpu)
    }

    /// A source may number its GPUs otherwise than it describes them, which matters only if they
    /// differ.
    pub fn device_in(&self, process: ProcessId, gpu: Option<u32>) -> usize {
        let gpus = &self.devices[process as usize];
        let exact = gpus.iter().find(|(id, _)| Some(*id) == gpu);
        let only = gpus.first().filter(|first| gpus.iter().all(|gpu| gpu.1 == first.1));
        exact.or(only).map_or(0, |gpu| gpu.1)
    }

    /// Calls `visit` with each dispatch, until that fails.
    pub fn each<E>(&self, mut visit: impl FnMut(&Reading) -> Result<(), E>) -> Result<(), E> {
        let (run, pairs) = (self.run, self.run.pairs());
        let mut values = vec![0.0; self.places.len()];
        for (row, dispatch) in run.dispatches.numbered() {
            values.fill(f64::NAN);
            let (mut has_counters, mut repeats) = ([false; 2], [[f64::NAN; 2]; 2]);
            run.counters.read_dispatch(&dispatch, |column, cell| {
                let Use { place, repeated, is_counter } = self.columns[column];
                if place.is_none() && repeated.is_none() && has_counters[1] {
                    return;
                }
                let Some(value) = cell.number() else { return };
                if is_counter {
                    has_counters = [true, has_counters[1] || value != 0.0];
                }
                if let Some(place) = place {
                    values[place] = value;
                }
                if let Some([least, greatest]) = repeated.map(|at| &mut repeats[at]) {
                    (*least, *greatest) = (least.min(value), greatest.max(value));
                }
            });
            let traced = pairs.kernel_of(row).map(|row| run.kernel_table().get(row));
            let timed = traced.into_iter().chain([dispatch]).find(Operation::is_measured);
            let typical = run.typical_durations.get(&(dispatch.process, dispatch.kernel().index));
            let duration = typical.copied().or(timed.map(|it| it.span.nanoseconds()));
            values[0] = duration.filter(|&time| time > 0).map_or(f64::NAN, |time| time as f64);
            let device = self.device_of(&dispatch);
            visit(&Reading { dispatch, row, device, values: &values, has_counters, repeats })?;
        }
        Ok(())
    }
}

impl Formulas {
    fn new(device: Device, recorded: &IndexSet<String>, places: &mut IndexSet<String>) -> Self {
        let (scope, has) = (device.scope(), |name: &str| recorded.contains(&name.to_uppercase()));
        let mut bind = |formula: Option<Formula<String>>| {
            let mut place = |name: &String| places.insert_full(name.to_uppercase()).0;
            formula?.substitute(&mut |name| Some(Formula::Leaf(place(name))))
        };
        let metrics = TABLE.metrics.iter().map(|it| bind(scope.name(&it.name, &has))).collect();
        let flop = bind(scope.name("flop", &has));
        let mut first = |definition: &Definition| bind(scope.first(definition, &has));
        let [levels, pipes] = [&TABLE.levels, &TABLE.pipes]
            .map(|roofs| roofs.iter().map(|roof| first(&roof.amount)).collect());
        let units = TABLE.units.iter().map(|it| [first(&it.load), first(&it.part)]).collect();
        Self { device, metrics, levels, pipes, units, flop }
    }
}

/// The sums of some dispatches' values.
///
/// A formula must use only the dispatches that have all its values, so dispatches are summed apart
/// by which values they have.
#[derive(Default)]
pub struct Sums(HashMap<Vec<bool>, (f64, Vec<f64>)>);

impl Sums {
    /// `presence` is only a buffer.
    pub fn add(&mut self, values: &[f64], presence: &mut Vec<bool>) {
        presence.clear();
        presence.extend(values.iter().map(|value| !value.is_nan()));
        if let Some((count, sums)) = self.0.get_mut(presence) {
            *count += 1.0;
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        } else {
            self.0.insert(presence.clone(), (1.0, values.into()));
        }
    }

    /// A formula of the means, which for a ratio is that of the sums.
    pub fn compute(&self, formula: &Resolved) -> Option<f64> {
        let (formula, mut groups) = (formula.as_ref()?, Vec::from_iter(&self.0));
        let places = formula.leaves();
        groups.retain(|(presence, _)| places.iter().all(|&&place| presence[place]));
        // The order of a sum changes its last digits.
        groups.sort_by_key(|(presence, _)| *presence);
        let count: f64 = groups.iter().map(|(_, (count, _))| count).sum();
        let mean = |&place: &usize| groups.iter().map(|(_, it)| it.1[place]).sum::<f64>() / count;
        Some(formula.compute(&mean)).filter(|value| value.is_finite() && count > 0.0)
    }
}
