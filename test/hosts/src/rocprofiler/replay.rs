//! Turns a results CSV of rocprof's into a script that makes the same dispatches.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::{fs, io};

use csv::StringRecord;

use super::descriptor::{Registers, TARGETS};
use super::quote;

/// Omniperf's names for rocprof's columns.
const RENAMED: [(&str, &str); 12] = [
    ("Dispatch_ID", "Index"),
    ("Kernel_Name", "KernelName"),
    ("GPU_ID", "gpu-id"),
    ("Grid_Size", "grd"),
    ("Workgroup_Size", "wgr"),
    ("LDS_Per_Workgroup", "lds"),
    ("Scratch_Per_Workitem", "scr"),
    ("Arch_VGPR", "arch_vgpr"),
    ("Accum_VGPR", "accum_vgpr"),
    ("SGPR", "sgpr"),
    ("Start_Timestamp", "BeginNs"),
    ("End_Timestamp", "EndNs"),
];
const TIMES: [&str; 4] = ["DispatchNs", "BeginNs", "EndNs", "CompleteNs"];
/// Each queue up to the highest id has to be created.
const MAX_QUEUES: u64 = 4096;

/// Why a file cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is not CSV.
    #[error(transparent)]
    Csv(#[from] csv::Error),
    /// It is not a list of dispatches that one process could have made.
    #[error("{0}")]
    Contents(String),
}

/// The three files of a replay. The process id is the only column that does not come back.
#[derive(Debug)]
pub struct Replay {
    /// For `sim-program`.
    pub script: String,
    /// For `ROCP_INPUT`.
    pub input: String,
    /// For `rpl_rc.xml`: the layout, and whether there are times.
    pub settings: String,
}

struct Row<'a> {
    columns: &'a [&'a str],
    cells: &'a StringRecord,
}

impl Row<'_> {
    fn problem(&self, cause: String) -> Error {
        Error::Contents(format!("line {}: {cause}", self.cells.position().map_or(0, |p| p.line())))
    }

    fn text(&self, column: &str) -> Result<&str, Error> {
        let place = self.columns.iter().position(|&name| name == column);
        Ok(&self.cells[place.ok_or_else(|| Error::Contents(format!("no column '{column}'")))?])
    }

    fn number(&self, column: &str) -> Result<u64, Error> {
        let text = self.text(column)?;
        let parsed = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        parsed.map_err(|_| self.problem(format!("{column} is '{text}', not a whole number")))
    }

    fn registers(&self) -> Result<Registers, Error> {
        let sgpr = self.number("sgpr")?;
        Ok(if self.columns.contains(&"vgpr") {
            Registers::Combined { vgpr: self.number("vgpr")?, sgpr, fbar: self.number("fbar")? }
        } else {
            Registers::Split {
                arch_vgpr: self.number("arch_vgpr")?,
                accum_vgpr: self.number("accum_vgpr")?,
                sgpr,
                wave_size: self.number("wave_size")?,
            }
        })
    }

    /// It uses two dimensions, because one holds only 32 bits.
    fn grid(&self) -> Result<String, Error> {
        let items = self.number("grd")?;
        let fits = |&y: &u64| items.is_multiple_of(y) && items / y <= u32::MAX.into();
        let y = (1..=u16::MAX.into()).find(fits);
        let y = y.ok_or_else(|| self.problem(format!("found no shape for a grid of {items}")))?;
        Ok(format!("{},{y}", items / y))
    }

    fn dispatch(&self, counters: &[&str]) -> Result<String, Error> {
        let mut line = format!("dispatch k grid={}", self.grid()?);
        for (option, column) in [
            ("queue", "queue-id"),
            ("queue_index", "queue-index"),
            ("tid", "tid"),
            ("workgroup", "wgr"),
            ("lds", "lds"),
            ("scratch", "scr"),
            ("signal", "sig"),
        ] {
            line += &format!(" {option}={}", self.number(column)?);
        }
        if self.columns.contains(&TIMES[0]) {
            let times = TIMES.iter().map(|column| Ok(self.number(column)?.to_string()));
            line += &format!(" times={}", times.collect::<Result<Vec<_>, Error>>()?.join(","));
        }
        for name in counters {
            let value = self.text(name)?;
            value.parse::<f64>().map_err(|_| self.problem(format!("{name} is '{value}'")))?;
            line += &format!(" @{name}={value}");
        }
        Ok(line + "\n")
    }
}

/// A column of whole numbers becomes a counter, and any other a metric. Each counter has a block to
/// itself, since a CSV may join the results of many runs.
fn define_counters(rows: &[Row<'_>], names: &[&str]) -> String {
    let mut instances = BTreeMap::new();
    let mut script = String::from("counter REPLAYED\n");
    for &name in names {
        let indexed = name.strip_suffix(']').and_then(|name| name.split_once('['));
        match indexed.and_then(|(name, index)| Some((name, index.parse::<u16>().ok()?))) {
            Some((name, index)) => {
                let count = instances.entry(name).or_insert(2);
                *count = (u32::from(index) + 1).max(*count);
            }
            None if rows.iter().all(|row| row.number(name).is_ok()) => {
                instances.insert(name, 1);
            }
            None => script += &format!("metric {name} REPLAYED\n"),
        }
    }
    let define = |(name, count)| format!("counter {name} instances={count}\n");
    script + &instances.into_iter().map(define).collect::<String>()
}

/// For each `gpu-id`, the first target on which all of its kernels can have their registers.
fn choose_targets(rows: &[Row<'_>]) -> Result<BTreeMap<u64, &'static str>, Error> {
    let mut possible = BTreeMap::new();
    for row in rows {
        let registers = row.registers()?;
        let targets = possible.entry(row.number("gpu-id")?).or_insert_with(|| TARGETS.to_vec());
        targets.retain(|target| registers.encode(target).is_some());
        if targets.is_empty() {
            return Err(row.problem(format!("no target gives {registers:?} and the rows above")));
        }
    }
    Ok(possible.into_iter().map(|(gpu, targets)| (gpu, targets[0])).collect())
}

fn create_queues(rows: &[Row<'_>], gpus: &[u64]) -> Result<String, Error> {
    let mut owners = BTreeMap::new();
    for row in rows {
        let (queue, gpu) = (row.number("queue-id")?, row.number("gpu-id")?);
        if queue >= MAX_QUEUES || *owners.entry(queue).or_insert(gpu) != gpu {
            return Err(row.problem(format!("queue-id {queue} is too high, or on two GPUs")));
        }
    }
    let create = |queue| {
        let place = gpus.iter().position(|gpu| owners.get(&queue) == Some(gpu));
        // The queue is never full, so that each dispatch is seen before its kernel is replaced by the next.
        format!("queue gpu={} size={}\n", place.unwrap_or(0), rows.len() + 1)
    };
    Ok((0..=owners.keys().max().copied().unwrap_or(0)).map(create).collect())
}

impl Replay {
    /// Reads a results CSV in the columns of ROCm 5.2, of later versions, or of Omniperf.
    pub fn from_csv(file: impl Read) -> Result<Self, Error> {
        let mut reader = csv::Reader::from_reader(file);
        let header = reader.headers()?.clone();
        let columns: Vec<&str> = header.iter().map(rocprof_name).collect();
        let records = reader.records().collect::<Result<Vec<_>, _>>()?;
        let rows: Vec<_> = records.iter().map(|cells| Row { columns: &columns, cells }).collect();
        let after_properties = columns.iter().skip_while(|&&name| name != "obj").skip(1).copied();
        let counters: Vec<&str> = after_properties
            .filter(|name| !TIMES.contains(name) && *name != "DurationNs")
            .collect();

        let targets = choose_targets(&rows)?;
        let mut script: String =
            targets.iter().map(|(id, target)| format!("gpu {target} id={id}\n")).collect();
        script += &define_counters(&rows, &counters);
        script += "kernel filtered filtered.kd\ninit\n";
        script += &create_queues(&rows, &targets.keys().copied().collect::<Vec<_>>())?;

        // A gap in the indexes is made by dispatches that `range` leaves out.
        let (mut next_index, mut indexes) = (0, Vec::new());
        for row in &rows {
            let index = row.number("Index")?;
            match index.checked_sub(next_index) {
                None => return Err(row.problem(format!("Index {index} is out of order"))),
                Some(0) => {}
                Some(gap) => script += &format!("dispatch filtered count={gap}\nwait\n"),
            }
            next_index = index + 1;
            indexes.push(index.to_string());
            let descriptor = row.registers()?.encode(targets[&row.number("gpu-id")?]);
            let descriptor = descriptor.expect("the target was chosen to fit");
            let (name, object) = (quote(row.text("KernelName")?.as_bytes()), row.number("obj")?);
            script += &format!("kernel k {name} {descriptor} object={object:#x}\n");
            script += &row.dispatch(&counters)?;
        }

        let has_gaps = next_index != rows.len() as u64;
        let range = if has_gaps { indexes.join(",") } else { String::new() };
        let layout = if columns.contains(&"vgpr") { "5.2" } else { "current" };
        let timed = columns.contains(&TIMES[0]);
        Ok(Self {
            script: script + "wait\n",
            input: format!("<metric range=\"{range}\" name=\"{}\"/>\n", counters.join(",")),
            settings: format!("<defaults layout={layout} timestamp={timed} ></defaults>\n"),
        })
    }

    /// Writes `replay.sim`, `input.xml` and `rpl_rc.xml` into a new folder.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)?;
        fs::write(folder.join("replay.sim"), &self.script)?;
        fs::write(folder.join("input.xml"), &self.input)?;
        fs::write(folder.join("rpl_rc.xml"), &self.settings)
    }
}

/// rocprof's name for a column that Omniperf may have renamed.
pub fn rocprof_name(column: &str) -> &str {
    RENAMED.iter().find(|(renamed, _)| *renamed == column).map_or(column, |(_, name)| name)
}
