//! `rocprof-switch`, on made-up installations under a root of their own.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::{DPKG, listing, mock_deb, mock_rocm, shell};

const TOOL: &str = "root/opt/rocm-6/lib/rocprofiler/librocprof-tool.so";
const LINKED: &str = "librocprof-tool.so: -> /usr/lib/rocprofiler/librocprof-tool.so";
const KEPT: &str = "librocprof-tool.so.before-rocprof-tool: AMD's tool 6";
const AMD_FILE: &str = "librocprof-tool.so: AMD's tool 6";

/// Runs a script in which `switch` is the one in `root/usr`.
#[track_caller]
pub fn run(machine: &TempDir, script: &str) -> String {
    let switch = "unset ROCM_PATH; export DPKG_ROOT=$PWD/root
        switch() { root/usr/bin/rocprof-switch \"$@\"; }";
    shell(machine.path(), &format!("{switch}\n{script}"))
}

/// A machine with rocprof-tool in `/usr`, and a plugin that was built for the ROCm in `/opt/rocm-6`.
pub fn machine() -> TempDir {
    let machine = tempfile::tempdir().unwrap();
    mock_rocm(&machine.path().join("root/opt/rocm-6"), "6");
    run(
        &machine,
        "cd root; mkdir -p usr/{bin,lib/{rocprofiler,roctracer},libexec/rocprofiler}; ln -s rocm-6 opt/rocm
         cp \"$repository/cmake/package/rocprof-switch\" usr/bin
         cp \"$repository/cmake/package/tblextr.py\" usr/libexec/rocprofiler
         touch usr/lib/rocprofiler/librocprof-tool.so usr/lib/roctracer/libfile_plugin.so
         (cd opt/rocm-6; sha256sum include/hip/*/*) > usr/lib/roctracer/libfile_plugin.sha256",
    );
    machine
}

/// The same, with dpkg owning the ROCm.
fn debian_machine() -> TempDir {
    let machine = machine();
    mock_deb(machine.path(), "6", "rocm-6");
    run(&machine, &format!("mkdir -p root/var/lib/dpkg/{{info,updates}}; {DPKG} --install 6.deb"));
    machine
}

fn files(machine: &TempDir, folder: &str) -> Vec<String> {
    listing(&machine.path().join("root").join(folder))
}

fn tool_files(machine: &TempDir) -> Vec<String> {
    listing(&machine.path().join(Path::new(TOOL).parent().unwrap()))
}

/// The first word of each library's line of the status.
fn owners(machine: &TempDir) -> String {
    run(machine, "switch status | grep -v tblextr | cut -d ' ' -f 1 | paste -s -d ' '")
        .trim()
        .into()
}

#[test]
fn on_keeps_amds_files_and_off_restores_them_however_often_each_is_run() {
    for machine in [machine(), debian_machine()] {
        let before = files(&machine, "opt");
        run(&machine, "switch on; switch on");
        assert_eq!(owners(&machine), "ours ours");
        assert_eq!(tool_files(&machine), [LINKED, KEPT]);
        assert_eq!(
            files(&machine, "opt/rocm-6/lib/roctracer"),
            [
                "libfile_plugin.so: -> /usr/lib/roctracer/libfile_plugin.so",
                "libfile_plugin.so.before-rocprof-tool: AMD's plugin 6",
            ]
        );
        assert_eq!(
            files(&machine, "opt/rocm-6/libexec/rocprofiler"),
            [
                "tblextr.py: -> /usr/libexec/rocprofiler/tblextr.py",
                "tblextr.py.before-rocprof-tool: AMD's script 6",
            ]
        );
        run(&machine, "switch off; switch off");
        assert_eq!(files(&machine, "opt"), before);
    }
}

#[test]
fn a_rocm_with_other_headers_keeps_amds_plugin() {
    let machine = machine();
    let output = run(&machine, "switch on; echo new > root/opt/rocm-6/include/hip/*/*; switch on");
    assert!(output.contains("libfile_plugin.so stays AMD's"), "{output}");
    assert_eq!(files(&machine, "opt/rocm-6/lib/roctracer"), ["libfile_plugin.so: AMD's plugin 6"]);
}

#[test]
fn a_prefix_that_was_named_once_is_found_after_an_upgrade_and_at_removal() {
    let machine = machine();
    mock_rocm(&machine.path().join("root/site apps/[rocm]"), "5");
    let before = files(&machine, "");
    run(&machine, "switch on 'root/site apps/[rocm]'");
    assert_eq!(owners(&machine), "AMD's AMD's ours ours");
    run(&machine, "switch pause");
    assert_eq!(owners(&machine), "AMD's AMD's AMD's AMD's");
    run(&machine, "switch refresh");
    assert_eq!(owners(&machine), "ours ours ours ours");
    run(&machine, "switch uninstall");
    assert_eq!(files(&machine, ""), before);
}

#[test]
fn a_prefix_is_found_after_the_link_that_led_to_it_has_changed() {
    let machine = machine();
    let before = files(&machine, "opt/rocm-6");
    run(
        &machine,
        "mv root/opt/rocm-6 root/data; ln -sfn ../data root/opt/rocm; switch refresh
         test -L root/data/lib/rocprofiler/*.so; rm root/opt/rocm; switch uninstall",
    );
    assert_eq!(files(&machine, "data"), before);
}

#[test]
fn off_lasts_through_upgrades_until_the_next_on() {
    let machine = machine();
    run(&machine, "switch refresh; switch off root/opt/rocm");
    mock_rocm(&machine.path().join("root/opt/rocm-7"), "7");
    run(&machine, "switch pause; switch refresh");
    assert_eq!(owners(&machine), "AMD's AMD's ours ours");
    run(&machine, "switch off");
    mock_rocm(&machine.path().join("root/opt/rocm-8"), "8");
    run(&machine, "switch on root/opt/rocm-7; switch pause; switch refresh");
    assert_eq!(owners(&machine), "AMD's AMD's ours ours AMD's AMD's");
    run(&machine, "switch on; switch pause; switch refresh");
    assert_eq!(owners(&machine), ["ours"; 6].join(" "));
}

#[test]
fn choices_from_before_the_script_was_switched_apply_to_it() {
    let machine = machine();
    mock_rocm(&machine.path().join("root/site"), "5");
    let status = run(
        &machine,
        "mkdir -p root/var/lib/rocprof-tool
         printf 'off /opt/rocm-6\\non /site\\n' > root/var/lib/rocprof-tool/choices.v1
         switch refresh >&2; switch status | grep tblextr | sed \"s|$PWD/root||\"",
    );
    let script = "libexec/rocprofiler/tblextr.py";
    assert_eq!(status, format!("AMD's  /opt/rocm-6/{script}\nours   /site/{script}\n"));
}

#[test]
fn the_choices_that_an_earlier_release_stored_are_obeyed() {
    let machine = machine();
    for prefix in ["rocm-6.1.0", "rocm-6.2.2", "site/rocm"] {
        mock_rocm(&machine.path().join("root/opt").join(prefix), "6");
    }
    let switched = run(
        &machine,
        "mkdir -p root/var/lib/rocprof-tool
         cp \"$repository/test/fixtures/79350d2/stored/choices.v1\" root/var/lib/rocprof-tool
         switch refresh >&2; find root/opt -type l -name librocprof-tool.so | sort",
    );
    let tool = "lib/rocprofiler/librocprof-tool.so";
    assert_eq!(switched, format!("root/opt/rocm-6.2.2/{tool}\nroot/opt/site/rocm/{tool}\n"));
}

#[test]
fn amds_file_may_itself_be_a_link() {
    let machine = machine();
    run(
        &machine,
        &format!(
            "mkdir -p root/store/lib/rocprofiler; mv {TOOL} root/store/lib/rocprofiler
             ln -s /store/lib/rocprofiler/librocprof-tool.so {TOOL}"
        ),
    );
    let before = tool_files(&machine);
    run(&machine, "switch off; switch on");
    assert_eq!(tool_files(&machine)[0], LINKED);
    run(&machine, "switch off");
    assert_eq!(tool_files(&machine), before);
}

#[test]
fn a_file_that_was_written_over_the_link_destroys_nothing() {
    let overwrite = format!("switch on; rm {TOOL}; echo -n patched > {TOOL}");
    let plain = machine();
    run(&plain, &format!("{overwrite}; switch on; switch off"));
    let older = "librocprof-tool.so.found-by-rocprof-tool: AMD's tool 6";
    assert_eq!(tool_files(&plain), ["librocprof-tool.so: patched", older]);

    // Here AMD's package cannot have written it.
    for then in ["switch on; switch off", "switch uninstall"] {
        let debian = debian_machine();
        assert_eq!(
            run(&debian, &format!("{{ {overwrite}; {then}; }} >&2; dpkg-divert --list")),
            ""
        );
        assert_eq!(
            tool_files(&debian),
            [AMD_FILE, "librocprof-tool.so.found-by-rocprof-tool: patched"]
        );
    }
}

#[test]
fn a_switch_that_was_interrupted_is_finished_or_undone() {
    for machine in [machine(), debian_machine()] {
        run(&machine, &format!("switch on; rm {TOOL}; switch refresh"));
        assert_eq!(tool_files(&machine), [LINKED, KEPT]);
        run(&machine, &format!("rm {TOOL}; switch off"));
        assert_eq!(tool_files(&machine), [AMD_FILE]);
    }
}

#[test]
fn a_rocm_that_cannot_be_changed_is_named_and_the_others_are_switched() {
    let machine = debian_machine();
    mock_rocm(&machine.path().join("root/opt/rocm-7"), "7");
    let output = run(
        &machine,
        &format!("dpkg-divert --local --no-rename --add {}; ! switch on 2>&1", &TOOL[4..]),
    );
    assert!(output.contains("cannot change") && output.contains("clashes"), "{output}");
    assert_eq!(owners(&machine), "AMD's AMD's ours ours");
}

#[test]
fn dpkg_gets_a_diversion_even_if_opt_is_a_link() {
    let machine = debian_machine();
    let again = format!("{DPKG} --install 6.deb");
    run(&machine, &format!("mv root/opt root/data; ln -s data root/opt; switch on; {again}"));
    assert_eq!(tool_files(&machine), [LINKED, KEPT]);
    let gone = "rm -r root/data/* root/var/lib/rocprof-tool; switch uninstall >&2";
    assert_eq!(run(&machine, &format!("{gone}; dpkg-divert --list")), "");
}

#[test]
fn the_package_leaves_another_installations_links_alone_until_that_has_gone() {
    let machine = machine();
    run(&machine, "cp -r root/usr root/shared; root/shared/bin/rocprof-switch on");
    let other_links = tool_files(&machine);
    assert_eq!(other_links, [LINKED.replace("/usr", "/shared").as_str(), KEPT]);
    run(&machine, "switch refresh; switch pause; switch uninstall");
    assert_eq!(tool_files(&machine), other_links);
    run(&machine, "mv root/shared root/moved; switch refresh");
    assert_eq!(tool_files(&machine), [LINKED, KEPT]);
}

#[test]
fn what_is_not_a_rocm_or_is_our_own_prefix_is_left_alone() {
    let machine = machine();
    let before = files(&machine, "");
    let output = run(&machine, "switch on root/usr; ! switch on root/opt 2>&1");
    assert!(
        output.contains("nothing to switch") && output.contains("opt has no rocprof"),
        "{output}"
    );
    assert_eq!(files(&machine, ""), before);
    fs::remove_dir_all(machine.path().join("root/opt")).unwrap();
    assert!(run(&machine, "switch status").contains("there is no /opt/rocm*"));
}
