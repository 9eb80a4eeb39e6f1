//! A progress bar on stderr, which shows only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::logger::BARS;

/// Disappears when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {eta:>4}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        Self(BARS.add(bar.with_finish(ProgressFinish::AndClear)))
    }
}

impl rocprof_parallel::Progress for Bar {
    fn begin(&self, stage: &'static str, total: u64) {
        self.0.set_length(total);
        self.0.set_message(stage);
    }

    fn advance(&self, steps: u64) {
        self.0.inc(steps);
    }
}
