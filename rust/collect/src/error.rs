//! The error of a collector that cannot start.

/// Why the program cannot be profiled as asked.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The input file or `rpl_rc.xml` is invalid.
    #[error(transparent)]
    Input(#[from] rocprof_input::Problem),
    /// Any other cause, as a message for the user.
    #[error("{0}")]
    Other(String),
}
