//! Raw files to the model.

mod accumulators;
mod calls;
mod csv;
mod descriptions;
mod layout;
mod operations;
mod passes;
mod pieces;
mod ranges;
mod results;
mod sources;
mod timing;

pub use sources::{Sources, folder_of};

use std::collections::BTreeSet;

use rocprof_records::trace::Text;

use crate::model::ProcessId;
use crate::names::{IndexSet, NameId, Texts, text};
use crate::{Error, Progress, Run};
use descriptions::Descriptions;
use layout::Layout;
use sources::{Kind, RawFile};

/// Reads a run. Damaged records are left out, and reported in [`Run::warnings`].
pub fn read(sources: Sources, progress: &dyn Progress) -> Result<Run, Error> {
    let Sources { folders, mut files, unread: mut raw_files, joining, warnings } = sources;
    raw_files.extend(files.iter().map(|file| file.path.clone()));
    raw_files.extend(files.iter().filter_map(RawFile::description_path));
    let places: Vec<_> = folders.iter().map(|folder| Layout::of(folder)).collect();
    let folder_ranks = places.iter().map(|place| place.rank).collect();
    let mut run = Run { folders, folder_ranks, warnings, raw_files, ..Run::default() };
    let descriptions = Descriptions::read(&mut files, &mut run);
    files.retain(|file| file.kind != Kind::ProcessInfo);
    progress.begin("reading", files.iter().map(|file| file.bytes).sum());

    let (mut traces, results): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.kind.is_plugins());
    let (sheets, results): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|file| file.kind == Kind::Csv);
    let mut counters = results::read(&results, &mut run, progress)?;
    for file in sheets {
        counters[file.folder as usize] = csv::read(file, &mut run, progress)?;
    }
    descriptions.apply(&mut run);
    accumulators::separate(&mut run, &mut counters)?;
    let traced: BTreeSet<_> = traces.iter().map(|file| file.folder).collect();
    let pass_of_folder = passes::number(&mut run, &places, &counters, &traced, joining);
    let is_first_traced = traced.iter().any(|&folder| pass_of_folder[folder as usize] == 0);
    passes::join(&mut run, &pass_of_folder, is_first_traced);
    passes::check_repeats(&mut run, &counters, &pass_of_folder);

    // A later pass runs the program again, at other times.
    let is_later = |file: &RawFile| pass_of_folder[file.folder as usize] > 0;
    if let Some(file) = traces.iter().find(|file| is_later(file)) {
        let path = file.path.display();
        run.warnings.push(format!("{path}: not read, nor is any other trace of a later pass"));
    }
    traces.retain(|file| !is_later(file));
    run.folder_passes = pass_of_folder;
    run.warnings.extend(layout::mixed_runs(&run, &places));
    let of_kind =
        |kind| traces.iter().copied().filter(|file| file.kind == kind).collect::<Vec<_>>();

    let nesting = ranges::read(&of_kind(Kind::Roctx), &mut run, progress)?;
    let mut streams = IndexSet::default();
    run.hsa = calls::read(&of_kind(Kind::HsaApi), &mut streams, &mut run, progress)?;
    run.hip = calls::read(&of_kind(Kind::HipApi), &mut streams, &mut run, progress)?;
    run.streams = streams;
    run.hsa_copies = operations::read(&of_kind(Kind::AsyncCopies), &nesting, &mut run, progress)?;
    run.operations = operations::read(&of_kind(Kind::Operations), &nesting, &mut run, progress)?;
    ranges::end_unfinished(&mut run);
    csv::drop_repeated_totals(&mut run);
    run.warnings.extend(crate::summary::omissions(&run));

    if run.record_count() == 0 && run.totals.is_empty() {
        run.warnings.push("nothing was recorded: there is no dispatch and no trace record".into());
    }
    Ok(run)
}

/// Numbers the names within a piece, so that only the distinct ones are looked up in the run's.
#[derive(Default)]
struct PieceNames<'a>(IndexSet<&'a [u8]>);

impl<'a> PieceNames<'a> {
    #[inline]
    fn id(&mut self, name: &'a [u8]) -> NameId {
        NameId(self.0.insert_full(name).0 as u32)
    }

    /// Undoes our plugin's escapes in the text of calls and operations.
    fn into_restored_texts(self) -> Texts {
        self.0.into_iter().map(|name| text(&Text::Call.restore(name)).into_owned()).collect()
    }
}

/// The run's number for each of a piece's names.
fn adopt_names(run: &mut Run, names: &Texts) -> impl Fn(NameId) -> NameId + use<> {
    let ids: Vec<_> = names.iter().map(|name| run.names.id(name)).collect();
    move |own| ids[own.0 as usize]
}

/// Finds the process of each record of a file. Most have that of the record before.
struct Processes<'a> {
    file: &'a RawFile,
    latest: Option<(u32, ProcessId)>,
}

impl<'a> Processes<'a> {
    fn of(file: &'a RawFile) -> Self {
        Self { file, latest: None }
    }

    #[inline]
    fn id(&mut self, run: &mut Run, pid: u32) -> ProcessId {
        if let Some((_, id)) = self.latest.filter(|&(latest, _)| latest == pid) {
            return id;
        }
        self.latest.insert((pid, run.process_id(self.file.process(pid)))).1
    }
}
