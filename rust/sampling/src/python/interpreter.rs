//! Recognises CPython among the modules, by the symbols that it exports for its extensions.

use std::ops::Range;
use std::sync::OnceLock;

use object::{Object, ObjectSymbol};

use super::layout::{Layout, SUPPORTED};
use crate::modules::{Location, Module};
use crate::{debug_file, os};

/// The first interpreter that was found, or why its frames cannot be read. A forked child keeps it.
static FOUND: OnceLock<Result<Interpreter, String>> = OnceLock::new();

pub struct Interpreter {
    pub(super) layout: Layout,
    /// The addresses of `_PyRuntime` and of three types.
    pub(super) runtime: u64,
    pub(super) code_type: u64,
    pub(super) string_type: u64,
    pub(super) bytes_type: u64,
    /// The function that runs bytecode.
    pub(super) evaluator: Range<Location>,
    /// If not, the module is a program that has the interpreter linked in, and code of its own.
    pub(super) has_own_module: bool,
}

/// Whether a file has the name of the interpreter's program or library.
pub fn is_named_python(file_name: &[u8]) -> bool {
    file_name.strip_prefix(b"lib").unwrap_or(file_name).starts_with(b"python")
}

/// The 10 of `libpython3.10.so.1.0`.
fn minor_version_in(file_name: &[u8]) -> Option<u8> {
    let (_, rest) = str::from_utf8(file_name).ok()?.split_once("python3.")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl Interpreter {
    /// This is async-signal-safe.
    pub fn current() -> Option<&'static Self> {
        FOUND.get()?.as_ref().ok()
    }

    /// A note for the user, if the process has an interpreter whose frames cannot be read.
    pub fn problem() -> Option<String> {
        FOUND.get()?.as_ref().err().cloned()
    }

    /// Looks into a module that has been discovered.
    pub fn look_in(module: &Module) {
        let name = module.path.file_name().unwrap_or_default().as_encoded_bytes();
        if FOUND.get().is_none()
            && (module.is_program() || is_named_python(name))
            && let Some(found) = Self::of(module, name)
        {
            let _ = FOUND.set(found);
        }
    }

    fn of(module: &Module, file_name: &[u8]) -> Option<Result<Self, String>> {
        const SYMBOLS: [&str; 6] = [
            "_PyEval_EvalFrameDefault",
            "_PyRuntime",
            "PyCode_Type",
            "PyUnicode_Type",
            "PyBytes_Type",
            "Py_Version",
        ];
        let mut found = [None; SYMBOLS.len()];
        debug_file::with_elf(&module.path, |elf| {
            for symbol in elf.dynamic_symbols().filter(|symbol| symbol.is_definition()) {
                if let Some(at) = SYMBOLS.iter().position(|&name| symbol.name() == Ok(name)) {
                    found[at] = Some((module.in_memory(symbol.address()), symbol.size()));
                }
            }
            Some(())
        })?;
        let [evaluator, others @ ..] = found;
        let (start, size) = evaluator?;
        let [runtime, code_type, string_type, bytes_type, version] =
            others.map(|symbol| symbol.map(|(address, _)| address));
        let describe = || {
            // `Py_Version` has been there since 3.11.
            let minor = match version {
                Some(address) => os::read_array::<4>(address)?[2],
                None => minor_version_in(file_name)?,
            };
            let bytes: [u8; 80] = os::read_array(runtime?)?;
            let words = std::array::from_fn(|at| u64::from_ne_bytes(bytes.as_chunks().0[at]));
            Some(Self {
                layout: Layout::of(minor, words)?,
                runtime: runtime?,
                code_type: code_type?,
                string_type: string_type?,
                bytes_type: bytes_type?,
                evaluator: module.locate(start)..module.locate(start.saturating_add(size)),
                has_own_module: is_named_python(file_name),
            })
        };
        let path = &module.path;
        Some(describe().ok_or_else(|| format!("no Python frames: {path:?} is not {SUPPORTED}")))
    }
}
