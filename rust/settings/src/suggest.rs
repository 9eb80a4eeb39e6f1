//! Suggests the name that a misspelt one was meant to be.

/// Longer names are cut, because edit distance takes quadratic time. No real name is this long.
const MAX_NAME_LENGTH: usize = 100;

/// The candidate that the fewest edits turn `name` into, ignoring case.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(MAX_NAME_LENGTH).collect::<String>().to_ascii_lowercase();
    candidates.into_iter().min_by_key(|candidate| {
        (strsim::osa_distance(&name, &candidate.to_ascii_lowercase()), *candidate)
    })
}

/// `; the nearest is 'x'`, to end a message.
pub fn hint<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|best| format!("; the nearest is '{best}'")).unwrap_or_default()
}

/// The nearest candidate, if it is close enough for the difference to be a typo.
pub fn close_match<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let best = nearest(name, candidates).filter(|_| name.len() <= MAX_NAME_LENGTH)?;
    let max_edits = if best.len() <= 5 { 1 } else { 2 };
    let edits = strsim::osa_distance(&name.to_ascii_lowercase(), &best.to_ascii_lowercase());
    (edits <= max_edits && edits < name.len()).then_some(best)
}
