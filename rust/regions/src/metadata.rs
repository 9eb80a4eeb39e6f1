//! `metadata.json`: the process, its threads, its counts and its settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fmt, io};

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Config;
use crate::output::OutputFile;
use crate::runtime::Results;
use crate::{os, process};

/// Changes only if a reader of the earlier layout would go wrong.
const VERSION: u32 = 1;

/// The life of a thread, from its first region.
#[derive(Clone, Serialize)]
pub struct ThreadTimer {
    pub index: u32,
    tid: i32,
    name: String,
    begin_ns: u64,
    end_ns: u64,
}

impl ThreadTimer {
    pub fn start(index: u32, tid: i32, name: String) -> Self {
        let now_ns = os::now_ns();
        Self { index, tid, name, begin_ns: now_ns, end_ns: now_ns }
    }

    pub fn stopped(&self) -> Self {
        Self { end_ns: os::now_ns(), ..self.clone() }
    }
}

impl fmt::Display for ThreadTimer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (pid, seconds) = (std::process::id(), (self.end_ns - self.begin_ns) as f64 / 1e9);
        write!(formatter, "omnitrace/process/{pid}/thread/{}: {seconds:.6} sec", self.index)
    }
}

pub fn write(config: &Config, results: &Results) -> Option<PathBuf> {
    let loaded = &config.loaded;
    let names: Vec<_> =
        process::with(|process| process.categories().map(|known| known.name()).collect());
    let counts: BTreeMap<_, _> = names.into_iter().zip(&results.counts).collect();
    let command: Vec<_> =
        loaded.process.command.iter().map(|word| word.to_string_lossy()).collect();
    OutputFile::write_with(&loaded.output_path("metadata", "json"), |out| {
        let metadata = json!({
            "version": VERSION,
            "info": {
                "pid": std::process::id(),
                "rank": loaded.process.rank,
                "host": loaded.process.host_name,
                "command": command,
            },
            "counts": counts,
            "threads": results.timers,
            "settings": serde_json::from_str::<Value>(&loaded.to_json_settings())?,
        });
        serde_json::to_writer_pretty(out, &json!({ "omnitrace": { "metadata": metadata } }))
            .map_err(io::Error::from)
    })
}
