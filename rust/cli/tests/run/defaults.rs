//! A run without options, and what a run prints. The stand-in host has no roctracer; `test/rocm` has
//! the whole default.

use crate::harness::{WRITABLE_ROCM, job, job_with};

/// An installation that has a plugin for the writable ROCm, as far as a dry run can tell.
const WITH_PLUGIN: &str = "mkdir -p own/{bin,lib/{roctracer,rocprofiler,rocprof-rs}}
    touch own/lib/{roctracer/libfile_plugin,rocprofiler/librocprof-tool,rocprof-rs/librocprof-preload}.so
    cp \"$(command -v rocprof-rs)\" own/bin; plan() { own/bin/rocprof-rs run --no-check --dry-run \"$@\"; }";

#[test]
fn without_roctracer_the_kernels_are_timed_and_the_findings_and_the_page_come_last() {
    let job = job("run app 2>&1");
    job.ends_with(0).prints("only kernels are timed").prints("install ROCm's package roctracer");
    assert_eq!(job.names(".", "results"), ["results.csv", "results.gpus.csv", "results.html"]);
    assert_eq!(job.counters("results.csv"), "DispatchNs BeginNs EndNs CompleteNs");
    let (tables, end) = job.finished.stdout.split_once("\nFindings").unwrap();
    assert!(tables.contains("Kernels\n") && !end.contains("calls  "), "{}", job.text());
    let page = job.path("results.html").canonicalize().unwrap();
    assert!(end.ends_with(&format!("browser: {}\n", page.display())), "{end}");
    assert_eq!(job.times_printed("ROCProfiler") + job.times_printed("ROCPRofiler"), 0);
}

#[test]
fn options_that_do_not_say_what_to_collect_keep_the_default() {
    let traced = "ROCTRACER_DOMAIN=:roctx:hip\n";
    for (options, present, absent) in [
        ("", traced, "ROCP_TIMESTAMP_ON"),
        ("", "ROCP_TIMESTAMP_WITHOUT_HIP=1", "warning"),
        ("-o a.csv -d raw -f perfetto", "a.* (csv, gpus, html, perfetto)", "ROCP_TIMESTAMP_ON"),
        ("--basenames on -i ''", traced, "stats"),
        ("--kernel gemm", "ROCP_TIMESTAMP_ON=1", "WITHOUT_HIP"),
        ("--timestamp off", "results.* (csv)", "ROCTRACER_DOMAIN"),
        ("--stats", "(csv, stats, db, json, sysinfo)", "ROCP_QUIET"),
        ("--pmc A --", "results.* (csv)", "ROCTRACER_DOMAIN"),
    ] {
        let job = job(&format!("{WRITABLE_ROCM}; {WITH_PLUGIN}; plan {options} app"));
        assert_eq!(job.ends_with(0).prints(present).times_printed(absent), 0, "{}", job.text());
    }
}

#[test]
fn a_tracer_that_is_unsafe_or_does_not_load_is_left_out() {
    for (start, cause) in
        [("", "was not built for this ROCm"), ("ROCTRACER_PLUGIN_LIB=other.so", "file too short")]
    {
        let job = job(&format!("{WRITABLE_ROCM}; {start} run app"));
        job.ends_with(0).prints("only kernels are timed").prints(cause);
        assert_eq!(job.column("results.csv", "EndNs").len(), 4);
    }
}

#[test]
fn a_page_that_is_not_ours_is_kept() {
    let job = job("echo '<!doctype html><title>Mine</title>' > results.html; run app; run app");
    assert_eq!(job.ends_with(0).times_printed("results.html was not a profile"), 1);
    assert!(job.read(&job.names(".", "results.html.")[0]).contains("Mine"));
}

#[test]
fn rocprofs_options_keep_its_banners_and_a_quiet_run_still_counts_lost_records() {
    job("run --stats app").prints("ROCProfiler: input from").prints("4 contexts collected");
    job("ROCPROF_RS_LOG=debug run app").prints("4 contexts collected");
    job("run --ctx-wait off app dispatch gemm never").prints("1 records lost, of 5 dispatches");
}

/// `task RANK ARGUMENTS...` is one of three tasks of a Slurm step, which all start before any ends.
const TASKS: &str = "export SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3
    task() { SLURM_PROCID=$1 run \"${@:2}\" sh -c \"touch in$1; for n in 0 1 2; do until_there in\\$n; done; $APP\"; }";

#[test]
fn ranks_print_each_warning_once_and_every_error() {
    let job = job(&format!(
        "{TASKS}; APP='app; exit 3'; options='--stats --flush-rate 1s --kernel nothing'
         task 0 $options & task 1 $options & task 2 $options --roctx-rename & wait"
    ));
    for once in ["--flush-rate has no", "--roctx-rename has no", "recorded nothing", "status: 3"] {
        assert_eq!(job.times_printed(once), 1, "{once}: {}", job.text());
    }
    assert_eq!(job.times_printed("contexts collected") + job.times_printed("input from"), 0);

    let job = self::job(&format!(
        "{TASKS}; APP='ROCP_LAYOUT=x app'; for rank in 0 1 2; do task $rank --stats & done; wait
         SLURM_PROCID=2 run --stats --flush-rate 1s -o work.sim/r app"
    ));
    assert_eq!(job.times_printed("error: ROCP_LAYOUT"), 3, "{}", job.text());
    job.prints("--flush-rate has no").prints("cannot write the outputs");
}

#[test]
fn a_name_for_each_process_does_not_fill_the_terminal() {
    let job = job("run --timestamp on -o r%pid%.csv sh -c 'for n in 1 2 3 4 5 6 7; do app; done'");
    assert_eq!((job.names(".", "r").len(), job.times_printed("wrote: ")), (7, 4));
    job.prints("under 3 more names");
}

#[test]
fn dispatches_get_the_times_of_their_traced_kernels() {
    // The dispatches of `a` come in the other order than their calls, and the trace lacks the last
    // of `b`. `c` and `d` are in graphs, and the trace lacks one of `d`, whose grids differ.
    let dispatches =
        [("a(int) [clone .kd]", 128), ("a(int) [clone .kd]", 64), ("b.kd", 64), ("b.kd", 64)];
    let dispatches =
        dispatches.into_iter().chain([("c.kd", 64), ("c.kd", 128), ("d.kd", 64), ("d.kd", 128)]);
    let dispatch = |(index, (name, grid))| {
        format!(
            "dispatch[{index}], gpu-id(1), queue-id(0), queue-index({index}), pid(7), tid(7), \
             grd({grid}), wgr(64), lds(0), scr(0), arch_vgpr(4), accum_vgpr(4), sgpr(16), wave_size(64), \
             sig(0x0), obj(0x1), kernel-name(\"{name}\")\n"
        )
    };
    let results: String = dispatches.enumerate().map(dispatch).collect();
    let launches =
        [(1, "a(int)", 1), (2, "a(int)", 2), (3, "b", 1), (4, "c", 0), (5, "c", 0), (6, "d", 0)];
    let calls = launches.map(|(id, name, blocks)| {
        let call = match blocks {
            0 => "hipGraphLaunch(graphExec=0x1, stream=0)".into(),
            _ => format!(
                "hipLaunchKernel(numBlocks={{z=1, y=1, x={blocks}}}, dimBlocks={{z=1, y=1, x=64}}) kernel={name}"
            ),
        };
        format!("{id}000:{id}100 7:7 {call} :{id}\n")
    });
    let kernels =
        launches.map(|(id, name, _)| format!("{id}200:{id}900 1:0 {}:{id}:7\n", &name[..1]));
    let (calls, kernels) = (calls.concat(), kernels.concat());
    let files = [
        ("7_results.txt", results.as_bytes()),
        ("7_hip_api_trace.txt", calls.as_bytes()),
        ("7_hcc_ops_trace.txt", kernels.as_bytes()),
    ];
    let job = job_with(&files, "mkdir raw; mv 7_* raw; rocprof-rs report raw -f csv -o r");
    let column = |name| job.ends_with(0).column("r.csv", name).join(" ");
    assert_eq!(column("BeginNs"), "2200 1200 3200 None 4200 5200 None None");
    assert_eq!(column("DispatchNs"), "2000 1000 3000 None 4000 5000 None None");
}
