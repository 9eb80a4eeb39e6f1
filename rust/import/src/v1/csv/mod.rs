//! Reads results CSVs: those with a row for each dispatch, and those with statistics.

mod dispatches;
mod header;
mod subject;

use std::collections::BTreeSet;

use rocprof_model::{Api, BARRIER_NAME, Builder, Run, Total, TotalKind};
use rocprof_parallel::Progress;
use rocprof_text::from_bytes;

use super::files::RawFile;
use crate::Error;
use crate::dispatch_rows::MAX_COLUMNS;
use crate::sheet::notes::Notes;
use crate::sheet::numbers::Whole;
use crate::sheet::{Fault, Fields, Sheet, is_missing};
use crate::warnings::FileWarnings;
pub use dispatches::Dispatches;
pub use header::{Header, Meaning};

/// Reads a file into `run`, and returns its counters' columns if it has dispatches. `adapt` may
/// change what the columns of each header mean.
pub fn read(
    file: &RawFile,
    adapt: &(dyn Fn(&mut Header) + Sync),
    run: &mut Builder,
    progress: &dyn Progress,
) -> Result<Option<BTreeSet<u32>>, Error> {
    let sheet = Sheet::open(&file.path, |row| Header::of(row).is_some())?;
    let (mut warnings, mut notes) = (FileWarnings::default(), Notes::default());
    let mut tables = Vec::<(Header, Dispatches)>::new();
    // The rows under each header of statistics, with its line.
    let mut totals = Vec::<(u64, Vec<_>)>::new();
    let first_row = run.dispatches.len();
    let ending = sheet.rows(progress, |row, line| {
        let fatal = |cause: &str| Error::Csv(file.path.clone(), line, cause.into());
        Error::check_size(run, &file.path)?;
        notes.line = line;
        let outcome = tables.last_mut().map(|(header, dispatches)| {
            let row = Fields::of(row, header.columns.len(), header.name)?;
            for (key, places) in &header.repeats {
                let [a, b] = places.map(|at| row.get(at));
                if a != b && !is_missing(a) && !is_missing(b) {
                    notes.once(format!("the columns named {key} differ, and the last is kept"));
                }
            }
            let name = row.name();
            let (name, fields) =
                (from_bytes(&name), header.columns.iter().zip((0..).map(|at| row.get(at))));
            if name.trim().is_empty() {
                return Err(Fault::Damaged("expected a name".into()));
            }
            if let Some((_, totals)) = totals.last_mut().filter(|_| header.is_statistics) {
                add_total(totals, &name, fields, &sheet, &mut notes)
            } else {
                dispatches.add(&name, fields, (&sheet, file), run, &mut notes)
            }
        });
        let cause = match outcome {
            Some(Ok(())) => return Ok(()),
            Some(Err(Fault::Fatal(cause))) => return Err(fatal(&cause)),
            Some(Err(Fault::Damaged(cause))) => Some(cause),
            None => None,
        };
        // Files that were joined have further headers.
        if let Some(mut header) = Header::of(row) {
            if header.is_too_wide() || run.counters.columns.len() > MAX_COLUMNS {
                return Err(Error::Limit(file.path.clone(), MAX_COLUMNS, "different counters"));
            }
            header.problem().map_or(Ok(()), |cause| Err(fatal(cause)))?;
            adapt(&mut header);
            tables.last_mut().into_iter().for_each(|(_, dispatches)| dispatches.flush(file, run));
            totals.extend(header.is_statistics.then_some((line, Vec::new())));
            let dispatches = Dispatches::new(&header);
            tables.push((header, dispatches));
        } else if let Some(cause) = cause {
            sheet.skip(row, line, &cause, &mut warnings);
        }
        Ok(())
    })?;
    tables.last_mut().into_iter().for_each(|(_, dispatches)| dispatches.flush(file, run));

    notes.report(&file.path, &mut warnings);
    for (line, totals) in totals {
        let totals: Vec<_> = totals.into_iter().filter(|total| total.0 != BARRIER_NAME).collect();
        match subject::of(&file.path, totals.iter().map(|total| total.0.as_str())) {
            Ok(kind) => {
                for (name, calls, nanoseconds) in totals {
                    let (name, process) = (run.name(&name), run.process(file.folder, 0, 0));
                    run.totals.push(Total { kind, name, process, calls, nanoseconds });
                }
            }
            Err(subject) => warnings.add(
                format_args!("{}:{line}", file.path.display()),
                format_args!("not used: these are statistics of {subject}, not of kernels"),
            ),
        }
    }
    warnings.finish(&file.path, run);
    run.warnings.extend(ending);
    let columns = tables.iter().flat_map(|(_, dispatches)| dispatches.columns());
    let counters = columns.filter(|&column| !run.counters.columns[column as usize].is_property);
    Ok((run.dispatches.len() > first_row).then(|| counters.collect()))
}

fn add_total<'r>(
    totals: &mut Vec<(String, u64, u64)>,
    name: &str,
    fields: impl Iterator<Item = (&'r Meaning, &'r [u8])>,
    sheet: &Sheet,
    notes: &mut Notes,
) -> Result<(), Fault> {
    let (mut calls, mut time) = (None, None);
    for (meaning, field) in fields {
        match meaning {
            Meaning::Calls => calls = sheet.whole(field)?,
            Meaning::Total => time = sheet.whole(field)?,
            _ => {}
        }
    }
    let (Some(calls @ 1..), Some(time)) = (calls.map(Whole::value), time) else {
        return Err(Fault::Damaged("expected Calls above 0, and TotalDurationNs".into()));
    };
    let is_sum = ["total", "totals", "grand total", "sum"]
        .contains(&name.to_lowercase().trim_matches([' ', ':']))
        && totals.iter().map(|total| u128::from(total.1)).sum::<u128>() == calls.into();
    if is_sum {
        notes.once("a row with the sum of the others is left out".into());
        return Ok(());
    }
    if name == BARRIER_NAME {
        notes.once(format!("{BARRIER_NAME} is left out, since barriers only wait"));
    } else if matches!(time, Whole::Rounded(_)) {
        notes.once("TotalDurationNs was rounded, as spreadsheets save long numbers".into());
    }
    totals.push((name.into(), calls, time.value()));
    Ok(())
}

/// Drops statistics for which the run also has the single records, or they would count twice.
pub fn drop_repeated_totals(run: &mut Run) {
    if run.totals.is_empty() {
        return;
    }
    let has_kernels = run.has_traced_kernels() || run.dispatches.iter().any(|row| row.is_timed());
    let has_copies = run.operations.iter().any(|operation| operation.is_copy());
    let has_rccl_calls = run.calls_of(Api::Rccl).next().is_some();
    let repeated = run.totals.extract_if(.., |total| match total.kind {
        TotalKind::Kernel => has_kernels,
        TotalKind::Copy => has_copies,
        TotalKind::Call(Api::Hip) => run.traced.hip_calls,
        TotalKind::Call(Api::Hsa) => run.traced.hsa_calls,
        TotalKind::Call(Api::Rccl) => has_rccl_calls,
        TotalKind::Range => run.traced.ranges,
        TotalKind::Call(Api::Mpi) | TotalKind::GpuWorkInRange => false,
    });
    for process in repeated.map(|total| total.process).collect::<BTreeSet<_>>() {
        let path = run.source_of(process).path.display();
        run.warnings.push(format!("{path}: not used, as another input has the single records"));
    }
}
