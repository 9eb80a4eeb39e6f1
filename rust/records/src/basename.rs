//! A kernel's name without its return type, namespaces, template arguments and parameters.

/// What `--basenames on` keeps of a demangled name.
///
/// Bracketed groups are dropped from the end, and the word before them is the result. A name that
/// was never mangled therefore keeps its `.kd`, as it does with rocprof: scripts match on it.
pub fn basename(name: &[u8]) -> &[u8] {
    let mut rest = name;
    while let Some((&last, before)) = rest.split_last() {
        rest = match last {
            b' ' => before,
            b')' => before_group(before, b'(', last),
            b'>' => before_group(before, b'<', last),
            b']' => before_group(before, b'[', last),
            _ => break,
        };
    }
    match rest.rsplit(|byte| b" :".contains(byte)).next() {
        Some(word) if !word.is_empty() => word,
        // Brackets that do not pair up, as in `operator>`, would leave the kernel nameless.
        _ => name,
    }
}

/// What precedes the bracket that opens the group which ends just after `text`.
fn before_group(text: &[u8], open: u8, close: u8) -> &[u8] {
    let mut depth = 1_usize;
    let start = text.iter().rposition(|&byte| {
        depth = depth + usize::from(byte == close) - usize::from(byte == open);
        depth == 0
    });
    &text[..start.unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn names() {
        for (name, expected) in [
            ("plain_c.kd", "plain_c.kd"),
            ("scale(float*, float) [clone .kd]", "scale"),
            ("void linalg::detail::tile<float, 200>(float*) [clone .kd]", "tile"),
            ("(anonymous namespace)::hidden(float*) [clone .kd]", "hidden"),
            ("void each<a<b>, f(int)::{lambda()#1}>(void (*)(int)) ", "each"),
            ("odd>(int)", "odd>(int)"),
            ("", ""),
        ] {
            assert_eq!(super::basename(name.as_bytes()), expected.as_bytes(), "{name}");
        }
    }
}
