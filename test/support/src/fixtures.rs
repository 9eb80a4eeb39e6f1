//! The files that an earlier release wrote. `test/fixtures/README.md` describes them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::repository;

/// A file or folder among the fixtures of release 79350d2.
pub fn fixture(name: &str) -> PathBuf {
    repository().join("test/fixtures/79350d2").join(name)
}

/// Requires the JSON text `new` to have every field of the fixture `old`, with a value of the same type.
#[track_caller]
pub fn assert_keeps_fields(old: &Path, new: &str) {
    let (name, old) = (old.display(), fs::read_to_string(old).unwrap());
    let [old, new] = [&old, new].map(|text| fields(&serde_json::from_str(text).unwrap()));
    assert_eq!(Vec::from_iter(old.difference(&new)), [""; 0], "these fields of {name} are gone");
}

/// The path and type of each value, such as `.threads[].tid: number`. A null has no known type.
fn fields(value: &Value) -> BTreeSet<String> {
    let below = |step: &str, inner: &Value| {
        Vec::from_iter(fields(inner).into_iter().map(|path| format!("{step}{path}")))
    };
    let member = |(key, inner): (&String, &Value)| match key.parse::<u64>() {
        // Such keys are hashes or ids, which differ from run to run.
        Ok(_) => below(".NUMBER", inner),
        // The depth of a call tree differs too, so children count as their parent.
        Err(_) if key == "children" => {
            let children = inner.as_array().unwrap().iter().flat_map(fields);
            children.chain([".children".into()]).collect()
        }
        Err(_) => below(&format!(".{key}"), inner),
    };
    match value {
        Value::Object(members) => members.iter().flat_map(member).collect(),
        Value::Array(items) => items.iter().flat_map(|item| below("[]", item)).collect(),
        Value::Null => [String::new()].into(),
        Value::Bool(_) => [String::new(), ": bool".into()].into(),
        Value::Number(_) => [String::new(), ": number".into()].into(),
        Value::String(_) => [String::new(), ": string".into()].into(),
    }
}
