//! Adds the critical path to the trace, as tracks.

use rocprof_analysis::critical_path::Path;
use rocprof_model::Names;
use rocprof_perfetto::Value;
use rocprof_perfetto::live::{Annotations, Event, Lane, Owner, Sequence};

use crate::config::Config;
use crate::trace::TraceFile;

/// This is above the sequence numbers of all threads, tracks and samples.
const FIRST_SEQUENCE: u32 = 3 << 29;
/// The tracks share this much memory for their buffers.
const BUFFER_BYTES: usize = 4 << 20;
/// For a part on a CPU, and for one on a GPU.
const CATEGORIES: [&str; 2] = ["host-critical-trace", "device-critical-trace"];

/// Shows the parts of `chains`. In that order, each track gets `CRITICAL_TRACE_PER_ROW` of them.
pub fn write(
    config: &Config,
    file: &'static TraceFile,
    path: &Path,
    names: &Names,
    chains: &[usize],
) {
    let per_row = usize::try_from(config.loaded.settings.critical_trace_per_row.value).ok();
    let per_row = per_row.filter(|&count| count > 0).unwrap_or(usize::MAX);
    let (mut rows, mut row_of_chain) = (Vec::new(), vec![None; path.chains.len()]);
    for (number, own_chains) in (0..).zip(chains.chunks(per_row)) {
        let name = match chains.len() <= per_row {
            true => "Critical path".into(),
            false => format!("Critical path {}", number + 1),
        };
        let mut sequence =
            Sequence::new(file.process, FIRST_SEQUENCE + number, Owner::Process, &name);
        (0..).zip(CATEGORIES).for_each(|(index, name)| sequence.describe_category(index, name));
        for &chain in own_chains {
            let category = path.chains[chain].kind.is_on_gpu().into();
            row_of_chain[chain] =
                Some((rows.len(), sequence.label(path.label(chain, names), category)));
        }
        rows.push(sequence);
    }

    let max_buffered = BUFFER_BYTES / rows.len().max(1);
    for part in path.parts.iter() {
        let Some((row, label)) = row_of_chain[part.chain] else { continue };
        let (chain, sequence) = (&path.chains[part.chain], &mut rows[row]);
        let annotate = |to: &mut Annotations| {
            to.add("kind", Value::Text(chain.kind.name()));
            to.add("chain_share", Value::Real(path.share(chain.own_ns)));
        };
        let annotate = config.annotates.then_some(&annotate as _);
        let at = |time_ns| Event { time_ns, is_stamped: false, annotate: None };
        sequence.begin(label, Event { annotate, ..at(part.span.begin) });
        sequence.end(Lane::MAIN, at(part.span.end));
        if sequence.buffered() >= max_buffered {
            file.append(sequence.buffer().bytes());
            sequence.buffer().clear();
        }
    }
    for mut sequence in rows {
        file.append(sequence.buffer().bytes());
        file.end_sequence(sequence.id());
    }
}
