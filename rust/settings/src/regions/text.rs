//! The text form of a configuration file: `KEY = value`, one on a line.

use crate::tags::split_name;

/// Opening and closing quotes. Curly quotes appear in lines pasted from slides or web pages.
const QUOTES: [(char, char); 4] = [('\'', '\''), ('"', '"'), ('‘', '’'), ('“', '”')];

/// What one line assigns.
#[derive(Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// The key, with the `$` or `$env:` of a variable.
    pub key: &'a str,
    /// The value, without its quotes and comment.
    pub value: String,
    /// The value was in single quotes, so a `$` in it is literal.
    pub is_literal: bool,
}

/// Reads one line; `None` for a blank one or a comment.
pub fn parse_line(line: &str) -> Result<Option<Line<'_>>, String> {
    // Joining files with `cat` leaves a byte-order mark in the middle.
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let exported = line.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace));
    let line = exported.map_or(line, str::trim_start);
    let ends_key = |c: char| c.is_whitespace() || "=:,;".contains(c);
    let start = if line.starts_with("$env:") { "$env:".len() } else { 0 };
    let (key, rest) = line.split_at(line[start..].find(ends_key).map_or(line.len(), |n| start + n));
    let rest = rest.trim_start();
    let value = rest.strip_prefix(['=', ':', ',', ';']);
    let is_key = |c: char| c.is_ascii_alphanumeric() || "_-$:{}".contains(c);
    if key.is_empty() || !key.chars().all(is_key) {
        return Err(format!("expected KEY = value, found '{line}'"));
    }
    if value.is_none() && without_comment(rest).is_empty() {
        return Err(format!("expected = and a value after '{key}'"));
    }
    let value = value.unwrap_or(rest).trim_start();
    let quoted =
        QUOTES.into_iter().find_map(|(open, close)| Some((value.strip_prefix(open)?, close)));
    let Some((value, quote)) = quoted else {
        return Ok(Some(Line { key, value: without_comment(value).into(), is_literal: false }));
    };
    let (value, after) = unquote(value, quote).ok_or(format!("{key}: no closing {quote}"))?;
    match without_comment(after) {
        "" => Ok(Some(Line { key, value, is_literal: matches!(quote, '\'' | '’') })),
        more => Err(format!("{key}: '{more}' follows the closing {quote}")),
    }
}

/// `value` up to the first word that starts with `#`, and without a last `;` or `,`.
fn without_comment(value: &str) -> &str {
    let separates = |c: char| c.is_whitespace() || c == ';' || c == ',';
    let starts_word = |&at: &usize| at == 0 || value[..at].ends_with(separates);
    let comment = value.match_indices('#').map(|(at, _)| at).find(starts_word);
    value[..comment.unwrap_or(value.len())].trim_end_matches(separates).trim_start()
}

/// The text up to the closing quote, and what follows. A doubled quote stands for itself.
fn unquote(mut rest: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (piece, after) = rest.split_once(quote)?;
        value.push_str(piece);
        let Some(more) = after.strip_prefix(quote) else { return Some((value, after)) };
        value.push(quote);
        rest = more;
    }
}

/// `value` as [`parse_line`] reads it back. It must hold no line break.
pub fn quote(value: &str) -> String {
    if value.chars().all(|c| c.is_alphanumeric() || "_-+./%{}:,".contains(c))
        && !value.ends_with(',')
    {
        return value.into();
    }
    format!("'{}'", value.replace('\'', "''"))
}

/// A `$` in a value.
pub enum Reference<'a> {
    /// `$env:NAME`.
    Environment(&'a str),
    /// `${NAME}`.
    Braced(&'a str),
    /// `$NAME`, where the name may be followed by other letters.
    Bare(&'a str),
}

/// The reference that `text`, which follows a `$`, starts with, and the length it takes up.
pub fn reference(text: &str) -> Option<(Reference<'_>, usize)> {
    let name_after = |start| Some(split_name(text.strip_prefix(start)?.as_bytes()));
    if let Some((name, _)) = name_after("env:") {
        return Some((Reference::Environment(name), "env:".len() + name.len()));
    }
    if let Some((name, [b'}', ..])) = name_after("{env:") {
        return Some((Reference::Environment(name), "{env:}".len() + name.len()));
    }
    if let Some((name, [b'}', ..])) = name_after("{") {
        return Some((Reference::Braced(name), "{}".len() + name.len()));
    }
    match split_name(text.as_bytes()) {
        // `$env{X}` and `$cfg{X}` are path tags, which are expanded later.
        ("", _) | ("env" | "ENV" | "cfg" | "CFG", [b'{', ..]) => None,
        (name, _) => Some((Reference::Bare(name), name.len())),
    }
}
