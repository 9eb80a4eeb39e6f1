//! The wheel, installed by pip away from the checkout.

use crate::shell;

#[test]
#[ignore = "slow: run scripts/test-packages"]
fn the_wheel_installs_a_command_that_reads_profiles_and_needs_only_the_c_library() {
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |script| shell(folder.path(), script);
    in_folder(
        "cp \"$repository\"/build/packages/*.whl .; python3 -m venv --without-pip venv
         python3 -m pip --python venv/bin/python install --quiet --no-index ./*.whl",
    );
    let summary = in_folder(
        "cp -r \"$repository/test/fixtures/79350d2/stored/regions\" .
         env -i venv/bin/rocprof-rs report regions",
    );
    assert!(summary.contains("Kernels"), "{summary}");
    let refusal = in_folder("! venv/bin/rocprof-rs run true 2>&1");
    assert!(refusal.contains("reads profiles but cannot collect them"), "{refusal}");

    let needed = in_folder("readelf -d venv/bin/rocprof-rs | grep -oP 'NEEDED.*\\[\\K[^.]+'");
    let is_basic = |name: &str| {
        ["libc", "libm", "libdl", "libpthread", "librt", "libgcc_s"].contains(&name)
            || name.starts_with("ld-linux")
    };
    assert!(needed.lines().all(is_basic), "{needed}");
    // The tag must not promise an older glibc than the program's symbols need.
    let [tagged, required] = [
        "ls ./*.whl | grep -oP 'manylinux_2_\\K\\d+' | sort -n | sed -n 1p",
        "readelf -V venv/bin/rocprof-rs | grep -oP 'GLIBC_2\\.\\K\\d+' | sort -n | tail -n 1",
    ]
    .map(|script| in_folder(script).trim().parse::<u32>().unwrap());
    assert!(tagged >= required, "{tagged} < {required}");

    in_folder(
        "test -f venv/share/man/man1/rocprof-rs-report.1
         cd venv/lib/*/site-packages/rocprof_rs-*.dist-info
         grep '^License-Expression: .*blessing' METADATA
         grep '^rusqlite ' licenses/third-party/crates.txt
         test -s licenses/LICENSE -a -s licenses/third-party/rust-standard-library.html",
    );
}
