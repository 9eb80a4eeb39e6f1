//! A comparison as text for people, as CSV, as JSON and as a page.

pub(crate) mod conclusion;
mod data;
pub(crate) mod explanation;
pub(crate) mod figure;
mod text;

pub use crate::html::diff::write_html;
pub use data::{write_csv, write_json};
pub use text::text;
