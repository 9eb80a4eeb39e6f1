//! Names of kernels, functions and ranges: each stored once, and escaped for each output.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Index;

use foldhash::fast::RandomState;

pub type IndexSet<T> = indexmap::IndexSet<T, RandomState>;
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, RandomState>;

/// Stands for a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(pub u32);

#[derive(Debug, Default)]
pub struct Names(IndexSet<Box<str>>);

impl Names {
    pub fn id(&mut self, name: &str) -> NameId {
        let known = self.0.get_index_of(name);
        NameId(known.unwrap_or_else(|| self.0.insert_full(name.into()).0) as u32)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl Index<NameId> for Names {
    type Output = str;

    fn index(&self, id: NameId) -> &str {
        &self.0[id.0 as usize]
    }
}

/// Many texts in one allocation, by number.
#[derive(Debug, Default)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
    }

    pub fn get(&self, number: u32) -> &str {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.joined[start..self.ends[number as usize]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|number| self.get(number))
    }

    pub fn len(&self) -> u32 {
        self.ends.len() as u32
    }
}

impl<T: AsRef<str>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut all = Self::default();
        texts.into_iter().for_each(|text| all.push(text.as_ref()));
        all
    }
}

/// Bytes as text. Those that are not UTF-8 become `\xNN`, so that different names stay different.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        let _ = write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    }
    text.into()
}

/// Appends UTF-8 text as the inside of a JSON string.
pub fn push_json(out: &mut Vec<u8>, text: &[u8]) {
    // No early exit, so that the compiler checks many bytes at once.
    if text.iter().fold(false, |any, &byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
    {
        let quoted = serde_json::Value::from(String::from_utf8_lossy(text)).to_string();
        out.extend_from_slice(&quoted.as_bytes()[1..quoted.len() - 1]);
    } else {
        out.extend_from_slice(text);
    }
}
