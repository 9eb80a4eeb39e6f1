//! Holds our outputs to `tblextr.py`'s, allowing only the differences that
//! `docs/reference/differences.md` lists.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::Value as Stored;
use serde_json::{Value, json};

const BARRIER: &str = "<barrier packet>";

/// The names of a folder's files, in order.
pub fn file_names(folder: &Path) -> Vec<String> {
    let entries =
        fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file());
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_same_items<T: PartialEq + std::fmt::Debug>(ours: &[T], amd: &[T], what: &str) {
    if let Some((at, (ours, amd))) = ours.iter().zip(amd).enumerate().find(|(_, (a, b))| a != b) {
        panic!("{what}, item {at}:\nours  {ours:?}\nAMD's {amd:?}");
    }
    assert_eq!(ours.len(), amd.len(), "{what}");
}

/// Requires the same files in both folders, and compares each. Gives their names.
pub fn assert_same_outputs(ours: &Path, amd: &Path) -> Vec<String> {
    let names = file_names(amd);
    assert_eq!(file_names(ours), names);
    for name in &names {
        let (ours, amd) = (ours.join(name), amd.join(name));
        match name.rsplit('.').next() {
            Some("db") => assert_same_database(&ours, &amd),
            Some("json") => assert_same_events(&ours, &amd),
            _ => assert_same_text(&ours, &amd),
        }
    }
    names
}

/// Byte for byte, but for barriers, which `tblextr.py` counts as kernels.
pub fn assert_same_text(ours: &Path, amd: &Path) {
    let [ours_text, amd_text] = [ours, amd].map(|path| fs::read_to_string(path).unwrap());
    let [mut ours_lines, mut amd_lines] =
        [&ours_text, &amd_text].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    if amd_text.contains(BARRIER) {
        amd_lines.retain(|line| !line.contains(BARRIER));
        // The shares then differ too.
        for line in ours_lines.iter_mut().chain(&mut amd_lines) {
            *line = line.rsplit_once(',').unwrap().0;
        }
    }
    assert_same_items(&ours_lines, &amd_lines, &ours.display().to_string());
}

/// The rows that a query gives.
pub fn query(database: &Path, sql: &str) -> Vec<Vec<Stored>> {
    let database = Connection::open(database).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| (0..columns).map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

fn assert_same_database(ours: &Path, amd: &Path) {
    let same = |sql: &str| {
        let rows = query(amd, sql);
        assert_same_items(&query(ours, sql), &rows, sql);
        rows
    };
    for table in same("SELECT name FROM sqlite_master WHERE name != 'PROCESSES' ORDER BY name") {
        let [Stored::Text(table)] = &table[..] else { panic!("{table:?}") };
        same(&format!("PRAGMA table_info({table})"));
        if table == "rocTX" {
            // tblextr.py ends a start/stop range a nanosecond late.
            let rows = |path, end| {
                let rest = "pid, tid, Name, \"Index\", __section, __lane FROM rocTX";
                query(path, &format!("SELECT BeginNs, {end}, {rest}"))
            };
            assert_same_items(&rows(ours, "EndNs + (__lane = 0)"), &rows(amd, "EndNs"), table);
        } else {
            same(&format!("SELECT * FROM {table}"));
        }
    }
}

/// Whole microseconds, from a number or from `tblextr.py`'s string.
fn microseconds(time: &Value) -> u64 {
    time.as_f64().map_or_else(|| time.as_str().unwrap().parse().unwrap(), |time| time as u64)
}

/// The labels and slices with their times cut as `tblextr.py` cuts them, and the launch arrows.
fn events(trace: &Value) -> (Vec<Value>, Vec<String>) {
    let (mut slices, mut arrows) = (Vec::new(), BTreeMap::<u64, Vec<_>>::new());
    for event in trace["traceEvents"].as_array().unwrap() {
        let mut event = event.clone();
        match event["ph"].as_str() {
            Some("s" | "t") => {
                let end = (
                    event["pid"].as_u64().unwrap(),
                    event["tid"].clone(),
                    microseconds(&event["ts"]),
                );
                arrows.entry(event["id"].as_u64().unwrap()).or_default().push(end);
                continue;
            }
            Some("X") => {
                let is_ours = event["dur"].is_number();
                if is_ours && event["pid"] == 0 && event["tid"] == 0 {
                    let time =
                        |key: &str| event["args"][key].as_str().unwrap().parse::<u64>().unwrap();
                    let (begin, late_end) = (time("BeginNs"), time("EndNs") + 1);
                    event["args"]["EndNs"] = json!(late_end.to_string());
                    event["dur"] = json!((late_end - begin) / 1000);
                }
                (event["ts"], event["dur"]) =
                    (json!(microseconds(&event["ts"])), json!(microseconds(&event["dur"]).max(1)));
                if event["args"]["Name"] == BARRIER {
                    event["pid"] = json!(event["pid"].as_u64().unwrap() % 512);
                }
            }
            _ => {}
        }
        slices.push(event);
    }
    // tblextr.py misplaces the arrows of waits, and those of copies when both APIs are traced.
    let both_apis = ["CPU HIP API", "CPU HSA API"]
        .map(|name| slices.iter().any(|event| event["args"]["name"] == name));
    let is_launch = |ends: &Vec<(u64, Value, u64)>| {
        ends[1].0 != 2 && (ends[1].0 != 1 || both_apis != [true; 2])
    };
    let mut arrows: Vec<_> =
        arrows.into_values().filter(is_launch).map(|ends| format!("{ends:?}")).collect();
    arrows.sort();
    (slices, arrows)
}

fn assert_same_events(ours: &Path, amd: &Path) {
    let [ours, amd] =
        [ours, amd].map(|path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap());
    assert_eq!(ours["otherData"], amd["otherData"]);
    let [ours, amd] = [&ours, &amd].map(events);
    assert_same_items(&ours.0, &amd.0, "events");
    assert_same_items(&ours.1, &amd.1, "arrows");
}
