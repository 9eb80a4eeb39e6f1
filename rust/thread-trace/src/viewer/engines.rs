//! The files for each engine's other records: occupancy, events, counters, clocks, shader data and
//! the other SIMD's instructions.

use std::io::{self, Write};
use std::path::Path;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::table::Table;
use super::{VERSION, json::write_file};
use crate::code::ProcessCode;
use crate::records::{
    CounterSample, Event, FlatRecord, Launch, Occupancy, OtherSimd, Pc, Realtime, ShaderData,
};

/// The time span of rows whose span is not used.
const UNTIMED: (i64, i64) = (0, 0);

pub struct Engines {
    /// Whether occupancy records say who dispatched the wave.
    extended: bool,
    /// A kernel's index in this set is its number. Each dispatch is numbered separately.
    kernels: IndexSet<Pc, foldhash::fast::RandomState>,
    occupancy: Table,
    events: Table,
    counters: Table,
    realtime: Table,
    shader_data: Table,
    other_simd: Table,
}

fn kernel_name(code: ProcessCode, pc: Pc) -> String {
    let unnamed = || format!("{} / {:#x}", pc.code_object_id, pc.address);
    code.label_at(code.locate(pc)).map_or_else(unnamed, |label| label.name)
}

impl Engines {
    pub fn new(folder: &Path, extended: bool) -> Self {
        let table = || Table::new(folder);
        Self {
            extended,
            kernels: [Pc::UNKNOWN].into_iter().collect(),
            occupancy: table(),
            events: table(),
            counters: table(),
            realtime: table(),
            shader_data: table(),
            other_simd: table(),
        }
    }

    pub fn kernels(&self) -> impl Iterator<Item = Pc> {
        self.kernels.iter().copied()
    }

    pub fn has_counters(&self) -> bool {
        !self.counters.is_empty()
    }

    pub fn add(
        &mut self,
        code: ProcessCode,
        engine: u32,
        kind: FlatRecord,
        record: &[u8],
    ) -> io::Result<()> {
        use bytemuck::pod_read_unaligned as read;
        match kind {
            FlatRecord::Occupancy => {
                let record @ Occupancy { pc, time, cu, simd, slot, .. } = read(record);
                let [start, me, pipe, has_workgroup, workgroup, cluster] = record.bit_fields();
                let kernel = self.kernels.insert_full(pc).0;
                if self.extended {
                    let row = (
                        time,
                        cu,
                        simd,
                        slot,
                        start,
                        kernel,
                        me,
                        pipe,
                        has_workgroup,
                        workgroup,
                        cluster,
                    );
                    self.occupancy.push(engine, UNTIMED, &row)
                } else {
                    self.occupancy.push(engine, UNTIMED, &(time, cu, simd, slot, start, kernel))
                }
            }
            FlatRecord::CounterSample => {
                let CounterSample { time, counts: [a, b, c, d], cu, bank, .. } = read(record);
                self.counters.push(engine, UNTIMED, &(time, a, b, c, d, cu, bank))
            }
            FlatRecord::Realtime => {
                let Realtime { shader_clock, realtime_clock, .. } = read(record);
                self.realtime.push(engine, UNTIMED, &(shader_clock, realtime_clock))
            }
            FlatRecord::ShaderData => {
                let ShaderData { time, value, cu, simd, slot, flags, .. } = read(record);
                self.shader_data.push(engine, (time, time), &(time, value, cu, simd, slot, flags))
            }
            FlatRecord::OtherSimd => {
                let OtherSimd { time, cycles, category, .. } = read(record);
                let span = (time, time.saturating_add(cycles.into()));
                self.other_simd.push(engine, span, &(time, cycles, category))
            }
            FlatRecord::Event => self.events.push(engine, UNTIMED, &event_row(read(record))),
            FlatRecord::Launch => {
                let launch: Launch = read(record);
                let row = launch_row(launch, self.kernels.insert_full(launch.entry).0, code);
                self.events.push(engine, UNTIMED, &row)
            }
        }
    }

    /// Writes the files, and returns the entries that list them in `filenames.json`.
    pub fn write(
        mut self,
        folder: &Path,
        code: ProcessCode,
        frequency: u64,
    ) -> io::Result<Vec<(&'static str, Value)>> {
        write_file(&folder.join("occupancy.json"), |file| {
            file.write_all(b"{")?;
            self.occupancy.copy_all("", file)?;
            let names = self.kernels.iter().map(|&pc| kernel_name(code, pc));
            let names: Value =
                names.enumerate().map(|(number, name)| (number.to_string(), name)).collect();
            write!(
                file,
                r#"{}"dispatches":{names},"#,
                if self.occupancy.is_empty() { "" } else { "," }
            )?;
            if !self.events.is_empty() {
                file.write_all(br#""events":{"#)?;
                self.events.copy_all("", file)?;
                file.write_all(b"},")?;
            }
            write!(file, r#""version":"{VERSION}"}}"#)
        })?;
        if !self.realtime.is_empty() {
            write_file(&folder.join("realtime.json"), |file| {
                file.write_all(b"{")?;
                self.realtime.copy_all("SE", file)?;
                let metadata =
                    json!({"descriptor": "[gfx_clock, realtime_clock]", "frequency": frequency});
                write!(file, r#","metadata":{metadata}}}"#)
            })?;
        }
        write_each(folder, self.counters, ("se", "_perfcounter"), "data", |_| String::new())?;
        let schema = |_| r#","instructions_schema":["time","duration","category"]"#.into();
        let other_simd =
            write_each(folder, self.other_simd, ("other_simd_se", "_0"), "instructions", schema)?;
        let count = |rows| format!(r#","records_count":{rows}"#);
        let shader_data =
            write_each(folder, self.shader_data, ("shaderdata_", "_0"), "records", count)?;
        let members = [("other_simd_filenames", other_simd), ("shaderdata_filenames", shader_data)];
        Ok(members.into_iter().filter(|(_, files)| !files.is_null()).collect())
    }
}

/// Writes a file for each engine, with the rows under `key`. Returns the files' names and spans.
fn write_each(
    folder: &Path,
    mut table: Table,
    (before, after): (&str, &str),
    key: &str,
    other_members: impl Fn(u64) -> String,
) -> io::Result<Value> {
    let mut files = Value::Null;
    for (engine, part) in table.parts() {
        let name = format!("{before}{engine}{after}.json");
        write_file(&folder.join(&name), |file| {
            write!(file, r#"{{"{key}":"#)?;
            table.copy(part, file)?;
            write!(file, "{}}}", other_members(part.rows))
        })?;
        files[engine.to_string()] = json!([[name, part.begin, part.end]]);
    }
    Ok(files)
}

fn event_row(event: Event) -> Value {
    json!({
        "byte_offset": event.byte_offset,
        "flags": event.flags,
        "kind": "event",
        "me_id": event.me,
        "payload": event.payload,
        "pipe_id": event.pipe,
        "time": event.time,
        "type": event.kind,
    })
}

fn launch_row(launch: Launch, kernel: usize, code: ProcessCode) -> Value {
    json!({
        "byte_offset": launch.byte_offset,
        "dispatch_pkt_addr": launch.packet_address,
        "entry_point": launch.entry,
        "flags": launch.flags,
        "kernel_id": kernel,
        "kernel_name": kernel_name(code, launch.entry),
        "kind": "dispatch",
        "lds_size": launch.lds_size,
        "me_id": launch.me,
        "pipe_id": launch.pipe,
        "sgprs": launch.sgprs,
        "thread_dim_x": launch.threads[0],
        "thread_dim_y": launch.threads[1],
        "thread_dim_z": launch.threads[2],
        "time": launch.time,
        "user_sgprs": launch.user_sgprs,
        "vgprs": launch.vgprs,
    })
}
