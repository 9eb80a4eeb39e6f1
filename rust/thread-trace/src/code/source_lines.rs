//! From an address to its source lines, through DWARF.

use std::error::Error;
use std::sync::Arc;

use foldhash::HashMap;

/// Between a source line and the call into which it was inlined.
pub const INLINED_AT: &str = " -> ";

type Section = gimli::EndianArcSlice<gimli::LittleEndian>;

pub struct SourceLines {
    context: addr2line::Context<Section>,
    shadowed: HashMap<u64, u32>,
}

/// Line numbers that are followed by a row with line 0 at the same address, as at the start of most
/// kernels. `addr2line` returns only the last row.
fn shadowed_lines(dwarf: &gimli::Dwarf<Section>) -> gimli::Result<HashMap<u64, u32>> {
    let (mut shadowed, mut units) = (HashMap::default(), dwarf.units());
    while let Some(header) = units.next()? {
        let Some(program) = dwarf.unit(header)?.line_program else { continue };
        let (mut rows, mut last) = (program.rows(), None);
        while let Some((_, row)) = rows.next_row()? {
            let place = (row.address(), row.file_index());
            match (row.line(), last) {
                (Some(line), _) => last = Some((place, line.get() as u32)),
                (None, Some((before, line))) if before == place => {
                    _ = shadowed.insert(place.0, line)
                }
                (None, _) => {}
            }
        }
    }
    Ok(shadowed)
}

impl SourceLines {
    /// `section` gives a section's bytes by its name.
    pub fn load(
        section: impl Fn(&str) -> object::Result<Arc<[u8]>>,
    ) -> Result<Self, Box<dyn Error>> {
        let load = |id: gimli::SectionId| {
            section(id.name()).map(|bytes| Section::new(bytes, gimli::LittleEndian))
        };
        let dwarf = gimli::Dwarf::load(load)?;
        Ok(Self {
            shadowed: shadowed_lines(&dwarf)?,
            context: addr2line::Context::from_dwarf(dwarf)?,
        })
    }

    /// `path:line`, then each call into which that was inlined, from the inside out.
    pub fn at(&self, address: u64) -> gimli::Result<Option<String>> {
        let mut frames = self.context.find_frames(address).skip_all_loads()?;
        let (mut locations, mut shadowed) = (Vec::new(), self.shadowed.get(&address).copied());
        while let Some(frame) = frames.next()? {
            let shadowed = shadowed.take();
            match frame.location.and_then(|place| place.file.zip(place.line.or(shadowed))) {
                Some((file, line)) => locations.push(format!("{file}:{line}")),
                None if locations.is_empty() => break,
                None => {}
            }
        }
        Ok((!locations.is_empty()).then(|| locations.join(INLINED_AT)))
    }
}
