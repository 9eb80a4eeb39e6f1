//! Checks of the repository itself.

mod architecture;
mod totals;
