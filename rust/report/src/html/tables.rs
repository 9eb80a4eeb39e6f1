//! The summary's tables, as the page has them.

use serde_json::{Value, json};

use super::bounds::{Budget, clipped, exact};
use crate::summary::Summary;
use crate::summary::table::{Section, heading};

const MAX_ROWS: usize = 100;
const NAME_CHARS: usize = 1_000;
const TABLE_BYTES: usize = 50_000;

/// The page's own lists and charts say all that these do.
const REPLACED: [&str; 4] = ["kernels", "idle", "processes", "imbalance"];

pub fn list(summary: &Summary) -> Value {
    let is_shown =
        |section: &&Section| summary.is_worth_showing(section) && !REPLACED.contains(&section.key);
    summary.sections.iter().filter(is_shown).map(table).collect()
}

fn table(section: &Section) -> Value {
    let rows = section.rows.iter().map(|row| {
        let cells = row.numbers.iter().map(|number| number.map(|it| exact(it.as_f64())));
        json!({ "name": clipped(&row.name, NAME_CHARS), "cells": Vec::from_iter(cells) })
    });
    let columns = section.columns.iter().map(|key| json!({ "key": key, "heading": heading(key) }));
    json!({
        "key": section.key,
        "title": section.title,
        "columns": Vec::from_iter(columns),
        "list": Budget(TABLE_BYTES).list(rows, MAX_ROWS),
    })
}
