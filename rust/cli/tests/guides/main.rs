//! Runs the commands that the README, the tutorial and the guides show, and compares the output
//! that they show. `docs/contributing.md` has the rules for writing such a page.

mod checks;
mod page;
mod session;

use std::fs;

use rocprof_test_support::{outside_data, repository};

use page::Page;
use session::Session;

/// These pages install the packages, which `scripts/test-packages` makes before it runs them.
const NEED_PACKAGES: [&str; 2] = ["README.md", "docs/guides/installing.md"];

/// The pages' names for real profiles, and their places in the third-party data. Without that data
/// the commands get made-up files, so only `the_diagnoses_of_real_profiles` compares their output.
const REAL_PROFILES: [(&str, &str); 2] = [
    ("bert.json.gz", "kineto/bert-mi300/gaunernst_bert-small-uncased__1016001.json.gz"),
    ("stencil-counters", "csv/stencil-counters"),
];

fn pages() -> Vec<Page> {
    let guides = fs::read_dir(repository().join("docs/guides")).unwrap();
    let guides = guides.map(|it| format!("docs/guides/{}", it.unwrap().file_name().display()));
    let names = ["README.md".into(), "docs/tutorial.md".into()].into_iter().chain(guides);
    let read = |name: String| {
        let text = fs::read_to_string(repository().join(&name)).unwrap();
        Page::parse(&name, &text).unwrap_or_else(|fault| panic!("{fault}"))
    };
    names.map(read).collect()
}

fn reads_real_profile(command: &page::Command) -> bool {
    REAL_PROFILES.iter().any(|(name, _)| command.text.contains(name))
}

#[track_caller]
fn assert_all_work(pages: impl Iterator<Item = Page>) {
    let try_page = |mut page: Page| {
        assert!(!page.commands.is_empty(), "{} shows no command", page.name);
        for command in page.commands.iter_mut().filter(|it| reads_real_profile(it)) {
            command.output = None;
        }
        Session::new().run(&page).err()
    };
    let faults: Vec<_> = pages.filter_map(try_page).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn the_tutorial_and_the_guides() {
    assert_all_work(pages().into_iter().filter(|page| !NEED_PACKAGES.contains(&&*page.name)));
}

#[test]
#[ignore = "scripts/test-packages runs it, once it has made the packages"]
fn the_pages_that_install() {
    assert_all_work(pages().into_iter().filter(|page| NEED_PACKAGES.contains(&&*page.name)));
}

#[test]
fn the_diagnoses_of_real_profiles() {
    let Some(corpus) = outside_data("corpus") else { return };
    let mut compared = 0;
    for mut page in pages() {
        page.commands.retain(reads_real_profile);
        compared += page.commands.iter().filter(|command| command.output.is_some()).count();
        let session = Session::new();
        for (name, place) in REAL_PROFILES {
            session.link(name, &corpus.join(place));
        }
        session.run(&page).unwrap_or_else(|fault| panic!("{fault}"));
    }
    assert!(compared >= REAL_PROFILES.len());
}
