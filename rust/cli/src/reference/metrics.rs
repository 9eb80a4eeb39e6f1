//! The formulas, peaks, presets and GPUs of `analyze`, from `metrics.toml`.

use std::fs;
use std::sync::LazyLock;

use rocprof_settings::markdown::code;
use rocprof_test_support::repository;
use toml::{Table, Value};

use super::{list, table};

static FILE: LazyLock<Table> = LazyLock::new(|| {
    fs::read_to_string(repository().join("rust/metrics/metrics.toml")).unwrap().parse().unwrap()
});

/// The fields that hold words. All others hold formulas or names.
const PROSE: [&str; 3] = ["title", "unit", "gives"];

/// A definition's formulas, in the order in which they are tried.
fn formulas(definition: &Value) -> String {
    match definition {
        Value::String(formula) => code(formula),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Array(all) if all.is_empty() => "none".into(),
        Value::Array(all) => Vec::from_iter(all.iter().map(formulas)).join(", or else "),
        other => panic!("{other:?} is not a formula"),
    }
}

fn names(entry: &Value, key: &str) -> String {
    let all = entry.get(key).and_then(Value::as_array).into_iter().flatten();
    list(all.map(|name| name.as_str().unwrap()))
}

fn cell(entry: &Value, key: &str) -> String {
    match entry.get(key) {
        None => String::new(),
        Some(Value::String(text)) if PROSE.contains(&key) => text.clone(),
        Some(_) if ["collects", "needs"].contains(&key) => names(entry, key),
        Some(definition) => formulas(definition),
    }
}

/// A row for each entry of an array of tables. `columns` has each column's key and heading.
fn entries(array: &str, group: Option<&str>, columns: &[(&str, &str)]) -> String {
    let all = FILE[array].as_array().unwrap().iter();
    let wanted = all.filter(|entry| entry.get("group").and_then(Value::as_str) == group);
    let rows = wanted.map(|entry| columns.iter().map(|(key, _)| cell(entry, key)).collect());
    table(&Vec::from_iter(columns.iter().map(|column| column.1)), rows)
}

fn hardware(section: &str, heading: &str) -> String {
    let row = |(name, entry): (&String, &Value)| {
        let own = entry.as_table().unwrap().iter().filter(|it| it.0 != "like" && it.0 != "names");
        let own = own.map(|(key, value)| format!("`{key}`: {}", formulas(value)));
        vec![code(name), names(entry, "names"), cell(entry, "like"), Vec::from_iter(own).join("; ")]
    };
    let rows = FILE[section].as_table().unwrap().iter().map(row);
    table(&[heading, "Other names", "Based on", "Its own definitions"], rows)
}

pub fn part(words: &[&str]) -> String {
    let (name, title, peak) = (("name", "Name"), ("title", "Title"), ("peak", "Peak"));
    match *words {
        ["group", group] => {
            let (unit, formula) = (("unit", "Unit"), ("formulas", "Formula"));
            entries("metrics", Some(group), &[name, title, unit, formula, peak, ("limit", "Limit")])
        }
        [roof @ ("levels" | "pipes")] => {
            let measured = ("measured", "Column of `roofline.csv`");
            entries(roof, None, &[name, title, ("amount", "Amount"), peak, measured])
        }
        ["units"] => {
            let (load, part) = (("load", "Load in percent"), ("part", "Lower bound of the load"));
            entries("units", None, &[name, title, load, part, ("above", "Threshold in percent")])
        }
        ["presets"] => {
            let (gives, collects) = (("gives", "Gives"), ("collects", "Collects the counters of"));
            entries("presets", None, &[name, gives, collects, ("needs", "Essential")])
        }
        ["terms"] => {
            let terms = FILE["terms"].as_table().unwrap().iter();
            table(&["Term", "Formula"], terms.map(|(name, it)| vec![code(name), formulas(it)]))
        }
        ["architectures"] => hardware("architectures", "Architecture"),
        ["products"] => hardware("products", "Product"),
        _ => panic!("metrics.toml has no part {words:?}"),
    }
}

/// Every section of the file, and every group of metrics, must be in some page's table.
pub fn required_markers() -> impl Iterator<Item = String> {
    let groups = FILE["metrics"].as_array().unwrap().iter().map(|it| it["group"].as_str().unwrap());
    FILE.keys().map(String::as_str).chain(groups).map(|part| format!("metrics {part}"))
}
