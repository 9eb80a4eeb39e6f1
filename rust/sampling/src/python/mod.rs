//! Python's frames, in their places among the native ones.
//!
//! Whoever walks a thread's native stack also copies the interpreter's list of frames, so that both
//! are of one moment. That takes neither the GIL nor any call into Python, and memory is read through
//! the kernel. So it is async-signal-safe, and a pointer that has gone stale only ends the list.

mod interpreter;
mod layout;
mod lines;
mod names;

use arrayvec::ArrayVec;
pub use interpreter::{Interpreter, is_named_python};
use layout::{FrameKind, NEXT_THREAD};
pub use names::{Line, Names};

use crate::memory::LiveMemory;
use crate::modules::Location;
use crate::os::Tid;
use crate::unwind::MAX_FRAMES;

/// Where glibc's `struct pthread` has the thread's id, on x86-64.
const TID_IN_PTHREAD: u64 = 0x2d0;
/// A list that is changed while it is read may seem to have no end.
const MAX_STATES: usize = 4096;

/// A frame as the interpreter has it.
#[derive(Clone, Copy)]
pub struct RawFrame {
    /// The address of its code object.
    code: u64,
    /// Where it is in the bytecode, in bytes.
    offset: u32,
    /// Whether C has called it. The frames up to the next such one run in one call of the evaluator.
    is_entry: bool,
}

impl RawFrame {
    pub fn to_words(self) -> [u64; 2] {
        [self.code, u64::from(self.offset) << 1 | u64::from(self.is_entry)]
    }

    pub fn from_words([code, rest]: [u64; 2]) -> Self {
        Self { code, offset: (rest >> 1) as u32, is_entry: rest & 1 == 1 }
    }
}

/// Innermost first.
pub type RawFrames = ArrayVec<RawFrame, MAX_FRAMES>;

/// Reads the Python frames of one thread.
pub struct ThreadReader {
    tid: Tid,
    /// The address of its `PyThreadState` and its `pthread_t`, when it last had frames.
    known: Option<(u64, u64)>,
}

impl ThreadReader {
    pub fn new(tid: Tid) -> Self {
        Self { tid, known: None }
    }

    /// Fills `frames`. The thread must not be running meanwhile. `native` is its native stack, as
    /// far as that is known.
    pub fn read(
        &mut self,
        native: &[Location],
        is_complete: bool,
        memory: &mut LiveMemory,
        frames: &mut RawFrames,
    ) {
        let Some(interpreter) = Interpreter::current() else { return };
        if let Some((state, pthread)) = self.known
            && memory.read_at(state, interpreter.layout.pthread) == Some(pthread)
        {
            interpreter.read_frames(state, memory, frames);
        }
        let may_run_python = || native.iter().any(|it| interpreter.evaluator.contains(it));
        if frames.is_empty() && (!is_complete || may_run_python()) {
            self.known = interpreter.find_thread(self.tid, memory, frames);
        }
    }
}

impl Interpreter {
    /// Searches all interpreters for a state of this thread that has frames, and reads those.
    fn find_thread(
        &self,
        tid: Tid,
        memory: &mut LiveMemory,
        frames: &mut RawFrames,
    ) -> Option<(u64, u64)> {
        let layout = &self.layout;
        let mut next_interpreter = memory.read_at(self.runtime, layout.first_interpreter)?;
        let mut state = 0;
        for _ in 0..MAX_STATES {
            if state == 0 {
                let interpreter = Some(next_interpreter).filter(|&address| address != 0)?;
                state = memory.read_at(interpreter, layout.first_thread)?;
                next_interpreter = memory.read_at(interpreter, layout.next_interpreter)?;
                continue;
            }
            let (pthread, next) =
                (memory.read_at(state, layout.pthread)?, memory.read_at(state, NEXT_THREAD)?);
            if memory.read_at(pthread, TID_IN_PTHREAD).is_some_and(|word| word as Tid == tid) {
                self.read_frames(state, memory, frames);
                if !frames.is_empty() {
                    return Some((state, pthread));
                }
            }
            state = next;
        }
        None
    }

    fn read_frames(
        &self,
        state: u64,
        memory: &mut LiveMemory,
        frames: &mut RawFrames,
    ) -> Option<()> {
        const FIRST_SHIM_OWNER: u8 = 3;
        /// From 3.14 on, the lowest bits of a reference are flags.
        const TAG_BITS: u64 = 7;
        let layout = &self.layout;
        let mut frame = layout.to_frame.iter().try_fold(state, |at, &it| memory.read_at(at, it))?;
        // Every other frame may be a shim.
        for _ in 0..2 * MAX_FRAMES {
            let at = Some(frame).filter(|&address| address != 0)?;
            let mut field = |offset| memory.read_at(at, offset);
            frame = field(layout.caller)?;
            let (code, instruction) = (field(layout.code)? & !TAG_BITS, field(layout.instruction)?);
            // A frame that has not begun is before its first instruction.
            let in_bytecode = instruction.saturating_sub(code.saturating_add(layout.bytecode));
            let (offset, is_entry) = match layout.frame_kind {
                FrameKind::Object { instruction_bytes } => {
                    ((instruction as i32).max(0) as u64 * instruction_bytes, true)
                }
                FrameKind::Flagged { is_entry } => (in_bytecode, field(is_entry)? as u8 != 0),
                FrameKind::WithShims { owner } if field(owner)? as u8 >= FIRST_SHIM_OWNER => {
                    frames.last_mut().into_iter().for_each(|callee| callee.is_entry = true);
                    continue;
                }
                FrameKind::WithShims { .. } => (in_bytecode, false),
            };
            frames.try_push(RawFrame { code, offset: offset as u32, is_entry }).ok()?;
        }
        Some(())
    }

    /// One stack of both kinds of frames, innermost first. Each call of the evaluator is replaced by
    /// the frames that it runs, and the interpreter's other functions are left out.
    pub fn interleave(
        &self,
        native: &[Location],
        python: &[RawFrame],
        is_complete: bool,
        mut locate: impl FnMut(RawFrame) -> Location,
    ) -> Vec<Location> {
        let mut groups = python.split_inclusive(|frame| frame.is_entry);
        let is_evaluator = |location: &Location| self.evaluator.contains(location);
        // Whole stacks are matched from their outer ends, because the innermost call of the evaluator
        // may have no frame yet, or be in a part that the compiler has split off.
        let (calls, count) =
            (native.iter().filter(|it| is_evaluator(it)).count(), groups.clone().count());
        let (mut empty_calls, mut unmatched_groups) = match is_complete {
            true => (calls.saturating_sub(count), count.saturating_sub(calls)),
            false => (0, 0),
        };
        let mut stack = Vec::with_capacity(native.len() + python.len());
        for location in native {
            let is_interpreters = location.module() == self.evaluator.start.module();
            let mut taken = if is_interpreters { std::mem::take(&mut unmatched_groups) } else { 0 };
            if is_evaluator(location) {
                taken += usize::from(empty_calls == 0);
                empty_calls = empty_calls.saturating_sub(1);
            } else if !(is_interpreters && self.has_own_module) {
                stack.push(*location);
            }
            stack.extend(groups.by_ref().take(taken).flatten().copied().map(&mut locate));
        }
        stack.extend(groups.flatten().copied().map(locate));
        stack
    }
}
