//! The path as text. The region library prints it too, and does not link the other writers.

use std::fmt::Write;

use rocprof_model::Names;
use rocprof_text::{printable, shorten};

use super::path::{Kind, Path};

impl Path {
    /// What a chain's last link is called.
    pub fn label<'a>(&self, chain: usize, names: &'a Names) -> &'a str {
        match (self.chains[chain].name, self.chains[chain].kind) {
            (Some(name), _) => &names[name],
            (None, Kind::Synchronisation) => "(another thread)",
            (None, _) => "(outside regions)",
        }
    }

    /// The labels of a chain's links, outermost first.
    pub fn labels<'a>(&self, chain: usize, names: &'a Names) -> Vec<&'a str> {
        let mut labels: Vec<_> = self.links(chain).map(|link| self.label(link, names)).collect();
        labels.reverse();
        labels
    }

    /// The share of each kind, then of the first `rows` chains. Longer names than `name_width`
    /// are shortened.
    pub fn table(&self, rows: usize, names: &Names, name_width: Option<usize>) -> String {
        let seconds = |nanoseconds: u64| nanoseconds as f64 / 1e9;
        let figures = |ns| format!("{:6.2}% {:12.6}", 100.0 * self.share(ns), seconds(ns));
        let kinds = (Kind::ALL.iter().map(|&kind| (kind.name(), self.time_of(kind))))
            .filter(|&(_, nanoseconds)| nanoseconds > 0)
            .map(|(word, nanoseconds)| format!("{word} {:.1}%", 100.0 * self.share(nanoseconds)));
        let mut text = format!(
            "Critical path of {:.6} s: {}\n\n  Share      Seconds    Parts  Kind    What\n",
            seconds(self.span.nanoseconds()),
            kinds.collect::<Vec<_>>().join(", ")
        );
        let (shown, rest) = self.ranking.split_at(rows.min(self.ranking.len()));
        for &at in shown {
            let short =
                |label: &str| name_width.map_or(label.into(), |width| shorten(label, width));
            let what: Vec<_> = self.labels(at, names).into_iter().map(short).collect();
            let (what, chain) = (what.join(" > "), &self.chains[at]);
            let (what, kind) = (printable(&what), chain.kind.name());
            let _ = writeln!(text, "{} {:8}  {kind:6}  {what}", figures(chain.own_ns), chain.parts);
        }
        if !rest.is_empty() {
            let nanoseconds = rest.iter().map(|&at| self.chains[at].own_ns).sum();
            let _ = writeln!(text, "{} {:18}({} more)", figures(nanoseconds), "", rest.len());
        }
        text
    }
}
