//! Reads a profile's JSON.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

/// A row of the flat view.
#[derive(Debug)]
pub struct Row {
    /// As in the text table.
    pub label: String,
    /// Its calls.
    pub count: u64,
    /// Their nanoseconds or bytes.
    pub total: u64,
}

/// One component's file.
pub struct Profile {
    /// What `timemory.<component>` holds.
    pub json: Value,
    /// The flat view.
    pub rows: Vec<Row>,
}

impl Profile {
    /// Reads a file whose tree is at most some sixty deep.
    pub fn read(path: &Path) -> Self {
        let whole: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        let json = whole["timemory"].as_object().unwrap().values().next().unwrap().clone();
        let row = |row: &Value| Row {
            label: row["prefix"].as_str().unwrap().into(),
            count: row["entry"]["laps"].as_u64().unwrap(),
            total: row["entry"]["accum"].as_u64().unwrap(),
        };
        let rows = json["ranks"][0]["graph"].as_array().into_iter().flatten().map(row).collect();
        Self { json, rows }
    }

    /// Each row as `label xCOUNT`.
    pub fn outline(&self) -> Vec<String> {
        self.rows.iter().map(|row| format!("{} x{}", row.label, row.count)).collect()
    }

    /// The count and the total of each name.
    pub fn totals(&self) -> BTreeMap<String, (u64, u64)> {
        let mut totals = BTreeMap::<String, (u64, u64)>::new();
        for row in &self.rows {
            let name =
                row.label.split_once(">>> ").unwrap().1.trim_start().trim_start_matches("|_");
            let sums = totals.entry(name.into()).or_default();
            *sums = (sums.0 + row.count, sums.1 + row.total);
        }
        totals
    }
}
