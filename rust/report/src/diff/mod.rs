//! A comparison as text for people, as CSV and as JSON. [`crate::write_diff_page`] makes its page.

pub(crate) mod conclusion;
mod data;
pub(crate) mod explanation;
pub(crate) mod figure;
mod text;

pub use data::{write_csv, write_json};
pub use text::text;
