//! Kernel descriptors that give a profile's register counts.
//!
//! This is the compiler's side of "Kernel Descriptor" in LLVM's AMDGPU documentation. It shares no
//! code with the library's decoder, so that each checks the other.

/// One target for each way of counting registers.
pub const TARGETS: [&str; 5] = ["gfx906", "gfx90a", "gfx908", "gfx1030", "gfx803"];

const WAVE32: u64 = 1 << 10;

/// A row's register columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registers {
    /// Up to ROCm 5.2.
    Combined {
        vgpr: u64,
        sgpr: u64,
        fbar: u64,
    },
    Split {
        arch_vgpr: u64,
        accum_vgpr: u64,
        sgpr: u64,
        wave_size: u64,
    },
}

/// A field that holds `count` in blocks of `block`, less `bias`, if `bits` bits can.
fn field(count: u64, block: u64, bias: u64, bits: u32) -> Option<u64> {
    let blocks = count.is_multiple_of(block).then_some(count / block)?;
    blocks.checked_sub(bias).filter(|field| field >> bits == 0)
}

impl Registers {
    /// The options of a script's `kernel` command, if a kernel for `target` can have these counts.
    pub fn encode(self, target: &str) -> Option<String> {
        let rsrc1 = |vector: u64, scalar: u64| vector | scalar << 6;
        match self {
            Self::Combined { vgpr, sgpr, fbar } => {
                let scalar = field(sgpr, 8, if target == "gfx803" { 1 } else { 2 }, 4)?;
                Some(format!("rsrc1={:#x} fbar={fbar}", rsrc1(field(vgpr, 4, 1, 6)?, scalar)))
            }
            Self::Split { arch_vgpr: arch, accum_vgpr: accum, sgpr, wave_size } => {
                let (vector, accum_offset) = match (target, wave_size) {
                    ("gfx90a", 64) => (field(arch + accum, 8, 1, 6)?, field(arch, 4, 1, 6)?),
                    ("gfx908", 64) if accum == arch => (field(arch, 4, 1, 6)?, 0),
                    ("gfx803" | "gfx906" | "gfx1030", 64) if accum == 0 => {
                        (field(arch, 4, 1, 6)?, 0)
                    }
                    ("gfx1030", 32) if accum == 0 => (field(arch, 8, 1, 6)?, 0),
                    _ => return None,
                };
                let scalar = match target {
                    // From gfx10 on, every wave has 128 and the field is unused.
                    "gfx1030" => (sgpr == 128).then_some(0)?,
                    _ => 2 * field(sgpr, 16, 1, 3)?,
                };
                let (rsrc1, properties) =
                    (rsrc1(vector, scalar), if wave_size == 32 { WAVE32 } else { 0 });
                Some(format!("rsrc1={rsrc1:#x} rsrc3={accum_offset} properties={properties:#x}"))
            }
        }
    }
}
