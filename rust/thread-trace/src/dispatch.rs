//! Decodes one dispatch. Its traces are decoded one after another, each in a new helper process.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::code::ProcessCode;
use crate::helper::{Channel, Interface, Message, Task};
use crate::input::{Dispatch, Encoding, Trace};
use crate::listing::Listing;
use crate::records::{FlatRecord, Instruction, Pc, State, Wave};
use crate::sources::Sources;
use crate::viewer::{DispatchInfo, Viewer, WaveData};
use crate::waits::{Family, Waits};
use crate::{Cost, Error, Formats, Options, statistics};

/// What is known to be missing from a dispatch's results.
#[derive(Default, PartialEq, Eq)]
pub struct DataLoss {
    /// Traces that were not decoded to their end.
    pub failed_traces: usize,
    /// The problems that the decoder reported, each with its count.
    pub reported: BTreeMap<String, u64>,
    /// Executed instructions to which the decoder gave no address.
    pub instructions_without_address: u64,
    /// Executed instructions whose code is missing or could not be disassembled.
    pub instructions_without_code: i64,
}

/// The result of decoding one dispatch.
#[derive(Default)]
pub struct DispatchResult {
    /// Its folder, below the output folder.
    pub name: PathBuf,
    /// Whether its files were written, which takes at least one record.
    pub written: bool,
    /// The function that stalled most.
    pub kernel: Option<String>,
    /// The number of trace files.
    pub traces: usize,
    /// The number of waves that were traced instruction by instruction.
    pub waves: u64,
    /// The total over those waves' instructions.
    pub cost: Cost,
    /// What is missing.
    pub losses: DataLoss,
}

impl DispatchResult {
    /// Whether anything was decoded. Records sent before a decoder failed count only if they
    /// include a wave.
    pub fn decoded(&self) -> bool {
        self.waves > 0 || self.written && self.losses.failed_traces < self.traces
    }
}

/// Why a trace was not decoded to its end.
enum DecodeError {
    /// The helper reported this error.
    Reported(String),
    Helper(io::Error),
    /// The output cannot be written, which stops the whole job.
    Output(io::Error),
}

/// Buffers that are reused for each wave.
#[derive(Default)]
struct Buffers {
    records: Vec<u8>,
    states: Vec<State>,
    instructions: Vec<Instruction>,
    lines: Vec<u32>,
    waits: Waits,
}

pub(crate) struct DispatchDecoder<'c, 'a> {
    options: &'c Options<'a>,
    code: ProcessCode<'c, 'a>,
    folder: PathBuf,
    /// Created at the first record, so that a failure leaves an earlier run's files untouched.
    viewer: Option<Viewer>,
    gfx_major: u64,
    realtime_frequency: u64,
    switched_waves: u64,
    /// The code objects that the decoder requested and we lack. 0 stands for an address outside all
    /// of them.
    missing_objects: BTreeSet<u64>,
    buffers: Buffers,
    pub listing: Listing,
    pub outcome: DispatchResult,
    pub warnings: Vec<String>,
}

impl<'c, 'a> DispatchDecoder<'c, 'a> {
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
            missing_objects: BTreeSet::new(),
            buffers: Buffers::default(),
            listing: Listing::default(),
            outcome: DispatchResult { name, traces, ..DispatchResult::default() },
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
        let timeout = timeout.unwrap_or(Duration::from_secs(120 + trace.size / 100_000));
        let waves_before = self.outcome.waves;
        let mut cause = match helper.start(&task, timeout) {
            Err(cause) => format!("decoding, {cause}"),
            Ok(mut process) => match self.receive_records(&mut process.channel, trace) {
                Ok(()) => return Ok(()),
                Err(DecodeError::Reported(cause)) => cause,
                Err(DecodeError::Helper(error)) => format!("decoding, {}", process.explain(&error)),
                Err(DecodeError::Output(error)) => return Err(Error::at(&self.folder)(error)),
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

    fn receive_records(&mut self, channel: &mut Channel, trace: &Trace) -> Result<(), DecodeError> {
        let mut logged_codes = BTreeSet::new();
        loop {
            match channel.receive().map_err(DecodeError::Helper)? {
                Message::End(end) => return end.map_err(DecodeError::Reported),
                Message::GfxMajor(major) => self.gfx_major = major,
                Message::RealtimeFrequency(hertz) => self.realtime_frequency = hertz,
                Message::NeedCode(pc) => {
                    let id = self.code.locate(pc).code_object_id;
                    if pc != Pc::UNKNOWN && !self.code.has(id) {
                        self.missing_objects.insert(id);
                    }
                    channel.send(&self.code.run_around(pc), &[]).map_err(DecodeError::Helper)?
                }
                Message::Info(0, _) => {}
                Message::Info(code, text) => {
                    if logged_codes.insert(code) {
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
                        .map_err(DecodeError::Helper)?;
                    self.add_records(trace.engine, kind).map_err(DecodeError::Output)?;
                }
                Message::Wave(wave) => {
                    let Buffers { states, instructions, .. } = &mut self.buffers;
                    channel.receive_records(wave.states, states).map_err(DecodeError::Helper)?;
                    channel
                        .receive_records(wave.instructions, instructions)
                        .map_err(DecodeError::Helper)?;
                    self.add_wave(trace.engine, &wave).map_err(DecodeError::Output)?;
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

    fn add_records(&mut self, engine: u32, kind: FlatRecord) -> io::Result<()> {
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
        let without_address =
            instructions.iter().filter(|one| one.pc == Pc::UNKNOWN && !one.is_trap());
        self.outcome.losses.instructions_without_address += without_address.count() as u64;
        let Some(viewer) = &mut self.viewer else { return Ok(()) };
        viewer.add_wave(&WaveData { engine, wave, states, instructions, lines, waits })
    }

    /// Writes the files that need the whole dispatch.
    pub fn finish(&mut self, sources: &Sources) -> Result<(), Error> {
        self.summarize();
        if let Some(viewer) = self.viewer.take() {
            let Self { gfx_major, realtime_frequency, .. } = *self;
            let info = DispatchInfo {
                gfx_major,
                realtime_frequency,
                counter_names: self.options.counter_names,
            };
            let warnings = viewer.finish(self.code, &self.listing, sources, &info);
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

    fn summarize(&mut self) {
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
        if self.outcome.losses.instructions_without_address > 0 {
            without_code.append(&mut self.missing_objects);
        }
        let worst = stalls.into_iter().max_by_key(|(_, cost)| cost.stall);
        self.outcome.kernel = worst.map(|(name, _)| name.into());

        let mut warn =
            |text: String| self.warnings.push(format!("{}: {text}", self.outcome.name.display()));
        if without_code.remove(&0) {
            let hint = "*_results.json or --code-object gives load addresses";
            warn(format!("instructions ran where no code object is known to be loaded; {hint}"));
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
                "no wait analysis, which supports gfx9 to gfx12 and not gfx{}",
                self.gfx_major
            ));
        }
    }
}
