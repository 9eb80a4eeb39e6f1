//! Decodes all dispatches, several at a time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::code::Code;
use crate::dispatch::DispatchDecoder;
use crate::hotspots::Hotspots;
use crate::input::Dispatch;
use crate::sources::Sources;
use crate::{
    Capability, Decoder, DispatchResult, Error, Gfx9Header, Helper, HotKernel, Inputs, libraries,
};

/// Which files to write.
#[derive(Clone, Copy)]
pub struct Formats {
    /// The viewer's folders.
    pub json: bool,
    /// The statistics.
    pub csv: bool,
}

/// How to decode.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Starts the processes in which the libraries run.
    pub helper: &'a Helper,
    /// The decoder library.
    pub decoder: &'a Decoder,
    /// A comgr or LLVM library, or its folder, instead of those installed.
    pub disassembler: Option<&'a Path>,
    /// The folder to write into.
    pub output: &'a Path,
    /// What to write.
    pub formats: Formats,
    /// Folders in which source files may be read, in addition to the input folder, ROCm's and the
    /// current one.
    pub source_roots: &'a [PathBuf],
    /// The names of the sampled counters, in order.
    pub counter_names: &'a [String],
    /// The header to prepend to each `thread_trace_*.out` file.
    pub gfx9_header: Option<Gfx9Header>,
    /// The time limit for one trace. The default is two minutes, plus ten seconds per megabyte.
    pub timeout: Option<Duration>,
    /// How many dispatches to decode at once.
    pub jobs: usize,
    /// How many instructions and source lines to rank for each kernel.
    pub top: usize,
}

/// The result of [`decode`].
pub struct Report {
    /// The formats that were written. A limited decoder cannot produce all that were requested.
    pub formats: Formats,
    /// The dispatches, ordered by process and dispatch number.
    pub dispatches: Vec<DispatchResult>,
    /// The kernels, with the most stalled first.
    pub kernels: Vec<HotKernel>,
    /// Each warning once, in an order that does not depend on which thread finished first.
    pub warnings: IndexSet<String>,
}

/// Decodes the traces and writes the files. Calls `advance` with the size of each finished trace.
///
/// # Errors
/// If the output cannot be written. Bad input gives warnings only.
pub fn decode(
    inputs: &Inputs,
    options: &Options,
    advance: impl Fn(u64) + Sync,
) -> Result<Report, Error> {
    let (mut options, mut warnings) = (*options, IndexSet::new());
    let decoder = options.decoder.path.display();
    match options.decoder.capability {
        Capability::Summary if options.formats.json => {
            warnings.insert(format!(
                "{decoder} gives statistics only, so the CSV is written and no JSON"
            ));
            options.formats = Formats { json: false, csv: true };
        }
        Capability::Testing => {
            warnings.insert(format!("{decoder} is a test stub, and makes up its records"));
        }
        _ => {}
    }
    for root in options.source_roots {
        root.read_dir().map_err(Error::at(root))?;
    }
    if let Some(library) = options.disassembler {
        library.metadata().map_err(Error::at(library))?;
    }
    fs::create_dir_all(options.output).map_err(Error::at(options.output))?;

    let default_roots = [inputs.folder.clone(), ".".into(), libraries::rocm_path()];
    let sources =
        Sources::under(default_roots.iter().chain(options.source_roots).map(PathBuf::as_path));
    let code = Code::new(&inputs.processes, options.helper, options.disassembler);
    let hotspots = Mutex::new(Hotspots::default());
    let done = in_parallel(&inputs.dispatches, options.jobs, |dispatch| {
        let mut decoding = DispatchDecoder::new(&options, code.of(dispatch.process), dispatch);
        for trace in &dispatch.traces {
            decoding.decode(trace)?;
            advance(trace.size);
        }
        decoding.finish(&sources)?;
        hotspots.lock().add(&decoding.listing);
        Ok((decoding.outcome, decoding.warnings))
    })?;

    let (dispatches, dispatch_warnings): (Vec<_>, Vec<_>) = done.into_iter().unzip();
    warnings
        .extend(code.into_warnings().into_iter().chain(dispatch_warnings.into_iter().flatten()));
    let kernels = hotspots.into_inner().rank(options.top, &sources);
    Ok(Report { formats: options.formats, dispatches, kernels, warnings })
}

/// Returns the results in order. After an error, no further dispatch is started.
fn in_parallel<T: Send>(
    dispatches: &[Dispatch],
    jobs: usize,
    work: impl Fn(&Dispatch) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for _ in 0..jobs.clamp(1, dispatches.len()) {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, Relaxed);
                    let Some(dispatch) = dispatches.get(index) else { break };
                    let result =
                        work(dispatch).inspect_err(|_| next.store(dispatches.len(), Relaxed));
                    results.lock().push((index, result));
                }
            });
        }
    });
    let mut results = results.into_inner();
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
