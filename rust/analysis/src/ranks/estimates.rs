//! How late each rank is, where no waiting was recorded.

use rocprof_model::{IndexMap, RangeKind, Run};

use crate::iterations::Iterations;
use crate::ranges::unnumbered;
use crate::statistics::{sum, upper_median};

/// By how much the greatest value exceeds the median of the others, with its index.
pub fn excess(values: &[u64]) -> (usize, u64) {
    let at = (0..values.len()).max_by_key(|&at| values[at]).unwrap_or(0);
    (at, excess_at(values, at))
}

/// By how much one value exceeds the median of the others.
pub fn excess_at(values: &[u64], at: usize) -> u64 {
    let mut others = values.to_vec();
    others.swap_remove(at);
    values[at].saturating_sub(upper_median(&mut others))
}

/// A barrier that was not traced gives all ranks one length. It still shows, if one rank's kernels
/// begin late while those of at least two others begin together. Gives each rank's lag over all
/// steady iterations.
pub fn lags(run: &Run, places: &[Option<usize>], loops: &[&Iterations]) -> Option<Vec<u64>> {
    // Ranks whose machines are unknown may share one. If they do not, no kernels begin together.
    let host = |own: &Iterations| &run.process(own.process).host;
    if loops.len() < 3 || loops.iter().any(|own| host(own) != host(loops[0])) {
        return None;
    }
    let mut begins = vec![Vec::new(); loops.len()];
    for kernel in run.gpu_work().filter(|work| work.is_kernel() && work.is_on_timeline()) {
        places[kernel.process as usize]
            .into_iter()
            .for_each(|at| begins[at].push(kernel.span.begin));
    }
    let count = begins[0].len();
    if begins.iter().any(|own| own.len() != count) {
        return None;
    }
    begins.iter_mut().for_each(|own| own.sort_unstable());
    for at in 0..count {
        let earliest = begins.iter().map(|own| own[at]).min()?;
        begins.iter_mut().for_each(|own| own[at] -= earliest);
    }
    let lags: Vec<_> = begins.iter_mut().map(|lags| upper_median(lags)).collect();
    let (greatest, period) = (*lags.iter().max()?, loops[0].steady.median as u64);
    let is_alone = lags.iter().filter(|&&lag| lag > greatest / 4).count() == 1;
    let iterations = loops.iter().map(|own| own.spans.len() - own.warm_up).min()?;
    let total = |lag: u64| lag.saturating_mul(iterations.into());
    (is_alone && greatest < period).then(|| lags.into_iter().map(total).collect())
}

/// A barrier that was not traced also shows if one rank spends longer in some range than the
/// others. Gives each rank's time in the range that differs most, from its time in `steady` on.
pub fn range_times(run: &Run, places: &[Option<usize>], steady: &[u64]) -> Option<Vec<u64>> {
    /// The ranks that spend longer in a range with such a name are the early ones.
    const WAITING: [&str; 6] = ["wait", "exchange", "halo", "recv", "comm", "sync"];
    let mut times = IndexMap::<_, Vec<(usize, u64)>>::default();
    for range in run.ranges.iter().filter(|range| range.kind == RangeKind::Pushed) {
        let is_steady = |&at: &usize| range.span.end > steady[at];
        let Some(at) = places[range.process as usize].filter(is_steady) else { continue };
        // A rank's ranges mostly follow each other, so this list stays short.
        match times.entry(unnumbered(&run.names[range.name])).or_default() {
            own if own.last().is_some_and(|last| last.0 == at) => {
                own.last_mut()
                    .into_iter()
                    .for_each(|it| it.1 = sum([it.1, range.span.nanoseconds()]));
            }
            own => own.push((at, range.span.nanoseconds())),
        }
    }
    let is_work = |name: &str| !WAITING.iter().any(|word| name.to_ascii_lowercase().contains(word));
    let by_rank = |(_, own): (_, Vec<(usize, u64)>)| {
        let mut totals = vec![0; steady.len()];
        own.into_iter().for_each(|(at, time)| totals[at] = sum([totals[at], time]));
        totals
    };
    let work = times.into_iter().filter(|(name, _)| is_work(name)).map(by_rank);
    let mut all: Vec<_> = work.map(|totals| (excess(&totals), totals)).collect();
    all.sort_by_key(|((_, excess_ns), _)| *excess_ns);
    let ((rank, excess_ns), totals) = all.pop()?;
    // If another rank makes up for it in another range, either of the two may be the wait.
    let is_rival =
        |((other, other_ns), _): &((usize, u64), _)| *other != rank && *other_ns > excess_ns / 2;
    (!all.iter().any(is_rival)).then_some(totals)
}
