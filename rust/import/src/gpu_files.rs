//! The small tables that describe the GPUs of a run whose own files do not.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rocprof_model::{Gpu, Process, Run, Specification};
use rocprof_text::from_bytes;

use crate::sheet::{Sheet, heading_key, trimmed};
use crate::{Error, file};

/// A row's cells that are not empty, by the keys of their headings.
struct Row(HashMap<String, (String, Option<f64>)>);

impl Row {
    /// The first of these cells that the row has.
    fn text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| Some(self.0.get(*key)?.0.clone()))
    }

    fn real(&self, keys: &[&str]) -> Option<f64> {
        keys.iter().find_map(|key| self.0.get(*key)?.1)
    }

    fn whole(&self, keys: &[&str]) -> Option<u32> {
        self.real(keys).map(|value| value as u32)
    }
}

/// The rows of a table that has a column with this key.
fn rows(path: &Path, key: &str) -> Result<Vec<Row>, Error> {
    let is_header = |row: &csv::ByteRecord| row.iter().any(|it| heading_key(it) == key);
    let unknown = || Error::Unusable(path.into(), format!("it has no column {key}"));
    let (sheet, ()) = Sheet::find(path, |row| is_header(row).then_some(()))?.ok_or_else(unknown)?;
    let (mut keys, mut rows) = (Vec::new(), Vec::new());
    sheet.rows(&(), |row, _| {
        if is_header(row) {
            keys = row.iter().map(heading_key).collect();
        } else if !keys.is_empty() {
            let cells = keys.iter().zip(row).filter(|(_, field)| !trimmed(field).is_empty());
            let cell = |(key, field): (&String, &[u8])| {
                let number = sheet.real(trimmed(field)).ok().flatten().filter(|it| it.is_finite());
                (key.clone(), (from_bytes(trimmed(field)).into_owned(), number))
            };
            rows.push(Row(cells.map(cell).collect()));
        }
        Ok(())
    })?;
    Ok(rows)
}

/// A row without any number may only give the units, so it counts last.
fn first_row(path: &Path, key: &str) -> Result<Row, Error> {
    let first =
        rows(path, key)?.into_iter().min_by_key(|row| row.0.values().all(|it| it.1.is_none()));
    first.ok_or_else(|| Error::Unusable(path.into(), "it has no row of figures".into()))
}

/// What rocprofiler-compute's `sysinfo.csv` says of the process. `gpu` is the number of its GPU.
pub fn describe_workload(path: &Path, gpu: Option<u32>) -> Result<Process, Error> {
    let row = first_row(path, "workloadname")?;
    // The second name in each list is the one that Omniperf used in 2022.
    let memory = row.real(&["maxmclk", "mclk"]).zip(row.real(&["numhbmchannels"]));
    let specification = Specification {
        cus: row.whole(&["cupergpu", "numcu"]),
        clock_mhz: row.whole(&["maxsclk", "sclk"]),
        xcds: row.whole(&["numxcd"]),
        l2_channels: row.whole(&["totall2chan", "l2banks"]),
        scalar_caches: row.whole(&["sqcpergpu", "numsqc"]),
        // A channel moves 32 bytes in a cycle.
        memory_gb_per_s: (memory.map(|(mhz, channels)| mhz / 1000.0 * 32.0 * channels))
            .or(row.real(&["hbmbw"])),
        ceilings: Vec::new(),
    };
    let gpus = row.text(&["gpuarch", "gpusoc"]).map(|target| Gpu {
        node_id: gpu.unwrap_or(0),
        name: row.text(&["gpumodel", "name"]).unwrap_or_default().to_uppercase(),
        target,
        specification,
    });
    let command = row.text(&["command"]).unwrap_or_default();
    Ok(Process {
        host: row.text(&["hostname"]),
        command: command.split_whitespace().map(String::from).collect(),
        gpus: Vec::from_iter(gpus),
        ..Process::default()
    })
}

/// The ceilings in rocprofiler-compute's `roofline.csv`. Like that tool, this takes the first GPU's.
pub fn ceilings(path: &Path) -> Result<Vec<(String, f64)>, Error> {
    let ceiling = |(key, (text, number)): (String, (String, Option<f64>))| {
        let cause = || format!("expected a bandwidth or a rate, found '{text}'");
        Ok((key, number.ok_or_else(|| Error::Unusable(path.into(), cause()))?))
    };
    let cells = first_row(path, "hbmbw")?.0.into_iter();
    cells.filter(|(key, _)| key.ends_with("bw") || key.ends_with("ops")).map(ceiling).collect()
}

/// Our `NAME.gpus.csv` beside `NAME.csv`, `NAME.db` or `NAME.json`.
fn beside(source: &Path) -> Option<PathBuf> {
    let path = source.with_file_name(file::name(source)).with_extension("gpus.csv");
    path.is_file().then_some(path)
}

/// Gives processes without GPUs those of `NAME.gpus.csv`. Its pids show that it is of the same run.
pub fn add_from_files_beside(run: &mut Run) {
    let mut by_source = vec![HashMap::<u32, Process>::default(); run.sources.len()];
    for (source, processes) in run.sources.iter().zip(&mut by_source) {
        let Some(path) = beside(&source.path) else { continue };
        let rows = rows(&path, "clockmhz").unwrap_or_else(|error| {
            run.warnings.push(format!("the GPUs are not described: {error}"));
            Vec::new()
        });
        for row in rows {
            let (cus, clock_mhz) = (row.whole(&["cus"]), row.whole(&["clockmhz"]));
            let process = processes.entry(row.whole(&["pid"]).unwrap_or(0)).or_default();
            let command = row.text(&["command"]).and_then(|text| serde_json::from_str(&text).ok());
            process.command = command.unwrap_or_default();
            process.gpus.push(Gpu {
                node_id: row.whole(&["gpuid"]).unwrap_or(0),
                target: row.text(&["target"]).unwrap_or_default(),
                name: row.text(&["product"]).unwrap_or_default(),
                specification: Specification::new(cus, clock_mhz),
            });
        }
    }
    for process in run.processes.iter_mut().filter(|process| process.gpus.is_empty()) {
        if let Some(Process { gpus, command, .. }) =
            by_source[process.source as usize].get(&process.pid)
        {
            (process.gpus, process.command) = (gpus.clone(), command.clone());
        }
    }
}
