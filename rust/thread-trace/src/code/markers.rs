//! The names of the markers that instrumented code sends as shader data.

/// A row of the section `.sqtt_funcmap`, as the viewer takes it: the id, the letter of its kind,
/// the name, and the source line.
pub type Marker = (u32, String, String, String);

/// Functions, user scopes and points are `<kind>:<id>:<name>[@<source>]`, and kernels have no id.
fn parse_row(row: &str) -> Option<Marker> {
    let (kind, rest) = row.trim_end().split_once(':')?;
    let (id, rest) = match kind {
        "K" => ("0", rest),
        "F" | "U" | "P" => rest.split_once(':')?,
        _ => return None,
    };
    let (name, source) = rest.split_once('@').unwrap_or((rest, ""));
    (!name.is_empty()).then_some((id.parse().ok()?, kind.into(), name.into(), source.into()))
}

/// Skips rows that do not describe a marker.
pub fn parse(section: &[u8]) -> Vec<Marker> {
    String::from_utf8_lossy(section).split(['\n', '\0']).filter_map(parse_row).collect()
}
