//! Register use, decoded from a kernel descriptor, and the granule of local data share.
//!
//! The layout is that of "Kernel Descriptor" in LLVM's AMDGPU documentation. Code object v2's
//! `amd_kernel_code_t` has the same fields at the same offsets.

use rocprof_records::results::{Layout, Registers};

use crate::gpu::model_and_family;

/// A kernel descriptor's bytes, followed by as many readable ones as fit in [`Self::MAX_BYTES`].
#[derive(Clone, Copy)]
pub struct KernelCode<'a>(pub &'a [u8]);

/// `compute_pgm_rsrc3`, `rsrc1`, `rsrc2` and `kernel_code_properties`: all that decoding reads.
pub type ResourceWords = [u8; 16];

impl KernelCode<'_> {
    /// The size of a descriptor.
    pub const MIN_BYTES: usize = 64;
    /// The end of the last field that ROCm 5.2's layout prints.
    pub const MAX_BYTES: usize = 84;

    #[inline]
    pub(crate) fn resource_words(self) -> ResourceWords {
        self.0[44..60].try_into().expect("sixteen bytes")
    }

    fn word(self, offset: usize) -> u32 {
        let bytes = self.0.get(offset..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes))
    }

    pub(crate) fn registers(self, target: &str, layout: Layout) -> Registers {
        let (rsrc3, rsrc1, properties) = (self.word(44), self.word(48), self.word(56));
        let (vector_blocks, scalar_blocks) = ((rsrc1 & 0x3f) + 1, rsrc1 >> 6 & 0xf);
        let (model, family) = model_and_family(target);
        let generation: u32 = family.trim_start_matches("gfx").parse().unwrap_or(9);

        match layout {
            Layout::Of2018 => Registers::Omitted,
            Layout::Rocm52 => Registers::Combined {
                vgpr: vector_blocks * 4,
                sgpr: (scalar_blocks + if generation == 8 { 1 } else { 2 }) * 8,
                // Only code object v2 has this field. ROCm 5.2 printed whatever later versions
                // have at its offset, so this layout does too.
                fbar: self.word(80),
            },
            Layout::Rocm53 => {
                let wave32 = properties >> 10 & 1 == 1;
                let granule = if model.starts_with("gfx125") { 8 } else { 4 };
                let vgprs = vector_blocks * if wave32 { 2 * granule } else { granule };
                let (arch_vgpr, accum_vgpr) = match model.trim_start_matches("gfx").as_bytes() {
                    // This GPU has a second register file, which is allocated like the first.
                    b"908" => (vgprs, vgprs),
                    // These have one file in blocks of 8, and its AGPRs start at ACCUM_OFFSET.
                    b"90a" | [b'9', b'4' | b'5', _] => {
                        let arch = ((rsrc3 & 0x3f) + 1) * 4;
                        (arch, (vector_blocks * 8).saturating_sub(arch))
                    }
                    _ => (vgprs, 0),
                };
                Registers::Split {
                    arch_vgpr,
                    accum_vgpr,
                    sgpr: if generation >= 10 { 128 } else { (scalar_blocks / 2 + 1) * 16 },
                    wave_size: if wave32 { 32 } else { 64 },
                }
            }
        }
    }
}

/// The hardware allocates local data share in blocks of this many bytes.
pub fn lds_granule(target: &str) -> u32 {
    match model_and_family(target).0.trim_start_matches("gfx").as_bytes() {
        [b'9', b'5', _] => 1280,
        [b'1', b'2', b'5', _] => 2048,
        [b'1', b'0', b'0'..=b'2', _] => 512,
        [_, _, _, _] => 1024,
        _ => 512,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(vector_blocks: u32, scalar_blocks: u32, accum_offset: u32, wave32: bool) -> Vec<u8> {
        let mut words = [0; 21];
        words[11] = accum_offset | 1 << 16;
        words[12] = vector_blocks | scalar_blocks << 6 | 0xfff_fc00;
        words[14] = u32::from(wave32) << 10 | 0xf;
        words[20] = 7;
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn each_family() {
        for (target, code, expected) in [
            ("gfx803", code(2, 3, 0, false), [12, 0, 32, 64]),
            ("gfx906:xnack-", code(63, 12, 0, false), [256, 0, 112, 64]),
            ("gfx908", code(1, 0, 0, false), [8, 8, 16, 64]),
            ("gfx90a", code(3, 2, 6, false), [28, 4, 32, 64]),
            ("gfx90c", code(3, 2, 6, false), [16, 0, 32, 64]),
            // AMD's library reads five of the offset's six bits, and makes this 128 and 384.
            ("gfx942", code(63, 0, 63, false), [256, 256, 16, 64]),
            ("gfx950", code(1, 0, 3, false), [16, 0, 16, 64]),
            ("gfx1030", code(1, 0, 0, true), [16, 0, 128, 32]),
            ("gfx1100", code(1, 0, 9, false), [8, 0, 128, 64]),
            ("gfx1201", code(31, 0, 0, true), [256, 0, 128, 32]),
            ("gfx1250", code(63, 0, 0, true), [1024, 0, 128, 32]),
        ] {
            let [arch_vgpr, accum_vgpr, sgpr, wave_size] = expected;
            let expected = Registers::Split { arch_vgpr, accum_vgpr, sgpr, wave_size };
            assert_eq!(KernelCode(&code).registers(target, Layout::Rocm53), expected, "{target}");
        }
    }

    #[test]
    fn lds_granules() {
        for (granule, targets) in [
            (512, "gfx803 gfx90a:xnack- gfx942 gfx1012"),
            (1024, "gfx1030 gfx1100 gfx1151 gfx1201"),
            (1280, "gfx950:sramecc+"),
            (2048, "gfx1250 gfx1251"),
        ] {
            targets.split(' ').for_each(|gpu| assert_eq!(lds_granule(gpu), granule, "{gpu}"));
        }
    }

    #[test]
    fn the_5_2_layout_stays_within_the_bytes_it_has() {
        let code = code(1, 2, 0, false);
        let registers = |code, target| KernelCode(code).registers(target, Layout::Rocm52);
        assert_eq!(registers(&code, "gfx803"), Registers::Combined { vgpr: 8, sgpr: 24, fbar: 7 });
        let at_page_end = &code[..KernelCode::MIN_BYTES];
        assert_eq!(
            registers(at_page_end, "gfx908"),
            Registers::Combined { vgpr: 8, sgpr: 32, fbar: 0 }
        );
    }
}
