//! The file of each wave, and the list of them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use super::json::{self, list};
use super::output::Output;
use crate::listing::NO_LINE;
use crate::records::{Instruction, State, Wave};
use crate::waits::Waits;

/// A wave and everything derived from it.
pub struct WaveData<'a> {
    pub engine: u32,
    pub wave: &'a Wave,
    pub states: &'a [State],
    pub instructions: &'a [Instruction],
    /// One for each instruction.
    pub lines: &'a [u32],
    pub waits: &'a Waits,
}

/// A wave's begin and end.
type Span = (i64, i64);
/// A JSON object, whose keys are sorted as strings.
type Nested<T> = BTreeMap<String, T>;

/// By engine, SIMD and slot.
#[derive(Default)]
pub struct Waves(Nested<Nested<Nested<Vec<Span>>>>);

/// The viewer finds `code.json` by cutting a wave's path at its last `se`.
fn file_name(engine: &str, simd: &str, slot: &str, id: usize) -> String {
    format!("se{engine}_sm{simd}_sl{slot}_wv{id}.json")
}

impl Waves {
    pub fn write(&mut self, folder: &Path, data: &WaveData) -> io::Result<()> {
        let &Wave { cu, simd, slot, begin, end, size, .. } = data.wave;
        let [engine, simd, slot] =
            [data.engine, simd.into(), slot.into()].map(|key| key.to_string());
        let slots = self.0.entry(engine.clone()).or_default().entry(simd.clone()).or_default();
        let earlier = slots.entry(slot.clone()).or_default();
        let (id, count, duration) =
            (earlier.len(), data.instructions.len(), end.saturating_sub(begin));
        earlier.push((begin, end));
        let [cluster, dispatcher, workgroup] = [
            ("cluster_id", data.wave.cluster),
            ("dispatcher", data.wave.dispatcher),
            ("workgroup_id", data.wave.workgroup),
        ]
        .map(|(key, value)| if size > 0 { format!(r#","{key}":{value}"#) } else { String::new() });
        json::write_file(&folder.join(file_name(&engine, &simd, &slot, id)), |file| {
            write!(file, r#"{{"duration":{duration},"name":"SE{engine}","num_insts":{count},"#)?;
            write!(file, r#""num_stitched":{count},"wave":{{"begin":{begin}{cluster},"#)?;
            write!(file, r#""cu":{cu}{dispatcher},"end":{end},"id":{id},"instructions":"#)?;
            list(file, data.instructions.iter().zip(data.lines), |file, (instruction, &line)| {
                file.byte(b'[')?;
                file.number(instruction.time, b',')?;
                file.number(instruction.category(), b',')?;
                file.number(instruction.stall(), b',')?;
                file.number(instruction.duration, b',')?;
                file.number(if line == NO_LINE { 0 } else { line }, b']')
            })?;
            write!(file, r#","simd":{simd},"slot":{slot},"timeline":"#)?;
            list(file, data.states, |file, state| {
                file.byte(b'[')?;
                file.number(state.kind, b',')?;
                file.number(state.duration, b']')
            })?;
            file.write_all(br#","waitcnt":"#)?;
            list(file, data.waits.iter(), |file, (line, producers)| {
                file.byte(b'[')?;
                file.number(line, b',')?;
                list(file, producers, |file, &producer| {
                    file.byte(b'[')?;
                    file.number(producer, b',')?;
                    file.number(0, b']')
                })?;
                file.byte(b']')
            })?;
            write!(file, "{workgroup}}}}}")
        })
    }

    /// The value of `wave_filenames`.
    pub fn write_names(&self, file: &mut Output) -> io::Result<()> {
        object(file, &self.0, |file, engine, simds| {
            object(file, simds, |file, simd, slots| {
                object(file, slots, |file, slot, waves| {
                    let ids: Nested<_> = (0..waves.len()).map(|id| (id.to_string(), id)).collect();
                    object(file, &ids, |file, _, &id| {
                        let (begin, end) = waves[id];
                        write!(file, r#"["{}",{begin},{end}]"#, file_name(engine, simd, slot, id))
                    })
                })
            })
        })
    }
}

/// The keys are numbers, and need no escaping.
fn object<T>(
    file: &mut Output,
    members: &Nested<T>,
    mut write: impl FnMut(&mut Output, &str, &T) -> io::Result<()>,
) -> io::Result<()> {
    for (index, (key, member)) in members.iter().enumerate() {
        write!(file, r#"{}"{key}":"#, if index == 0 { '{' } else { ',' })?;
        write(file, key, member)?;
    }
    file.write_all(if members.is_empty() { b"null" } else { b"}" })
}
