//! A code object: its GPU, its functions, their bytes and their source lines.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::markers::{self, Marker};
use super::source_lines::SourceLines;

/// Each GPU by the low byte of `e_flags`, from LLVM's `EF_AMDGPU_MACH`.
#[rustfmt::skip]
const GPUS: [(u8, &str); 41] = [
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"),
    (0x31, "gfx909"), (0x32, "gfx90c"), (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3d, "gfx1035"),
    (0x3e, "gfx1034"), (0x3f, "gfx90a"), (0x40, "gfx940"), (0x41, "gfx1100"), (0x42, "gfx1013"),
    (0x43, "gfx1150"), (0x44, "gfx1103"), (0x45, "gfx1036"), (0x46, "gfx1101"), (0x47, "gfx1102"),
    (0x48, "gfx1200"), (0x49, "gfx1250"), (0x4a, "gfx1151"), (0x4b, "gfx941"), (0x4c, "gfx942"),
    (0x4e, "gfx1201"), (0x4f, "gfx950"), (0x51, "gfx9-generic"), (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"), (0x54, "gfx11-generic"), (0x55, "gfx1152"), (0x58, "gfx1153"),
    (0x59, "gfx12-generic"), (0x5a, "gfx1251"), (0x5f, "gfx9-4-generic"),
];

/// Checks that the bytes start with an AMDGPU ELF header.
pub fn check_header(bytes: &[u8]) -> Result<(), String> {
    match object::elf::FileHeader64::<LittleEndian>::parse(bytes) {
        Ok(header) if header.e_machine(LittleEndian) == object::elf::EM_AMDGPU => Ok(()),
        Ok(_) => Err("an ELF file, but not for an AMD GPU".into()),
        Err(_) => Err("not a 64-bit ELF file".into()),
    }
}

pub struct Symbol {
    pub name: String,
    pub addresses: Range<u64>,
}

/// The functions, by start address. A symbol without a size, which is common in assembly, extends
/// to the next function or to the end of its section.
fn functions(file: &ElfFile64<LittleEndian>) -> object::Result<BTreeMap<u64, Symbol>> {
    let mut all = Vec::from_iter(file.symbols().chain(file.dynamic_symbols()));
    all.retain(|symbol| symbol.kind() == SymbolKind::Text);
    all.sort_by_key(|symbol| (symbol.address(), symbol.size() == 0));
    all.dedup_by_key(|symbol| symbol.address());
    let mut functions = BTreeMap::<u64, Symbol>::new();
    for (index, symbol) in all.iter().enumerate() {
        let start = symbol.address();
        let mut end = start.saturating_add(symbol.size());
        let is_inner =
            functions.values().next_back().is_some_and(|last| start < last.addresses.end);
        if start == end && !is_inner {
            let section = symbol.section_index().and_then(|at| file.section_by_index(at).ok());
            let limit = section.map_or(start, |all| all.address().saturating_add(all.size()));
            end = all.get(index + 1).map_or(limit, |next| next.address().min(limit));
        }
        if start < end {
            let name = String::from_utf8_lossy(symbol.name_bytes()?).into_owned();
            functions.insert(start, Symbol { name, addresses: start..end });
        }
    }
    Ok(functions)
}

pub struct Elf {
    machine: u8,
    /// The loaded bytes, by their first address.
    segments: BTreeMap<u64, Vec<u8>>,
    symbols: BTreeMap<u64, Symbol>,
    lines: Result<SourceLines, String>,
    pub markers: Vec<Marker>,
}

impl Elf {
    pub fn parse(bytes: &[u8]) -> Result<Self, object::Error> {
        let file = ElfFile64::<LittleEndian>::parse(bytes)?;
        let segments = file.segments().map(|part| Ok((part.address(), part.data()?.to_vec())));
        let markers = file.section_by_name(".sqtt_funcmap").map(|section| section.data());
        let lines = SourceLines::load(|name| {
            let data = file.section_by_name(name).map(|section| section.uncompressed_data());
            Ok(Arc::from(data.transpose()?.unwrap_or_default()))
        });
        let lines = lines.map_err(|error| error.to_string());
        const FLAGS: usize = 48;
        Ok(Self {
            machine: bytes[FLAGS],
            segments: segments.collect::<Result<_, _>>()?,
            symbols: functions(&file)?,
            lines,
            markers: markers::parse(markers.transpose()?.unwrap_or_default()),
        })
    }

    /// The GPU's name, or the number of one that is newer than the table.
    pub fn gpu(&self) -> Result<&'static str, u8> {
        GPUS.iter().find(|gpu| gpu.0 == self.machine).map(|gpu| gpu.1).ok_or(self.machine)
    }

    pub fn symbol_around(&self, address: u64) -> Option<&Symbol> {
        let (_, symbol) = self.symbols.range(..=address).next_back()?;
        symbol.addresses.contains(&address).then_some(symbol)
    }

    /// The bytes at these addresses, or the first part of them if the segment ends earlier.
    pub fn bytes(&self, addresses: &Range<u64>) -> Option<&[u8]> {
        let (start, bytes) = self.segments.range(..=addresses.start).next_back()?;
        let rest = bytes.get((addresses.start - start) as usize..)?;
        rest.chunks((addresses.end - addresses.start).max(1) as usize).next()
    }

    /// As [`SourceLines::at`].
    pub fn source(&self, address: u64) -> Result<Option<String>, String> {
        self.lines.as_ref().map_err(String::clone)?.at(address).map_err(|error| error.to_string())
    }
}
