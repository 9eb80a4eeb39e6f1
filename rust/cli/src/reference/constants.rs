//! Thresholds, limits and format versions, copied from the source's constants into sentences.
//!
//! In `200<!--=explain.rs:MAX_LATENCY_NS/1e3--> µs`, the number is that constant divided by 1,000.
//! The end of the path is needed only if several constants have the name. `*` scales up.

use std::fs;

use regex::Captures;
use rocprof_test_support::{files_ending, repository};

use super::regex;

/// The path and name of each numeric constant, such as `rust/a/src/b.rs:NAME`, and its value.
pub struct Constants(Vec<(String, f64)>);

impl Constants {
    pub fn read() -> Self {
        let definition = regex(r"const ([A-Z_]+): [a-z0-9]+ = ([0-9_.e]+)(?: << ([0-9]+))?;");
        let mut constants = Vec::new();
        for path in files_ending(&repository().join("rust"), ".rs") {
            let source = fs::read_to_string(&path).unwrap();
            for found in definition.captures_iter(&source) {
                let shift = found.get(3).map_or(0, |bits| bits.as_str().parse().unwrap());
                let value = found[2].replace('_', "").parse::<f64>().unwrap() * 2f64.powi(shift);
                constants.push((format!("{}:{}", path.display(), &found[1]), value));
            }
        }
        Self(constants)
    }

    pub fn fill_in(&self, page: &str) -> String {
        let figure = regex(r"(?:[0-9][0-9,.]*)?(<!--=([^ *]*?[A-Z])(?:([*/])([0-9e]+))?-->)");
        let filled = figure.replace_all(page, |found: &Captures| {
            let factor = found.get(4).map_or(1.0, |text| text.as_str().parse().unwrap());
            let is_divisor = found.get(3).is_some_and(|sign| sign.as_str() == "/");
            let value = self.value(&found[2]);
            written(if is_divisor { value / factor } else { value * factor }) + &found[1]
        });
        filled.into_owned()
    }

    fn value(&self, name: &str) -> f64 {
        let ending = if name.contains(':') { format!("/{name}") } else { format!(":{name}") };
        match self.0.iter().filter(|it| it.0.ends_with(&ending)).collect::<Vec<_>>()[..] {
            [(_, value)] => *value,
            ref found => panic!("docs/reference needs one constant {name}, and found {found:#?}"),
        }
    }
}

/// A number without rounding errors, and with commas between its thousands.
fn written(value: f64) -> String {
    let mut text = ((value * 1e6).round() / 1e6).to_string();
    let digits = text.find('.').unwrap_or(text.len());
    for at in (1..digits).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

#[test]
fn a_stale_figure_is_replaced() {
    let constants = Constants(vec![("a/b.rs:LIMIT".into(), 2e9), ("a/c.rs:SHARE".into(), 0.07)]);
    assert_eq!(
        constants.fill_in("up to 5<!--=b.rs:LIMIT/1e3--> µs, or 1.5<!--=SHARE*100-->%"),
        "up to 2,000,000<!--=b.rs:LIMIT/1e3--> µs, or 7<!--=SHARE*100-->%"
    );
}
