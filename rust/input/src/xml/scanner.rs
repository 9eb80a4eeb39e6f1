//! Splits pseudo-XML into tags and includes.

use std::path::Path;
use std::sync::Arc;

use super::{Attribute, Element};
use crate::problem::excerpt;
use crate::{Location, Problem};

pub enum Token<'a> {
    Open { element: Element, closed: bool },
    Close(String, Location),
    Include(&'a str, Location),
}

pub struct Scanner<'a> {
    rest: &'a str,
    location: Location,
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.:".contains(c)
}

fn ends_tag(text: &str) -> bool {
    text.starts_with('>') || text.starts_with("/>")
}

/// Whether `text` starts with `name=`.
fn starts_attribute(text: &str) -> bool {
    let after_name = text.trim_start_matches(is_name_char);
    after_name.len() < text.len() && after_name.trim_start().starts_with('=')
}

/// The character that an entity or backslash escape at the start of `text` stands for, and its
/// length. Anything else is literal: kernel names have `&`, and regular expressions have `\`.
fn escape(text: &str) -> Option<(char, usize)> {
    match text.as_bytes() {
        [b'\\', escaped @ (b'\\' | b'"'), ..] => Some((char::from(*escaped), 2)),
        [b'&', ..] => {
            let end = text.bytes().take(10).position(|byte| byte == b';')?;
            let character = match &text[1..end] {
                "lt" => '<',
                "gt" => '>',
                "amp" => '&',
                "quot" => '"',
                "apos" => '\'',
                name => char::from_u32(match name.strip_prefix("#x") {
                    Some(hex) => u32::from_str_radix(hex, 16).ok()?,
                    None => name.strip_prefix('#')?.parse().ok()?,
                })?,
            };
            Some((character, end + 1))
        }
        _ => None,
    }
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, path: Arc<Path>) -> Self {
        Self { rest: text, location: Location { path, line: 1 } }
    }

    pub fn next_token(&mut self) -> Result<Option<Token<'a>>, Problem> {
        loop {
            self.take_while(char::is_whitespace);
            let location = self.location.clone();
            if self.rest.is_empty() {
                return Ok(None);
            } else if self.rest.starts_with('#') {
                if let Some(name) = self.comment_or_include(&location)? {
                    return Ok(Some(Token::Include(name, location)));
                }
            } else if self.eat("<!--") {
                self.skip_past("-->", &location)?;
            } else if self.eat("<?") {
                self.skip_past("?>", &location)?;
            } else if self.eat("<!") {
                self.skip_past(">", &location)?;
            } else if self.eat("</") {
                let tag = self.name("an element's name after '</'")?;
                self.skip_space_and_comments();
                if !self.eat(">") {
                    return Err(self.unexpected("'>'"));
                }
                return Ok(Some(Token::Close(tag, location)));
            } else if self.eat("<") {
                return self.opening_tag(location).map(Some);
            } else {
                return Err(self.unexpected("an element such as <metric ...>"));
            }
        }
    }

    fn comment_or_include(&mut self, location: &Location) -> Result<Option<&'a str>, Problem> {
        let line = self.take_while(|c| c != '\n');
        let Some(rest) = line.strip_prefix("#include").map(str::trim_start) else {
            return Ok(None);
        };
        let closing = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => quote,
            Some('<') => '>',
            _ => return Ok(None),
        };
        let unclosed = || location.problem("the name after #include has no closing quote");
        Ok(Some(rest[1..].split_once(closing).ok_or_else(unclosed)?.0))
    }

    fn opening_tag(&mut self, location: Location) -> Result<Token<'a>, Problem> {
        let tag = self.name("an element's name after '<'")?;
        let mut element = Element { tag, location, attributes: vec![], children: vec![] };
        loop {
            self.skip_space_and_comments();
            if ends_tag(self.rest) {
                let closed = self.eat("/");
                self.eat(">");
                return Ok(Token::Open { element, closed });
            }
            if self.rest.is_empty() {
                return Err(element
                    .location
                    .problem(format!("<{} has no '>'", excerpt(&element.tag))));
            }
            if !starts_attribute(self.rest) {
                return Err(self.unexpected("name=value or '>' (quote a value that has spaces)"));
            }
            element.attributes.push(self.attribute()?);
        }
    }

    fn attribute(&mut self) -> Result<Attribute, Problem> {
        let location = self.location.clone();
        let name = self.name("an attribute")?;
        self.take_while(char::is_whitespace);
        self.eat("=");
        let before = self.rest.len();
        self.skip_space_and_comments();
        let value = match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => self.quoted_value(quote).ok_or_else(|| {
                location.problem(format!("the value of '{}' has no closing quote", excerpt(&name)))
            })?,
            _ if self.rest.len() < before && starts_attribute(self.rest) => String::new(),
            _ => self.bare_value(),
        };
        Ok(Attribute { name, value, location })
    }

    /// A quote ends the value only if the tag can continue after it, so `""f(int)""` keeps its
    /// inner pair.
    fn quoted_value(&mut self, quote: char) -> Option<String> {
        self.advance(1);
        let mut value = String::new();
        // Of an inner pair, the second quote never ends the value.
        let mut in_pair = false;
        loop {
            if let Some((character, length)) = escape(self.rest) {
                value.push(character);
                self.advance(length);
                continue;
            }
            let character = self.rest.chars().next()?;
            self.advance(character.len_utf8());
            if character == quote {
                let tag_continues = self.rest.is_empty()
                    || self.rest.starts_with(|c: char| c.is_whitespace() || c == '#')
                    || ends_tag(self.rest)
                    || starts_attribute(self.rest);
                if tag_continues && !in_pair {
                    return Some(value);
                }
                in_pair = !in_pair;
            } else if character == '\n' && in_pair {
                return None;
            }
            value.push(character);
        }
    }

    /// Reads up to white space, a comment or the end of the tag. A `>` that closes a `<` in the
    /// value does not end the tag.
    fn bare_value(&mut self) -> String {
        let mut depth = 0_usize;
        let end = self.rest.char_indices().find(|&(at, c)| {
            let is_end = c.is_whitespace() || c == '#' || depth == 0 && ends_tag(&self.rest[at..]);
            depth = (depth + usize::from(c == '<')).saturating_sub(usize::from(c == '>'));
            is_end
        });
        self.advance(end.map_or(self.rest.len(), |(at, _)| at)).into()
    }

    fn name(&mut self, expected: &str) -> Result<String, Problem> {
        match self.take_while(is_name_char) {
            "" => Err(self.unexpected(expected)),
            name => Ok(name.to_ascii_lowercase()),
        }
    }

    fn skip_space_and_comments(&mut self) {
        self.take_while(char::is_whitespace);
        while self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
            self.take_while(char::is_whitespace);
        }
    }

    fn skip_past(&mut self, end: &str, start: &Location) -> Result<(), Problem> {
        let missing = || start.problem(format!("this comment or declaration has no '{end}'"));
        self.advance(self.rest.find(end).ok_or_else(missing)? + end.len());
        Ok(())
    }

    fn unexpected(&self, expected: &str) -> Problem {
        self.location.problem(match self.rest.lines().next() {
            Some("") | None => format!("expected {expected}, found the end of the line"),
            Some(line) => format!("expected {expected}, found '{}'", excerpt(line)),
        })
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.location.line += taken.matches('\n').count() as u32;
        self.rest = rest;
        taken
    }
}
