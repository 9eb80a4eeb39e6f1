//! The `.txt` input: lines of `key: values`, where each `pmc` line is one run of the program.

use std::path::Path;

use crate::problem::excerpt;
use crate::xml::Attribute;
use crate::{FilterKind, Located, Location, Problem, Request, source, suggest};

const KEYS: [&str; 9] = [
    "pmc",
    "hip",
    "hsa",
    "range",
    "gpu",
    "kernel",
    "kernel_include",
    "kernel_exclude",
    "kernel_calls",
];

/// What one line asks a run of the program to collect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pass {
    /// `pmc:` and its counters.
    Counters(String),
    /// `hip:` and the functions for roctracer to trace.
    HipCalls(String),
    /// `hsa:` and the functions for roctracer to trace.
    HsaCalls(String),
}

/// A whole `.txt` input.
#[derive(Clone, Debug, Default)]
pub struct TextInput {
    /// The passes, in file order.
    pub passes: Vec<Located<Pass>>,
    /// The filters, which apply to every pass, and the warnings about the file.
    common: Request,
}

impl TextInput {
    /// What `pass` asks of the tool library.
    pub fn request(&self, pass: Option<&Located<Pass>>) -> Result<Request, Problem> {
        let mut request = self.common.clone();
        if let Some(Located { value: Pass::Counters(names), location }) = pass {
            request.apply(&attribute("name", names.clone(), location))?;
        }
        Ok(request)
    }
}

/// Whether the file is a `.txt` input, and not XML.
pub fn has_txt_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt"))
}

/// Reads a file.
pub fn read(path: &Path) -> Result<TextInput, Problem> {
    let whole = Location::file(path);
    let text = source::read(path, &mut { source::MAX_BYTES });
    parse(&text.map_err(|error| whole.problem(format!("cannot be read: {error}")))?, path)
}

/// Like [`read`], for text in memory. `path` is used in messages.
pub fn parse(text: &str, path: &Path) -> Result<TextInput, Problem> {
    let mut input = TextInput::default();
    let mut location = Location::file(path);
    for line in text.lines() {
        location.line += 1;
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (key, value) = line.split_once(':').unwrap_or((line, ""));
        let key = key.trim_end().to_ascii_lowercase();
        let listed = || value.split('#').next().unwrap_or_default().trim().to_owned();
        let mut filter = |kind: FilterKind, value| {
            input.common.apply(&attribute(kind.attribute(), value, &location))
        };
        match key.as_str() {
            "pmc" => input.passes.push(location.with_value(Pass::Counters(listed()))),
            "hip" => input.passes.push(location.with_value(Pass::HipCalls(listed()))),
            "hsa" => input.passes.push(location.with_value(Pass::HsaCalls(listed()))),
            "range" => filter(FilterKind::Range, listed())?,
            "gpu" => filter(FilterKind::Gpu, listed())?,
            "kernel_calls" => filter(FilterKind::Calls, listed())?,
            "kernel" => filter(FilterKind::Kernel, words(value).join(","))?,
            "kernel_include" => filter(FilterKind::Include, words(value).join(" "))?,
            "kernel_exclude" => filter(FilterKind::Exclude, words(value).join(" "))?,
            _ => input.common.warn(&location, || {
                let hint = suggest::hint(&key, KEYS);
                format!("this line is ignored, because '{}' is not a key{hint}", excerpt(&key))
            }),
        }
    }
    Ok(input)
}

fn attribute(name: &str, value: String, location: &Location) -> Attribute {
    Attribute { name: name.into(), value, location: location.clone() }
}

/// The words before a comment. Within a word, as in `lambda(int)#2`, or in quotes, `#` is text.
fn words(text: &str) -> Vec<&str> {
    let mut quoted = false;
    let words = text.split(|c: char| {
        quoted ^= c == '"';
        !quoted && c.is_whitespace()
    });
    words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(text: &str) -> TextInput {
        parse(text, "in.txt".as_ref()).unwrap()
    }

    #[test]
    fn passes_keep_their_order_and_share_the_filters() {
        let input =
            input("# runs\n  PMC : B, A # two\n\nhip: hipFree\npmc:C\nRange: 1 : 3\ngpu:\n");
        let passes: Vec<_> = (input.passes.iter())
            .map(|pass| {
                let request = input.request(Some(pass)).unwrap();
                assert_eq!(request.filters.dispatches, "1:3".parse().ok());
                assert_eq!(request.filters.gpus, None);
                request.counters.into_iter().map(|name| name.value).collect::<Vec<_>>()
            })
            .collect();
        assert_eq!(passes, [vec!["B", "A"], vec![], vec!["C"]]);
    }

    #[test]
    fn kernel_names() {
        for (line, expected) in [
            ("kernel: lambda(int)#2 # the second", "lambda(int)#2"),
            ("kernel: \"void gemm #1\" other", "\"void gemm #1\",other"),
            ("kernel: foo(float *, int) *", "foo(float,*,,int),*"),
        ] {
            let request = input(line).request(None).unwrap();
            assert_eq!(request.filters.text(FilterKind::Kernel), Some(expected));
        }
    }

    #[test]
    fn a_misspelt_key_is_reported_with_its_line() {
        let request = input("pmc: A\nkernels: k1").request(None).unwrap();
        assert_eq!(
            request.warnings[0].to_string(),
            "in.txt:2: this line is ignored, because 'kernels' is not a key; the nearest is 'kernel'"
        );
    }
}
