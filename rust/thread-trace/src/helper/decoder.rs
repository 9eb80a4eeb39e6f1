//! Inside a helper: calls the decoder, and passes its records and requests to the parent.
//!
//! The decoder's pointers and counts are not validated. If they are wrong, only this helper process
//! crashes.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::{io, ptr, slice};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::os::LoadedLibrary;
use super::{Channel, CodeLookupError, Disassembled, InstructionRun, Interface, Message};
use crate::records::{FlatRecord, Instruction, Pc, State, Wave};

type Status = u32;
const SUCCESS: Status = 0;
const ERROR: Status = 1;
const OUT_OF_RESOURCES: Status = 2;
const INVALID_ARGUMENT: Status = 3;

/// Zeros after the trace, for a decoder that reads whole words.
const PADDING: usize = 64;

type User = *const Session;
type Describe = unsafe extern "C" fn(u32) -> *const c_char;
type IsaCallback = unsafe extern "C" fn(*mut u8, *mut u64, *mut u64, Pc, User) -> Status;
type Parse = unsafe extern "C" fn(*const c_void, *const c_void, IsaCallback, User) -> Status;

#[repr(C)]
struct WaveRecord {
    wave: Wave,
    states: *const State,
    instructions: *const Instruction,
}

struct Functions {
    interface: Interface,
    parse: Parse,
    info: Describe,
    status: Describe,
}

impl Functions {
    fn load(path: &OsStr) -> Result<Self, String> {
        let library = LoadedLibrary::open(path)?;
        let interface = if library.has("rocprofiler_att_decoder_parse_data") {
            Interface::Older
        } else if library.has("rocprof_trace_decoder_create_handle") {
            Interface::Extended
        } else {
            Interface::Current
        };
        let prefix = interface.prefix();
        // SAFETY: the types are those of the decoders' headers.
        unsafe {
            Ok(Self {
                interface,
                parse: library.function(&format!("{prefix}_parse_data"))?,
                info: library.function(&format!("{prefix}_get_info_string"))?,
                status: library.function(&format!("{prefix}_get_status_string"))?,
            })
        }
    }
}

fn describe(function: Describe, code: u32) -> String {
    // SAFETY: the function takes any value, and returns null or a static C string.
    let text = unsafe { function(code).as_ref().map(|text| CStr::from_ptr(text)) };
    text.map_or_else(|| format!("code {code}"), |text| text.to_string_lossy().into_owned())
}

struct Session {
    functions: Functions,
    engine: u32,
    /// The decoder may call back from several threads.
    state: Mutex<SessionState>,
}

struct SessionState {
    channel: Channel,
    unread: Option<&'static mut [u8]>,
    code: HashMap<Pc, Result<Disassembled, CodeLookupError>>,
}

pub fn probe(library: &OsStr) -> Result<Interface, String> {
    Ok(Functions::load(library)?.interface)
}

pub fn serve(
    mut channel: Channel,
    library: &OsStr,
    trace: Result<Vec<u8>, String>,
    engine: u32,
) -> io::Result<()> {
    let (mut trace, functions) = match trace.and_then(|t| Ok((t, Functions::load(library)?))) {
        Ok(both) => both,
        Err(cause) => return channel.send(&Message::End(Err(cause)), &[]),
    };
    let length = trace.len();
    trace.reserve_exact(PADDING);
    trace.resize(length + PADDING, 0);
    let unread = Some(&mut trace.leak()[..length]);
    let state = Mutex::new(SessionState { channel, unread, code: HashMap::default() });
    let session = Session { functions, engine, state };
    let end = match session.parse()? {
        SUCCESS => Ok(()),
        status => Err(format!("the decoder says: {}", describe(session.functions.status, status))),
    };
    session.state.into_inner().channel.send(&Message::End(end), &[])
}

extern "C" fn parse(user: *mut c_void) -> *mut c_void {
    // SAFETY: `user` is the session, and the callbacks are those of its library's interface.
    let status = unsafe {
        let session = &*user.cast::<Session>();
        let (data, records) = match session.functions.interface {
            Interface::Older => (older_data as *const c_void, older_records as *const c_void),
            _ => (data as *const c_void, records as *const c_void),
        };
        (session.functions.parse)(data, records, isa, session)
    };
    ptr::without_provenance_mut(status as usize)
}

impl Session {
    /// Runs the decoder on a plain pthread. Decoders let C++ exceptions escape, and on a thread
    /// that Rust did not start nothing catches them, so the C++ runtime prints their message.
    fn parse(&self) -> io::Result<Status> {
        let (mut thread, mut status) = (0, ptr::null_mut());
        let user = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the thread is joined while the session lives.
        unsafe {
            match libc::pthread_create(&mut thread, ptr::null(), parse, user) {
                0 => libc::pthread_join(thread, &mut status),
                error => return Err(io::Error::from_raw_os_error(error)),
            };
        }
        Ok(status.addr() as Status)
    }

    fn with_state<T>(&self, step: impl FnOnce(&mut SessionState) -> io::Result<T>) -> T {
        step(&mut self.state.lock()).unwrap_or_else(|error| {
            // The parent has exited, or the records are unreadable. Part of a message may have been
            // sent, so we cannot go on.
            log::error!("cannot forward the decoder's records: {error}");
            std::process::abort()
        })
    }

    /// # Safety
    /// The arguments must be those of a record callback.
    unsafe fn forward(
        &self,
        to: &mut Channel,
        kind: u32,
        at: *const u8,
        count: u64,
    ) -> io::Result<()> {
        let extended = self.functions.interface == Interface::Extended;
        // SAFETY: `at` is `count` records of the type that `kind` stands for.
        unsafe {
            match kind {
                0 => to.send(&Message::GfxMajor(at.addr() as u64), &[]),
                _ if count == 0 => Ok(()),
                1 => send_flat(to, FlatRecord::Occupancy, at, count),
                3 => send_waves(to, at.cast(), count, extended),
                4 => (0..count as usize).try_for_each(|index| {
                    let code = at.cast::<u32>().add(index).read();
                    to.send(&Message::Info(code, describe(self.functions.info, code)), &[])
                }),
                // The older interface has no other record types.
                _ if self.functions.interface == Interface::Older => Ok(()),
                2 => send_flat(to, FlatRecord::CounterSample, at, count),
                5 if extended => send_flat(to, FlatRecord::Event, at, count),
                6 => send_flat(to, FlatRecord::ShaderData, at, count),
                7 => send_flat(to, FlatRecord::Realtime, at, count),
                8 => to.send(&Message::RealtimeFrequency(at.cast::<u64>().read()), &[]),
                9 => send_flat(to, FlatRecord::OtherSimd, at, count),
                10 => send_flat(to, FlatRecord::Launch, at, count),
                _ => Ok(()),
            }
        }
    }
}

/// # Safety
/// `at` must be `count` values of `size` bytes.
unsafe fn bytes<'a>(at: *const u8, count: u64, size: usize) -> io::Result<&'a [u8]> {
    match count.saturating_mul(size as u64) {
        0 => Ok(&[]),
        length if at.is_null() || length > isize::MAX as u64 => {
            Err(io::Error::other(format!("{count} at {at:?}")))
        }
        // SAFETY: the caller guarantees this.
        length => Ok(unsafe { slice::from_raw_parts(at, length as usize) }),
    }
}

/// # Safety
/// `at` must be `count` records of that kind.
unsafe fn send_flat(
    to: &mut Channel,
    kind: FlatRecord,
    at: *const u8,
    count: u64,
) -> io::Result<()> {
    // SAFETY: the caller guarantees this.
    let all = unsafe {
        let size = if kind.has_size_field() { at.cast::<usize>().read() } else { kind.size() };
        // A shorter record has an obsolete layout, so it is skipped.
        if size < kind.size() {
            return Ok(());
        }
        bytes(at, count, size)?.chunks(size)
    };
    let known: Vec<&[u8]> = all.map(|record| &record[..kind.size()]).collect();
    to.send(&Message::Records(kind, count), &[&known.concat()])
}

/// # Safety
/// `at` must be `count` waves.
unsafe fn send_waves(
    to: &mut Channel,
    mut at: *const WaveRecord,
    count: u64,
    extended: bool,
) -> io::Result<()> {
    for _ in 0..count {
        // SAFETY: the caller guarantees this, including the arrays that a wave points to.
        unsafe {
            let WaveRecord { mut wave, states, instructions } = at.read();
            if !extended {
                wave.size = 0;
            }
            let states = bytes(states.cast(), wave.states, size_of::<State>())?;
            let instructions =
                bytes(instructions.cast(), wave.instructions, size_of::<Instruction>())?;
            to.send(&Message::Wave(wave), &[states, instructions])?;
            at = at.wrapping_byte_add(size_of::<WaveRecord>().max(wave.size as usize));
        }
    }
    Ok(())
}

impl SessionState {
    fn instruction(&mut self, pc: Pc) -> io::Result<Result<Disassembled, CodeLookupError>> {
        if !self.code.contains_key(&pc) {
            self.channel.send(&Message::NeedCode(pc), &[])?;
            match self.channel.receive::<Result<InstructionRun, CodeLookupError>>()? {
                Ok(InstructionRun { bytes_before, instructions }) => {
                    let mut address = pc.address.wrapping_sub(bytes_before);
                    for piece in instructions {
                        let here = Pc { address, ..pc };
                        address = address.wrapping_add(piece.0);
                        self.code.insert(here, Ok(piece));
                    }
                }
                Err(cause) => drop(self.code.insert(pc, Err(cause))),
            }
        }
        Ok(self.code.get(&pc).cloned().unwrap_or(Err(CodeLookupError::LookupFailed)))
    }
}

unsafe extern "C" fn data(buffer: *mut *mut u8, size: *mut u64, user: User) -> u64 {
    // SAFETY: `user` is the session, and the decoder passes two valid output pointers.
    unsafe {
        let trace = (*user).with_state(|state| Ok(state.unread.take()));
        (*buffer, *size) = trace.map_or((ptr::null_mut(), 0), |t| (t.as_mut_ptr(), t.len() as u64));
        *size
    }
}

unsafe extern "C" fn older_data(
    engine: *mut c_int,
    at: *mut *mut u8,
    size: *mut u64,
    user: User,
) -> u64 {
    // SAFETY: as in `data`.
    unsafe {
        *engine = (*user).engine as c_int;
        data(at, size, user)
    }
}

unsafe extern "C" fn records(kind: u32, at: *const u8, count: u64, user: User) -> Status {
    // SAFETY: `user` is the session, and this is the record callback.
    unsafe { (*user).with_state(|state| (*user).forward(&mut state.channel, kind, at, count)) };
    SUCCESS
}

unsafe extern "C" fn older_records(
    kind: u32,
    _: c_int,
    at: *const u8,
    count: u64,
    user: User,
) -> Status {
    // SAFETY: as in `records`.
    unsafe { records(kind, at, count, user) }
}

unsafe extern "C" fn isa(
    text: *mut u8,
    size: *mut u64,
    length: *mut u64,
    pc: Pc,
    user: User,
) -> Status {
    // SAFETY: `user` is the session, and `text` has room for as many bytes as `length` first says.
    unsafe {
        let (bytes, found) = match (*user).with_state(|state| state.instruction(pc)) {
            Ok((bytes, Some(found))) => (bytes, found),
            Ok((_, None)) | Err(CodeLookupError::LookupFailed) => return ERROR,
            Err(CodeLookupError::UnknownAddress) => return INVALID_ARGUMENT,
        };
        if length.replace(found.len() as u64) < found.len() as u64 {
            return OUT_OF_RESOURCES;
        }
        text.copy_from_nonoverlapping(found.as_ptr(), found.len());
        *size = bytes;
    }
    SUCCESS
}
