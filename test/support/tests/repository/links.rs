//! Checks the links between the Markdown files, and the pages that other files name.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use rocprof_test_support::{repository, skip};

/// The tracked text files, with their text. An unpacked archive of the source has no such list.
fn tracked() -> Vec<(PathBuf, String)> {
    let listed = Command::new("git").args(["ls-files", "-z"]).current_dir(repository()).output();
    let names = String::from_utf8(listed.map(|it| it.stdout).unwrap_or_default()).unwrap();
    if names.is_empty() {
        skip("needs a git checkout");
    }
    let paths = names.split_terminator('\0').map(|name| repository().join(name));
    paths.filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?))).collect()
}

fn without_code_blocks(page: &str) -> String {
    Regex::new(r"(?ms)^ *```.*?^ *```").unwrap().replace_all(page, "").into()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        kept.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    without_code_blocks(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// Whether a link such as `limits.md#the-host` on this page leads to a file and a heading.
fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if name.is_empty() { page.into() } else { page.with_file_name(name) };
    match anchor {
        "" => target.exists(),
        _ => fs::read_to_string(target).is_ok_and(|it| anchors(&it).contains(&anchor.into())),
    }
}

#[test]
fn every_link_and_every_named_page_exists() {
    let link = Regex::new(r#"(?:\]\(|<img src=")([^\s)":]+)[)"]"#).unwrap();
    let named_page = Regex::new(r"[\s`\x22(](docs/[\w/-]+\.(?:md|png)(?:#[\w-]+)?)").unwrap();
    let mut broken = Vec::new();
    for (path, text) in tracked() {
        let (pattern, text, from) = match path.extension().is_some_and(|it| it == "md") {
            true => (&link, without_code_blocks(&text), path.clone()),
            false => (&named_page, text, repository().join("README.md")),
        };
        let targets = pattern.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
        let missing = targets.filter(|target| !leads_somewhere(&from, target));
        broken.extend(missing.map(|target| format!("{}: {target}", path.display())));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let page = repository().join("README.md");
    assert!(leads_somewhere(&page, "docs/limits.md#amds-rocprof-script"));
    assert!(!leads_somewhere(&page, "#no-such-heading") && !leads_somewhere(&page, "absent.md"));
}
