//! Reads the call trees of sampled programs.

use std::fs;
use std::path::Path;

/// A row of a profile.
#[derive(Debug)]
pub struct Row {
    /// The thread's index.
    pub thread: u64,
    /// The names from the outermost row to this one.
    pub path: Vec<String>,
    /// How many samples.
    pub count: u64,
    /// With the rows under it, in the profile's unit.
    pub sum: f64,
    /// Without them.
    pub own: f64,
}

/// The rows of the tree view of a JSON profile, in order.
#[derive(Debug)]
pub struct Tree(pub Vec<Row>);

impl Tree {
    /// Reads the profile of this name.
    pub fn read(file: &Path, name: &str) -> Self {
        let text = fs::read(file).unwrap();
        let mut reader = serde_json::Deserializer::from_slice(&text);
        reader.disable_recursion_limit();
        let json: serde_json::Value = reader.into_iter().next().unwrap().unwrap();
        let profile = &json["timemory"][name];
        let root = &profile.get("graph").unwrap_or(&profile["mpi"])[0][0];
        let mut rows = Self(vec![]);
        rows.add_children(root, &[]);
        rows
    }

    fn add_children(&mut self, parent: &serde_json::Value, above: &[String]) {
        for child in parent["children"].as_array().unwrap() {
            let node = &child["node"];
            let path = [above, &[node["prefix"].as_str().unwrap().into()]].concat();
            self.0.push(Row {
                thread: node["tid"][0].as_u64().unwrap(),
                path: path.clone(),
                count: node["inclusive"]["stats"]["count"].as_u64().unwrap(),
                sum: node["inclusive"]["stats"]["sum"].as_f64().unwrap(),
                own: node["exclusive"]["stats"]["sum"].as_f64().unwrap(),
            });
            self.add_children(child, &path);
        }
    }

    /// The rows whose path ends in these names.
    pub fn rows<'a>(&'a self, ending: &'a [&str]) -> impl Iterator<Item = &'a Row> {
        let ends_so = |row: &&Row| row.path.iter().rev().take(ending.len()).eq(ending.iter().rev());
        self.0.iter().filter(ends_so)
    }

    /// The largest of those rows.
    #[track_caller]
    pub fn row<'a>(&'a self, ending: &'a [&str]) -> &'a Row {
        let largest = self.rows(ending).max_by(|one, other| one.sum.total_cmp(&other.sum));
        largest.unwrap_or_else(|| panic!("no {ending:?} in {}", self.listing()))
    }

    /// The sum of those rows.
    pub fn sum(&self, ending: &[&str]) -> f64 {
        self.rows(ending).map(|row| row.sum).sum()
    }

    /// Checks that those rows have about this many seconds. Any sample may cross into or out of a
    /// function, and on a busy machine the sampler finds a new thread late.
    #[track_caller]
    pub fn assert_time(&self, ending: &[&str], seconds: f64) {
        let sum = self.sum(ending);
        let is_near = (sum - seconds).abs() <= seconds / 3.0;
        assert!(is_near, "{ending:?} has {sum} s, not {seconds}, in {}", self.listing());
    }

    fn listing(&self) -> String {
        let line = |row: &Row| {
            let (indent, name) = (row.path.len(), row.path.last().unwrap());
            format!("\n{} {:.3} {:indent$}{name}", row.thread, row.sum, "")
        };
        self.0.iter().map(line).collect()
    }
}
