//! `rocprof-rs att`, with the stand-in decoders of `test/hosts` and real disassemblers.

mod code;
mod corpus;
mod damage;
mod files;
mod harness;
mod inputs;
mod libraries;
mod summary;
mod wrapper_bugs;
