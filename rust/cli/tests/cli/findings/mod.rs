//! The summary's findings, on imagined programs whose losses are known exactly, and on real files.

mod causes;
mod corpus;
mod iterations;
mod program;
mod ranks;
mod selection;

use serde_json::Value;

fn kinds(summary: &Value) -> Vec<&str> {
    let findings = summary["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

/// Requires a finding that has these words, and returns its saving.
#[track_caller]
fn saving(summary: &Value, kind: &str, words: &[&str]) -> u64 {
    let at = kinds(summary).iter().position(|&own| own == kind);
    let finding = &summary["findings"][at.unwrap_or_else(|| panic!("{:#}", summary["findings"]))];
    let text = finding["text"].as_str().unwrap();
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
    finding["saving_ns"].as_u64().unwrap()
}

/// The causes of the first GPU that have any time. On every GPU, they must add up to the idle time.
#[track_caller]
fn causes(summary: &Value) -> Vec<(&str, u64)> {
    let of_gpu = |at: usize| {
        let causes = summary["gpus"][at]["idle_by_cause"].as_object().unwrap().iter();
        causes.map(|(cause, time)| (cause.as_str(), time.as_u64().unwrap()))
    };
    for (at, gpu) in summary["gpus"].as_array().unwrap().iter().enumerate() {
        assert_eq!(gpu["idle_ns"], of_gpu(at).map(|(_, time)| time).sum::<u64>());
    }
    let mut causes: Vec<_> = of_gpu(0).filter(|&(_, time)| time > 0).collect();
    causes.sort_unstable();
    causes
}
