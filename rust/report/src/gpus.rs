//! `NAME.gpus.csv`: each process's GPUs and command, which rocprof's CSV has no column for.

use std::io::{self, Write};

use rocprof_model::{Gpu, Run};
use rocprof_text::csv;

/// Changes when a column is removed or takes another meaning; a new column does not change it.
const FORMAT_VERSION: u32 = 1;

pub fn write(mut out: impl Write, run: &Run) -> io::Result<()> {
    writeln!(out, "format_version,pid,gpu_id,target,product,cus,clock_mhz,command")?;
    for process in &run.processes {
        let command = csv::field(&serde_json::to_string(&process.command)?);
        for Gpu { node_id, target, name, specification } in &process.gpus {
            let [target, name] = [target, name].map(|text| csv::field(text));
            let [cus, clock] =
                [specification.cus, specification.clock_mhz].map(|it| it.unwrap_or(0));
            writeln!(
                out,
                "{FORMAT_VERSION},{},{node_id},{target},{name},{cus},{clock},{command}",
                process.pid
            )?;
        }
    }
    Ok(())
}
