//! Checks of the repository itself.

mod architecture;
mod links;
mod totals;
