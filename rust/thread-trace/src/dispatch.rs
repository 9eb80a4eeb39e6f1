//! Decodes one dispatch: each of its traces in a helper of its own, one after another.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::code::ProcessCode;
use crate::helper::{Channel, Interface, Message, Task};
use crate::input::{Dispatch, Encoding, Trace};
use crate::listing::Listing;
use crate::records::{Instruction, Pc, Plain, State, Wave};
use crate::sources::Sources;
use crate::viewer::{Facts, Viewer, WaveData};
use crate::waits::{Family, Waits};
use crate::{Cost, Error, Formats, Options, statistics};

/// What is known to be missing from a dispatch's results.
#[derive(Default, PartialEq, Eq)]
pub struct Losses {
    /// Traces that were not decoded to their end.
    pub failed_traces: usize,
    /// Each of the decoder's complaints, with how often it came.
    pub reported: BTreeMap<String, u64>,
    /// Executed instructions to which the decoder gave no address.
    pub unplaced_instructions: u64,
    /// Executed instructions whose code is missing or could not be disassembled.
    pub instructions_without_code: i64,
}

/// What became of a dispatch.
#[derive(Default)]
pub struct Outcome {
    /// Its folder, below the output folder.
    pub name: PathBuf,
    /// Whether any record came, and so its files were written.
    pub written: bool,
    /// The function that stalled most.
    pub kernel: Option<String>,
    /// Its trace files.
    pub traces: usize,
    /// The waves that were traced instruction by instruction.
    pub waves: u64,
    /// Of all their instructions.
    pub cost: Cost,
    /// What is missing.
    pub losses: Losses,
}

impl Outcome {
    /// Whether anything came of it. The records that a decoder sent before it failed count only if
    /// there is a wave among them.
    pub fn decoded(&self) -> bool {
        self.waves > 0 || self.written && self.losses.failed_traces < self.traces
    }
}

/// Why a trace was not decoded to its end.
enum Stop {
    /// The helper's own account.
    Refused(String),
    Helper(io::Error),
    /// This ends the whole job.
    Output(io::Error),
}

/// One wave at a time.
#[derive(Default)]
struct Buffers {
    records: Vec<u8>,
    states: Vec<State>,
    instructions: Vec<Instruction>,
    lines: Vec<u32>,
    waits: Waits,
}

pub(crate) struct Decoding<'c, 'a> {
    options: &'c Options<'a>,
    code: ProcessCode<'c, 'a>,
    folder: PathBuf,
    /// Made with the first record, so that a failure leaves an earlier run's files alone.
    viewer: Option<Viewer>,
    gfx_major: u64,
    realtime_frequency: u64,
    switched_waves: u64,
    /// The code objects that the decoder asked for in vain; 0 for an address that is in none.
    refused: BTreeSet<u64>,
    buffers: Buffers,
    pub listing: Listing,
    pub outcome: Outcome,
    pub warnings: Vec<String>,
}

impl<'c, 'a> Decoding<'c, 'a> {
    pub fn new(options: &'c Options<'a>, code: ProcessCode<'c, 'a>, dispatch: &Dispatch) -> Self {
        let (name, traces) = (dispatch.output.clone(), dispatch.traces.len());
        Self {
            options,
            code,
            folder: options.output.join(&name),
            viewer: None,
            gfx_major: 0,
            realtime_frequency: 0,
            switched_waves: 0,
            refused: BTreeSet::new(),
            buffers: Buffers::default(),
            listing: Listing::default(),
            outcome: Outcome { name, traces, ..Outcome::default() },
            warnings: Vec::new(),
        }
    }

    pub fn decode(&mut self, trace: &Trace) -> Result<(), Error> {
        let Options { helper, decoder, timeout, gfx9_header, .. } = *self.options;
        let task = Task::Decode {
            library: decoder.path.clone().into(),
            trace: trace.path.clone().into(),
            encoding: if trace.is_hex { Encoding::HexWords(gfx9_header) } else { Encoding::Binary },
            engine: trace.engine,
        };
        let allowed = timeout.unwrap_or(Duration::from_secs(120 + trace.size / 100_000));
        let waves_before = self.outcome.waves;
        let mut cause = match helper.start(&task, allowed) {
            Err(cause) => format!("decoding, {cause}"),
            Ok(mut process) => match self.listen(&mut process.channel, trace) {
                Ok(()) => return Ok(()),
                Err(Stop::Refused(cause)) => cause,
                Err(Stop::Helper(error)) => format!("decoding, {}", process.explain(&error)),
                Err(Stop::Output(error)) => return Err(Error::at(&self.folder)(error)),
            },
        };
        if self.outcome.waves > waves_before {
            cause +=
                &format!("; waves kept from before that: {}", self.outcome.waves - waves_before);
        }
        self.outcome.losses.failed_traces += 1;
        self.warnings.push(format!("{}: {cause}", trace.path.display()));
        Ok(())
    }

    fn listen(&mut self, channel: &mut Channel, trace: &Trace) -> Result<(), Stop> {
        let mut told = BTreeSet::new();
        loop {
            match channel.receive().map_err(Stop::Helper)? {
                Message::End(end) => return end.map_err(Stop::Refused),
                Message::GfxMajor(major) => self.gfx_major = major,
                Message::RealtimeFrequency(hertz) => self.realtime_frequency = hertz,
                Message::NeedCode(pc) => {
                    let id = self.code.locate(pc).code_object_id;
                    if pc != Pc::UNKNOWN && !self.code.has(id) {
                        self.refused.insert(id);
                    }
                    channel.send(&self.code.run_around(pc), &[]).map_err(Stop::Helper)?
                }
                Message::Info(0, _) => {}
                Message::Info(code, text) => {
                    if told.insert(code) {
                        self.warnings
                            .push(format!("{}: the decoder says: {text}", trace.path.display()));
                    }
                    let known =
                        ["data lost", "instructions not matched to the code", "waves cut short"];
                    let name = known.get(code as usize - 1).map_or(text, |&name| name.into());
                    *self.outcome.losses.reported.entry(name).or_default() += 1;
                }
                Message::Records(kind, count) => {
                    let bytes = count.saturating_mul(kind.size() as u64);
                    channel
                        .receive_records(bytes, &mut self.buffers.records)
                        .map_err(Stop::Helper)?;
                    self.add_records(trace.engine, kind).map_err(Stop::Output)?;
                }
                Message::Wave(wave) => {
                    let Buffers { states, instructions, .. } = &mut self.buffers;
                    channel.receive_records(wave.states, states).map_err(Stop::Helper)?;
                    channel
                        .receive_records(wave.instructions, instructions)
                        .map_err(Stop::Helper)?;
                    self.add_wave(trace.engine, &wave).map_err(Stop::Output)?;
                }
            }
        }
    }

    fn begin_output(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.outcome.written, true) && self.options.formats.json {
            let extended = self.options.decoder.interface == Interface::Extended;
            self.viewer = Some(Viewer::create(&self.folder, extended)?);
        }
        Ok(())
    }

    fn add_records(&mut self, engine: u32, kind: Plain) -> io::Result<()> {
        self.begin_output()?;
        let Some(viewer) = &mut self.viewer else { return Ok(()) };
        viewer.add_records(self.code, engine, kind, &self.buffers.records)
    }

    fn add_wave(&mut self, engine: u32, wave: &Wave) -> io::Result<()> {
        self.begin_output()?;
        let Buffers { states, instructions, lines, waits, .. } = &mut self.buffers;
        self.listing.count(self.code, wave.begin, instructions, lines);
        match Family::of(self.gfx_major) {
            Some(family) => self.listing.find_waits(family, lines, waits),
            None => waits.clear(),
        }
        self.outcome.waves += 1;
        self.switched_waves += u64::from(wave.context_switches > 0);
        let unplaced = instructions.iter().filter(|one| one.pc == Pc::UNKNOWN && !one.is_trap());
        self.outcome.losses.unplaced_instructions += unplaced.count() as u64;
        let Some(viewer) = &mut self.viewer else { return Ok(()) };
        viewer.add_wave(&WaveData { engine, wave, states, instructions, lines, waits })
    }

    /// Writes the files that need the whole dispatch.
    pub fn finish(&mut self, sources: &Sources) -> Result<(), Error> {
        self.sum_up();
        if let Some(viewer) = self.viewer.take() {
            let Self { gfx_major, realtime_frequency, .. } = *self;
            let facts =
                Facts { gfx_major, realtime_frequency, counter_names: self.options.counter_names };
            let warnings = viewer.finish(self.code, &self.listing, sources, &facts);
            self.warnings.extend(warnings.map_err(Error::at(&self.folder))?);
        }
        let Formats { json, csv } = self.options.formats;
        let name = self.folder.file_name().unwrap_or_default().display();
        let path = self.folder.with_file_name(format!("stats_{name}.csv"));
        for (path, wanted) in [(&self.folder, json), (&path, csv)] {
            if !(wanted && self.outcome.written) && path.exists() {
                self.warnings.push(format!("{} is left from an earlier run", path.display()));
            }
        }
        if csv && self.outcome.written {
            let parent = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            parent
                .and_then(|()| statistics::write(&path, &self.listing))
                .map_err(Error::at(&path))?;
        }
        Ok(())
    }

    fn sum_up(&mut self) {
        let (mut stalls, mut without_code) = (BTreeMap::<&str, Cost>::new(), BTreeSet::new());
        for row in self.listing.rows().filter(|row| row.cost.hits > 0) {
            self.outcome.cost += row.cost;
            if let Some(label) = &row.function.label {
                *stalls.entry(label.readable()).or_default() += row.cost;
            }
            if row.line.text.is_empty() {
                self.outcome.losses.instructions_without_code += row.cost.hits;
                without_code.insert(row.function.code_object_id);
            }
        }
        // AMD's decoder cannot follow a wave without its code, and then gives it no addresses.
        if self.outcome.losses.unplaced_instructions > 0 {
            without_code.append(&mut self.refused);
        }
        let worst = stalls.into_iter().max_by_key(|(_, cost)| cost.stall);
        self.outcome.kernel = worst.map(|(name, _)| name.into());

        let mut warn =
            |text: String| self.warnings.push(format!("{}: {text}", self.outcome.name.display()));
        if without_code.remove(&0) {
            let cure = "*_results.json or --code-object gives load addresses";
            warn(format!("instructions ran where no code object is known to be loaded; {cure}"));
        }
        if let Some(id) = without_code.first() {
            let more = if without_code.len() > 1 { " and others" } else { "" };
            warn(format!(
                "instructions ran in code object {id}{more}, which is missing or unusable"
            ));
        }
        if self.switched_waves > 0 {
            warn(format!("waves whose times include a context switch: {}", self.switched_waves));
        }
        if self.outcome.waves > 0 && Family::of(self.gfx_major).is_none() {
            warn(format!(
                "no wait analysis, which knows gfx9 to gfx12 and not gfx{}",
                self.gfx_major
            ));
        }
    }
}
