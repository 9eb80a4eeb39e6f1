//! rocprof's pseudo-XML, and ordinary XML as far as input files need it.
//!
//! The dialect has bare values, `#` comments, `#include "file"` and elements that are never
//! closed, and `txt2xml.sh` puts quotes inside quoted values. XML parsers reject such files, or
//! read the commented-out parts as live, so this one is written by hand.

mod scanner;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use scanner::{Scanner, Token};

use crate::problem::excerpt;
use crate::{Location, Problem, source};

/// How deeply elements may nest. AMD's files go three deep.
pub const MAX_DEPTH: usize = 64;
/// How many files one input may include in all.
pub const MAX_INCLUDES: usize = 256;

/// An element and what is inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    /// Its name, in lower case.
    pub tag: String,
    /// Where it opens.
    pub location: Location,
    /// Its attributes, in file order.
    pub attributes: Vec<Attribute>,
    /// The elements inside it.
    pub children: Vec<Element>,
}

/// One `name=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    /// Its name, in lower case.
    pub name: String,
    /// Its value, without quotes and escapes.
    pub value: String,
    /// Its location.
    pub location: Location,
}

impl Element {
    /// The last attribute of this name.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().rfind(|attribute| attribute.name == name)
    }
}

/// Whether an attribute is one that XML tools put on a root element.
pub(crate) fn is_preamble(name: &str) -> bool {
    name == "version" || name.starts_with("xml") || name.starts_with("xsi:")
}

/// `text` as a quoted value, with entities for whatever a reader could take for syntax.
pub(crate) fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '&' | '\\' | '<' | '>' | '\0'..='\x1f' => format!("&#{};", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// `elements` and all inside them, in file order.
pub fn descendants(elements: &[Element]) -> Vec<&Element> {
    let mut found = Vec::new();
    let mut pending: Vec<&Element> = elements.iter().rev().collect();
    while let Some(element) = pending.pop() {
        found.push(element);
        pending.extend(element.children.iter().rev());
    }
    found
}

/// Reads the top-level elements of a file and of those it includes.
pub fn read(path: &Path) -> Result<Vec<Element>, Problem> {
    let mut reader = Reader::default();
    reader.read_file(path, &Location::file(path))?;
    Ok(reader.top)
}

/// Like [`read`], for text in memory. `path` is used in messages and to resolve includes.
pub fn parse(text: &str, path: &Path) -> Result<Vec<Element>, Problem> {
    let mut reader = Reader::default();
    reader.read_text(text, path.into())?;
    Ok(reader.top)
}

struct Reader {
    top: Vec<Element>,
    open: Vec<Element>,
    /// The files being read, outermost first.
    including: Vec<PathBuf>,
    includes: usize,
    byte_budget: usize,
}

impl Default for Reader {
    fn default() -> Self {
        let byte_budget = source::MAX_BYTES;
        Self { top: vec![], open: vec![], including: vec![], includes: 0, byte_budget }
    }
}

impl Reader {
    fn read_file(&mut self, path: &Path, named_at: &Location) -> Result<(), Problem> {
        let text = source::read(path, &mut self.byte_budget).map_err(|error| {
            named_at.problem(match named_at.line {
                0 => format!("cannot be read: {error}"),
                _ => format!("cannot include '{}': {error}", path.display()),
            })
        })?;
        // A pipe has no canonical path, and cannot include itself either.
        let identity = path.canonicalize().unwrap_or_else(|_| path.into());
        if self.including.contains(&identity) {
            let cause = format!("include cycle: '{}' is already being read", path.display());
            return Err(named_at.problem(cause));
        }
        self.including.push(identity);
        self.read_text(&text, path.into())?;
        self.including.pop();
        Ok(())
    }

    fn read_text(&mut self, text: &str, path: Arc<Path>) -> Result<(), Problem> {
        let outside = self.open.len();
        let mut scanner = Scanner::new(text, path);
        while let Some(token) = scanner.next_token()? {
            match token {
                Token::Include(name, location) => self.include(name, &location)?,
                Token::Open { element, closed } => {
                    if self.open.len() == MAX_DEPTH {
                        let cause = format!("elements nest more than {MAX_DEPTH} deep");
                        return Err(element.location.problem(cause));
                    }
                    self.open.push(element);
                    self.close_down_to(self.open.len() - usize::from(closed));
                }
                Token::Close(tag, location) => {
                    let found = self.open[outside..].iter().rposition(|open| open.tag == tag);
                    let stray =
                        || format!("the closing tag </{}> matches no open element", excerpt(&tag));
                    self.close_down_to(outside + found.ok_or_else(|| location.problem(stray()))?);
                }
            }
        }
        self.close_down_to(outside);
        Ok(())
    }

    fn include(&mut self, name: &str, location: &Location) -> Result<(), Problem> {
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(location.problem(format!("more than {MAX_INCLUDES} files are included")));
        }
        self.read_file(&location.path.parent().unwrap_or("".as_ref()).join(name), location)
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some(element) = self.open.pop()
        {
            self.open.last_mut().map_or(&mut self.top, |parent| &mut parent.children).push(element);
        }
    }
}

#[cfg(test)]
mod tests;
