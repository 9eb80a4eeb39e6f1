//! The `thread_trace_<label>_se<n>.out` files: one line of four hex digits for each 16-bit word.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use rocprof_records::results::DispatchIndex;
use rocprof_records::{RecordFile, basename};

use crate::host::TraceChunk;

const MAX_LABEL_BYTES: usize = 128;
/// Bounds the text held in memory, which is two and a half times the trace.
const BYTES_PER_WRITE: usize = 1 << 18;

/// Writes a file for each chunk, or none.
pub fn write(
    folder: &Path,
    index: DispatchIndex,
    kernel: &[u8],
    chunks: &[TraceChunk<'_>],
) -> io::Result<()> {
    let label = label(index, kernel);
    // Another process may have written this dispatch number into the folder.
    for attempt in 1.. {
        let suffix =
            if attempt == 1 { String::new() } else { format!(".{}-{attempt}", std::process::id()) };
        let mut created = Vec::new();
        let result = chunks.iter().try_for_each(|TraceChunk { engine, data }| {
            let path = folder.join(format!("thread_trace_{label}{suffix}_se{engine}.out"));
            let mut file = RecordFile::create(path.clone())?;
            created.push(path);
            data.chunks(BYTES_PER_WRITE).try_for_each(|part| file.append(&hex_words(part)))
        });
        let Err(error) = result else { break };
        created.iter().try_for_each(fs::remove_file)?;
        if error.kind() != ErrorKind::AlreadyExists {
            return Err(error);
        }
    }
    Ok(())
}

/// `<index>__<base name>`, with the bytes replaced that a file name cannot have.
fn label(index: DispatchIndex, kernel: &[u8]) -> String {
    let usable =
        |&byte: &u8| if byte.is_ascii_graphic() && byte != b'/' { char::from(byte) } else { '_' };
    format!("{}__", index.0)
        .chars()
        .chain(basename(kernel).iter().map(usable))
        .take(MAX_LABEL_BYTES)
        .collect()
}

fn hex_words(data: &[u8]) -> Vec<u8> {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble & 15)];
    let line = |&[low, high]: &[u8; 2]| {
        [digit(high >> 4), digit(high), digit(low >> 4), digit(low), b'\n']
    };
    data.as_chunks().0.iter().flat_map(line).collect()
}

/// Splits the host's copy of a trace: for each engine a 32-bit size, then its data padded to 4
/// bytes.
pub fn split_copy(
    mut copy: &[u8],
    engines: impl Iterator<Item = u32>,
) -> Option<Vec<TraceChunk<'_>>> {
    let next = |engine| {
        let (size, rest) = copy.split_first_chunk()?;
        let size = u32::from_le_bytes(*size) as usize;
        copy = rest.get(size.next_multiple_of(4)..).unwrap_or_default();
        Some(TraceChunk { engine, data: rest.get(..size)? })
    };
    engines.map(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_split_within_its_bounds() {
        let copy = [2, 0, 0, 0, 0x34, 0x12, 0, 0, 4, 0, 0, 0, 1, 2, 3, 4];
        let chunks = split_copy(&copy, [0, 2].into_iter()).unwrap();
        assert_eq!((chunks[1].engine, chunks[1].data), (2, &copy[12..]));
        assert_eq!(hex_words(chunks[0].data), b"1234\n");
        assert!(split_copy(&copy[..15], 0..2).is_none() && split_copy(&copy, 0..3).is_none());
    }

    #[test]
    fn a_label_stays_in_its_folder_and_overwrites_nothing() {
        let folder = tempfile::tempdir().unwrap();
        for data in [[1, 0], [2, 0]] {
            let chunks = [TraceChunk { engine: 3, data: &data }];
            write(folder.path(), DispatchIndex(7), b"../x\n(int)", &chunks).unwrap();
        }
        let read = |copy: &str| {
            fs::read(folder.path().join(format!("thread_trace_7__.._x_{copy}_se3.out")))
        };
        assert_eq!(read("").unwrap(), b"0001\n");
        assert_eq!(read(&format!(".{}-2", std::process::id())).unwrap(), b"0002\n");
        assert_eq!(label(DispatchIndex(7), &[b'k'; 500]).len(), MAX_LABEL_BYTES);
    }
}
