//! Locations in input files, and errors at them.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A file, and a line in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file, as the user named it.
    pub path: Arc<Path>,
    /// Counted from 1; 0 for the file as a whole.
    pub line: u32,
}

impl Location {
    /// The file as a whole.
    pub fn file(path: &Path) -> Self {
        Self { path: path.into(), line: 0 }
    }

    /// A problem at this location.
    pub fn problem(&self, cause: impl Into<String>) -> Problem {
        Problem { location: self.clone(), cause: cause.into() }
    }

    /// `value`, found at this location.
    pub fn with_value<T>(&self, value: T) -> Located<T> {
        Located { value, location: self.clone() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.path.display()),
            line => write!(f, "{}:{line}", self.path.display()),
        }
    }
}

/// A value and its location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located<T> {
    /// The value.
    pub value: T,
    /// Its location.
    pub location: Location,
}

/// An error in an input file, or a warning about one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct Problem {
    /// Where it is.
    pub location: Location,
    /// What is wrong.
    pub cause: String,
}

/// The start of a user's text, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> Cow<'_, str> {
    rocprof_text::truncate(text, 60)
}
