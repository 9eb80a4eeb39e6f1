//! The .deb, the .rpm and the tarball, installed away from the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_test_hosts::rocprofiler;
use rocprof_test_support::{files_ending, repository, skip};
use tempfile::TempDir;

use crate::{DPKG, listing, mock_deb, mock_rocm, shell};

const LINKED: &str = "librocprof-tool.so: -> /usr/lib/rocprofiler/librocprof-tool.so";

/// A new folder with the package of this ending, as `ours`.
pub fn with_package(ending: &str) -> TempDir {
    let packages =
        fs::read_dir(repository().join("build/packages")).expect("scripts/package has run");
    let mut packages = packages.map(|entry| entry.unwrap().path());
    let package = packages.find(|path| path.to_str().unwrap().ends_with(ending)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::copy(package, folder.path().join("ours")).unwrap();
    folder
}

fn tool_files(folder: &Path, rocm: &str) -> Vec<String> {
    listing(&folder.join("root/opt").join(rocm).join("lib/rocprofiler"))
}

fn switched(version: &str) -> [String; 2] {
    [LINKED.into(), format!("librocprof-tool.so.before-rocprof-tool: AMD's tool {version}")]
}

/// Profiles a program on the stand-in host with the installation in `prefix`.
fn assert_profiles(folder: &Path, prefix: &str) {
    let summary = shell(
        folder,
        &format!(
            "cp \"$repository/test/hosts/rocprofiler/demo.sim\" .
             ROCM_PATH='{}' SIM_MACHINE=demo.sim HOME=$PWD \
               '{prefix}/bin/rocprof-rs' run --timestamp on --pmc SQ_WAVES -- '{}' demo.sim",
            rocprofiler::rocm().display(),
            rocprofiler::program().display()
        ),
    );
    let results = fs::read_to_string(folder.join("results.csv")).unwrap();
    assert!(results.contains("SQ_WAVES") && results.lines().count() > 3, "{summary}{results}");
}

/// Creates dpkg's database in `root`, for the package `ours`.
pub fn prepare_dpkg(folder: &Path) {
    // dpkg runs no trigger of a package whose dependencies are missing.
    shell(
        folder,
        "mkdir -p root/var/lib/dpkg/{info,updates}; touch root/var/lib/dpkg/info/base.list
         printf '%s\\n' 'Package: base' 'Status: install ok installed' 'Version: 1' 'Architecture: all' \
           'Maintainer: none' 'Description: mock' \
           \"Provides: $(dpkg-deb --field ours Depends | sed 's/>=/=/g')\" > root/var/lib/dpkg/status",
    );
}

/// Builds `VERSION.rpm` from these files of the folder `VERSION`.
pub fn build_rpm(folder: &Path, name: &str, version: &str, files: &str) {
    shell(
        folder,
        &format!(
            "printf '%s\\n' 'Name: {name}' 'Version: {version}' 'Release: 1' 'Summary: mock' \
               'License: MIT' 'BuildArch: noarch' %description %files {files} > spec
             rpmbuild -bb --buildroot \"$PWD/{version}\" -D \"_topdir $PWD/top\" -D \"_dbpath $PWD/db\" spec
             mv top/RPMS/noarch/* {version}.rpm; mkdir -p root/opt no-dpkg"
        ),
    );
}

/// False, and the test is reported as skipped, if [`as_root`] cannot work.
pub fn can_be_root() -> bool {
    let can = Command::new("unshare").args(["-rm", "true"]).status().unwrap().success();
    if !can {
        skip("it needs user namespaces, for an /opt of its own");
    }
    can
}

/// Runs a command for which `root/opt` is `/opt`.
pub fn as_root(folder: &Path, command: &str) {
    let script = format!("unset ROCM_PATH; mount --bind root/opt /opt && {command}");
    shell(folder, &format!("DPKG_ADMINDIR=$PWD/no-dpkg unshare -rm sh -c '{script}'"));
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_deb_takes_amds_place_through_upgrades_and_gives_it_back() {
    let folder = with_package(".deb");
    let folder = folder.path();
    for (version, rocm) in [("1", "rocm-6"), ("2", "rocm-6"), ("3", "rocm-7")] {
        mock_deb(folder, version, rocm);
    }
    prepare_dpkg(folder);
    let dpkg = |arguments: &str| shell(folder, &format!("{DPKG} {arguments}"));

    dpkg("--install 1.deb");
    let before = listing(&folder.join("root/opt"));
    dpkg("--install ours");
    assert_eq!(tool_files(folder, "rocm-6"), switched("1"));
    assert_profiles(folder, "root/usr");
    dpkg("--remove rocprof-tool");
    assert_eq!(listing(&folder.join("root/opt")), before);
    assert!(!folder.join("root/usr").exists());

    dpkg("--install ours");
    dpkg("--install 2.deb");
    dpkg("--install ours");
    assert_eq!(tool_files(folder, "rocm-6"), switched("2"));
    dpkg("--unpack ours");
    assert_eq!(tool_files(folder, "rocm-6"), ["librocprof-tool.so: AMD's tool 2"]);
    dpkg("--configure rocprof-tool");
    assert_eq!(tool_files(folder, "rocm-6"), switched("2"));
    shell(folder, &format!("head -c 1000000 ours > cut; ! {DPKG} --install cut"));
    assert_eq!(tool_files(folder, "rocm-6"), switched("2"));
    dpkg("--install 3.deb");
    assert_eq!(tool_files(folder, "rocm-7"), switched("3"));
    assert!(!folder.join("root/opt/rocm-6").exists());
    dpkg("--remove rocprofiler");
    assert!(!folder.join("root/opt/rocm-7").exists());
    dpkg("--install 3.deb");
    assert_eq!(tool_files(folder, "rocm-7"), switched("3"));
    dpkg("--purge rocprof-tool");
    assert_eq!(tool_files(folder, "rocm-7"), ["librocprof-tool.so: AMD's tool 3"]);
    assert_eq!(fs::read_to_string(folder.join("root/var/lib/dpkg/diversions")).unwrap(), "");
    assert!(!folder.join("root/var/lib/rocprof-tool").exists());
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_rpm_can_be_moved_and_takes_amds_place_through_upgrades() {
    if !can_be_root() {
        return;
    }
    let folder = with_package(".rpm");
    let folder = folder.path();
    // The last has the kind of name that AMD gives to versions that are installed side by side.
    for (version, name, rocm) in
        [("1", "rocprofiler", 6), ("2", "rocprofiler", 6), ("3", "rocprofiler7.0.0", 7)]
    {
        mock_rocm(&folder.join(format!("{version}/opt/rocm-{rocm}")), version);
        build_rpm(folder, name, version, &format!("/opt/rocm-{rocm}"));
    }
    let as_root = |command: &str| as_root(folder, command);
    let rpm = |arguments: &str| as_root(&format!("rpm --dbpath \"$PWD/db\" --nodeps {arguments}"));
    let install_ours = "--upgrade --replacepkgs --prefix \"$PWD/root/usr\" ours";
    let moved = format!("-> {}/root/usr", folder.canonicalize().unwrap().display());
    let switched = |version| switched(version).map(|line| line.replace("-> /usr", &moved));

    rpm("--upgrade 1.rpm");
    rpm(install_ours);
    assert_eq!(tool_files(folder, "rocm-6"), switched("1"));
    assert_profiles(folder, "root/usr");
    for again in ["--upgrade 2.rpm", "--reinstall 2.rpm", install_ours, "--install 3.rpm"] {
        rpm(again);
        assert_eq!(tool_files(folder, "rocm-6"), switched("2"), "{again}");
    }
    assert_eq!(tool_files(folder, "rocm-7"), switched("3"));
    rpm("--erase rocprofiler7.0.0");
    assert!(!folder.join("root/opt/rocm-7").exists());
    assert_eq!(tool_files(folder, "rocm-6"), switched("2"));
    rpm("--erase rocprof-tool");
    assert_eq!(tool_files(folder, "rocm-6"), ["librocprof-tool.so: AMD's tool 2"]);
    assert!(listing(&folder.join("root")).iter().all(|file| file.starts_with("opt/")));

    rpm(install_ours);
    as_root("root/usr/bin/rocprof-switch off");
    rpm("--reinstall 2.rpm");
    assert_eq!(tool_files(folder, "rocm-6"), ["librocprof-tool.so: AMD's tool 2"]);
    as_root("root/usr/bin/rocprof-switch on");
    rpm("--erase rocprofiler");
    assert_eq!(listing(&folder.join("root/opt")), [""; 0]);

    let provided = shell(folder, "rpm --dbpath \"$PWD/db\" --query --provides rocprof-tool");
    assert!(provided.contains("libomnitrace-user") && !provided.contains("librocprof-tool.so"));
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn every_user_can_read_each_package_and_each_has_the_notices() {
    for (ending, list) in
        [(".deb", "dpkg -c"), (".rpm", "rpm --dbpath \"$PWD/db\" -qplv"), (".tar.gz", "tar -tvf")]
    {
        let files = shell(with_package(ending).path(), &format!("{list} ours"));
        let is_open = |line: &str| {
            ["drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"].contains(&&line[..10])
        };
        assert!(files.lines().all(is_open), "{files}");
        for name in [
            "lib/rocprof-rs/librocprof-preload.so",
            "lib/rocprof-rs/librocprof-quiet.so",
            "lib/rocprof-rs/libsdk-tool.so",
            "share/man/man1/rocprof-rs-run.1",
            "share/man/man1/rocprof-rs-doctor.1",
            "share/bash-completion/completions/rocprof-rs",
            "share/zsh/site-functions/_rocprof-rs",
            "share/zsh/vendor-completions/_rocprof-rs",
            "share/fish/vendor_completions.d/rocprof-rs.fish",
        ] {
            // rpm may compress a manual page.
            let endings = [format!("{name}\n"), format!("{name}.gz\n")];
            assert!(endings.iter().any(|ending| files.contains(ending)), "{name}: {files}");
        }
        for name in ["LICENSE", "third-party/crates.txt", "third-party/rust-standard-library.html"]
        {
            assert!(files.contains(&format!("share/doc/rocprof-tool/{name}\n")), "{files}");
        }
    }
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn installing_into_rocms_own_prefix_keeps_amds_library() {
    let folder = tempfile::tempdir().unwrap();
    let rocm = folder.path().join("my rocm");
    mock_rocm(&rocm, "6");
    fs::write(rocm.join("lib/libomnitrace.so.1"), "AMD's").unwrap();
    let before = listing(&rocm);
    let install = "cmake --install \"$repository/build\" --prefix 'my rocm'";
    assert!(shell(folder.path(), &format!("! {install} 2>&1")).contains("omnitrace"));
    assert_eq!(listing(&rocm), before);

    let install = format!("{install} --component runtime");
    let names = shell(
        folder.path(),
        &format!(
            "{{ {install}; {install} --strip; {install}; }} >&2; ls 'my rocm/lib/rocprofiler'"
        ),
    );
    assert_eq!(names, "librocprof-tool.so\nlibrocprof-tool.so.before-rocprof-tool\n");
    let kept = rocm.join("lib/rocprofiler/librocprof-tool.so.before-rocprof-tool");
    assert_eq!(fs::read_to_string(kept).unwrap(), "AMD's tool 6");
}

pub fn unpacked_tarball() -> TempDir {
    let folder = with_package(".tar.gz");
    shell(folder.path(), "mkdir home; tar -xf ours -C home --strip-components=1");
    folder
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_tarball_is_stripped_and_works_from_a_home_folder() {
    let folder = unpacked_tarball();
    assert_profiles(folder.path(), "home");
    let kinds = shell(folder.path(), "find home -type f | xargs file | grep ELF");
    assert!(kinds.contains("bin/rocprof-rs") && !kinds.contains("not stripped"), "{kinds}");
    let paths = shell(
        folder.path(),
        "find home/{bin,lib} -type f | xargs readelf -d 2>&1 | grep PATH || true",
    );
    assert!(paths.contains("$ORIGIN") && !paths.contains("[/") && !paths.contains(":/"), "{paths}");
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn cmake_and_pkg_config_find_the_region_api() {
    let folder = unpacked_tarball();
    shell(
        folder.path(),
        "user=$repository/test/package/user
         cmake -S \"$user\" -B by-cmake -DCMAKE_PREFIX_PATH=\"$PWD/home\"; cmake --build by-cmake
         export PKG_CONFIG_PATH=$PWD/home/share/pkgconfig OMNITRACE_PROFILE=1 HOME=$PWD
         pkg-config --exists rocprof-sys-user
         c++ \"$user/main.cpp\" $(pkg-config --cflags --libs omnitrace-user) -o by-pkg-config
         by-cmake/user; LD_LIBRARY_PATH=home/lib ./by-pkg-config",
    );
    let tables = files_ending(folder.path(), ".txt");
    let has_region = |path: &&_| fs::read_to_string(path).unwrap().contains(">>> packaged");
    assert_eq!(tables.iter().filter(has_region).count(), 2);
}

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_manual_pages_and_completions_know_the_commands() {
    let folder = unpacked_tarball();
    let offered = shell(
        folder.path(),
        "source home/share/bash-completion/completions/rocprof-rs
         COMP_WORDS=(rocprof-rs run --dry) COMP_CWORD=2
         $(complete -p rocprof-rs | grep -o '_rocprof[^ ]*') rocprof-rs --dry run
         echo \"${COMPREPLY[@]}\"",
    );
    assert_eq!(offered, "--dry-run\n");
    let offered = shell(
        folder.path(),
        r#"export HOME=$PWD; cd home/share; mandoc -T lint -W error man/man1/*
         zsh -n zsh/site-functions/_rocprof-rs
         zsh -fc 'fpath=(zsh/site-functions $fpath); autoload compinit; compinit -uD; echo $_comps[rocprof-rs]'
         fish -c 'source fish/vendor_completions.d/rocprof-rs.fish
           for line in doc probe- "run --kernel-tr"; complete -C "rocprof-rs $line"; end' | cut -f 1"#,
    );
    assert_eq!(offered, "_rocprof-rs\ndoctor\n--kernel-trace\n");
    let share = folder.path().join("home/share");
    for (file, text) in [
        ("man/man1/rocprof-rs-run.1", ".SH EXAMPLES"),
        ("man/man1/rocprof-rs.1", "rocprof\\-rs\\-run(1)"),
        ("man/man1/rocprof-rs-run.1", "\\-\\-pmc"),
        ("man/man1/rocprof-switch.1", "before-rocprof-tool"),
        ("zsh/site-functions/_rocprof-rs", "--fail-above"),
        ("fish/vendor_completions.d/rocprof-rs.fish", "fail-above"),
    ] {
        assert!(fs::read_to_string(share.join(file)).unwrap().contains(text), "{file}");
    }
}
