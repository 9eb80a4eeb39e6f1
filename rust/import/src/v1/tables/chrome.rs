//! Reads rocprof's `.json`. Each slice has its table's row as `args`, with the times in nanoseconds.

use std::borrow::Cow;

use rocprof_model::Api;
use rocprof_parallel::Progress;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::arrows::{Arrows, Point};
use super::rows::{Row, Rows, Subject};
use crate::Error;
use crate::json::values::{nanoseconds, whole};
use crate::json::{Batch, Json};

/// An old file's timeline begins at 0. A file whose `ts` and `BeginNs` differ by more is one.
const MAX_ROUNDING_NS: u64 = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    ph: Cow<'a, str>,
    #[serde(borrow)]
    pid: Option<&'a RawValue>,
    #[serde(borrow)]
    tid: Option<&'a RawValue>,
    #[serde(borrow)]
    ts: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    args: Row,
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Row::default())
    }
}

impl<'de> Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Value>()? {
            self.keys.push_field(key.as_bytes());
            let text = if let Value::String(text) = value { text } else { value.to_string() };
            self.values.push_field(text.as_bytes());
        }
        Ok(self)
    }
}

enum Item {
    Slice(Row),
    /// The beginning of the arrow with this id.
    From(Option<u64>),
    To(Option<u64>),
}

#[derive(Default)]
struct Events(Vec<(Point, Item)>);

impl Batch for Events {
    type Element<'a> = Event<'a>;

    fn add(&mut self, event: Event) -> Result<(), &'static str> {
        let item = match &*event.ph {
            "X" => Item::Slice(event.args),
            "s" => Item::From(whole(event.id)),
            "t" | "f" => Item::To(whole(event.id)),
            _ => return Ok(()),
        };
        let (section, lane) =
            whole(event.pid).zip(whole(event.tid)).ok_or("expected pid and tid")?;
        let time = nanoseconds(event.ts).ok_or("expected a time in ts")?;
        self.0.push((Point { section, lane, time }, item));
        Ok(())
    }
}

pub fn read(rows: &mut Rows, progress: &dyn Progress) -> Result<(), Error> {
    let (file, mut arrows) = (rows.file, Arrows::default());
    let mut json = Json::open(&file.path, progress)?;
    let outcome = json.object(|json, key| match key {
        "traceEvents" => json.elements(|Events(events)| {
            events.into_iter().try_for_each(|(point, item)| add(point, item, rows, &mut arrows))
        }),
        "processes" => json.value().map(|descriptions| rows.descriptions = descriptions),
        _ => json.skip(),
    });
    json.finish(outcome, rows.run)?;
    arrows.link(rows.run, &mut rows.operations);
    Ok(())
}

fn add(point: Point, item: Item, rows: &mut Rows, arrows: &mut Arrows) -> Result<(), Error> {
    let row = match item {
        Item::Slice(row) => row,
        Item::From(id) => {
            arrows.begin(id, point);
            return Ok(());
        }
        Item::To(id) => {
            arrows.end(id, point);
            return Ok(());
        }
    };
    let subject = match point.section {
        _ if row.get("KernelName").is_some() => Subject::Dispatch,
        0 => Subject::Range,
        2 => Subject::Call(Api::Hip),
        3 => Subject::Call(Api::Hsa),
        _ => Subject::Operation,
    };
    rows.is_old |=
        row.number("BeginNs").is_some_and(|ns: u64| ns.abs_diff(point.time) > MAX_ROUNDING_NS);
    let (call, place) = (rows.run.calls.len(), || format!("the event at {} us", point.time / 1000));
    if !rows.add((subject, Some(point.lane)), &row, place)? {
        return Ok(());
    }
    if subject == Subject::Operation {
        arrows.add_operation(point);
    } else if rows.run.calls.len() > call {
        arrows.add_call(point, call, &rows.run.names[rows.run.calls.get(call).name]);
    }
    Ok(())
}
