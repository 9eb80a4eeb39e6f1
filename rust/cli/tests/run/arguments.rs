//! What reaches the program, and what each of rocprof's options does.

use crate::harness::{WRITABLE_ROCM, job, job_with};

const SHOW: (&str, &[u8]) = ("show", b"#!/bin/sh\nprintf '[%s]' \"$@\" > got\n");

#[test]
fn arguments_arrive_unchanged() {
    let words = r#"'$((1+1))' 'a  b' '"q"' '' '*' --stats -- -h $'\xff'"#;
    for separator in ["", "--"] {
        let job = job_with(&[SHOW], &format!("chmod +x show; run {separator} ./show {words}"));
        let got = std::fs::read(job.ends_with(0).path("got")).unwrap();
        assert_eq!(got, b"[$((1+1))][a  b][\"q\"][][*][--stats][--][-h][\xff]");
    }
}

#[test]
fn the_shell_evaluates_them_on_request_and_the_working_folder_is_searched() {
    let job = job_with(&[SHOW], "chmod +x show; run --cmd-qts off X=1 ./show '$((1+1))' 'a  b'");
    assert_eq!(job.ends_with(0).read("got"), "[2][a][b]");
    assert_eq!(job_with(&[SHOW], "chmod +x show; run show 1").ends_with(0).read("got"), "[1]");
}

#[test]
fn every_pass_reads_a_redirected_file_from_the_same_place() {
    let job = job("seq 3 > in; { read -r; run --pmc C0 C1 C2 -- sh -c 'cat >> got; app'; } < in");
    assert_eq!(job.ends_with(0).read("got"), "2\n3\n2\n3\n");
}

#[test]
fn options_set_the_same_variables_as_rocprof() {
    let job = job("ROCP_PROXY_QUEUE=x run --tool-version 1 -i '' -m machine.sim --basenames on \
           --timestamp off --timestamp on --ctx-wait off --ctx-limit 7 --heartbeat 2 --verbose \
           --obj-tracking off --parallel-kernels --trace-period 1m:1100us:2s --ctx-reuse off \
           --kernel-timeout 5m env
         run --trace-start off env");
    for line in [
        "ROCP_TRUNCATE_NAMES=1",
        "ROCP_TIMESTAMP_ON=1",
        "ROCP_OUTSTANDING_WAIT=0",
        "ROCP_OUTSTANDING_MAX=7",
        "ROCP_OUTSTANDING_MON=2",
        "ROCP_VERBOSE_MODE=1",
        "ROCP_OBJ_TRACKING=0",
        "ROCP_K_CONCURRENT=1",
        "AQLPROFILE_READ_API=1",
        "ROCP_CTRL_RATE=60000000:1100:2000000",
        "ROCP_CTRL_RATE=-1:0:0",
        "ROCP_CONTEXT_REUSE=0",
        "ROCP_KERNEL_TIMEOUT=5m",
        "/machine.sim",
    ] {
        job.ends_with(0).prints(&format!("{line}\n"));
    }
    assert_eq!(job.times_printed("ROCP_PROXY_QUEUE"), 0);
}

#[test]
fn invalid_arguments_are_rejected_before_anything_runs() {
    for (arguments, status, message) in [
        ("--timestamp maybe app", 2, "expected on, off"),
        ("--ctx-limit many app", 2, "expected a whole number"),
        ("--flush-rate 5 app", 2, "expected a time in m, s, ms or us"),
        ("--trace-period 1s:2s:1s app", 2, "the length is more than the period"),
        ("--trace-period 72m:1s:1s app", 2, "limit of 71 minutes"),
        ("-o '' app", 2, "the name is empty"),
        ("-o d/$UNSET.csv app", 2, "the name is empty"),
        ("--tool-version 2 app", 2, "run rocprofv2 itself"),
        ("--pmc A ./app", 2, "put -- between the counters and the program"),
        ("--pmc A app", 1, "put -- between the counters and the program"),
        ("--kernel-include '(' app", 1, "--kernel-include: regex parse error"),
        ("-i work.sim app", 1, "must end in .txt or .xml"),
        ("-i none.txt app", 1, "none.txt: cannot be read"),
        ("-m none.xml app", 1, "-m none.xml: No such file"),
        ("-o work.sim/r.csv app", 1, "cannot write the outputs into"),
        ("-d work.sim app", 1, "cannot make a folder for raw files in work.sim"),
        ("nothing", 127, "cannot run nothing"),
        ("./work.sim", 126, "not an executable file"),
    ] {
        assert_eq!(job(&format!("run {arguments}")).ends_with(status).prints(message).starts(), 0);
    }
}

#[test]
fn options_without_effect_get_a_warning() {
    for (command, message) in [
        ("run --flush-rate 1s app", "--flush-rate has no effect"),
        ("run --roctx-rename app", "--roctx-rename has no effect"),
        ("run --mangled-names on app", "--mangled-names has no effect"),
        ("run --stats --timestamp off app", "--timestamp off has no effect"),
        ("run --obj-tracking off app", "the host always tracks code objects"),
        ("ROCP_STATS_OPT=1 run app", "ROCP_STATS_OPT has no effect"),
    ] {
        job(command).ends_with(0).prints(message);
    }
}

#[test]
fn filters_as_options() {
    for (options, indexes) in [
        ("--range 1:3", "1 2"),
        ("--gpu 0 --kernel-calls 1", "1"),
        ("--kernel scale,lambda", "2 3"),
        ("--kernel 'gemm<float, 4>(float*, int)' --kernel '#2'", "0 1 3"),
        (r#"--kernel-include '^(void|main)\W' --kernel-exclude '"|<float'"#, "3"),
        ("-i in.txt --range 2:", "2"),
    ] {
        let script =
            format!("printf 'range: 0\\nkernel: scale' > in.txt; run -o r.csv {options} app");
        assert_eq!(
            job(&script).ends_with(0).column("r.csv", "Index").join(" "),
            indexes,
            "{options}"
        );
    }
    let overridden = job("ROCP_KERNEL_INCLUDE=gemm run --kernel-include scale app");
    assert_eq!(overridden.column("results.csv", "Index"), ["2"]);
}

#[test]
fn the_examples_in_the_help_are_accepted() {
    let help = job("run -h").ends_with(0).finished.stdout.clone();
    let examples = help.lines().filter_map(|line| line.strip_prefix("  rocprof-rs run "));
    let examples: Vec<_> = examples.map(|line| line.split("   ").next().unwrap()).collect();
    assert!(examples.len() > 5);
    for example in examples {
        // A preset depends on the GPU, so it needs the check.
        let check = if example.contains("--preset") { "" } else { "--no-check" };
        let script = format!(
            "{WRITABLE_ROCM}; touch input.txt app mpirun; chmod +x app mpirun; run {check} --dry-run {example}"
        );
        job(&script).ends_with(0).prints("# Runs once");
    }
}

#[test]
fn the_log_level_comes_from_our_variable_and_not_from_rust_log() {
    let kinds = ["warning: --flush-rate", "rocprof-rs: wrote: ", "debug: starting "];
    for (variable, printed) in [
        ("RUST_LOG=debug", [1, 1, 0]),
        ("ROCPROF_RS_LOG=", [1, 1, 0]),
        ("ROCPROF_RS_LOG=debug", [1, 1, 1]),
        ("ROCPROF_RS_LOG=warn", [1, 0, 0]),
        ("ROCPROF_RS_LOG=error", [0, 0, 0]),
    ] {
        let job = job(&format!("{variable} run --timestamp on --flush-rate 1s app"));
        assert_eq!(
            kinds.map(|kind| job.ends_with(0).times_printed(kind)),
            printed,
            "{}",
            job.text()
        );
    }
}
