//! The `rocprof` command, which `rocprof-switch` provides where ROCm has none.

use std::fs;

use tempfile::TempDir;

use crate::packages::{
    as_root, build_rpm, can_be_root, prepare_dpkg, unpacked_tarball, with_package,
};
use crate::switch::{machine, run};
use crate::{DPKG, build_deb, shell};

const IN_ROCM: &str = "opt/rocm-7/bin/rocprof -> /usr/bin/rocprof-rs";
const OWN: &str = "usr/bin/rocprof -> rocprof-rs";
const AMDS_6: &str = "opt/rocm-6/bin/rocprof";

/// `/opt/rocm` is a ROCm 7 that has only the sdk. The ROCm 6 beside it has AMD's script.
fn machine_with_two_rocms() -> TempDir {
    let machine = machine();
    run(
        &machine,
        "cd root; touch usr/bin/rocprof-rs; mkdir -p opt/rocm-6/bin opt/rocm-7/{bin,lib}
         touch opt/rocm-{6,7}/lib/librocprofiler-sdk.so.1; ln -sfn rocm-7 opt/rocm
         echo AMD > opt/rocm-6/bin/rocprof",
    );
    machine
}

/// Runs `script`, and then lists every file called `rocprof`.
#[track_caller]
fn commands_after(machine: &TempDir, script: &str) -> Vec<String> {
    let list =
        "find root -name rocprof \\( -type l -printf '%P -> %l\\n' -o -printf '%P\\n' \\) | sort";
    run(machine, &format!("{{ {script}; }} >&2; {list}")).lines().map(String::from).collect()
}

#[test]
fn it_comes_and_goes_with_the_switch() {
    let machine = machine_with_two_rocms();
    for (script, is_there) in [
        ("switch status", false),
        ("switch refresh; switch on", true),
        ("switch pause", false),
        ("switch refresh; test $(switch status | grep -c '^ours .*/bin/rocprof$') = 2", true),
        ("switch off; switch refresh", false),
        ("switch on", true),
        ("switch uninstall", false),
    ] {
        let expected = if is_there { &[AMDS_6, IN_ROCM, OWN][..] } else { &[AMDS_6] };
        assert_eq!(commands_after(&machine, script), expected, "{script}");
    }
    assert_eq!(fs::read_to_string(machine.path().join("root").join(AMDS_6)).unwrap(), "AMD\n");
}

#[test]
fn it_gives_way_to_a_rocprof_that_comes_later() {
    let machine = machine_with_two_rocms();
    let install = "switch on; cd root; echo AMD > new; mv new opt/rocm-7/bin/rocprof; cd ..";
    let amds = [AMDS_6, "opt/rocm-7/bin/rocprof"];
    assert_eq!(commands_after(&machine, &format!("{install}; switch refresh")), amds);
    // AMD's packages make this link with update-alternatives.
    let alternative = "ln -s /etc/alternatives/rocprof root/usr/bin; rm root/opt/rocm";
    let found = commands_after(&machine, &format!("{alternative}; switch on; switch uninstall"));
    assert_eq!(found, [amds[0], amds[1], "usr/bin/rocprof -> /etc/alternatives/rocprof"]);
}

#[test]
fn it_goes_with_its_rocm() {
    let machine = machine_with_two_rocms();
    let script = "switch on; rm -r root/opt/rocm-7/lib; switch refresh; test ! -e root/opt/rocm-7";
    assert_eq!(commands_after(&machine, script), [AMDS_6, OWN]);
}

#[test]
fn a_user_gets_it_without_a_change_to_rocm() {
    let machine = machine_with_two_rocms();
    assert_eq!(commands_after(&machine, "ROCM_PATH=root/opt/rocm-6 switch command"), [AMDS_6]);
    assert_eq!(commands_after(&machine, "switch command"), [AMDS_6, OWN]);
}

/// The contents of two of AMD's packages: the folder `1` has the sdk, and `2` the script.
const AMDS_PACKAGES: &str =
    "mkdir -p {1,2}/opt/rocm/bin 1/opt/rocm/lib; echo AMD > 2/opt/rocm/bin/rocprof
    touch 1/opt/rocm/{bin/rocprofv3,lib/librocprofiler-sdk.so.1}";

/// `change` installs the package of a name, or removes it if the name has a minus.
fn assert_packages_get_along(folder: &TempDir, usr: &str, change: impl Fn(&str)) {
    let link = format!("opt/rocm/bin/rocprof -> {usr}/bin/rocprof-rs");
    let (ours, amds) = (&[&*link, OWN][..], &["opt/rocm/bin/rocprof"][..]);
    for (step, expected) in [
        ("ours", &[OWN][..]),
        ("sdk", ours),
        ("script", amds),
        ("ours", amds),
        ("-rocprof-tool", amds),
        ("ours", amds),
        ("-script", ours),
        ("ours", ours),
        ("-sdk", &[OWN]),
        ("-rocprof-tool", &[]),
    ] {
        change(step);
        assert_eq!(commands_after(folder, ":"), expected, "{step}");
        if expected == amds {
            assert_eq!(shell(folder.path(), "cat root/opt/rocm/bin/rocprof"), "AMD\n");
        }
    }
    assert!(!folder.path().join("root/opt/rocm").exists());
}

fn file_of(package: &str, ending: &str) -> String {
    match package {
        "sdk" => format!("1.{ending}"),
        "script" => format!("2.{ending}"),
        _ => package.into(),
    }
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_deb_provides_it_only_while_amds_script_is_not_installed() {
    let folder = with_package(".deb");
    shell(folder.path(), AMDS_PACKAGES);
    build_deb(folder.path(), "sdk", "1");
    build_deb(folder.path(), "script", "2");
    prepare_dpkg(folder.path());
    assert_packages_get_along(&folder, "/usr", |step| {
        let action = match step.strip_prefix('-') {
            Some(name) => format!("--remove {name}"),
            None => format!("--install {}", file_of(step, "deb")),
        };
        shell(folder.path(), &format!("unset ROCM_PATH; {DPKG} {action}"));
    });
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_rpm_provides_it_only_while_amds_script_is_not_installed() {
    if !can_be_root() {
        return;
    }
    let folder = with_package(".rpm");
    shell(folder.path(), AMDS_PACKAGES);
    build_rpm(folder.path(), "sdk", "1", "/opt/rocm");
    build_rpm(folder.path(), "script", "2", "/opt/rocm/bin/rocprof");
    let usr = format!("{}/root/usr", folder.path().canonicalize().unwrap().display());
    assert_packages_get_along(&folder, &usr, |step| {
        let action = match step.strip_prefix('-') {
            Some(name) => format!("--erase {name}"),
            None if step == "ours" => format!("--upgrade --replacepkgs --prefix \"{usr}\" ours"),
            None => format!("--install {}", file_of(step, "rpm")),
        };
        as_root(folder.path(), &format!("rpm --dbpath \"$PWD/db\" --nodeps {action}"));
    });
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_tarball_cannot_overwrite_amds_script_and_provides_the_command_on_request() {
    let folder = unpacked_tarball();
    let version = shell(
        folder.path(),
        "test -z \"$(find home -name rocprof)\"; export ROCM_PATH=$PWD/none
         home/bin/rocprof-switch command >&2; mv home moved; PATH=$PWD/moved/bin rocprof --version",
    );
    assert!(version.starts_with("rocprof (rocprof-rs) "), "{version}");
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn cmake_installs_it_only_where_there_is_none() {
    let folder = tempfile::tempdir().unwrap();
    let install = "cmake --install \"$repository/build\" --component runtime --prefix";
    let found = commands_after(
        &folder,
        &format!(
            "unset DPKG_ROOT; mkdir -p none root/{{old,taken}}/bin; echo AMD | tee root/{{old,taken}}/bin/rocprof
             ROCM_PATH=$PWD/root/old {install} root/beside
             export ROCM_PATH=$PWD/none; {install} root/taken; {install} root/free; {install} root/free
             DESTDIR=$PWD/root/staged {install} /usr; grep -x AMD root/taken/bin/rocprof"
        ),
    );
    assert_eq!(found, ["free/bin/rocprof -> rocprof-rs", "old/bin/rocprof", "taken/bin/rocprof"]);
}
