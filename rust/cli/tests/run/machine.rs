//! Missing libraries and GPUs are reported before anything runs.

use crate::harness::{WRITABLE_ROCM, job, job_with, prefix};

#[test]
fn missing_files_are_reported_with_their_package() {
    for (change, options, message) in [
        ("rm -r rocm", "", "/rocm; set ROCM_PATH"),
        (
            "rm rocm/lib/librocprofiler64*",
            "",
            "no librocprofiler64.so.1; install ROCm's package rocprofiler",
        ),
        ("rm rocm/lib/rocprofiler/*", "", "no rocprofiler/metrics.xml; install"),
        (
            "rm rocm/lib/roctracer/*",
            "--hip-trace",
            "libroctracer_tool.so; install ROCm's package roctracer",
        ),
        ("rm rocm/lib/libroctracer64*", "--hip-trace", "no libroctracer64.so.4; install"),
        (
            ": > rocm/lib/librocprofiler64.so.1",
            "",
            "librocprofiler64.so.1: file too short; check that",
        ),
        (":", "--hip-trace", "libroctracer64.so.4: file too short; check that"),
        ("mv rocm 'a b'; ROCM_PATH='a b'", "", "whose name has a space"),
    ] {
        let job = job(&format!("{WRITABLE_ROCM}; {change}; run {options} app"));
        assert_eq!(job.ends_with(1).prints(message).starts(), 0);
    }
}

#[test]
fn a_missing_gpu_or_aqlprofile_is_reported() {
    for (machine, message) in [
        ("no_driver", "no AMD GPU can be used"),
        ("no_gpu", "no AMD GPU can be used"),
        ("no_aqlprofile", "install ROCm's package hsa-amd-aqlprofile"),
    ] {
        let job = job_with(&[("machine.sim", machine.as_bytes())], "run app");
        assert_eq!(job.ends_with(1).prints(message).starts(), 0);
    }
    job("echo no_gpu > hidden; SIM_MACHINE=hidden ROCR_VISIBLE_DEVICES=7 run app")
        .prints("none with ROCR_VISIBLE_DEVICES='7'");
}

#[test]
fn our_library_is_found_from_the_executable() {
    let job = job(&format!(
        "mkdir -p build/cargo/release; cp '{0}/bin/rocprof-rs' build/cargo/release
         build/cargo/release/rocprof-rs run app
         cp '{0}'/lib/*/*.so build; ln -s build/cargo/release/rocprof-rs link
         ./link run app",
        prefix().display()
    ));
    assert_eq!(job.ends_with(0).prints("installed without its libraries").starts(), 1);
}

#[test]
fn the_command_alone_says_so_before_it_looks_for_rocm() {
    for words in ["run app", "run --list-basic", "counters", "doctor", "doctor --verify"] {
        let job = job(&format!(
            "mkdir bin; ln '{0}/bin/rocprof-rs' bin || cp '{0}/bin/rocprof-rs' bin
             ROCM_PATH=none bin/rocprof-rs {words}",
            prefix().display()
        ));
        job.ends_with(1).prints("reads profiles but cannot collect them").prints(".deb, .rpm or");
        assert!(!job.text().contains("ROCM_PATH,"), "{}", job.text());
    }
}

/// The stand-in host has no roctracer, so this only checks the variables that it would get.
#[test]
fn traces_get_small_buffers_and_preload_only_roctracer() {
    let plan = |script: &str| {
        let job = job(&format!(
            "{WRITABLE_ROCM}; plan() {{ run --no-check --dry-run \"$@\" app; }}; {script}"
        ));
        job.ends_with(0).text().replace(job.path("rocm/lib/").to_str().unwrap(), "")
    };
    for (script, present, absent) in [
        ("plan --hip-trace", "ROCTRACER_BUFFER_SIZE=16384\n", "ROCP_TOOL_LIB"),
        ("plan --sys-trace --roctx-trace", "ROCTRACER_DOMAIN=:roctx:sys\n", "ROCP_TOOL_LIB"),
        ("ROCTRACER_BUFFER_SIZE=9 plan --hip-trace", "ROCP_FLUSH_RATE=100000\n", "SIZE=16384"),
        ("plan --hip-trace --flush-rate 0", "ROCm's plugin writes the traces", "FLUSH_RATE"),
        ("plan --hsa-trace", "LD_PRELOAD=librocprof-preload.so:libroctracer64.so.4\n", "no effect"),
        (
            "plan --hip-trace --pmc A --",
            "libroctracer_tool.so librocprofiler64.so.1 libroctracer64.so.4'",
            "no effect",
        ),
        ("plan --hip-trace --flush-rate 1s", "PRELOAD_TIMEOUT_MS=13000\n", "no effect"),
        ("plan --kernel-timeout 0", "PRELOAD_TIMEOUT_MS=11200\n", "ROCTRACER_DOMAIN"),
        (
            "mv rocm/lib/libroctracer64.so.{4,1}; plan --hsa-trace",
            "PRELOAD_TOOLS='librocprofiler64.so.1 roctracer/libroctracer_tool.so'\n",
            ".so:libroctracer",
        ),
        ("plan --hip-trace --range 3", "have no effect on traces", "ROCP_TOOL_LIB"),
        ("echo hip: hipFree > in.txt; plan -i in.txt", "ROCTRACER_DOMAIN=:hip\n", "pmc:"),
    ] {
        let plan = plan(script);
        assert!(plan.contains(present) && !plan.contains(absent), "{plan}");
    }
}

#[test]
fn the_check_is_retried_if_the_runtime_crashes() {
    let crashing = "mv machine.sim good; echo abort > bad; mkfifo machine.sim
        { mv good machine.sim; cat bad; } > machine.sim &";
    assert_eq!(job(&format!("{crashing} run app")).ends_with(0).starts(), 1);
    job("echo abort > bad; SIM_MACHINE=bad run app").ends_with(1).prints("ROCm failed to start");
}

#[test]
fn our_plugin_is_used_only_with_the_headers_it_was_built_against() {
    for (change, is_used) in
        [(":", true), ("echo 7 > rocm/calls.h", false), ("rm rocm/calls.h", false)]
    {
        let job = job(&format!(
            "{WRITABLE_ROCM}; mkdir -p own/{{bin,lib/roctracer,lib/rocprof-rs}}
             touch own/lib/rocprof-rs/librocprof-preload.so; cp \"$(command -v rocprof-rs)\" own/bin
             plugin=own/lib/roctracer/libfile_plugin; touch $plugin.so; echo 6 > rocm/calls.h
             (cd rocm; sha256sum calls.h) > $plugin.sha256; {change}
             own/bin/rocprof-rs run --no-check --dry-run --hip-trace app"
        ));
        job.ends_with(0);
        assert_eq!(job.times_printed("ROCTRACER_PLUGIN_LIB="), usize::from(is_used), "{change}");
        assert_eq!(job.times_printed("ROCm's plugin writes"), usize::from(!is_used), "{change}");
    }
}
