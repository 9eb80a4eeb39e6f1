//! The result: each thread's samples, with names for their frames.

use foldhash::HashMap;

use crate::code_map::CodeMap;
use crate::machine;
use crate::modules::Location;
use crate::store::{StackId, Thread};
use crate::symbols::{self, Frame};

/// Symbolisation recurses through DWARF and mangled names, and the exiting thread's stack may be
/// small.
const SYMBOLISATION_STACK_BYTES: usize = 16 << 20;

/// Runs `symbolise` on a large stack. After a panic the recording is empty, and has a note.
pub fn on_large_stack(symbolise: impl FnOnce() -> Recording) -> Recording {
    machine::on_stack(&mut vec![0; SYMBOLISATION_STACK_BYTES], symbolise).unwrap_or_else(|_| {
        let notes = vec!["the samples were lost to an internal error".into()];
        Recording { notes, ..Recording::default() }
    })
}

/// Everything that was sampled.
#[derive(Default)]
pub struct Recording {
    /// The threads that have samples, in the order of their first.
    pub threads: Vec<Thread>,
    /// What the user should know about missing or coarsened data, a sentence each.
    pub notes: Vec<String>,
    /// Whether a program or library could not be read, so that its frames have no names.
    pub lacks_names: bool,
    frames: HashMap<Location, Vec<Frame>>,
}

impl Recording {
    pub(crate) fn new(threads: Vec<Thread>, code: &CodeMap, mut notes: Vec<String>) -> Self {
        let locations = Thread::distinct_locations(&threads);
        let (mut frames, earlier_notes) = (HashMap::default(), notes.len());
        for of_module in locations.chunk_by(|one, other| one.module() == other.module()) {
            frames
                .extend(of_module.iter().copied().zip(symbols::name(of_module, code, &mut notes)));
        }
        Self { threads, lacks_names: notes.len() > earlier_notes, notes, frames }
    }

    /// The frames of one of a thread's stacks, outermost first, with inlined functions.
    pub fn frames(&self, thread: &Thread, stack: StackId) -> Vec<&Frame> {
        let mut frames: Vec<_> = thread.locations(stack).flat_map(|it| &self.frames[&it]).collect();
        frames.reverse();
        frames
    }
}
