//! What a library needs to live in someone else's process: its streams, its exit, and who it is.

pub mod identity;
pub mod os;
