//! Names and lines for addresses, from a module's DWARF, or else its symbols.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::panic;
use std::path::Path;
use std::sync::Arc;

use addr2line::Loader;
use foldhash::{HashMap, HashSet};

use crate::code_map::CodeMap;
use crate::modules::{HEADER_BYTES, Location};
use crate::python::Line;
use crate::{debug_file, runtimes};

/// A file and a line.
type Source = (Arc<str>, u32);

/// A function in a call stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Its demangled name or, without a symbol, its file and offset, such as `libm.so.6+0x2f40`. A
    /// name in square brackets is a placeholder.
    pub function: Arc<str>,
    /// The path of its program or library.
    pub module: Option<Arc<str>>,
    /// The source file and line that it was executing.
    pub source: Option<(Arc<str>, u32)>,
    /// Whether it was inlined into its caller.
    pub is_inlined: bool,
    /// Whether it is a Python function. Its name then has its place too: `load (train.py:12)`.
    pub is_python: bool,
    /// Whether it belongs to a language's standard library, to ROCm's or MPI's runtime, or to us.
    pub is_runtime: bool,
}

impl Frame {
    fn placeholder(function: &str) -> Self {
        Self {
            function: function.into(),
            module: None,
            source: None,
            is_inlined: false,
            is_python: false,
            is_runtime: true,
        }
    }
}

/// The frames at each of these locations of one module, innermost first.
pub fn name(locations: &[Location], code: &CodeMap, notes: &mut Vec<String>) -> Vec<Vec<Frame>> {
    if locations[0].module() == Location::PYTHON {
        let frame = |it: &Location| code.python_lines.get(it.address() as usize).map(Line::frame);
        let unknown = || Frame::placeholder("[unknown code]");
        return locations.iter().map(|it| vec![frame(it).unwrap_or_else(unknown)]).collect();
    }
    let Some(module) = code.modules.get(&locations[0].module()) else {
        let text = |location| match location {
            Location::UNKNOWN_CALLERS => "[unknown callers]",
            Location::NOT_SAMPLED => "[not sampled]",
            _ => "[unknown code]",
        };
        return locations.iter().map(|&it| vec![Frame::placeholder(text(it))]).collect();
    };
    let path = module.path();
    let name_with = |readers: &[Loader]| {
        let mut symboliser = Symboliser::new(&path, code, readers);
        locations.iter().map(|&location| symboliser.frames(location)).collect()
    };
    let from_files =
        panic::catch_unwind(|| open(&path, &module.header).map(|readers| name_with(&readers)));
    from_files.unwrap_or_else(|_| Err("its debug information is damaged".into())).unwrap_or_else(
        |cause| {
            let note = format!("no names for {path:?}: {cause}");
            notes.extend((!notes.contains(&note)).then_some(note));
            name_with(&[])
        },
    )
}

/// Opens the module's separate debug file, if it has one, and the module itself.
fn open(module: &Path, first_bytes: &[u8]) -> Result<Vec<Loader>, String> {
    if !module.is_absolute() {
        return Ok(vec![]);
    }
    let is_same = |path: &&Path| {
        let mut header = [0; HEADER_BYTES];
        let read = File::open(path).and_then(|file| file.read_exact_at(&mut header, 0));
        read.is_ok() && header == first_bytes
    };
    // The kernel still has the program if it was rebuilt during the run.
    let paths = [module, Path::new("/proc/thread-self/exe")];
    let path = paths
        .into_iter()
        .find(is_same)
        .ok_or("it was changed or removed during the run or since")?;
    let load = |path: &Path| Loader::new_with_sup(path, debug_file::supplement(path));
    let separate = debug_file::find(path, module).and_then(|path| load(&path).ok());
    let own = load(path).map_err(|error| error.to_string())?;
    Ok(separate.into_iter().chain([own]).collect())
}

struct Symboliser<'a> {
    module: &'a Path,
    code: &'a CodeMap,
    path: Arc<str>,
    readers: &'a [Loader],
    demangled: HashMap<String, Arc<str>>,
    files: HashSet<Arc<str>>,
}

impl<'a> Symboliser<'a> {
    fn new(module: &'a Path, code: &'a CodeMap, readers: &'a [Loader]) -> Self {
        let path = module.to_string_lossy().into();
        Self {
            module,
            code,
            path,
            readers,
            demangled: HashMap::default(),
            files: HashSet::default(),
        }
    }

    fn demangle(&mut self, name: &str) -> Arc<str> {
        let demangle = || {
            // To the user, a symbol version (`@GLIBC_2.2.5`) or a compiler's clone (`.cold`,
            // `.isra.0`) is the same function.
            const COPIES: [&str; 7] =
                ["@", ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."];
            // glibc's debug files have the names by which it calls its own functions.
            let name = name.strip_prefix("__GI_").unwrap_or(name);
            let end = COPIES.iter().filter_map(|mark| name.find(mark)).min();
            addr2line::demangle_auto(name[..end.unwrap_or(name.len())].into(), None).into()
        };
        self.demangled.entry(name.into()).or_insert_with(demangle).clone()
    }

    fn source(&mut self, location: addr2line::Location) -> Option<(Arc<str>, u32)> {
        let file = location.file?;
        if !self.files.contains(file) {
            self.files.insert(file.into());
        }
        Some((self.files.get(file)?.clone(), location.line?))
    }

    fn frames(&mut self, location: Location) -> Vec<Frame> {
        let (readers, address) = (self.readers, location.address());
        let symbol = readers.iter().find_map(|reader| reader.find_symbol(address));
        let mut frames = vec![];
        if let Some(mut found) = readers.first().and_then(|it| it.find_frames(address).ok()) {
            while let Ok(Some(frame)) = found.next() {
                let name = frame.function.as_ref().and_then(|name| name.raw_name().ok());
                let source = frame.location.and_then(|location| self.source(location));
                frames.push((name.map(|name| name.into_owned()), source));
            }
        }
        // For the outermost function, prefer the symbol. DWARF leaves out the scope of a C++
        // function with internal linkage.
        let (name, source) = frames.pop().unwrap_or_default();
        let is_mangled = |symbol: &&str| symbol.starts_with("_Z");
        let name = symbol.filter(is_mangled).or(name.as_deref()).or(symbol);
        frames.push((name.map(String::from), source));

        let inlined = frames.len() - 1;
        let frame = |(index, (name, source)): (usize, (Option<String>, Option<Source>))| {
            let function = match name {
                Some(name) => self.demangle(&name),
                None => self.place(location).into(),
            };
            let file = source.as_ref().map(|(file, _)| &**file);
            Frame {
                is_runtime: runtimes::has_native(self.module, &function, file),
                function,
                module: Some(self.path.clone()),
                source,
                is_inlined: index < inlined,
                is_python: false,
            }
        };
        frames.into_iter().enumerate().map(frame).collect()
    }

    fn place(&self, location: Location) -> String {
        let file = self.module.file_name().unwrap_or_default().display();
        if !self.module.is_absolute() {
            return file.to_string();
        }
        let start = self.code.function_starts.get(&location).copied();
        format!("{file}+{:#x}", start.unwrap_or(location.address()))
    }
}
