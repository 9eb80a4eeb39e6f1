//! A comparison as text for people, as CSV and as JSON.

mod conclusion;
mod data;
mod explanation;
mod figure;
mod text;

pub use data::{write_csv, write_json};
pub use text::text;
