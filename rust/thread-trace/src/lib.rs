//! Thread traces to statistics and viewer files.
