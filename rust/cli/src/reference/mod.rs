//! Generates the tables and figures of `docs/reference` from the code, and fails if a page is stale.
//!
//! A generated block stands between `<!-- generated: KIND WORD... -->` and `<!-- end -->`.
//! `tests/cli/reference` checks the tables that are written by hand.

mod constants;
mod metrics;
mod options;
mod settings;

use std::sync::LazyLock;
use std::{env, fs};

use regex::{Captures, Regex};
use rocprof_settings::markdown::{self, code};
use rocprof_test_support::{files_ending, repository};

use constants::Constants;

const UPDATE: &str = "UPDATE_REFERENCE=1 cargo test --workspace --bin rocprof-rs reference";

static BLOCK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)<!-- generated: ([^\n]*) -->.*?<!-- end -->"));

/// The `regex` crate is built without its Unicode tables, so patterns must not use `\w` or `\s`.
fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

fn table(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let heading = heading.iter().map(|&title| title.into()).collect();
    markdown::table(&Vec::from_iter([heading].into_iter().chain(rows)))
}

/// The names as code, with commas between them.
fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(names.into_iter().map(|name| code(name.as_ref()))).join(", ")
}

fn block(marker: &str) -> String {
    match marker.split(' ').collect::<Vec<_>>()[..] {
        ["options"] => options::subcommands(),
        ["unsupported-options"] => options::unsupported(),
        ["settings", library, ref categories @ ..] => settings::of(library, categories),
        ["fixed-settings"] => settings::fixed(),
        ["unimplemented-settings"] => settings::unimplemented(),
        ["metrics", ref part @ ..] => metrics::part(part),
        _ => panic!("nothing generates '{marker}'"),
    }
}

#[test]
fn the_pages_are_up_to_date() {
    let constants = Constants::read();
    let (mut stale, mut markers) = (Vec::new(), Vec::new());
    for path in files_ending(&repository().join("docs/reference"), ".md") {
        let page = fs::read_to_string(&path).unwrap();
        let fresh = BLOCK.replace_all(&page, |found: &Captures| {
            markers.push(found[1].to_owned());
            format!("<!-- generated: {} -->\n{}\n<!-- end -->", &found[1], block(&found[1]))
        });
        let fresh = constants.fill_in(&fresh);
        if fresh != page && env::var_os("UPDATE_REFERENCE").is_some() {
            fs::write(&path, fresh).unwrap();
        } else if fresh != page {
            stale.push(path);
        }
    }
    assert!(stale.is_empty(), "these pages are stale: {stale:#?}\nrun: {UPDATE}");

    let mut required = Vec::from(["options", "unsupported-options"].map(String::from));
    required.extend(settings::required_markers().chain(metrics::required_markers()));
    let is_shown = |wanted: &String| {
        let has_words =
            |it: &String| wanted.split(' ').all(|word| it.split(' ').any(|w| w == word));
        markers.iter().any(has_words)
    };
    required.retain(|wanted| !is_shown(wanted));
    assert!(required.is_empty(), "add '<!-- generated: ... -->' to a page for: {required:?}");
}
