//! The path as rows of the trace.

use rocprof_perfetto::Value;
use rocprof_perfetto::live::{Annotations, Event, Owner, Sequence};

use super::Analysis;
use crate::config::Config;
use crate::trace::{Timeline, TraceFile};

/// Above the numbers of all threads and tracks.
const FIRST_SEQUENCE: u32 = 3 << 29;
/// By whether a part is on a GPU.
const CATEGORIES: [&str; 2] = ["host-critical-trace", "device-critical-trace"];

/// Shows the parts of these chains, `per_row` chains on each row, or all on one if that is 0.
pub fn write(
    config: &Config,
    file: &'static TraceFile,
    analysis: &Analysis,
    chains: &[usize],
    per_row: usize,
) {
    let path = &analysis.path;
    let per_row = if per_row == 0 { chains.len() } else { per_row };
    let mut ranks = vec![None; path.chains.len()];
    chains.iter().enumerate().for_each(|(rank, &chain)| ranks[chain] = Some(rank));
    let mut rows = vec![Vec::new(); chains.len().div_ceil(per_row)];
    for part in &path.parts {
        ranks[part.chain].inspect(|rank| rows[rank / per_row].push(part));
    }

    let (mut labels, has_one_row) = (vec![None; path.chains.len()], rows.len() == 1);
    for (number, parts) in (0..).zip(rows) {
        let name = match has_one_row {
            true => "Critical path".into(),
            false => format!("Critical path {}", number + 1),
        };
        let mut sequence =
            Sequence::new(file.process, FIRST_SEQUENCE + number, Owner::Process, &name);
        (0..).zip(CATEGORIES).for_each(|(index, name)| sequence.describe_category(index, name));
        let mut timeline = Timeline::new(sequence, file);
        for part in parts {
            let chain = &path.chains[part.chain];
            let label = *labels[part.chain].get_or_insert_with(|| {
                timeline.sequence.label(analysis.label(part.chain), chain.kind.is_on_gpu().into())
            });
            let annotate = |to: &mut Annotations| {
                to.add("kind", Value::Text(chain.kind.word()));
                to.add("chain_share", Value::Real(path.share(chain.own_ns)));
            };
            let annotate = config.annotates.then_some(&annotate as _);
            let at = |time_ns| Event { time_ns, is_stamped: false, annotate: None };
            timeline.begin(label, Event { annotate, ..at(part.span.begin) });
            timeline.end(0, part.span.begin, at(part.span.end));
            if timeline.is_full() {
                timeline.submit();
            }
        }
        timeline.finish();
    }
}
