//! The licence notices, against what the compiler has put into the programs.

use std::collections::BTreeSet;
use std::fs;

use crate::packages::{unpacked_tarball, with_package};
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
fn licence_expressions_combine_into_an_equivalent_one() {
    let combine = |expressions: &[&str]| {
        let folder = tempfile::tempdir().unwrap();
        let add = |text| format!("spdx_terms(terms \"{text}\")\nlist(APPEND all ${{terms}})\n");
        let script = format!(
            "include($ENV{{repository}}/cmake/Spdx.cmake)\n{}spdx_all_of(all ${{all}})\nmessage(${{all}})",
            String::from_iter(expressions.iter().map(add))
        );
        fs::write(folder.path().join("combine.cmake"), script).unwrap();
        shell(folder.path(), "cmake -P combine.cmake 2>&1 || true")
    };
    assert_eq!(combine(&["MIT", "MIT/Apache-2.0", "MIT"]), "MIT\n");
    assert_eq!(
        combine(&["Zlib OR ISC", "ISC / Zlib", "(MIT OR ISC) AND BSD-3-Clause", "MIT"]),
        "(ISC OR Zlib) AND BSD-3-Clause AND MIT\n"
    );
    for unusual in ["", "MIT OR ISC AND Zlib", "MIT OR (ISC AND Zlib)"] {
        assert!(combine(&["MIT", unusual]).contains("is not of the form"), "{unusual}");
    }
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_licences_of_the_deb_and_the_rpm_cover_every_crate() {
    let (deb, rpm) = (with_package(".deb"), with_package(".rpm"));
    let tag = shell(rpm.path(), "rpm --dbpath \"$PWD/db\" -qp --queryformat '%{LICENSE}' ours");
    fs::write(deb.path().join("tag"), tag).unwrap();
    shell(
        deb.path(),
        "dpkg-deb --extract ours .
         PYTHONPATH=$repository/build/packaging/licence-parsers \
           python3 \"$repository/test/package/check_licences.py\" usr/share/doc/rocprof-tool \"$(<tag)\"",
    );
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
