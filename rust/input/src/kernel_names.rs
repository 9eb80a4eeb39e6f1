//! The `kernel` filter: parts of names, any of which may be a whole signature.
//!
//! `txt2xml.sh` turns a signature's spaces into commas, which also separate the parts. Brackets and
//! the words of a signature show which commas are which.

use std::str::FromStr;

use memchr::memmem;

/// What follows a signature's parameters after a space.
const SIGNATURE_SUFFIXES: [&str; 4] = ["[clone", "(.kd)", "const::", "[abi:"];

/// The parts, each passed through [`normalize`].
#[derive(Clone, Debug, Default)]
pub struct KernelNames(Vec<Vec<u8>>);

impl KernelNames {
    /// Whether the name contains one of the parts, or there are none.
    pub fn matches(&self, name: &[u8]) -> bool {
        let name = normalize(name);
        self.0.is_empty() || self.0.iter().any(|part| memmem::find(&name, part).is_some())
    }
}

impl FromStr for KernelNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.matches('"').count() % 2 == 1 {
            return Err("a quoted kernel name has no closing quote".into());
        }
        let mut parts = Vec::new();
        for (number, piece) in text.split('"').enumerate() {
            match number % 2 {
                0 => piece.lines().for_each(|line| split(line, &mut parts)),
                _ => parts.push(piece),
            }
        }
        let parts = parts.into_iter().map(|part| normalize(part.trim().as_bytes()));
        Ok(Self(parts.filter(|part| !part.is_empty()).collect()))
    }
}

/// `text` with each run of commas and spaces as one space.
fn normalize(text: &[u8]) -> Vec<u8> {
    let words = text.split(|byte| b", \t".contains(byte)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(&b' ')
}

/// A comma that no pair of brackets encloses.
struct Comma {
    at: usize,
    /// Where the latest bracket before it opens, if one is never closed.
    unclosed: Option<usize>,
}

fn outer_commas(line: &str) -> Vec<Comma> {
    let (mut commas, mut open) = (Vec::<Comma>::new(), Vec::<(usize, char)>::new());
    for (at, character) in line.char_indices() {
        match character {
            ',' => commas.push(Comma { at, unclosed: open.last().map(|bracket| bracket.0) }),
            '(' => open.push((at, ')')),
            '<' => open.push((at, '>')),
            '[' => open.push((at, ']')),
            '{' => open.push((at, '}')),
            ')' | '>' | ']' | '}' => {
                // A `<` that is still open inside other brackets was an operator.
                while character != '>' && open.pop_if(|bracket| bracket.1 == '>').is_some() {}
                if let Some((start, _)) = open.pop_if(|bracket| bracket.1 == character) {
                    commas.truncate(commas.partition_point(|comma| comma.at < start));
                }
            }
            _ => {}
        }
    }
    commas
}

/// Adds the parts of an unquoted list.
fn split<'a>(line: &'a str, parts: &mut Vec<&'a str>) {
    const SEPARATORS: [char; 3] = [',', ' ', '\t'];
    let mut start = line.len() - line.trim_start_matches(SEPARATORS).len();
    // The end of the latest run of commas and spaces, which counts as one separator.
    let mut next = start;
    for Comma { at, unclosed } in outer_commas(line) {
        if at < next {
            continue;
        }
        let (part, rest) = (line[start..at].trim_end(), line[at..].trim_start_matches(SEPARATORS));
        next = line.len() - rest.len();
        // A truncated signature differs from a list of prefixes, such as `gemm<4,copy(`, by its
        // return type or by the spaces after its commas.
        let is_truncated = unclosed.is_some_and(|bracket| bracket >= start && bracket + 1 < at)
            && (next > at + 1 || ["void ", "void,"].iter().any(|word| part.starts_with(word)));
        let is_in_signature = part == "void"
            || SIGNATURE_SUFFIXES.iter().any(|suffix| rest.starts_with(suffix))
            || is_truncated;
        if !is_in_signature {
            parts.push(part);
            start = next;
        }
    }
    parts.push(&line[start..]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NAMES: [&str; 5] = [
        "void linalg::tile<float, 200>(float*) [clone .kd]",
        "void linalg::tile<float, 100>(float*) [clone .kd]",
        "void each<main::{lambda(int)#1}>(unsigned int, float*) (.kd)",
        "(anonymous namespace)::scale(float*, float) [clone .kd]",
        "plain.kd",
    ];

    fn kept(text: &str) -> Vec<usize> {
        let names: KernelNames = text.parse().unwrap();
        (0..NAMES.len()).filter(|&at| names.matches(NAMES[at].as_bytes())).collect()
    }

    #[test]
    fn a_pasted_name_selects_only_its_kernel_however_its_spaces_arrive() {
        for (at, name) in NAMES.into_iter().enumerate() {
            let of_script = name.replace(", ", " ").replace(' ', ",");
            for text in [name, &name.replace(' ', ","), &of_script, &format!("\"{name}\"")] {
                assert_eq!(kept(text), [at], "{text}");
                assert_eq!(kept(&format!("plain,{text},nothing"))[0], at, "{text}");
            }
        }
    }

    #[test]
    fn lists_and_names_that_were_cut_short() {
        for (text, expected) in [
            ("plain,,,void,each", &[2, 4][..]),
            ("each<,scale(", &[2, 3]),
            ("each<, scale(", &[2, 3]),
            ("each<main,plain", &[2, 4]),
            ("tile<float, 2", &[0]),
            ("void,linalg::tile<float,1", &[1]),
            ("tile<float,100>,scale(float*,float)", &[1, 3]),
            ("void", &[0, 1, 2]),
        ] {
            assert_eq!(kept(text), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(1000))]

        #[test]
        fn splitting_loses_only_separators(line in "(void|[aé, <>(){}\\[\\]]){0,16}") {
            let mut parts = Vec::new();
            split(&line, &mut parts);
            prop_assert_eq!(parts.concat().replace([',', ' '], ""), line.replace([',', ' '], ""));
        }
    }
}
