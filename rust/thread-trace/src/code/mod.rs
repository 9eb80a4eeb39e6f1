//! From an address to the instructions around it. Each function is disassembled once, on demand.

mod demangle;
mod disassemblers;
mod elf;
mod markers;
mod source_lines;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use disassemblers::Disassemblers;
use elf::Elf;
pub use elf::check_header;
use foldhash::HashMap;
use markers::Marker;
use parking_lot::{Mutex, MutexGuard};
pub use source_lines::INLINED_AT;

use crate::helper::{CodeLookupError, Helper, InstructionRun};
use crate::input::{CodeObjects, ObjectFile};
use crate::records::Pc;

/// An upper bound on the size of an instruction, in bytes.
const MAX_INSTRUCTION_SIZE: u64 = 32;

pub struct Line {
    pub address: u64,
    size: u64,
    /// Empty where the bytes could not be disassembled.
    pub text: String,
    pub source: Arc<str>,
}

pub struct Label {
    pub name: String,
    pub demangled: Option<String>,
}

/// A function. Without a label, it is a single instruction outside any function.
pub struct Function {
    pub code_object_id: u64,
    pub label: Option<Label>,
    pub lines: Vec<Line>,
}

impl Function {
    /// A placeholder for an instruction whose code is unavailable.
    pub fn missing(pc: Pc) -> Self {
        let line = Line { address: pc.address, size: 0, text: String::new(), source: "".into() };
        Self { code_object_id: pc.code_object_id, label: None, lines: vec![line] }
    }
}

/// The code of all processes, shared by the threads that decode.
pub struct Code<'a> {
    processes: &'a [CodeObjects],
    cache: Mutex<Cache<'a>>,
}

struct Cache<'a> {
    disassemblers: Disassemblers<'a>,
    /// Keyed by process and code object id. `None` if the file cannot be loaded.
    objects: HashMap<(usize, u64), Option<Object>>,
    warnings: BTreeSet<String>,
}

struct Object {
    elf: Elf,
    gpu: String,
    functions: HashMap<Range<u64>, Option<Arc<Function>>>,
}

impl<'a> Code<'a> {
    pub fn new(
        processes: &'a [CodeObjects],
        helper: &'a Helper,
        library_path: Option<&'a Path>,
    ) -> Self {
        let disassemblers = Disassemblers::new(helper, library_path);
        let cache = Cache { disassemblers, objects: HashMap::default(), warnings: BTreeSet::new() };
        Self { processes, cache: Mutex::new(cache) }
    }

    pub fn of(&self, process: usize) -> ProcessCode<'_, 'a> {
        ProcessCode { code: self, process }
    }

    pub fn into_warnings(self) -> BTreeSet<String> {
        self.cache.into_inner().warnings
    }
}

/// The code of one process.
#[derive(Clone, Copy)]
pub struct ProcessCode<'c, 'a> {
    code: &'c Code<'a>,
    process: usize,
}

impl<'c, 'a> ProcessCode<'c, 'a> {
    /// See [`CodeObjects::locate`]. The other methods expect addresses that this has resolved.
    pub fn locate(self, pc: Pc) -> Pc {
        self.code.processes[self.process].locate(pc)
    }

    fn load(self, id: u64) -> Option<(MutexGuard<'c, Cache<'a>>, &'a ObjectFile)> {
        let file = self.code.processes[self.process].files.get(&id)?;
        let mut cache = self.code.cache.lock();
        let Cache { objects, warnings, .. } = &mut *cache;
        objects.entry((self.process, id)).or_insert_with(|| {
            let warn = |cause| warnings.insert(format!("{}: {cause}", file.path.display()));
            Object::load(file).map_err(warn).ok()
        });
        Some((cache, file))
    }

    fn with_elf<T>(self, id: u64, read: impl FnOnce(&Elf) -> Option<T>) -> Option<T> {
        read(&self.load(id)?.0.objects[&(self.process, id)].as_ref()?.elf)
    }

    /// Whether that code object is there and can be read.
    pub fn has(self, id: u64) -> bool {
        self.with_elf(id, |_| Some(())).is_some()
    }

    pub fn markers(self, id: u64) -> Vec<Marker> {
        self.with_elf(id, |elf| Some(elf.markers.clone())).unwrap_or_default()
    }

    /// The name of the function that begins there.
    pub fn label_at(self, pc: Pc) -> Option<Label> {
        self.with_elf(pc.code_object_id, |elf| {
            let symbol = elf.symbol_around(pc.address)?;
            (symbol.addresses.start == pc.address).then(|| Label::new(&symbol.name))
        })
    }

    /// The function that has an instruction starting at exactly this address.
    pub fn function_at(self, pc: Pc) -> Result<Arc<Function>, CodeLookupError> {
        let (mut cache, file) =
            self.load(pc.code_object_id).ok_or(CodeLookupError::UnknownAddress)?;
        let Cache { objects, disassemblers, warnings } = &mut *cache;
        let object = objects.get_mut(&(self.process, pc.code_object_id)).and_then(Option::as_mut);
        let Object { elf, gpu, functions } = object.ok_or(CodeLookupError::LookupFailed)?;
        let mut warn = |cause| _ = warnings.insert(format!("{}: {cause}", file.path.display()));
        let mut get = |addresses: Range<u64>, name: Option<&str>| {
            let bytes = elf.bytes(&addresses).ok_or(CodeLookupError::UnknownAddress)?;
            let first = Pc { address: addresses.start, ..pc };
            let function = functions.entry(addresses).or_insert_with(|| {
                let mut instructions =
                    disassemblers.disassemble(gpu, bytes).map_err(&mut warn).ok()?;
                instructions.truncate(if name.is_some() { usize::MAX } else { 1 });
                Some(Arc::new(annotate(elf, first, name, instructions, &mut warn)))
            });
            function.clone().ok_or(CodeLookupError::LookupFailed)
        };
        if let Some(symbol) = elf.symbol_around(pc.address) {
            let function = get(symbol.addresses.clone(), Some(&symbol.name))?;
            if function.lines.binary_search_by_key(&pc.address, |line| line.address).is_ok() {
                return Ok(function);
            }
        }
        get(pc.address..pc.address.saturating_add(MAX_INSTRUCTION_SIZE), None)
    }

    /// The answer to a decoder's request.
    pub fn run_around(self, pc: Pc) -> Result<InstructionRun, CodeLookupError> {
        let pc = self.locate(pc);
        let lines = &self.function_at(pc)?.lines;
        let piece =
            |line: &Line| (line.size, Some(line.text.clone()).filter(|text| !text.is_empty()));
        Ok(InstructionRun {
            bytes_before: pc.address - lines[0].address,
            instructions: lines.iter().map(piece).collect(),
        })
    }
}

impl Label {
    fn new(name: &str) -> Self {
        Self { name: name.into(), demangled: demangle::demangle(name) }
    }

    pub fn readable(&self) -> &str {
        self.demangled.as_ref().unwrap_or(&self.name)
    }
}

impl Object {
    fn load(file: &ObjectFile) -> Result<Self, String> {
        let bytes = file.read(u64::MAX).map_err(|error| error.to_string())?;
        let elf = Elf::parse(&bytes).map_err(|error| format!("a broken ELF file: {error}"))?;
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let in_name = name.rsplit('_').find(|part| part.starts_with("gfx"));
        let gpu = elf.gpu().or_else(|number| {
            in_name.ok_or(format!(
                "its GPU number {number:#x} is unknown, and its name has no _gfx part"
            ))
        });
        Ok(Self { gpu: gpu?.into(), elf, functions: HashMap::default() })
    }
}

/// Gives each instruction its address and source.
fn annotate(
    elf: &Elf,
    first: Pc,
    name: Option<&str>,
    instructions: Vec<crate::helper::Disassembled>,
    warn: &mut impl FnMut(String),
) -> Function {
    let (mut address, mut source) = (first.address, Arc::<str>::from(""));
    let mut lines = Vec::with_capacity(instructions.len());
    for (size, text) in instructions {
        match elf.source(address) {
            Ok(Some(found)) if *found != *source => source = found.into(),
            // Code that the compiler gave line 0 stays with the line before, as in AMD's files.
            Ok(_) => {}
            Err(cause) => warn(format!("its source lines cannot be read: {cause}")),
        }
        lines.push(Line { address, size, text: text.unwrap_or_default(), source: source.clone() });
        address = address.saturating_add(size);
    }
    if let Some(line) = lines.iter().find(|line| line.text.is_empty()) {
        let place = name.unwrap_or("code outside any function");
        warn(format!(
            "the disassembler does not know the bytes at {:#x}, in {place}",
            line.address
        ));
    }
    Function { code_object_id: first.code_object_id, label: name.map(Label::new), lines }
}
