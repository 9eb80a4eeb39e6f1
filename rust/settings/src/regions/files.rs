//! Reads configuration files: lists of them, includes, variables, and the limits on all three.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::loader::Loader;
use super::text::{self, Reference};
use super::{json, names};
use crate::{Origin, Value, source, suggest};

/// Read from `$HOME` when `CONFIG_FILE` is not set. Each was the default of some upstream release.
const DEFAULT_FILES: [&str; 5] =
    ["omnitrace.cfg", ".omnitrace.cfg", ".omnitrace.json", ".rocprof-sys.cfg", ".rocprof-sys.json"];

const MAX_FILES: usize = 256;
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_VALUE_LENGTH: usize = 16 << 10;
const MAX_VARIABLE_NAME_LENGTH: usize = 100;

/// The variables that one text file defines.
type Defined = BTreeMap<String, String>;

/// A file that is being read.
struct OpenFile {
    path: PathBuf,
    /// The device and inode, which are the same under any name.
    identity: (u64, u64),
}

/// Reads the files that the environment selects into `loader`.
pub fn read_all(loader: &mut Loader) {
    let first = |name| loader.variables_for(&[name]).into_iter().next();
    if first("SUPPRESS_CONFIG").and_then(|(_, text)| bool::parse(&text)) == Some(true) {
        return;
    }
    let list = first("CONFIG_FILE");
    let mut reader = Reader { loader, open: Vec::new(), file_count: 0, budget: source::MAX_BYTES };
    match list {
        Some((name, list)) => reader.read_list(&list, &Origin::Variable(name)),
        None => reader.read_defaults(),
    }
}

/// Passes the files' assignments to a loader.
struct Reader<'a> {
    loader: &'a mut Loader,
    /// The stack of files being read, with the innermost last.
    open: Vec<OpenFile>,
    file_count: usize,
    /// The bytes left for the files and for the values that their variables expand to.
    budget: usize,
}

impl Reader<'_> {
    fn read_defaults(&mut self) {
        let Some(home) = self.loader.process.variable("HOME").map(PathBuf::from) else { return };
        for path in DEFAULT_FILES.map(|name| home.join(name)) {
            if path.exists() {
                self.read(&path, &Origin::Variable("HOME".into()));
            }
        }
    }

    /// Reads the files that a value of `CONFIG_FILE` names.
    fn read_list(&mut self, list: &OsStr, origin: &Origin) {
        for name in split(list, b":;") {
            if self.file_count > MAX_FILES {
                return;
            }
            // Upstream also separates names with spaces and commas, but a file name may contain
            // those.
            let whole = self.locate(name);
            let parts = || split(name, b", \t").take(MAX_FILES + 1);
            if whole.exists() || !parts().any(|part| self.locate(part).exists()) {
                self.read(&whole, origin);
            } else {
                parts().for_each(|part| self.read(&self.locate(part), origin));
            }
        }
    }

    /// A relative name is looked for in the working folder, as upstream does, and then beside the
    /// file that names it.
    fn locate(&self, name: &OsStr) -> PathBuf {
        let path = self.loader.expand(name);
        let beside = self.open.last().and_then(|file| Some(file.path.parent()?.join(&path)));
        beside.filter(|beside| !path.exists() && beside.exists()).unwrap_or(path)
    }

    fn read(&mut self, path: &Path, origin: &Origin) {
        self.file_count += 1;
        if self.file_count > MAX_FILES + 1 || path == Path::new("/dev/null") {
            return;
        }
        if let Err(cause) = self.try_read(path) {
            self.loader.mistakes.add(origin, || format!("cannot read {}: {cause}", path.display()));
        }
    }

    fn try_read(&mut self, path: &Path) -> io::Result<()> {
        let refuse = |cause: String| Err(io::Error::other(cause));
        if self.file_count > MAX_FILES {
            return refuse(format!("the limit is {MAX_FILES} files"));
        }
        let metadata = fs::metadata(path)?;
        let identity = (metadata.dev(), metadata.ino());
        if self.open.iter().any(|file| file.identity == identity) {
            // Its lines are being applied already. Generated files often name themselves.
            return Ok(());
        }
        if self.open.len() > MAX_INCLUDE_DEPTH {
            return refuse(format!("includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}"));
        }
        if !metadata.is_file() {
            // A pipe could hang the program, or take its input.
            return refuse("it is not a regular file".into());
        }
        let content = source::read(path, &mut self.budget)?;
        if content.contains('\0') {
            return refuse("it is not UTF-8 text".into());
        }
        let first = content.trim_start().chars().next();
        if first == Some('<') {
            return refuse("XML is not read; write it as KEY = value lines or as JSON".into());
        }
        self.loader.files.push(path.into());
        self.open.push(OpenFile { path: path.into(), identity });
        if first == Some('{') {
            self.read_json(path, &content);
        } else {
            self.read_text(path, &content);
        }
        self.open.pop();
        Ok(())
    }

    fn read_json(&mut self, path: &Path, content: &str) {
        let entries = json::parse(content).unwrap_or_else(|(line, cause)| {
            self.loader.mistakes.add(&Origin::File(path.into(), line), || cause);
            Vec::new()
        });
        for json::Entry { line, key, value } in entries {
            let origin = Origin::File(path.into(), line);
            match value {
                Some(value) => self.assign(&key, &value, &origin),
                None => self.loader.mistakes.add(&origin, || {
                    format!("{key}: expected {{\"value\": ...}} with text, a number or a boolean")
                }),
            }
        }
    }

    fn read_text(&mut self, path: &Path, content: &str) {
        let mut defined = Defined::new();
        for (number, line) in (1..).zip(content.lines()) {
            let origin = || Origin::File(path.into(), number);
            let outcome = match text::parse_line(line) {
                Ok(Some(line)) => self.apply_line(line, &mut defined, &origin()),
                other => other.map(drop),
            };
            if let Err(cause) = outcome {
                self.loader.mistakes.add(&origin(), || cause);
            }
        }
    }

    fn apply_line(
        &mut self,
        line: text::Line,
        defined: &mut Defined,
        origin: &Origin,
    ) -> Result<(), String> {
        let text::Line { key, mut value, is_literal } = line;
        if !is_literal {
            value = self.substitute(&value, defined).map_err(|cause| format!("{key}: {cause}"))?;
        }
        let Some(variable) = key.strip_prefix('$') else {
            self.assign(key, &value, origin);
            return Ok(());
        };
        if value.len() > MAX_VALUE_LENGTH {
            return Err(format!("{key}: {}", too_long()));
        }
        let name = match text::reference(variable).filter(|found| found.1 == variable.len()) {
            Some((Reference::Environment(name), _)) if !name.is_empty() => {
                self.loader.export(name, &value, origin);
                name
            }
            Some((Reference::Bare(name) | Reference::Braced(name), _)) if !name.is_empty() => name,
            _ => return Err(format!("'{key}' is not a valid variable name")),
        };
        defined.entry(name.into()).or_insert(value);
        Ok(())
    }

    fn assign(&mut self, key: &str, value: &str, origin: &Origin) {
        if value.contains(char::REPLACEMENT_CHARACTER) {
            self.loader.mistakes.add(origin, || format!("{key}: the value is not UTF-8"));
        } else if value.len() > MAX_VALUE_LENGTH {
            self.loader.mistakes.add(origin, || format!("{key}: {}", too_long()));
        } else if names::split_key(key).1 == "CONFIG_FILE" {
            self.read_list(value.as_ref(), origin);
        } else {
            self.loader.assign_key(key, value, origin);
        }
    }

    /// Replaces the variables in `value`. Their values are not expanded again.
    fn substitute(&mut self, value: &str, defined: &Defined) -> Result<String, String> {
        let mut result = String::new();
        let mut rest = value;
        while let Some((before, after)) = rest.split_once('$') {
            let (replacement, length) = match text::reference(after) {
                None => ("$".into(), 0),
                Some((Reference::Environment(name), length)) => {
                    (self.environment(name).unwrap_or_default(), length)
                }
                Some((Reference::Braced(name), length)) => {
                    (self.variable(name, defined).ok_or_else(|| undefined(name, defined))?, length)
                }
                Some((Reference::Bare(name), length)) => {
                    let whole = self.variable(name, defined).map(|value| (value, length));
                    let found = whole.or_else(|| longest_defined_prefix(name, defined));
                    found.ok_or_else(|| undefined(name, defined))?
                }
            };
            let left = self.budget.checked_sub(replacement.len());
            self.budget = left.unwrap_or(0);
            left.ok_or_else(|| {
                format!(
                    "variables take the files past the limit of {} MiB",
                    source::MAX_BYTES >> 20
                )
            })?;
            result.extend([before, &replacement]);
            rest = &after[length..];
        }
        Ok(result + rest)
    }

    fn variable(&self, name: &str, defined: &Defined) -> Option<String> {
        let setting = || Some(self.loader.setting_text(name)?.to_string_lossy().into_owned());
        defined.get(name).cloned().or_else(|| self.environment(name)).or_else(setting)
    }

    fn environment(&self, name: &str) -> Option<String> {
        Some(self.loader.process.variables.get(name)?.to_string_lossy().into_owned())
    }
}

/// The longest variable that `name` starts with, and its length: upstream reads `$RUN_1` as
/// `${RUN}_1`.
fn longest_defined_prefix(name: &str, defined: &Defined) -> Option<(String, usize)> {
    let mut lengths = (1..name.len().min(MAX_VARIABLE_NAME_LENGTH)).rev();
    lengths.find_map(|length| Some((defined.get(&name[..length])?.clone(), length)))
}

fn too_long() -> String {
    format!("the value is longer than the limit of {} KiB", MAX_VALUE_LENGTH >> 10)
}

fn undefined(name: &str, defined: &Defined) -> String {
    let candidates = defined.keys().map(String::as_str).take(100);
    format!("${name} is not defined{}", suggest::hint(name, suggest::close_match(name, candidates)))
}

fn split<'a>(list: &'a OsStr, separators: &'a [u8]) -> impl Iterator<Item = &'a OsStr> {
    let names = list.as_bytes().split(|byte| separators.contains(byte)).map(<[u8]>::trim_ascii);
    names.filter(|name| !name.is_empty()).map(OsStr::from_bytes)
}
