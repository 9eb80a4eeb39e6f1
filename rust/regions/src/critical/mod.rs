//! The critical trace: reads the records back at exit, finds the path, and writes its files.

mod json;
mod tracks;

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rocprof_analysis::critical_path::{self, Path as CriticalPath};
use rocprof_guest::{error, info};
use rocprof_model::{Builder, ProcessId, Run};
use rocprof_perfetto::live::read::TraceHeader;

use crate::config::Config;
use crate::os::output_file::OutputFile;
use crate::recording::Runtime;
use json::{Document, View};

/// Adds the path's tracks to the trace, and returns the files that it wrote. The slots must be
/// closed.
pub fn write(runtime: &'static Runtime) -> Vec<PathBuf> {
    let Some(file) = &runtime.critical else { return Vec::new() };
    let (config, settings) = (runtime.config, &runtime.config.loaded.settings);
    let ((records, batches), start) = (file.finish(), Instant::now());
    let read = read_records(&records);
    let _ = fs::remove_file(&records);
    let (run, process) = match read {
        Ok(read) => read,
        Err(error) => {
            error!("cannot read {}: {error}; there is no critical trace", records.display());
            return Vec::new();
        }
    };
    let workers = settings.thread_pool_size.value.max(1) as usize;
    let path = critical_path::of_process(&run, process, workers);
    if settings.critical_trace_debug.value {
        let threads = run.process(process).thread_names.len();
        info!(
            "critical trace: {} records of {threads} threads came in {batches} batches; {} workers \
             found {} parts in {} chains, in {:.3} s",
            run.record_count(),
            workers.min(threads),
            path.parts.len(),
            path.ranking.len(),
            start.elapsed().as_secs_f64()
        );
    }
    if path.parts.is_empty() {
        return Vec::new();
    }

    let limit =
        usize::try_from(settings.critical_trace_count.value).ok().filter(|&count| count > 0);
    if let Some(trace) = &runtime.files.trace {
        let mut shown = [false, true].map(|is_on_gpu| longest(&path, is_on_gpu, limit)).concat();
        shown.sort_by_key(|&chain| std::cmp::Reverse(path.chains[chain].own_ns));
        tracks::write(config, trace, &path, &run.names, &shown);
    }
    if settings.file_output.value { write_files(config, &run, &path, limit) } else { Vec::new() }
}

fn read_records(path: &Path) -> io::Result<(Run, ProcessId)> {
    let mut input = BufReader::new(File::open(path)?);
    let header = TraceHeader::read(&mut input)?.ok_or(io::ErrorKind::InvalidData)?;
    let mut builder = Builder::default();
    let source = builder.source(path.into(), None);
    let process = builder.process(source, header.pid as u32, 0);
    // The path starts on the main thread, even if that has no record.
    builder.processes[process as usize].thread_names.insert(0, String::new());
    match rocprof_region_trace::read_trace(&mut input, &header, &mut builder, process, 0)? {
        contents if contents.is_damaged => Err(io::ErrorKind::InvalidData.into()),
        _ => Ok((builder.finish(), process)),
    }
}

/// The longest chains that end on a GPU, or those that end on a CPU.
fn longest(path: &CriticalPath, is_on_gpu: bool, limit: Option<usize>) -> Vec<usize> {
    let is_wanted = |&chain: &usize| path.chains[chain].kind.is_on_gpu() == is_on_gpu;
    path.ranking.iter().copied().filter(is_wanted).take(limit.unwrap_or(usize::MAX)).collect()
}

fn write_files(
    config: &Config,
    run: &Run,
    path: &CriticalPath,
    limit: Option<usize>,
) -> Vec<PathBuf> {
    let table = path.table(limit.unwrap_or(usize::MAX), &run.names, None);
    let text_file = config.output_path("critical-trace", "txt");
    let mut written =
        Vec::from_iter(OutputFile::write_with(&text_file, |out| out.write_all(table.as_bytes())));

    let mut views = vec![("call-chain", View::Parts), ("call-graph", View::Tree)];
    match limit {
        None => views.push(("critical-trace", View::Chains(path.ranking.clone()))),
        Some(_) => views.extend([
            ("critical-trace-cpu", View::Chains(longest(path, false, limit))),
            ("critical-trace-gpu", View::Chains(longest(path, true, limit))),
        ]),
    }
    let has_names = config.loaded.settings.critical_trace_serialize_names.value;
    let document = Document::new(run, path, has_names);
    for (name, view) in views {
        let file = config.output_path(name, "json");
        written.extend(OutputFile::write_with(&file, |out| document.write(out, &view)));
    }
    written
}
