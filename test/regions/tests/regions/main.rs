//! The region library as it is installed, under C, C++ and Rust programs.

mod full_disk;
mod guest;
mod interface;
mod linking;
mod matching;
mod mpi;
mod profile;
mod ranks;
mod recovery;
mod settings;
mod streaming;
mod system;
