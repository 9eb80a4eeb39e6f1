//! Messages from loading the configuration, limited in number and length.

use std::fmt::Display;

use rocprof_text::truncate;

/// Without a limit, a file that is not a configuration would give a message for each line.
const MAX_NOTICES: usize = 50;
const MAX_NOTICE_LENGTH: usize = 1000;

/// How much a notice matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Something is invalid and was ignored.
    Mistake,
    /// Something is valid, but this library does not implement it.
    NoEffect,
}

/// One line about the configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// How much it matters.
    pub severity: Severity,
    /// The location and the cause. It may contain control characters from the user's file.
    pub text: String,
}

/// The first notices of a kind, and how many there were.
#[derive(Default)]
pub struct NoticeList {
    texts: Vec<String>,
    count: usize,
}

impl NoticeList {
    /// Calls `cause` only for a notice that is kept, since finding the nearest name takes time.
    pub fn add<T: Display>(&mut self, place: &dyn Display, cause: impl FnOnce() -> T) {
        self.count += 1;
        if self.count <= MAX_NOTICES {
            self.texts.push(truncate(&format!("{place}: {}", cause()), MAX_NOTICE_LENGTH).into());
        }
    }

    pub fn into_notices(self, severity: Severity) -> impl Iterator<Item = Notice> {
        let left_out = self.count - self.texts.len();
        let last = (left_out > 0).then(|| format!("and {left_out} more like these"));
        self.texts.into_iter().chain(last).map(move |text| Notice { severity, text })
    }
}
