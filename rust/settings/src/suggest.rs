//! Finds what a misspelt name was meant to be.

/// No real name is this long, and comparing takes time for each pair of letters.
const LONGEST: usize = 100;

/// The candidate that the fewest edits turn `name` into, ignoring case.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(LONGEST).collect::<String>().to_ascii_lowercase();
    candidates.into_iter().min_by_key(|candidate| {
        (strsim::osa_distance(&name, &candidate.to_ascii_lowercase()), *candidate)
    })
}

/// `; the nearest is 'x'`, to end a message.
pub fn hint<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|best| format!("; the nearest is '{best}'")).unwrap_or_default()
}

/// The nearest candidate, if a slip of the fingers explains the difference.
pub fn close<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let best = nearest(name, candidates).filter(|_| name.len() <= LONGEST)?;
    let slips = if best.len() <= 5 { 1 } else { 2 };
    let edits = strsim::osa_distance(&name.to_ascii_lowercase(), &best.to_ascii_lowercase());
    (edits <= slips && edits < name.len()).then_some(best)
}
