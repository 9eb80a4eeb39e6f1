//! One `add_subdirectory` in an imitation of each of AMD's projects: with the oldest CMake, with
//! Make and Ninja, and from vendored crates with an empty cargo home.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rocprof_test_support::repository;

use crate::shell;

/// Lines for the parent's header that compile only with what its targets provide.
const NEEDS_PARENT: &str =
    "#include <from_hsa_target.h>\n#ifndef AMD_INTERNAL_BUILD\n#error\n#endif";

/// Optimisation would take most of the time, and these tests never run what they build.
const UNOPTIMISED: &str = "CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off";

fn builds_only(parent: &str, target: &str, built: &str, installed: &str, write_headers: &str) {
    let work = repository().join("build/packaging");
    assert!(work.join("vendor").is_dir(), "scripts/test-packages prepares this test");
    for generator in ["Unix Makefiles", "Ninja"] {
        // The path is always the same, because the compiled crates are kept and link through it.
        // An interrupted run leaves the folder behind.
        let _ = fs::remove_dir_all(work.join("parent"));
        let folder = tempfile::Builder::new().prefix("parent").rand_bytes(0).tempdir_in(&work);
        let folder = folder.unwrap();
        fs::write(folder.path().join("needs_parent"), format!("{NEEDS_PARENT}\n")).unwrap();
        let output = shell(
            folder.path(),
            &format!(
                "work=$repository/build/packaging; cp \"$repository\"/test/package/parent/* .
                 {write_headers}
                 export PATH=$work/cmake-3.18/cmake/data/bin:$PATH CARGO_HOME=$PWD/home
                 export {UNOPTIMISED}; unset RUSTC_WORKSPACE_WRAPPER
                 mkdir -p build/rocprof-tool \"$work/cargo\"; ln -s \"$work/cargo\" build/rocprof-tool
                 cmake --version
                 cmake -S . -B build -G '{generator}' -DNAME={parent} -DOURS=\"$repository\" \
                   -DROCPROF_VENDOR_DIR=\"$work/vendor\"
                 cmake --build build --target {target}; cmake --build build; test -f build/{built}
                 for part in runtime asan; do cmake --install build --component $part --prefix $part; done
                 cmake --install build --prefix all; test ! -e home/registry
                 readelf --dynamic all/{installed}"
            ),
        );
        assert!(output.contains("cmake version 3.18"), "{output}");
        assert!(
            output.contains("Library runpath: [$ORIGIN/..]") && !output.contains("[libamd_comgr")
        );
        let crates = output.lines().filter_map(|line| Some(line.split_once("Building the ")?.1));
        assert_eq!(crates.collect::<BTreeSet<_>>().len(), 1, "{output}");
        assert_eq!(output.contains("checking include/ against it"), parent == "rocprofiler");
        for component in ["runtime", "asan", "all"] {
            let files = shell(&folder.path().join(component), "find lib* -not -type d");
            assert_eq!(files.trim(), installed);
        }
        for (component, package) in [("runtime", parent.into()), ("asan", format!("{parent}-asan"))]
        {
            let notices =
                format!("{component}/share/doc/{package}/rocprof-tool/third-party/crates.txt");
            let notices = fs::read_to_string(folder.path().join(notices)).unwrap();
            assert!(notices.contains("\ncxx ") && !notices.contains("SQLite"), "{notices}");
        }
    }
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn rocprofiler_gets_the_tool_library() {
    builds_only(
        "rocprofiler",
        "rocprof-tool",
        "librocprof-tool.so",
        "lib64/rocprofiler/librocprof-tool.so",
        "mkdir -p include/rocprofiler
         cat needs_parent \"$repository/include/rocprof-tool/host_abi.h\" > include/rocprofiler/rocprofiler.h",
    );
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn roctracer_gets_the_plugin() {
    builds_only(
        "roctracer",
        "file_plugin",
        "libfile_plugin.so",
        "lib64/roctracer/libfile_plugin.so",
        "cp -r \"$repository/test/hosts/roctracer/headers\" inc
         { cat needs_parent; echo '#include <from_generator.h>'; } >> inc/roctracer_hsa.h",
    );
}

fn configure(folder: &Path, parts: &str) -> String {
    shell(
        folder,
        &format!("cmake -S \"$repository\" -B . -DROCPROF_PARTS={parts} 2>&1 && make help || true"),
    )
}

#[test]
fn parts_can_be_chosen_and_a_misspelt_one_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let targets = configure(folder.path(), "regions,command");
    assert!(targets.contains("... rocprof-rs\n") && targets.contains("... regions\n"), "{targets}");
    assert!(!targets.contains("... rocprof-tool\n"));
    assert!(configure(folder.path(), "tol").contains("ROCPROF_PARTS has 'tol'"));
}
