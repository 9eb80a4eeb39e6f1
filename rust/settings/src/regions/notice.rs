//! What loading has to say, kept to a length that someone will read.

use std::fmt::Display;

use rocprof_text::truncate;

/// A file of something else would otherwise give a message for each line.
const MOST_OF_A_KIND: usize = 50;
const LONGEST_TEXT: usize = 1000;

/// How much a notice matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Something is wrong and was left out.
    Mistake,
    /// Something is right, but this library does not do it.
    NoEffect,
}

/// One line about the configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// How much it matters.
    pub severity: Severity,
    /// The place and the cause. It may hold any character of the user's.
    pub text: String,
}

/// The first notices of a kind, and how many there were.
#[derive(Default)]
pub struct Log {
    texts: Vec<String>,
    count: usize,
}

impl Log {
    /// Calls `cause` only for a notice that is kept, since finding the nearest name takes time.
    pub fn add<T: Display>(&mut self, place: &dyn Display, cause: impl FnOnce() -> T) {
        self.count += 1;
        if self.count <= MOST_OF_A_KIND {
            self.texts.push(truncate(&format!("{place}: {}", cause()), LONGEST_TEXT).into());
        }
    }

    pub fn into_notices(self, severity: Severity) -> impl Iterator<Item = Notice> {
        let left_out = self.count - self.texts.len();
        let last = (left_out > 0).then(|| format!("and {left_out} more like these"));
        self.texts.into_iter().chain(last).map(move |text| Notice { severity, text })
    }
}
