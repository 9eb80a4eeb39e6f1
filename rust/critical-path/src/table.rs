//! The path as text.

use std::fmt::Write;

use rocprof_text::printable;

use crate::{Kind, Name, Path};

impl Path {
    /// What a chain's last link is called.
    pub fn label<'a>(&self, chain: usize, name: &impl Fn(Name) -> &'a str) -> &'a str {
        match (self.chains[chain].name, self.chains[chain].kind) {
            (Some(own), _) => name(own),
            (None, Kind::Synchronisation) => "(another thread)",
            (None, _) => "(outside regions)",
        }
    }

    /// The links before a chain's last, outermost first and separated by ` > `.
    pub fn surroundings<'a>(&self, chain: usize, name: &impl Fn(Name) -> &'a str) -> String {
        let mut links: Vec<_> = self.links(chain).skip(1).map(|at| self.label(at, name)).collect();
        links.reverse();
        links.join(" > ")
    }

    /// The share of each kind, then of the first `rows` chains.
    pub fn table<'a>(&self, rows: usize, name: &impl Fn(Name) -> &'a str) -> String {
        let seconds = |nanoseconds: u64| nanoseconds as f64 / 1e9;
        let figures = |ns| format!("{:6.2}% {:12.6}", 100.0 * self.share(ns), seconds(ns));
        let kinds = (Kind::ALL.iter().map(|&kind| (kind.word(), self.time_of(kind))))
            .filter(|&(_, nanoseconds)| nanoseconds > 0)
            .map(|(word, nanoseconds)| format!("{word} {:.1}%", 100.0 * self.share(nanoseconds)));
        let mut text = format!(
            "Critical path of {:.6} s: {}\n\n  Share      Seconds    Parts  Kind    What\n",
            seconds(self.span.nanoseconds()),
            kinds.collect::<Vec<_>>().join(", ")
        );
        let (shown, rest) = self.ranking.split_at(rows.min(self.ranking.len()));
        for &at in shown {
            let (chain, around) = (&self.chains[at], self.surroundings(at, name));
            let separator = if around.is_empty() { "" } else { " > " };
            let what = format!("{around}{separator}{}", self.label(at, name));
            let (what, kind) = (printable(&what), chain.kind.word());
            let _ = writeln!(text, "{} {:8}  {kind:6}  {what}", figures(chain.own_ns), chain.parts);
        }
        if !rest.is_empty() {
            let nanoseconds = rest.iter().map(|&at| self.chains[at].own_ns).sum();
            let _ = writeln!(text, "{} {:18}({} more)", figures(nanoseconds), "", rest.len());
        }
        text
    }
}
