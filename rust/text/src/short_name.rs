//! Shortens a C++ name, dropping its least informative parts first.

const ELLIPSIS: char = '…';

/// `name` in at most `width` characters.
pub fn shorten(name: &str, width: usize) -> String {
    let fits = |text: &str| text.chars().count() <= width;
    if fits(name) {
        return name.into();
    }
    let name = name.trim_end().trim_end_matches("[clone .kd]").trim_end();
    let name = name.strip_prefix("void ").unwrap_or(name).replace("(anonymous namespace)::", "");
    let unqualified = without_namespaces(&name);
    let mut short = unqualified.clone();
    if fits(&name) {
        return name;
    }
    // Template arguments tell a kernel's variants apart, so the parameters go first.
    for (brackets, depth) in [("(", 0), ("(<", 3), ("(<", 2), ("(<", 1)] {
        if fits(&short) {
            return short;
        }
        short = collapse(&short, brackets, depth);
    }
    if fits(&short) {
        return short;
    }
    let letters: Vec<_> = short.chars().collect();
    let tail = width / 4;
    let head = width.saturating_sub(tail + 1);
    letters[..head].iter().chain([&ELLIPSIS]).chain(&letters[letters.len() - tail..]).collect()
}

fn without_namespaces(name: &str) -> String {
    let mut parts = name.split("::");
    let mut short = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let kept = short.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        // What follows a bracket is a member of a template or function, which stays.
        if kept == short.len() {
            short.push_str("::");
        } else {
            short.truncate(kept);
        }
        short.push_str(part);
    }
    short
}

/// Empties each group that opens with one of `brackets`, inside exactly `at_depth` others.
fn collapse(name: &str, brackets: &str, at_depth: usize) -> String {
    let (mut short, mut depth, mut hidden_from) = (String::new(), 0_usize, None);
    for c in name.chars() {
        if matches!(c, ')' | '>') {
            depth = depth.saturating_sub(1);
            hidden_from = hidden_from.filter(|&from| depth > from);
        }
        match hidden_from {
            None => short.push(c),
            Some(_) if !short.ends_with(ELLIPSIS) => short.push(ELLIPSIS),
            Some(_) => {}
        }
        if matches!(c, '(' | '<') {
            if hidden_from.is_none() && depth == at_depth && brackets.contains(c) {
                hidden_from = Some(depth);
            }
            depth += 1;
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::shorten;

    #[test]
    fn the_least_informative_parts_go_first() {
        let name = "void at::native::each<4, at::Add<c10::Half>, std::array<char*, 3> >(int, float) [clone .kd]";
        for (width, short) in [
            (99, name),
            (80, "at::native::each<4, at::Add<c10::Half>, std::array<char*, 3> >(int, float)"),
            (50, "each<4, Add<Half>, array<char*, 3> >(int, float)"),
            (40, "each<4, Add<Half>, array<char*, 3> >(…)"),
            (30, "each<4, Add<…>, array<…> >(…)"),
            (16, "each<4, Add…>(…)"),
        ] {
            assert_eq!(shorten(name, width), short);
        }
        assert_eq!(
            shorten("mul<(type)2, &(add(int))>(int, int)", 30),
            "mul<(type)2, &(add(int))>(…)"
        );
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(2000))]

        #[test]
        fn any_name_fits(name in "[a<>():, é]{0,60}", width in 1..50_usize) {
            prop_assert!(shorten(&name, width).chars().count() <= width);
        }
    }
}
