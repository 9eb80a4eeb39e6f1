//! Checks the crates against their table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use rocprof_test_support::repository;
use serde_json::Value;

type Uses = BTreeMap<String, BTreeSet<String>>;

/// For each crate in `rust/`, those of our crates that it depends on.
fn as_built() -> Uses {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps"]).current_dir(repository());
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    // The table goes by folders, and only the command's package is not named after its folder.
    let name = |of: &Value| match of["name"].as_str()? {
        "rocprof-rs" => Some("cli".to_owned()),
        name => name.strip_prefix("rocprof-").map(str::to_owned),
    };
    let packages = metadata["packages"].as_array().unwrap().iter().filter(|package| {
        let manifest = std::path::Path::new(package["manifest_path"].as_str().unwrap());
        manifest.starts_with(repository().join("rust"))
    });
    let uses = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        all.filter(|used| used["kind"] != "dev").filter_map(name).collect()
    };
    packages.map(|package| (name(package).unwrap(), uses(package))).collect()
}

#[test]
fn each_crate_uses_what_its_row_says_and_only_crates_above_it() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Crate")).skip(2);
    let mut documented = Uses::new();
    for row in table.take_while(|line| line.starts_with('|')) {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        let uses = BTreeSet::from_iter(cells[3].split_terminator(", ").map(String::from));
        assert!(uses.iter().all(|used| documented.contains_key(used)), "{row}");
        documented.insert(cells[1].into(), uses);
    }
    assert_eq!(as_built(), documented);
}
