//! The trace's tracks.

use std::io;

use foldhash::{HashMap, HashSet};
use rocprof_model::{ProcessId, Run};
use rocprof_perfetto::{Trace, Track, TrackId};

/// Added to the ids of a process whose pid another has, as it is to its file's number.
const PID_COLLISION_STEP: i32 = 10_000_000;

/// A track within a process, in the order in which they are declared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Thread(u32),
    Ranges,
    Copies,
    Gpu(u32, GpuLane),
    Samples(u32),
    CriticalPath,
}

/// Barriers have a track beside that of the work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GpuLane {
    Stream { stream: u32, has_barriers: bool },
    Queue { queue: u64, has_barriers: bool },
}

/// Declares tracks, and those above them when first needed.
#[derive(Default)]
pub struct Tracks {
    /// Each process's track, and what is added to its pid and thread ids.
    processes: HashMap<ProcessId, (TrackId, i32)>,
    pids: HashSet<i32>,
    gpus: HashMap<(ProcessId, u32), TrackId>,
}

impl Tracks {
    pub fn add(
        &mut self,
        trace: &mut Trace<impl io::Write>,
        run: &Run,
        id: ProcessId,
        lane: Lane,
    ) -> io::Result<Track> {
        let pid = run.process(id).pid as i32;
        if !self.processes.contains_key(&id) {
            // To Perfetto, pid 0 is the idle task.
            let mut shift = if pid == 0 { PID_COLLISION_STEP } else { 0 };
            while !self.pids.insert(pid.wrapping_add(shift)) {
                shift = shift.wrapping_add(PID_COLLISION_STEP + 1);
            }
            let program = run.process(id).command.first();
            let label = run.process_label(id);
            let name = program.map_or(label.clone(), |program| format!("{program} ({label})"));
            self.processes.insert(id, (trace.process(pid.wrapping_add(shift), &name)?, shift));
        }
        let (process, shift) = self.processes[&id];
        let thread_name = |tid| {
            run.process(id).thread_names.get(&tid).cloned().unwrap_or(format!("Thread {tid}"))
        };
        let (gpu, lane) = match lane {
            Lane::Thread(tid) => {
                let [pid, shown] = [pid, tid as i32].map(|id| id.wrapping_add(shift));
                return trace.thread(process, pid, shown, &thread_name(tid));
            }
            Lane::Ranges => return trace.flat_track(process, "Ranges"),
            Lane::Copies => return trace.flat_track(process, "Copies"),
            Lane::Samples(tid) => {
                return trace.nested_track(process, &format!("{} samples", thread_name(tid)));
            }
            Lane::CriticalPath => return trace.flat_track(process, "Critical path"),
            Lane::Gpu(gpu, lane) => (gpu, lane),
        };
        let group = match self.gpus.get(&(id, gpu)) {
            Some(&group) => group,
            None => trace.group(process, &format!("GPU {gpu}"))?,
        };
        self.gpus.insert((id, gpu), group);
        let (name, has_barriers) = match lane {
            GpuLane::Stream { stream, has_barriers } => (format!("stream {stream}"), has_barriers),
            GpuLane::Queue { queue, has_barriers } => (format!("queue {queue}"), has_barriers),
        };
        trace.flat_track(
            group,
            &format!("GPU {gpu} {name}{}", if has_barriers { " barriers" } else { "" }),
        )
    }
}
