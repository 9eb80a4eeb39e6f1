//! What the columns of a results CSV mean, by the names that rocprof and Omniperf give them.

use std::borrow::Cow;

use csv::ByteRecord;
use foldhash::HashMap;
use rocprof_text::csv::unescape_formula;
use rocprof_text::from_bytes;

use crate::sheet::{Fault, is_missing, numbers, trimmed};
use crate::v1::accumulators::is_accumulator;
use crate::v1::dispatches::MAX_COLUMNS;

/// Besides the counters and properties, a row has an index, a name and five times.
pub const MAX_FIELDS: usize = MAX_COLUMNS + 7;

/// Each property as rocprof names it, and then as Omniperf does.
const PROPERTIES: [&[&str]; 17] = [
    &["gpu-id", "GPU_ID"],
    &["queue-id"],
    &["queue-index"],
    &["pid"],
    &["tid"],
    &["grd", "Grid_Size"],
    &["wgr", "Workgroup_Size"],
    &["lds", "LDS_Per_Workgroup"],
    &["scr", "Scratch_Per_Workitem"],
    &["vgpr"],
    &["arch_vgpr"],
    &["accum_vgpr"],
    &["sgpr"],
    &["fbar"],
    &["wave_size"],
    &["sig"],
    &["obj"],
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    Name,
    Index,
    /// An index into `DispatchNs`, `BeginNs`, `EndNs`, `CompleteNs`, `DurationNs`.
    Time(usize),
    Calls,
    Total,
    Property(&'static str),
    Counter(String),
    Unnamed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub columns: Vec<Meaning>,
    /// The index of the name's column.
    pub name: usize,
    /// Whether each row is the sum of one name's calls. Otherwise each is a dispatch.
    pub is_statistics: bool,
    /// Each counter that comes again, with the places of its previous column and of this one.
    pub repeats: Vec<(String, [usize; 2])>,
}

/// A heading without its letter case and separators.
fn key(heading: &str) -> impl Iterator<Item = char> {
    heading.chars().filter(|c| !" \u{a0}\u{feff}_-\"".contains(*c)).map(|c| c.to_ascii_lowercase())
}

fn meaning(heading: &[u8]) -> Meaning {
    let heading = from_bytes(unescape_formula(heading.trim_ascii()));
    let own: String = key(&heading).collect();
    match &*own {
        "" => Meaning::Unnamed,
        "kernelname" | "name" => Meaning::Name,
        "index" | "dispatchid" => Meaning::Index,
        "dispatchns" => Meaning::Time(0),
        "beginns" | "starttimestamp" => Meaning::Time(1),
        "endns" | "endtimestamp" => Meaning::Time(2),
        "completens" => Meaning::Time(3),
        "durationns" => Meaning::Time(4),
        "calls" => Meaning::Calls,
        "totaldurationns" => Meaning::Total,
        _ => {
            match PROPERTIES.iter().find(|names| names.iter().any(|name| key(name).eq(own.chars())))
            {
                Some(names) => Meaning::Property(names[0]),
                None => Meaning::Counter(heading.into_owned()),
            }
        }
    }
}

impl Header {
    /// `None` if the record is no header.
    pub fn of(record: &ByteRecord) -> Option<Self> {
        let mut columns: Vec<_> = record.iter().take(MAX_FIELDS + 1).map(meaning).collect();
        while columns.pop_if(|last| *last == Meaning::Unnamed).is_some() {}
        let name = columns.iter().position(|column| *column == Meaning::Name)?;
        let is_statistics = columns.contains(&Meaning::Calls) && columns.contains(&Meaning::Total);
        let of_dispatch = |column: &_| matches!(column, Meaning::Index | Meaning::Time(_));
        let mut latest = HashMap::default();
        let repeats = columns.iter().enumerate().filter_map(|(at, column)| match column {
            Meaning::Counter(key) if !is_accumulator(key) => {
                Some((key.clone(), [latest.insert(key, at)?, at]))
            }
            _ => None,
        });
        let repeats = repeats.collect();
        (is_statistics || columns.iter().any(of_dispatch)).then_some(Self {
            columns,
            name,
            is_statistics,
            repeats,
        })
    }

    /// Why rows under this header would be misread, if they would.
    pub fn problem(&self) -> Option<&'static str> {
        let has = |name: &str| {
            self.columns
                .iter()
                .any(|c| matches!(c, Meaning::Counter(own) if key(own).eq(name.chars())))
        };
        let known = |column: &&_| !matches!(column, Meaning::Counter(_) | Meaning::Unnamed);
        let mut known = self.columns.iter().filter(known);
        let is_repeated = |column| self.columns.iter().filter(|&other| other == column).count() > 1;
        if has("countername") || has("kernelid") {
            Some("these are the columns of rocprofv3, whose files are not read")
        } else if known.any(is_repeated) {
            Some("two columns have the same meaning; remove one")
        } else {
            None
        }
    }
}

/// A row's name, and its fields as the header has them.
pub fn split<'r>(
    row: &'r ByteRecord,
    header: &Header,
) -> Result<(Cow<'r, [u8]>, impl Iterator<Item = &'r [u8]>), Fault> {
    let (width, at) = (header.columns.len(), header.name);
    let filled = (width..row.len()).rfind(|&at| !trimmed(&row[at]).is_empty());
    let further = filled.map_or(0, |last| last + 1 - width);
    // rocprof once wrote names without quotes, so further fields are pieces of the name, unless
    // that would end it in a number.
    let is_value = |field| is_missing(field) || numbers::read(&from_bytes(field)).is_some();
    if row.len() < width || further > 0 && is_value(trimmed(&row[at + further])) {
        let found = row.len().min(width + further);
        return Err(Fault::Damaged(format!("expected {width} fields, found {found}")));
    }
    let mut name = Cow::from(unescape_formula(&row[at]));
    for piece in row.iter().skip(at + 1).take(further) {
        name.to_mut().extend([b",", piece].concat());
    }
    // After a separator and a space, the reader takes quotes for text.
    if name.starts_with(b" ") {
        let bare = trimmed(&name);
        let inside = bare.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
        name = inside.unwrap_or(bare).to_vec().into();
    }
    let fields = (0..width).map(move |column| {
        let field = trimmed(&row[if column > at { column + further } else { column }]);
        field.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(field)
    });
    Ok((name, fields))
}
