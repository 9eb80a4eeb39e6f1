//! The JSON form of a configuration file:
//! `{"<project>": {"settings": {"<KEY>": {"value": ...}}}}`, also with `metadata` around `settings`.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// What upstream keeps among the settings of a `metadata.json`.
const NOT_SETTINGS: [&str; 3] = ["cereal_class_version", "command_line", "environment"];

/// Members stay unparsed slices of the file, so that their line numbers can be computed.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// One member of `settings`.
pub struct Entry {
    pub line: u32,
    pub key: String,
    /// The value as a text file would have it; `None` if it has no such form.
    pub value: Option<String>,
}

/// Returns the settings in file order, or the line and text of an error.
pub fn parse(text: &str) -> Result<Vec<Entry>, (u32, String)> {
    let top: Object = serde_json::from_str(text)
        .map_err(|error| (error.line() as u32, format!("the file is not read: {error}")))?;
    let settings = settings(top).ok_or((1, "expected an object named \"settings\"".into()))?;
    let mut members: Vec<_> = settings.into_iter().collect();
    members.retain(|(key, _)| !NOT_SETTINGS.contains(&key.as_str()));
    members.sort_by_key(|(_, member)| member.get().as_ptr());
    let (mut line, mut counted) = (1, 0);
    let entries = members.into_iter().map(|(key, member)| {
        let start = member.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count() as u32;
        counted = start;
        Entry { line, key, value: value(member) }
    });
    Ok(entries.collect())
}

fn object(raw: &RawValue) -> Option<Object<'_>> {
    serde_json::from_str(raw.get()).ok()
}

fn settings(top: Object) -> Option<Object> {
    fn within<'a>(parent: &Object<'a>) -> Option<Object<'a>> {
        let metadata = parent.get("metadata").and_then(|&raw| object(raw));
        object(
            metadata.as_ref().and_then(|inner| inner.get("settings")).or(parent.get("settings"))?,
        )
    }
    let nested = within(&top).or_else(|| top.values().find_map(|raw| within(&object(raw)?)));
    // People also write the settings alone, with nothing around them.
    nested.or_else(|| top.values().all(|member| value(member).is_some()).then_some(top))
}

fn value(member: &RawValue) -> Option<String> {
    let raw = match object(member) {
        Some(fields) => *fields.get("value")?,
        None => member,
    };
    match serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
        Ok(items) => Some(items.into_iter().map(scalar).collect::<Option<Vec<_>>>()?.join(",")),
        Err(_) => scalar(raw),
    }
}

fn scalar(raw: &RawValue) -> Option<String> {
    match raw.get() {
        "null" => Some(String::new()),
        text if text.starts_with(['"', '[', '{']) => serde_json::from_str(text).ok(),
        number_or_boolean => Some(number_or_boolean.into()),
    }
}
