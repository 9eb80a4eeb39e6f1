//! `rocprof-rs` under the name `rocprof`.

use crate::harness::{Job, WRITABLE_ROCM};

/// In `script`, `ours/rocprof` is first on the search path. `amd DIR` writes an imitation of AMD's script.
fn job(script: &str) -> Job {
    crate::harness::job(&format!(
        r#"mkdir ours; ln -s "$(command -v rocprof-rs)" ours/rocprof; PATH=$PWD/ours:$PATH
        amd() {{
          mkdir -p $1
          printf '#!/bin/sh\nexport ROCP_TOOL_LIB=x\necho "AMD got $# words"; exit 7\n' > $1/rocprof
          chmod +x $1/rocprof
        }}
        {script}"#
    ))
}

#[test]
fn without_options_it_writes_only_a_csv_without_times() {
    let job = job("rocprof app");
    assert_eq!(job.ends_with(0).names(".", "results"), ["results.csv"]);
    assert_eq!(job.column("results.csv", "Index").len(), 4);
    assert_eq!(job.counters("results.csv"), "");
    job.prints("4 contexts collected");

    let job = self::job("echo '<defaults timestamp=on></defaults>' > rpl_rc.xml; rocprof app");
    assert_eq!(job.ends_with(0).column("results.csv", "BeginNs").len(), 4);
}

#[test]
fn an_old_job_script_gets_the_files_of_run() {
    let job = job("echo 'pmc: C0 C1' > in.txt; rocprof --stats -i in.txt -o out.csv app 'exit 3'
         echo status $?; run --stats -i in.txt -o run.csv app");
    let endings = |stem: &str| job.names(".", stem).join(" ").replace(stem, "");
    assert_eq!(endings("out."), "csv db json stats.csv sysinfo.txt");
    assert_eq!(endings("out."), endings("run."));
    assert_eq!(job.prints("status 3").column("out.csv", "C1"), job.column("run.csv", "C1"));
}

#[test]
fn the_help_and_the_version_say_what_it_is() {
    let version = concat!("rocprof (rocprof-rs) ", env!("CARGO_PKG_VERSION"));
    job("rocprof --version").ends_with(0).prints(version);
    job("rocprof -h")
        .ends_with(0)
        .prints("Usage: rocprof [OPTIONS]")
        .prints("standing in for AMD's");
    job("rocprof").ends_with(2).prints("Usage: rocprof [OPTIONS]");
    job("rocprof --stat app").ends_with(2).prints("--stats").prints("Usage: rocprof ");
}

#[test]
fn it_never_hides_amds_script() {
    for place in ["amd later; PATH=$PATH:$PWD/later", &format!("{WRITABLE_ROCM}; amd rocm/bin")] {
        let job = job(&format!("{place}; rocprof --new-option app 'a b'"));
        assert_eq!(job.ends_with(7).prints("AMD got 3 words").starts(), 0);
    }
}

#[test]
fn a_wrapper_of_the_same_name_is_not_called_back() {
    let job = job(r#"mkdir site; printf '#!/bin/sh\nexec ours/rocprof "$@"\n' > site/rocprof
         chmod +x site/rocprof; PATH=$PWD/site:$PATH; rocprof app"#);
    assert_eq!(job.ends_with(0).starts(), 1);
}

#[test]
fn a_link_in_a_rocm_profiles_with_that_rocm() {
    let job = job(&format!(
        "{WRITABLE_ROCM}; touch rocm/lib/librocprofiler-sdk.so.1; mkdir rocm/bin; mv ours/rocprof rocm/bin
         amd other/bin; export ROCM_PATH=$PWD/other; PATH=$PWD/rocm/bin:$PATH:$PWD/other/bin
         rocprof sh -c 'echo \"in $ROCM_PATH.\"; app'"
    ));
    assert_eq!(job.ends_with(0).prints("/other.").column("results.csv", "Index").len(), 4);
}

#[test]
fn the_executable_itself_may_have_the_name() {
    let job = job(r#"own=$(mktemp -d -p "$(dirname "$(command -v rocprof-rs)")/..")
         ln "$(command -v rocprof-rs)" "$own/rocprof"; "$own/rocprof" app"#);
    assert_eq!(job.ends_with(0).column("results.csv", "Index").len(), 4);
}
