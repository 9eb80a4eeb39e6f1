//! Gives the records of rocprof's tables to the processes that made them. A row has only a pid,
//! which is not always enough.

use foldhash::HashMap;
use rocprof_model::{Builder, Description, Operation, ProcessId, Span, Table};

/// The greatest number that an old file has in place of a pid, apart from its GPUs'.
const LAST_SECTION: u32 = 3;

/// For the process that a record was read into, those that it may belong to, with their times.
#[derive(Default)]
pub struct Owners(HashMap<ProcessId, Vec<(Span, ProcessId)>>);

impl Owners {
    /// Gives the records of an old file, whose pids are sections, to the process `pid`.
    pub fn replace_sections(&mut self, run: &mut Builder, source: u32, pid: u32) {
        let owner = run.process(source, pid, 0);
        let own = (0..).zip(&run.processes).filter(|(_, process)| process.source == source);
        for (id, _) in own.filter(|(_, process)| process.pid <= LAST_SECTION) {
            self.0.insert(id, vec![(Span { begin: 0, end: u64::MAX }, owner)]);
        }
    }

    pub fn describe(&mut self, run: &mut Builder, source: u32, descriptions: Vec<Description>) {
        let mut counts = HashMap::<_, u32>::default();
        for Description { pid, rank, host, command, begin, end } in descriptions {
            let count = counts.entry(pid).or_default();
            let (first, id) = (run.process(source, pid, 0), run.process(source, pid, *count));
            *count += 1;
            if let Some((begin, end)) = begin.zip(end) {
                self.0.entry(first).or_default().push((Span { begin, end }, id));
            }
            let process = &mut run.processes[id as usize];
            (process.rank, process.host) = (rank.or(process.rank), host);
            process.command = command.split_terminator(' ').map(String::from).collect();
        }
    }

    pub fn apply(self, run: &mut Builder, operations: &mut Table<Operation>) {
        if self.0.is_empty() {
            return;
        }
        let mut unclear = None;
        let mut assign = |process: &mut ProcessId, span: Span| {
            let Some(owners) = self.0.get(process) else { return };
            let mut owners =
                owners.iter().filter(|(own, _)| (own.begin..=own.end).contains(&span.begin));
            let owner = owners.next().map(|&(_, owner)| owner);
            if owner.is_none() || owners.next().is_some() {
                unclear = Some(*process);
            }
            *process = owner.unwrap_or(*process);
        };
        run.calls.update(|call| assign(&mut call.process, call.span));
        run.ranges.update(|range| assign(&mut range.process, range.span));
        for table in [&mut run.dispatches, operations] {
            table.update(|operation| assign(&mut operation.process, operation.span));
        }
        if let Some(process) = unclear {
            let (path, pid) =
                (run.source_of(process).path.display(), run.processes[process as usize].pid);
            let warning = format!(
                "{path}: processes on several machines have pid {pid}, and their times do not tell \
                 them apart, so their records are added up; the raw files tell them apart"
            );
            run.warnings.push(warning);
        }
    }
}
