//! The last lines of the text: what was checked, and what failed.

use std::fmt::Write;

use rocprof_analysis::diff::{
    Check, Comparison, Criteria, FALSE_ALARM_RATE, MIN_CALLS, Pair, Verdict,
};
use rocprof_text::readable::counted;

/// Names what satisfies `is_listed`, such as `the run, 2 kernels and 1 range`.
fn listed(comparison: &Comparison, is_listed: impl Fn(Check, &Pair) -> bool) -> Option<String> {
    let name = |check| {
        let count =
            comparison.pairs(check).into_iter().filter(|pair| is_listed(check, pair)).count();
        (count > 0).then(|| match check {
            Check::Run => "the run".into(),
            Check::Iterations => "the iterations".into(),
            Check::Total => "the total".into(),
            Check::Kernels => counted(count as u64, "kernel"),
            Check::Ranges => counted(count as u64, "range"),
        })
    };
    let order = [Check::Run, Check::Iterations, Check::Total, Check::Kernels, Check::Ranges];
    let checked = order.into_iter().filter(|&check| comparison.checked().any(|it| it == check));
    let mut names: Vec<_> = checked.filter_map(name).collect();
    let last = names.pop()?;
    Some(if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) })
}

pub fn conclusion(comparison: &Comparison) -> String {
    let Criteria { tolerance, elapsed_tolerance, fail_above, .. } = comparison.criteria;
    let has_elapsed_times =
        [Check::Run, Check::Ranges].iter().any(|&it| !comparison.pairs(it).is_empty());
    let elapsed = (has_elapsed_times && elapsed_tolerance != tolerance)
        .then(|| format!(", or {elapsed_tolerance}% in elapsed time"));
    let mut out = format!(
        "A table's intervals hold together with {}% confidence. A change must be shown to exceed {tolerance}%{}.\n",
        100.0 * (1.0 - FALSE_ALARM_RATE),
        elapsed.unwrap_or_default(),
    );
    let mut all = Check::ALL.into_iter().flat_map(|check| comparison.pairs(check));
    if all.any(|pair| pair.verdict() == Some(Verdict::Untested)) {
        let _ = writeln!(
            out,
            "untested: noise cannot be measured in fewer than {MIN_CALLS} calls, or in statistics files."
        );
    }
    let Some(limit) = fail_above else { return out };
    let checked: Vec<_> = comparison.checked().map(Check::name).collect();
    let _ = writeln!(out, "Checked: {}.", checked.join(", "));
    let _ = match listed(comparison, |_, pair| pair.fails) {
        Some(what) => writeln!(out, "FAILED: {what} slowed by more than {limit}%."),
        None if comparison.warnings.is_empty() => {
            writeln!(out, "PASSED: no slowdown above {limit}% was shown.")
        }
        None => writeln!(
            out,
            "PASSED with {}: no slowdown above {limit}% was shown in what was read.",
            counted(comparison.warnings.len() as u64, "warning")
        ),
    };
    let has_run_failed = comparison.pairs(Check::Run).iter().any(|pair| pair.fails);
    let is_inconclusive = |check, pair: &Pair| {
        !pair.fails && pair.is_above(limit) && (check != Check::Run || !has_run_failed)
    };
    if let Some(what) = listed(comparison, is_inconclusive) {
        let _ = writeln!(out, "Above {limit}% but too noisy or too small to fail: {what}.");
    }
    out
}
