//! Checks the hand-written tables of `docs/reference` against the source and against real outputs.
//!
//! A table that follows `<!-- checked: NAME -->` must list exactly the names that its check finds.

mod outputs;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rocprof_test_support::{files_ending, repository};

type Names = BTreeSet<String>;

/// Where a table has its names, which are written as code.
#[derive(Clone, Copy)]
enum Layout {
    FirstColumn,
    AllColumns,
    /// Each name of the first column has each of the second, which gives `owner.field`. An empty
    /// first cell continues the row above, and one with only words stands for the top level.
    Pairs,
}

/// The name in a table's marker, where the table has its names, and the names that exist.
type Check = (&'static str, Layout, fn() -> Names);

fn code_in(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

fn names_in(rows: &[String], layout: Layout) -> Names {
    let (mut names, mut owners) = (Names::new(), Vec::new());
    for row in rows {
        let cells: Vec<_> = row.split('|').skip(1).collect();
        match layout {
            Layout::FirstColumn => names.extend(code_in(cells[0]).into_iter().map(String::from)),
            Layout::AllColumns => names.extend(code_in(row).into_iter().map(String::from)),
            Layout::Pairs => {
                if !cells[0].trim().is_empty() {
                    owners = if cells[0].contains('`') { code_in(cells[0]) } else { vec![""] };
                }
                for field in code_in(cells[1]) {
                    names.extend(owners.iter().map(|owner| format!("{owner}.{field}")));
                }
            }
        }
    }
    names
}

fn pages() -> impl Iterator<Item = String> {
    let paths = files_ending(&repository().join("docs/reference"), ".md");
    paths.into_iter().map(|path| fs::read_to_string(path).unwrap())
}

/// The rows of the tables that follow each marker, without their headings.
fn checked_tables() -> BTreeMap<String, Vec<String>> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for page in pages() {
        for part in page.split("<!-- checked: ").skip(1) {
            let (name, rest) = part.split_once(" -->\n").unwrap();
            let rows = rest.lines().take_while(|line| line.starts_with('|')).skip(2);
            tables.entry(name.into()).or_default().extend(rows.map(String::from));
        }
    }
    tables
}

fn assert_documented(checks: &[Check]) {
    let (tables, mut faults) = (checked_tables(), String::new());
    for &(name, layout, existing) in checks {
        let documented = names_in(tables.get(name).map_or(&[], |rows| rows), layout);
        let existing = existing();
        assert!(!existing.is_empty(), "the check '{name}' found nothing");
        for (names, verb) in
            [(&existing - &documented, "lacks"), (&documented - &existing, "invents")]
        {
            if !names.is_empty() {
                faults += &format!("the table after '<!-- checked: {name} -->' {verb} {names:?}\n");
            }
        }
    }
    assert!(faults.is_empty(), "edit these tables in docs/reference:\n{faults}");
}

#[test]
fn the_tables_have_the_names_in_the_source() {
    assert_documented(source::CHECKS);
}

#[test]
fn the_tables_have_the_fields_of_the_outputs() {
    assert_documented(outputs::CHECKS);
}

#[test]
fn every_marker_has_a_check() {
    let mut tables = checked_tables();
    tables.retain(|name, _| !source::CHECKS.iter().chain(outputs::CHECKS).any(|it| it.0 == name));
    assert!(tables.is_empty(), "nothing checks {:?}", tables.keys());
}

/// The generated tables and the table of variables are complete, so a name that only a sentence has
/// is misspelt or gone.
#[test]
fn the_options_and_variables_in_sentences_exist() {
    const NAME: &str = r"[ `](--[a-z][a-z0-9-]*[a-z]|ROCP_[A-Z_]*[A-Z])[ `=]";
    const OF_OTHER_PROGRAMS: &str = "--background --background-wait --bin --build --component \
        --features --gpus --help --install --locked --no-same-owner --prefix --pty --release \
        --txt --workspace ROCP_JSON_REBASE";
    let text: String = pages().collect();
    let generated = source::matches(&text, r"(?s)<!-- generated: (.*?)<!-- end -->");
    let tables: String = generated.iter().chain(&checked_tables()["variables"]).cloned().collect();
    let mut unknown =
        &source::matches(&text, NAME) - &source::matches(&tables.replace('[', " "), NAME);
    unknown.retain(|name| !OF_OTHER_PROGRAMS.split(' ').any(|other| other == name));
    assert!(unknown.is_empty(), "docs/reference names these, which do not exist: {unknown:?}");
}
