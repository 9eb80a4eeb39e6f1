//! `rocprof-switch`, on made-up installations under a root of their own.

use std::fs;

use tempfile::TempDir;

use crate::{listing, mock_rocm, shell};

const SWITCH: &str = "DPKG_ROOT=$PWD usr/bin/rocprof-switch";

/// Ours in `/usr`, with a plugin that was built for the ROCm in `/opt/rocm-6`.
fn machine() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    mock_rocm(&root.path().join("opt/rocm-6"), "6");
    shell(
        root.path(),
        "mkdir -p usr/{bin,lib/{rocprofiler,roctracer}}; ln -s rocm-6 opt/rocm
         cp \"$repository/cmake/package/rocprof-switch\" usr/bin
         touch usr/lib/rocprofiler/librocprof-tool.so usr/lib/roctracer/libfile_plugin.so
         (cd opt/rocm-6; sha256sum include/hip/*/*) > usr/lib/roctracer/libfile_plugin.sha256",
    );
    root
}

#[test]
fn on_keeps_amds_files_and_off_restores_them_however_often_each_is_run() {
    let root = machine();
    let before = listing(root.path());
    let status = shell(root.path(), &format!("{SWITCH} on >&2; {SWITCH} on; {SWITCH} status"));
    assert_eq!(status.lines().map(|line| &line[..4]).collect::<Vec<_>>(), ["ours"; 2]);
    assert_eq!(
        listing(&root.path().join("opt/rocm-6/lib")),
        [
            "rocprofiler/librocprof-tool.so: -> /usr/lib/rocprofiler/librocprof-tool.so",
            "rocprofiler/librocprof-tool.so.before-rocprof-tool: AMD's tool 6",
            "roctracer/libfile_plugin.so: -> /usr/lib/roctracer/libfile_plugin.so",
            "roctracer/libfile_plugin.so.before-rocprof-tool: AMD's plugin 6",
        ]
    );
    shell(root.path(), &format!("{SWITCH} off; {SWITCH} off"));
    assert_eq!(listing(root.path()), before);
}

#[test]
fn a_rocm_with_other_headers_keeps_amds_plugin() {
    let root = machine();
    shell(root.path(), &format!("{SWITCH} on"));
    fs::write(root.path().join("opt/rocm-6/include/hip/amd_detail/hip_prof_str.h"), "new").unwrap();
    let said = shell(root.path(), &format!("{SWITCH} on"));
    assert!(said.contains("libfile_plugin.so stays AMD's"), "{said}");
    let plugins = listing(&root.path().join("opt/rocm-6/lib/roctracer"));
    assert_eq!(plugins, ["libfile_plugin.so: AMD's plugin 6"]);
}

#[test]
fn off_finds_a_prefix_that_was_named_once() {
    let root = machine();
    mock_rocm(&root.path().join("site apps/rocm"), "5");
    let before = listing(root.path());
    let status = shell(root.path(), &format!("{SWITCH} on 'site apps/rocm' >&2; {SWITCH} status"));
    let owners: Vec<_> = status.lines().map(|line| &line[..3]).collect();
    assert_eq!(owners, ["AMD", "AMD", "our", "our"]);
    shell(root.path(), &format!("{SWITCH} off"));
    assert_eq!(listing(root.path()), before);
}

#[test]
fn what_is_not_a_rocm_or_is_our_own_prefix_is_left_alone() {
    let root = machine();
    let before = listing(root.path());
    let said = shell(root.path(), &format!("{SWITCH} on usr; ! {SWITCH} on opt 2>&1"));
    assert!(said.contains("nothing to switch") && said.contains("opt has no rocprof"), "{said}");
    assert_eq!(listing(root.path()), before);
}
