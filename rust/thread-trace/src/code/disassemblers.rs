//! Keeps a helper running for each GPU, with the first library that knows it.

use std::collections::HashMap;
use std::path::Path;

use crate::Disassembler;
use crate::helper::{Helper, LOADING_TIME, Piece, Process};

pub struct Disassemblers<'a> {
    helper: &'a Helper,
    named: Option<&'a Path>,
    running: HashMap<String, Result<Process, String>>,
}

impl<'a> Disassemblers<'a> {
    pub fn new(helper: &'a Helper, named: Option<&'a Path>) -> Self {
        Self { helper, named, running: HashMap::new() }
    }

    pub fn disassemble(&mut self, gpu: &str, code: &[u8]) -> Result<Vec<Piece>, String> {
        let mut process = self.running.remove(gpu).unwrap_or_else(|| self.start(gpu));
        let running = match &mut process {
            Ok(running) => running,
            Err(cause) => {
                let cause = cause.clone();
                self.running.insert(gpu.into(), process);
                return Err(cause);
            }
        };
        running.allow(LOADING_TIME);
        let answer =
            running.channel.send(&code.len(), &[code]).and_then(|()| running.channel.receive());
        // After a crash, the next function gets a new helper.
        let pieces =
            answer.map_err(|error| format!("disassembling, {}", running.explain(&error)))?;
        self.running.insert(gpu.into(), process);
        Ok(pieces)
    }

    fn start(&self, gpu: &str) -> Result<Process, String> {
        let (candidates, places) = Disassembler::candidates(self.named);
        let mut tried = vec![format!("looked in {places}")];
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
