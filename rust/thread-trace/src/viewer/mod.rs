//! One dispatch's folder for ROCprof Compute Viewer.

mod code;
mod engines;
mod json;
mod output;
mod states;
mod table;
mod waves;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use engines::Engines;
use states::States;
pub use waves::WaveData;
use waves::Waves;

use crate::code::ProcessCode;
use crate::listing::Listing;
use crate::records::FlatRecord;
use crate::sources::Sources;

/// The version of AMD's file format.
const VERSION: &str = "3.0.0";

pub struct Viewer {
    folder: PathBuf,
    engines: Engines,
    waves: Waves,
    states: States,
    unknown_states: u64,
}

/// Values that apply to the whole dispatch.
pub struct DispatchInfo<'a> {
    pub gfx_major: u64,
    pub realtime_frequency: u64,
    pub counter_names: &'a [String],
}

/// Whether an earlier run may have written a file of this name.
fn is_viewer_file(name: &str) -> bool {
    let numbered = |start: &&str| {
        name.strip_prefix(start).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let fixed = ["code", "filenames", "occupancy", "realtime", "snapshots"];
    let is_json = |stem| {
        fixed.contains(&stem)
            || ["se", "wstates", "shaderdata_", "other_simd_se"].iter().any(numbered)
    };
    name.strip_suffix(".json").is_some_and(is_json) || numbered(&"source_")
}

impl Viewer {
    /// Makes the folder, or clears it of an earlier run's files.
    pub fn create(folder: &Path, extended: bool) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(is_viewer_file) {
                fs::remove_file(entry.path())?;
            }
        }
        let (engines, states) = (Engines::new(folder, extended), States::new(folder));
        Ok(Self {
            folder: folder.into(),
            engines,
            waves: Waves::default(),
            states,
            unknown_states: 0,
        })
    }

    pub fn add_records(
        &mut self,
        code: ProcessCode,
        engine: u32,
        kind: FlatRecord,
        records: &[u8],
    ) -> io::Result<()> {
        records
            .chunks(kind.size())
            .try_for_each(|record| self.engines.add(code, engine, kind, record))
    }

    pub fn add_wave(&mut self, data: &WaveData) -> io::Result<()> {
        if data.instructions.is_empty() && data.states.len() < 3 {
            return Ok(());
        }
        self.unknown_states += self.states.add(data.wave.begin, data.states)?;
        self.waves.write(&self.folder, data)
    }

    /// Writes the remaining files and returns the warnings. `filenames.json` comes last, because
    /// the viewer treats a folder that has it as complete.
    pub fn finish(
        self,
        code: ProcessCode,
        listing: &Listing,
        sources: &Sources,
        info: &DispatchInfo,
    ) -> io::Result<Vec<String>> {
        let Self { folder, engines, waves, states, unknown_states } = self;
        code::write(&folder, listing, code, engines.kernels())?;
        let mut warnings = code::write_snapshots(&folder, listing, sources)?;
        if unknown_states > 0 {
            let folder = folder.display();
            warnings.push(format!("{folder}: wave states of an unknown kind, left out of wstates*.json: {unknown_states}"));
        }
        if engines.has_counters() && info.counter_names.is_empty() {
            warnings.push(
                "the traces hold counter samples, but not their names: give those with --counters"
                    .into(),
            );
        }
        states.write()?;
        let lists = engines.write(&folder, code, info.realtime_frequency)?;
        json::write_file(&folder.join("filenames.json"), |file| {
            let (names, major) = (serde_json::json!(info.counter_names), info.gfx_major);
            let family = if major > 9 { "navi" } else { "vega" };
            write!(
                file,
                r#"{{"counter_names":{names},"gfxip":{major},"gfxv":"{family}","global_begin_time":0,"#
            )?;
            lists.iter().try_for_each(|(key, files)| write!(file, r#""{key}":{files},"#))?;
            write!(file, r#""version":"{VERSION}","wave_filenames":"#)?;
            waves.write_names(file)?;
            file.write_all(b"}")
        })?;
        Ok(warnings)
    }
}
