//! `rocprof-rs analyze`, and what the summary and `diff` take from it.

mod corpus;
pub mod estimates;
mod occupancy;
mod outputs;
mod rules;

use serde_json::Value;

use crate::harness::Outcome;

/// One dispatch, as its columns and their values.
#[derive(Clone)]
pub struct Dispatch(Vec<(&'static str, String)>);

impl Dispatch {
    /// A kernel on an MI250X that takes 1 ms, and that moves memory at 80% of the peak.
    pub fn healthy(name: &str) -> Self {
        Self(vec![("KernelName", name.into())]).with(&[
            ("grd", 16_777_216.0),
            ("wgr", 256.0),
            ("lds", 0.0),
            ("scr", 0.0),
            ("arch_vgpr", 32.0),
            ("accum_vgpr", 0.0),
            ("sgpr", 32.0),
            ("wave_size", 64.0),
            ("SQ_WAVES", 262_144.0),
            ("GRBM_GUI_ACTIVE", 1_700_000.0),
            ("FETCH_SIZE", 640_000.0),
            ("WRITE_SIZE", 640_000.0),
            ("VALUBusy", 10.0),
            ("VALUUtilization", 100.0),
            ("LDSBankConflict", 0.0),
            ("SQ_INSTS_VMEM", 1e6),
            ("TCP_TOTAL_CACHE_ACCESSES_sum", 16e6),
            ("BeginNs", 1e6),
            ("EndNs", 2e6),
        ])
    }

    pub fn with(mut self, values: &[(&'static str, f64)]) -> Self {
        for &(column, value) in values {
            match self.0.iter_mut().find(|cell| cell.0 == column) {
                Some(cell) => cell.1 = value.to_string(),
                None => self.0.push((column, value.to_string())),
            }
        }
        self
    }

    pub fn without(mut self, column: &str) -> Self {
        self.0.iter_mut().filter(|cell| cell.0 == column).for_each(|cell| cell.1.clear());
        self
    }
}

/// rocprof's CSV of dispatches that have the same columns.
pub fn csv(dispatches: &[Dispatch]) -> String {
    let columns: Vec<_> = dispatches[0].0.iter().map(|cell| cell.0).collect();
    let row = |(index, dispatch): (usize, &Dispatch)| {
        let cells: Vec<_> = dispatch.0.iter().map(|cell| cell.1.as_str()).collect();
        format!("{index},{}\n", cells.join(","))
    };
    format!(
        "Index,{}\n{}",
        columns.join(","),
        String::from_iter(dispatches.iter().enumerate().map(row))
    )
}

#[track_caller]
pub fn printed(dispatches: &[Dispatch], options: &str) -> String {
    let arguments = format!("analyze r.csv {options}");
    Outcome::among(&[("r.csv", csv(dispatches))], arguments.trim_end()).succeeded().finished.stdout
}

#[track_caller]
pub fn analysis(dispatches: &[Dispatch]) -> Value {
    serde_json::from_str(&printed(dispatches, "--gpu MI250X -f json")).unwrap()
}

/// One field of each object in a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or("null")).collect()
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64) {
    let found = value.as_f64().unwrap_or(f64::NAN);
    assert!((found - expected).abs() <= 1e-3 * expected.abs(), "{value} is not {expected}");
}
