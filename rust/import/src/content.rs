//! Tells what a file is by its content.

use std::io::Read;
use std::path::Path;

use memchr::memmem;

use crate::sheet::Sheet;
use crate::{Error, database, file, rocprofv3, v1};

/// This many bytes are enough to tell a database, JSON and other text apart.
const HEAD_BYTES: u64 = 4 << 10;
/// The key that shows whose JSON it is comes within this many bytes. Users add metadata before it.
const MAX_JSON_HEAD_BYTES: usize = 16 << 20;

/// A kind of file that some reader knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// rocprof v1's `.db`.
    Database,
    /// rocprof v1's `.json`.
    ChromeTrace,
    /// A CSV of rocprof or rocprofiler-compute, with a row for each dispatch.
    Dispatches,
    /// A CSV of rocprof or rocprofv3, with the calls and the total time of each name.
    Statistics,
    Rocprofv3(rocprofv3::Format),
    Kineto,
}

/// The error names the cause if the file is of no known kind.
pub fn identify(path: &Path) -> Result<Content, Error> {
    let unknown = |cause: &str| Error::Unknown(path.into(), cause.into());
    let mut text = file::open_text(path).map_err(Error::reading(path))?;
    let (mut head, mut damage) = (Vec::new(), None);
    let mut read = |head: &mut Vec<u8>, count| match text.by_ref().take(count).read_to_end(head) {
        Ok(count) => Ok(count > 0),
        Err(error) => {
            damage = file::gzip_damage(&error);
            damage.as_ref().map(|_| false).ok_or(Error::Read(path.into(), error))
        }
    };
    read(&mut head, HEAD_BYTES)?;
    let content = match head.trim_ascii_start() {
        [] => Err(unknown("the file is empty")),
        _ if head.starts_with(database::MAGIC) => return of_database(path),
        _ if head.contains(&0) => Err(unknown(what_binary_is(path))),
        [b'{' | b'[', ..] => loop {
            let length = head.len();
            let has_more = length < MAX_JSON_HEAD_BYTES && read(&mut head, length as u64)?;
            match of_json(&head, has_more) {
                Some(content) => break Ok(content),
                None if has_more => {}
                None => break Err(unknown(UNKNOWN_JSON)),
            }
        },
        _ => {
            Sheet::find(path, of_header)?.map(|found| found.1).ok_or_else(|| unknown(UNKNOWN_TEXT))
        }
    };
    content.map_err(|error| damage.map_or(error, |damage| Error::Unusable(path.into(), damage)))
}

const UNKNOWN_JSON: &str = "it is JSON, but has neither the traceEvents of PyTorch or rocprof nor \
                            the rocprofiler-sdk-tool of rocprofv3; it may be cut off before them";
const UNKNOWN_TEXT: &str = "it is not named like a raw file, and has no header of a results CSV \
                            (Index and KernelName, or Name, Calls and TotalDurationNs), nor of a \
                            CSV of rocprofv3";

fn what_binary_is(path: &Path) -> &'static str {
    let ending = Path::new(file::name(path)).extension().unwrap_or_default().to_ascii_lowercase();
    match ending.to_str() {
        Some("pftrace" | "proto" | "otf2") => {
            "of Perfetto and OTF2 traces only the region library's are read; have rocprofv3 write \
             csv, json or rocpd"
        }
        Some("xlsx" | "xls" | "ods") => "a workbook is not read; save the sheet as CSV",
        Some("zip" | "tar" | "tgz" | "zst" | "bz2" | "xz") => "only gzip is read; unpack it first",
        _ => "it is neither text nor an SQLite database",
    }
}

fn of_header(row: &csv::ByteRecord) -> Option<Content> {
    match rocprofv3::Table::of(row) {
        Some(table) => Some(Content::Rocprofv3(rocprofv3::Format::Csv(table))),
        None => v1::Header::of(row)
            .map(|it| if it.is_statistics { Content::Statistics } else { Content::Dispatches }),
    }
}

/// rocprof begins its events with an empty object.
fn of_json(head: &[u8], has_more: bool) -> Option<Content> {
    const START: &[u8] = b"\"traceEvents\":[{}";
    if memmem::find(head, b"\"rocprofiler-sdk-tool\"").is_some() {
        return Some(Content::Rocprofv3(rocprofv3::Format::Json));
    }
    let events = &head[memmem::find(head, b"\"traceEvents\"")?..];
    let start = events.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
    match Vec::from_iter(start.take(START.len())) {
        start if start == START => Some(Content::ChromeTrace),
        start if start.len() < START.len() && has_more => None,
        _ => Some(Content::Kineto),
    }
}

/// Whether rocprof's JSON has more than dispatches. The labels of its sections come first.
pub fn has_api_trace(path: &Path) -> bool {
    let head = file::head(path, HEAD_BYTES).unwrap_or_default();
    ["CPU HIP API", "CPU HSA API", "Markers and Ranges"]
        .iter()
        .any(|label| memmem::find(&head, label.as_bytes()).is_some())
}

fn of_database(path: &Path) -> Result<Content, Error> {
    database::with(path, |_, tables| {
        let has = |start| tables.iter().any(|name| name.starts_with(start));
        let cause = if has("rocpd_info_process") {
            return Ok(Content::Rocprofv3(rocprofv3::Format::Rocpd));
        } else if tables.iter().any(|name| v1::is_table(name)) {
            return Ok(Content::Database);
        } else if has("rocpd_") {
            "it is a database of rocmProfileData, whose tables are not those of rocprofv3"
        } else {
            "it is an SQLite database, but has the tables of neither rocprof nor rocprofv3"
        };
        Err(Error::Unknown(path.into(), cause.into()).into())
    })
}
