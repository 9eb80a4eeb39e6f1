//! The licence notices, against what the compiler has put into the programs.

use std::collections::BTreeSet;
use std::fs;

use crate::packages::unpacked_tarball;
use crate::shell;

/// `NAME-VERSION` of each crate in the index of a `crates.txt`.
fn listed(notices: &str) -> BTreeSet<String> {
    let index = notices.lines().skip(2).take_while(|line| !line.is_empty());
    let crates = index.filter(|line| !line.starts_with(' '));
    crates.map(|line| line.split(' ').take(2).collect::<Vec<_>>().join("-")).collect()
}

/// The notices of a build of these parts.
fn notices_of(parts: &str, options: &str) -> String {
    shell(
        tempfile::tempdir().unwrap().path(),
        &format!(
            "cmake -S \"$repository\" -B . -DROCPROF_PARTS={parts} {options} >&2
             cmake --build . --target rocprof-notices >&2; cat third-party/crates.txt"
        ),
    )
}

#[test]
fn the_notices_follow_the_parts_and_leave_out_what_only_builds_or_tests() {
    let has = |notices: &str, name: &str| notices.contains(&format!("\n{name} "));
    let (tool, command) = (notices_of("tool", ""), notices_of("command", ""));
    assert!(has(&tool, "cxx") && !has(&tool, "rusqlite") && !tool.contains("SQLite"));
    assert!(has(&command, "rusqlite") && !has(&command, "cxx"));
    for name in ["cc", "syn", "clap_derive", "cxx-build", "proptest", "protobuf", "windows-sys"] {
        assert!(!has(&tool, name) && !has(&command, name), "{name}");
    }
    for text in [
        "The author disclaims copyright to this source code",
        "The rusqlite developers",
        "src/unicode_tables/LICENSE-UNICODE: text",
        "WHATWG (Apple, Google, Mozilla, Microsoft)",
    ] {
        assert!(command.contains(text), "{text}");
    }
}

#[test]
fn the_relay_adds_perfettos_notices() {
    let notices = notices_of("regions", "-DROCPROF_SYSTEM_BACKEND=ON");
    assert!(notices.contains("\nperfetto-sdk-sys ") && notices.contains("Apache License"));
    assert!(!notices_of("regions", "").contains("perfetto-sdk"));
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn every_crate_whose_sources_a_packaged_file_names_is_listed() {
    let folder = unpacked_tarball();
    let notices = folder.path().join("home/share/doc/rocprof-tool/third-party/crates.txt");
    let listed = listed(&fs::read_to_string(notices).unwrap());
    // Panic messages have the paths of the sources.
    let named = shell(
        folder.path(),
        "grep -rahoP 'registry/src/[^/]+/\\K[^/]+(?=/)' home/{bin,lib*} | sort -u",
    );
    assert!(named.lines().count() > 20, "{named}");
    assert_eq!(named.lines().filter(|name| !listed.contains(*name)).collect::<Vec<_>>(), [""; 0]);
}
