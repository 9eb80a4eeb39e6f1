//! Keeps a helper running for each GPU, with the first library that knows it.

use std::collections::HashMap;
use std::path::Path;

use crate::Disassembler;
use crate::helper::{Disassembled, Helper, LOAD_TIMEOUT, Process};

pub struct Disassemblers<'a> {
    helper: &'a Helper,
    library_path: Option<&'a Path>,
    running: HashMap<String, Result<Process, String>>,
}

impl<'a> Disassemblers<'a> {
    pub fn new(helper: &'a Helper, library_path: Option<&'a Path>) -> Self {
        Self { helper, library_path, running: HashMap::new() }
    }

    pub fn disassemble(&mut self, gpu: &str, code: &[u8]) -> Result<Vec<Disassembled>, String> {
        if !self.running.contains_key(gpu) {
            self.running.insert(gpu.into(), self.start(gpu));
        }
        let process = self.running.get_mut(gpu).expect("it was just inserted");
        let process = process.as_mut().map_err(|cause| cause.clone())?;
        process.set_timeout(LOAD_TIMEOUT);
        let reply =
            process.channel.send(&code.len(), &[code]).and_then(|()| process.channel.receive());
        let instructions =
            reply.map_err(|error| format!("disassembling, {}", process.explain(&error)));
        // After a crash, the next function gets a new helper.
        instructions.inspect_err(|_| _ = self.running.remove(gpu))
    }

    fn start(&self, gpu: &str) -> Result<Process, String> {
        let (candidates, searched) = Disassembler::candidates(self.library_path);
        let mut tried = vec![format!("looked in {searched}")];
        for candidate in candidates {
            match candidate.start(self.helper, gpu) {
                Ok(process) => return Ok(process),
                Err(cause) => tried.push(cause),
            }
        }
        Err(format!(
            "no disassembler for {gpu}: {}. Install a newer comgr or LLVM, or name one with \
             --disassembler",
            tried.join("; ")
        ))
    }
}
