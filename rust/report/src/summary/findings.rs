//! The findings that the summary opens with.

use rocprof_analysis::findings::{Evidence, Finding, Findings, KernelAdvice};
use rocprof_metrics::Analysis;
use rocprof_model::IndexMap;
use rocprof_text::printable;
use rocprof_text::readable::readable_time;
use serde_json::{Value, json};

use crate::terminal::{MAX_PROSE_WIDTH, paragraph};

/// The advice that could save any time, the greatest saving first.
pub fn advice<'a, 'b>(analysis: &'b Analysis<'a>) -> Vec<KernelAdvice<'a, 'b>> {
    // A kernel that ran on two kinds of GPU is listed twice, with the greater time first.
    let totals: IndexMap<_, _> =
        analysis.kernels.iter().rev().map(|it| (it.name, it.total_ns)).collect();
    let advice = |it: &'b rocprof_metrics::Finding<'a>| {
        let (total_ns, saving_ns) = (totals[it.kernel]?, it.saving_ns.filter(|&ns| ns > 0)?);
        Some(KernelAdvice { kind: it.kind, kernel: it.kernel, text: &it.text, total_ns, saving_ns })
    };
    analysis.findings.iter().filter_map(advice).collect()
}

pub fn text(findings: &Findings, width: usize) -> String {
    let (mut out, width) = (String::from("Findings"), width.min(MAX_PROSE_WIDTH));
    out += if findings.list.is_empty() { "\n" } else { ", with the most that each could save\n" };
    paragraph(&mut out, "  ", &printable(&findings.verdict), width);
    for (number, Finding { text, saving_ns, .. }) in (1..).zip(&findings.list) {
        let percent = 100.0 * *saving_ns as f64 / findings.whole_ns as f64;
        let label = format!("  {number}. {:>7} {percent:3.0}%  ", readable_time(*saving_ns as f64));
        paragraph(&mut out, &label, &printable(text), width);
    }
    out
}

pub fn json(findings: &Findings) -> Vec<Value> {
    let object = |Finding { kind, text, saving_ns, evidence }: &Finding| {
        let kernel = if let Evidence::Kernel(name) = evidence { Some(name) } else { None };
        json!({"kind": kind, "text": text, "saving_ns": saving_ns, "kernel": kernel})
    };
    findings.list.iter().map(object).collect()
}
