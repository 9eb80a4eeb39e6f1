//! Which parts of a kernel's name say what it does, and which only tell its instances apart.

use foldhash::HashMap;

use crate::families::template_name;

/// Template arguments that choose a precision or a variant, in lower case and without digits.
const SCALAR_WORDS: [&str; 21] = [
    "bfloat",
    "bool",
    "char",
    "const",
    "double",
    "false",
    "float",
    "half",
    "hip_bfloat",
    "int",
    "l",
    "ll",
    "long",
    "short",
    "signed",
    "true",
    "u",
    "ul",
    "ull",
    "unsigned",
    "void",
];
/// Parts of the names of templates that run whatever functor they are given.
const LAUNCHERS: [&str; 10] = [
    "elementwise",
    "parallel_launch",
    "forall",
    "for_each",
    "launch_global",
    "kernel_agent",
    "kentry",
    "multi_tensor_apply",
    "at::native::reduce_kernel",
    "transform_kernel",
];
/// What the demanglers put before the number of a lambda.
const LAMBDA_MARKS: [&str; 3] = ["#", "'lambda", "$_"];

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

fn is_in_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Tensile's names begin with the layout of three matrices and their types. Tuning parameters follow.
fn tensile_problem(name: &str) -> Option<&str> {
    let problem = &name[name.find("Cijk_")?..];
    Some(problem.match_indices('_').nth(3).map_or(problem, |(end, _)| &problem[..end]))
}

/// Triton adds tuning constants such as `_BLOCK_M_64`, or a list of arguments such as `_0d1d2de`.
fn without_triton_suffix(name: &str) -> &str {
    let ends = ["_BLOCK_", "_0d1"].iter().filter_map(|suffix| name.find(suffix));
    &name[..ends.min().unwrap_or(name.len())]
}

/// A generated kernel's name without the number that its compiler counts up, or the place in its file.
fn generated_name(name: &str) -> Option<&str> {
    if let Some(place) = name.strip_prefix("__omp_offloading_") {
        let function = place.splitn(3, '_').nth(2)?;
        return Some(function.rsplit_once("_l").map_or(function, |(function, _)| function));
    }
    let is_numbered = name.starts_with("triton_") || name.contains("fusion");
    let stem = name.trim_end_matches(is_digit);
    is_numbered.then(|| stem.strip_suffix(['_', '.']).unwrap_or(name))
}

/// What all instances of a kernel have in common.
pub fn stem(name: &str) -> &str {
    let template = template_name(name);
    // Compilers mark the copies that they make with suffixes such as `.intern.1f2e`.
    let template = template.split_once('.').map_or(template, |(function, _)| function);
    let template = without_triton_suffix(template);
    tensile_problem(template).or_else(|| generated_name(template)).unwrap_or(template)
}

/// The name without the numbers that shift when other code is added. `None` if it has none.
pub fn without_ordinals(name: &str) -> Option<String> {
    if !LAMBDA_MARKS.iter().any(|mark| name.contains(mark)) {
        return generated_name(without_triton_suffix(name)).map(String::from);
    }
    let mut kept = String::new();
    for c in name.chars() {
        if !is_digit(c) || !LAMBDA_MARKS.iter().any(|mark| kept.ends_with(mark)) {
            kept.push(c);
        }
    }
    Some(kept)
}

/// The names and numbers in a name. Underscores part them only where no brackets do.
fn tokens(name: &str) -> Vec<&str> {
    let is_flat = !name.contains(['<', '(']);
    let is_between = |c: char| !is_in_identifier(c) && c != '#' || is_flat && c == '_';
    name.split(is_between).filter(|token| !token.is_empty()).collect()
}

/// A name, taken apart for comparing it with others of its stem.
pub struct Instance<'a> {
    tokens: Vec<&'a str>,
    /// The classes and functions among its template arguments, sorted.
    words: Vec<String>,
    /// Whether its template arguments are the code that it runs.
    pub is_launcher: bool,
}

impl<'a> Instance<'a> {
    pub fn of(name: &'a str) -> Self {
        let template = template_name(name);
        let is_launcher = LAUNCHERS.iter().any(|part| template.contains(part));
        let arguments = name.split_once(template).map_or("", |(_, rest)| rest);
        let mut words = Vec::new();
        for piece in arguments.split_inclusive(|c| is_digit(c) || !is_in_identifier(c)) {
            let word = piece.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
            // Namespaces are left out, because libraries move their classes between releases.
            if !word.is_empty() && !piece.ends_with(':') && !SCALAR_WORDS.contains(&word.as_str()) {
                words.push(word);
            }
        }
        words.sort_unstable();
        words.dedup();
        // Two solutions of one GEMM differ in dozens of parameters, so counting them says nothing.
        let tokens = if tensile_problem(name).is_some() { Vec::new() } else { tokens(name) };
        Self { tokens, words, is_launcher }
    }

    /// Whether the names differ only in numbers, truth values and arithmetic types.
    pub fn has_words_of(&self, other: &Self) -> bool {
        self.words == other.words
    }

    /// About how many tokens differ.
    pub fn distance(&self, other: &Self) -> usize {
        let (own, other) = (&self.tokens, &other.tokens);
        let forwards = own.iter().zip(other);
        if own.len() == other.len() {
            return forwards.filter(|(a, b)| a != b).count();
        }
        let backwards = own.iter().rev().zip(other.iter().rev());
        let same = forwards.take_while(|(a, b)| a == b).count()
            + backwards.take_while(|(a, b)| a == b).count();
        own.len().max(other.len()) - same.min(own.len().min(other.len()))
    }
}

/// The parts of the old name that the new one lacks, each with what took its place, or nothing.
pub fn changes(old: &str, new: &str) -> Vec<[String; 2]> {
    let (old, new) = (tokens(old), tokens(new));
    if old.len() == new.len() {
        let differing = old.iter().zip(&new).filter(|(old, new)| old != new);
        let once: rocprof_model::IndexSet<_> = differing.collect();
        return once.into_iter().map(|(old, new)| [old.to_string(), new.to_string()]).collect();
    }
    let only_in = |own: &[&str], other: &[&str]| {
        let mut unmatched = HashMap::<_, isize>::default();
        other.iter().for_each(|&token| *unmatched.entry(token).or_default() += 1);
        let mut own = own.to_vec();
        own.retain(|token| {
            unmatched.get_mut(*token).is_none_or(|count| {
                *count -= 1;
                *count < 0
            })
        });
        own.join(" ")
    };
    vec![[only_in(&old, &new), only_in(&new, &old)]]
}
