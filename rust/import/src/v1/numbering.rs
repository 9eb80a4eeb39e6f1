//! Turns the names and pids in a piece of a file into the run's numbers for them.

use rocprof_model::{Builder, IndexSet, NameId, ProcessId};
use rocprof_records::trace::Text;
use rocprof_text::from_bytes;

use super::files::RawFile;

/// Numbers the names within a piece, so that only the distinct ones are looked up in the run.
#[derive(Default)]
pub struct PieceNames<'a>(pub IndexSet<&'a [u8]>);

impl<'a> PieceNames<'a> {
    #[inline]
    pub fn id(&mut self, name: &'a [u8]) -> NameId {
        NameId(self.0.insert_full(name).0 as u32)
    }

    pub fn into_restored(self) -> Vec<String> {
        self.0.into_iter().map(restore).collect()
    }
}

/// Undoes our plugin's escapes in the text of a call or an operation.
pub fn restore(text: &[u8]) -> String {
    from_bytes(&Text::Call.restore(text)).into_owned()
}

/// Adds a piece's names to the run, and returns a function from the piece's numbers to the run's.
pub fn adopt_names(run: &mut Builder, names: &[String]) -> impl Fn(NameId) -> NameId + use<> {
    let ids: Vec<_> = names.iter().map(|name| run.name(name)).collect();
    move |local| ids[local.0 as usize]
}

/// Finds the process of each record of a file. Most have the process of the record before.
pub struct Processes<'a> {
    file: &'a RawFile,
    latest: Option<(u32, ProcessId)>,
}

impl<'a> Processes<'a> {
    pub fn of(file: &'a RawFile) -> Self {
        Self { file, latest: None }
    }

    #[inline]
    pub fn id(&mut self, run: &mut Builder, pid: u32) -> ProcessId {
        if let Some((_, id)) = self.latest.filter(|&(latest, _)| latest == pid) {
            return id;
        }
        self.latest.insert((pid, run.process(self.file.folder, pid, self.file.pid_collisions))).1
    }
}
