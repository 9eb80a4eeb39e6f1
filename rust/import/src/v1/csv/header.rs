//! What the columns of a results CSV mean, by the names that rocprof and Omniperf give them.

use std::sync::LazyLock;

use csv::ByteRecord;
use foldhash::HashMap;
use rocprof_text::csv::unescape_formula;
use rocprof_text::from_bytes;

use crate::dispatch_rows::MAX_COLUMNS;
use crate::sheet::heading_key;
use crate::v1::accumulators::is_accumulator;

/// Besides the counters and properties, a row has an index, a name and five times.
const MAX_FIELDS: usize = MAX_COLUMNS + 7;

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
    /// A column without a name, or one that means nothing after the run.
    Ignored,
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
    /// Whether a row with rounded times is kept without them. Otherwise reading stops.
    pub may_be_rounded: bool,
    /// Whether the reader expects times that are means over passes. Otherwise they get a warning.
    pub has_mean_times: bool,
}

/// rocprof's name of the property with each key.
static PROPERTY_KEYS: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
    let keys =
        |names: &'static [&str]| names.iter().map(|it| (heading_key(it.as_bytes()), names[0]));
    PROPERTIES.into_iter().flat_map(keys).collect()
});

/// The ids that rocprofiler-compute's files have besides rocprof's columns.
const IDS: [&str; 3] = ["correlationid", "kernelid", "xccindex"];

fn meaning(heading: &[u8]) -> Meaning {
    let own = heading_key(heading);
    // In merging passes, rocprofiler-compute numbers the columns that come again.
    let repeated = own.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match &*own {
        "" => Meaning::Ignored,
        "kernelname" | "name" => Meaning::Name,
        "index" | "dispatchid" => Meaning::Index,
        "dispatchns" => Meaning::Time(0),
        "beginns" | "starttimestamp" => Meaning::Time(1),
        "endns" | "endtimestamp" => Meaning::Time(2),
        "completens" => Meaning::Time(3),
        "durationns" => Meaning::Time(4),
        "calls" => Meaning::Calls,
        "totaldurationns" => Meaning::Total,
        _ if IDS.contains(&repeated) => Meaning::Ignored,
        _ => match PROPERTY_KEYS.get(repeated) {
            Some(name) if repeated == own => Meaning::Property(name),
            Some(_) => Meaning::Ignored,
            None => {
                Meaning::Counter(from_bytes(unescape_formula(heading.trim_ascii())).into_owned())
            }
        },
    }
}

impl Header {
    /// `None` if the record is no header.
    pub fn of(record: &ByteRecord) -> Option<Self> {
        let mut columns: Vec<_> = record.iter().take(MAX_FIELDS + 1).map(meaning).collect();
        let is_unnamed = |at: usize| heading_key(&record[at]).is_empty();
        columns.truncate((0..columns.len()).rposition(|at| !is_unnamed(at))? + 1);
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
            may_be_rounded: false,
            has_mean_times: false,
        })
    }

    /// The header of a table of dispatches in a database or a trace.
    pub fn of_table(names: &ByteRecord) -> Result<Self, &'static str> {
        let header = Self::of(names).ok_or("expected the columns Index and KernelName")?;
        if header.is_too_wide() {
            return Err("there are too many different counters");
        }
        header.problem().map_or(Ok(header), Err)
    }

    pub fn is_too_wide(&self) -> bool {
        self.columns.len() > MAX_FIELDS
    }

    /// Why rows under this header would be misread, if they would.
    pub fn problem(&self) -> Option<&'static str> {
        let known = |column: &&_| !matches!(column, Meaning::Counter(_) | Meaning::Ignored);
        let mut known = self.columns.iter().filter(known);
        let is_repeated = |column| self.columns.iter().filter(|&other| other == column).count() > 1;
        known.any(is_repeated).then_some("two columns have the same meaning; remove one")
    }
}
