//! The signal handler, and what it shares with the collector.
//!
//! A record in the ring is: the time, the thread's CPU time, the [`End`], the numbers of native and
//! of Python frames, and those frames. After [`End::NewModule`] follow the cursor and a copy of the
//! stack from there on, so that the collector can finish the walk.
#![allow(unsafe_code)]

use std::cell::{RefCell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::machine::{self, REGISTER_COUNT, Registers, STACK_POINTER};
use crate::memory::LiveMemory;
use crate::modules::{Location, MODULES};
use crate::os::{self, Clock, Tid};
use crate::python::{RawFrame, RawFrames, ThreadReader};
use crate::ring::Ring;
use crate::unwind::{Code, Cursor, End, Frames, Unwinder};

/// Marks a timer's value as the address of a probe. No address has these bits.
const TAG: usize = 0xa53c << (usize::BITS - 16);
const TAG_MASK: usize = 0xffff << (usize::BITS - 16);
const RING_WORDS: usize = 16 << 10;
const MAX_COPIED_WORDS: usize = 4 << 10;
/// Below the stack pointer, where a leaf function may save registers.
const RED_ZONE_BYTES: u64 = 128;
/// Several times what the handler needs.
const STACK_BYTES: usize = 96 << 10;

pub extern "C" fn handle(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid pointers. A tagged value is a probe, which lives as long as
    // its thread. Only that thread gets the signal, and all signals are blocked until we return,
    // so nothing else uses the workspace.
    unsafe {
        // The program's handler may chain to ours without the signal's details.
        if info.is_null() || context.is_null() || (*info).si_code != libc::SI_TIMER {
            return;
        }
        let value = (*info).si_value().sival_ptr as usize;
        if value & TAG_MASK != TAG {
            return;
        }
        let probe = &*ptr::with_exposed_provenance::<Probe>(value & !TAG_MASK);
        let (stack, readers) = &mut *probe.workspace.get();
        let (errno, context) = (*libc::__errno_location(), &*context.cast());
        let sample = || probe.sample(readers, machine::interrupted_registers(context));
        // The thread's own stack may be nearly full.
        if !machine::on_stack(stack, sample).unwrap_or(false) {
            probe.dropped.fetch_add(1, Ordering::Relaxed);
        }
        *libc::__errno_location() = errno;
    }
}

/// The state with which one thread samples itself. It must not move or be freed until that thread
/// has ended.
pub struct Probe {
    ring: Ring<RING_WORDS>,
    dropped: AtomicU64,
    workspace: UnsafeCell<(Vec<u8>, Readers)>,
}

struct Readers {
    unwinder: Unwinder,
    python: ThreadReader,
    memory: LiveMemory,
}

// SAFETY: only the handler, on the probe's thread, touches the workspace.
unsafe impl Sync for Probe {}

/// A sample as the handler left it.
pub struct RawSample<'a> {
    pub time_ns: u64,
    pub cpu_ns: u64,
    pub frames: Frames,
    pub python_frames: RawFrames,
    pub is_complete: bool,
    pub rest: Option<(Cursor, CopiedStack<'a>)>,
}

pub struct CopiedStack<'a> {
    start: u64,
    words: &'a [u64],
}

impl CopiedStack<'_> {
    pub fn read(&self, address: u64) -> Option<u64> {
        self.words.get(address.checked_sub(self.start)? as usize / 8).copied()
    }
}

fn start_of_copy(registers: &Registers) -> u64 {
    registers[STACK_POINTER].unwrap_or(0).saturating_sub(RED_ZONE_BYTES) & !7
}

impl Probe {
    pub fn new(tid: Tid) -> Self {
        let (unwinder, python) = (Unwinder::new(), ThreadReader::new(tid));
        let readers = Readers { unwinder, python, memory: LiveMemory::default() };
        let workspace = UnsafeCell::new((vec![0; STACK_BYTES], readers));
        Self { ring: Ring::new(), dropped: 0.into(), workspace }
    }

    /// The value that the thread's timer must send with its signal.
    pub fn timer_value(&self) -> usize {
        ptr::from_ref(self).expose_provenance() | TAG
    }

    /// How many samples found the ring full since the last call.
    pub fn take_dropped(&self) -> u64 {
        self.dropped.swap(0, Ordering::Relaxed)
    }

    fn sample(&self, readers: &mut Readers, registers: Registers) -> bool {
        let Readers { unwinder, python, memory } = readers;
        let times = [os::now_ns(), Clock::THREAD_CPU.read_ns().unwrap_or(0)];
        memory.refresh();
        let (mut frames, shared) = (Frames::new(), RefCell::new(&mut *memory));
        let mut cursor = Cursor { registers, is_after_call: false };
        let find = |address| {
            MODULES
                .loaded_in(&mut shared.borrow_mut(), address)
                .map_or(Code::Undiscovered, Code::In)
        };
        let end = unwinder.walk(&mut cursor, &mut frames, |at| shared.borrow_mut().read(at), find);

        let mut python_frames = RawFrames::new();
        python.read(&frames, end == End::Outermost, memory, &mut python_frames);

        let counts = [frames.len() as u64, python_frames.len() as u64];
        let head = times.into_iter().chain([end as u64]).chain(counts);
        let record = (head.chain(frames.iter().map(|location| location.0)))
            .chain(python_frames.iter().flat_map(|frame| frame.to_words()));
        if end != End::NewModule {
            return self.ring.push(record);
        }
        let registers = cursor.registers.into_iter().map(|value| value.unwrap_or(0));
        let start = start_of_copy(&cursor.registers);
        let words = MAX_COPIED_WORDS.min(self.ring.free_words() / 4) as u64;
        let stack = (0..words).map_while(|index| memory.read(start.checked_add(index * 8)?));
        self.ring.push(record.chain([cursor.is_after_call.into()]).chain(registers).chain(stack))
    }

    /// The oldest sample, which borrows from `record`.
    pub fn pop<'a>(&self, record: &'a mut Vec<u64>) -> Option<RawSample<'a>> {
        self.ring.pop(record).then_some(())?;
        let (&[time_ns, cpu_ns, end, count, python_count], words) = record.split_first_chunk()?;
        let (frames, words) = words.split_at(count as usize);
        let (python_words, words) = words.split_at(2 * python_count as usize);
        let rest = words.split_first().and_then(|(&is_after_call, words)| {
            let (registers, words) = words.split_first_chunk::<REGISTER_COUNT>()?;
            let cursor =
                Cursor { registers: registers.map(Some), is_after_call: is_after_call != 0 };
            Some((cursor, CopiedStack { start: start_of_copy(&cursor.registers), words }))
        });
        let frames = frames.iter().copied().map(Location).collect();
        let python_frames =
            python_words.as_chunks().0.iter().copied().map(RawFrame::from_words).collect();
        let is_complete = end == End::Outermost as u64;
        Some(RawSample { time_ns, cpu_ns, frames, python_frames, is_complete, rest })
    }
}
