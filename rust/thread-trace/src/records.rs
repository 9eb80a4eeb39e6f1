//! The decoder's records, laid out as in its `trace_decoder_types.h`. Times are shader cycles.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// An address in a code object's ELF file or, if the id is 0, a GPU virtual address.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable, Serialize, Deserialize)]
pub struct Pc {
    pub address: u64,
    pub code_object_id: u64,
}

impl Pc {
    pub const UNKNOWN: Self = Self { address: 0, code_object_id: 0 };
}

/// A wave starts or ends.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Occupancy {
    pub pc: Pc,
    pub time: u64,
    reserved: u8,
    pub cu: u8,
    pub simd: u8,
    pub slot: u8,
    bits: u32,
}

impl Occupancy {
    /// Start, micro engine, pipe, whether the workgroup is valid, workgroup and cluster.
    pub fn bit_fields(&self) -> [u32; 6] {
        [(0, 1), (1, 3), (4, 4), (8, 1), (9, 7), (16, 5)]
            .map(|(first, width)| self.bits >> first & ((1 << width) - 1))
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CounterSample {
    pub time: i64,
    pub counts: [u16; 4],
    pub cu: u8,
    pub bank: u8,
    padding: [u8; 6],
}

/// A wave's record, up to the pointers to its states and instructions.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize)]
pub struct Wave {
    pub cu: u8,
    pub simd: u8,
    pub slot: u8,
    pub context_switches: u8,
    /// The micro engine and the pipe. This and the next two have a meaning only if `size` is not 0.
    pub dispatcher: u8,
    pub workgroup: u8,
    pub cluster: u8,
    reserved: u8,
    /// The size of the whole record, or 0 if the decoder does not provide it.
    pub size: u64,
    pub begin: i64,
    pub end: i64,
    pub states: u64,
    pub instructions: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct State {
    pub kind: i32,
    pub duration: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Instruction {
    bits: u32,
    /// The duration, including the stall.
    pub duration: i32,
    /// The time of the first attempt to issue.
    pub time: i64,
    pub pc: Pc,
}

impl Instruction {
    /// Whether it stands for time in a trap handler or switched out, which has no address.
    pub fn is_trap(&self) -> bool {
        self.category() == 10
    }

    pub fn category(&self) -> u8 {
        self.bits as u8
    }

    pub fn stall(&self) -> u32 {
        self.bits >> 8
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Event {
    size: u64,
    pub time: i64,
    pub kind: i32,
    pub me: u8,
    pub pipe: u8,
    pub flags: u16,
    pub payload: u64,
    pub byte_offset: u64,
}

/// What `s_ttracedata` wrote.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ShaderData {
    pub time: i64,
    pub value: u64,
    pub cu: u8,
    pub simd: u8,
    pub slot: u8,
    pub flags: u8,
    reserved: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Realtime {
    pub shader_clock: i64,
    pub realtime_clock: u64,
    reserved: u64,
}

/// A memory instruction on the SIMD that is not traced.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct OtherSimd {
    size: u64,
    pub time: i64,
    pub cycles: u16,
    wgp: u8,
    pub category: u8,
    padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Launch {
    size: u64,
    pub time: i64,
    pub me: u8,
    pub pipe: u8,
    pub user_sgprs: u16,
    pub flags: i32,
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds_size: u32,
    pub threads: [u32; 3],
    pub packet_address: u64,
    pub byte_offset: u64,
    pub entry: Pc,
}

/// The records that hold no pointers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum FlatRecord {
    Occupancy,
    CounterSample,
    Event,
    ShaderData,
    Realtime,
    OtherSimd,
    Launch,
}

impl FlatRecord {
    pub const fn size(self) -> usize {
        match self {
            Self::Occupancy => size_of::<Occupancy>(),
            Self::CounterSample => size_of::<CounterSample>(),
            Self::Event => size_of::<Event>(),
            Self::ShaderData => size_of::<ShaderData>(),
            Self::Realtime => size_of::<Realtime>(),
            Self::OtherSimd => size_of::<OtherSimd>(),
            Self::Launch => size_of::<Launch>(),
        }
    }

    /// Whether each record begins with its size, so that later decoders may lengthen it.
    pub const fn has_size_field(self) -> bool {
        matches!(self, Self::Event | Self::OtherSimd | Self::Launch)
    }
}
