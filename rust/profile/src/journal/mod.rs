//! What a process keeps on disk while it runs, so that its results outlive a kill.
//!
//! A journal is the line `rocprof-regions journal 2`, a [`Header`] as a line of JSON, and frames:
//!
//! | Bytes | Holds |
//! |---|---|
//! | 1 | `0xa5`. A zero here, or the end of the file within a frame, ends the journal. |
//! | 4 | The length of the record, little-endian |
//! | 4 | Its CRC-32, little-endian |
//! | the rest | The record, in postcard's encoding |
//!
//! postcard stores no names, so a change to any type in a record needs a new [`VERSION`].
//!
//! Each record is a change to a [`State`], and a state can be written again as a few records. A
//! journal that has grown long is replaced by those, so its size does not follow the run's length.

mod header;
mod regions;

use std::io::{self, BufRead, Read};

pub use header::{Header, Launch, PathPattern, ProcessId, RankGroupInfo, TraceId};
pub use regions::{Record, Regions, ThreadStart};
use rocprof_sampling::{Change, SavedSamples};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The version of the format. Version 2 adds a record for Python's lines.
pub const VERSION: u32 = 2;
/// The prefix of a journal's name, and of its companion files' names.
pub const NAME_PREFIX: &str = "unfinished-";
/// Added to a journal's name for the note that tells the user what to do with it.
pub const NOTE_EXTENSION: &str = "txt";
/// Added to a journal's name for the backup trace, which is kept when `TRACE` is off.
pub const TRACE_EXTENSION: &str = "trace";
/// Added to a journal's name for the critical trace's records, which only their own process reads.
pub const CRITICAL_EXTENSION: &str = "critical";
/// Added to a journal's name for its compacted copy, while that is being written.
pub const COPY_EXTENSION: &str = "new";
/// Added to a journal's name for an empty file, which exists while records could not be written.
/// A full disk has no room for a record that says so.
pub const INCOMPLETE_EXTENSION: &str = "incomplete";
/// The size at which the trace of [`TRACE_EXTENSION`] ends.
pub const MAX_BACKUP_TRACE_BYTES: u64 = 8 << 20;

const MAGIC: &str = "rocprof-regions journal ";
const FRAME_MARK: u8 = 0xa5;
const FRAME_HEAD_BYTES: usize = 9;

/// The state that a journal's records build up.
pub trait State: Default {
    /// The extension of the journal's file.
    const EXTENSION: &str;
    /// A change to it.
    type Record: Serialize + DeserializeOwned;

    /// Returns `None` if the record does not fit the earlier ones.
    fn apply(&mut self, record: Self::Record) -> Option<()>;

    /// The records that rebuild this state.
    fn into_records(self) -> impl Iterator<Item = Self::Record>;
}

impl State for SavedSamples {
    const EXTENSION: &str = "samples";
    type Record = Change;

    fn apply(&mut self, change: Change) -> Option<()> {
        self.apply(change)
    }

    fn into_records(self) -> impl Iterator<Item = Change> {
        self.into_changes()
    }
}

/// Why a journal cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It has another version.
    #[error("it has version {0}, and this release reads up to version {VERSION}")]
    Version(u32),
    /// Its first lines are not ours.
    #[error("line {0} is not that of a journal: {1}")]
    Header(u32, String),
    /// The frame at this offset is damaged.
    #[error("the record at byte {0} is damaged")]
    Damaged(u64),
}

impl Header {
    /// The two lines that a journal begins with.
    pub fn lines(&self) -> Vec<u8> {
        let json = serde_json::to_string(self).expect("a header's paths are text");
        format!("{MAGIC}{VERSION}\n{json}\n").into_bytes()
    }
}

/// Appends a record's frame to `bytes`.
pub fn encode(record: &impl Serialize, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.extend([FRAME_MARK; FRAME_HEAD_BYTES]);
    postcard::to_io(record, &mut *bytes).expect("a record's lists have known lengths");
    let (head, body) = bytes[start..].split_at_mut(FRAME_HEAD_BYTES);
    head[1..5].copy_from_slice(&(body.len() as u32).to_le_bytes());
    head[5..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
}

/// Reads the header, and returns it with the offset of the first frame. `None` if the process
/// ended before it had written that much.
pub fn read_header(input: &mut impl BufRead) -> Result<Option<(Header, u64)>, Error> {
    let (mut first, mut second) = (Vec::new(), Vec::new());
    input.take(64).read_until(b'\n', &mut first)?;
    if first.first().is_none_or(|&byte| byte == 0) {
        return Ok(None);
    }
    let version = String::from_utf8_lossy(&first);
    match version.strip_prefix(MAGIC).and_then(|number| number.trim().parse().ok()) {
        Some(1..=VERSION) => {}
        Some(other) => return Err(Error::Version(other)),
        None => return Err(Error::Header(1, format!("expected '{MAGIC}{VERSION}'"))),
    }
    input.read_until(b'\n', &mut second)?;
    let header =
        serde_json::from_slice(&second).map_err(|error| Error::Header(2, error.to_string()))?;
    Ok(Some((header, (first.len() + second.len()) as u64)))
}

/// Applies the frames, the first of which is at `offset`. After an error, `state` has the earlier
/// frames.
pub fn read_records<S: State>(
    input: &mut impl BufRead,
    mut offset: u64,
    state: &mut S,
) -> Result<(), Error> {
    let mut frame = Vec::new();
    loop {
        frame.clear();
        input.take(FRAME_HEAD_BYTES as u64).read_to_end(&mut frame)?;
        let &[mark @ 1..=u8::MAX, a, b, c, d, e, f, g, h] = &*frame else { return Ok(()) };
        let (length, sum) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes([e, f, g, h]));
        if mark != FRAME_MARK {
            return Err(Error::Damaged(offset));
        }
        frame.clear();
        if input.take(length.into()).read_to_end(&mut frame)? < length as usize {
            return Ok(());
        }
        let record = (crc32fast::hash(&frame) == sum).then(|| postcard::from_bytes(&frame).ok());
        record.flatten().and_then(|record| state.apply(record)).ok_or(Error::Damaged(offset))?;
        offset += (FRAME_HEAD_BYTES + frame.len()) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> (u64, Result<(), Error>) {
        let mut state = Regions::default();
        let result = read_records(&mut &*bytes, 0, &mut state);
        (state.alive_ns, result)
    }

    #[test]
    fn a_frame_that_is_cut_short_ends_the_journal_and_a_changed_one_is_named() {
        let mut bytes = Vec::new();
        encode(&Record::Alive(1), &mut bytes);
        let second = bytes.len();
        encode(&Record::Alive(1 << 40), &mut bytes);
        for length in second..bytes.len() {
            assert!(matches!(read(&bytes[..length]), (1, Ok(()))));
        }
        assert!(matches!(read(&[&*bytes, &[0; 100]].concat()), (0x100_0000_0000, Ok(()))));
        *bytes.last_mut().unwrap() ^= 1;
        assert!(matches!(read(&bytes), (1, Err(Error::Damaged(at))) if at == second as u64));
    }
}
