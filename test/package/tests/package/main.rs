//! Building inside a parent project, and the packages. `scripts/test-packages` runs the slow ones.

mod command;
mod notices;
mod packages;
mod parent;
mod switch;
mod wheel;

use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_test_support::{files_ending, repository};

/// Runs a shell script in `folder`, requires success, and gives what it printed. `$repository` is
/// set. There is no time limit, since some of these build everything.
#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("bash");
    command.args(["-euo", "pipefail", "-c", script]).current_dir(folder);
    let output = command.env("repository", repository()).output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{script}\n{stdout}{stderr}");
    stdout.into()
}

/// Creates the files of a ROCm prefix that `rocprof-switch` looks at.
fn mock_rocm(prefix: &Path, version: &str) {
    for (name, text) in [
        ("lib/rocprofiler/librocprof-tool.so", format!("AMD's tool {version}")),
        ("lib/roctracer/libfile_plugin.so", format!("AMD's plugin {version}")),
        ("libexec/rocprofiler/tblextr.py", format!("AMD's script {version}")),
        ("include/hip/amd_detail/hip_prof_str.h", "a header".into()),
    ] {
        fs::create_dir_all(prefix.join(name).parent().unwrap()).unwrap();
        fs::write(prefix.join(name), text).unwrap();
    }
}

/// Builds `VERSION.deb`, a mock of AMD's package with the prefix `/opt/ROCM`.
fn mock_deb(folder: &Path, version: &str, rocm: &str) {
    mock_rocm(&folder.join(version).join("opt").join(rocm), version);
    build_deb(folder, "rocprofiler", version);
}

/// Builds `VERSION.deb` from the folder `VERSION`.
fn build_deb(folder: &Path, name: &str, version: &str) {
    shell(
        folder,
        &format!(
            "mkdir -m 755 {version}/DEBIAN; printf '%s\\n' 'Package: {name}' 'Version: {version}' \
               'Architecture: all' 'Maintainer: none' 'Description: mock' > {version}/DEBIAN/control
             dpkg-deb --root-owner-group --build {version}"
        ),
    );
}

/// A dpkg command that acts only on the folder `root`.
const DPKG: &str =
    "dpkg --root=\"$PWD/root\" --force-script-chrootless,not-root,bad-path --log=dpkg.log";

/// Each file under `folder`, with its text or its link's target.
fn listing(folder: &Path) -> Vec<String> {
    let describe = |path: &Path| match fs::read_link(path) {
        Ok(target) => format!("-> {}", target.display()),
        Err(_) => fs::read_to_string(path).unwrap(),
    };
    let name = |path: &Path| path.strip_prefix(folder).unwrap().display().to_string();
    files_ending(folder, "")
        .iter()
        .map(|path| format!("{}: {}", name(path), describe(path)))
        .collect()
}
