//! Resolves a setting's names: with either prefix or none, in any letter case, and old names.

use super::fixed::FIXED;
use super::flavour::{Flavour, PREFIXES};
use super::table::RegionSettings;
use super::upstream;
use crate::{Table, suggest};

/// A key of a file in capitals, as its prefix (which may be empty) and the name after it.
pub fn split_key(key: &str) -> (&'static str, String) {
    let key = key.to_ascii_uppercase().replace('-', "_");
    split_variable(&key).map_or_else(|| ("", key.clone()), |(prefix, name)| (prefix, name.into()))
}

/// A variable's prefix and the name after it, if it has one of ours.
pub fn split_variable(variable: &str) -> Option<(&'static str, &str)> {
    PREFIXES.into_iter().find_map(|prefix| Some((prefix, variable.strip_prefix(prefix)?)))
}

/// The row of the setting called `name`, and the index of `name` among its names.
pub fn find(name: &str) -> Option<(usize, usize)> {
    RegionSettings::DEFINITIONS.iter().enumerate().find_map(|(row, definition)| {
        Some((row, definition.variables.iter().position(|&known| known == name)?))
    })
}

/// The row of the setting that a file's key names.
pub fn row_of_key(key: &str) -> Option<usize> {
    find(&split_key(key).1).map(|(row, _)| row)
}

/// The names of all settings, ours and upstream's.
fn all() -> impl Iterator<Item = &'static str> {
    let ours = RegionSettings::DEFINITIONS.iter().flat_map(|definition| definition.variables);
    ours.copied().chain(FIXED.iter().map(|fixed| fixed.name)).chain(upstream::names())
}

/// Whether this looks like a variable for an install path or version, as environment modules set.
pub fn is_install_path(name: &str) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or_default();
    ["DIR", "HOME", "PREFIX", "ROOT", "VERSION"].contains(&last_word)
        && !name.starts_with("OUT")
        && suggest::close_match(name, all()).is_none()
}

/// The key nearest to `key`, with the same prefix and letter case.
pub fn nearest_key(key: &str, flavour: Flavour) -> String {
    let nearest = |name: &str| suggest::nearest(name, all()).unwrap_or_default();
    let (prefix, name) = split_key(key);
    let suggestion = if prefix.is_empty()
        && let Some(suggestion) = misspelt_prefix(&name)
    {
        suggestion
    } else if prefix.is_empty()
        && let Some((_, rest)) = name.split_once('_')
        && suggest::close_match(&name, all()).is_none()
        && find(rest).is_some()
    {
        // The name is right and the prefix is another project's, as in TIMEMORY_VERBOSE.
        format!("{}{rest}", flavour.prefix())
    } else {
        format!("{prefix}{}", nearest(&name))
    };
    if key.contains(|c: char| c.is_ascii_uppercase()) {
        suggestion
    } else {
        suggestion.to_ascii_lowercase()
    }
}

/// The variable that `variable` would be without a typo in its prefix or its letter case.
pub fn misspelt_prefix(variable: &str) -> Option<String> {
    let variable = variable.to_ascii_uppercase();
    // The second underscore ends the prefix in ROCPROF_SYS_TRACE.
    variable.match_indices('_').take(2).find_map(|(end, _)| {
        let (prefix, name) = variable.split_at(end + 1);
        let prefix = suggest::close_match(prefix, PREFIXES)?;
        all().any(|known| known == name).then(|| format!("{prefix}{name}"))
    })
}
