//! `wstates<k>.json`: how many waves are in state k after each time at which that may change.
//!
//! This needs all state changes in time order, so they are sorted with an external merge sort.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::SpooledTempFile;

use super::output::Output;
use super::table::scratch_file;
use crate::records::State;

/// Empty, idle, executing, waiting and stalled.
const KINDS: usize = 5;
/// The state before a wave, after it, and for any unknown kind.
const NO_KIND: u8 = KINDS as u8;

/// The time in the upper 56 bits, then four for the old state and four for the new.
type Change = i64;

fn change(time: i64, from: u8, to: u8) -> Change {
    time.clamp(i64::MIN >> 8, i64::MAX >> 8) << 8 | i64::from(from << 4 | to)
}

pub struct States {
    folder: PathBuf,
    unsorted: Vec<Change>,
    run_length: usize,
    file: SpooledTempFile,
    /// The sorted runs in the file, counted in changes.
    runs: Vec<Range<usize>>,
}

impl States {
    pub fn new(folder: &Path) -> Self {
        let file = scratch_file(folder);
        Self {
            folder: folder.into(),
            unsorted: Vec::new(),
            run_length: 1 << 19,
            file,
            runs: Vec::new(),
        }
    }

    /// Adds a wave, and returns how many of its states are of an unknown kind.
    pub fn add(&mut self, begin: i64, states: &[State]) -> io::Result<u64> {
        let (mut time, mut from, mut unknown) = (begin, NO_KIND, 0);
        for state in states {
            let to = u8::try_from(state.kind).map_or(NO_KIND, |kind| kind.min(NO_KIND));
            unknown += u64::from(to == NO_KIND);
            self.unsorted.push(change(time, from, to));
            (time, from) = (time.saturating_add(state.duration.into()), to);
        }
        self.unsorted.push(change(time, from, NO_KIND));
        if self.unsorted.len() >= self.run_length {
            self.spill()?;
        }
        Ok(unknown)
    }

    fn spill(&mut self) -> io::Result<()> {
        self.unsorted.sort_unstable();
        self.file.write_all(bytemuck::cast_slice(&self.unsorted))?;
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.unsorted.len());
        self.unsorted.clear();
        Ok(())
    }

    pub fn write(mut self) -> io::Result<()> {
        self.spill()?;
        let mut state_files: [StateFile; KINDS] = std::array::from_fn(StateFile::new);
        merge(&mut self.file, self.runs, |change| {
            for (kind, step) in [(change >> 4 & 15, -1), (change & 15, 1)] {
                if let Some(state_file) = state_files.get_mut(kind as usize) {
                    state_file.step(&self.folder, change >> 8, step)?;
                }
            }
            Ok(())
        })?;
        state_files.into_iter().try_for_each(StateFile::finish)
    }
}

struct SortedRun {
    unread: Range<usize>,
    /// The buffered changes in reverse, so that `pop` returns the next one.
    read: Vec<Change>,
}

impl SortedRun {
    #[inline]
    fn next(&mut self, file: &mut SpooledTempFile) -> io::Result<Option<Change>> {
        if self.read.is_empty() {
            self.read.resize(self.unread.len().min(1024), 0);
            file.seek(SeekFrom::Start((self.unread.start * size_of::<Change>()) as u64))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut self.read))?;
            self.unread.start += self.read.len();
            self.read.reverse();
        }
        Ok(self.read.pop())
    }
}

fn merge(
    file: &mut SpooledTempFile,
    runs: Vec<Range<usize>>,
    mut visit: impl FnMut(Change) -> io::Result<()>,
) -> io::Result<()> {
    let mut runs: Vec<_> =
        runs.into_iter().map(|unread| SortedRun { unread, read: Vec::new() }).collect();
    let mut heads = BinaryHeap::new();
    for (index, run) in runs.iter_mut().enumerate() {
        heads.extend(run.next(file)?.map(|head| Reverse((head, index))));
    }
    while let Some(mut first) = heads.peek_mut() {
        let Reverse((change, index)) = *first;
        visit(change)?;
        match runs[index].next(file)? {
            Some(next) => *first = Reverse((next, index)),
            None => drop(PeekMut::pop(first)),
        }
    }
    Ok(())
}

/// Writes one `wstates<k>.json`. The times follow all the counts, so they are buffered in a scratch
/// file.
struct StateFile {
    kind: usize,
    time: i64,
    waves: i64,
    files: Option<(Output<File>, Output<SpooledTempFile>)>,
}

impl StateFile {
    fn new(kind: usize) -> Self {
        Self { kind, time: 0, waves: 0, files: None }
    }

    #[inline]
    fn step(&mut self, folder: &Path, time: i64, step: i64) -> io::Result<()> {
        match &mut self.files {
            None => self.open(folder)?,
            Some((counts, times)) if time != self.time => {
                counts.number(self.waves, b',')?;
                times.number(self.time, b',')?;
            }
            Some(_) => {}
        }
        (self.time, self.waves) = (time, self.waves + step);
        Ok(())
    }

    fn open(&mut self, folder: &Path) -> io::Result<()> {
        let name = format!("wstates{}.json", self.kind);
        let mut counts = Output::new(File::create(folder.join(&name))?);
        write!(counts, r#"{{"name":"{name}","state":["#)?;
        self.files = Some((counts, Output::new(scratch_file(folder))));
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        let Some((mut file, times)) = self.files else { return Ok(()) };
        let mut times = times.finish()?;
        write!(file, r#"{}],"time":["#, self.waves)?;
        times.rewind()?;
        io::copy(&mut io::BufReader::with_capacity(1 << 16, times), &mut file)?;
        write!(file, "{}]}}", self.time)?;
        file.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn sorting_on_disk_equals_counting_in_memory(
            waves in vec((-20..50_i64, vec((-1..7, 0..9), 0..12)), 0..12),
            run_length in 1..40_usize,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let mut states = States { run_length, ..States::new(folder.path()) };
            let mut steps = BTreeMap::<i32, BTreeMap<i64, i64>>::new();
            for (mut time, wave) in waves {
                let wave: Vec<_> = wave.into_iter().map(|(kind, duration)| State { kind, duration }).collect();
                states.add(time, &wave).unwrap();
                for state in wave {
                    *steps.entry(state.kind).or_default().entry(time).or_default() += 1;
                    time += i64::from(state.duration);
                    *steps.entry(state.kind).or_default().entry(time).or_default() -= 1;
                }
            }
            states.write().unwrap();
            for kind in -1..7 {
                let name = format!("wstates{kind}.json");
                let expected = steps.get(&kind).filter(|_| (0..5).contains(&kind)).map(|steps| {
                    let sums = steps.values().scan(0, |sum, step| { *sum += step; Some(*sum) });
                    json!({"name": name, "state": Vec::from_iter(sums), "time": Vec::from_iter(steps.keys())})
                });
                let written = std::fs::read_to_string(folder.path().join(&name)).ok();
                prop_assert_eq!(written, expected.as_ref().map(Value::to_string));
            }
        }
    }
}
