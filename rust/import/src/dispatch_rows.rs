//! Adds dispatches to a run, with their properties under rocprof's names, so that the runs of
//! different tools can be compared.

use std::fmt::Write;

use rocprof_model::{
    Builder, Cell, Counters, Dimensions, Operation, RowBatch, Run, Shape, Work, packed_struct,
};

/// Ten times what Omniperf collects. Every row of the CSV has every column.
pub const MAX_COLUMNS: usize = 16_384;
/// A batch is added to the run once its cells reach this size.
const BATCH_BYTES: u32 = 1 << 17;
/// Where a dispatch ran, and then the fields of [`Launch`].
const PROPERTIES: [&str; 11] = [
    "gpu-id",
    "queue-id",
    "pid",
    "tid",
    "grd",
    "wgr",
    "lds",
    "scr",
    "arch_vgpr",
    "accum_vgpr",
    "sgpr",
];

/// How a kernel was launched, as far as its source says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    /// The work-items of the grid.
    pub grid: Option<u64>,
    /// The work-items of a workgroup.
    pub workgroup: Option<u64>,
    pub lds_bytes: Option<u64>,
    pub scratch_bytes: Option<u64>,
    pub arch_vgprs: Option<u64>,
    pub accum_vgprs: Option<u64>,
    pub sgprs: Option<u64>,
    /// The grid's and the workgroup's y and z, in the same unit as their whole sizes.
    pub grid_y: Option<u64>,
    pub grid_z: Option<u64>,
    pub workgroup_y: Option<u64>,
    pub workgroup_z: Option<u64>,
}
packed_struct!(Launch: grid, workgroup, lds_bytes, scratch_bytes, arch_vgprs, accum_vgprs, sgprs,
    grid_y, grid_z, workgroup_y, workgroup_z);

impl Launch {
    /// A launch of which only the dimensions are known. Without y and z, x is the whole size.
    pub fn sized(grid: [Option<u64>; 3], workgroup: [Option<u64>; 3]) -> Self {
        let volume = |[x, y, z]: [Option<u64>; 3]| {
            x?.checked_mul(y.unwrap_or(1))?.checked_mul(z.unwrap_or(1))
        };
        let ([_, grid_y, grid_z], [_, workgroup_y, workgroup_z]) = (grid, workgroup);
        let (grid, workgroup) = (volume(grid), volume(workgroup));
        Self { grid, workgroup, grid_y, grid_z, workgroup_y, workgroup_z, ..Self::default() }
    }

    /// The same launch, whose grid was counted in workgroups.
    pub fn in_work_items(self) -> Self {
        let times = |count: Option<u64>, size: Option<u64>| count?.checked_mul(size?);
        Self {
            grid: times(self.grid, self.workgroup),
            grid_y: times(self.grid_y, self.workgroup_y),
            grid_z: times(self.grid_z, self.workgroup_z),
            ..self
        }
    }

    fn shape(&self) -> Option<Shape> {
        let (y, z) = (self.workgroup_y?, self.workgroup_z?);
        let workgroup = [self.workgroup?.checked_div(y.checked_mul(z)?)?, y, z];
        Some(Dimensions { grid: [1, self.grid_y?, self.grid_z?], workgroup }.split()?.1)
    }

    fn fields(&mut self) -> [&mut Option<u64>; 7] {
        let Self {
            grid, workgroup, lds_bytes, scratch_bytes, arch_vgprs, accum_vgprs, sgprs, ..
        } = self;
        [grid, workgroup, lds_bytes, scratch_bytes, arch_vgprs, accum_vgprs, sgprs]
    }
}

/// The column of a counter. `None` if the run then has more than [`MAX_COLUMNS`].
pub fn counter_column(run: &mut Run, name: &str) -> Option<u32> {
    let column = run.counters.column(name, false);
    (run.counters.columns.len() <= MAX_COLUMNS).then_some(column)
}

/// Reads back what [`DispatchRows::add`] was given. Only what `launch` lacks is filled in.
pub fn read(
    table: &Counters,
    dispatch: &Operation,
    launch: &mut Launch,
    mut counter: impl FnMut(u32, f64),
) {
    table.read_dispatch(dispatch, |column, cell| match cell {
        Cell::Integer(value) if table.columns[column].is_property => {
            let mut properties = PROPERTIES.iter().rev().zip(launch.fields().into_iter().rev());
            if let Some((_, field)) = properties.find(|(name, _)| **name == table.name(column)) {
                field.get_or_insert(value);
            }
        }
        _ => counter(column as u32, cell.number().unwrap_or(f64::NAN)),
    });
}

/// Dispatches on their way to [`Run::dispatches`]. The batch has the run's own column numbers.
#[derive(Default)]
pub struct DispatchRows {
    batch: RowBatch,
    /// Each dispatch, and where its cells are in the batch.
    rows: Vec<(Operation, u32)>,
    columns: [Option<u32>; PROPERTIES.len()],
    digits: String,
}

impl DispatchRows {
    /// A dispatch's properties, each with its column, which is added if it is new.
    #[inline]
    pub fn properties(
        &mut self,
        run: &mut Run,
        dispatch: &Operation,
        mut launch: Launch,
    ) -> [Option<(u64, u32)>; PROPERTIES.len()] {
        let pid = Some(run.process(dispatch.process).pid).filter(|&pid| pid != 0);
        let [gpu, pid, thread] = [dispatch.gpu, pid, dispatch.thread].map(|it| it.map(u64::from));
        let (place, launch) = ([gpu, Some(dispatch.queue), pid, thread], launch.fields());
        std::array::from_fn(|at| {
            let value = place.get(at).copied().unwrap_or_else(|| *launch[at - place.len()])?;
            let new = || run.counters.column(PROPERTIES[at], true);
            Some((value, *self.columns[at].get_or_insert_with(new)))
        })
    }

    /// Adds a kernel. `counters` has columns and their values.
    #[inline]
    pub fn add(
        &mut self,
        run: &mut Builder,
        mut dispatch: Operation,
        launch: Launch,
        counters: &[(u32, f64)],
    ) {
        if let Work::Kernel(kernel) = &mut dispatch.work {
            kernel.grid = launch.grid.unwrap_or(0);
            kernel.shape = launch.shape().map(|shape| run.shape(shape)).or(kernel.shape);
            kernel.counter_count = counters.len().try_into().unwrap_or(u16::MAX);
        }
        self.rows.push((dispatch, self.batch.offset()));
        for (value, column) in self.properties(run, &dispatch, launch).into_iter().flatten() {
            self.batch.push(column as usize, Cell::Integer(value));
        }
        for &(column, value) in counters {
            let cell = if value as u64 as f64 == value && value < u64::MAX as f64 {
                Cell::Integer(value as u64)
            } else {
                self.digits.clear();
                let _ = write!(self.digits, "{value:?}");
                Cell::Text(&self.digits)
            };
            self.batch.push(column as usize, cell);
        }
        self.batch.end_row();
        if self.batch.offset() >= BATCH_BYTES {
            self.flush(run);
        }
    }

    /// Adds the dispatches so far to the run.
    pub fn flush(&mut self, run: &mut Builder) {
        let columns = Vec::from_iter(0..run.counters.columns.len() as u32);
        let first = run.counters.append(&self.batch, &columns);
        for (mut dispatch, offset) in self.rows.drain(..) {
            if let Work::Kernel(kernel) = &mut dispatch.work {
                kernel.counters = Some(first.plus(offset));
            }
            run.dispatches.push(dispatch);
        }
        self.batch.truncate(0);
    }
}

/// Adds each dispatch that is on the timeline to the trace too, after `link` has completed it.
pub fn trace(run: &mut Builder, mut link: impl FnMut(&mut Builder, &mut Operation)) {
    for row in 0..run.dispatches.len() {
        let mut kernel = run.dispatches.get(row);
        if kernel.is_on_timeline() {
            link(run, &mut kernel);
            run.operation(kernel);
            run.traced.dispatches = true;
        }
    }
}
