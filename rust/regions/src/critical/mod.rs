//! The critical trace: the records that it needs, and its files and tracks.

mod json;

mod tracks;

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use rocprof_critical_path::{Path, Run, analyse};
use rocprof_guest::{info, lock};

use crate::os::output_file::OutputFile;
use crate::recording::Runtime;

/// The path, and what its numbers stand for.
struct Analysis {
    run: Run,
    path: Path,
    names: Vec<Box<str>>,
    /// The index of each of the run's threads.
    threads: Vec<u32>,
}

impl Analysis {
    fn label(&self, chain: usize) -> &str {
        self.path.label(chain, &|name| &self.names[name as usize])
    }

    /// The longest chains that end on a CPU, or on a GPU.
    fn longest(&self, is_on_gpu: bool, count: usize) -> impl Iterator<Item = usize> {
        let is_there = move |&chain: &usize| self.path.chains[chain].kind.is_on_gpu() == is_on_gpu;
        self.path.ranking.iter().copied().filter(is_there).take(count)
    }
}

/// Adds the tracks to the trace, and returns the files that it wrote. The threads have retired.
pub fn write(runtime: &'static Runtime) -> Vec<PathBuf> {
    let Some(records) = &runtime.critical else { return Vec::new() };
    let (config, settings) = (runtime.config, &runtime.config.loaded.settings);
    let (records, start) = (std::mem::take(&mut *lock(records)), Instant::now());
    let (count, batches) = (records.count, records.batches);
    let workers = settings.thread_pool_size.value.max(1) as usize;
    let (run, names, threads) = records.into_run();
    let analysis = Analysis { path: analyse(&run, workers), run, names, threads };
    let path = &analysis.path;
    if settings.critical_trace_debug.value {
        info!(
            "critical trace: {count} records of {} threads came in {batches} batches; {} workers \
             found {} parts in {} chains, in {:.3} s",
            analysis.threads.len(),
            workers.min(analysis.threads.len()),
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
    let most = limit.unwrap_or(usize::MAX);
    if let Some(file) = &runtime.files.trace {
        let mut shown: Vec<_> =
            analysis.longest(false, most).chain(analysis.longest(true, most)).collect();
        shown.sort_by_key(|&chain| u64::MAX - path.chains[chain].own_ns);
        let per_row = usize::try_from(settings.critical_trace_per_row.value).unwrap_or(0);
        tracks::write(config, file, &analysis, &shown, per_row);
    }
    if !settings.file_output.value {
        return Vec::new();
    }
    let table = path.table(most, &|name| &analysis.names[name as usize]);
    let text_path = config.output_path("critical-trace", "txt");
    let mut written =
        Vec::from_iter(OutputFile::write_with(&text_path, |out| out.write_all(table.as_bytes())));
    let mut files = vec![("call-chain", json::View::Parts), ("call-graph", json::View::Tree)];
    let chains = |is_on_gpu| json::View::Chains(analysis.longest(is_on_gpu, most).collect());
    match limit {
        None => files.push(("critical-trace", json::View::Chains(path.ranking.clone()))),
        Some(_) => files
            .extend([("critical-trace-cpu", chains(false)), ("critical-trace-gpu", chains(true))]),
    }
    let document = json::Document::new(&analysis, settings.critical_trace_serialize_names.value);
    for (name, view) in files {
        let path = config.output_path(name, "json");
        written.extend(OutputFile::write_with(&path, |out| document.write(out, &view)));
    }
    written
}
